"""`trust`: what the hook would run that nobody has approved."""

from __future__ import annotations

from collections.abc import Collection

from ..base import clock
from ..state import ledger
from ..terms import lineage, trust
from ..terms.compiler import SETTINGS
from ..workspace import Workspace

_ENDED = ("invalid", "superseded", "closed", "archived", "expired")


def is_given(space: Workspace) -> bool:
    return trust.Trust(space.store).given


def new_commands(space: Workspace, *, drafts: bool = True) -> list[trust.Command]:
    """With `drafts`, also those of orders that are yet to come into force."""
    terms, trusted = space.terms, trust.Trust(space.store)
    standings = lineage.at_best(terms.sows, clock.now()) + lineage.at_best(terms.directives, clock.now())
    orders = [s.order for s in standings if s.state == "in-force" or (drafts and s.state not in _ENDED)]
    return [command for command in trust.commands(terms, orders) if not trusted.approves(command)]


def new_signers(space: Workspace) -> list[str]:
    known = trust.Trust(space.store).signers
    return [key for key in space.terms.signers if key not in known]


def approve(space: Workspace, commands: list[trust.Command]) -> None:
    _give(space, commands, space.terms.signers)


def approve_written(space: Workspace, paths: Collection[str], but: Collection[str] = ()) -> None:
    """Only what `init` has just shown and written: no probe, setting or signer that was there before, nor `but`."""
    terms = space.terms
    commands = [trust.of_contract(c, sow) for sow in terms.sows if sow.path in paths for c in sow.contracts]
    commands = [command for command in commands if command.text not in but]
    commands += [trust.of_setting(terms.settings, "path")] if SETTINGS in paths else []
    _give(space, commands, trust.Trust(space.store).signers)


def _give(space: Workspace, commands: list[trust.Command], signers: list[str]) -> None:
    trust.Trust(space.store).give(commands, signers)
    space.store.record(ledger.Trust(commands=len(commands)))
    space.commit()
