"""From the files under .ontoref/ to Terms. A fault in one file is named, and takes no other down."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator

from msgspec.structs import replace

from ..base import clock, codec, files
from ..base.errors import Problem
from ..repo.git import Git
from ..repo.worktree import TERMS
from ..state.records.terms import Evaluation, Verification
from ..state.store import Store
from . import documents, fields, nickel, patterns, relations, schema, signatures
from .model import Kind, Order, Settings, Step, Terms
from .sources import Sources

FOLDERS: dict[Kind, str] = {"sow": "sows", "directive": "directives"}
SETTINGS = f"{TERMS}/hooks.toml"
_UPSTREAM_MODES = (f"{TERMS}/reflection/modes", "reflection/modes")


def place(level: str, *parts: str) -> str:
    return os.path.normpath(os.path.join(level, *parts))


def receipt_path(order: Order) -> str:
    return place(order.level, TERMS, "receipts", f"{order.id}.json")


def allowed_signers(sources: Sources, level: str) -> bytes | None:
    """The level's own, else the root's. None where no signature is required."""
    own = sources.optional(place(level, TERMS, "allowed_signers"))
    return allowed_signers(sources, ".") if own is None and level != "." else own


def read_settings(sources: Sources) -> Settings:
    for misnamed in (f"{TERMS}/hooks.json", f"{TERMS}/hooks.ncl", f"{TERMS}/hooks.toml.txt"):
        if sources.optional(misnamed) is not None:
            sources.fault(misnamed, f"is not read; settings are TOML, in {SETTINGS}")
    try:
        data = sources.read(SETTINGS) if sources.watch(SETTINGS) else b""
        settings, causes = schema.settings(documents.parse(data, ".toml"))
    except ValueError as error:
        settings, causes = Settings(valid=False), [str(error)]
    sources.fault(SETTINGS, *causes)
    return settings


class Compiler:
    """One reading of all but the settings, which come first, since they say how much time there is."""

    def __init__(self, store: Store, sources: Sources, deadline: clock.Deadline, nickel_limit: float) -> None:
        self.store, self.sources, self.deadline, self.nickel_limit = store, sources, deadline, nickel_limit
        self.complete = True  # False if a tool was missing or time ran out
        self.expires: float | None = None  # when the same files may give other terms
        self.evaluated: dict[str, Evaluation] = {}

    def compile(self, settings: Settings) -> Terms:
        sources, levels = self.sources, self._levels(settings)
        blanks = [blank for level in levels for kind in FOLDERS for blank in self._blanks(level, kind)]
        modes = [path for level in levels for path in sources.listing(place(level, TERMS, "modes"))]
        upstream = [
            path for level in levels for at in _UPSTREAM_MODES for path in sources.listing(place(level, at), ours=False)
        ]
        self._evaluate([blank.path for blank in blanks], [*modes, *upstream], settings.slots)

        signers = {level: allowed_signers(sources, level) for level in levels}
        self.expires = signatures.next_change(b"\n".join(filter(None, signers.values())), clock.now())
        orders = [self._order(blank, signers[blank.level]) for blank in blanks]
        sows, directives = (self._related([o for o in orders if o.kind == kind]) for kind in FOLDERS)
        self._mark_ignored(sows)
        terms = Terms(
            settings=settings,
            sows=sows,
            directives=directives,
            steps=[step for path in (*modes, *upstream) for step in self._mode(path, path in upstream)],
            faults=sorted(sources.faults, key=lambda fault: fault.path),
            signers=sorted({key for listed in signers.values() for key in signatures.fingerprints(listed or b"")}),
        )
        return replace(terms, digest=codec.digest(terms))

    def _levels(self, settings: Settings) -> list[str]:
        sources, levels = self.sources, list(dict.fromkeys([".", *settings.levels]))
        for level in levels[1:]:
            if not sources.watch(place(level, TERMS)):
                sources.fault(SETTINGS, f"levels: `{level}` has no {TERMS}/ folder")
            elif sources.optional(place(level, SETTINGS)) is not None:
                sources.fault(place(level, SETTINGS), "is not read; settings are taken from the repository's root")
        return levels

    def _blanks(self, level: str, kind: Kind) -> Iterator[Order]:
        """Orders that hold only what their files' places say."""
        folder = place(level, TERMS, FOLDERS[kind])
        for path in self.sources.listing(folder):
            name = os.path.splitext(os.path.basename(path))[0]
            yield Order(kind=kind, id=name, path=path, level=level, archived=files.under(path, f"{folder}/archive"))

    def _evaluate(self, orders: list[str], modes: list[str], jobs: int) -> None:
        programs = {path: path in modes for path in (*orders, *modes) if documents.suffix(path) == ".ncl"}
        evaluator = nickel.Evaluator(self.store, self.sources, self.nickel_limit, self.deadline)
        self.evaluated = evaluator.evaluate(programs, jobs)
        self.complete &= all(evaluation.final for evaluation in self.evaluated.values())

    def _document(self, path: str) -> object:
        data = self.sources.read(path)
        if (evaluation := self.evaluated.get(path)) is None:
            return documents.parse(data, documents.suffix(path))
        if evaluation.error:
            raise ValueError(evaluation.error)
        return documents.parse(evaluation.json.encode(), ".json")

    def _order(self, blank: Order, signers: bytes | None) -> Order:
        try:
            order, causes = schema.order(self._document(blank.path), blank)
        except ValueError as error:
            order, causes = replace(blank, invalid=True), [str(error)]
        self.sources.fault(order.path, *causes)
        if order.invalid:
            return order
        order = self._signed(replace(order, sha256=hashlib.sha256(self.sources.read(order.path)).hexdigest()), signers)
        return replace(order, closed=self._receipt(order, signers)) if order.kind == "sow" else order

    def _verify(self, path: str, signers: bytes | None, issuer: str = "") -> Verification | None:
        signature = self.sources.optional(f"{path}.sig")
        if signature is None:
            return None
        data = self.sources.read(path)
        try:
            return signatures.verify(self.store, data, signature, signers or b"", issuer, self.deadline)
        except (Problem, clock.OutOfTime) as error:
            self.complete = False
            self.sources.fault(path, f"its signature could not be verified: {str(error) or 'time ran out'}")
            return None

    def _signed(self, order: Order, signers: bytes | None) -> Order:
        if signers is None and order.kind == "sow":  # only of a directive is it asked whether it is authentic
            return order
        found = self._verify(order.path, signers, order.issuer)
        order = replace(order, authentic=found and found.authentic)
        if signers is None:
            return order
        flaw = found and (found.flaw or ("" if order.states_id else "signed terms must state their `id`"))
        if flaw and (order.supersedes or not order.archived):  # in the archive, only a successor's signature matters
            self.sources.fault(order.path, flaw)
        if not found or flaw:
            return replace(order, unsigned=True, authorized=False)
        imports = order.path in self.evaluated and self.evaluated[order.path].imports
        authorized = found.as_issuer or not order.issuer
        return replace(order, authorized=authorized, signer=found.signer, key="" if imports else found.key)

    def _receipt(self, order: Order, signers: bytes | None) -> float | None:
        """The time at which a receipt closed exactly these terms, if one did."""
        path = receipt_path(order)
        if not (data := self.sources.optional(path)):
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
            found = self._verify(path, signers)
            if flaw := found.flaw if found else "it has no good signature, so it closes nothing":
                self.sources.fault(path, flaw)
                return None
        return float(receipt["time"])

    def _related(self, orders: list[Order]) -> list[Order]:
        orders, faults = relations.relate(orders)
        self.sources.faults += faults
        return orders

    def _mark_ignored(self, sows: list[Order]) -> None:
        named = [(c, [*c.scripts, *patterns.literal_paths(c.inputs)]) for sow in sows for c in sow.contracts]
        if paths := {path for _, some in named for path in some}:
            self.sources.watch(".gitignore")
            ignored = Git(self.store.worktree.root, clock.Deadline(10)).ignored(paths)
            for contract, some in named:
                contract.ignored = [path for path in some if path in ignored]

    def _mode(self, path: str, upstream: bool) -> list[Step]:
        try:
            document = self._document(path)
            if upstream and isinstance(document, dict) and "steps" not in document:  # a schema or a library
                return []
            return schema.mode(document, os.path.splitext(os.path.basename(path))[0])
        except ValueError as error:
            self.sources.fault(path, error)
            return []
