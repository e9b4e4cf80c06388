"""Breaks off a test that runs long, so that one slow or endless test does not use up a turn's wait."""

from __future__ import annotations

import signal
import threading
import traceback
from collections.abc import Callable
from types import FrameType

RETRY = 0.05


class Postponed(BaseException):
    """Raised in the test's own body, so its fixtures still clean up."""


class Patience:
    def __init__(self, is_own: Callable[[str], object]) -> None:
        self.is_own = is_own
        self.exhausted = False

    def start(self, seconds: float | None) -> None:
        self.exhausted = False
        free = signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
        if seconds and free and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGALRM, self._expire)
            signal.setitimer(signal.ITIMER_REAL, seconds, RETRY)

    def stop(self) -> None:
        if signal.getsignal(signal.SIGALRM) == self._expire:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)

    def _expire(self, number: int, frame: FrameType | None) -> None:
        stack = [outer.f_code for outer, _ in traceback.walk_stack(frame)]
        importing = any(code.co_name == "_find_and_load" for code in stack)
        if not importing and any(code.co_name.startswith("test") and self.is_own(code.co_filename) for code in stack):
            self.exhausted = True
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Postponed
