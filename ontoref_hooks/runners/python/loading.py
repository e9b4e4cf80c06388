"""Which test files load a module, by their imports."""

import posixpath
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from .sources import Sources, is_named_as_test

FAR = 6  # the distance of a file that loads a module only by an import that cannot be followed

_LOAD_NO_PROJECT_CODE = {*sys.stdlib_module_names, "pytest", "_pytest", ""}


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
        """Return each test file whose imports can be followed to a module, and through how many."""
        distances = self._distances([path])
        return {file: distances[file] for file in self._test_files if file in distances}

    def loaders(self, path: str) -> dict[str, int]:
        """Return each test file that may load a module, and its distance. Nothing loads a test file unasked."""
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
