"""One module for each value of `select`."""

import importlib
from collections.abc import Sequence
from typing import Protocol, cast

from ..model import Choice, Edit, Job, Report, Steps, Suite


class Runner(Protocol):
    def test_files(self, suite: Suite) -> list[str]:
        """The suite's files that hold tests, judged without running anything."""

    def choose(self, suite: Suite, edits: Sequence[Edit]) -> Choice:
        """What the edits reach, best first. It runs no test."""

    def run(self, suite: Suite, job: Job) -> Steps[Report]:
        """Do the job in as many launches as it takes, within `job.seconds` in all."""

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        """Shell text for a person to paste, which runs just these tests."""


def named(name: str) -> Runner:
    return cast(Runner, importlib.import_module(f"{__name__}.{name}"))
