"""The runs that one Stop, one piece of debt or one whole run takes, in order."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp

from msgspec.structs import replace

from . import proof, record, runners, silencing
from .model import (
    Choice,
    Edit,
    Ended,
    Failure,
    Job,
    Outcome,
    Proof,
    Purpose,
    Report,
    Result,
    Silenced,
    Status,
    Steps,
    Suite,
    file_of,
)
from .python.sources import is_conftest
from .reports import joined

FEW_FAILURES = 3
MAX_PROVEN = 200
MAX_IN_COMMAND = 10
MESSAGE_LINES, MESSAGE_WIDTH = 6, 200


def reached(suite: Suite, edits: Sequence[Edit]) -> Choice:
    return runners.named(suite.runner).choose(suite, edits)


def unrecorded(suite: Suite) -> list[str]:
    """The tests and files whose reach is missing or stale. A runner that records no reach has none."""
    find = getattr(runners.named(suite.runner), "unrecorded", None)
    return find(suite) if find else []


def whole(suite: Suite, content_now: str) -> Steps[Outcome]:
    report, ends = yield from _run(suite, Job(Purpose.WHOLE, suite.scratch))
    failures = [_failure(result, Proof.UNPROVEN) for result in _failed(report)]
    record.save(suite, report, content_now, keep=None, old_failures=frozenset(failure.id for failure in failures))
    if ends and ends[-1].status is not None and not (report.results or report.left or report.problem):
        report = replace(report, problem=f"{suite.runner} collected no tests")
    return replace(_outcome(suite, report, failures), ended=ends[-1] if ends else None)


def inquire(
    suite: Suite,
    edits: Sequence[Edit],
    chosen: Sequence[str],
    *,
    hurried: bool,
    seconds: float | None,
    first: Sequence[str] = (),
    content_before: str | None,
    content_now: str,
) -> Steps[Outcome]:
    """Searches for `seconds` among the chosen tests, and proves what fails. If `hurried`, a few failures will do."""
    best = {file_of(test): test for test in reversed(chosen)}  # one test shows whether a file loads again
    ahead = [best.get(test, test) for test in first]
    targets = tuple(test for test in dict.fromkeys([*ahead, *chosen]) if (suite.root / file_of(test)).exists())
    files = {*map(file_of, targets), *(home for edit in edits for home in silencing.homes(edit))}
    known = {entry.id: entry for entries in record.load(suite.record, files).values() for entry in entries}
    passed_before = {test for test, entry in known.items() if content_before in entry.passes}
    tolerated = frozenset(test for test, entry in known.items() if entry.failed)
    job = Job(Purpose.REPEAT, suite.scratch, seconds, edits=tuple(edits), tolerated=tolerated, hurried=hurried)

    report = Report(left=targets)
    failures: list[Failure] = []
    remaining = seconds
    # If the first failures are not the turn's, there may be many such, so the second search does not stop for them.
    for most in (FEW_FAILURES, None) if hurried else (None,):
        if not report.left or report.problem or any(f.blocks for f in failures) or (remaining or 0) < 0:
            break
        done = frozenset(result.id for result in report.results)
        search = replace(
            job, purpose=Purpose.SEARCH, targets=report.left, seconds=remaining, done=done, most_failures=most
        )
        found, ends = yield from _run(suite, search)
        found = replace(found, results=tuple(result for result in found.results if result.id not in done))
        proven, problem = yield from _prove(suite, job, _failed(found), passed_before)
        report = joined(report, replace(found, problem=found.problem or problem))
        failures += proven
        remaining = None if remaining is None else remaining - sum(ended.elapsed for ended in ends)
        if not proven or any(ended.status is None for ended in ends):
            break

    silenced = yield from _silenced(suite, job, [*known], first, report)
    old = frozenset(failure.id for failure in failures if failure.proof in (Proof.INHERITED, Proof.UNPROVEN))
    record.save(suite, report, content_now, keep=content_before, old_failures=old)
    if report.listed and not (report.results or report.left or report.problem or _has_tests(suite)):
        report = replace(report, problem=f"{suite.runner} collected no tests")
    return replace(_outcome(suite, report, failures), silenced=silenced)


def _has_tests(suite: Suite) -> bool:
    return any(entries for file, entries in record.load(suite.record).items() if file != record.IMPORTS)


def _prove(
    suite: Suite, job: Job, failed: list[Result], passed_before: set[str]
) -> Steps[tuple[list[Failure], str | None]]:
    if not failed:
        return [], None
    tried = sorted(failed, key=lambda result: result.id in job.tolerated)[:MAX_PROVEN]
    seconds = None if job.seconds is None else job.seconds + 2 * sum(result.seconds for result in tried)
    job = replace(job, targets=tuple(result.id for result in tried), seconds=seconds)
    second, _ = yield from _run(suite, job)
    served = proof.earlier_texts(job.edits)
    without = None
    again = [result for result in tried if proof.status_in(second, result) is Status.FAILED]
    if served and not all(proof.is_in_new_file(result, job.edits) for result in again):
        without, ends = yield from _run(suite, replace(job, served=served))
        if without.left and any(ended.status is None for ended in ends):
            without = replace(without, problem=f"{suite.runner} did not finish in time without the turn's changes")
    passed_before = passed_before.union(map(file_of, passed_before))
    failures = [_failure(r, proof.judge(r, job.edits, second, without, r.id in passed_before)) for r in failed]
    return failures, second.problem or (without.problem if without else None)


def _silenced(
    suite: Suite, job: Job, known: list[str], first: Sequence[str], report: Report
) -> Steps[tuple[Silenced, ...]]:
    """Runs what was skipped or deleted, with the tests as they were and the rest as it is now."""
    edits = [edit for edit in job.edits if isinstance(edit.before, bytes) and not edit.foreign]
    named = set(runners.named(suite.runner).test_files(replace(suite, files=[edit.path for edit in edits])))
    known = [*known, *first]
    named.update(map(file_of, known))
    edits = [
        edit for edit in edits if edit.path in named or is_conftest(edit.path) or not (suite.root / edit.path).exists()
    ]
    suspects = silencing.suspects(suite, edits, known, report)
    if not suspects:
        return ()
    homes = set(map(file_of, suspects))
    served = proof.earlier_texts([edit for edit in edits if homes & silencing.homes(edit) or is_conftest(edit.path)])
    tried, _ = yield from _run(suite, replace(job, targets=tuple(suspects), served=served))
    failed = {name for result in _failed(tried) for name in (result.id, result.id.partition("[")[0])}
    failed |= set(first) - {result.id for result in tried.results}  # not every runner can load a deleted file
    return tuple(Silenced(test, file_of(test), how) for test, how in suspects.items() if test in failed)


def _run(suite: Suite, job: Job) -> Steps[tuple[Report, list[Ended]]]:
    """Has the runner do a job in a folder of its own, and notes how each of its launches ended."""
    steps = runners.named(suite.runner).run(suite, replace(job, folder=Path(mkdtemp(dir=suite.scratch))))
    ends: list[Ended] = []
    try:
        launch = next(steps)
        while True:
            ends.append((yield launch))
            launch = steps.send(ends[-1])
    except StopIteration as stop:
        return stop.value, ends


def _failed(report: Report) -> list[Result]:
    return [result for result in report.results if result.status is Status.FAILED]


def _failure(result: Result, verdict: Proof) -> Failure:
    lines = [line.rstrip()[:MESSAGE_WIDTH] for line in result.message.splitlines() if line.strip()]
    return Failure(result.id, result.file, "\n".join(lines[:MESSAGE_LINES]), verdict)


def _outcome(suite: Suite, report: Report, failures: list[Failure]) -> Outcome:
    shown = [failure.id for failure in failures if failure.blocks] or [failure.id for failure in failures]
    files = set(report.left)
    return Outcome(
        passed=tuple(result.id for result in report.results if result.status is Status.PASSED),
        failures=tuple(failures),
        skipped=tuple(result.id for result in report.results if result.status is Status.SKIPPED),
        left=tuple(test for test in report.left if "::" not in test or file_of(test) not in files),
        command=runners.named(suite.runner).command(suite, shown[:MAX_IN_COMMAND]) if shown else "",
        problem=report.problem,
        attached=report.attached,
    )
