"""Edits that a project's own authors once wrote: each puts back one hunk of an earlier release.

The rule of the draw knows nothing of the hook. All hunks outside the tests are shuffled with a fixed seed, and taken
in that order if they change the code (not just comments, docstrings or types), still parse and import, and add no
finding of a linter: ruff's default rules, or oxlint's with `no-undef`.
"""

import ast
import difflib
import json
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from .projects import Project, unpack

SEED = 0
_RUFF = (sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select", "E4,E7,E9,F")
_OXLINT = ("npx", "--yes", "oxlint@1.99.0", "--deny", "no-undef")
_ESBUILD = "node_modules/.bin/esbuild"


class Edit(msgspec.Struct, frozen=True):
    """Lines `start` to `end` of the release, counted as in a slice, give way to those of the earlier one."""

    path: str
    start: int
    end: int
    earlier_start: int
    earlier_end: int


def texts(edit: Edit, project: Project, cache: Path) -> tuple[str, str]:
    """Return the file before and after the edit."""
    ours, theirs = (_lines(unpack(project, v, cache) / edit.path) for v in (project.release, project.earlier))
    return "".join(ours), "".join(ours[: edit.start] + theirs[edit.earlier_start : edit.earlier_end] + ours[edit.end :])


@contextmanager
def written(file: Path, text: str) -> Iterator[None]:
    """Give the file this text for a while."""
    before = file.read_bytes()
    try:
        _write(file, text.encode())
        yield
    finally:
        _write(file, before)


def _write(file: Path, content: bytes) -> None:
    file.write_bytes(content)
    # Bytecode is told from its source by size and whole seconds, which two edits can share.
    for bytecode in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
        bytecode.unlink()


def draw(project: Project, cache: Path) -> Iterator[Edit]:
    root = unpack(project, project.release, cache)
    hunks = list(_hunks(project, root, unpack(project, project.earlier, cache)))
    random.Random(SEED).shuffle(hunks)
    for edit in hunks:
        before, after = texts(edit, project, cache)
        if _code(root, edit.path, after) in (None, _code(root, edit.path, before)):
            continue
        known = _findings(root, edit.path)
        with written(root / edit.path, after):
            fit = _findings(root, edit.path) <= known and _imports(root, edit.path)
        if fit:
            yield edit


def _lines(file: Path) -> list[str]:
    return file.read_text(encoding="utf-8").splitlines(keepends=True)


def _hunks(project: Project, root: Path, earlier: Path) -> Iterator[Edit]:
    for file in sorted((root / project.source).rglob("*.ts" if project.is_node else "*.py")):
        path = file.relative_to(root)
        if {"tests", "benchmarks"}.isdisjoint(path.parts) and (earlier / path).exists():
            matcher = difflib.SequenceMatcher(None, _lines(file), _lines(earlier / path), autojunk=False)
            for group in matcher.get_grouped_opcodes(3):
                yield Edit(str(path), group[0][1], group[-1][2], group[0][3], group[-1][4])


def _run(root: Path, *argv: str, given: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, cwd=root, input=given, capture_output=True, text=True)


def _code(root: Path, path: str, text: str) -> str | None:
    """Return what is left of the text when it runs, or None if it does not parse."""
    if path.endswith(".ts"):
        done = _run(root, _ESBUILD, "--loader=ts", "--minify-whitespace", given=text)
        return None if done.returncode else done.stdout
    try:
        tree = ast.parse(text)
    except SyntaxError:
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
        elif isinstance(node, ast.arg | ast.AnnAssign):
            node.annotation = ast.Constant("")
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return ast.dump(tree)


def _findings(root: Path, path: str) -> Counter[str]:
    if path.endswith(".ts"):
        found = json.loads(_run(root, *_OXLINT, "--format", "json", path).stdout)["diagnostics"]
    else:
        found = json.loads(_run(root, *_RUFF, "--output-format", "json", path).stdout)
    return Counter(finding["message"] for finding in found)


def _imports(root: Path, path: str) -> bool:
    if path.endswith(".ts"):
        entries = f'export * as all from "./src/index.ts"; export * as edited from "./{path}";'
        bundle = _run(
            root, _ESBUILD, "--bundle", "--format=esm", "--log-override:import-is-undefined=error", given=entries
        )
        return not bundle.returncode and not _run(root, "node", "--input-type=module", given=bundle.stdout).returncode
    module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return not _run(root, ".venv/bin/python", "-B", "-c", f"import {module}").returncode
