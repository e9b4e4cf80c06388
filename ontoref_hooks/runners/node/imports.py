"""Reads which files a test imports, without running anything and without the runner's config.

Where an import could mean several files it is taken to mean all of them. Where it cannot be followed at all, the file
is marked as one that may lead anywhere.
"""

import json
import os
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from ...suites.model import Suite

_CODE = re.compile(r"(\.d)?\.([cm]?[jt]sx?|vue|svelte|astro)$")
_CONFIG = re.compile(r"(^|/)([^/]*[.-](config|workspace|preset)(\.[\w-]+)?|\.\w+rc)\.[cm]?[jt]s$")
_RUNNER_CONFIG = re.compile(r"(^|/)\.?(jest|vite|babel|swc)[^/]*$|(^|/)package\.json$")
_IMPORT = re.compile(
    r"""(?:from|import|(?:import|require|[mM]ock|[aA]ctual)\s*(?:<[^\n]*>)?\(|<reference\s+path=|src=)"""
    r"""\s*(?:/\*.*?\*/\s*)?(["'`])([^"'`\s$]+)\1"""
)
_COMPUTED_IMPORT = re.compile(
    r"""(?:import|require(?:Actual)?)\s*\((?!\s*(["'`])[^"'`$]*\1\s*[,)])|import\.meta\.glob|require\.context"""
)
_STRING = re.compile(r"""["'`]([^"'`\s]+)["'`]""")
_AUTOMATIC_IMPORTS = re.compile(r"auto-import|unplugin-vue-components|nuxt")
# Through these a test can use a file of the project without importing it.
_REACHES_ANY_FILE = re.compile(
    "child_process|cluster|fs|module|vm|worker_threads"
    "|cross-spawn|execa|fast-glob|fs-extra|glob|globby|graceful-fs|shelljs|tinyexec|tinyglobby|zx"
)
_BUILT_IN = re.compile(
    "assert|async_hooks|buffer|console|constants|crypto|dgram|diagnostics_channel|dns|events|http|http2|https"
    "|net|os|path|perf_hooks|process|querystring|readline|stream|string_decoder|timers|tls|tty|url|util|v8|zlib"
)
_MOST_BYTES = 2_000_000


def is_code(path: str) -> bool:
    return _CODE.search(path) is not None


def is_config(path: str) -> bool:
    """Tell whether a script has a name by which a tool finds it, such as jest.config.js or .babelrc.js."""
    return _CONFIG.search(path) is not None


def text_of(file: Path) -> str:
    """Return a file's text, or an empty string if it cannot be read."""
    try:
        if not file.is_file():
            return ""
        with file.open("rb") as stream:
            return stream.read(_MOST_BYTES).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""


def stem(path: str) -> str:
    """Return what is the same for all the files that one import might mean: a.js, a.ts, a.d.ts and a/index.ts."""
    return re.sub(r"(^|/)index$", "", _CODE.sub("", path.removesuffix(".json")))


class Imports(Struct):
    """What one file imports."""

    files: set[str] = set()
    may_lead_anywhere: bool = False  # one of them cannot be followed


