"""A project's Python files: which hold tests, what they import, and where a name is used.

Thousands of files cannot be parsed while a turn waits, so this module reads them with regular expressions. They may
find more than is there, which only makes more tests run.
"""

import os
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from ...base import clock, files
from ...suites import database
from ...suites.model import Suite

_TEST_NAME = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$")
_USUAL_PLACES = ("test*.py", "test*/**/*.py")
_IMPORT = re.compile(
    r"""[\n;:>][ \t]*+
    (?: from[ \t]*(?P<module>[\w.]+)[ \t]*import[ \t]*(?P<names>\((?:[^)\#]|\#[^\n]*)*+|[^\n\#;]*)
      | import[ \t]+(?P<modules>[\w.]+(?:[ \t]+as[ \t]+\w+)?(?:[ \t]*,[ \t]*[\w.]+(?:[ \t]+as[ \t]+\w+)?)*)
        (?=[ \t]*[\n\#;"'])
    )""",
    re.VERBOSE,
)
_QUOTED_MODULE = re.compile(r"[\"']([A-Za-z_]\w*(?:\.\w+)+)[\"':]")
_WAYS_TO_LOAD_ANYTHING = (
    "import_module",
    "__import__",
    "importlib.util",
    "importlib.machinery",
    "spec_from_",
    "pkgutil",
    "entry_points",
    "runpy",
    "exec(",
    "pickle.load",
    "sys.modules",
    "subprocess",
    "os.system",
    "os.popen",
    "os.exec",
    "os.spawn",
    "dictConfig",
    "pytest_plugins",
    "pytester",
    "importorskip",
)
_DEFINITION = re.compile(r"\n([ \t]*+)(?:@|(?:async[ \t]+)?(def|class)[ \t]+(\w+))")
FAR = 6  # the distance of a file that loads a module only by an import that cannot be followed

_LOAD_NO_PROJECT_CODE = {*sys.stdlib_module_names, "pytest", "_pytest", ""}


class SourceSummary(Struct, array_like=True):
    """What is kept of a file from one turn to the next."""

    stamp: str
    imports: list[str]  # dotted names, some of which are names within modules
    quoted: list[str]  # strings that may name a module, as for `mock.patch`
    loads_anything: bool  # it imports by a computed name, or starts a process
    defines_tests: bool


_SUMMARIES = database.RecordTable("python files", dict[bytes, SourceSummary])


