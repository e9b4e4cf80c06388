"""The files whose change makes a check due, as gitignore patterns from the root that also hold for future files."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from ...base import files
from ...terms import patterns
from ...terms.patterns import Paths
from .model import FoundCommand
from .project import Package
from .tools import RUST, UNKNOWN, python_settings

_TYPE_CHECKERS = ("tsc", "vue-tsc", "mypy", "pyright", "basedpyright", "ty")
_DOCUMENTS = ("*.md", "*.rst", "LICENSE*")
_MENTIONS_DOCUMENTS = re.compile(r"\bdocs?\b|doctest.glob|\.(md|rst)\b")
_FUTURE_NAME = "\u2400"  # the name of a file or folder that does not exist yet
_MAX_TESTS = 500  # test files that are searched for the names of documents
_MAX_SIBLINGS = 8  # if a scope would name more folders than this with one parent, it names the parent


def scope_of(candidate: FoundCommand) -> tuple[str, ...]:
    """Return the patterns for the whole check, or none if its package has no file for the tool to judge."""
    package, tool = candidate.origin.package, candidate.tool
    without_suffix = [
        path for path in candidate.operands if "." not in posixpath.basename(path) and path in package.project.files
    ]
    if tool.suffixes and not without_suffix and not package.has_suffix(tool.suffixes):
        return ()
    if _is_suite(candidate):
        return _suite_scope(candidate)
    if tool is UNKNOWN:
        names_a_dot_folder = re.search(r"\s\.\w", candidate.command)
        if names_a_dot_folder:
            return (_everything_in(package.folder),)
        return _everything_in(package.folder), f"!{_anchored(package.folder, '.*/**')}"
    return (*_linter_scope(candidate), *(f"/{_escape(path)}" for path in without_suffix))


def _linter_scope(candidate: FoundCommand) -> list[str]:
    package, tool = candidate.origin.package, candidate.tool
    names = [f"*{suffix}" for suffix in tool.suffixes]
    if tool.language is RUST:
        names.append("Cargo.toml")
    if not package.folder:
        scope = names
    elif tool.name in _TYPE_CHECKERS and package.local_dependencies:
        # One pattern for each suffix in each dependency would be more than anyone can read.
        scope = [*whole_folders(folders_read_by(candidate)), "!*.md"]
    else:
        scope = [_anchored(package.folder, f"**/{name}") for name in names]
    if tool.kind == "tsc" and not package.folder:
        scope.append("!/.*/*.json")  # the settings of editors and hosts
    return scope


def _suite_scope(candidate: FoundCommand) -> tuple[str, ...]:
    """Return a suite's scope.

    Tests may read any file, so it leaves out only packages in other languages, and the documents that no test names.
    """
    package, suffixes = candidate.origin.package.owner, candidate.tool.suffixes
    scope = whole_folders(folders_read_by(candidate))
    if suffixes:
        scope += [f"!{_everything_in(other.folder)}" for other in package.subpackages if not other.has_suffix(suffixes)]
    scope.append(f"!{_anchored(package.folder, '.*/**')}")

    description = f"{candidate.origin.name} {candidate.command}"
    if candidate.tool.name == "pytest":
        description += f" {python_settings(package, 'pytest')}"
    if not _MENTIONS_DOCUMENTS.search(description):
        scope += [pattern for pattern in _without_documents(package) if pattern not in scope]
    return tuple(scope)


def _without_documents(package: Package) -> list[str]:
    """Return the patterns that exclude a package's documents, except those that a test names."""
    tests = "".join(map(package.text, package.test_files[:_MAX_TESTS]))
    unread = list(_DOCUMENTS)
    for folder in ("docs", "doc"):
        is_named_by_a_test = re.search(rf"""(["']|\./){folder}["'/]""", tests)
        is_worth_a_pattern = package.exists(folder) or not package.folder
        if is_worth_a_pattern and not is_named_by_a_test:
            unread.append(f"{folder}/**")
    scope = [f"!{_anchored(package.folder, glob)}" for glob in unread]
    for name in package.top_files:
        if any(fnmatchcase(name, glob) for glob in _DOCUMENTS) and name in tests:
            scope.append(_anchored(package.folder, _escape(name)))
    return scope


def _is_suite(candidate: FoundCommand) -> bool:
    return candidate.tool.tests or (candidate.tool is UNKNOWN and "test" in candidate.origin.name)


def folders_read_by(candidate: FoundCommand) -> tuple[str, ...]:
    """Return the folders that a suite or a type checker reads: its package, and those that the package depends on.

    A plain linter judges each file on its own, and gets none.
    """
    package = candidate.origin.package
    if _is_suite(candidate):
        package = package.owner
    elif candidate.tool is not UNKNOWN and candidate.tool.name not in _TYPE_CHECKERS:
        return ()
    return package.folder, *(dependency.folder for dependency in package.local_dependencies)


def whole_folders(folders: Iterable[str]) -> list[str]:
    """Return a short list of patterns that covers everything in these folders, and perhaps in their siblings."""
    folders = sorted(set(folders))
    children = Counter(map(posixpath.dirname, folders))
    kept: list[str] = []
    for folder in folders:
        parent = posixpath.dirname(folder)
        if children[parent] > _MAX_SIBLINGS:
            folder = parent
        if not any(files.under(folder, outer) for outer in kept):
            kept.append(folder)
    return [_everything_in(folder) for folder in kept]


