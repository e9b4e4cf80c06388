"""Compiles the files under .ontoref/ into Terms. A fault in one file is recorded, and does not affect the others."""

from __future__ import annotations

import hashlib
import os

from msgspec.structs import replace

from ..base import clock, codec, files
from ..base.errors import Problem
from ..repo.git import Git
from ..repo.worktree import TERMS
from ..state.records.terms import Evaluation, Verification
from ..state.store import Store
from . import documents, fields, lineage, nickel, patterns, schema, signatures
from .documents import TermsReader
from .model import Contract, Order, OrderKind, Settings, Step, Terms

FOLDERS: dict[OrderKind, str] = {"sow": "sows", "directive": "directives"}
SETTINGS = f"{TERMS}/hooks.toml"
_UPSTREAM_MODES = [f"{TERMS}/reflection/modes", "reflection/modes"]
_GIT_SECONDS = 10  # for asking git which paths it ignores


def path_in_level(level: str, *parts: str) -> str:
    """Return the root-relative path of something in a level."""
    return os.path.normpath(os.path.join(level, *parts))


def receipt_path(order: Order) -> str:
    return path_in_level(order.level, TERMS, "receipts", f"{order.id}.json")


def allowed_signers(sources: TermsReader, level: str) -> bytes | None:
    """Return the level's allowed_signers, or else the root's. Without either, no signature is required."""
    own = sources.optional(path_in_level(level, TERMS, "allowed_signers"))
    if own is None and level != ".":
        return allowed_signers(sources, ".")
    return own


def read_settings(sources: TermsReader) -> Settings:
    """Read hooks.toml. A repository without that file has the default settings."""
    for misnamed in (f"{TERMS}/hooks.json", f"{TERMS}/hooks.ncl", f"{TERMS}/hooks.toml.txt"):
        if sources.optional(misnamed) is not None:
            sources.fault(misnamed, f"is not read; settings are TOML, in {SETTINGS}")
    try:
        data = b""
        if sources.watch(SETTINGS):
            data = sources.read(SETTINGS)
        settings, causes = schema.settings(documents.parse(data, ".toml"))
    except ValueError as error:
        settings, causes = Settings(valid=False), [str(error)]
    sources.fault(SETTINGS, *causes)
    return settings


