"""Starts the user's command with the probe attached, and reads what the probe streams."""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from tempfile import mkdtemp

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from .. import record
from ..model import Ended, Job, Launch, Purpose, Report, Result, Status, Steps, Suite, file_of
from ..reports import joined
from .choosing import follow
from .sources import Sources

PROBE = str(Path(__file__).with_name("probe"))
FIRST_WAVE, WAVE_GROWTH, LARGEST_WAVE = 6, 5, 200  # in files, since each costs time to collect
SHORTEST_WAVE = 0.5
PATIENCE = 0.2  # the share of a turn's wait after which a test is put off until the others have run
HURRIED_RECORDING = 0.5  # seconds of tests to record while a turn waits, on a Python where that slows them
SLOW_COMPANY = 1.0
LONGEST_END = 1.0  # from the interrupt of a run to its death


class Hints(Struct, frozen=True):
    """The part of the probe's plan that the job does not give."""

    record_seconds: float | None = 0  # where recording slows tests, how many seconds of them to record; None: all
    recorded: Sequence[str] = ()  # the tests that are then not worth recording again
    patience: float | None = None
    more: bool = False  # another wave follows
    until: Sequence[str] = ()  # if any, only these tests and those just before them are run


class Event(Struct):
    """One line of the probe's report."""

    type: str
    id: str = ""
    status: Status = Status.SKIPPED
    message: str = ""
    seconds: float = 0.0
    reach: bytes | None = None
    at: float = 0.0
    tests: list[str] = []
    due: list[str] = []
    files: list[str] = []
    why: str = ""


def run(suite: Suite, job: Job) -> Steps[Report]:
    if job.purpose is Purpose.SEARCH:
        return (yield from _search(suite, job))
    if job.purpose is Purpose.REPEAT:
        return (yield from _repeat(suite, job))
    sources = Sources(suite)
    fresh = [e.id for entries in follow(suite, sources).values() for e in entries if e.reach and not e.stale]
    report, ended = yield from _launch(suite, job, Hints(None, fresh))
    loaded = not any(result.id == result.file and result.status is Status.FAILED for result in report.results)
    if ended.status is not None and loaded and report.results and not report.left and not report.problem:
        return replace(report, listed=report.listed.union(sources.test_files))  # the rest hold no test of this command
    return report


def _search(suite: Suite, job: Job) -> Steps[Report]:
    """Runs the targets in waves of ever more files, so that the likeliest tests wait for few to be collected."""
    total, size, spent = Report(), FIRST_WAVE if job.hurried else LARGEST_WAVE, 0.0
    waiting, postponed = job.targets, tuple[str, ...]()
    patience = job.seconds * PATIENCE if job.hurried and job.seconds else None
    recording = HURRIED_RECORDING if job.hurried else None
    while waiting:
        wave = _wave(waiting, size)
        seconds = None if job.seconds is None else job.seconds - spent
        done = job.done.union(postponed, (result.id for result in total.results))
        part = replace(job, targets=_grouped(wave), seconds=seconds, done=done)
        waiting = waiting[len(wave) :]
        report, ended = yield from _launch(suite, part, Hints(recording, patience=patience, more=bool(waiting)))
        total, spent = joined(total, report), spent + ended.elapsed
        unrun = tuple(test for test in report.left if test not in report.cut)
        postponed += tuple(report.cut)
        failed = any(result.status is Status.FAILED and result.id not in job.tolerated for result in report.results)
        late = ended.status is None or (job.seconds is not None and job.seconds - spent < SHORTEST_WAVE)
        if unrun or late or report.problem or (failed and job.most_failures):
            waiting = unrun + waiting
            break
        size, recording = min(size * WAVE_GROWTH, LARGEST_WAVE), recording and 0
        if not waiting:
            waiting, postponed, patience = postponed, (), None
    return replace(total, left=_still_due(total, job.done, [*waiting, *postponed]))


