"""Picks the tests that a change reaches, ranks them, has them run, and proves who broke the ones that fail."""

from .inquiry import inquire, reached, unrecorded, whole
from .model import (
    Choice,
    Earlier,
    Edit,
    Ended,
    Failure,
    Launch,
    Outcome,
    Proof,
    Silenced,
    Steps,
    Suite,
)

__all__ = [
    "Choice",
    "Earlier",
    "Edit",
    "Ended",
    "Failure",
    "Launch",
    "Outcome",
    "Proof",
    "Silenced",
    "Steps",
    "Suite",
    "inquire",
    "reached",
    "unrecorded",
    "whole",
]
