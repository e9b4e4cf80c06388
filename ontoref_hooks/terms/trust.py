"""Records which of a repository's commands a person has approved. Its worktrees share the record."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from ..base import codec
from ..state import tables
from ..state.records.terms import Trusted
from ..state.store import Store
from .model import Contract, Order, Settings, Terms


class CommandToApprove(Struct, kw_only=True):
    """Something that needs approval. An approval covers its role, folder and text, in whichever file they stand."""

    role: str  # contract, probe, planner or path
    folder: str = "."
    text: str
    holder: str  # the contract, order or file that it stands in
    key: str = ""  # the fingerprint of an allowed signer who vouches for it

    @property
    def digest(self) -> str:
        return codec.digest(self.role, self.folder, self.text)


def of_contract(contract: Contract, sow: Order) -> CommandToApprove:
    return CommandToApprove(role="contract", folder=contract.dir, text=contract.run, holder=contract.name, key=sow.key)


def of_probe(order: Order) -> CommandToApprove:
    return CommandToApprove(role="probe", folder=order.level, text=order.probe, holder=order.id, key=order.key)


def of_setting(settings: Settings, name: str) -> CommandToApprove:
    text = codec.canonical(getattr(settings, name))  # approvals are stored under this very text
    return CommandToApprove(role=name, text=text, holder="hooks.toml")


def commands(terms: Terms, orders: Iterable[Order]) -> list[CommandToApprove]:
    """Return every command of the settings and of these orders that needs approval."""
    found = [of_setting(terms.settings, name) for name in ("planner", "path") if getattr(terms.settings, name)]
    for order in orders:
        if order.probe:
            found.append(of_probe(order))
        found += (of_contract(contract, order) for contract in order.contracts)
    return found


class Trust:
    """The approvals of one repository."""

    def __init__(self, store: Store, *, assumed: bool = False) -> None:
        """Trust is `assumed` for a command that a person runs on purpose, as they would `make`."""
        self._store = store
        self._assumed = assumed
        self._given = store.get(tables.TRUST)

    @property
    def given(self) -> bool:
        """Whether this repository was ever trusted."""
        return self._given is not None

    @property
    def signers(self) -> list[str]:
        """The keys that allowed_signers listed when trust was last given."""
        if self._given is None:
            return []
        return self._given.signers

    def approves(self, command: CommandToApprove) -> bool:
        has_trusted_signer = bool(command.key) and command.key in self.signers
        if self._assumed or has_trusted_signer:
            return True
        return self.given and bool(self._store.get(tables.APPROVED, command.digest))

    def give(self, commands: Iterable[CommandToApprove], signers: list[str]) -> None:
        """Approve these commands, and whatever these signers sign from now on."""
        for command in commands:
            self._store.put(tables.APPROVED, command.digest, True)
        self._given = Trusted(signers=signers)
        self._store.put(tables.TRUST, "", self._given)
