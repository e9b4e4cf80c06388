"""The pre-commit hook, which pays what is priced at Commit."""

import os
import re
import shlex
from pathlib import Path

from msgspec import Struct

from ...base import files
from ...base.errors import Problem
from ...hosts import command
from ...repo.git import Git
from ...repo.worktree import Worktree
from ...workspace import Workspace

_PAY = "pay --at Commit --known-reds allow"
_OPT_IN = "ontoref-hooks.commit"
_HEAD = """#!/bin/sh
# Written by `ontoref-hook install --host git`.
[ -d .ontoref ] || exit 0
"""
_GUARD = f'[ "$(git config --bool {_OPT_IN})" = true ] || exit 0  # other repositories share this folder\n'
_BODY = f"""pay() {{ "$program" {_PAY} "$@"; }}
# A Python that has lost its packages exits 1, as a red check does, but it cannot print the help either.
for program in "$program" ontoref-hook; do
    command -v "$program" >/dev/null || continue
    pay && exit
    status=$?
    pay --help >/dev/null 2>&1 && exit $status
done
echo "[cannot-run] ontoref-hook cannot be started, so this commit is not checked." >&2
"""
_EARLIER_BODY = """status=127
if program=$(command -v "$program" || command -v ontoref-hook); then
    "$program" pay --at Commit
    status=$?
fi
case $status in
126 | 127) echo "[cannot-run] ontoref-hook cannot be started, so this commit is not checked." >&2 ;;
*) exit $status ;;
esac
"""
_BODIES = "|".join(map(re.escape, (_BODY, _EARLIER_BODY)))
_AS_WRITTEN = re.compile(f"{re.escape(_HEAD)}({re.escape(_GUARD)})?program=.*\n({_BODIES})")
_LINE = f"ontoref-hook {_PAY} || ! ontoref-hook {_PAY} --help >/dev/null 2>&1"  # for another tool's hook
_PAYS = re.compile(r"^[^#\n]*(\bpay --at[ =]commit|\bid\W+ontoref-hook\b)", re.MULTILINE | re.IGNORECASE)
_MANAGERS = {  # a word in the hook that each one writes, and the files that say what it runs
    "pre-commit.com": (".pre-commit-config.yaml",),
    "prek": (".pre-commit-config.yaml", "prek.toml"),
    "lefthook": ("lefthook.yml", "lefthook.yaml", ".lefthook.yml"),
}


def _text(path: str) -> str:
    return os.fsdecode(Path(path).read_bytes()) if os.path.isfile(path) else ""


class GitHook(Struct):
    git: Git
    worktree: Worktree
    file: str

    def _lies_in(self, folder: str) -> bool:
        return files.under(os.path.realpath(os.path.dirname(self.file)), folder)

    @property
    def is_shared(self) -> bool:
        """Such a folder may serve other repositories, so each opts in, and none removes the script."""
        return not self._lies_in(self.worktree.common) and not self._lies_in(self.worktree.root)

    @property
    def is_ours(self) -> bool:
        """As we wrote it: a hook that somebody has added to is theirs."""
        return bool(_AS_WRITTEN.fullmatch(_text(self.file)))

    @property
    def is_outdated(self) -> bool:
        return self.is_ours and not _text(self.file).endswith(_BODY)

    @property
    def _huskys(self) -> str:
        """Husky writes its folder `_` anew at each `npm install`, with hooks that run the scripts beside it."""
        folder = Path(self.file).parent
        return str(folder.parent / "pre-commit") if folder.name == "_" else ""

    def may_be_committed(self, scope: str) -> bool:
        return scope == "project" or not (self._lies_in(self.worktree.common) or self.is_shared)

    def _opted_in(self) -> bool:
        return self.git.ask("config", "--bool", _OPT_IN, fine=(0, 1)).strip() == "true"

    def _configurations(self) -> list[str]:
        """Those of the tool whose hook it is."""
        text = _text(self.file)
        paths = (self.worktree.path(name) for word, names in _MANAGERS.items() if word in text for name in names)
        return [path for path in paths if os.path.isfile(path)] or list(filter(None, [self._huskys]))

    def payer(self) -> str:
        """The file by which a commit pays, ours or another tool's; empty if none does."""
        if not os.access(self.file, os.X_OK) or (_GUARD in _text(self.file) and not self._opted_in()):
            return ""
        return next((path for path in (self.file, *self._configurations()) if _PAYS.search(_text(path))), "")

    def install(self, scope: str) -> bool:
        """False where another tool's hook pays already."""
        if (os.path.lexists(self.file) or self._huskys) and not self.is_ours:
            if self.payer():
                return False
            raise Problem(f"{self.file} belongs to another tool, and was left as it is", self._what_to_add())
        if os.path.exists(folder := os.path.dirname(self.file)) and not os.path.isdir(folder):
            raise Problem(f"git runs no hook here, since {folder} is not a folder", "Unset or change core.hooksPath.")
        program = shlex.quote(command.PROGRAM if self.may_be_committed(scope) else command.executable())
        script = f"{_HEAD}{_GUARD if self.is_shared else ''}program={program}\n{_BODY}"
        files.write(self.file, os.fsencode(script))
        os.chmod(self.file, os.stat(self.file).st_mode | 0o111)
        if self.is_shared:
            self.git.ask("config", "--local", _OPT_IN, "true")
        return True

    def _what_to_add(self) -> str:
        where = next(iter(self._configurations()), "it, or to that tool's configuration")
        if where.endswith(".pre-commit-config.yaml"):
            hook = f"{{id: ontoref-hook, name: ontoref-hook, entry: \"sh -c '{_LINE}'\", language: system, "
            hook += "pass_filenames: false, always_run: true, verbose: true}"
            return f"Add this to `repos` in {where}:\n  - {{repo: local, hooks: [{hook}]}}"
        return f"Add this command to {where}: {_LINE}"

    def uninstall(self) -> bool:
        if not self.is_ours or (self.is_shared and not self._opted_in()):
            return False
        if self.is_shared:
            self.git.ask("config", "--local", "--unset", _OPT_IN, fine=(0, 5))
        else:
            os.unlink(self.file)
        return True


def of(space: Workspace) -> GitHook:
    return GitHook(space.git, space.worktree, os.path.normpath(os.path.join(space.git.hooks_folder(), "pre-commit")))