def inputs_of(candidate: FoundCommand) -> tuple[str, ...]:
    """Return the tool's config files and the manifests, in its folder and above, since tools look upwards for them."""
    globs = f"{candidate.tool.configs} {candidate.tool.language.manifests}".split()
    inputs = []
    for package in candidate.origin.package.self_and_parents():
        for name in package.top_files:
            if any(fnmatchcase(name, glob) for glob in globs):
                inputs.append(_anchored(package.folder, _escape(name)))
    return tuple(inputs)


def matches(path: str, glob: str) -> bool:
    """Match a glob that may have braces, and whose `*` crosses folders."""
    if braces := re.search(r"\{([^{}]*)\}", glob):
        return any(matches(path, glob.replace(braces[0], option, 1)) for option in braces[1].split(","))
    return fnmatchcase(path, glob.replace("**/", "*"))


def is_named(path: str, operands: Sequence[str]) -> bool:
    """Say whether a tool that is given these paths and globs would come to this path."""
    return any(files.under(path, operand) or matches(path, operand) for operand in operands)


def patterns_for(
    is_wanted: Callable[[str], bool], paths: Sequence[str], hints: Sequence[str], suffixes: tuple[str, ...]
) -> tuple[str, ...]:
    """Turn a filter of files into patterns. If suffixes are given, only files with one of them are wanted.

    `hints` are the globs or regexes behind the filter. The filter is asked about an imaginary new file for each folder
    and each ending that they mention, from the general to the particular. Wherever the patterns so far give another
    answer, one is added. Last, any of the existing `paths` that still comes out wrong gets a pattern of its own.
    """

    def wants(path: str) -> bool:
        return path.endswith(suffixes or "") and is_wanted(path)

    wanted = set(filter(wants, paths))
    if not wanted:
        return ()
    mentions = re.findall(r"\w[\w.@/-]*|[._-][\w.@/-]+", " ".join(hints).replace("\\", ""))
    names = {name for mention in mentions for name in re.split(r"[./]", mention) if name}
    endings = {"", *suffixes, *(f".{name}" for name in names)}
    endings.update(mention for mention in mentions if "." in mention and "/" not in mention)
    shortest_first = sorted(endings, key=lambda ending: (len(ending), ending))

    scope: list[str] = []
    for prefix, folder in _places(mentions, names, paths):
        probes = {f"{folder}{_FUTURE_NAME}{ending}": ending for ending in shortest_first}
        _correct_scope(scope, prefix, probes, wants)
    covered = _covered(scope, paths)
    for path in paths:
        if (path in wanted) != (path in covered):
            scope.append(_negated_unless(f"/{_escape(path)}", path in wanted))
    return tuple(scope)


def _places(mentions: list[str], names: set[str], paths: Sequence[str]) -> list[tuple[str, str]]:
    """Return the places to ask about, each as the start of a pattern and a folder that such a pattern matches."""
    folders = {mention.strip("/") for mention in mentions} | set(map(posixpath.dirname, mentions))
    folders.update(folder for folder in map(posixpath.dirname, paths) if posixpath.basename(folder) in names)
    places = [("", "")]
    places += [(f"**/{name}/", f"{_FUTURE_NAME}/{name}/") for name in sorted(names)]
    for folder in sorted(folders):
        if {"", ".", ".."}.isdisjoint(folder.split("/")) and folder not in paths:
            places.append((f"/{_escape(folder)}/", f"{folder}/"))
    return places


def _correct_scope(scope: list[str], prefix: str, probes: dict[str, str], wants: Callable[[str], bool]) -> None:
    """Add patterns to the scope until it agrees with the filter about each of the `probes`.

    These are imaginary files in one place, each mapped to its ending. `prefix` starts a pattern for that place.
    """
    if _covered(scope, list(probes)) and not any(map(wants, probes)):
        scope.append(f"!{prefix}**")
    covered = _covered(scope, list(probes))
    for probe, ending in probes.items():
        if wants(probe) == (probe in covered):
            continue
        if not ending:
            glob = f"{prefix}**"
        elif prefix:
            glob = f"{prefix}**/*{ending}"
        else:
            glob = f"*{ending}"
        scope.append(_negated_unless(glob, wants(probe)))
        covered = _covered(scope, list(probes))


def _covered(scope: list[str], paths: Sequence[str]) -> set[str]:
    if not scope:
        return set()
    return set(Paths(paths).matching(patterns.compile_all(scope, ".")))


def _negated_unless(pattern: str, is_included: bool) -> str:
    if is_included:
        return pattern
    return f"!{pattern}"


def _everything_in(folder: str) -> str:
    if folder:
        return _anchored(folder, "**")
    return "**"


def _anchored(folder: str, pattern: str) -> str:
    return posixpath.join("/", _escape(folder), pattern)


def _escape(path: str) -> str:
    """Return a pattern for a path. `?` stands for a character that the terms do not accept in a pattern."""
    acceptable = re.sub(r"[*\\,;{\0-\x1f\ud800-\udfff]| $", "?", path)
    return re.sub(r"([][])", r"\\\1", acceptable)
