"""How the probe patches a runner, and how it keeps clear of what tests patch."""

from __future__ import annotations

import functools
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, SimpleNamespace
from typing import Any

# Tests replace these, and tools such as freezegun and pyfakefs also replace each module's own reference to them.
real = SimpleNamespace(
    access=os.access,
    clock=functools.partial(time.clock_gettime, time.CLOCK_MONOTONIC),
    close=os.close,
    getcwd=os.getcwd,
    getpid=os.getpid,
    normpath=os.path.normpath,
    open=os.open,
    realpath=os.path.realpath,
    sleep=time.sleep,
    stat=os.stat,
    to_json=json.JSONEncoder(ensure_ascii=False).encode,
    unlink=os.unlink,
    write=os.write,
)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a function or method with `wrapper`, which gets the original as its first argument."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(owner, name, replacement)


def after_import(name: str, action: Callable[[Any], None]) -> None:
    """Call `action` with a module as soon as somebody else has imported it."""
    if name in sys.modules:
        action(sys.modules[name])
        return
    if _WAITER not in sys.meta_path:
        sys.meta_path.insert(0, _WAITER)
    _WAITER.actions[name] = action


class _ImportWaiter:
    """An import finder that gives each awaited module a `_NotifyingLoader`."""

    def __init__(self) -> None:
        self.actions: dict[str, Callable[[Any], None]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name not in self.actions:
            return None
        spec = self._usual_spec(name, path)
        if spec is not None and spec.loader is not None:
            spec.loader = _NotifyingLoader(spec.loader, self.actions)  # type: ignore[assignment]
        return spec

    def _usual_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path)
                if spec is not None:
                    return spec
        return PathFinder.find_spec(name, path)


class _NotifyingLoader:
    """Loads a module with its own loader, and then calls the action that waits for it."""

    def __init__(self, loader: Any, actions: dict[str, Callable[[Any], None]]) -> None:
        self._loader = loader
        self._actions = actions

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        module.__loader__ = spec.loader = self._loader
        self._loader.exec_module(module)
        action = self._actions.pop(spec.name, None)
        if action:
            action(module)


_WAITER = _ImportWaiter()
