"""The files whose change makes a check due, as gitignore patterns from the root that hold for tomorrow's files too."""

import posixpath
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from ...base import files
from ...terms import patterns
from ...terms.scope import Paths
from .model import Candidate
from .project import Package
from .scripts import local_dependencies
from .settings import settings_of
from .tools import RUST, UNKNOWN, Tool

_FOLLOW_IMPORTS = ("tsc", "vue-tsc", "mypy", "pyright", "basedpyright", "ty")
_PROSE = ("*.md", "*.rst", "LICENSE*")
_NEW = "\u2400"  # the name of a file or folder that is yet to be made
_MOST_TESTS = 500  # that are searched for the names of documents


def suffixes_of(tool: Tool) -> tuple[str, ...]:
    return tuple(f".{suffix}" for suffix in f"{tool.language.suffixes} {tool.also}".split())


def scope_of(found: Candidate) -> tuple[str, ...]:
    """Empty if the package has no file for the tool to judge."""
    package, tool, suffixes = found.origin.package, found.tool, suffixes_of(found.tool)
    named = [path for path in found.operands if "." not in posixpath.basename(path) and path in package.project.files]
    if suffixes and not named and not any(name.endswith(suffixes) for name in package.files):
        return ()
    if tool.tests or (tool is UNKNOWN and "test" in found.origin.name):
        return _all_but_prose(found)
    if tool is UNKNOWN:
        return (_under(package, "**"), *([] if re.search(r"\s\.\w", found.command) else [f"!{_top(package, '.*/**')}"]))
    names = [*(f"*{suffix}" for suffix in suffixes), *(["Cargo.toml"] if tool.language is RUST else [])]
    packages = [package, *(local_dependencies(package) if tool.name in _FOLLOW_IMPORTS else [])]
    anywhere = [_under(each, f"**/{name}").removeprefix("**/") for each in packages for name in names]
    return (
        *anywhere,
        *(f"/{_escape(path)}" for path in named),
        *([f"!{_top(package, '.*/*.json')}"] if tool.name.endswith("tsc") else []),
    )


def _all_but_prose(found: Candidate) -> tuple[str, ...]:
    """Tests may read any file. Left out are packages in other languages, and the documents that no test names."""
    package, suffixes = found.origin.package, suffixes_of(found.tool)
    foreign = [other for other in package.below if suffixes and not any(n.endswith(suffixes) for n in other.files)]
    scope = [_under(each, "**") for each in (package, *local_dependencies(package))]
    scope += [f"!{_under(other, '**')}" for other in foreign] + [f"!{_top(package, '.*/**')}"]
    settings = settings_of(package, "pytest") if found.tool.name == "pytest" else {}
    if re.search(r"\bdocs?\b|doctest.glob|\.(md|rst)\b", f"{found.origin.name} {found.command} {settings}"):
        return tuple(scope)
    code = "".join(map(package.text, package.test_files[:_MOST_TESTS]))
    folders = [f"{name}/**" for name in ("docs", "doc") if not re.search(rf"""(["']|\./){name}["'/]""", code)]
    named = [name for name in package.top_files if name in code and any(fnmatchcase(name, glob) for glob in _PROSE)]
    scope += [f"!{_top(package, glob)}" for glob in (*_PROSE, *folders)]
    return (*scope, *(_top(package, _escape(name)) for name in named))


def inputs_of(found: Candidate) -> tuple[str, ...]:
    """Tools look upwards for their settings, and a workspace keeps its lock file at the top."""
    globs = f"{found.tool.configs} {found.tool.language.manifests}".split()
    return tuple(
        _top(folder, _escape(name))
        for folder in found.origin.package.lineage()
        for name in folder.top_files
        if any(fnmatchcase(name, glob) for glob in globs)
    )


def matches(path: str, glob: str) -> bool:
    """With braces, and with a `*` that crosses folders."""
    if braces := re.search(r"\{([^{}]*)\}", glob):
        return any(matches(path, glob.replace(braces[0], option, 1)) for option in braces[1].split(","))
    return fnmatchcase(path, glob.replace("**/", "*"))


def is_named(path: str, operands: Sequence[str]) -> bool:
    """Whether a tool that is given these paths and globs comes to this one."""
    return any(files.under(path, operand) or matches(path, operand) for operand in operands)


def covering(
    is_wanted: Callable[[str], bool], paths: Sequence[str], hints: Sequence[str], suffixes: tuple[str, ...]
) -> tuple[str, ...]:
    """Patterns for the wanted files that have one of the suffixes, if any are given.

    `hints` are the globs or regexes behind `is_wanted`. It is asked about new files in each folder and with each ending
    that they mention, from the general to the particular, and a pattern is added wherever the answer changes.
    """

    def wants(path: str) -> bool:
        return path.endswith(suffixes or "") and is_wanted(path)

    def covered(some: Sequence[str]) -> set[str]:
        return set(Paths(some).matching(patterns.compile_all(scope, "."))) if scope else set()

    mentions = re.findall(r"\w[\w.@/-]*|[._-][\w.@/-]+", " ".join(hints).replace("\\", ""))
    names = {name for mention in mentions for name in re.split(r"[./]", mention) if name}
    endings = {"", *suffixes, *(f".{name}" for name in names), *(m for m in mentions if "." in m and "/" not in m)}
    folders = {folder for mention in mentions for folder in (mention.strip("/"), posixpath.dirname(mention))}
    folders |= {folder for folder in map(posixpath.dirname, paths) if posixpath.basename(folder) in names}
    spots = [("", ""), *((f"**/{name}/", f"{_NEW}/{name}/") for name in sorted(names))]
    spots += [(f"/{_escape(folder)}/", f"{folder}/") for folder in sorted(folders) if _may_be_folder(folder, paths)]
    scope: list[str] = []
    for prefix, folder in spots:
        probes = {f"{folder}{_NEW}{ending}": ending for ending in sorted(endings, key=lambda each: (len(each), each))}
        if covered(list(probes)) and not any(map(wants, probes)):
            scope.append(f"!{prefix}**")
        now = covered(list(probes))
        for probe, ending in probes.items():
            if wants(probe) != (probe in now):
                glob = (f"{prefix}**/*{ending}" if prefix else f"*{ending}") if ending else f"{prefix}**"
                scope.append(glob if wants(probe) else f"!{glob}")
                now = covered(list(probes))
    now = covered(paths)
    scope += [f"{'' if wants(path) else '!'}/{_escape(path)}" for path in paths if wants(path) != (path in now)]
    return tuple(scope) if any(map(wants, paths)) else ()


def _may_be_folder(name: str, paths: Sequence[str]) -> bool:
    return bool(name) and {"", ".", ".."}.isdisjoint(name.split("/")) and name not in paths


def _under(package: Package, pattern: str) -> str:
    return _top(package, pattern) if package.folder else pattern


def _top(package: Package, pattern: str) -> str:
    return f"/{_escape(package.folder)}/{pattern}" if package.folder else f"/{pattern}"


def _escape(path: str) -> str:
    """A character that a pattern cannot hold, or that would be taken for a slip, is matched by `?`."""
    return re.sub(r"([][])", r"\\\1", re.sub(r"[*\\,;{\0-\x1f\ud800-\udfff]| $", "?", path))