class Sources:
    """The Python files of a suite and of `extra_paths`. Each is read at most once, and only if it is needed."""

    def __init__(self, suite: Suite, extra_paths: Iterable[str] = ()) -> None:
        self.suite = suite
        self._extra_paths = extra_paths
        self._texts: dict[str, str] = {}

    @cached_property
    def paths(self) -> list[str]:
        """The paths of the files. If the check's scope holds no tests, those in the usual places are added."""
        paths = [path for path in self.suite.files if path.endswith(".py")]
        if not any(map(is_named_as_test, paths)):
            found = (file for pattern in _USUAL_PLACES for file in self.suite.folder.glob(pattern))
            paths += sorted(os.path.relpath(file, self.suite.root) for file in found)
        paths += (path for path in self._extra_paths if path.endswith(".py"))
        return list(dict.fromkeys(paths))

    @cached_property
    def summaries(self) -> dict[str, SourceSummary]:
        """The summary of each file that exists. Only those that have changed since the last time are read."""
        root = str(self.suite.root)
        kept = database.read(self.suite.record, lambda db: _SUMMARIES.get(db, root)) or {}
        summaries = {}
        new = {}
        try:
            for path in self.paths:
                stamp = files.stamp(f"{root}/{path}")
                if not stamp:  # the file does not exist
                    continue
                summary = kept.get(os.fsencode(path))
                if summary is None or summary.stamp != stamp:
                    self.suite.deadline.check()
                    summary = new[os.fsencode(path)] = self._summarise(path, stamp)
                summaries[path] = summary
        finally:
            if new:  # what has been read by the deadline need not be read again
                database.write(self.suite.record, lambda db: _SUMMARIES.put(db, root, kept | new))
        return summaries

    def _summarise(self, path: str, stamp: str) -> SourceSummary:
        if not files.settled(stamp, clock.now_ns()):
            stamp = ""  # The file is so new that another write could leave the same stamp, so it will be read again.
        text = self.text(path)
        return SourceSummary(
            stamp=stamp,
            imports=sorted(set(_imports(path, text))),
            quoted=sorted(set(_QUOTED_MODULE.findall(text))),
            loads_anything="\0" in text or any(way in text for way in _WAYS_TO_LOAD_ANYTHING),
            defines_tests="def test_" in text,
        )

    @cached_property
    def test_files(self) -> list[str]:
        """The files that are named as tests are, or that define one."""
        holders = (path for path, summary in self.summaries.items() if summary.defines_tests or is_named_as_test(path))
        return [path for path in holders if not is_conftest(path)]

    def data(self, path: str) -> bytes | None:
        """Return the bytes of a file; or None if there is no such file."""
        location = f"{self.suite.root}/{path}"
        if not os.path.isfile(location):
            return None
        try:
            with open(location, "rb") as file:
                return file.read()
        except OSError:
            return None

    def text(self, path: str) -> str:
        if path not in self._texts:
            text = (self.data(path) or b"").decode("utf-8-sig", "replace")
            self._texts[path] = text.replace("\r\n", "\n").replace("\r", "\n")
        return self._texts[path]

    def mentioning(self, names: Collection[str], paths: Iterable[str]) -> list[str]:
        """Return those of the files that have any of the names as a whole word."""
        self.suite.deadline.check()
        pattern = whole_words(names)
        likely = (path for path in paths if any(name in self.text(path) for name in names))
        return [path for path in likely if pattern.search(self.text(path))]

    def functions(self, path: str) -> dict[str, str]:
        """Return the text of each outermost function, with its decorators, by its qualified name."""
        text = "\n" + self.text(path)
        found: dict[str, str] = {}
        definitions = [*_definitions(text), (len(text), "")]
        for (start, name), (end, _) in pairwise(definitions):
            if name:
                found[name] = found.get(name, "") + text[start:end]
        return found


def is_named_as_test(path: str) -> bool:
    return bool(_TEST_NAME.search(path))


def is_conftest(path: str) -> bool:
    return posixpath.basename(path) == "conftest.py"


def whole_words(names: Iterable[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, names)) or "(?!)"  # with no names, it matches nothing
    return re.compile(rf"\b(?:{choices})\b")


def _imports(path: str, text: str) -> Iterator[str]:
    """Yield the dotted names that a file imports. A relative import is spelt out from the suite's root."""
    for found in _IMPORT.finditer("\n" + text.replace("\\\n", " ") + "\n"):
        if found["modules"]:
            yield from (part.split()[0] for part in found["modules"].split(","))
            continue
        module = found["module"]
        dots = len(module) - len(module.lstrip("."))
        if dots:
            package = path.split("/")[:-dots]
            module = ".".join([*package, module[dots:]]).strip(".")
        module = module.encode(errors="replace").decode()
        yield module
        yield from (f"{module}.{name}".lstrip(".") for name in re.findall(r"\w+", found["names"]))


def _definitions(text: str) -> Iterator[tuple[int, str]]:
    """Yield where each outermost function starts, with its qualified name; and where each class does, with none."""
    classes: list[tuple[int, str]] = []
    function_indent = None
    decorated_from = None
    for found in _DEFINITION.finditer(text):
        indent, kind, name = len(found[1]), found[2], found[3]
        if function_indent is not None and indent > function_indent:
            continue
        function_indent = None
        if decorated_from is None:
            decorated_from = found.start()
        if not kind:  # a decorator
            continue
        start, decorated_from = decorated_from, None
        classes = [(class_indent, class_name) for class_indent, class_name in classes if class_indent < indent]
        if kind == "class":
            classes.append((indent, name))
            yield start, ""
        else:
            function_indent = indent
            yield start, ".".join([*(class_name for _, class_name in classes), name])


