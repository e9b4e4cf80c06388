"""Which test files a change reaches, and how likely each is to fail.

The record answers for a file whose reach is known and still holds. For any other, the imports do.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ...suites.model import Candidate, Edit, Suite
from ...suites.record import UNSEEN, Record, RecordEntry, key, unpack
from . import reach, syntax
from .imports import Graph, is_code, is_config
from .syntax import Branch, ChangedLines, ScriptChange, ScriptFunction

# The odds that a file fails, by what links it to the change.
_IS_THE_CHANGE = 50.0
_ENTERED = 1.0
_LOADED = 0.3
_IMPORTED = 0.3  # directly; it falls with each import in between
_PASSED_BY = 0.05  # it entered the function, and not the changed lines
_POSSIBLE = 0.02
# A file that imports the changed one itself is likelier to be about it.
_DIRECTNESS = 3.0

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(LICEN[CS]E|NOTICE|AUTHORS|CODEOWNERS)[^/.]*(\.txt)?$")
_SNAPSHOT = re.compile(r"__snapshots__/([^/]+)\.snap$")

Odds = Iterator[tuple[str, float]]


def reached(suite: Suite, edits: Sequence[Edit], record: Record, tests: Sequence[str]) -> list[Candidate]:
    """Return the test files that the edits reach. What cannot be shown to be unreached is reached."""
    chooser = _Chooser(suite, edits, record, tests)
    best: dict[str, float] = {}
    for edit in edits:
        suite.deadline.check()
        for test, odds in chooser.odds_for(edit):
            best[test] = max(best.get(test, 0), odds)
    return [Candidate(test, odds) for test, odds in best.items()]


def untested(suite: Suite, edits: Sequence[Edit], record: Record, tests: Sequence[str]) -> list[tuple[str, str]]:
    """Return the path and name of each changed function that no test enters, if every file's reach is known."""
    entries = _file_entries(record)
    used = set(unpack(record.startup_reach))
    at_startup = set(used)
    for test in tests:
        entry = entries.get(test)
        if entry is None or entry.reach is None or entry.stale:
            return []
        used.update(unpack(entry.reach))
    if not tests or UNSEEN in used:
        return []

    found: list[tuple[str, str]] = []
    for edit in edits:
        path = edit.path
        ways_unseen = [reach.all_of(path), *map(reach.build_of, _folders_of(path))]
        if path in tests or is_config(path) or key(path) in at_startup or not used.isdisjoint(ways_unseen):
            continue
        not_entered = [each for each in syntax.of_edit(suite.root, edit).written if key(path, each.name) not in used]
        found += ((path, function.label) for function in _outermost(not_entered) if function.label)
    return found


def _outermost(functions: Sequence[ScriptFunction]) -> list[ScriptFunction]:
    names = {function.name for function in functions if function.name}
    return [function for function in functions if function.parent not in names]


def _file_entries(record: Record) -> dict[str, RecordEntry]:
    return {file: entry for file, entries in record.entries.items() for entry in entries if entry.id == file}


