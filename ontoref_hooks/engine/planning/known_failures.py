"""The findings that a check is known to have had before the present changes, for `pay --known-reds allow`."""

import os
from collections.abc import Collection, Sequence

from ... import findings
from ...state import tables
from ...state.records.checks import RecordedResult
from ...state.records.results import Outcome, Result
from ...state.store import Store
from .checks import Check


def is_known(store: Store, check: Check, result: Result, changed: Collection[str]) -> bool:
    """Tell whether all of a failure's findings are on record. Output that cannot all be read may hide a new one."""
    known = store.get(tables.KNOWN_FAILURES, check.contract.terms)
    now = result.reading
    if not known or not now or not now.findings or not now.complete:
        return False
    known_paths = set(map(_path_in, known.findings))
    gone = [path for path in changed if path in known_paths and not os.path.lexists(store.worktree.path(path))]
    may_be_moved_to = []
    if gone:
        may_be_moved_to = [path for path in changed if path not in known_paths]
    before = [key for key in known.findings if _is_covered(key, check) or _path_in(key) in gone]
    known_shapes = {shape for shape, *_ in before}
    if any(finding.shape not in known_shapes for finding in now.findings):
        return False
    return not findings.new_findings(before, True, now, own=changed, deleted=gone, added=may_be_moved_to)


def note(store: Store, check: Check, result: Result) -> None:
    """Put a result on record: one on committed content, or one that a commit is let through with."""
    if result.outcome not in (Outcome.PASSED, Outcome.FAILED):
        return

    def change(known: RecordedResult | None) -> RecordedResult | None:
        keys: list[Sequence[str]] = []
        if known:
            keys += (key for key in known.findings if not _is_covered(key, check))
        if result.reading and result.reading.complete:
            keys += result.reading.keys
        if not keys:
            return None
        return RecordedResult(passed=False, findings=keys)

    store.update(tables.KNOWN_FAILURES, check.contract.terms, change)


def _is_covered(key: Sequence[str], check: Check) -> bool:
    """Tell whether a run of the check would show a finding, if it were still there."""
    path = _path_in(key)
    if not check.files or not path:
        return True
    return any(findings.lies_in(path, file) for file in check.files)


def _path_in(key: Sequence[str]) -> str:
    _, path, *_ = key
    return path