# Which test files load a module


class ImportGraph:
    """The imports between a suite's files. A file that has been deleted is still found under its name."""

    def __init__(self, sources: Sources, test_files: Collection[str]) -> None:
        self._test_files = test_files
        self._importers: dict[str, set[str]] = defaultdict(set)
        self._modules = _modules_by_name(sources)
        followable = _LOAD_NO_PROJECT_CODE | {name.partition(".")[0] for name in self._modules}
        users_by_name = defaultdict(list)
        opaque = []
        for path, summary in sources.summaries.items():
            for name in (*summary.imports, *summary.quoted):
                users_by_name[name].append(path)
            # Another package may load any module of the project by its name, as Django does those in its settings.
            if summary.loads_anything or not all(name.partition(".")[0] in followable for name in summary.imports):
                opaque.append(path)
        for name, users in users_by_name.items():
            for module in self._loaded_by(name):
                self._importers[module].update(users)
        self._add_enclosing_files(set(sources.paths))
        not_python = [file for file in test_files if not file.endswith(".py")]
        self._may_load_anything = self._distances([*opaque, *not_python]).keys() & test_files

    def importers(self, path: str) -> dict[str, int]:
        """Return each test file whose imports can be followed to a module, and how many imports that takes."""
        distances = self._distances([path])
        return {file: distances[file] for file in self._test_files if file in distances}

    def loaders(self, path: str) -> dict[str, int]:
        """Return each test file that may load a module, and its distance.

        An import that cannot be followed may lead to any module, but it is not taken to lead to a test file.
        """
        if is_named_as_test(path):
            return self.importers(path)
        return dict.fromkeys(self._may_load_anything, FAR) | self.importers(path)

    def all_loaders(self, paths: Collection[str]) -> set[str]:
        """Return the test files that may load any of the modules."""
        found = self._distances(paths).keys() & self._test_files
        if all(map(is_named_as_test, paths)):
            return found
        return found | self._may_load_anything

    def direct_loaders(self, paths: Collection[str]) -> list[str]:
        """Return the test files that are among these modules, or that import one themselves."""
        near = set(paths).union(*(self._importers.get(path, ()) for path in paths))
        return [file for file in self._test_files if file in near]

    def _loaded_by(self, name: str) -> Iterator[str]:
        """Yield the files that importing a dotted name may run: its module, and each package above that."""
        while name:
            yield from self._modules.get(name, ())
            name = name.rpartition(".")[0]

    def _add_enclosing_files(self, paths: set[str]) -> None:
        """Note that a test file also loads each `conftest.py` and each package in the folders above it."""
        for file in self._test_files:
            folder = file
            while folder:
                folder = posixpath.dirname(folder).rstrip("/")
                for name in ("conftest.py", "__init__.py"):
                    if posixpath.join(folder, name) in paths:
                        self._importers[posixpath.join(folder, name)].add(file)

    def _distances(self, paths: Iterable[str]) -> dict[str, int]:
        """Return each file whose imports lead to one of these, and how many imports that takes."""
        distances = dict.fromkeys(paths, 0)
        queue = list(distances)
        for path in queue:
            for importer in self._importers.get(path, ()):
                if importer not in distances:
                    distances[importer] = distances[path] + 1
                    queue.append(importer)
        return distances


def _modules_by_name(sources: Sources) -> dict[str, list[str]]:
    """Return the files under each dotted name. Any folder that is not a package may be on the import path."""
    modules = defaultdict(list)
    for path in sources.paths:
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            if start == 0 or "/".join([*parts[:start], "__init__.py"]) not in sources.summaries:
                modules[".".join(parts[start:])].append(path)
    return dict(modules)
