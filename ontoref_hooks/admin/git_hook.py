"""The pre-commit hook, which pays what is priced at Commit."""

from __future__ import annotations

import os
import shlex
from typing import TYPE_CHECKING

from .. import files
from ..errors import Problem
from . import installation

if TYPE_CHECKING:
    from .workspace import Workspace

PAY = "ontoref-hook pay --at Commit"
_OPT_IN = "ontoref-hooks.commit"
_MARK = "# Written by `ontoref-hook install --host git`."
_SCRIPT = """#!/bin/sh
{mark}
[ -d .ontoref ] || exit 0
{guard}program=$(command -v {program} || command -v ontoref-hook) || {{
    echo "[cannot-run] ontoref-hook is not installed, so this commit is not checked." >&2
    exit 0
}}
exec "$program" pay --at Commit
"""
_GUARD = f'[ "$(git config --bool {_OPT_IN})" = true ] || exit 0  # other repositories share this folder\n'


def file(space: Workspace) -> str:
    return os.path.normpath(os.path.join(space.git.hooks_folder(), "pre-commit"))


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as opened:
            return opened.read()
    except OSError:
        return ""


def _is_ours(text: str) -> bool:
    """Line for line as written, but for the program's path: a hook that somebody has added to is theirs."""
    lines = [line for line in text.splitlines() if not line.startswith("program=") and f"{line}\n" != _GUARD]
    return lines == [
        line
        for line in _SCRIPT.format(mark=_MARK, guard="", program="").splitlines()
        if not line.startswith("program=")
    ]


def _is_shared(space: Workspace, path: str) -> bool:
    folder = os.path.realpath(os.path.dirname(path))
    return not any(files.under(folder, home) for home in (space.worktree.root, space.worktree.common))


def pays(space: Workspace) -> bool:
    """Whether a commit pays, through our hook or through another tool's."""
    others = (".pre-commit-config.yaml", "lefthook.yml", ".husky/pre-commit")
    texts = [_text(file(space)), *(_text(space.worktree.path(path)) for path in others)]
    return os.path.exists(file(space)) and any("ontoref-hook" in text for text in texts)


def install(space: Workspace, scope: str) -> str:
    path = file(space)
    if os.path.lexists(path) and not _is_ours(_text(path)):
        raise Problem(
            f"{path} belongs to another tool, and was left as it is",
            f"Add this line to it, or to that tool's configuration: {PAY}",
        )
    if shared := _is_shared(space, path):
        space.git.ask("config", "--local", _OPT_IN, "true")
    in_tree = not shared and not files.under(os.path.realpath(path), space.worktree.common)
    program = installation.COMMAND if scope == "project" or in_tree else installation.executable()
    script = _SCRIPT.format(mark=_MARK, guard=_GUARD if shared else "", program=shlex.quote(program))
    files.write(path, os.fsencode(script), mode=0o777)
    return path


def uninstall(space: Workspace) -> bool:
    path = file(space)
    if not _is_ours(_text(path)):
        return False
    if _is_shared(space, path):
        space.git.ask("config", "--local", "--unset", _OPT_IN, fine=(0, 5))
    else:
        os.unlink(path)
    return True
