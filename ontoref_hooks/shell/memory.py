"""What a shell remembers from one command to the next: its folder, variables, arguments and functions."""

from __future__ import annotations

import os

from .statements import Statement
from .words import (
    ANYWHERE,
    GAP,
    LIVE,
    MAX_TEXT,
    TOO_LONG,
    LimitReached,
    Options,
    is_assignment,
    locate,
    unknown,
    unquoted,
)

_HERE = ("$PWD", "${PWD}", "$(pwd)", "`pwd`")
_ALL_ARGUMENTS = (unknown("$@"), unknown("${@}"), unknown(LIVE + "$@"), unknown(LIVE + "$*"))


class Memory:
    def __init__(self, folder: str) -> None:
        self.folder = folder  # a marked word, so that a folder known only in part still bounds a write
        self.pushed: tuple[str, ...] = ()
        self.variables = {"HOME": os.path.expanduser("~")}
        self.arguments: list[str] | None = None
        self.functions: dict[str, list[Statement]] = {}

    def copy(self, folder: str = "") -> Memory:
        other = Memory(folder or self.folder)
        other.pushed, other.arguments = self.pushed, self.arguments
        other.variables, other.functions = dict(self.variables), dict(self.functions)
        return other

    def merge(self, branch: Memory) -> None:
        """Forget what depends on whether a branch was taken."""
        if branch.folder != self.folder:
            self.folder = ANYWHERE
        self.variables = {name: value for name, value in self.variables.items() if branch.variables.get(name) == value}
        self.functions = branch.functions

    def obey(self, builtin: str, arguments: list[str]) -> None:
        """Follow a builtin that changes the memory. `cd` is taken to succeed."""
        operands = Options(arguments).operands
        if builtin == "popd":
            self.folder, self.pushed = (self.pushed or (ANYWHERE,))[-1], self.pushed[:-1]
        elif builtin in ("cd", "pushd"):
            self.pushed += (self.folder,) * (builtin == "pushd")
            target = operands[0] if operands else self.variables.get("HOME", ANYWHERE)
            target = self.variables.get("OLDPWD", ANYWHERE) if target == "-" else target
            self.variables["OLDPWD"] = self.folder
            self.folder = locate(target, self.folder)
        elif builtin == "shift" or (builtin == "set" and "--" in arguments):
            self.arguments = None
        else:
            for word in operands:
                if is_assignment(word):
                    self.assign(word)
                elif builtin in ("read", "unset", "local"):
                    self.variables.pop(word, None)

    def assign(self, word: str) -> None:
        name, _, value = word.partition("=")
        if name.endswith("+"):
            self.variables.pop(name[:-1], None)
        else:
            self.variables[name] = _at_home(value)

    def expand(self, words: list[str]) -> list[str]:
        """The words with known variables filled in. Globs and braces wait until a word is used as a path."""
        expanded = []
        for word in words:
            if word in _ALL_ARGUMENTS and self.arguments is not None:
                expanded += self.arguments
                continue
            value = self.fill(word)
            is_split = word.startswith(GAP + LIVE) and word.count(GAP) == 2 and GAP not in value
            expanded += [unquoted(part.replace(LIVE, "")) for part in value.split()] if is_split else [value]
        return expanded

    def fill(self, word: str) -> str:
        parts, size = _at_home(word).split(GAP), len(word)
        for index in range(1, len(parts), 2):
            parts[index] = self._value(parts[index].removeprefix(LIVE))
            size += len(parts[index])
            if size > 2 * MAX_TEXT:
                raise LimitReached(TOO_LONG)
        return "".join(parts)

    def _value(self, source: str) -> str:
        if source in _HERE:
            return self.folder
        name = source[2:-1] if source.startswith("${") else source[1:]
        numbered = {str(number): value for number, value in enumerate((self.arguments or [])[:9], 1)}
        return numbered.get(name, self.variables.get(name, unknown(source))) if source[:1] == "$" else unknown(source)


def _at_home(word: str) -> str:
    if not word.startswith(LIVE + "~"):
        return word
    user, slash, rest = word[1:].partition("/")
    return word if GAP in user else os.path.expanduser(user) + slash + rest
