"""`sow receipt`: paying a SOW in full, and writing the receipt that closes it."""

from __future__ import annotations

import json

from ...base import clock, files
from ...base.errors import Problem
from ...repo.worktree import TERMS
from ...terms import fields, lineage, signatures
from ...terms.compiler import allowed_signers, receipt_path
from ...terms.model import Order
from ...terms.plan import family
from ...terms.sources import Sources
from ...workspace import Workspace
from .. import paying
from ..targets import Targets
from . import registry


def closable(space: Workspace, id: str, key: str | None) -> Order:
    """The SOW, unless something is known to stand in the way before any contract is paid."""
    sow, sows = space.valid_order("sow", id), space.terms.sows
    state = next(s.state for s in lineage.standings(sows, clock.now(), {}) if s.order is sow)
    if state in ("superseded", "closed", "archived"):
        raise Problem(f"{id} is {state}, so there is nothing to close", "`ontoref-hook sow list` shows what is open.")
    ids = family(sows, id)
    for amendment in (order for order in sows if order.id in ids and not order.archived):
        space.valid_order("sow", amendment.id)
    if sow.authorized is not None and key is None:
        raise Problem("signatures are required here, so an unsigned receipt would close nothing", "Pass --key.")
    return sow


def pay(space: Workspace, sow: Order, progress: paying.Progress) -> paying.Payment:
    return paying.pay(Targets(space, "Receipt", sow=sow.id, closing=True), progress)


def write(space: Workspace, sow: Order, payment: paying.Payment, key: str | None) -> str:
    """Return its path. No receipt is written that would close nothing, since it might replace one that did."""
    if not payment.all_green or payment.skipped:
        raise Problem("no receipt was written, since not every contract was paid and green", "Mend those first.")
    space.reload()
    if space.order("sow", sow.id).sha256 != sow.sha256:
        raise Problem(f"no receipt was written, since {sow.path} changed while it was paid", "Run this again.")
    path, data = receipt_path(sow), _document(space, sow, payment)
    if key is None:
        files.remove(space.worktree.path(f"{path}.sig"))
    else:
        registry.write(space, f"{path}.sig", _signature(space, sow, data, key))
    registry.write(space, path, data)
    return path


def _document(space: Workspace, sow: Order, payment: paying.Payment) -> bytes:
    head = space.git.head()
    document = {
        "format": fields.FORMAT,
        "sow": sow.id,
        "sha256": sow.sha256,
        "commit": head or None,
        "uncommitted_paths": sum(f"/{TERMS}/" not in f"/{path}" for path in space.snapshot(head).changes),
        "time": clock.iso(clock.now()),
        "results": payment.rows(),
    }
    return (json.dumps(document, indent=2) + "\n").encode()


def _signature(space: Workspace, sow: Order, data: bytes, key: str) -> bytes:
    signature = signatures.sign(data, key)
    signers = allowed_signers(Sources(space.worktree), sow.level)
    if signers is not None and signatures.verify(space.store, data, signature, signers, "", clock.Deadline()).flaw:
        raise Problem(
            f"no receipt was written, since allowed_signers does not allow {key}", "Pass a key that it lists."
        )
    return signature
