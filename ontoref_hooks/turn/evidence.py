"""What the judge is told of a turn: who changed what a contract reads, since its baseline was taken."""

from __future__ import annotations

import os

from .authorship import FOREIGN, OWN
from .history import slot
from .judge import Changes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..payment.bills import Bill
    from ..payment.findings import Reading
    from .history import Baseline
    from .turn import Turn

_EXTENT = "which files are checked out"


def moves(turn: Turn) -> Changes:
    """Only what lets a finding follow its file."""
    added, deleted = turn.history.survey()[1:]
    return Changes(added=added, deleted=deleted)


def gather(turn: Turn, bill: Bill, baseline: Baseline | None, reading: Reading) -> Changes:
    history, contract = turn.history, bill.contract
    changed, added, deleted = history.survey()
    own, foreign, by_products = set(), set(), set()
    given, moves_foreign_work = set(bill.files), False
    for path in changed.read_by(contract):
        # Each of {files} has a baseline of its own. One that was not paid in this turn speaks of the opening.
        its_baseline = history.baselines.get(slot(contract.name, path)) if path in given else baseline
        since = its_baseline.taken if its_baseline else 0
        authors = history.authors(path, since)
        if authors & OWN:
            own.add(path)
        elif "check" in authors:
            by_products.add(path)
        if authors & FOREIGN:
            foreign.add(path)
        moves_foreign_work |= history.had_foreign_hand(path, since) and turn.removed(path)
    if moves_foreign_work:  # any new file may be where it went
        foreign |= own & added
    if history.latest.extent != history.opening.extent:
        foreign.add(_EXTENT)
    return Changes(
        own=own,
        foreign=foreign,
        by_products=by_products,
        added=added,
        deleted=deleted,
        given=bill.files,
        garbled=_garbled(turn, contract.dir, reading) if baseline and baseline.assumed else (),
    )


def _garbled(turn: Turn, folder: str, reading: Reading) -> set[str]:
    """The paths of findings that name no file, as when a name is not text, or holds a newline."""
    homes = turn.worktree.path(folder), turn.worktree.root
    printed = {finding.path for finding in reading.findings}
    return {path for path in printed if not any(os.path.isfile(os.path.join(home, path)) for home in homes)}
