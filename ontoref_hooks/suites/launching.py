"""Launches of a runner, from the request to the report."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import mkdtemp

from msgspec import Struct

from ..base import clock
from .events import Listener
from .model import WHOLE_SUITE, Ended, Report, Request, Status, Suite, is_file
from .runner import Runner


class EndedLaunch(Struct, kw_only=True):
    """A launch that has ended, with what the hook saw of it."""

    request: Request
    report: Report
    targets: Sequence[str]  # the request's, or all test files
    began_at: int  # on the wall clock, in nanoseconds
    startup_seconds: float | None  # until its first file or test started
    launch_seconds: float | None  # until its first test started
    load_seconds: dict[str, float]  # by file
    came_to_its_end: bool  # it was not stopped, and did not crash
    stuck: set[str] = set()  # the tests that were cut because they seemed to hang

    @property
    def was_whole(self) -> bool:
        """Whether every test of the suite ran."""
        asked_for_all = self.request.targets is None and not self.request.skip
        return asked_for_all and self.came_to_its_end and bool(self.report.results) and not self.report.left


def new_folder(suite: Suite) -> Path:
    """Return an empty folder for a request."""
    return Path(mkdtemp(dir=suite.scratch))


def launch(runner: Runner, suite: Suite, request: Request) -> Report:
    """Run a request to its end, or to the suite's deadline."""
    (run,) = run_side_by_side(runner, suite, [request])
    return run.report


def run_side_by_side(
    runner: Runner,
    suite: Suite,
    requests: Sequence[Request],
    should_stop: Callable[[Sequence[Listener]], bool] = lambda listeners: False,
) -> list[EndedLaunch]:
    """Run the requests until they end, the deadline passes, or `should_stop` returns True."""
    launches = [runner.launch(suite, request) for request in requests]
    listeners = [Listener(request.events, request.targets, request.skip) for request in requests]
    began_at, began = clock.now_ns(), clock.ticks()
    is_stopping = False

    def look() -> bool:
        nonlocal is_stopping
        for listener in listeners:
            listener.catch_up()
        if not is_stopping and should_stop(listeners):
            is_stopping = True
            for listener in listeners:
                listener.expect_stop()
        return is_stopping

    def seconds_until(moment: float | None) -> float | None:
        if moment is None:
            return None
        return moment - began

    def conclude(request: Request, listener: Listener, ended: Ended) -> EndedLaunch:
        targets = request.targets
        if targets is None:
            targets = runner.test_files(suite)
        report = runner.refine(suite, request, listener.conclude(ended, targets))
        if request.targets is None:
            targets = list(dict.fromkeys([*targets, *report.listed, *(report.test_files or ())]))
            _check_whole_run(runner, request, report, ended)
        return EndedLaunch(
            request=request,
            report=report,
            targets=targets,
            began_at=began_at,
            startup_seconds=seconds_until(listener.first_start_at or listener.first_test_at),
            launch_seconds=seconds_until(listener.first_test_at),
            load_seconds=listener.load_seconds,
            came_to_its_end=listener.has_ended(ended),
        )

    ends = suite.launcher.run(launches, look)
    return [conclude(*each) for each in zip(requests, listeners, ends, strict=True)]


def _check_whole_run(runner: Runner, request: Request, report: Report, ended: Ended) -> None:
    """Keep a whole run in which no test ran from looking like one that passed."""
    empty_files = {file for file, tests in report.listed.items() if not tests}
    passed_files = {result.id for result in report.with_status(Status.PASSED) if is_file(result.id)}
    if report.results.keys() - (passed_files & empty_files) or report.left or report.problem:
        return
    if ended.status is None or not report.attached:
        report.left = [WHOLE_SUITE]
    elif not request.skip:
        report.problem = f"{runner.name} collected no tests"
