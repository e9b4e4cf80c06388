"""Verdicts, and the cache that keeps them under everything they are known to depend on."""

from __future__ import annotations

import os

from .. import clock, files, lean, process
from ..record import Record
from ..terms.scope import Paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

    from ..snapshot import Snapshot
    from ..store import Store
    from ..terms.model import Contract
    from ..terms.planner import Planner
    from .findings import Reading

    # `deferred` was never started. `disturbed` ended, but its files kept changing under it.
    Outcome = Literal["green", "red", "cannot-run", "timeout", "deferred", "disturbed", "flaky"]

LIFE = 8 * clock.HOUR
WHOLE = ""  # in place of a file: the verdict of a contract that takes no {files}


class Verdict(Record):
    """A green or a red, as it is remembered."""

    green: bool
    findings: list[Sequence[str]] = []  # each a shape, a path and a message
    complete: bool = True  # False: the run stopped early, or its output was cut, so it may hide other findings
    pooled: bool = False  # the red of a batch of files, of which this one may well be green
    at: float = 0


class Result(Record):
    outcome: Outcome
    elapsed: float = 0
    cached: bool = False
    output: str = ""
    reading: Reading | None = None  # of a red
    content: int = 0  # when the snapshot that it ran on was taken
    began: int = 0  # on the clock that stamps files
    ended: int = 0
    alone: bool = False

    def verdicts(self, parts: Sequence[str]) -> dict[str, Verdict]:
        """What a green or a red says of each of the files that it was given, or of WHOLE."""
        now = clock.now()
        if self.reading is None:
            return dict.fromkeys(parts, Verdict(green=True, at=now))
        from .findings import lies_in

        complete = self.reading.complete
        by_name: dict[str, list[str]] = {}
        for part in parts:
            by_name.setdefault(os.path.basename(part), []).append(part)
        found: dict[str, list[Sequence[str]]] = {part: [] for part in parts}
        elsewhere: list[Sequence[str]] = []  # any of the files may be what brought these up
        for shape, path, message, _ in self.reading.findings:
            homes = [part for part in by_name.get(os.path.basename(path), ()) if lies_in(path, part)]
            (found[max(homes, key=len)] if homes else elsewhere).append((shape, path, message))
        clear = complete and bool(self.reading.findings) and not elsewhere
        if len(parts) * len(elsewhere) > 100_000:
            elsewhere, complete = [], False
        verdicts = {}
        for part, own in found.items():
            green, findings = clear and not own, own + elsewhere
            pooled = len(parts) > 1 and not green and not findings
            verdicts[part] = Verdict(green=green, findings=findings, complete=complete, pooled=pooled, at=now)
        return verdicts


class Cache:
    def __init__(self, store: Store, planner: Planner) -> None:
        self.store, self.planner = store, planner
        self._contents: dict[int, tuple[Paths, dict[object, str]]] = {}
        self._marks: dict[tuple[str, ...], list[str]] = {}

    def key(self, contract: Contract, snapshot: Snapshot, part: str = WHOLE) -> str:
        if snapshot.taken not in self._contents:
            self._contents[snapshot.taken] = Paths(snapshot.changes), {}
        changed, digests = self._contents[snapshot.taken]
        cover = repr((not part and contract.scopes, contract.inputs, contract.scripts))
        if cover not in digests:
            paths = changed.supporting(contract) if part else changed.read_by(contract)
            content = [(path, snapshot.changes[path]) for path in paths]
            digests[cover] = lean.digest(snapshot.anchor, snapshot.extent, content)
        return lean.digest(contract.terms, self._mark(contract), digests[cover], part, snapshot.changes.get(part))

    def get(self, contract: Contract, snapshot: Snapshot, part: str = WHOLE) -> Verdict | None:
        doc = self.store.get("verdict", self.key(contract, snapshot, part)) if contract.cache else None
        return Verdict(**doc) if doc and abs(clock.now() - doc["at"]) < LIFE else None

    def is_green(self, contract: Contract, snapshot: Snapshot, part: str) -> bool:
        return (verdict := self.get(contract, snapshot, part)) is not None and verdict.green

    def put(self, contract: Contract, snapshot: Snapshot, part: str, verdict: Verdict | None) -> None:
        if contract.cache and not (verdict and verdict.pooled):
            self.store.put("verdict", self.key(contract, snapshot, part), verdict)

    def _mark(self, contract: Contract) -> list[str]:
        """A cheap sign of the environment: the programs that would run, and the packages installed beside them."""
        key = (contract.dir, *contract.programs, "", *contract.ignored)
        if key not in self._marks:
            worktree = self.store.worktree
            search = self.planner.search_path(contract.dir)
            home = worktree.path(contract.dir)
            # `npm run`, `uv run` and their like find their tools here without PATH.
            places = [f"{home}/node_modules", *_packages(f"{home}/.venv"), *map(worktree.path, contract.ignored)]
            for program in contract.programs:
                found = os.path.join(worktree.root, program) if "/" in program else process.which(program, search)
                if found and program.removeprefix("./") not in contract.scripts:
                    places.append(found)
                places += _packages(os.path.dirname(os.path.dirname(found))) if found else ()
            self._marks[key] = [f"{place} {stamp}" for place in places if (stamp := files.stamp(place))]
        return self._marks[key]


def _packages(prefix: str) -> list[str]:
    """Where the programs in `prefix`/bin, or in node_modules/.bin, have their packages."""
    if prefix.endswith("/node_modules"):
        return [prefix]
    try:
        names = os.listdir(f"{prefix}/lib")
    except OSError:
        return []
    return [f"{prefix}/lib/{name}/site-packages" for name in sorted(names) if name.startswith("python3")]
