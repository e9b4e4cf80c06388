"""The search for a failure: the chosen tests run in order, in few launches, until there is a reason to stop."""

from collections.abc import Collection, Mapping, Sequence

from ..base import clock
from . import batches, history, saving, versions
from .events import tests_by_target
from .history import FileResults
from .launching import EndedLaunch, new_folder, run_side_by_side
from .limits import HangLimits, SearchWatch
from .model import WHOLE_SUITE, Report, Request, Status, Suite, TestResult, file_of, targets_covering
from .runner import Runner
from .running import runnable

_SHORTEST_LOADING = 0.6  # seconds that the files of the first batch may always take to load
_USUAL_LAUNCH = 2.0  # seconds until the first test, if no launch has been timed
_GROWTH = 4  # from one batch to the next
_HURRIED_RECORDING = 0.5  # seconds of tests to record while somebody waits, where recording slows them
_WORTH_LANES = 2.0  # seconds of tests


def search(
    runner: Runner,
    suite: Suite,
    targets: Sequence[str] | None,
    *,
    content: str,
    seconds: float | None,
    changed: Sequence[str] = (),
    stop_at_failure: bool,
    record_all: bool = False,
) -> Report:
    """Run the targets in order, or the whole suite, and put what is found on record.

    A test that has passed on this content is reported as passed, and is not run again. `seconds` count from the first
    test, and do not end a search in which no test has ended. A crash, or a test that seems to hang, ends it.
    `record_all` records reach even where that slows the tests.
    """
    is_whole = targets is None or WHOLE_SUITE in targets
    if targets is None or is_whole:
        targets = history.all_test_files(runner, suite)
    targets = runnable(runner, suite, targets)
    on_content = history.results_on(suite, content, set(map(file_of, targets)))
    passed = _passes(on_content, targets)
    waiting = _failed_first(on_content, _not_yet_passed(on_content, targets))
    if not waiting and (passed or not is_whole):
        return Report(results=passed)

    this_search = Search(
        runner,
        suite,
        on_content,
        passed,
        content=content,
        seconds=seconds,
        stop_at_failure=stop_at_failure,
        record_all=record_all,
    )
    if is_whole:
        this_search.run_whole()
    else:
        this_search.run_in_batches(waiting, changed)
    saving.note_if_all_have_run(runner, suite)
    return this_search.report


def loading_seconds(runner: Runner, suite: Suite) -> float:
    """Return how long it is expected to take to load all test files, without the runner's own start."""
    histories = history.of_files(suite)
    return sum(batches.load_seconds_of(histories.get(file)) for file in history.all_test_files(runner, suite))


