"""Stops a run when the hook asks, in a way that lets each teardown run.

A thread watches for the request, and then signals the main thread again and again. The handler looks at the stack to
see what is running, and raises an exception there only if the runner will clean up after it.
"""

from __future__ import annotations

import _thread
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from .patching import real

_SIGNAL = signal.SIGURG  # It is rarely used, and does nothing in a process that has dropped our handler.
_POLL_SECONDS = 0.05
_SECONDS_FOR_A_TEST = 2
_SECONDS_FOR_SET_UP = 20  # A set-up that is broken off has no teardown, so it gets longer.
_SECONDS_BETWEEN_TRIES = 3  # for code that catches the exception and goes on

# The functions of unittest, pytest and Django that show what is running.
_TEARDOWN = {
    "_callTearDown",
    "_handleModuleTearDown",
    "_post_teardown",
    "_run_exitfuncs",
    "_tearDownPreviousClass",
    "doClassCleanups",
    "doCleanups",
    "doModuleCleanups",
    "drop_databases",
    "pytest_sessionfinish",
    "pytest_unconfigure",
    "teardown_databases",
    "teardown_exact",
    "teardown_test_environment",
}
_SET_UP = {
    "__exit__",
    "_callSetUp",
    "_clone_test_db",
    "_create_test_db",
    "_do_configure",
    "_handleClassSetUp",
    "_handleModuleFixture",
    "_pre_setup",
    "pytest_fixture_setup",
    "pytest_sessionstart",
    "save_template",
}
_TEST = {"_callTestMethod", "pytest_runtest_call"}


class BrokenOff(BaseException):
    """Ends a test. The runners take it for a failure and tear down, while `except Exception` in a test lets it by."""


class SetUpBrokenOff(Exception):
    """Ends a set-up. The runners clean up after a shared set-up only if it raises an ordinary exception."""


class LoadingBrokenOff(KeyboardInterrupt):
    """Ends the start-up, or the loading of tests, as Ctrl-C would."""


class Stopper:
    """Notices a request to stop, and breaks off what is running once that has had its time."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.asked_at: float | None = None
        self._next_try = 0.0
        self._watching_in = 0  # the id of the process, since a fork does not keep the thread
        self.is_loading = True  # No test or fixture is at work, so there is nothing to wait for.
        self.broke_off = False  # What was running has been interrupted, so its result means nothing.
        self.before_breaking_off: Callable[[], None] = lambda: None

    def listen(self) -> None:
        if self._watching_in != real.getpid():
            self._watching_in = real.getpid()
            with suppress(ValueError):  # A runner outside the main thread can only be stopped between tests.
                signal.signal(_SIGNAL, self._break_off_if_due)
                # A thread of this kind is not among those that `threading` shows to the tests.
                _thread.start_new_thread(self._watch, (_thread.get_ident(), signal.pthread_kill))
        with suppress(OSError):
            real.close(real.open(f"{self._folder}/listening", os.O_WRONLY | os.O_CREAT, 0o600))

    def stop_listening(self) -> None:
        """Let the hook interrupt whatever follows the runner in the command."""
        self.is_loading = False
        if not self.is_asked():
            with suppress(OSError):
                real.unlink(f"{self._folder}/listening")

    def is_asked(self) -> bool:
        """Tell whether the hook has asked the run to stop, or has gone."""
        if self.asked_at is None and self._finds_request():
            self.asked_at = real.clock()
        return self.asked_at is not None

    def _finds_request(self) -> bool:
        if real.access(f"{self._folder}/stop", os.F_OK):
            return True
        try:
            real.stat(self._folder)
        except OSError as error:  # A test that has given up its rights gets another error.
            return isinstance(error, FileNotFoundError)
        return False

    def _watch(self, main_thread: int, send: Callable[[int, int], None]) -> None:
        while True:
            if self.is_asked():
                send(main_thread, _SIGNAL)
            real.sleep(_POLL_SECONDS)

    def _break_off_if_due(self, number: int, frame: FrameType | None) -> None:
        now = real.clock()
        if self.asked_at is None or now < self._next_try or _is_cleaning_up_after_us():
            return
        interruption = self._interruption(_functions_on_stack(frame), now - self.asked_at)
        if interruption:
            self._next_try = now + _SECONDS_BETWEEN_TRIES
            self.broke_off = True
            self.before_breaking_off()
            raise interruption("The hook asked this run to stop.")

    def _interruption(self, functions: set[str], waited: float) -> type[BaseException] | None:
        """Return the exception that ends what is running, or None if that is to go on for now."""
        if functions & _TEARDOWN:
            return None
        if "create_test_db" in functions and "migrate" in functions:
            return LoadingBrokenOff  # `databases` drops what is half made.
        if functions & _SET_UP:
            if waited >= _SECONDS_FOR_SET_UP:
                return SetUpBrokenOff
        elif functions & _TEST:
            if waited >= _SECONDS_FOR_A_TEST:
                return BrokenOff
        elif self.is_loading:
            return LoadingBrokenOff
        return None


def _functions_on_stack(frame: FrameType | None) -> set[str]:
    functions = set()
    while frame is not None:
        functions.add(frame.f_code.co_name)
        frame = frame.f_back
    return functions


def _is_cleaning_up_after_us() -> bool:
    """Tell whether a `finally` or `except` block is at work on an earlier interruption."""
    return isinstance(sys.exc_info()[1], (BrokenOff, SetUpBrokenOff, LoadingBrokenOff))
