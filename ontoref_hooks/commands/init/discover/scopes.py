"""The files whose change makes a check due, as gitignore patterns from the root."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from posixpath import splitext

from .project import Package
from .scripts import local_dependencies
from .tools import ANY, GO, JS, PYTHON, RUST, Language, Tool

PROSE = (".md", ".rst", ".adoc")
NO_CODE = ("*.md", "*.rst", "LICENSE*", "/docs/**", "/.*/**")
TEST_FOLDERS = ("test", "tests", "__tests__", "spec", "testdata", "fixtures")


def scope_of(package: Package, tool: Tool, language: Language) -> tuple[str, ...]:
    """Empty if the package has no file for the tool to judge."""
    if language is ANY:
        return (_under(package.folder, "**"), *(f"!{pattern}" for pattern in NO_CODE))
    suffixes = [f".{suffix}" for suffix in f"{language.suffixes} {tool.also}".split()]
    own = _by_suffix(package, suffixes)
    if not own:
        return ()
    follows_imports = tool.tests or tool.name in ("tsc", "vue-tsc", "mypy", "pyright")
    borrowed = [p for other in local_dependencies(package) if follows_imports for p in _by_suffix(other, suffixes)]
    data = _data_beside(package, tuple(suffixes)) if tool.tests else []
    members = [_anywhere(package.folder, "Cargo.toml")] if language is RUST else []
    return tuple(dict.fromkeys([*own, *borrowed, *members, *data]))


def inputs_of(package: Package, tool: Tool, language: Language, source: str) -> tuple[str, ...]:
    """Tools look upwards for their settings, and a workspace keeps its lock file at the top."""
    languages = (PYTHON, JS, RUST, GO) if language is ANY else (language,)
    globs = " ".join([tool.configs, *(each.manifests for each in languages)]).split()
    paths = [
        folder.path(name)
        for folder in package.lineage()
        for name in folder.top_files
        if any(fnmatchcase(name, glob) for glob in globs)
    ]
    if source in package.project.files:
        paths.append(source)
    return tuple(f"/{_escape(path)}" for path in dict.fromkeys(paths))


def covering(chosen: Collection[str], files: Sequence[str]) -> tuple[str, ...]:
    """Few patterns that match the chosen files and no others, and take in their future neighbours."""
    if len(chosen) == len(files):
        return ("**",) if chosen else ()
    kinds = defaultdict(list)
    for path in files:
        kinds[splitext(path)[1]].append(path)
    return tuple(pattern for suffix, paths in kinds.items() for pattern in _cover("", suffix, paths, chosen))


def _cover(folder: str, suffix: str, paths: list[str], chosen: Collection[str]) -> Iterator[str]:
    if not any(path in chosen for path in paths):
        return
    if suffix and all(path in chosen for path in paths):
        yield _anywhere(folder, f"*{_escape(suffix)}")
        return
    depth = folder.count("/") + 2 if folder else 1
    children = defaultdict(list)
    for path in paths:
        children["/".join(path.split("/")[:depth])].append(path)
    for child, below in children.items():
        if below != [child]:
            yield from _cover(child, suffix, below, chosen)
        elif child in chosen:
            yield f"/{_escape(child)}"


def _by_suffix(package: Package, suffixes: list[str]) -> list[str]:
    present = {splitext(name)[1] for name in package.files}
    return [_anywhere(package.folder, f"*{suffix}") for suffix in suffixes if suffix in present]


def _data_beside(package: Package, suffixes: tuple[str, ...]) -> list[str]:
    """Templates, schemas and fixtures: the folders that hold code or tests, without their prose."""
    tops = defaultdict(list)
    for name in package.own_files:
        if "/" in name:
            tops[name.partition("/")[0]].append(name)
    patterns = []
    for top, names in tops.items():
        has_code = any(name.endswith(suffixes) for name in names)
        has_data = not all(name.endswith(suffixes + PROSE) for name in names)
        if top in TEST_FOLDERS:
            patterns.append(_under(package.path(top), "**"))
        elif has_code and has_data and not re.match(r"\.|docs?$|examples?$", top):
            prose = [suffix for suffix in PROSE if any(name.endswith(suffix) for name in names)]
            patterns += [_under(package.path(top), "**"), *(f"!{_anywhere(package.path(top), f'*{s}')}" for s in prose)]
    return patterns


def _under(folder: str, pattern: str) -> str:
    return f"/{_escape(folder)}/{pattern}" if folder else pattern


def _anywhere(folder: str, pattern: str) -> str:
    return _under(folder, f"**/{pattern}") if folder else pattern


def _escape(path: str) -> str:
    return re.sub(r"([][*?\\])", r"\\\1", path)