class Graph:
    """The imports among a suite's files. It reads a file only when a question leads to it."""

    def __init__(self, suite: Suite, more_files: Iterable[str]) -> None:
        self._suite = suite
        self._files = list(dict.fromkeys([*suite.files, *more_files]))
        self._imports: dict[str, Imports] = {}
        self._importers: dict[str, set[str]] = defaultdict(set)
        self._installed: dict[tuple[str, str], bool] = {}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_last_name: dict[str, list[str]] = defaultdict(list)
        for file in self._files:
            self._by_stem[stem(file)].append(file)
        for each in self._by_stem:
            self._by_last_name[posixpath.basename(each)].append(each)

    def closure(self, starts: Iterable[str]) -> set[str]:
        """Return these files and all that their imports lead to."""
        found = set(starts)
        waiting = list(found)
        while waiting:
            new = self.imports_of(waiting.pop()).files - found
            found |= new
            waiting += new
        return found

    def distances_to(self, ends: Collection[str]) -> dict[str, int]:
        """Return how many imports lie between each file and the nearest of `ends`, among the files read so far."""
        distances = dict.fromkeys(ends, 0)
        waiting = deque(ends)
        while waiting:
            file = waiting.popleft()
            for importer in self._importers[file] - distances.keys():
                distances[importer] = distances[file] + 1
                waiting.append(importer)
        return distances

    def namesakes(self, file: str) -> list[str]:
        """Return the files that an import of this one might mean instead."""
        return [other for other in self._by_stem.get(stem(file), []) if other != file]

    def leading_anywhere(self) -> set[str]:
        """Return those of the files read so far from which imports lead to one that cannot be followed."""
        return set(self.distances_to([file for file, imports in self._imports.items() if imports.may_lead_anywhere]))

    @cached_property
    def named_in_config(self) -> set[str]:
        """The scripts that the runner's config names, such as setup files and the targets of aliases."""
        named: set[str] = set()
        for file, text in self._config_texts.items():
            for string in _STRING.findall(text):
                named.update(self._by_path(posixpath.dirname(file), string.replace("<rootDir>", ".")))
        return set(filter(is_code, named))

    @cached_property
    def has_automatic_imports(self) -> bool:
        """Whether a plugin adds imports that the text of the sources does not show."""
        return any(_AUTOMATIC_IMPORTS.search(text) for text in self._config_texts.values())

    @cached_property
    def _config_texts(self) -> dict[str, str]:
        texts = {}
        for file in filter(_RUNNER_CONFIG.search, self._files):
            if posixpath.basename(file) == "package.json":
                texts[file] = json.dumps(self._manifest(file).get("jest"))
            else:
                texts[file] = text_of(self._suite.root / file)
        return texts

    @cached_property
    def _packages(self) -> dict[str, str]:
        """The folder of each of the project's own packages, by its name."""
        manifests = [file for file in self._files if posixpath.basename(file) == "package.json"]
        return {str(self._manifest(file).get("name")): posixpath.dirname(file) for file in manifests}

    def _manifest(self, file: str) -> dict[str, object]:
        try:
            return dict(json.loads(text_of(self._suite.root / file)))
        except (ValueError, TypeError):
            return {}

    def imports_of(self, file: str) -> Imports:
        """Return what a file imports itself."""
        if file not in self._imports:
            self._imports[file] = self._read(file)
            for imported in self._imports[file].files:
                self._importers[imported].add(file)
        return self._imports[file]

    def _read(self, file: str) -> Imports:
        if file.endswith("/"):
            return Imports(set(self._sources_in(file)))
        if not is_code(file):
            return Imports()
        self._suite.deadline.check()
        text = text_of(self._suite.root / file)
        imports = Imports(may_lead_anywhere=_COMPUTED_IMPORT.search(text) is not None)
        for specifier in {found[2] for found in _IMPORT.finditer(text)}:
            files = self._resolve(posixpath.dirname(file), specifier.partition("?")[0])
            if files is None:
                imports.may_lead_anywhere = True
            else:
                imports.files.update(files)
        return imports

    def _resolve(self, folder: str, specifier: str) -> list[str] | None:
        """Return the files that an import may mean, or None if it may mean any.

        One of the project's own packages is returned as its folder with a slash, which stands for all of its files.
        """
        if specifier.startswith("."):
            return self._by_path(folder, specifier) or None
        parts = specifier.removeprefix("node:").split("/")
        package = "/".join(parts[:2]) if specifier.startswith("@") else parts[0]
        if _REACHES_ANY_FILE.fullmatch(package):
            return None
        if package in self._packages:
            return [f"{self._packages[package]}/"]
        if _BUILT_IN.fullmatch(package) or specifier.startswith("node:"):
            return []
        # An alias may take the name of an installed package, as `lib/date` or `config` can.
        if self._is_installed(folder, package):
            return self._by_ending(parts)
        return self._by_ending(parts) or self._by_ending(parts[1:]) or None

    def _by_path(self, folder: str, path: str) -> list[str]:
        """Return the files that a relative import in a folder may mean."""
        target = posixpath.normpath(posixpath.join(folder, path))
        return self._by_stem.get(stem(target).removesuffix("."), [])

    def _by_ending(self, parts: list[str]) -> list[str]:
        """Return the files whose paths end with these parts, which is where an alias may point."""
        ending = stem("/".join(parts))
        stems = self._by_last_name.get(posixpath.basename(ending), [])
        return [file for each in stems if f"/{each}".endswith(f"/{ending}") for file in self._by_stem[each]]

    def _sources_in(self, package: str) -> Iterator[str]:
        prefix = package.removeprefix("/")  # the package at the root is "/"
        return (file for file in self._files if file.startswith(prefix))

    def _is_installed(self, folder: str, package: str) -> bool:
        if (folder, package) not in self._installed:
            is_here = os.path.isdir(os.path.join(self._suite.root, folder, "node_modules", package))
            is_above = bool(folder) and self._is_installed(posixpath.dirname(folder), package)
            self._installed[folder, package] = bool(package) and (is_here or is_above)
        return self._installed[folder, package]
