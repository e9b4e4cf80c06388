"""What pytest and unittest have in common: which tests a change to a Python project reaches.

A changed module reaches every test file that may load it. That is narrowed to the tests that entered the changed
functions only if nothing but their bodies changed, and only for tests whose record can be trusted. Any other file
reaches every test. Within what is reached, the record and the imports give the odds.
"""

import math
import posixpath
from abc import ABC
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from ...suites.model import Candidate, Edit, Suite
from ...suites.record import UNSEEN, Keys, Record, RecordEntry, key, unpack
from ...suites.runner import Runner
from . import callers, syntax
from .callers import ProjectFunction
from .sources import FAR, ImportGraph, Sources, is_conftest, is_named_as_test
from .syntax import ModuleChange

# The odds that a test fails, by what is known of it.
_IS_CHANGED = 1000.0  # the test itself was edited
_ENTERED = 1.0  # it entered a changed function, or opened a changed file
_USES = 0.3  # it uses a changed name, or listed a folder in which a file has changed
_NEAR = 0.1  # it entered the changed module, or there is no telling what it enters
_STALE = 0.03  # it did not enter the change when it was recorded, but may go elsewhere now
_LOADS = 0.01  # it loads the changed module, and no more
_UNLIKELY = 0.002  # it was skipped when it last ran

_OTHER_PARAMETERS_DIVISOR = 10  # a reached test is this many times as likely to fail as its other parameters are
_CLASS_NAME_WEIGHT = 0.7  # in ranking, where the name of a changed function or variable has a weight of 1
_MOST_FILE_NAMES = 20  # how many names of changed files are looked for in the sources


