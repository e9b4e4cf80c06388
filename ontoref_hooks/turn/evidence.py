"""What the judge is told of a turn: who changed what a contract reads, since its baseline was taken."""

import os
from collections.abc import Iterator

from ..base import files
from ..findings import Reading, lies_in
from ..findings.model import MENTION
from ..payment.bills import Bill
from ..state.records.contracts import Baseline
from ..terms.model import Contract
from ..terms.scope import Paths
from . import weakening
from .authorship import FOREIGN, OWN
from .history import Work, authors, had_foreign_hand, slot
from .judge import Changes
from .turn import Turn

_EXTENT = "which files are checked out"


def moves(work: Work) -> Changes:
    """Only which files changed, whoever changed them."""
    return Changes(own=work.changed.all, added=work.added, deleted=work.deleted)


def gather(turn: Turn, work: Work, bill: Bill, baseline: Baseline | None, reading: Reading) -> Changes:
    history, root = turn.tracker.history, turn.worktree.root
    own, by_products, foreign = set(), set(), set[str]()
    if baseline:
        foreign.update(
            _drift(turn, bill.contract, baseline), _beyond_scope(turn, work, bill.contract, baseline, reading)
        )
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


def _drift(turn: Turn, contract: Contract, baseline: Baseline) -> Iterator[str]:
    """What else than the content differs from the baseline's run, and is not the turn's doing."""
    now = turn.cache.surroundings
    if baseline.sign not in ("", now.sign(contract)) and not turn.may_have_installed(contract):
        yield "the installed programs or packages"
    if baseline.variables not in ("", now.variables(contract)):
        yield "the variables of its environment"


def _beyond_scope(turn: Turn, work: Work, contract: Contract, baseline: Baseline, reading: Reading) -> Iterator[str]:
    """Files that the check goes by though its terms do not say so, and that others have changed since the baseline.

    Two kinds can be told: those that it complains of, and its tools' settings.
    """
    history = turn.tracker.history
    declared = set(Paths(history.latest.changes).read_by(contract))
    complained_of = {finding.path for finding in reading.findings if finding.shape != MENTION}
    for path in history.latest.changes if baseline.ran else ():
        if path in declared or authors(history, path) - FOREIGN or not os.path.exists(file := turn.worktree.path(path)):
            continue
        if files.changed_at(file) <= baseline.ran * files.SECOND_NS:
            continue
        governs = any(files.under(own, os.path.dirname(path)) for own in work.own.all)
        if (governs and weakening.may_configure(contract.run, path)) or any(lies_in(p, path) for p in complained_of):
            yield path


def _garbled(root: str, folder: str, reading: Reading) -> set[str]:
    """The paths of findings that name no file, as when a name is not text, or holds a newline."""
    homes = os.path.join(root, folder), root
    printed = {finding.path for finding in reading.findings}
    return {path for path in printed if not any(os.path.isfile(os.path.join(home, path)) for home in homes)}
