"""The variables that make a check use the code under test, with dependencies that were installed for other code."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress

from ..base import files
from ..repo.worktree import Worktree
from . import rules
from .content import ancestors
from .relocation import Relocation

# The folder of our `sitecustomize`, which is put first on PYTHONPATH.
STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")

# Otherwise these tools would install the copy into the dependency folders that it shares with the user.
_NO_INSTALLS = {"UV_NO_SYNC": "1", "pnpm_config_verify_deps_before_run": "false"}
# pnpm 10 reads this name. npm warns about it, so it is set only where pnpm is used.
NO_INSTALLS_BY_PNPM_10 = {"npm_config_verify_deps_before_run": "false"}
# These name places that a run writes to, and that the user's own runs read.
_OUTPUT_VARIABLES = (
    *("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"),
    *("MYPY_CACHE_DIR", "RUFF_CACHE_DIR", "COVERAGE_FILE"),
)
_CARGO_SETTINGS = {"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}
_CARGO_FOLDER_SETTING = re.compile(r"""^\s*(?:build\.)?(target-dir|build-dir)\s*=\s*["'](.*)""", re.MULTILINE)
_INSTALL_COMMANDS = {
    "pnpm-lock.yaml": "pnpm install",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "bun.lockb": "bun install",
}
_GUARDED_UV = """#!/bin/sh
case "$(pwd -P)/:${VIRTUAL_ENV-}" in
"$ONTOREF_PRIVATE_COPY"/* | *:"$ONTOREF_PRIVATE_COPY"/*)
    previous=
    for word in "$@"; do
        case "$previous $word" in
        *" run" | *" tool") break ;;
        "pip install" | "pip sync" | "pip uninstall")
            echo "uv may not install in the private copy, which shares the project's packages." >&2
            exit 2 ;;
        *" sync") exit 0 ;;
        esac
        case "$word" in -*) ;; *) previous=$word ;; esac
    done
esac
exec %s "$@"
"""


def guard_uv(search_path: str, folder: str) -> str:
    """Return a PATH on which `uv sync` does nothing and `uv pip install` is refused, by a script in `folder`.

    uv would install through the copy's links into the user's packages, and has no setting that forbids it.
    """
    others = os.pathsep.join(each for each in search_path.split(os.pathsep) if each != folder)
    uv = shutil.which("uv", path=others)
    if uv is None:
        return search_path
    script = _GUARDED_UV % shlex.quote(os.path.abspath(uv))
    files.write(f"{folder}/uv", os.fsencode(script), 0o700, durably=False)
    return os.pathsep.join([folder, others])


def for_copy(worktree: Worktree, root: str, outputs: str, env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` for a check in the copy at `root`. What must not be shared is written under `outputs`."""
    to_copy = Relocation({worktree.root: root, root: root})
    moved = {name: _moved_value(value, to_copy) for name, value in env.items()}
    for name in _OUTPUT_VARIABLES:
        value = moved.get(name, "")
        if value and not files.under(os.path.normpath(os.path.join(root, value)), root):
            moved[name] = f"{outputs}/{name.lower()}"
    for name in _shared_cargo_folders(worktree, env):
        moved.setdefault(name, f"{outputs}/{name.lower()}")
    # golangci-lint keeps findings by content, and replays them with the paths of the tree that it first saw.
    moved["GOLANGCI_LINT_CACHE"] = f"{outputs}/golangci-lint"
    return _with_sitecustomize(worktree, moved) | _NO_INSTALLS | {"ONTOREF_PRIVATE_COPY": root}


def _moved_value(value: str, to_copy: Relocation) -> str:
    """Return a variable's value with the worktree's paths turned into the copy's."""
    parts = to_copy.text(value).split(os.pathsep)
    for number, part in enumerate(parts):
        # The project may be named by way of a symbolic link, as /tmp is one on macOS.
        if part.startswith("/") and not to_copy.covers(part) and os.path.isdir(part):
            real = os.path.realpath(part)
            if to_copy.covers(real):
                parts[number] = to_copy.path(real)
    return os.pathsep.join(parts)


def _shared_cargo_folders(worktree: Worktree, env: Mapping[str, str]) -> list[str]:
    """Return the variables that overrule a Cargo config file, where it has builds go outside the project."""
    cargo_home = env.get("CARGO_HOME") or os.path.join(env.get("HOME", "/"), ".cargo")
    names = []
    for folder in (cargo_home, worktree.path(".cargo")):
        for file_name in ("config.toml", "config"):
            with suppress(OSError), open(f"{folder}/{file_name}", errors="replace") as file:
                for key, value in _CARGO_FOLDER_SETTING.findall(file.read()):
                    if folder == cargo_home or value.startswith(("/", "..")):
                        names.append(_CARGO_SETTINGS[key])
    return names


def _with_sitecustomize(worktree: Worktree, env: Mapping[str, str]) -> dict[str, str]:
    others = [folder for folder in env.get("PYTHONPATH", "").split(os.pathsep) if folder != STARTUP]
    if others == [""]:
        others = []
    return {
        **env,
        "PYTHONPATH": os.pathsep.join([STARTUP, *others]),
        "ONTOREF_MAIN_CHECKOUT": worktree.main,
        "ONTOREF_WORKTREE": worktree.root,
    }


def linked_worktree_environment(worktree: Worktree, env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` for a check in the real tree, where a linked worktree may use the main checkout's dependencies."""
    if worktree.root == worktree.main:
        return dict(env)
    variables = _with_sitecustomize(worktree, env)
    variables.pop("ONTOREF_PRIVATE_COPY", None)
    packages = f"{worktree.main}/node_modules"
    can_borrow = os.path.isdir(packages) and not os.path.isdir(worktree.path("node_modules"))
    if can_borrow and not _links_own_code(packages, worktree.main):
        variables["NODE_PATH"] = os.pathsep.join(filter(None, [env.get("NODE_PATH"), packages]))
    return variables


def missing_dependencies(worktree: Worktree, folder: str) -> str:
    """Return advice if a linked worktree lacks Node packages that it cannot borrow for a check in `folder`, or "".

    Node finds packages in the folders above a file. That serves a worktree inside the main checkout, unless a
    workspace's links there would lead to the main checkout's code.
    """
    if worktree.root == worktree.main:
        return ""
    folder = os.path.relpath(os.path.join(worktree.root, folder), worktree.root)
    folders = [""] if folder == "." else [folder, *ancestors(folder)]
    for place in folders:
        if os.path.isdir(os.path.join(worktree.root, place, "node_modules")):
            return ""
        packages = os.path.join(worktree.main, place, "node_modules")
        if not os.path.isdir(packages):
            continue
        is_above = files.under(worktree.root, os.path.dirname(packages))
        if is_above and not _links_own_code(packages, worktree.main):
            return ""
        command = _install_command(worktree, folders)
        return f"This worktree has no node_modules. Run `{command}` in {worktree.path(place)}."
    return ""


def _install_command(worktree: Worktree, folders: list[str]) -> str:
    for folder in folders:
        for lock_file, command in _INSTALL_COMMANDS.items():
            if os.path.exists(os.path.join(worktree.root, folder, lock_file)):
                return command
    return "npm install"


def _links_own_code(packages: str, root: str) -> bool:
    """Return whether a node_modules folder has a link to a package of the project's own."""
    for entry in rules.entries(packages):
        if entry.name.startswith("@") and _links_own_code(entry.path, root):
            return True
        if entry.is_symlink():
            real = os.path.realpath(entry.path)
            if files.under(real, root) and "/node_modules/" not in real[len(root) :]:
                return True
    return False