def _still_due(report: Report, done: frozenset[str], targets: list[str]) -> tuple[str, ...]:
    """The targets as real ids that have not run, for each file whose tests are known by now."""
    ran = done.union(result.id for result in report.results)
    rest: dict[str, list[str]] = {}
    for test in dict.fromkeys([*report.unchosen, *report.left, *report.cut]):
        if test not in ran:
            for target in {test, test.partition("[")[0], file_of(test)}:
                rest.setdefault(target, []).append(test)
    spelt = (rest.get(target, []) if file_of(target) in report.listed else [target] for target in targets)
    return tuple(dict.fromkeys(test for tests in spelt for test in tests if test not in ran))


def _wave(targets: tuple[str, ...], size: int) -> tuple[str, ...]:
    if len(set(map(file_of, targets))) <= 2 * size:
        return targets
    files: dict[str, int] = {}
    return tuple(takewhile(lambda target: files.setdefault(file_of(target), len(files)) < size, targets))


def _grouped(targets: tuple[str, ...]) -> tuple[str, ...]:
    """Tests of a like rank run class by class, so that what a class or a module shares is set up only a few times."""
    first: dict[tuple[int, str], int] = {}
    places = {}
    for rank, target in enumerate(targets):
        band = (rank + 2).bit_length() // 2
        owners = file_of(target), target.partition("[")[0].rpartition("::")[0]
        places[target] = [first.setdefault((band, owner), rank) for owner in owners] if "::" in target else [rank, rank]
    return tuple(sorted(targets, key=places.__getitem__))


def _repeat(suite: Suite, job: Job) -> Steps[Report]:
    """A test may need the ones before it in its file. Only a proof by an unchanged test's own pass rules that out."""
    report, _ = yield from _launch(suite, job, Hints())
    edited = {edit.path for edit in job.edits}
    servable = all(edit.path.endswith(".py") and not edit.input for edit in job.edits) and bool(report.undone)
    failed = [result for result in report.results if result.status is Status.FAILED and result.id != result.file]
    doubtful = {result.id for result in failed if result.file in edited or not servable}
    files = tuple(dict.fromkeys(map(file_of, sorted(doubtful))))
    if job.served or not any(file_of(test) in files for test in report.unchosen):
        return report
    known = record.load(suite.record, files).values()
    slow = frozenset(entry.id for entries in known for entry in entries if (entry.seconds or 0) > SLOW_COMPANY)
    usual = replace(job, purpose=Purpose.SEARCH, targets=files, done=slow - doubtful)
    company, _ = yield from _launch(suite, usual, Hints(patience=SLOW_COMPANY, until=sorted(doubtful)))
    sound = {result.id: result for result in company.results if result.status is Status.PASSED}
    return replace(report, results=tuple(sound.get(result.id, result) for result in report.results))


def _launch(suite: Suite, job: Job, hints: Hints) -> Steps[tuple[Report, Ended]]:
    folder = Path(mkdtemp(dir=job.folder))
    (folder / "report").touch()
    known = record.load(suite.record, set(map(file_of, job.targets)))
    plan = {
        "runner": suite.runner,
        "root": str(suite.root.resolve()),
        "report": str(folder / "report"),
        "purpose": job.purpose.value,
        "targets": job.targets,
        "skipped": list(job.done),
        "tolerated": list(job.tolerated),
        "most_failures": job.most_failures,
        "times": {e.id: e.seconds for entries in known.values() for e in entries if e.seconds is not None},
        "changed": [edit.path for edit in job.edits],
        "served": dict(_copies(job, folder)),
    }
    (folder / "plan").write_text(json.dumps(plan | asdict(hints)))
    env = {**suite.env, "ONTOREF_PROBE_PLAN": str(folder / "plan"), "ONTOREF_PROBE": PROBE}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [PROBE, env.get("PYTHONPATH")]))
    if job.purpose is not Purpose.WHOLE:
        env["COVERAGE_FILE"] = str(folder / "coverage")
    if job.purpose is Purpose.REPEAT:
        env.setdefault("PYTHONHASHSEED", "1")  # chance must not tell the second run from the proof
    text = re.sub(r"(?<![^\s;&(])PYTHONPATH=", 'PYTHONPATH="$ONTOREF_PROBE":', suite.run)
    asked = _now()
    ended = yield Launch(("/bin/sh", "-c", text), env, job.seconds)
    events = list(_events(folder / "report"))
    if ended.status is None:
        events = _until(events, _interrupted_at(asked, job.seconds, ended))
    return _report(suite, job, events, ended), ended


