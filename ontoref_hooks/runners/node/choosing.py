"""Which test files a change reaches, and how likely each is to fail.

If a test file's reach is on record and is still valid, the record decides. For any other file, its imports do.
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
_ENTERED = 1.0  # it ran the changed lines
_LOADED = 0.3  # it loaded the changed module
_IMPORTED = 0.3  # directly; it falls with each import in between
_PASSED_BY = 0.05  # it entered the function, and not the changed lines
_POSSIBLE = 0.02  # nothing links it to the change, but nothing rules a link out
_REMOTELY_POSSIBLE = _POSSIBLE / 10  # only a setup file, or an import that cannot be followed, may lead to the change
# A file that imports the changed one itself is likelier to be about it.
_DIRECTNESS = 3.0

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(LICEN[CS]E|NOTICE|AUTHORS|CODEOWNERS)[^/.]*(\.txt)?$")
_SNAPSHOT = re.compile(r"__snapshots__/([^/]+)\.snap$")

Odds = Iterator[tuple[str, float]]  # test files, each with the odds that it fails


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
        if path in tests or is_config(path) or key(path) in at_startup:
            continue
        # A test that used the whole file, or a build of it, may have entered any of its functions.
        if not used.isdisjoint([reach.whole_file_key(path), *map(reach.build_key, _folders_of(path))]):
            continue
        not_entered = [
            each for each in syntax.change_made_by(suite.root, edit).written if key(path, each.name) not in used
        ]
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
        self._incomplete = {test for test in tests if not self._has_complete_reach(test)}

    def _has_complete_reach(self, test: str) -> bool:
        """Tell whether a file's reach on record is all that it can reach now."""
        if test not in self._reaches or self._entries[test].stale:
            return False
        return not self._reaches[test].has_any(reach.INCOMPLETE, reach.BUILT)

    def odds_for(self, edit: Edit) -> Odds:
        """Yield the files that one edit reaches, some of them more than once."""
        path = edit.path
        if path in self._tests:
            yield path, _IS_THE_CHANGE
        owner = _SNAPSHOT.sub(r"\1", path)
        if owner != path and owner in self._tests:
            yield owner, _IS_THE_CHANGE
            return
        change = syntax.change_made_by(self._suite.root, edit)
        yield from self._by_record(change)
        if is_code(path) or _PROSE.search(path):
            yield from self._by_imports(change)
        if edit.is_input or self._may_touch_every_test(path):
            yield from ((test, _POSSIBLE) for test in self._tests)

    def _may_touch_every_test(self, path: str) -> bool:
        """Tell whether an edit may change the result of any test.

        The runner, a compiler or native code may read settings and data, and the record does not show those reads.
        """
        if not is_code(path):
            return not _PROSE.search(path)
        is_found_by_convention = "__mocks__/" in path or path.endswith(".d.ts")
        return is_found_by_convention or path in self._startup_files

    def _by_record(self, change: ScriptChange) -> Odds:
        """Give odds to the test files by what the record shows that they used."""
        path = change.path
        loaders = {test: used for test, used in self._reaches.items() if used.has_any(key(path))}
        entered_keys = [reach.whole_file_key(path), *(key(path, name) for name in change.functions if name)]
        entered = {test: used for test, used in loaders.items() if used.has_any(*entered_keys)}
        for test, odds in _rank_by_blocks(change, entered).items():
            yield test, odds * self._directness(test, path)
        if change.is_outside_functions:
            yield from ((test, _LOADED * self._directness(test, path)) for test in loaders)
        elif loaders and not entered:
            # A compiler may refuse a function that nothing calls, and then every file that loads it fails.
            yield min(loaders, key=lambda test: (self._entries[test].seconds or 0, test)), _POSSIBLE

        folders = _folders_of(path)
        indirect_keys = [*map(reach.build_key, folders)]
        if change.is_new or change.is_deleted:
            # A test may have listed a folder above the file, or an import may now find this file in place of another.
            indirect_keys += map(key, [*folders, *self._graph.namesakes(path)])
        for test, used in self._reaches.items():
            if used.has_any(*indirect_keys) and path not in self._tests:
                yield test, _LOADED
            elif used.has_any(UNSEEN):
                yield test, _POSSIBLE

    def _by_imports(self, change: ScriptChange) -> Odds:
        """Give odds to the test files by how they import the change.

        This is for the files whose reach is incomplete. It is for all files if the change may be to a type, which
        leaves no trace when a test runs, or if a file came or went, which may redirect an import.
        """
        path = change.path
        may_change_a_type = change.is_outside_functions and path.endswith((".ts", ".tsx", ".mts", ".cts"))
        may_change_an_import = change.is_new or change.is_deleted
        tests = self._tests if may_change_a_type or may_change_an_import else self._incomplete
        if not tests:
            return
        graph = self._graph
        graph.closure([*tests, *graph.named_in_config])  # The graph answers only for the files that it has read.
        distances = graph.distances_to([path])
        anywhere = graph.leading_anywhere()
        setup_may_load_it = not graph.named_in_config.isdisjoint(anywhere.union(distances))
        every_test_may_load_it = setup_may_load_it or graph.has_automatic_imports
        for test in tests:
            relies_on_imports = may_change_an_import or test in self._incomplete
            if test in distances:
                # Even a stale record is a better guide than the imports.
                weight = _PASSED_BY if test in self._reaches else 1
                yield test, weight * _IMPORTED / max(distances[test], 1) ** 2
            elif relies_on_imports and (every_test_may_load_it or test in anywhere):
                yield test, _REMOTELY_POSSIBLE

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

    def has_any(self, *keys: int) -> bool:
        return any(bisect_left(self._keys, each) < bisect_right(self._keys, each) for each in keys)


def _rank_by_blocks(change: ScriptChange, entered: Mapping[str, _Reach]) -> dict[str, float]:
    """Favour the files that ran the changed lines, and among them those that took a branch there that few take."""
    odds = dict.fromkeys(entered, _PASSED_BY if change.places else _ENTERED)
    for place in change.places:
        ran_it = {test: used for test, used in entered.items() if _ran_lines(change.path, place, used)}
        rarity = dict.fromkeys(ran_it, 1.0)
        for blocks in place.nearby:
            takers = [test for test, used in ran_it.items() if _ran_blocks(change.path, blocks, used)]
            for test in takers:
                rarity[test] = max(rarity[test], len(ran_it) / len(takers))
        for test in ran_it:
            odds[test] = max(odds[test], _ENTERED * rarity[test])
    return odds


def _ran_lines(path: str, place: ChangedLines, used: _Reach) -> bool:
    """Tell whether a test file ran the changed lines."""
    return used.has_any(reach.whole_file_key(path), key(path, place.function.name)) and _ran_blocks(
        path, place.around, used
    )


def _ran_blocks(path: str, blocks: Sequence[Branch], used: _Reach) -> bool:
    """Tell whether a test file ran all of these blocks."""
    return not used.has_any(*(reach.missed_block_key(path, block) for block in blocks))
