"""Which tests a change reaches, and in what order they are likeliest to show a failure soon."""

import math
import posixpath
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from .. import record, words
from ..model import Choice, Edit, Suite, file_of
from ..record import Entry, Record
from . import changes
from .changes import Change
from .outline import Kind, outline
from .probe.ontoref_probe.keys import SUBPROCESS, key, unpack
from .sources import Sources, decode

# The odds that a test fails, by how the change reaches it.
CHANGED, ENTERS, USES, UNKNOWN, NEAR, IMPORTS = 1000.0, 1.0, 0.3, 0.1, 0.1, 0.01
# How many times the best likeness multiplies those odds, as powers of e.
BY_TEXT, BY_TITLE, BY_FILE = 4.0, 3.0, 3.0
MAX_OUTLINED = 300  # test files that are ranked test by test
SPARE_SECONDS = 0.5  # stale tests that take no longer in all are simply run
USUAL_SECONDS = 0.02


class Candidate(Struct):
    target: str
    odds: float
    seconds: float | None = None
    breadth: int = 0  # how many functions it enters


def test_files(suite: Suite) -> list[str]:
    return Sources(suite).test_files


def follow(suite: Suite, sources: Sources) -> Record:
    """The record, with what the present sources have made stale marked as such."""

    def spoiled(earlier: dict[str, bytes]) -> Callable[[bytes], bool]:
        keys: set[int] = set()
        for path, text in earlier.items():
            for block in changes.differing(outline(decode(text)), sources.blocks(path)):
                if block.kind is Kind.FUNCTION:
                    keys |= changes.keys_of(path, block)
                elif block.kind is Kind.VALUE:
                    keys |= changes.users(sources, {block.name}, {path})
        return lambda reach: not keys.isdisjoint(unpack(reach))

    record.follow(suite.record, sources.data, spoiled)
    return record.load(suite.record)


def unrecorded(suite: Suite) -> list[str]:
    sources = Sources(suite)
    known = follow(suite, sources)
    known.pop(record.IMPORTS, None)
    wanting = [e.id for entries in known.values() for e in entries if e.reach is None or (e.stale and not e.failed)]
    return [file for file in sources.test_files if file not in known] + wanting


def choose(suite: Suite, edits: Sequence[Edit]) -> Choice:
    sources = Sources(suite, [edit.path for edit in edits])
    known = follow(suite, sources)
    change = changes.of_edits(sources, edits)
    for entry in known.pop(record.IMPORTS, []):
        if not change.functions.isdisjoint(unpack(entry.reach or b"")):
            change.wide |= change.paths
    if not change.paths and not change.unbounded:
        return Choice((), 0.0)
    known = {file: entries for file, entries in known.items() if (suite.root / file).exists()}
    if not any(known.values()):
        known = {}
    found = list(_candidates(sources, known, change))
    ranked = _ranked(sources, found, change)
    times = [candidate.seconds for candidate in found if candidate.seconds is not None]
    return Choice(tuple(dict.fromkeys(ranked)), sum(times) if times else None)


