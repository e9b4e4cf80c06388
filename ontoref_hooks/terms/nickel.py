"""Nickel is a program, so it is evaluated in child processes, under a time limit, and as seldom as can be."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Mapping

from msgspec.structs import replace

from ..base import clock, codec, files
from ..state import tables
from ..state.records.terms import Evaluation
from ..state.store import Store
from ..system import process
from .sources import Sources

_IMPORT = re.compile(r'\bimport(?:\s|#[^\n]*\n)*"((?:[^"\\]|\\.)*)"')
_MISSING = "is Nickel, which needs an evaluator: install py-nickel (the extra `nickel`), or put `nickel` on PATH"
_SEARCH = "NICKEL_IMPORT_PATH"
_NO_START = (126, 127)
_PY_NICKEL = """
import os, sys, nickel
try:
    print(nickel.run(sys.argv[1], os.environ["NICKEL_IMPORT_PATH"].split(":")))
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


class Evaluator:
    def __init__(self, store: Store, sources: Sources, limit: float, deadline: clock.Deadline) -> None:
        self.store, self.sources, self.limit, self.deadline = store, sources, limit, deadline

    def evaluate(self, programs: Mapping[str, bool], jobs: int) -> dict[str, Evaluation]:
        """`programs` says of each path whether it is a mode. One that was cut off runs again only with more time."""
        found: dict[str, Evaluation] = {}
        wanted: list[tuple[str, str, bool]] = []
        commands = []
        for path, is_mode in programs.items():
            file = self.store.worktree.path(path)
            closure = self._closure(file)
            key = codec.digest(closure, is_mode, _search(file))
            kept = self.store.get(tables.NICKEL, key)
            if kept and (kept.cut_at is None or kept.cut_at >= self.limit):
                found[path] = kept
            elif argv := _command(file, is_mode):
                wanted.append((path, key, len(closure) > 1))
                commands.append((argv, "/", process.environment() | {_SEARCH: ":".join(_search(file))}))
            else:
                found[path] = Evaluation(error=_MISSING, final=False)
        runs = process.run_each(commands, self.limit, self.deadline, jobs)
        for (path, key, imports), done in zip(wanted, runs, strict=True):
            found[path] = replace(self._outcome(done), imports=imports)
            if found[path].final:
                self.store.put(tables.NICKEL, key, found[path])
        return found

    def _outcome(self, done: process.Done | None) -> Evaluation:
        if done is None:
            cause = "was not evaluated in the time there was; `ontoref-hook sow check` does it"
            return Evaluation(error=cause, final=False)
        if done.status is None:
            return Evaluation(error=f"Nickel did not finish within {clock.span(self.limit)}", cut_at=self.limit)
        if done.status:
            said = _in_one_line(done.err).replace(f"{self.store.worktree.root}/", "")[:400] or done.complaint
            return Evaluation(error=f"Nickel says: {said}", final=done.status not in _NO_START)
        if len(done.out) >= process.KEPT:
            return Evaluation(error="evaluates to more than the limit of 1 MiB for a terms file")
        return Evaluation(json=done.out.decode(errors="replace"))

    def _closure(self, file: str) -> dict[str, str]:
        """The file and each that it may import, near or far, each with a text that changes when it does."""
        closure: dict[str, str] = {}
        trail = [file]
        while trail:
            if (path := trail.pop()) in closure:
                continue
            try:
                data = self.sources.read(path)
            except ValueError:  # missing, or too large to read
                closure[path] = files.stamp(path)
                continue
            closure[path] = hashlib.sha256(data).hexdigest()
            for name in _IMPORT.findall(data.decode(errors="replace")):
                trail += (os.path.normpath(os.path.join(at, name)) for at in (os.path.dirname(path), *_search(file)))
        return closure


def _in_one_line(report: bytes) -> str:
    """Without its colours and drawn lines, or the import by which py-nickel was handed the file."""
    words = re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]+|\^{2,}|-{4,}", "", report.decode(errors="replace")).split()
    return re.sub(r' python:1:1 1 import "[^"]*" imported here', "", " ".join(words))


def _command(file: str, is_mode: bool) -> list[str]:
    """What prints the file as JSON; empty if nothing is installed that could."""
    if importlib.util.find_spec("nickel"):
        return [sys.executable, "-P", "-X", "utf8", "-c", _PY_NICKEL, _expression(file, is_mode)]
    if not process.which("nickel", process.environment()["PATH"]):
        return []
    export = ["nickel", "export", "--format", "json"]
    if is_mode:
        return ["/bin/sh", "-c", 'printf %s "$0" | "$@"', _expression(file, is_mode), *export]
    return [*export, file]


def _search(file: str) -> list[str]:
    """Archiving changes no byte of a file, so its imports are also looked for from where it lay before."""
    # And the other way round, for a file that stays while one that it imports is archived.
    folder = os.path.dirname(file)
    before = re.sub(r"(/\.ontoref/\w+)/archive(?=/|$)", r"\1", folder)
    twin = before if before != folder else re.sub(r"/\.ontoref/\w+", r"\g<0>/archive", folder)
    return [twin, *(os.path.abspath(given) for given in os.environ.get(_SEARCH, "").split(":") if given)]


def _expression(file: str, is_mode: bool) -> str:
    imported = 'import "{}"'.format(re.sub(r'["\\%]', r"\\\g<0>", file))
    return _MODE % imported if is_mode else imported
