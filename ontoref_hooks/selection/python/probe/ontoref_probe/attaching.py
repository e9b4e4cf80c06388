"""Waits for the test runner to be imported. Any other Python on the way there, such as Poetry's, hands the plan on."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, TracebackType
from typing import Any

from . import serving
from .session import current


class AfterImport:
    """Calls `attach` in one of the probe's modules, once the module `name` has been imported."""

    def __init__(self, name: str, adapter: str) -> None:
        self.name = name
        self.adapter = adapter

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self.name else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                sys.meta_path.remove(self)
                self.attach()

            loader.exec_module = exec_module
        return spec

    def attach(self) -> None:
        importlib.import_module(self.adapter, __package__).attach()


def install() -> None:
    session = current()
    plan = session.plan
    serving.refuse_bytecode([os.path.join(plan.root, path) for path in plan.changed])
    if plan.served:
        copies = {os.path.join(plan.root, path): copy for path, copy in plan.served.items()}
        serving.Server(copies, lambda: session.emit("served")).install()

    waiter = AfterImport(plan.runner, f".for_{plan.runner}")
    if plan.runner in sys.modules:
        waiter.attach()
    else:
        sys.meta_path.insert(0, waiter)

    usual = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, Exception) and not session.collected:
            session.failed_to_start(error)
        usual(kind, error, trace)

    sys.excepthook = excepthook
