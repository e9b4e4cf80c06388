"""What the judge is told of a turn: who changed what a contract reads, since its baseline was taken."""

import os

from ..findings import Reading
from ..payment.bills import Bill
from ..payment.surroundings import Surroundings
from ..state.records import Baseline, History
from ..terms.model import Contract
from .authorship import FOREIGN, OWN
from .history import Work, authors, had_foreign_hand, slot
from .judge import Changes

_EXTENT = "which files are checked out"


def moves(work: Work) -> Changes:
    """Only which files changed, whoever changed them."""
    return Changes(own=work.changed.all, added=work.added, deleted=work.deleted)


def drift(now: Surroundings, contract: Contract, baseline: Baseline | None, *, may_have_installed: bool) -> set[str]:
    """What else than the content differs from the baseline's run, and is not the turn's doing."""
    found = set()
    if baseline and baseline.sign not in ("", now.sign(contract)) and not may_have_installed:
        found.add("the installed programs or packages")
    if baseline and baseline.variables not in ("", now.variables(contract)):
        found.add("the variables of its environment")
    return found


def gather(
    root: str, history: History, work: Work, bill: Bill, baseline: Baseline | None, reading: Reading, drifted: set[str]
) -> Changes:
    own, foreign, by_products = set(), set(drifted), set()
    given, moves_foreign_work = set(bill.files), False
    for path in work.changed.read_by(bill.contract):
        # Each of {files} has a baseline of its own. One that was not paid in this turn speaks of the opening.
        its_baseline = history.baselines.get(slot(bill.name, path)) if path in given else baseline
        since = its_baseline.taken if its_baseline else 0
        hands = authors(history, path, since)
        if hands & OWN:
            own.add(path)
        elif "check" in hands:
            by_products.add(path)
        if hands & FOREIGN:
            foreign.add(path)
        moves_foreign_work |= had_foreign_hand(history, path, since) and path in work.removed
    if moves_foreign_work:  # any new file may be where it went
        foreign |= own & work.added
    if history.latest.extent != history.opening.extent:
        foreign.add(_EXTENT)
    return Changes(
        own=own,
        foreign=foreign,
        by_products=by_products,
        added=work.added,
        deleted=work.deleted,
        given=bill.files,
        garbled=_garbled(root, bill.contract.dir, reading) if baseline and baseline.assumed else (),
    )


def _garbled(root: str, folder: str, reading: Reading) -> set[str]:
    """The paths of findings that name no file, as when a name is not text, or holds a newline."""
    homes = os.path.join(root, folder), root
    printed = {finding.path for finding in reading.findings}
    return {path for path in printed if not any(os.path.isfile(os.path.join(home, path)) for home in homes)}
