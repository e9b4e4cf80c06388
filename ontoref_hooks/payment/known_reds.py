"""The findings that a contract is known to have had before the present changes, for `pay --known-reds allow`."""

import os
from collections.abc import Collection

from .. import findings
from ..state import tables
from ..state.records.contracts import Verdict
from ..state.store import Store
from .bills import Bill
from .results import Result


def is_known(store: Store, bill: Bill, result: Result, changed: Collection[str]) -> bool:
    """Whether all that a red complains of is on record. One whose findings cannot all be read may hide a new one."""
    known, now = store.get(tables.KNOWN_RED, bill.contract.terms), result.reading
    if not known or not now or not now.findings or not now.complete:
        return False
    gone = [
        path for key in known.findings if (path := key[1]) in changed and not os.path.lexists(store.worktree.path(path))
    ]
    added = [path for path in changed if all(key[1] != path for key in known.findings)] if gone else []
    before = [key for key in known.findings if not bill.files or _is_given(key[1], bill) or key[1] in gone]
    comparable = {key[0] for key in before} >= {finding.key[0] for finding in now.findings}
    return comparable and not findings.new_findings(before, True, now, own=changed, deleted=gone, added=added)


def note(store: Store, bill: Bill, result: Result) -> None:
    """Put a verdict on record: one on committed content, or one that a commit is let through with."""
    if result.outcome not in ("green", "red"):
        return
    found = list(result.reading.keys) if result.reading and result.reading.complete else []

    def change(known: Verdict | None) -> Verdict | None:
        rest = [key for key in known.findings if not _is_given(key[1], bill)] if known and bill.files else []
        return Verdict(green=False, findings=[*rest, *found]) if rest or found else None

    store.update(tables.KNOWN_RED, bill.contract.terms, change)


def _is_given(path: str, bill: Bill) -> bool:
    return not path or any(findings.lies_in(path, file) for file in bill.files)
