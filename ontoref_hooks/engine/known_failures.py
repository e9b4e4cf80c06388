"""The findings that a check is known to have had before the present changes, for `pay --known-reds allow`."""

import os
from collections.abc import Collection

from .. import findings
from ..state import tables
from ..state.records.checks import RecordedResult
from ..state.records.results import Outcome, Result
from ..state.store import Store
from .checks import Check


def is_known(store: Store, check: Check, result: Result, changed: Collection[str]) -> bool:
    """Tell whether all of a failure's findings are on record. Output that cannot all be read may hide a new one."""
    known, now = store.get(tables.KNOWN_FAILURES, check.contract.terms), result.reading
    if not known or not now or not now.findings or not now.complete:
        return False
    gone = [
        path for key in known.findings if (path := key[1]) in changed and not os.path.lexists(store.worktree.path(path))
    ]
    added = [path for path in changed if all(key[1] != path for key in known.findings)] if gone else []
    before = [key for key in known.findings if not check.files or _is_given(key[1], check) or key[1] in gone]
    comparable = {key[0] for key in before} >= {finding.key[0] for finding in now.findings}
    return comparable and not findings.new_findings(before, True, now, own=changed, deleted=gone, added=added)


def note(store: Store, check: Check, result: Result) -> None:
    """Put a result on record: one on committed content, or one that a commit is let through with."""
    if result.outcome not in (Outcome.PASSED, Outcome.FAILED):
        return
    found = list(result.reading.keys) if result.reading and result.reading.complete else []

    def change(known: RecordedResult | None) -> RecordedResult | None:
        rest = [key for key in known.findings if not _is_given(key[1], check)] if known and check.files else []
        return RecordedResult(passed=False, findings=[*rest, *found]) if rest or found else None

    store.update(tables.KNOWN_FAILURES, check.contract.terms, change)


def _is_given(path: str, check: Check) -> bool:
    return not path or any(findings.lies_in(path, file) for file in check.files)