class Search:
    """The launches of one search, and the report that grows from them."""

    def __init__(
        self,
        runner: Runner,
        suite: Suite,
        on_content: Mapping[str, FileResults],
        passed: Mapping[str, TestResult],
        *,
        content: str,
        seconds: float | None,
        stop_at_failure: bool,
        record_all: bool,
    ) -> None:
        self._runner = runner
        self._suite = suite
        self._content = content
        self._seconds = seconds
        self._stop_at_failure = stop_at_failure
        self._record_all = record_all
        self._suite_history = history.of_suite(suite)
        self._histories = history.of_files(suite)
        self._has_launched = False
        cuts = {test: count for done in on_content.values() for test, count in done.cuts.items() if record_all}
        hang_limits = HangLimits(self._suite_history, self._histories, cuts, seconds)
        self._watch = SearchWatch(hang_limits, self._histories, seconds=seconds, stop_at_failure=stop_at_failure)
        self.report = Report(results=dict(passed), parallel=self._suite_history.is_parallel)

    def run_whole(self) -> None:
        self._launch([None], ())

    def run_in_batches(self, targets: Sequence[str], changed: Sequence[str]) -> None:
        waiting = list(targets)
        loading_seconds = self._first_loading_seconds()
        while waiting:
            batch = self._next_batch(waiting, loading_seconds)
            runs = self._launch(self._lanes(batch), changed)
            launched = set(batch)
            waiting = self._still_waiting([target for target in waiting if target not in launched])
            if not self._may_go_on(runs):
                break
            loading_seconds = min(loading_seconds * _GROWTH, self._watch.seconds_left() / 3)
        self.report.left = _in_order([*self.report.left, *self._spelt_out(waiting)], targets)

    def _next_batch(self, waiting: Sequence[str], loading_seconds: float) -> list[str]:
        """Return the targets of the next launch. The more a launch costs, the more it runs of the files it loads."""
        batch = batches.first_batch(waiting, self._histories, loading_seconds)
        spare_seconds = self._suite_history.launch_seconds or _USUAL_LAUNCH
        return [*batch, *batches.later_in_same_files(batch, waiting[len(batch) :], self._histories, spare_seconds)]

    def _first_loading_seconds(self) -> float:
        """Return how long the first batch may take to load. The slower a launch is, the more is worth loading."""
        if not self._runner.loads_files_first:
            return clock.NEVER
        seconds = self._seconds or clock.NEVER
        if not self._stop_at_failure:
            return max(_SHORTEST_LOADING, seconds / 4)
        return max(_SHORTEST_LOADING, min(self._suite_history.startup_seconds or 0, seconds / 4))

    def _lanes(self, batch: Sequence[str]) -> list[list[str]]:
        """Divide a batch among launches that run side by side.

        The background keeps to one lane, so that it leaves the machine to the user.
        """
        if self._runner.loads_files_first:
            batch = batches.grouped(batch)
        histories = [self._histories.get(file) for file in set(map(file_of, batch))]
        seconds = sum(_WORTH_LANES if file is None else file.seconds() for file in histories)
        if self.report.parallel and not self._record_all and seconds > _WORTH_LANES:
            return batches.in_lanes(batch, batches.idle_cores())
        return [list(batch)]

    def _launch(self, lanes: Sequence[Sequence[str] | None], changed: Sequence[str]) -> list[EndedLaunch]:
        version = versions.note_present(self._runner, self._suite, hurried=not self._record_all)
        requests = [self._request(targets, changed, lane, len(lanes)) for lane, targets in enumerate(lanes)]
        runs = run_side_by_side(self._runner, self._suite, requests, self._watch.should_stop)
        for run in runs:
            self._watch.take(run.report.results.values())
            run.stuck = self._stuck(run.report)
            saving.save(self._runner, self._suite, run, self._content, version)
            self._add(run.report)
        self._has_launched = True
        self.report.searched_seconds = self._watch.seconds_used()
        return runs

    def _request(self, targets: Sequence[str] | None, changed: Sequence[str], lane: int, lanes: int) -> Request:
        files = set(self._histories) | set(map(file_of, self.report.results))
        if targets is not None:
            files = set(map(file_of, targets))
        record_seconds: float | None = _HURRIED_RECORDING
        if self._record_all:
            record_seconds = None
        elif self._has_launched:
            record_seconds = 0
        not_to_record = history.freshly_recorded(self._runner, self._suite, files)
        if targets is not None and record_seconds is not None:
            not_to_record |= self._too_slow_to_record(files)
        return Request(
            folder=new_folder(self._suite),
            targets=targets,
            skip=frozenset(test for test in self.report.results if file_of(test) in files and test not in files),
            changed=changed,
            record_seconds=record_seconds,
            recorded=not_to_record,
            lane=lane,
            lanes=lanes,
        )

    def _too_slow_to_record(self, files: Collection[str]) -> set[str]:
        """Return the tests and files that alone take more than the time for recording while somebody waits."""
        histories = [self._histories[file] for file in files if file in self._histories]
        seconds = {name: test.seconds or 0 for each in histories for name, test in each.tests.items()}
        return {name for name in seconds if seconds[name] > _HURRIED_RECORDING}

    def _stuck(self, report: Report) -> set[str]:
        """Return the tests that seemed to hang, or that alone outlasted the search."""
        stuck = set(self._watch.hanging)
        if self._seconds is not None and not self._watch.has_run_a_test:
            stuck.update(result.id for result in report.with_status(Status.CUT) if result.seconds >= self._seconds)
        return stuck

    def _add(self, more: Report) -> None:
        report = self.report
        report.results |= more.results
        report.left += more.left
        report.listed |= more.listed
        report.startup_reach += more.startup_reach
        report.connections = list(dict.fromkeys(report.connections + more.connections))
        report.parallel |= more.parallel
        report.problem = report.problem or more.problem
        report.lacks_command |= more.lacks_command
        report.ended = more.ended
        if more.test_files is not None:
            report.test_files = more.test_files
        if not self._has_launched:
            report.attached &= more.attached

    def _still_waiting(self, targets: Sequence[str]) -> list[str]:
        """Return the targets that still need a launch, by what the launches so far have told of their files."""
        report = self.report
        if report.test_files is not None:
            own_files = set(report.test_files)
            targets = [target for target in targets if file_of(target) in own_files]
        unrun = self._unrun_by_target()
        failed = {result.id for result in report.with_status(Status.FAILED)}

        def needs_a_launch(target: str) -> bool:
            if file_of(target) in report.listed:
                return target in unrun
            return file_of(target) not in failed

        return list(filter(needs_a_launch, targets))

    def _spelt_out(self, targets: Sequence[str]) -> list[str]:
        """Return the ids that have not run in place of each target whose file has been listed."""
        unrun = self._unrun_by_target()
        return [test for target in targets for test in unrun.get(target, [target])]

    def _unrun_by_target(self) -> dict[str, list[str]]:
        listed = (test for tests in self.report.listed.values() for test in tests)
        return tests_by_target(test for test in listed if test not in self.report.results)

    def _may_go_on(self, runs: Sequence[EndedLaunch]) -> bool:
        if self._watch.has_found_a_failure or not all(run.came_to_its_end for run in runs):
            return False
        launch_seconds = max(run.launch_seconds or run.startup_seconds or 0 for run in runs)
        return min(self._watch.seconds_left(), self._suite.deadline.left()) > launch_seconds


