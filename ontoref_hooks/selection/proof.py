"""Decides whose doing a failure is, from a second run and a run without the turn's changes."""

from collections.abc import Sequence

from .model import Earlier, Edit, Proof, Report, Result, Status


def earlier_texts(edits: Sequence[Edit]) -> dict[str, bytes | None]:
    return {
        edit.path: edit.before if isinstance(edit.before, bytes) else None
        for edit in edits
        if not edit.foreign and edit.before is not Earlier.UNKNOWN
    }


def status_in(report: Report, test: Result) -> Status | None:
    """A file that does not load counts as its tests failing, and a file loads if any of its tests ran."""
    in_file = {result.id: result.status for result in report.results if result.file == test.file}
    if test.id in in_file:
        return in_file[test.id]
    if test.id == test.file and Status.PASSED in in_file.values():
        return Status.PASSED
    return Status.FAILED if in_file.get(test.file) is Status.FAILED else None


def is_in_new_file(test: Result, edits: Sequence[Edit]) -> bool:
    return any(edit.path == test.file and edit.before is Earlier.ABSENT and not edit.foreign for edit in edits)


def judge(test: Result, edits: Sequence[Edit], second: Report, without: Report | None, passed_before: bool) -> Proof:
    """`without` is None if there was no earlier text to serve."""
    again = status_in(second, test)
    if again is not Status.FAILED:
        return Proof.FLAKY if again is Status.PASSED else Proof.UNPROVEN
    if is_in_new_file(test, edits):
        return Proof.NEW
    if without is not None:
        earlier = status_in(without, test)
        if earlier is Status.PASSED:
            return Proof.BROKEN
        if earlier is Status.FAILED and all(edit.path in without.undone for edit in edits):
            return Proof.INHERITED
        if without.problem or earlier is Status.SKIPPED:
            return Proof.UNPROVEN
        if earlier is None and test.id != test.file and not {test.id, test.file}.intersection(without.left):
            return Proof.NEW
    if passed_before and edits and not any(edit.foreign for edit in edits):
        return Proof.BROKEN
    return Proof.UNPROVEN
