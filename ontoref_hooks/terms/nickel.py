"""Evaluates Nickel files. Each is a program, so it runs in a child process under a time limit, and is cached."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock, codec, files
from ..state import tables
from ..state.records.terms import Evaluation
from ..state.store import Store
from ..system import process
from ..system.output import KEPT
from .documents import TermsReader

_IMPORT = re.compile(r'\bimport(?:\s|#[^\n]*\n)*"((?:[^"\\]|\\.)*)"')
_MISSING = "is Nickel, which needs an evaluator: install py-nickel (the extra `nickel`), or put `nickel` on PATH"
_IMPORT_PATH = "NICKEL_IMPORT_PATH"
_MAX_ERROR = 400  # characters of Nickel's message that are shown
_DID_NOT_START = (126, 127)  # exit statuses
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


class _FileToEvaluate(Struct):
    path: str
    key: str  # under which its result is stored
    has_imports: bool


class Evaluator:
    """Evaluates the Nickel files of one compilation. `limit` is the seconds for each file."""

    def __init__(self, store: Store, sources: TermsReader, limit: float, deadline: clock.Deadline) -> None:
        self.store = store
        self.sources = sources
        self.limit = limit
        self.deadline = deadline

    def evaluate(self, paths: Sequence[str], modes: Collection[str], jobs: int) -> dict[str, Evaluation]:
        """Return the evaluation of each path. Of a path that is in `modes`, only the keys of a mode are evaluated.

        A stored result is used while the file and its imports are unchanged. A file that was cut off runs again only
        when there is more time for it.
        """
        evaluations: dict[str, Evaluation] = {}
        to_run: list[_FileToEvaluate] = []
        commands = []
        for path in paths:
            is_mode = path in modes
            file = self.store.worktree.path(path)
            hashes = self._hash_with_imports(file)
            folders = _import_folders(file)
            key = codec.digest(hashes, is_mode, folders)
            stored = self.store.get(tables.NICKEL, key)
            if stored and (stored.cut_at is None or stored.cut_at >= self.limit):
                evaluations[path] = stored
            elif argv := _command(file, is_mode):
                to_run.append(_FileToEvaluate(path, key, has_imports=len(hashes) > 1))
                commands.append((argv, "/", process.environment() | {_IMPORT_PATH: ":".join(folders)}))
            else:
                evaluations[path] = Evaluation(error=_MISSING, final=False)

        runs = process.run_each(commands, self.limit, self.deadline, jobs)
        for evaluated, done in zip(to_run, runs, strict=True):
            evaluation = replace(self._outcome(done), imports=evaluated.has_imports)
            evaluations[evaluated.path] = evaluation
            if evaluation.final:
                self.store.put(tables.NICKEL, evaluated.key, evaluation)
        return evaluations

    def _outcome(self, done: process.ProcessOutcome | None) -> Evaluation:
        if done is None:
            cause = "was not evaluated in the time there was; `ontoref-hook sow check` does it"
            return Evaluation(error=cause, final=False)
        if done.status is None:
            return Evaluation(error=f"Nickel did not finish within {clock.span(self.limit)}", cut_at=self.limit)
        if done.status:
            report = _in_one_line(done.err).replace(f"{self.store.worktree.root}/", "")
            message = report[:_MAX_ERROR] or done.complaint
            return Evaluation(error=f"Nickel says: {message}", final=done.status not in _DID_NOT_START)
        if len(done.out) >= KEPT:
            return Evaluation(error="evaluates to more than the limit of 1 MiB for a terms file")
        return Evaluation(json=done.out.decode(errors="replace"))

    def _hash_with_imports(self, file: str) -> dict[str, str]:
        """Return, by path, a hash of the file and of each file that it may import, however indirectly."""
        hashes: dict[str, str] = {}
        stack = [file]
        while stack:
            path = stack.pop()
            if path in hashes:
                continue
            try:
                data = self.sources.read(path)
            except ValueError:  # missing, or too large to read
                hashes[path] = files.stamp(path)
                continue
            hashes[path] = hashlib.sha256(data).hexdigest()
            folders = [os.path.dirname(path), *_import_folders(file)]
            for name in _IMPORT.findall(data.decode(errors="replace")):
                stack += [os.path.normpath(os.path.join(folder, name)) for folder in folders]
        return hashes


def _in_one_line(report: bytes) -> str:
    """Return Nickel's error without its colours, its drawn lines, or the import by which py-nickel got the file."""
    words = re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]+|\^{2,}|-{4,}", "", report.decode(errors="replace")).split()
    return re.sub(r' python:1:1 1 import "[^"]*" imported here', "", " ".join(words))


def _command(file: str, is_mode: bool) -> list[str]:
    """Return the argv that prints the file as JSON, or an empty one if no evaluator is installed."""
    if importlib.util.find_spec("nickel"):
        return [sys.executable, "-P", "-X", "utf8", "-c", _PY_NICKEL, _expression(file, is_mode)]
    if not process.which("nickel", process.environment()["PATH"]):
        return []
    export = ["nickel", "export", "--format", "json"]
    if is_mode:
        return ["/bin/sh", "-c", 'printf %s "$0" | "$@"', _expression(file, is_mode), *export]
    return [*export, file]


def _import_folders(file: str) -> list[str]:
    """Return where else a file's imports are looked for, besides its own folder.

    Archiving moves a file without changing its imports. So those of an archived file are also looked for in the folder
    that it came from, and those of any other file in the archive.
    """
    folder = os.path.dirname(file)
    counterpart = re.sub(r"(/\.ontoref/\w+)/archive(?=/|$)", r"\1", folder)
    if counterpart == folder:
        counterpart = re.sub(r"/\.ontoref/\w+", r"\g<0>/archive", folder)
    from_environment = [os.path.abspath(entry) for entry in os.environ.get(_IMPORT_PATH, "").split(":") if entry]
    return [counterpart, *from_environment]


def _expression(file: str, is_mode: bool) -> str:
    escaped = re.sub(r'["\\%]', r"\\\g<0>", file)
    imported = f'import "{escaped}"'
    if is_mode:
        return _MODE % imported
    return imported