def _passes(on_content: Mapping[str, FileResults], targets: Sequence[str]) -> dict[str, TestResult]:
    """Return the results of the targets' tests that have passed on this content."""
    wanted = set(targets)
    results = (result for done in on_content.values() for result in done.results.values())
    passes = (result for result in results if result.status is Status.PASSED)
    return {result.id: result for result in passes if not wanted.isdisjoint(targets_covering(result.id))}


def _not_yet_passed(on_content: Mapping[str, FileResults], targets: Sequence[str]) -> list[str]:
    """Return the targets that may cover a test which has not passed on this content."""
    open_tests: set[str] = set()
    known_files = set()
    for file, done in on_content.items():
        open_tests.update(done.waiting or ())
        open_tests.update(test for test, result in done.results.items() if result.status is not Status.PASSED)
        if done.waiting is not None and file not in open_tests:
            known_files.add(file)
    open_targets = tests_by_target(open_tests)
    return [target for target in targets if file_of(target) not in known_files or target in open_targets]


def _failed_first(on_content: Mapping[str, FileResults], targets: Sequence[str]) -> list[str]:
    """Move to the front the targets with a test that has failed on this content, so that it is not overlooked now."""
    results = (result for done in on_content.values() for result in done.results.values())
    failed = tests_by_target(result.id for result in results if result.status is Status.FAILED)
    return sorted(targets, key=lambda target: target not in failed)


def _in_order(left: Sequence[str], targets: Sequence[str]) -> list[str]:
    """Return what is left, once each, in the order of the first target that stands for it."""
    places = {target: place for place, target in enumerate(targets)}

    def place_of(test: str) -> int:
        return min(places.get(target, len(places)) for target in targets_covering(test))

    return sorted(dict.fromkeys(left), key=place_of)
