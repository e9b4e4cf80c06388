"""A project's Python files: which hold tests, which import which, and where a name is used."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..model import Suite
from .outline import Block, outline

_TEST_NAME = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$")
_USUAL_PLACES = ("test*.py", "test*/**/*.py")
_TEST_FUNCTION = re.compile(r"def test_")
_IMPORT = re.compile(r"\n[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*|(?:\\\n|[^\n#])*)")
_QUOTED_MODULE = re.compile(r"[\"'](\w+(?:\.\w+)+)[\"':]")
_IMPORTS_BY_NAME = ("import_module(", "__import__(", "spec_from_file_location(")
_RUNS_ANYTHING = re.compile(r"(?:import|from) (?:subprocess|runpy|django|rest_framework)\b")


def read(root: Path, path: str) -> bytes | None:
    with suppress(OSError):
        return (root / path).read_bytes()
    return None


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


class Sources:
    def __init__(self, suite: Suite, also: Iterable[str] = ()) -> None:
        self.suite = suite
        self.root = suite.root
        self.also = also
        self.outlines: dict[str, list[Block]] = {}

    @cached_property
    def paths(self) -> list[str]:
        """A scope may hold the code alone, and its tests are then sought in the usual places."""
        paths = [path for path in self.suite.files if path.endswith(".py")]
        if not any(map(is_named_as_test, paths)):
            found = (file for pattern in _USUAL_PLACES for file in self.suite.folder.glob(pattern))
            paths += sorted(os.path.relpath(file, self.root) for file in found)
        return list(dict.fromkeys([*paths, *(path for path in self.also if path.endswith(".py"))]))

    @cached_property
    def data(self) -> dict[str, bytes]:
        return {path: data for path in self.paths if (data := read(self.root, path)) is not None}

    @cached_property
    def texts(self) -> dict[str, str]:
        return {path: decode(data) for path, data in self.data.items()}

    @cached_property
    def test_files(self) -> list[str]:
        return [
            path
            for path, text in self.texts.items()
            if (is_named_as_test(path) or _TEST_FUNCTION.search(text)) and not is_conftest(path)
        ]

    def blocks(self, path: str) -> list[Block]:
        if path not in self.outlines:
            self.outlines[path] = outline(self.texts.get(path, ""))
        return self.outlines[path]

    def mentioning(self, names: Iterable[str]) -> list[str]:
        pattern = whole_words(names := list(names))
        holders = (path for path, text in self.texts.items() if any(name in text for name in names))
        return [path for path in holders if pattern.search(self.texts[path])]

    def distances(self, changed: Iterable[str]) -> dict[str, int]:
        """Each file that loads one of the changed ones, and through how many imports."""
        found = dict.fromkeys(changed, 0)
        queue = list(found)
        for path in queue:
            for other in self._importers.get(path, ()):
                if other not in found:
                    found[other] = found[path] + 1
                    queue.append(other)
        if set(queue) - set(self.test_files):
            far = max(found.values()) + 1
            found |= {p: far for p in self.test_files if p not in found and _RUNS_ANYTHING.search(self.texts[p])}
        return found

    @cached_property
    def _importers(self) -> dict[str, set[str]]:
        modules = defaultdict(list)  # under each ending of its dotted path, as the import roots are not known
        for path in self.paths:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                if start == 0 or "/".join([*parts[:start], "__init__.py"]) not in self.data:
                    modules[".".join(parts[start:])].append(path)
        importers = defaultdict(set)
        for path, text in self.texts.items():
            for name in set(_imported(path, text)):
                while name:
                    for module in modules.get(name, ()):
                        importers[module].add(path)
                    name = name.rpartition(".")[0]
            folder = posixpath.dirname(path)
            if any(call in text for call in _IMPORTS_BY_NAME):
                for module in self._under(folder, self.paths):
                    importers[module].add(path)
        for path in self.paths:
            if is_conftest(path) or path.endswith("/__init__.py"):
                importers[path].update(self._under(posixpath.dirname(path), self.test_files))
        return importers

    @staticmethod
    def _under(folder: str, paths: list[str]) -> list[str]:
        return [path for path in paths if not folder or path.startswith(folder + "/")]


def is_named_as_test(path: str) -> bool:
    return bool(_TEST_NAME.search(path))


def is_conftest(path: str) -> bool:
    return posixpath.basename(path) == "conftest.py"


def whole_words(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, names)) or '(?!)'})\b")


def _imported(path: str, text: str) -> Iterator[str]:
    for module, names in _IMPORT.findall("\n" + text):
        if dots := len(module) - len(module.lstrip(".")):
            module = ".".join(filter(None, [*path.split("/")[:-dots], module[dots:]]))
        yield module
        yield from (f"{module}.{name}".lstrip(".") for name in re.findall(r"[\w.]+", names))
    yield from _QUOTED_MODULE.findall(text)
