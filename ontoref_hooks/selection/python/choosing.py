"""Which tests a change reaches, and how surely."""

from collections.abc import Callable, Iterator, Sequence

from .. import record
from ..model import Choice, Edit, Suite, file_of
from ..record import Entry, Record
from . import changes
from .changes import Change
from .outline import Kind, outline
from .probe.ontoref_probe.keys import SUBPROCESS, key, unpack
from .ranking import Candidate, ranked
from .sources import Sources, decode

# The odds that a test fails, by how the change reaches it.
CHANGED, ENTERS, USES, UNKNOWN, NEAR, IMPORTS = 1000.0, 1.0, 0.3, 0.1, 0.1, 0.01
_DOCTESTS = (".py", ".rst", ".txt", ".md")
SPARE_SECONDS = 0.5  # stale tests that take no longer in all are simply run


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
    times = [candidate.seconds for candidate in found if candidate.seconds is not None]
    return Choice(tuple(ranked(sources, found, change)), sum(times) if times else None)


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
        may_hold_doctests = (path for path in change.paths if path in sources.texts and path.endswith(_DOCTESTS))
        yield from (Candidate(path, IMPORTS) for path in may_hold_doctests if not linked)
    loaders = [(distances[file], e.seconds or 0, e.id) for file in linked for e in known.get(file, []) if e.passes]
    if loaders and not reached and not change.tests:  # no test enters the change, but the file must still load
        yield Candidate(min(loaders)[2], IMPORTS, min(loaders)[1])


def _closeness(distance: int | None) -> float:
    return 0 if distance is None else 1 / (1 + min(distance, 4)) ** 0.5
