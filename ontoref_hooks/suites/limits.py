"""When a search stops: at a failure, when its time is up, or at a test that seems to hang."""

from collections.abc import Collection, Mapping, Sequence

from ..base import clock
from .events import Listener
from .history import FileHistory, SuiteHistory, TestHistory, fingerprint
from .model import Status, TestResult, file_of, is_file

_MANY_TIMES = 10  # its time on record, after which a test seems to hang
_SHORTEST_HANG = 2.0  # seconds
_MOST_OF_THE_TIME = 0.8
_UNHURRIED_SECONDS = 60.0  # stands in for the time of a search that has no limit
_MORE_PATIENCE = 4  # each time that a test has been cut on the same content, it gets this many times longer


class HangLimits:
    """Tells how long a test or a file may run before it seems to hang."""

    def __init__(
        self, suite: SuiteHistory, files: Mapping[str, FileHistory], cuts: Mapping[str, int], seconds: float | None
    ) -> None:
        self._suite = suite
        self._files = files
        self._cuts = cuts
        self._seconds = seconds
        tests = (test for file in files.values() for name, test in file.tests.items() if not is_file(name))
        self._slowest_test = max((test.seconds or 0 for test in tests), default=0)

    def seconds_for(self, test: str, *, is_first: bool) -> float:
        """Return how long a test or file may run. `is_first` tells that no test of its launch has ended yet."""
        patience: int = _MORE_PATIENCE ** self._cuts.get(test, 0)
        if is_file(test):
            return patience * max(self._for_file(test, is_first), _SHORTEST_HANG)
        return patience * max(self._for_test(test, is_first), _SHORTEST_HANG)

    def _for_test(self, test: str, is_first: bool) -> float:
        history = self._files.get(file_of(test), FileHistory()).tests.get(test, TestHistory())
        usual = None if history.was_skipped else history.seconds
        if usual is None and self._seconds is None:
            return clock.NEVER
        limit = _MOST_OF_THE_TIME * (self._seconds or _UNHURRIED_SECONDS)
        if usual is not None:
            # In another order, this test may be the one to set up what a slower test set up before.
            limit = max(_MANY_TIMES * usual, min(limit, 2 * self._slowest_test))
        if is_first:
            limit += 2 * self._suite.first_test_seconds
        return limit

    def _for_file(self, file: str, is_first: bool) -> float:
        """Return how long a whole file may run.

        A file's time includes imports and compiling, which take far longer when a cache is cold.
        """
        history = self._files.get(file)
        if history is None:
            if is_first or self._seconds is None:
                return clock.NEVER
            return self._seconds
        usual = history.seconds() + (self._suite.startup_seconds or 0)
        return max(_MANY_TIMES * usual, self._seconds or _UNHURRIED_SECONDS)


class SearchWatch:
    """Watches the launches of one search, and tells when to stop them."""

    def __init__(
        self,
        hang_limits: HangLimits,
        files: Mapping[str, FileHistory],
        *,
        seconds: float | None,
        stop_at_failure: bool,
    ) -> None:
        self._hang_limits = hang_limits
        self._files = files
        self._seconds = seconds
        self._stop_at_failure = stop_at_failure
        self._results_seen: dict[Listener, int] = {}
        self._first_test_at = clock.NEVER
        self._last_look_at = clock.ticks()
        self.has_run_a_test = False
        self.has_found_a_failure = False
        self.hanging: set[str] = set()

    def should_stop(self, listeners: Sequence[Listener]) -> bool:
        self._last_look_at = clock.ticks()
        for listener in listeners:
            self._first_test_at = min(self._first_test_at, listener.first_test_at or clock.NEVER)
            self.take(listener.ended_tests[self._results_seen.get(listener, 0) :])
            self._results_seen[listener] = len(listener.ended_tests)
            self._look_for_a_hang(listener)
        return self.has_found_a_failure or bool(self.hanging) or self.seconds_left() <= 0

    def take(self, results: Collection[TestResult]) -> None:
        for result in results:
            if result.status in (Status.PASSED, Status.FAILED):
                self.has_run_a_test = True
                self._first_test_at = min(self._first_test_at, clock.ticks())
            if result.status is Status.FAILED and self._stop_at_failure and not self._is_known_to_be_old(result):
                self.has_found_a_failure = True

    def seconds_left(self) -> float:
        """Return what is left of the search's time, which has no end until a test has run."""
        if self._seconds is None or not self.has_run_a_test:
            return clock.NEVER
        return self._first_test_at + self._seconds - clock.ticks()

    def seconds_used(self) -> float:
        """Return how much of the search's time has been used, without the wait for its last launch to stop."""
        if not self.has_run_a_test:
            return 0
        return max(0.0, self._last_look_at - self._first_test_at)

    def _is_known_to_be_old(self, failure: TestResult) -> bool:
        earlier = self._files.get(file_of(failure.id), FileHistory()).tests.get(failure.id, TestHistory())
        return earlier.failure_is_old and earlier.failure == fingerprint(failure)

    def _look_for_a_hang(self, listener: Listener) -> None:
        for test in listener.innermost():
            seconds = clock.ticks() - listener.running[test]
            if seconds > self._hang_limits.seconds_for(test, is_first=not listener.ended_tests):
                self.hanging.add(test)
