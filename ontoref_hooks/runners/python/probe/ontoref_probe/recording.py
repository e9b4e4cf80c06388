"""Records reach: which of the project's functions are entered, and which of its files and folders are read."""

from __future__ import annotations

import _thread
import importlib
import os
import sys
import threading
from array import array
from binascii import b2a_base64, crc32
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, Optional

from .patching import real
from .plan import ProbePlan

Reach = Optional[set[int]]  # noqa: UP045 (Python 3.9 evaluates it); None if it is not known

_MONITORING: Any = getattr(sys, "monitoring", None)
_TOOL_IDS = (4, 3, 5)  # of `sys.monitoring`; the lower ones are meant for debuggers, coverage and profilers
_PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.exec", "os.fork", "os.forkpty"}
_PROCESS_FUNCTIONS = {"spawnv_passfds", "connect_to_new_process"}  # of multiprocessing, which raise no audit event
_SEARCH_FOR_MODULES = ("importlib", "_frozen_importlib", "pkg_resources", "_pytest", "unittest.loader", "ontoref_probe")
_LIST_FOR_OTHERS = {"glob", "os", "pathlib"}  # these modules list a folder on behalf of their caller
_MOST_EVENTS_IN_THREADS = 1_000_000  # in one scope; they take about a third of a second


def key(path: str, function: str = "") -> int:
    """Return the same number as `suites.record.key`."""
    return crc32(f"{path}:{function}".encode(errors="surrogateescape"))


UNSEEN = key("", "unseen")


def union(parts: Iterable[Reach]) -> Reach:
    whole: set[int] = set()
    for part in parts:
        if part is None:
            return None
        whole |= part
    return whole


def encode(reach: Reach) -> str | None:
    if reach is None:
        return None
    return b2a_base64(array("I", sorted(reach)).tobytes(), newline=False).decode()


class _Monitor:
    """Notes the functions that are entered, from Python 3.12. Only the first call of each costs any time."""

    def __init__(self) -> None:
        self._entered: list[CodeType] = []
        free_tools = [tool for tool in _TOOL_IDS if _MONITORING.get_tool(tool) is None]
        self._works = bool(free_tools)
        if self._works:
            tool, events = free_tools[0], _MONITORING.events
            _MONITORING.use_tool_id(tool, "ontoref-hooks")
            _MONITORING.register_callback(tool, events.PY_START, self._enter)
            _MONITORING.set_events(tool, events.PY_START)

    def _enter(self, code: CodeType, offset: int) -> object:
        self._entered.append(code)
        return _MONITORING.DISABLE

    def start(self) -> None:
        self._entered = []
        _MONITORING.restart_events()

    def stop(self) -> list[CodeType] | None:
        if not self._works:
            return None
        return self._entered[:]


