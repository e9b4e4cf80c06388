"""From the files under .ontoref/ to Terms. A fault in one file is named, and takes no other down."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import clock, files, lean
from ..errors import Problem
from ..git import Git
from ..worktree import TERMS
from . import documents, fields, nickel, patterns, relations, schema, signatures
from .model import Fault, Order, Settings, Step, Terms

if TYPE_CHECKING:
    from ..store import Store
    from .model import Kind

FOLDERS: dict[Kind, str] = {"sow": "sows", "directive": "directives"}
SETTINGS = f"{TERMS}/hooks.toml"
_UPSTREAM_MODES = (f"{TERMS}/reflection/modes", "reflection/modes")
_NEAR_MISSES = (".yaml", ".yml", ".jsonc", ".json5", ".tml", ".toml.txt", ".json.txt")


def place(level: str, *parts: str) -> str:
    return os.path.normpath(os.path.join(level, *parts))


def receipt_path(order: Order) -> str:
    return place(order.level, TERMS, "receipts", f"{order.id}.json")


class Compiler:
    """One reading of the terms. Afterwards `stamps` says when it is out of date."""

    def __init__(self, store: Store, nickel_limit: float, deadline: clock.Deadline | None) -> None:
        """With no deadline given, the limit is a share of the budget that the settings give."""
        self.store, self.worktree, self.nickel_limit, self._deadline = store, store.worktree, nickel_limit, deadline
        self.stamps: dict[str, str] = {}
        self.folders: list[str] = []
        self.faults: list[Fault] = []
        self.complete = True  # False if a tool was missing or time ran out
        self._evaluated: dict[str, nickel.Evaluation] = {}
        self._bytes: dict[str, bytes] = {}

    def compile(self) -> Terms:
        settings = self._settings()
        self.deadline = self._deadline or clock.Deadline(settings.budget * 0.6)
        levels = self._levels(settings)
        blanks = [blank for level in levels for kind in FOLDERS for blank in self._blanks(level, kind)]
        own_modes = [path for level in levels for path in self._listing(place(level, TERMS, "modes"))]
        upstream = [path for level in levels for at in _UPSTREAM_MODES for path in self._listing(place(level, at))]
        self._evaluate({b.path: False for b in blanks} | dict.fromkeys([*own_modes, *upstream], True), settings)

        signers = {level: self._optional(place(level, TERMS, "allowed_signers")) for level in levels}
        nearest = {level: signers["."] if own is None else own for level, own in signers.items()}
        orders = [self._order(blank, nearest[blank.level]) for blank in blanks]
        sows, directives = (self._related([o for o in orders if o.kind == kind]) for kind in FOLDERS)
        self._mark_ignored(sows)
        terms = Terms(
            settings=settings,
            sows=sows,
            directives=directives,
            steps=[step for path in (*own_modes, *upstream) for step in self._mode(path, path in upstream)],
            faults=sorted(self.faults, key=lambda fault: fault.path),
            signers=[key for listed in signers.values() for key in signatures.fingerprints(listed or b"")],
        )
        return terms.replace(digest=lean.digest(terms))

    def _fault(self, path: str, *causes: object) -> None:
        self.faults += (Fault(path=path, cause=str(cause)) for cause in causes[:5])

    def _watch(self, path: str) -> bool:
        """Note that the terms depend on a path, before it is read, and say whether it is there."""
        file = os.path.join(self.worktree.root, path)
        return bool(self.stamps.setdefault(file, files.stamp(file))) or os.path.lexists(file)

    def _read(self, path: str) -> bytes:
        file = os.path.join(self.worktree.root, path)
        if file not in self._bytes:
            self._watch(file)
            self._bytes[file] = documents.read(file)
        return self._bytes[file]

    def _optional(self, path: str) -> bytes | None:
        # While a file is not there, its folder's stamp will show it coming, and many files share a folder.
        self._watch(os.path.dirname(path))
        if not os.path.lexists(self.worktree.path(path)):
            return None
        try:
            return self._read(path)
        except ValueError as error:
            self._fault(path, error)
            return b""

    def _listing(self, folder: str) -> Iterator[str]:
        self.folders.append(self.worktree.path(folder))
        if not self._watch(folder):
            return
        try:
            entries = sorted(os.scandir(self.worktree.path(folder)), key=lambda entry: entry.name)
        except OSError as error:
            self._fault(folder, f"cannot be listed: {error.strerror}")
            return
        for entry in entries:
            path = f"{folder}/{entry.name}"
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=entry.name == "archive" and "archive" not in folder.split("/")):
                yield from self._listing(path)
            elif documents.suffix(path) in documents.SUFFIXES:
                yield path
            elif path.lower().endswith(_NEAR_MISSES) and "reflection/" not in path:
                self._fault(path, "is not read, since terms end in .toml, .json or .ncl")

    def _settings(self) -> Settings:
        for misnamed in (f"{TERMS}/hooks.json", f"{TERMS}/hooks.toml.txt"):
            if self._optional(misnamed) is not None:
                self._fault(misnamed, f"is not read; settings are TOML, in {SETTINGS}")
        try:
            data = self._read(SETTINGS) if self._watch(SETTINGS) else b""
            settings, causes = schema.settings(documents.parse(data, ".toml"))
        except ValueError as error:
            settings, causes = Settings(valid=False), [str(error)]
        self._fault(SETTINGS, *causes)
        return settings

    def _levels(self, settings: Settings) -> list[str]:
        levels = list(dict.fromkeys([".", *settings.levels]))
        for level in levels[1:]:
            if not self._watch(place(level, TERMS)):
                self._fault(SETTINGS, f"levels: `{level}` has no {TERMS}/ folder")
            elif self._optional(place(level, SETTINGS)) is not None:
                self._fault(place(level, SETTINGS), "is not read; settings are taken from the repository's root alone")
        return levels

    def _blanks(self, level: str, kind: Kind) -> Iterator[Order]:
        folder = place(level, TERMS, FOLDERS[kind])
        for path in self._listing(folder):
            name = os.path.splitext(os.path.basename(path))[0]
            yield Order(kind=kind, id=name, path=path, level=level, archived=files.under(path, f"{folder}/archive"))

    def _evaluate(self, paths: dict[str, bool], settings: Settings) -> None:
        wanted = {self.worktree.path(p): is_mode for p, is_mode in paths.items() if documents.suffix(p) == ".ncl"}
        if wanted:
            # Short of the deadline, so that a program that never ends meets its own limit, and is remembered.
            limit = min(self.nickel_limit, self.deadline.left() * 0.8)
            self._evaluated = nickel.Evaluator(self.store, self._read, round(limit, 1), self.deadline).evaluate(
                wanted, settings.places
            )
            self.complete &= all(evaluation.final for evaluation in self._evaluated.values())

    def _document(self, path: str) -> object:
        data = self._read(path)
        if documents.suffix(path) != ".ncl":
            return documents.parse(data, documents.suffix(path))
        evaluation = self._evaluated[self.worktree.path(path)]
        if evaluation.error:
            raise ValueError(evaluation.error)
        return documents.parse(evaluation.json.encode(), ".json")

    def _order(self, blank: Order, signers: bytes | None) -> Order:
        try:
            order, causes = schema.order(self._document(blank.path), blank)
        except ValueError as error:
            order, causes = blank.replace(invalid=True), [str(error)]
        self._fault(order.path, *causes)
        if order.invalid:
            return order
        order = self._signed(order.replace(sha256=hashlib.sha256(self._read(order.path)).hexdigest()), signers)
        return order.replace(closed=self._receipt(order, signers)) if order.kind == "sow" else order

    def _verify(self, path: str, signers: bytes | None, issuer: str = "") -> signatures.Verification | None:
        signature = self._optional(f"{path}.sig")
        if signature is None:
            return None
        try:
            return signatures.verify(self.store, self._read(path), signature, signers or b"", issuer, self.deadline)
        except (Problem, clock.OutOfTime) as error:
            self.complete = False
            self._fault(path, f"its signature could not be verified: {str(error) or 'time ran out'}")
            return None

    def _signed(self, order: Order, signers: bytes | None) -> Order:
        found = self._verify(order.path, signers, order.issuer) if signers is not None or order.kind != "sow" else None
        order = order.replace(authentic=found and found.authentic)
        if signers is None:
            return order
        flaw = found and (found.flaw or ("" if order.states_id else "signed terms must state their `id`"))
        if flaw and (order.supersedes or not order.archived):
            self._fault(order.path, flaw)
        if not found or flaw:
            return order.replace(unsigned=True, authorized=False)
        imports = self._evaluated.get(self.worktree.path(order.path), nickel.Evaluation()).imports
        authorized = found.as_issuer or not order.issuer
        return order.replace(authorized=authorized, signer=found.signer, key="" if imports else found.key)

    def _receipt(self, order: Order, signers: bytes | None) -> float | None:
        """The time at which a receipt closed exactly these terms, if one did."""
        path = receipt_path(order)
        if not (data := self._optional(path)):
            return None
        keys = {"format": fields.version, "sha256": fields.text, "time": fields.instant}
        try:
            receipt = fields.whole_table(documents.parse(data, ".json"), keys, "sha256", "time", strict=False)
        except ValueError as error:
            self._fault(path, error)
            return None
        if receipt["sha256"] != order.sha256:
            return None
        if signers is not None:
            found = self._verify(path, signers)
            if flaw := found.flaw if found else "it has no signature, so it closes nothing":
                self._fault(path, flaw)
                return None
        return float(receipt["time"])

    def _related(self, orders: list[Order]) -> list[Order]:
        orders, faults = relations.relate(orders)
        self.faults += faults
        return orders

    def _mark_ignored(self, sows: list[Order]) -> None:
        named = [(c, [*c.scripts, *patterns.literal_paths(c.inputs)]) for sow in sows for c in sow.contracts]
        if paths := {path for _, some in named for path in some}:
            ignored = Git(self.worktree.root, clock.Deadline(10)).ignored(paths)
            for contract, some in named:
                contract.ignored = [path for path in some if path in ignored]

    def _mode(self, path: str, upstream: bool) -> list[Step]:
        try:
            document = self._document(path)
            if upstream and isinstance(document, dict) and "steps" not in document:  # a schema or a library
                return []
            return schema.mode(document, os.path.splitext(os.path.basename(path))[0])
        except ValueError as error:
            self._fault(path, error)
            return []