class Compiler:
    """One compilation of the orders and modes. The caller reads the settings first, since they set the deadline."""

    def __init__(self, store: Store, sources: TermsReader, deadline: clock.Deadline, nickel_limit: float) -> None:
        self.store = store
        self.sources = sources
        self.deadline = deadline
        self.nickel_limit = nickel_limit
        self.complete = True  # False if a tool was missing or time ran out
        self.expires: float | None = None  # when a signer's key becomes valid or lapses, which changes the terms
        self.evaluated: dict[str, Evaluation] = {}  # the Nickel files, by path

    def compile(self, settings: Settings) -> Terms:
        levels = self._levels(settings)
        stubs = [stub for level in levels for stub in self._order_stubs(level)]
        own_modes = self._mode_files(levels, [f"{TERMS}/modes"], report_near_misses=True)
        upstream_modes = self._mode_files(levels, _UPSTREAM_MODES, report_near_misses=False)
        self._evaluate_nickel([stub.path for stub in stubs], own_modes + upstream_modes, settings.slots)

        signers = {level: allowed_signers(self.sources, level) for level in levels}
        all_signers = [listed for listed in signers.values() if listed]
        self.expires = signatures.next_change(b"\n".join(all_signers), clock.now())
        orders = [self._order(stub, signers[stub.level]) for stub in stubs]
        sows = self._relate(orders, "sow")
        directives = self._relate(orders, "directive")
        self._mark_ignored([contract for sow in sows for contract in sow.contracts])

        steps = []
        for path in own_modes + upstream_modes:
            steps += self._steps(path, is_upstream=path in upstream_modes)
        terms = Terms(
            settings=settings,
            sows=sows,
            directives=directives,
            steps=steps,
            faults=sorted(self.sources.faults, key=lambda fault: fault.path),
            signers=sorted({key for listed in all_signers for key in signatures.fingerprints(listed)}),
        )
        return replace(terms, digest=codec.digest(terms))

    def _levels(self, settings: Settings) -> list[str]:
        """Return the root and the levels under it, and record their faults."""
        levels = list(dict.fromkeys([".", *settings.levels]))
        for level in levels[1:]:
            if not self.sources.watch(path_in_level(level, TERMS)):
                self.sources.fault(SETTINGS, f"levels: `{level}` has no {TERMS}/ folder")
            elif self.sources.optional(path_in_level(level, SETTINGS)) is not None:
                self.sources.fault(
                    path_in_level(level, SETTINGS), "is not read; settings are taken from the repository's root"
                )
        return levels

    def _order_stubs(self, level: str) -> list[Order]:
        """Return an order for each file of a level, which holds only what the file's path says."""
        orders = []
        for kind, name in FOLDERS.items():
            folder = path_in_level(level, TERMS, name)
            for path in self.sources.listing(folder):
                archived = files.under(path, f"{folder}/archive")
                orders.append(Order(kind=kind, id=_stem(path), path=path, level=level, archived=archived))
        return orders

    def _mode_files(self, levels: list[str], folders: list[str], *, report_near_misses: bool) -> list[str]:
        paths: list[str] = []
        for level in levels:
            for folder in folders:
                paths += self.sources.listing(path_in_level(level, folder), report_near_misses=report_near_misses)
        return paths

    def _evaluate_nickel(self, orders: list[str], modes: list[str], jobs: int) -> None:
        nickel_files = [path for path in orders + modes if documents.suffix(path) == ".ncl"]
        evaluator = nickel.Evaluator(self.store, self.sources, self.nickel_limit, self.deadline)
        self.evaluated = evaluator.evaluate(nickel_files, modes, jobs)
        if not all(evaluation.final for evaluation in self.evaluated.values()):
            self.complete = False

    def _document(self, path: str) -> object:
        """Return a file's keys and values, or raise ValueError."""
        data = self.sources.read(path)
        evaluation = self.evaluated.get(path)
        if evaluation is None:
            return documents.parse(data, documents.suffix(path))
        if evaluation.error:
            raise ValueError(evaluation.error)
        return documents.parse(evaluation.json.encode(), ".json")

    def _order(self, stub: Order, signers: bytes | None) -> Order:
        """Read one order's file, with its signature and its receipt."""
        try:
            order, causes = schema.order(self._document(stub.path), stub)
        except ValueError as error:
            order, causes = replace(stub, invalid=True), [str(error)]
        self.sources.fault(order.path, *causes)
        if order.invalid:
            return order
        order.sha256 = hashlib.sha256(self.sources.read(order.path)).hexdigest()
        if signers is not None:
            self._check_required_signature(order, signers)
        elif order.kind == "directive":  # `directive check` tells whether it is authentic, even with no signers
            verification = self._verify(order.path, b"", order.issuer)
            if verification:
                order.authentic = verification.authentic
        if order.kind == "sow":
            order.closed = self._receipt_time(order, signers)
        return order

    def _verify(self, path: str, signers: bytes, issuer: str = "") -> Verification | None:
        """Verify a file's signature. Return None if it has none, or if ssh-keygen gave no answer."""
        signature = self.sources.optional(f"{path}.sig")
        if signature is None:
            return None
        data = self.sources.read(path)
        try:
            return signatures.verify(self.store, data, signature, signers, issuer, self.deadline)
        except (Problem, clock.OutOfTime) as error:
            self.complete = False
            self.sources.fault(path, f"its signature could not be verified: {str(error) or 'time ran out'}")
            return None

    def _check_required_signature(self, order: Order, signers: bytes) -> None:
        """Set the order's fields that say who has signed it. Any flaw in its signature leaves it `unsigned`."""
        order.unsigned = True
        order.authorized = False
        verification = self._verify(order.path, signers, order.issuer)
        if verification is None:
            return
        order.authentic = verification.authentic
        flaw = verification.flaw
        if not flaw and not order.states_id:
            flaw = "signed terms must state their `id`"
        if flaw:
            if order.supersedes or not order.archived:  # in the archive, only a successor's signature matters
                self.sources.fault(order.path, flaw)
            return

        order.unsigned = False
        order.authorized = verification.as_issuer or not order.issuer
        order.signer = verification.signer
        has_imports = order.path in self.evaluated and self.evaluated[order.path].imports
        if not has_imports:  # a signature does not cover the files that are imported
            order.key = verification.key

    def _receipt_time(self, order: Order, signers: bytes | None) -> float | None:
        """Return the time at which a receipt closed exactly these terms, or None if none did."""
        path = receipt_path(order)
        data = self.sources.optional(path)
        if not data:
            return None
        keys = {"format": fields.version, "sha256": fields.text, "time": fields.instant}
        try:
            receipt = fields.whole_table(documents.parse(data, ".json"), keys, "sha256", "time", strict=False)
        except ValueError as error:
            self.sources.fault(path, error)
            return None
        if receipt["sha256"] != order.sha256:
            return None
        if signers is not None:
            flaw = "it has no good signature, so it closes nothing"
            if verification := self._verify(path, signers):
                flaw = verification.flaw
            if flaw:
                self.sources.fault(path, flaw)
                return None
        return float(receipt["time"])

    def _relate(self, orders: list[Order], kind: OrderKind) -> list[Order]:
        related, faults = lineage.relate([order for order in orders if order.kind == kind])
        self.sources.faults += faults
        return related

    def _mark_ignored(self, contracts: list[Contract]) -> None:
        """Record which of each contract's scripts and inputs git ignores."""
        paths = {path for contract in contracts for path in _named_paths(contract)}
        if not paths:
            return
        self.sources.watch(".gitignore")
        ignored = Git(self.store.worktree.root, clock.Deadline(_GIT_SECONDS)).ignored(paths)
        for contract in contracts:
            contract.ignored = [path for path in _named_paths(contract) if path in ignored]

    def _steps(self, path: str, *, is_upstream: bool) -> list[Step]:
        try:
            document = self._document(path)
            if is_upstream and isinstance(document, dict) and "steps" not in document:  # a schema or a library
                return []
            return schema.mode(document, _stem(path))
        except ValueError as error:
            self.sources.fault(path, error)
            return []


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _named_paths(contract: Contract) -> list[str]:
    return contract.scripts + patterns.literal_paths(contract.inputs)
