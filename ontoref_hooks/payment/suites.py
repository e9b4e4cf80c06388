"""Paying a contract with `select`: the selection library asks for runs one by one, and these become jobs."""

import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from .. import selection
from ..base import clock, codec
from ..base.notices import listing, masked
from ..repo.git import Git
from ..selection.model import file_of
from ..state.records.contracts import Cover
from ..terms.model import Contract
from ..terms.scope import Paths
from . import costs, output
from .bills import Ask
from .cache import Cache
from .results import Result
from .runner import Run
from .schedule import Job

GRACE = 0.5  # seconds between the interrupt of a test run and its killing, for its fixtures to clean up


def selects(cache: Cache, contract: Contract) -> bool:
    """Whether a turn pays for some of its tests. Where selection cannot attach, it is a contract like any other."""
    return bool(contract.select) and not costs.of(cache.store, contract).detached


@contextmanager
def suite(cache: Cache, contract: Contract) -> Iterator[selection.Suite]:
    store, worktree = cache.store, cache.store.worktree
    with suppress(OSError):  # where the state cannot be written, the tests are ranked with no record
        os.makedirs(store.folder, mode=0o700, exist_ok=True)
        os.makedirs(f"{store.folder}/reach", mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="ontoref-", ignore_cleanup_errors=True) as scratch:
        yield selection.Suite(
            runner=contract.select,
            run=contract.run,
            root=Path(worktree.root),
            folder=Path(worktree.path(contract.dir)),
            env=cache.surroundings.environment(contract.dir),
            files=Paths(Git(worktree.root).paths()).read_by(contract),
            record=Path(store.folder, "reach", codec.digest(contract.select, contract.run, contract.dir)),
            scratch=Path(scratch),
        )


def inquire(
    cache: Cache, contract: Contract, ask: Ask, like: Job, deadline: clock.Deadline
) -> Generator[Job, Run, Result]:
    """Run the tests that are asked for, and prove what fails. Each job has the folder and the locks of `like`."""
    with suite(cache, contract) as tests:
        try:
            with deadline.enforced():
                chosen = selection.reached(tests, ask.edits).targets if ask.only is None else ask.only
        except clock.OutOfTime:
            return Result(outcome="deferred")
        steps = selection.inquire(
            tests,
            ask.edits,
            chosen,
            hurried=ask.only is None,
            seconds=ask.seconds,
            first=ask.first,
            content_before=ask.content_before,
            content_now=ask.content_now,
        )
        outcome, runs = yield from _follow(steps, like)
    started = [run for run in runs if run.end != "deferred"]
    if runs and not started:
        return Result(outcome="deferred")
    return replace(
        result_of(outcome, ask),
        elapsed=sum(run.elapsed for run in started),
        began=min((run.began for run in started), default=0),
        ended=max((run.ended for run in started), default=0),
        alone=all(run.alone for run in started),
    )


def whole(
    cache: Cache, contract: Contract, content: str, like: Job
) -> Generator[Job, Run, tuple[Run, selection.Outcome]]:
    """The command as it stands, which records the reach of its tests. `content` is the key of what it runs on."""
    with suite(cache, contract) as tests:
        outcome, runs = yield from _follow(selection.whole(tests, content), like)
    return runs[-1], outcome


def result_of(outcome: selection.Outcome, ask: Ask) -> Result:
    """It covers the tests that ran, and those that were asked for and turned out to be gone."""
    failed = [failure for failure in outcome.failures if failure.proof is not selection.Proof.FLAKY]
    ran = {*outcome.passed, *outcome.skipped, *(failure.id for failure in outcome.failures)}
    asked, left = () if outcome.problem else (*ask.first, *(ask.only or ())), set(outcome.left)
    cover = Cover("tests", frozenset(ran.union(test for test in asked if file_of(test) not in left) - left))
    if outcome.problem and not any(failure.blocks for failure in failed):
        failing = f"; {listing([failure.id for failure in failed], 3)} failed" if failed else ""
        return Result(outcome="cannot-run", cover=cover, tests=outcome, obstacle=outcome.problem + failing)
    return Result(outcome="red" if failed else "green", cover=cover, tests=outcome, output=shown(failed))


def shown(failures: list[selection.Failure]) -> str:
    """Each test, and its assertion."""
    return masked("\n".join(f"FAILED {f.id}\n  {f.message}".replace("\n", "\n  ").rstrip() for f in failures))


def _follow(
    steps: selection.Steps[selection.Outcome], like: Job
) -> Generator[Job, Run, tuple[selection.Outcome, list[Run]]]:
    runs: list[Run] = []
    try:
        launch = next(steps)
        while True:
            timeout = min((limit for limit in (launch.timeout, like.timeout) if limit is not None), default=None)
            job = replace(like, commands=[list(launch.argv)], env=launch.env, timeout=timeout, grace=GRACE)
            runs.append(run := (yield job))
            status = (run.statuses or [127])[-1] if run.end == "exited" else None
            launch = steps.send(selection.Ended(status, run.elapsed, run.error or output.text_of(run.streams, 1)[0]))
    except StopIteration as stop:
        return stop.value, runs