def _candidates(sources: Sources, known: Record, change: Change) -> Iterator[Candidate]:
    files = list(dict.fromkeys([*sources.test_files, *known]))
    distances = sources.distances(change.paths)
    if change.unbounded or distances.keys().isdisjoint(files):
        distances = dict.fromkeys(files, max(distances.values(), default=0) + 1) | distances
    wide = set(files) if change.unbounded else set(sources.distances(change.wide))
    if change.wide and wide.isdisjoint(files):
        wide = set(files)

    entries = [entry for file in files for entry in known.get(file, [])]
    stale = sum(entry.seconds or 0 for entry in entries if entry.stale)
    users = changes.users(sources, change.names, change.paths) if entries else set()
    callers = changes.users(sources, change.called, change.paths) if stale else set()
    near = {key(path) for path in change.wide}
    only_tests = change.paths.issubset(files) and not change.unbounded

    def odds(entry: Entry, file: str) -> float:
        closeness = _closeness(distances.get(file))
        if entry.reach is None:
            return UNKNOWN * closeness
        reach = set(unpack(entry.reach))
        if not reach.isdisjoint(change.functions):
            return ENTERS
        if not reach.isdisjoint(users) or (entry.stale and not reach.isdisjoint(callers)):
            return USES
        if not reach.isdisjoint(near):
            return NEAR
        if SUBPROCESS in reach and not only_tests:
            return IMPORTS
        return IMPORTS * closeness if file in wide or (entry.stale and stale <= SPARE_SECONDS and not only_tests) else 0

    reached = False
    for file in files:
        for entry in known.get(file, []):
            if chance := odds(entry, file):
                reached = True
                yield Candidate(entry.id, chance, entry.seconds, len(entry.reach or b"") // 4)
    for test in change.tests:
        if file_of(test) in known or not known or file_of(test) in files:
            yield Candidate(test, CHANGED if file_of(test) in files else ENTERS)

    linked = [file for file in files if file in distances]
    for file in linked:
        if file not in known or file in change.wide or (change.unbounded and known[file]):
            reached = True
            yield Candidate(file, UNKNOWN * _closeness(distances[file]) * (IMPORTS if file in known else 1))
    if not known:
        yield from (Candidate(path, IMPORTS) for path in change.paths if path in sources.texts and not linked)
    loaders = [(distances[file], e.seconds or 0, e.id) for file in linked for e in known.get(file, []) if not e.failed]
    if loaders and not reached and not change.tests:  # no test enters the change, but the file must still load
        yield Candidate(min(loaders)[2], IMPORTS, min(loaders)[1])


def _closeness(distance: int | None) -> float:
    return 0 if distance is None else 1 / (1 + min(distance, 4)) ** 0.5


def _ranked(sources: Sources, found: list[Candidate], change: Change) -> list[str]:
    files = list(dict.fromkeys(file_of(candidate.target) for candidate in found))
    places = words.merged(*(_place(path) for path in change.paths))
    by_file = dict(zip(files, _likeness(places, files), strict=True))
    wanted = words.merged(change.words, {word: 2 * weight for word, weight in change.titles.items()})
    if len(files) > MAX_OUTLINED:
        texts = [sources.texts.get(file, "") for file in files]
        rough = dict(zip(files, words.affinity(wanted, texts), strict=True))
        files = sorted(files, key=lambda file: -rough[file] - by_file[file])[:MAX_OUTLINED]
    bodies = {block.id_in(file): block.text for file in files for block in sources.blocks(file) if block.is_test}

    whole = {candidate.target: candidate for candidate in found if "::" not in candidate.target}
    named = {candidate.target.partition("[")[0] for candidate in found}
    found = found + [
        Candidate(test, whole[file_of(test)].odds) for test in bodies if file_of(test) in whole and test not in named
    ]
    tests = list(dict.fromkeys(candidate.target.partition("[")[0] for candidate in found))
    by_text = dict(zip(tests, words.affinity(wanted, [test + bodies.get(test, "") for test in tests]), strict=True))
    by_title = dict(zip(tests, words.affinity(change.titles, [t.partition("::")[2] for t in tests]), strict=True))

    def worth(candidate: Candidate) -> float:
        test = candidate.target.partition("[")[0]
        likeness = BY_TEXT * by_text[test] + BY_TITLE * by_title[test] + BY_FILE * by_file[file_of(test)]
        seconds = USUAL_SECONDS if candidate.seconds is None else candidate.seconds
        if "::" not in test:
            likeness -= 1  # what is left of a file comes after its likelier tests
        return (
            math.log(candidate.odds)
            + likeness
            - 0.5 * math.log(seconds + USUAL_SECONDS)
            - 0.1 * math.log1p(candidate.breadth)
        )

    return [candidate.target for candidate in sorted(found, key=worth, reverse=True)]


def _place(path: str) -> dict[str, float]:
    folder, name = posixpath.split(path.removesuffix(".py").removesuffix("/__init__"))
    return words.merged(words.of_text(name), words.of_text(posixpath.basename(folder), 0.5))


def _likeness(places: dict[str, float], files: list[str]) -> list[float]:
    return words.affinity(places, files)
