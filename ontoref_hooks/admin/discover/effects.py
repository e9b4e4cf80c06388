"""What shell code would do, for the code that is more than a plain chain of commands."""

import os
import re
import shlex

from ... import shell
from .makefiles import UNRESOLVED
from .project import Package

HARMFUL_VARIABLE = re.compile(r"(\b|_)(UPDATE|SNAPSHOTS?|BLESS|FIX|(OVER)?WRITE|REGEN[A-Z]*)(_\w*)?=|=overwrite\b")
_INSTALLERS = {"uv", "uvx", "pipx", "poetry", "pdm", "pipenv", "bunx", "sudo", "doas"}


def commands_in(text: str, package: Package) -> list[tuple[Package, list[str]]] | None:
    """Each command that would run, with its folder. None if the code writes, installs or cannot be read."""
    script = _read(text, package)
    if script.limit or _writes(script) or _INSTALLERS & set(script.programs()):
        return None
    if UNRESOLVED in text or HARMFUL_VARIABLE.search(text):
        return None
    here = package.project.root / package.folder
    return [
        (
            package.enter(os.path.relpath(command.folder or here, here)) or package,
            [_quote(word) for word in command.argv if word != "$@"],
        )
        for command in script.commands
    ]


def plainly_writes(words: list[str], package: Package) -> bool:
    return _writes(_read(" ".join(words), package))


def only_reads(words: list[str], package: Package) -> bool:
    script = _read(" ".join(words), package)
    return not (script.opaque or _writes(script))


def is_search(words: list[str]) -> bool:
    """Whether a command that only reads also judges, where `ls` or `which` only shows something."""
    return words[0] in ("grep", "egrep", "rg", "diff", "cmp") or words[:2] == ["git", "grep"]


def _read(text: str, package: Package) -> shell.Script:
    return shell.read(text, str(package.project.root / package.folder))


def _writes(script: shell.Script) -> bool:
    return bool(script.writes) or script.writes_anywhere or script.brings


def _quote(word: str) -> str:
    """A part whose value is not known stays visible as a variable."""
    return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"' if re.search(r"[$`]", word) else shlex.quote(word)
