"""Which of the project's functions are entered, and which of its files are opened."""

from __future__ import annotations

import importlib
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

from .keys import SUBPROCESS, key

MONITORING: Any = getattr(sys, "monitoring", None)
SPAWNS = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec"})


class Monitor:
    """From Python 3.12: a function reports its first call, and then runs at full speed."""

    free = True

    def __init__(self) -> None:
        self.entered: list[CodeType] = []

    def install(self) -> None:
        tool = next(tool for tool in (4, 3, 2, 5) if MONITORING.get_tool(tool) is None)
        MONITORING.use_tool_id(tool, "ontoref-hooks")
        MONITORING.register_callback(tool, MONITORING.events.PY_START, self._enter)
        MONITORING.set_events(tool, MONITORING.events.PY_START)

    def _enter(self, code: CodeType, offset: int) -> object:
        self.entered.append(code)
        return MONITORING.DISABLE

    def start(self) -> None:
        self.entered = []
        MONITORING.restart_events()

    def stop(self) -> list[CodeType] | None:
        return self.entered[:]


class Profiler:
    """Before Python 3.12: the C hook behind cProfile, which leaves coverage's tracer and the project's code alone."""

    free = False

    def __init__(self) -> None:
        self.profiler: Any = None
        self.paused = False
        # cProfile would import `profile`, which is a likely name for a module of the project.
        self.kind = type("Profiler", (importlib.import_module("_lsprof").Profiler,), {"__call__": self._put_back})
        self.in_threads: dict[tuple[str, int], CodeType] = {}

    def install(self) -> None:
        threading.setprofile(self._enter)

    def _enter(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            code = frame.f_code
            self.in_threads[code.co_filename, code.co_firstlineno] = code

    def _put_back(self, frame: FrameType, event: str, argument: object) -> None:
        """A test that pauses profiling hands ours to `sys.setprofile` afterwards, which calls it like a function."""
        self.paused = True

    def start(self) -> None:
        if sys.getprofile() is None:
            self.profiler = self.kind(subcalls=False, builtins=False)
            self.in_threads, self.paused = {}, False
            self.profiler.enable()

    def stop(self) -> list[CodeType] | None:
        profiler, self.profiler = self.profiler, None
        if profiler is None or id(sys.getprofile()) != id(profiler):  # a test may have put its own in place
            return None
        profiler.disable()
        entered = [entry.code for entry in profiler.getstats()] + list(self.in_threads.values())
        return None if self.paused else entered


class Recorder:
    def __init__(self, root: str) -> None:
        self.root = root + os.sep
        self.calls = Monitor() if MONITORING else Profiler()
        self.opened: set[str] = set()
        self.spawned = False
        self.paths: dict[str, str | None] = {}
        self.keys: dict[tuple[str, str], tuple[int, ...]] = {}

    def install(self) -> None:
        self.calls.install()
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if isinstance(arguments[0], (str, os.PathLike)):
                self.opened.add(str(arguments[0]))
        elif event in SPAWNS:
            self.spawned = True

    def start(self) -> None:
        self.opened, self.spawned = set(), False
        self.calls.start()

    def stop(self) -> set[int] | None:
        """The keys of what was used since `start`, or None if that is not known."""
        entered = self.calls.stop()
        return None if entered is None else self._keys(entered)

    def _keys(self, entered: list[CodeType]) -> set[int]:
        reach = {SUBPROCESS} if self.spawned else set()
        for code in entered:
            place = code.co_filename, getattr(code, "co_qualname", code.co_name)
            if place not in self.keys:
                path = self.relative(place[0])
                self.keys[place] = (key(path), key(path, place[1].partition(".<locals>")[0])) if path else ()
            reach.update(self.keys[place])
        data = (self.relative(name) for name in list(self.opened) if ".pyc" not in name)
        return reach.union(key(path) for path in data if path)

    def relative(self, name: str) -> str | None:
        """The path of a file from the root, if it is the project's own."""
        if name not in self.paths:
            real = "" if name.startswith("<") else os.path.realpath(name)
            own = real.startswith(self.root) and "site-packages" not in real[len(self.root) :]
            self.paths[name] = real[len(self.root) :] if own else None
        return self.paths[name]
