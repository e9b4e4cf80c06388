"""Nickel is a program, so it is evaluated in child processes, under a time limit, and as seldom as can be."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .. import clock, lean, process
from ..record import Record
from . import documents

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..store import Store

_IMPORT = re.compile(r'\bimport(?:\s|#[^\n]*\n)*"((?:[^"\\]|\\.)*)"')
_MISSING = "is Nickel, which needs an evaluator: `pip install py-nickel` (the extra `nickel`), or put `nickel` on PATH"
_SEARCH = "NICKEL_IMPORT_PATH"
_PY_NICKEL = """
import os, sys, nickel
try:
    print(nickel.run(sys.stdin.read(), os.environ["NICKEL_IMPORT_PATH"].split(":")))
except nickel.NickelException as error:
    sys.exit(str(error))
"""
# Nickel is lazy: what a mode holds beside these fields is never evaluated, and need not be exportable.
_MODE = """
let only = fun keys => std.record.filter (fun key _ => std.array.elem key keys) in
only ["format", "id", "on_mismatch", "steps"] (%s)
|> std.record.map (fun key value =>
  if key == "steps" then std.array.map (only ["id", "actor", "cmd", "on_mismatch"]) value else value)
"""


class Evaluation(Record):
    json: str = ""
    error: str = ""
    cut_at: float = 0  # the limit that it ran into
    imports: bool = False
    final: bool = True  # False: the file was not at fault, so another try may do better


class Evaluator:
    def __init__(self, store: Store, read: Callable[[str], bytes], limit: float, deadline: clock.Deadline) -> None:
        """`read` gives a file's bytes, and notes that the terms depend on it."""
        self.store, self.read, self.limit, self.deadline = store, read, limit, deadline

    def evaluate(self, files: Mapping[str, bool], jobs: int) -> dict[str, Evaluation]:
        """`files` says of each absolute path whether it is a mode."""
        found: dict[str, Evaluation] = {}
        wanted: dict[str, tuple[str, bool]] = {}
        for file, is_mode in files.items():
            sources = self._sources(file)
            key = lean.digest(sources, is_mode, _search(file))
            kept = Evaluation(**(self.store.get("nickel", key, shared=True) or {"final": False}))
            if kept.final and not 0 < kept.cut_at < self.limit:
                found[file] = kept
            else:
                wanted[file] = key, len(sources) > 1
        evaluator = _evaluator() if wanted else []
        if not evaluator:
            return found | dict.fromkeys(wanted, Evaluation(error=_MISSING, final=False))
        commands = [
            (
                ["/bin/sh", "-c", 'printf %s "$0" | "$@"', _expression(file, files[file]), *evaluator],
                "/",
                process.environment() | {_SEARCH: ":".join(_search(file))},
            )
            for file in wanted
        ]
        runs = process.run_each(commands, self.limit, self.deadline, jobs)
        for (file, (key, imports)), done in zip(wanted.items(), runs, strict=True):
            found[file] = self._outcome(done).replace(imports=imports)
            if found[file].final:
                self.store.put("nickel", key, found[file], shared=True)
        return found

    def _outcome(self, done: process.Done | None) -> Evaluation:
        if done is None:
            return Evaluation(
                error="was not evaluated in the time there was; `ontoref-hook sow check` does it", final=False
            )
        if done.status is None:
            return Evaluation(error=f"Nickel did not finish within {clock.span(self.limit)}", cut_at=self.limit)
        if done.status:
            words = re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]+|\^{2,}", "", done.err.decode(errors="replace")).split()
            return Evaluation(error=f"Nickel says: {' '.join(words)[:400] or done.complaint}")
        return Evaluation(json=done.out.decode(errors="replace"))

    def _sources(self, file: str) -> dict[str, str]:
        """The file and each that it may import, near or far, with a digest of each; empty for one that is not there."""
        sources: dict[str, str] = {}
        trail = [file]
        while trail:
            if (path := trail.pop()) in sources:
                continue
            try:
                data = self.read(path)
            except ValueError:
                sources[path] = ""
                continue
            sources[path] = hashlib.sha256(data).hexdigest()
            if documents.suffix(path) not in (".json", ".toml", ".yaml", ".yml", ".txt"):
                for name in _IMPORT.findall(data.decode(errors="replace")):
                    trail += (os.path.normpath(os.path.join(f, name)) for f in (os.path.dirname(path), *_search(file)))
        return sources


def _evaluator() -> list[str]:
    if importlib.util.find_spec("nickel"):
        return [sys.executable, "-P", "-X", "utf8", "-c", _PY_NICKEL]
    return ["nickel", "export", "--format", "json"] if process.which("nickel", process.environment()["PATH"]) else []


def _search(file: str) -> list[str]:
    """Archiving changes no byte of a file, so its imports are also looked for from where it lay before."""
    folder = os.path.dirname(file)
    before = re.sub(r"(/\.ontoref/\w+)/archive(?=/|$)", r"\1", folder)
    twin = before if before != folder else re.sub(r"/\.ontoref/\w+", r"\g<0>/archive", folder)
    return [twin, *(os.path.abspath(given) for given in os.environ.get(_SEARCH, "").split(":") if given)]


def _expression(file: str, is_mode: bool) -> str:
    imported = 'import "{}"'.format(re.sub(r'["\\%]', r"\\\g<0>", file))
    return _MODE % imported if is_mode else imported