class _Profiler:
    """Notes the functions that are entered, before Python 3.12.

    It uses the C hook behind cProfile, which leaves coverage's tracer alone. Other threads report to a Python function,
    which makes them many times slower. So if somebody waits for the run, a busy thread is no longer watched, and reach
    is unknown for as long as that thread lives.
    """

    def __init__(self, is_waited_for: Callable[[], bool]) -> None:
        self._is_waited_for = is_waited_for
        self._profiler: Any = None
        self._was_paused = False
        self._in_threads: dict[int, CodeType] = {}
        self._events_in_threads = 0
        self._unwatched_threads: set[int] = set()
        # cProfile would import `profile`, which is a likely name for a module of the project.
        base = importlib.import_module("_lsprof").Profiler
        self._profiler_class = type("Profiler", (base,), {"__call__": self._note_pause})

    def _enter_in_thread(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            self._in_threads[id(frame.f_code)] = frame.f_code
        self._events_in_threads += 1
        if self._events_in_threads > _MOST_EVENTS_IN_THREADS and self._is_waited_for():
            sys.setprofile(None)
            self._unwatched_threads.add(_thread.get_ident())

    def _note_pause(self, frame: FrameType, event: str, argument: object) -> None:
        """Note that calls were missed.

        A test that pauses profiling hands our profiler back to `sys.setprofile`, which then calls it like a function.
        """
        self._was_paused = True

    def start(self) -> None:
        if sys.getprofile() is not None:
            return
        threading.setprofile(self._enter_in_thread)
        self._in_threads = {}
        self._was_paused = False
        self._profiler = self._profiler_class(subcalls=False, builtins=False)
        self._profiler.enable()

    def stop(self) -> list[CodeType] | None:
        has_missed_a_thread = bool(self._unwatched_threads)
        self._events_in_threads = 0
        if has_missed_a_thread:
            self._unwatched_threads.intersection_update(sys._current_frames())
        profiler, self._profiler = self._profiler, None
        if profiler is None or id(sys.getprofile()) != id(profiler):  # A test may have put its own in place.
            return None
        profiler.disable()
        if self._was_paused or has_missed_a_thread:
            return None
        return [entry.code for entry in profiler.getstats()] + list(self._in_threads.values())


class _Scope:
    def __init__(self, is_recorded: bool) -> None:
        self.reach: Reach = None
        if is_recorded:
            self.reach = set()


class Recorder:
    """Records the reach of nested scopes, such as a test and a shared fixture within it.

    What is used counts for the innermost scope alone. The outermost scope is everything outside tests.
    """

    costs_nothing = _MONITORING is not None

    def __init__(self, plan: ProbePlan, is_waited_for: Callable[[], bool]) -> None:
        self._plan = plan
        self._calls: _Monitor | _Profiler
        if self.costs_nothing:
            self._calls = _Monitor()
        else:
            self._calls = _Profiler(is_waited_for)
        self._scopes: list[_Scope] = []
        self._read: set[str] = set()
        self._started_process = False
        self._keys_of_code: dict[tuple[str, str], tuple[int, ...]] = {}
        self._paths_by_key: dict[int, str] = {}
        sys.addaudithook(self._audit)

    def begin(self, wanted: bool) -> None:
        """Open a scope. One that is not `wanted` is recorded only where that costs nothing."""
        self._pause()
        self._scopes.append(_Scope(wanted or self.costs_nothing))
        self._resume()

    def end(self) -> Reach:
        """Close the innermost scope, and return its reach."""
        self._pause()
        scope = self._scopes.pop()
        self._resume()
        return scope.reach

    def add(self, reach: Reach) -> None:
        """Count this as used by the innermost scope."""
        scope = self._scopes[-1]
        scope.reach = union([scope.reach, reach])

    def paths_in(self, reach: set[int]) -> list[str]:
        """Return the files and folders in a reach that this process recorded."""
        return [path for number, path in self._paths_by_key.items() if number in reach]

    def _resume(self) -> None:
        if self._scopes and self._scopes[-1].reach is not None:
            self._calls.start()
        self._read = set()
        self._started_process = False

    def _pause(self) -> None:
        entered = self._calls.stop()
        if not self._scopes:
            return
        if entered is None:
            self.add(None)
            return
        reach: set[int] = set()
        for code in entered:
            reach.update(self._keys(code))
        for name in list(self._read):
            path = self._plan.own_path(name)
            if path is not None:
                reach.add(self._key_of_path(path))
        if self._started_process:
            reach.add(UNSEEN)
        self.add(reach)

    def _keys(self, code: CodeType) -> tuple[int, ...]:
        place = code.co_filename, getattr(code, "co_qualname", code.co_name)
        if place not in self._keys_of_code:
            self._keys_of_code[place] = self._find_keys(*place)
        return self._keys_of_code[place]

    def _find_keys(self, file: str, function: str) -> tuple[int, ...]:
        if function.rpartition(".")[2] in _PROCESS_FUNCTIONS:
            return (UNSEEN,)
        if file.startswith("<"):
            return ()
        path = self._plan.own_path(file)
        if path is None:
            return ()
        return self._key_of_path(path), key(path, function.partition(".<locals>")[0])

    def _key_of_path(self, path: str) -> int:
        number = key(path)
        self._paths_by_key[number] = path
        return number

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect"):
            self._note_read(arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            if not _searches_for_modules(sys._getframe().f_back):
                self._note_read(arguments[0] or ".")
        elif event in _PROCESS_EVENTS:
            self._started_process = True

    def _note_read(self, path: object) -> None:
        """Note a path as read. A relative one is completed at once, since the test may change or delete its folder."""
        if isinstance(path, bytes):
            path = path.decode(errors="surrogateescape")
        if not isinstance(path, (str, os.PathLike)):
            return
        name = str(path)
        if "__pycache__" in name:
            return
        with suppress(OSError):
            if not name.startswith("/"):
                name = f"{real.getcwd()}/{name}"
            self._read.add(name)


def _searches_for_modules(frame: FrameType | None) -> bool:
    """Tell whether a folder is being listed only to import modules or to find test files."""
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _LIST_FOR_OTHERS:
            return module.startswith(_SEARCH_FOR_MODULES)
        frame = frame.f_back
    return False