def _now() -> float:
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def _interrupted_at(asked: float, timeout: float | None, ended: Ended) -> float:
    """The earliest time at which a run that was cut can have got its interrupt."""
    began = max(asked, _now() - ended.elapsed - LONGEST_END)
    return began + (timeout if timeout is not None and ended.elapsed >= timeout else ended.elapsed - LONGEST_END)


def _until(events: list[Event], interrupt: float) -> list[Event]:
    """An interrupt can make a test pass, fail or skip, and a listing end early, so nothing after it counts."""
    return [event for event in events if event.at < interrupt or event.type == "attached"]


def _copies(job: Job, folder: Path) -> Iterator[tuple[str, str]]:
    """A module that did not exist is served empty, since a runner that finds it on disk will import it."""
    for (path, text), number in zip(job.served.items(), count()):
        copy = folder / f"served-{number}"
        if text is not None or path.endswith(".py"):
            copy.write_bytes(text or b"")
        yield path, str(copy)


def _events(path: Path) -> Iterator[Event]:
    decoder = msgspec.json.Decoder(Event)
    with path.open("rb") as lines:
        for line in lines:
            with suppress(msgspec.DecodeError):  # a kill can cut the last line short
                yield decoder.decode(line)


def _report(suite: Suite, job: Job, events: list[Event], ended: Ended) -> Report:
    kinds = {event.type for event in events}
    listings = [event for event in events if event.type == "collected"]
    results = {
        e.id: Result(e.id, file_of(e.id), e.status, e.seconds, e.message, e.reach) for e in events if e.type == "ran"
    }
    unloadable = {test for test, result in results.items() if test == result.file and result.status is Status.FAILED}
    loaded = {file for listing in listings for file in listing.files} - unloadable
    if job.purpose is Purpose.REPEAT:
        results = {file: Result(file, file, Status.PASSED) for file in loaded.intersection(job.targets)} | results
    due = dict.fromkeys(test for listing in listings for test in listing.due)
    left = [test for test in due if test not in results]
    listed = loaded
    if listings and "finished" in kinds and ended.status is not None:
        listed = loaded.union(map(file_of, job.targets)) - unloadable
    else:
        left += [target for target in job.targets if file_of(target) not in loaded | unloadable]
    cut = {e.id: max(0.0, _now() - e.at) for e in events if e.type == "started" and ended.status is None}
    cut |= {event.id: event.seconds for event in events if event.type == "postponed"}
    used = "served" in kinds or not job.served
    undone = [edit.path for edit in job.edits if not edit.input and (used or edit.path.endswith(".py"))]
    return Report(
        results=tuple(results.values()),
        left=tuple(left),
        problem=_problem(suite, events, ended),
        attached=_attached(events, ended),
        undone=frozenset()
        if "spawned" in kinds
        else frozenset(path for path in undone if not job.served or path in job.served),
        listed=frozenset(listed),
        unchosen=tuple(dict.fromkeys(test for listing in listings for test in listing.tests if test not in due)),
        cut={test: seconds for test, seconds in cut.items() if test not in results},
        imports=b"".join(listing.reach or b"" for listing in listings),
    )


def _attached(events: list[Event], ended: Ended) -> bool:
    """A run that was cut at once is given the benefit of the doubt."""
    return ended.cut_at_once or any(event.type in ("attached", "finished") for event in events)


def _problem(suite: Suite, events: list[Event], ended: Ended) -> str | None:
    kinds = {event.type: event for event in events}
    if "refused" in kinds:
        return kinds["refused"].why
    lines = ended.output.strip().split("\n")
    last = ([line for line in lines if "error" in line.lower()] or lines)[-1].strip()[:200]
    if not _attached(events, ended):
        why = (
            f"it ended with status {ended.status}: {last}"
            if ended.status
            else "it must pass PYTHONPATH on to Python 3.9 or later"
        )
        return f"selection could not attach to {suite.runner} in this command; {why}"
    if "finished" not in kinds and ended.status is not None:
        during = f" in {kinds['started'].id}" if "started" in kinds else ""
        return f"{suite.runner} crashed{during} with status {ended.status}: {last}".removesuffix(": ")
    return None
