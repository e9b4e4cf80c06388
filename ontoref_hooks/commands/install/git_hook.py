"""Git's pre-commit hook, which runs the checks that have `pay_at = "Commit"`."""

import os
import re
import shlex
from pathlib import Path

from msgspec import Struct

from ...base import files
from ...base.errors import Problem
from ...hosts import settings
from ...repo.git import Git
from ...repo.worktree import Worktree
from ...workspace import Workspace

_PAY = "pay --at Commit --known-reds allow"
_OPT_IN = "ontoref-hooks.commit"
_HEAD = """#!/bin/sh
# Written by `ontoref-hook install --host git`.
[ -d .ontoref ] || exit 0
"""
_OPT_IN_GUARD = f'[ "$(git config --bool {_OPT_IN})" = true ] || exit 0  # other repositories share this folder\n'
_BODY = f"""pay() {{ "$program" {_PAY} "$@"; }}
# A Python that has lost its packages exits 1, as a failed check does, but it cannot print the help either.
for program in "$program" ontoref-hook; do
    command -v "$program" >/dev/null || continue
    pay && exit
    status=$?
    pay --help >/dev/null 2>&1 && exit $status
done
echo "[cannot-run] ontoref-hook cannot be started, so this commit is not checked." >&2
"""
# A hook is recognised as ours by its exact text. So when _BODY changes, its released text has to stay in this list.
_KNOWN_BODIES = (_BODY, _BODY.replace("as a failed check does", "as a red check does"))
_ANY_BODY = "|".join(map(re.escape, _KNOWN_BODIES))
_OUR_SCRIPT = re.compile(f"{re.escape(_HEAD)}({re.escape(_OPT_IN_GUARD)})?program=.*\n({_ANY_BODY})")
# This is for the user to add to another tool's hook. Like _BODY, it passes if ontoref-hook cannot be started.
_LINE_FOR_OTHER_HOOKS = f"ontoref-hook {_PAY} || ! ontoref-hook {_PAY} --help >/dev/null 2>&1"
_RUNS_US = re.compile(r"^[^#\n]*(\bpay --at[ =]commit|\bid\W+ontoref-hook\b)", re.MULTILINE | re.IGNORECASE)
_MANAGERS = {  # a word in the hook that each one writes, and the files that say what it runs
    "pre-commit.com": (".pre-commit-config.yaml",),
    "prek": (".pre-commit-config.yaml", "prek.toml"),
    "lefthook": ("lefthook.yml", "lefthook.yaml", ".lefthook.yml"),
}


def _text(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    return os.fsdecode(Path(path).read_bytes())


class GitHook(Struct):
    """The pre-commit hook of a repository. Its file may be ours, another tool's, or missing."""

    git: Git
    worktree: Worktree
    file: str

    def _lies_in(self, folder: str) -> bool:
        return files.under(os.path.realpath(os.path.dirname(self.file)), folder)

    @property
    def is_shared(self) -> bool:
        """Whether the file lies outside the repository. Each repository then opts in, and none removes the file."""
        return not self._lies_in(self.worktree.common) and not self._lies_in(self.worktree.root)

    @property
    def is_ours(self) -> bool:
        """Whether the file is exactly as we write it. One that somebody has added to is theirs."""
        return bool(_OUR_SCRIPT.fullmatch(_text(self.file)))

    @property
    def _husky_script(self) -> str:
        """The script to edit if husky manages the hooks, or "". Husky rewrites its folder `_` at each install."""
        folder = Path(self.file).parent
        if folder.name != "_":
            return ""
        return str(folder.parent / "pre-commit")

    def may_be_committed(self, scope: str) -> bool:
        in_working_tree = not self._lies_in(self.worktree.common) and not self.is_shared
        return scope == "project" or in_working_tree

    def _opted_in(self) -> bool:
        return self.git.ask("config", "--bool", _OPT_IN, accepted=(0, 1)).strip() == "true"

    def _configurations(self) -> list[str]:
        """Return the configuration files of the hook manager that wrote the file, if one did."""
        text = _text(self.file)
        found = []
        for word, names in _MANAGERS.items():
            if word in text:
                found += [path for path in map(self.worktree.path, names) if os.path.isfile(path)]
        if not found and self._husky_script:
            return [self._husky_script]
        return found

    def active_file(self) -> str:
        """Return the file that makes a commit run the checks, ours or another tool's, or "" if none does."""
        if not os.access(self.file, os.X_OK):
            return ""
        if _OPT_IN_GUARD in _text(self.file) and not self._opted_in():
            return ""
        for path in (self.file, *self._configurations()):
            if _RUNS_US.search(_text(path)):
                return path
        return ""

    def install(self, scope: str) -> bool:
        """Write the hook. Return False if another tool's hook runs the checks already."""
        is_taken = os.path.lexists(self.file) or self._husky_script
        if is_taken and not self.is_ours:
            if self.active_file():
                return False
            raise Problem(f"{self.file} belongs to another tool, and was left as it is", self._what_to_add())
        folder = os.path.dirname(self.file)
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise Problem(f"git runs no hook here, since {folder} is not a folder", "Unset or change core.hooksPath.")

        files.write(self.file, os.fsencode(self._script(scope)))
        os.chmod(self.file, os.stat(self.file).st_mode | 0o111)  # chmod +x
        if self.is_shared:
            self.git.ask("config", "--local", _OPT_IN, "true")
        return True

    def _script(self, scope: str) -> str:
        head = _HEAD
        if self.is_shared:
            head += _OPT_IN_GUARD
        program = settings.executable()
        if self.may_be_committed(scope):
            program = settings.PROGRAM
        return f"{head}program={shlex.quote(program)}\n{_BODY}"

    def _what_to_add(self) -> str:
        """Return advice on making another tool's hook run the checks."""
        where = next(iter(self._configurations()), "it, or to that tool's configuration")
        if where.endswith(".pre-commit-config.yaml"):
            hook = f"{{id: ontoref-hook, name: ontoref-hook, entry: \"sh -c '{_LINE_FOR_OTHER_HOOKS}'\", "
            hook += "language: system, pass_filenames: false, always_run: true, verbose: true}"
            return f"Add this to `repos` in {where}:\n  - {{repo: local, hooks: [{hook}]}}"
        return f"Add this command to {where}: {_LINE_FOR_OTHER_HOOKS}"

    def uninstall(self) -> bool:
        """Remove the hook, or opt out of a shared one. Return whether there was anything to do."""
        if not self.is_ours or (self.is_shared and not self._opted_in()):
            return False
        if self.is_shared:
            self.git.ask("config", "--local", "--unset", _OPT_IN, accepted=(0, 5))  # 5: it was not set
        else:
            os.unlink(self.file)
        return True


def find(space: Workspace) -> GitHook:
    """Return the repository's pre-commit hook, whether or not its file exists."""
    file = os.path.normpath(os.path.join(space.git.hooks_folder(), "pre-commit"))
    return GitHook(space.git, space.worktree, file)