class PythonRunner(Runner, ABC):
    """A runner of Python tests. A subclass starts them; this class reads their source."""

    loads_files_first = True

    def test_files(self, suite: Suite) -> list[str]:
        return Sources(suite).test_files

    def reached(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[Candidate]:
        selection = Selection(suite, edits, record)
        candidates = list(selection.candidates())
        # A test is chosen with all of its parameters, and those that are known to be reached come first.
        definitions = [
            Candidate(self.definition(each.target), each.odds / _OTHER_PARAMETERS_DIVISOR)
            for each in candidates
            if each.target.endswith("]")
        ]
        return candidates + definitions

    def outline(self, path: str, text: bytes) -> Mapping[int, int]:
        module = syntax.parse(text) if path.endswith(".py") else None
        if module is None:
            return {}
        return syntax.checksums(path, module)

    def test_texts(self, suite: Suite, file: str) -> Mapping[str, str]:
        if not file.endswith(".py"):
            return {}
        functions = Sources(suite).functions(file)
        return {_id(file, name): text for name, text in functions.items() if name.rpartition(".")[2].startswith("test")}

    def changed_names(self, suite: Suite, edits: Sequence[Edit]) -> Mapping[str, float]:
        sources = Sources(suite, [edit.path for edit in edits])
        names: dict[str, float] = {}
        for change in _module_changes(sources, edits):
            functions = [function.name.rpartition(".") for function in change.functions]
            names |= dict.fromkeys([*change.classes, *(owner for owner, _, _ in functions)], _CLASS_NAME_WEIGHT)
            names |= dict.fromkeys([*change.names, *(name for _, _, name in functions)], 1.0)
        return names

    def untested(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[tuple[str, str]]:
        return Selection(suite, edits, record).untested()


class Selection:
    """The tests that some edits reach."""

    def __init__(self, suite: Suite, edits: Sequence[Edit], record: Record) -> None:
        self._edits = edits
        self._record = record
        self._sources = Sources(suite, [*(edit.path for edit in edits), *record.entries])
        self._startup = set(unpack(record.startup_reach))  # empty until a run has been recorded
        self._changes = _module_changes(self._sources, edits)
        self._test_files = dict.fromkeys([*self._sources.test_files, *record.entries])
        self._entries = record.all_entries()

    @cached_property
    def _graph(self) -> ImportGraph:
        return ImportGraph(self._sources, self._test_files)

    def candidates(self) -> Iterator[Candidate]:
        """Yield each target that is reached, perhaps several times with different odds."""
        others = [edit for edit in self._edits if not edit.path.endswith(".py")]
        changes_an_input = any(edit.is_input and not is_conftest(edit.path) for edit in self._edits)
        if others or changes_an_input:
            yield from self._in_loading_files(dict.fromkeys(self._test_files, FAR), usual_odds=0, may_narrow=False)
        if others:
            yield from self._for_other_files(others)
        if self._changes:
            yield from self._for_modules()

    def untested(self) -> list[tuple[str, str]]:
        """Return the path and name of each changed function that the record shows no test to have entered."""
        found = []
        for change in self._changes:
            if is_named_as_test(change.path) or is_conftest(change.path) or not self._is_all_on_record(change):
                continue
            used = self._startup | self._reach_of(self._tests_using({key(change.path)}))
            functions = (function for function in change.present_functions if not function.is_test)
            found += [(change.path, each.name) for each in functions if used.isdisjoint(each.reach_keys(change.path))]
        return found

    def _is_all_on_record(self, change: ModuleChange) -> bool:
        """Tell whether the record shows everything that the tests which load a module enter, when they run."""
        if not self._startup or self._tests_using({UNSEEN}):
            return False
        for file in self._loaders(change):
            entries = self._record.entries.get(file)
            if entries is None or any(_has_unknown_reach(entry) and not entry.was_skipped for entry in entries):
                return False
        return True

    def _for_modules(self) -> Iterator[Candidate]:
        """Yield the tests that the changed modules reach.

        A *narrow* change reaches only the tests that entered it, and those whose reach is not known. A *wide* change
        reaches every test file that may load its module.
        """
        paths = {change.path for change in self._changes}
        entering = self._tests_using({each for change in self._changes for each in _function_keys(change)})
        yield from _candidates(entering, _ENTERED)
        if not all(map(is_named_as_test, paths)):
            yield from _candidates(self._tests_using({UNSEEN}), _LOADS)

        narrow = [change for change in self._changes if self._may_narrow(change)]
        if narrow and entering:
            functions = [function for change in narrow for function in _changed_functions(change)]
            caches = callers.caches_of(self._sources, functions, self._reach_of(entering))
            yield from _candidates(self._tests_using(caches.keys), _LOADS)
            if caches.has_untraceable:
                narrow = []
        narrow_paths = {change.path for change in narrow}
        wide = [change for change in self._changes if change.path not in narrow_paths]

        for change in self._changes:
            yield from self._own_tests(change)
        usual_odds = self._odds_of_entering(entering)
        loaders_of_narrow = self._nearest_loaders(narrow)
        yield from self._in_loading_files(self._nearest_loaders(wide), usual_odds, may_narrow=False)
        yield from self._in_loading_files(loaders_of_narrow, usual_odds, may_narrow=True)
        yield from self._users_of(wide)
        if not entering:
            yield from self._quickest_test(loaders_of_narrow)

    def _nearest_loaders(self, changes: Sequence[ModuleChange]) -> dict[str, int]:
        """Return the test files that may load any of the changed modules, and how far they are from the nearest."""
        nearest: dict[str, int] = {}
        for change in changes:
            self._sources.suite.deadline.check()
            for file, distance in self._loaders(change).items():
                nearest[file] = min(distance, nearest.get(file, distance))
        return nearest

    def _odds_of_entering(self, entering: Collection[RecordEntry]) -> float:
        """Return the odds for a test with no reach on record, going by how many of the others entered the change.

        Otherwise the few tests that are on record would crowd out all others, whenever a busy function is changed.
        """
        on_record = sum(entry.reach is not None for entry in self._entries)
        return _ENTERED * math.sqrt(len(entering) / max(on_record, 1))

    def _may_narrow(self, change: ModuleChange) -> bool:
        """Tell whether a change reaches only the tests that entered it.

        What ran at start-up counts for every test, though none of them entered it.
        """
        return change.is_within_bodies and bool(self._startup) and self._startup.isdisjoint(_function_keys(change))

    def _loaders(self, change: ModuleChange) -> dict[str, int]:
        """Return the test files that may load a changed module, and how far from it they are."""
        loaders = self._graph.loaders(change.path)
        is_known_unused = bool(self._startup) and key(change.path) not in self._startup and not change.comes_or_goes
        if is_named_as_test(change.path) or is_conftest(change.path) or is_known_unused:
            return loaders
        is_listed_at_startup = change.comes_or_goes and not self._startup.isdisjoint(_folder_keys(change.path))
        if is_listed_at_startup or not self._graph.importers(change.path):
            # The runner itself may load it, as it does a plugin, the settings or a migration.
            return dict.fromkeys(self._test_files, FAR) | loaders
        return loaders

    def _own_tests(self, change: ModuleChange) -> Iterator[Candidate]:
        """Yield the changed tests in a module, and the module itself if it has doctests that may not be on record."""
        if change.path in self._test_files:
            tests = (function for function in change.present_functions if function.is_test)
            yield from (Candidate(_id(change.path, test.name), _IS_CHANGED) for test in tests)
            if not change.is_within_bodies:
                yield Candidate(change.path, _ENTERED)
        elif ">>>" in self._sources.text(change.path):
            doctests_are_on_record = change.is_within_bodies and bool(self._startup)
            if not doctests_are_on_record:
                yield Candidate(change.path, _LOADS)

    def _in_loading_files(
        self, distances: Mapping[str, int], usual_odds: float, *, may_narrow: bool
    ) -> Iterator[Candidate]:
        """Yield the test files that load a change, and the tests in them whose reach is not known.

        With `may_narrow`, a file is not yielded whole if the record still lists all of its tests.
        """
        for file, distance in distances.items():
            closeness = 1 / (1 + min(distance, FAR)) ** 0.5
            unrecorded_odds = max(_NEAR, usual_odds) * closeness
            entries = self._record.entries.get(file)
            if entries is None:
                yield Candidate(file, unrecorded_odds)
                continue
            if not may_narrow or not self._record_lists_all_tests(file, entries):
                yield Candidate(file, _LOADS * closeness)
            for entry in filter(_has_unknown_reach, entries):
                if entry.was_skipped:
                    yield Candidate(entry.id, _UNLIKELY * closeness)
                elif entry.reach is None:
                    yield Candidate(entry.id, unrecorded_odds)
                else:
                    yield Candidate(entry.id, _STALE * closeness)

    def _record_lists_all_tests(self, file: str, entries: Sequence[RecordEntry]) -> bool:
        """Tell whether a file loads as it did when its tests were recorded, so that it still has the same tests."""
        if not entries:
            summary = self._sources.summaries.get(file)
            return not (summary and summary.defines_tests and is_named_as_test(file))
        versions = {entry.startup_version for entry in entries if entry.reach is not None and not entry.was_skipped}
        if not versions:
            return False
        return not any(file in self._files_changed_since.get(version, self._test_files) for version in versions)

    @cached_property
    def _files_changed_since(self) -> dict[int, Collection[str]]:
        """For each version on record, the test files that load a module whose top level has changed since.

        A version is left out if something else that ran at start-up has changed, since that may affect any file.
        """
        modules = {key(path): path for path in self._sources.paths}
        found: dict[int, Collection[str]] = {}
        for version, changed_keys in self._record.changed_since.items():
            changed = changed_keys & self._startup
            if changed <= modules.keys():
                found[version] = self._graph.all_loaders([modules[each] for each in changed])
        return found

    def _users_of(self, wide: Sequence[ModuleChange]) -> Iterator[Candidate]:
        """Yield the tests that the record shows to be near changes which cannot be narrowed."""
        if not wide or not self._entries:
            return
        paths = {change.path for change in wide}
        names = {name for change in wide for name in change.names}
        users = callers.functions_using(self._sources, names, paths)
        keys = {each for function in users for each in function.reach_keys()}
        keys.update(*(_folder_keys(change.path) for change in wide if change.comes_or_goes))
        yield from _candidates(self._tests_using(keys), _USES)
        yield from _candidates(self._tests_using(set(map(key, paths))), _NEAR)

    def _quickest_test(self, distances: Mapping[str, int]) -> Iterator[Candidate]:
        """Yield the quickest of the nearest tests that load a change which no test enters.

        The project's Python may be older than ours, so only a run shows that it can load the new text.
        """
        tests = [
            (distance, entry.seconds or 0, entry.id)
            for file, distance in distances.items()
            for entry in self._record.entries.get(file, ())
            if not _has_unknown_reach(entry) and distance < FAR
        ]
        if tests:
            _, _, quickest = min(tests)
            yield Candidate(quickest, _LOADS)

    def _for_other_files(self, edits: Sequence[Edit]) -> Iterator[Candidate]:
        """Yield the likeliest tests for files that are not Python. A read may be cached, so they reach all tests."""
        paths = [edit.path for edit in edits]
        yield from _candidates(self._tests_using(set(map(key, paths))), _ENTERED)
        yield from _candidates(self._tests_using({key(posixpath.dirname(path)) for path in paths}), _USES)
        file_names = {posixpath.basename(path) for path in paths[:_MOST_FILE_NAMES]}
        readers = self._sources.mentioning(file_names, self._sources.summaries)
        yield from (Candidate(file, _NEAR) for file in self._graph.direct_loaders(readers))

        kinds_with_tests = {posixpath.splitext(file)[1] for file, entries in self._record.entries.items() if entries}
        for path in paths:
            may_hold_tests = posixpath.splitext(path)[1] in kinds_with_tests or ">>> " in self._sources.text(path)
            if may_hold_tests and self._sources.text(path):
                yield Candidate(path, _ENTERED)

    def _tests_using(self, keys: Collection[int]) -> list[RecordEntry]:
        """Return the tests that have any of the keys in their reach."""
        if not keys:
            return []
        self._sources.suite.deadline.check()
        wanted = Keys(keys)
        return [entry for entry in self._entries if entry.reach and wanted.are_in(entry.reach)]

    @staticmethod
    def _reach_of(entries: Sequence[RecordEntry]) -> set[int]:
        keys: set[int] = set()
        for reach in {entry.reach or b"" for entry in entries}:
            keys.update(unpack(reach))
        return keys


def _module_changes(sources: Sources, edits: Sequence[Edit]) -> list[ModuleChange]:
    found = []
    for edit in edits:
        sources.suite.deadline.check()
        if edit.path.endswith(".py") and (change := syntax.change_made_by(edit, sources.data(edit.path))):
            found.append(change)
    return found


def _function_keys(change: ModuleChange) -> set[int]:
    return {each for function in change.functions for each in function.reach_keys(change.path)}


def _folder_keys(path: str) -> set[int]:
    """Return the keys of listing a module's folder, and the one above, in which its package may be new."""
    folder = posixpath.dirname(path)
    return {key(folder), key(posixpath.dirname(folder))}


def _changed_functions(change: ModuleChange) -> list[ProjectFunction]:
    return [ProjectFunction(change.path, function.name) for function in change.functions]


def _has_unknown_reach(entry: RecordEntry) -> bool:
    return entry.reach is None or entry.stale


def _candidates(entries: Sequence[RecordEntry], odds: float) -> Iterator[Candidate]:
    return (Candidate(entry.id, odds) for entry in entries)


def _id(file: str, function: str) -> str:
    return "::".join([file, *function.split(".")])
