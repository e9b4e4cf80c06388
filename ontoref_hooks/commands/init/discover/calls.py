"""Commands that only call scripts by name: npm and its kin, npm-run-all, make and just."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from .makefiles import just_recipes, make_targets
from .project import Package
from .scripts import MANAGERS, Scripts, package_scripts
from .words import unquote

_EACH_PACKAGE = re.compile(r"-r|-F|-w|-ws|--recursive|--filter.*|(--)?workspaces?(=.*)?")
_INSTALLS = {"install", "i", "ci", "add"}
_FOLDER_FLAGS = {"-C", "--prefix", "--dir", "--cwd", "--directory"}


@dataclass(frozen=True)
class Call:
    package: Package
    scripts: Scripts
    names: list[str]  # none where the command has nothing of its own to offer
    args: tuple[str, ...] = ()


def read_call(words: list[str], package: Package) -> Call | None:
    reader = _READERS.get(words[0])
    if words[:2] == ["node", "--run"]:
        return _manager(["npm", "run", *words[2:]], package)
    return reader(words, package) if reader and words[:2] != ["bun", "test"] else None


def _manager(words: list[str], package: Package) -> Call | None:
    own = words[: words.index("--")] if "--" in words else words
    if any(map(_EACH_PACKAGE.fullmatch, own)):
        return Call(package, Scripts(), [])  # each package is visited anyway
    package, rest = _change_folder(words[1:], package)
    scripts = package_scripts(package)
    explicit = bool({"run", "run-script"} & set(own))
    while rest and (rest[0].startswith("-") or rest[0] in ("run", "run-script")):
        rest = rest[1:]
    if not rest or (rest[0] in _INSTALLS and not explicit):
        return Call(package, scripts, [])
    name = "test" if rest[0] == "t" else unquote(rest[0])
    if name not in scripts.by_name or (words[0] == "npm" and not explicit and name != "test"):
        return None
    # npm keeps for itself the flags that come before `--`.
    args = words[len(own) + 1 :] if words[0] == "npm" else [arg for arg in rest[1:] if arg != "--"]
    return Call(package, scripts, [name], tuple(args))


def _run_all(words: list[str], package: Package) -> Call | None:
    scripts = package_scripts(package)
    globs = [unquote(word).partition(" ")[0] for word in words[1:] if not word.startswith("-")]
    return Call(package, scripts, [name for glob in globs for name in _matching(glob, scripts)])


def _concurrently(words: list[str], package: Package) -> Call | None:
    scripts = package_scripts(package)
    globs = re.findall(r"\b(?:p?npm|yarn|bun)(?::| run | )([\w:*.-]+)", shlex.join(map(unquote, words)))
    names = [name for glob in globs for name in _matching(glob.replace("*", "**"), scripts)]
    return Call(package, scripts, names) if names else None


def _targets(read: Callable[[Package], Scripts]) -> Callable[[list[str], Package], Call | None]:
    def reader(words: list[str], package: Package) -> Call | None:
        package, rest = _change_folder(words[1:], package)
        names = [word for word in rest if not re.search(r"^[-{]|=|^\d+$", word)]
        return Call(package, read(package), names) if names and "-f" not in rest else None

    return reader


def _matching(glob: str, scripts: Scripts) -> list[str]:
    pattern = re.escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^:]*")
    return [name for name in scripts.by_name if re.fullmatch(pattern, name)]


def _change_folder(args: list[str], package: Package) -> tuple[Package, list[str]]:
    for at, flag in enumerate(args[:-1]):
        if flag in _FOLDER_FLAGS and (entered := package.enter(unquote(args[at + 1]))):
            return entered, args[:at] + args[at + 2 :]
    return package, args


_READERS = {
    **dict.fromkeys(MANAGERS, _manager),
    **dict.fromkeys(("npm-run-all", "npm-run-all2", "run-s", "run-p"), _run_all),
    "concurrently": _concurrently,
    "make": _targets(make_targets),
    "just": _targets(just_recipes),
}
