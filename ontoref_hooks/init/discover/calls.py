"""Commands that only call scripts by name: npm and its kin, npm-run-all, composer, make and just."""

import re
from collections.abc import Callable

from msgspec import Struct

from ... import shell
from .makefiles import just_recipes, make_targets
from .project import Package
from .scripts import MANAGERS, Recipes, composer_scripts, package_scripts

_EACH_PACKAGE = re.compile(r"-r|-F|-w|-ws|--recursive|--filter.*|(--)?workspaces?(=.*)?")
_FOLDER_FLAGS = {"-C", "--prefix", "--dir", "--cwd", "--directory", "--working-dir"}
_RUN = ("run", "run-script")


class Call(Struct, frozen=True):
    package: Package
    scripts: Recipes
    names: list[str]  # none where it visits each package, as discovery does anyway
    args: tuple[str, ...] = ()


def read_call(words: list[str], package: Package) -> Call | None:
    if words[:2] == ["node", "--run"]:
        words = ["npm", "run", *words[2:]]
    reader = _READERS.get(words[0])
    return reader(words, package) if reader and words[:2] != ["bun", "test"] else None


def _manager(words: list[str], package: Package) -> Call | None:
    own = words[: words.index("--")] if "--" in words else words
    if any(map(_EACH_PACKAGE.fullmatch, own)):
        return _each_package(words, package)
    package, rest = _change_folder(words[1:], package)
    scripts = composer_scripts(package) if words[0] == "composer" else package_scripts(package)
    while rest and (rest[0].startswith("-") or rest[0] in _RUN):
        rest = rest[1:]
    name = "test" if rest[:1] == ["t"] else "".join(rest[:1])
    if name not in scripts.by_name or (words[0] == "npm" and name != "test" and set(_RUN).isdisjoint(own)):
        return None
    # npm keeps for itself the flags that come before `--`.
    args = words[len(own) + 1 :] if words[0] == "npm" else [arg for arg in rest[1:] if arg != "--"]
    return Call(package, scripts, [name], tuple(args))


def _each_package(words: list[str], package: Package) -> Call:
    return Call(package, Recipes(), [])


def _run_all(words: list[str], package: Package) -> Call | None:
    return _matching([shell.shown(word).partition(" ")[0] for word in words[1:] if not word.startswith("-")], package)


def _concurrently(words: list[str], package: Package) -> Call | None:
    globs = re.findall(r"\b(?:p?npm|yarn|bun)(?::| run | )([\w:*.-]+)", shell.shown("\n".join(words)))
    return _matching([glob.replace("*", "**") for glob in globs], package)


def _matching(globs: list[str], package: Package) -> Call | None:
    scripts = package_scripts(package)
    patterns = [re.escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^:]*") for glob in globs]
    names = [name for pattern in patterns for name in scripts.by_name if re.fullmatch(pattern, name)]
    return Call(package, scripts, names) if names else None


def _targets(words: list[str], package: Package) -> Call | None:
    package, rest = _change_folder(words[1:], package)
    scripts = make_targets(package) if words[0] == "make" else just_recipes(package)
    names = [word for word in rest if word in scripts.by_name]
    is_readable = "-f" not in rest and not any("=" in word for word in rest)
    return Call(package, scripts, names) if names and is_readable else None


def _change_folder(args: list[str], package: Package) -> tuple[Package, list[str]]:
    for at, flag in enumerate(args[:-1]):
        if flag in _FOLDER_FLAGS and (entered := package.enter(args[at + 1])):
            return entered, args[:at] + args[at + 2 :]
    return package, args


_READERS: dict[str, Callable[[list[str], Package], Call | None]] = {
    **dict.fromkeys((*MANAGERS, "composer"), _manager),
    **dict.fromkeys(("npm-run-all", "npm-run-all2", "run-s", "run-p"), _run_all),
    **dict.fromkeys(("turbo", "lerna", "nx"), _each_package),
    **dict.fromkeys(("make", "just"), _targets),
    "concurrently": _concurrently,
}
SCRIPT_RUNNERS = set(_READERS)