def _folders_of(path: str) -> list[str]:
    """Return the folders that a path lies in, with "" for the root."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


class _Chooser:
    def __init__(self, suite: Suite, edits: Sequence[Edit], record: Record, tests: Sequence[str]) -> None:
        self._suite = suite
        self._edited = [edit.path for edit in edits]
        self._tests = frozenset(tests)
        self._startup_keys = frozenset(unpack(record.startup_reach))
        self._entries = {file: entry for file, entry in _file_entries(record).items() if file in self._tests}
        self._reaches = {file: _Reach(entry.reach) for file, entry in self._entries.items() if entry.reach is not None}
        self._unsure = {test for test in tests if not self._is_sure(test)}

    def _is_sure(self, test: str) -> bool:
        """Tell whether a file's reach on record is all that it can reach now."""
        if test not in self._reaches or self._entries[test].stale:
            return False
        return not self._reaches[test].has(reach.INCOMPLETE, reach.BUILT)

    def odds_for(self, edit: Edit) -> Odds:
        """Yield the files that one edit reaches, some of them more than once."""
        path = edit.path
        if path in self._tests:
            yield path, _IS_THE_CHANGE
        owner = _SNAPSHOT.sub(r"\1", path)
        if owner != path and owner in self._tests:
            yield owner, _IS_THE_CHANGE
            return
        change = syntax.of_edit(self._suite.root, edit)
        yield from self._by_record(change)
        if is_code(path) or _PROSE.search(path):
            yield from self._by_imports(change)
        if edit.is_input or self._may_touch_every_test(path):
            yield from ((test, _POSSIBLE) for test in self._tests)

    def _may_touch_every_test(self, path: str) -> bool:
        """Tell whether an edit may change the result of any test.

        The runner, a compiler or native code may read settings and data, where no test is seen to.
        """
        if not is_code(path):
            return not _PROSE.search(path)
        is_found_by_convention = "__mocks__/" in path or path.endswith(".d.ts")
        return is_found_by_convention or path in self._startup_files

    def _by_record(self, change: ScriptChange) -> Odds:
        path = change.path
        loaders = {test: used for test, used in self._reaches.items() if used.has(key(path))}
        entered_keys = [reach.all_of(path), *(key(path, name) for name in change.functions if name)]
        entered = {test: used for test, used in loaders.items() if used.has(*entered_keys)}
        for test, odds in _rank_by_blocks(change, entered).items():
            yield test, odds * self._directness(test, path)
        if change.is_outside_functions:
            yield from ((test, _LOADED * self._directness(test, path)) for test in loaders)
        elif loaders and not entered:
            # A compiler may refuse a function that nothing calls, and then every file that loads it fails.
            yield min(loaders, key=lambda test: (self._entries[test].seconds or 0, test)), _POSSIBLE

        folders = _folders_of(path)
        indirect_keys = [*map(reach.build_of, folders)]
        if change.is_new or change.is_deleted:
            # A test may have listed a folder above the file, or an import may now find this file in place of another.
            indirect_keys += map(key, [*folders, *self._graph.namesakes(path)])
        for test, used in self._reaches.items():
            if used.has(*indirect_keys) and path not in self._tests:
                yield test, _LOADED
            elif used.has(UNSEEN):
                yield test, _POSSIBLE

    def _by_imports(self, change: ScriptChange) -> Odds:
        """Give odds to the test files by how they import the change.

        A type leaves no trace when a test runs, so the imports also speak for a change outside functions.
        """
        path = change.path
        may_change_a_type = change.is_outside_functions and path.endswith((".ts", ".tsx", ".mts", ".cts"))
        may_change_an_import = change.is_new or change.is_deleted
        tests = self._tests if may_change_a_type or may_change_an_import else self._unsure
        if not tests:
            return
        graph = self._graph
        graph.closure([*tests, *graph.named_in_config])
        distances = graph.distances_to([path])
        anywhere = graph.leading_anywhere()
        is_set_up = graph.has_automatic_imports or not graph.named_in_config.isdisjoint(anywhere.union(distances))
        for test in tests:
            is_unsure = test in self._unsure
            if test in distances:
                # Even a stale record is a better guide than the imports.
                weight = _PASSED_BY if test in self._reaches else 1
                yield test, weight * _IMPORTED / max(distances[test], 1) ** 2
            elif (is_unsure or may_change_an_import) and (is_set_up or test in anywhere):
                yield test, _POSSIBLE / 10

    def _directness(self, test: str, path: str) -> float:
        return _DIRECTNESS if path in self._graph.imports_of(test).files else 1.0

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._suite, self._edited)

    @cached_property
    def _startup_files(self) -> set[str]:
        """The scripts that run outside any test: configs, global setups, and what those import."""
        files = {*self._suite.files, *self._edited}
        starts = [file for file in files if is_config(file) or key(file) in self._startup_keys]
        return self._graph.closure(starts)


class _Reach:
    """A test file's keys, in which a few are looked up without building a set of thousands."""

    def __init__(self, packed: bytes) -> None:
        self._keys = sorted(unpack(packed))

    def has(self, *keys: int) -> bool:
        """Tell whether it has any of the keys."""
        return any(bisect_left(self._keys, each) < bisect_right(self._keys, each) for each in keys)


def _rank_by_blocks(change: ScriptChange, entered: Mapping[str, _Reach]) -> dict[str, float]:
    """Favour the files that ran the changed lines, and among them those that took a branch there that few take."""
    odds = dict.fromkeys(entered, _PASSED_BY if change.places else _ENTERED)
    for place in change.places:
        came = {test: used for test, used in entered.items() if _came_to(change.path, place, used)}
        rarity = dict.fromkeys(came, 1.0)
        for blocks in place.nearby:
            takers = [test for test, used in came.items() if _ran(change.path, blocks, used)]
            for test in takers:
                rarity[test] = max(rarity[test], len(came) / len(takers))
        for test in came:
            odds[test] = max(odds[test], _ENTERED * rarity[test])
    return odds


def _came_to(path: str, place: ChangedLines, used: _Reach) -> bool:
    return used.has(reach.all_of(path), key(path, place.function.name)) and _ran(path, place.around, used)


def _ran(path: str, blocks: Sequence[Branch], used: _Reach) -> bool:
    return not used.has(*(reach.missed(path, block) for block in blocks))
