"""Files that changed while checks ran: which verdicts that voids, and which checks may have done it."""

import os
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from .. import shell
from ..base import files
from ..base.notices import Notice, listing
from ..repo.snapshot import Snapshot
from ..state.store import Store
from ..terms.model import Contract
from ..terms.scope import Paths
from . import costs
from .bills import Bill
from .cache import Cache
from .results import Result


class Disturbance(Struct, kw_only=True):
    changed: Paths
    unexplained: list[str]  # those that a check may have written
    own: Collection[str]  # the work of the turn that pays


def between(
    before: Snapshot, after: Snapshot, own: Collection[str] = (), explained: Collection[str] = ()
) -> Disturbance:
    """`explained` holds what is known to have been written by no check, even if it is again as it was."""
    # An untracked file that nobody has claimed is taken for a check's by-product: a cache, or a report.
    litter = {*before.untracked, *after.untracked}.difference(own)
    unexplained = [path for path in before.differences(after) if path not in litter and path not in explained]
    return Disturbance(changed=Paths([*unexplained, *explained]), unexplained=unexplained, own=own)


def voids(changed: Paths, bill: Bill) -> bool:
    if bill.files:
        return any(file in changed for file in bill.files) or bool(changed.supporting(bill.contract))
    return bool(changed.read_by(bill.contract))


def keep_sound(
    cache: Cache, bills: Sequence[Bill], results: Mapping[str, Result], before: Snapshot, changed: Paths
) -> list[Bill]:
    """Cache the verdicts whose content held still, and return the bills of those whose content did not."""
    voided = []
    for bill in (bill for bill in bills if results[bill.name].outcome in ("green", "red", "flaky")):
        if voids(changed, bill):
            voided.append(bill)
        else:
            cache.keep(bill, results[bill.name], before)
    return voided


def blame(store: Store, bills: Sequence[Bill], results: Mapping[str, Result], found: Disturbance) -> list[Notice]:
    """A contract that ran as a file changed runs alone from then on, and one that rewrites the turn's work is retired.

    A person may have saved the file just then, so that takes a command that plainly writes it, or a second time.
    """
    times = {path: files.changed_at(store.worktree.path(path)) for path in found.unexplained}
    during = {
        name: [path for path, at in times.items() if result.began - files.blur(at) <= at <= result.ended]
        for name, result in results.items()
    }
    notices = []
    for contract in (bill.contract for bill in bills if during[bill.name]):
        changed = during[contract.name]
        suspects = {bill.contract.run for bill in bills if set(changed).intersection(during[bill.name])}
        work = [path for path in changed if path in found.own and results[contract.name].alone and len(suspects) == 1]
        times_so_far = costs.of(store, contract).rewrites + bool(work)
        costs.note(store, contract, alone=True, rewrites=times_so_far)
        if work and (times_so_far > 1 or _plainly_writes(store, contract, work)):
            costs.note(store, contract, retired="rewrites")
            notices.append(retired(contract, changed))
        else:
            text = f"{listing(changed)} changed while {contract.name} ran. It runs alone from now on."
            notices.append(Notice(code="mutated", subject=contract.name, text=text, about=contract.terms))
    return notices


def retired(contract: Contract, paths: Sequence[str] = ()) -> Notice:
    what = listing(paths) or "the agent's work"
    text = f"{contract.name} rewrote {what}, so the hook no longer starts it. Give it a form that only checks, in "
    text += f"{contract.source}. If it writes nothing, `ontoref-hook pay --at Turn` brings it back."
    return Notice(code="mutated", subject=contract.name, text=text, about=f"retired {contract.terms}")


def _plainly_writes(store: Store, contract: Contract, paths: Sequence[str]) -> bool:
    targets = [store.worktree.path(path) for path in paths]
    script = shell.read(Bill(contract=contract, files=list(paths)).pasteable(), store.worktree.path(contract.dir))
    return any(files.under(target, os.path.normpath(written)) for target in targets for written in script.writes)
