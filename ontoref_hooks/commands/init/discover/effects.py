"""What shell code would do, for the code that is more than a plain chain of commands."""

import os
import re
import shlex
import tempfile

from .... import shell
from ....base import files
from .makefiles import UNRESOLVED
from .project import Package

HARMFUL_VARIABLE = re.compile(r"(\b|_)(UPDATE|SNAPSHOTS?|BLESS|FIX|(OVER)?WRITE|REGEN[A-Z]*)(_\w*)?=|=overwrite\b")
_NEED_A_FILE = {"rm", "rmdir", "unlink", "mv", "find", "sed", "perl"}  # what they name may be there another day
_INSTALLERS = {"uv", "uvx", "pipx", "poetry", "pdm", "pipenv", "bunx", "sudo", "doas"}


def commands_in(text: str, package: Package) -> list[tuple[Package, list[str]]] | None:
    """Each command that would run, with its folder. None if the code does harm, installs or cannot be read."""
    script = _read(text, package)
    if script.limit or _harms(script, package) or _INSTALLERS & set(script.programs()):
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


def is_idle(words: list[str], package: Package) -> bool:
    """Whether it runs no code of the project's and does no harm, as `echo`, `sleep` or `test -f` do."""
    script = _read(" ".join(words), package)
    return not (script.opaque or _harms(script, package))


def is_search(words: list[str]) -> bool:
    """Whether a command that only reads also judges, where `ls` or `which` only shows something."""
    return words[0] in ("grep", "egrep", "rg", "diff", "cmp") or words[:2] == ["git", "grep"]


def _read(text: str, package: Package) -> shell.Script:
    return shell.read(text, str(package.project.root / package.folder))


def _writes(script: shell.Script) -> bool:
    return bool(script.writes) or script.writes_anywhere or script.brings


def _harms(script: shell.Script, package: Package) -> bool:
    """A check may keep a log or a cache: it may make a new file, and do as it likes in the temporary folder."""
    root, temporary = os.path.realpath(package.project.root), os.path.realpath(tempfile.gettempdir())

    def is_temporary(path: str) -> bool:
        return files.under(path, temporary) and not files.under(path, root) and not files.under(root, path)

    def is_new(path: str) -> bool:
        return not os.path.lexists(path) and _NEED_A_FILE.isdisjoint(script.programs())

    paths = map(os.path.realpath, script.writes)
    return script.writes_anywhere or script.brings or not all(is_temporary(path) or is_new(path) for path in paths)


def _quote(word: str) -> str:
    """A part whose value is not known stays visible as a variable."""
    return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"' if re.search(r"[$`]", word) else shlex.quote(word)
