"""What a run does alike under every runner: choosing by the plan, recording, reporting, and stopping early."""

from __future__ import annotations

import json
import os
import traceback
from binascii import b2a_base64
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from os import write
from time import CLOCK_MONOTONIC, clock_gettime, monotonic
from types import SimpleNamespace
from typing import Optional, TypeVar

from .keys import pack
from .patience import Patience
from .recording import Recorder

T = TypeVar("T")
Reach = Optional[set[int]]  # noqa: UP045 (evaluated on Python 3.9); None if it is not known
PLAN = "ONTOREF_PROBE_PLAN"
GRACE = 0.25  # seconds to look for more failures after the first
QUICK = 0.2
COMPANY = 30  # how many of the tests before it a test is tried with
USUAL_MARGIN = 3  # a test with a time on record may take this many times as long
PROFILED = 2  # about how many times as long a test takes under the profiler
MAX_MESSAGE = 2000


@cache
def current() -> Session:
    with open(os.environ[PLAN], "rb") as file:
        plan = SimpleNamespace(**json.load(file))
    return Session(plan, os.open(plan.report, os.O_WRONLY | os.O_APPEND))


class Session:
    def __init__(self, plan: SimpleNamespace, report: int) -> None:
        self.plan = plan
        self.report = report
        self.partial: bool = plan.purpose != "whole"
        self.files = {target.partition("::")[0] for target in plan.targets}
        self.tolerated, self.recorded = set(plan.tolerated), set(plan.recorded)
        self.recorder = Recorder(plan.root)
        self.patience = Patience(self.recorder.relative)
        self.record_seconds: float = float("inf") if plan.record_seconds is None else plan.record_seconds
        self.collected = False
        self.failures: list[float] = []
        self.began = 0.0
        self.allowed: float | None = None
        self.last = ""  # of the whole search; no other test waits for it
        self.reach: Reach = None

    def emit(self, kind: str, **fields: object) -> None:
        """One write for each line, so that the lines of parallel workers do not mix."""
        event = {"type": kind, "at": clock_gettime(CLOCK_MONOTONIC), **fields}
        write(self.report, json.dumps(event, ensure_ascii=False).encode(errors="replace") + b"\n")

    def claim(self) -> None:
        """This process runs the tests, so those that it starts get the environment that the user gave."""
        os.environ.pop(PLAN, None)
        forget("PYTHONPATH", os.environ.pop("ONTOREF_PROBE", ""), os.pathsep)
        self.recorder.install()
        self.watch(self.record_seconds > 0)

    def relative(self, file: object) -> str:
        return os.path.relpath(os.path.realpath(str(file)), str(self.plan.root))

    def choose(self, tests: Sequence[tuple[T, str, str]], loaded: Iterable[str]) -> list[T]:
        """Takes each test with its id and the id of its definition, and gives those to run, in order."""
        self.collected = True
        due = [(test, name) for test, name, _ in tests]
        if self.partial:
            due = self._by_plan(tests)
        self.last = due[-1][1] if due and not self.plan.more else ""
        names = [name for _, name, _ in tests]
        imports = encode(self.recorder.stop())
        self.emit("collected", tests=names, due=[name for _, name in due], files=list(loaded), reach=imports)
        return [test for test, _ in due]

    def _by_plan(self, tests: Sequence[tuple[T, str, str]]) -> list[tuple[T, str]]:
        ranks = {target: rank for rank, target in enumerate(self.plan.targets)}
        skipped = set(self.plan.skipped)
        found = []
        for place, (test, name, definition) in enumerate(tests):
            spellings = [name, name.partition("[")[0]]
            if self.plan.purpose == "search":
                spellings += [definition, name.partition("::")[0]]
            known = [ranks[spelling] for spelling in spellings if spelling in ranks]
            if known and name not in skipped:
                found.append((min(known), place, test, name))
        due = [(test, name) for _, _, test, name in sorted(found)]
        ends = [place for place, (_, name) in enumerate(due) if name in self.plan.until]
        return [
            pair for at, pair in enumerate(due) if not self.plan.until or any(0 <= end - at <= COMPANY for end in ends)
        ]

    def watch(self, wanted: bool) -> None:
        if wanted or self.recorder.calls.free:
            self.recorder.start()

    def start(self, name: str) -> None:
        self.emit("started", id=name)
        self.began = monotonic()
        self.reach = set()
        self.recorder.spawned = False
        self.watch(self.record_seconds > 0 and name not in self.recorded)
        usual = self.plan.times.get(name, 0) * USUAL_MARGIN
        self.allowed = max(self.plan.patience, usual) if self.plan.patience and name != self.last else None
        self.patience.start(self.allowed)

    @contextmanager
    def sharing(self, shared: dict[str, Reach], name: str) -> Iterator[None]:
        """Within a test, sets up something that later tests use too. Its reach is theirs, and its time nobody's."""
        outer, began, paused = union(self.reach, self.recorder.stop()), self.began, monotonic()
        self.reach = set()
        self.patience.stop()
        self.watch(self.record_seconds > 0)
        yield
        inner = union(self.reach, self.recorder.stop())
        shared[name] = union(inner, shared.get(name, set()))
        self.reach, self.began = union(outer, inner), began + monotonic() - paused
        self.watch(self.reach is not None)
        self.patience.start(self.allowed)

    def end(self, name: str, status: str, message: str, shared: Iterable[Reach]) -> None:
        self.patience.stop()
        seconds = monotonic() - self.began
        reach = union(self.reach, self.recorder.stop(), *shared)
        self.record_seconds -= seconds
        seconds /= 1 if reach is None or self.recorder.calls.free else PROFILED
        if self.recorder.spawned:
            self.emit("spawned")
        if self.patience.exhausted:
            self.emit("postponed", id=name, seconds=seconds)
        else:
            self.result(name, status, message, seconds, reach)

    def result(self, name: str, status: str, message: str = "", seconds: float = 0.0, reach: Reach = None) -> None:
        if status == "failed" and name not in self.tolerated:
            self.failures.append(monotonic())
        message = message.partition("Failed example:")[2] or message  # the part of a doctest's report that matters
        self.emit("ran", id=name, status=status, message=message[:MAX_MESSAGE], seconds=seconds, reach=encode(reach))

    def enough(self, coming: str) -> bool:
        """Whether to stop before the test `coming`. Once one has failed, only quick ones are worth the wait."""
        if not self.failures or self.plan.most_failures is None:
            return False
        late = monotonic() - self.failures[0] > GRACE
        return late or self.plan.times.get(coming, QUICK) >= QUICK or len(self.failures) >= self.plan.most_failures

    def unloadable(self, path: str, message: str) -> None:
        """The file does not load, or none does in the folder."""
        inside = [file for file in sorted(self.files) if path == "." or file.startswith(path + "/")]
        inside = [file for file in inside if "test" in file] or inside  # the others are only planned for doctests
        for file in inside if os.path.isdir(os.path.join(self.plan.root, path)) and self.partial else [path]:
            self.result(file, "failed", message)

    def failed_to_start(self, error: BaseException) -> None:
        """An error in the project's own code, such as its settings or a `conftest.py`, fails all of its tests."""
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        if self.partial and any(map(self.recorder.relative, [*files, getattr(error, "filename", None) or "<"])):
            self.unloadable(".", describe(error))
            self.emit("finished")


def union(*parts: Reach) -> Reach:
    return None if None in parts else {key for part in parts for key in part or ()}


def describe(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error))


def encode(reach: Reach) -> str | None:
    return None if reach is None else b2a_base64(pack(reach), newline=False).decode()


def forget(variable: str, entry: str, separator: str) -> None:
    rest = [other for other in os.environ.pop(variable, entry).split(separator) if other != entry]
    if rest:
        os.environ[variable] = separator.join(rest)


def defined_at(session: Session, function: object) -> str:
    """The id that a reader of the source would give a test function, or a doctest's owner."""
    if hasattr(function, "examples"):
        file, name = getattr(function, "filename", None), str(getattr(function, "name", ""))
        stem = os.path.basename(str(file).removesuffix("/__init__.py")).removesuffix(".py")
        name = f".{name}".partition(f".{stem}.")[2]
    else:
        function = getattr(function, "__wrapped__", function)
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        name = getattr(function, "__qualname__", "")
    return f"{session.recorder.relative(file or '<')}::{name.replace('.', '::')}"
