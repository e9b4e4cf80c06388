"""Keeps changed files out of bytecode caches, and gives their earlier text to whatever reads or imports them."""

from __future__ import annotations

import builtins
import errno
import io
import os
import pathlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from typing import Any


def refuse_bytecode(changed: Sequence[str]) -> None:
    """Both importlib and pytest fall back on the source when a cache cannot be opened, to read or to write."""
    places = {os.path.split(path) for path in changed}
    names = {name for _, name in places}

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, os.PathLike)) and ".pyc" in (cache := str(arguments[0])):
            folder, name = os.path.split(cache)
            folder = folder.removeprefix(sys.pycache_prefix or "").removesuffix("__pycache__")
            name = name.partition(".")[0] + ".py"
            if (name in names and (os.path.realpath(folder), name) in places) or _misleads(cache, f"{folder}/{name}"):
                raise PermissionError(errno.EACCES, "a changed file is loaded from source")

    sys.addaudithook(audit)


def _misleads(cache: str, source: str) -> bool:
    """A cache knows its source's time to the second, and so misses an edit that follows it within that second."""
    try:
        cached, edited = os.path.getmtime(cache), os.path.getmtime(source)
    except OSError:
        return False
    return int(edited) <= cached < edited


class Server:
    def __init__(self, copies: dict[str, str], on_use: Callable[[], None]) -> None:
        self.copies = copies
        self.names = {os.path.basename(path) for path in copies}
        self.on_use = on_use

    def install(self) -> None:
        real_open, path_open, get_data = io.open, pathlib.Path.open, SourceFileLoader.get_data

        def open_file(file: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
            return real_open(self.copy_of(file, mode) or file, mode, *more, **options)

        def open_path(path: pathlib.Path, mode: str = "r", *more: Any, **options: Any) -> Any:
            return path_open(pathlib.Path(self.copy_of(path, mode) or path), mode, *more, **options)

        def read_module(loader: SourceFileLoader, path: str) -> bytes:
            return get_data(loader, self.copy_of(path, "r") or path)

        builtins.open = io.open = open_file
        pathlib.Path.open = open_path  # type: ignore[assignment,method-assign]
        SourceFileLoader.get_data = read_module  # type: ignore[assignment,method-assign]
        sys.meta_path.insert(0, self)

    def copy_of(self, file: object, mode: str) -> str | None:
        reads = isinstance(file, (str, os.PathLike)) and not mode.strip("rbt")
        if not reads or os.path.basename(str(file)) not in self.names:
            return None
        copy = self.copies.get(os.path.realpath(str(file)))
        if copy:
            self.on_use()
        return copy

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        """Finds the modules that the turn deleted."""
        last = name.rpartition(".")[2]
        for ending in (f"{last}.py", f"{last}/__init__.py"):
            if any(file.endswith("/" + ending) for file in self.copies):
                for folder in path or sys.path:
                    file = os.path.realpath(os.path.join(folder, ending))
                    if file in self.copies and not os.path.exists(file):
                        return spec_from_file_location(name, file)
        return None
