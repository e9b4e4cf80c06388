"""Test suites, in no language: which tests a change reaches, in what order they run, and for how long.

A Stop calls `choose` and then `search`, a proof calls `repeat`, and the background searches through `not_yet_run`.
Each is called in a worker thread. `content` is a key of the files that the tests run on; under an empty one, no result
is saved or reused.
"""

from .history import (
    all_test_files,
    count,
    count_tests,
    in_command_order,
    known_results,
    known_to_be_empty,
    known_to_fail,
    known_to_fail_with_suite,
    not_yet_run,
    tests_in,
    usual_seconds,
    whole_seconds,
)
from .model import Choice
from .ranking import choose, untested
from .running import repeat, run_as_written
from .saving import forget, note_failed_with_suite, note_old, note_slow
from .searching import loading_seconds, search

__all__ = [
    "Choice",
    "all_test_files",
    "choose",
    "count",
    "count_tests",
    "forget",
    "in_command_order",
    "known_results",
    "known_to_be_empty",
    "known_to_fail",
    "known_to_fail_with_suite",
    "loading_seconds",
    "not_yet_run",
    "note_failed_with_suite",
    "note_old",
    "note_slow",
    "repeat",
    "run_as_written",
    "search",
    "tests_in",
    "untested",
    "usual_seconds",
    "whole_seconds",
]
