"""Starting the processes of one check, and stopping them without harm."""

import errno
import os
import signal
from collections.abc import Callable, Sequence

from msgspec import Struct

from ...base import clock, codec
from ...suites.model import Ended, Launch
from ...system import orphans, output, process, stopping
from ...system.servers import ServerWatch
from ...system.stopping import RunNote

_NEVER_BEGUN = Ended(status=None)
_POLL_INTERVAL = 0.02  # seconds between two questions whether to stop
_LEAST_WAIT = 0.15  # seconds for a process to stop, even after the deadline
_LONGEST_WAIT = 4.0  # and before it is left to a supervisor
_FIRST_SAMPLE, _SAMPLE_INTERVAL = 0.1, 0.3  # seconds, for looks at its connections
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)  # the machine's, and so not the check's
_TERMINATED = (-signal.SIGTERM, 128 + signal.SIGTERM)


class Conditions(Struct, kw_only=True):
    """The conditions under which a check's processes run."""

    state_folder: str
    worktree: str
    claims: list[str]  # no run with one of these in common may still be stopping
    scratch: str
    deadline: clock.Deadline
    timeout: float | None  # of each launch


class CheckLauncher:
    """Runs a check's processes in one folder, which lies in the worktree or in its private copy."""

    def __init__(
        self,
        conditions: Conditions,
        folder: str,
        *,
        held: Sequence[int] = (),
        to_user_paths: Callable[[str], str] = str,
    ) -> None:
        """`held` are locks that have to stay held until the processes end. `to_user_paths` rewrites their output."""
        self._conditions = conditions
        self._folder = folder
        self._held = held
        self._to_user_paths = to_user_paths
        self.servers = ServerWatch()
        self.started = 0  # how many launches

    def run(self, launches: Sequence[Launch], should_stop: Callable[[], bool]) -> list[Ended]:
        """Run the launches side by side, as `suites.model.Launcher` describes."""
        conditions = self._conditions
        if (
            not stopping.wait_for(conditions.state_folder, self._is_in_the_way, conditions.deadline)
            or not conditions.deadline.left()
        ):
            return [_NEVER_BEGUN] * len(launches)
        children: dict[process.ChildProcess, RunNote] = {}
        try:
            for launch in launches:
                child = process.ChildProcess(launch.argv, self._folder, launch.env)
                children[child] = self._note(child, launch)
            self.started += 1
            stopped = self._supervise(children, should_stop)
        except OSError as error:
            return [_NEVER_BEGUN if error.errno in _SHORTAGES else Ended(status=127, output=str(error))] * len(launches)
        finally:
            self._stop({child: note for child, note in children.items() if child.status is None})
        return [self._ended(child, was_stopped=child in stopped) for child in children]

    def _is_in_the_way(self, note: RunNote) -> bool:
        return not set(note.claims).isdisjoint(self._conditions.claims)

    def _note(self, child: process.ChildProcess, launch: Launch) -> RunNote:
        assert child.mark
        conditions = self._conditions
        note = RunNote(
            pid=child.pid,
            mark=child.mark.name,
            folder=os.fspath(launch.folder or ""),
            scratch=conditions.scratch,
            worktree=conditions.worktree,
            claims=conditions.claims,
        )
        if launch.folder:
            child.mark.note(codec.dumps(note).encode())
        return note

    def _supervise(
        self, children: dict[process.ChildProcess, RunNote], should_stop: Callable[[], bool]
    ) -> set[process.ChildProcess]:
        """Wait until the processes have ended, or have to stop. Return those whose status will mean nothing."""
        deadline = self._conditions.deadline
        timeout = clock.Deadline(self._conditions.timeout or clock.NEVER)
        next_sample = clock.Deadline(_FIRST_SAMPLE)
        running = list(children)
        while running and deadline.left() and timeout.left() and not should_stop():
            process.wait(running, deadline.within(min(_POLL_INTERVAL, timeout.left())))
            running = [child for child in running if child.status is None]
            if not next_sample.left() and not self.servers.server:
                for child in running:
                    self.servers.sample(child.pid)
                next_sample = clock.Deadline(_SAMPLE_INTERVAL)
        if any(child.status in _TERMINATED for child in children):
            # A host signals the hook and its descendants in any order, so the hook's own SIGTERM may be on its way.
            process.wait([], deadline.within(0.2))
        if clock.interrupted():  # a check that got the signal too may exit with any status, even 0
            return set(children)
        return {child for child in running if not child.poll()}

    def _stop(self, children: dict[process.ChildProcess, RunNote]) -> None:
        """Ask the processes to stop, wait for a moment, and leave those that need longer to a supervisor."""
        if not children:
            return
        for note in children.values():
            stopping.ask(note)
        patience = clock.Deadline(
            min(_LONGEST_WAIT, max(_LEAST_WAIT, self._conditions.deadline.left())), grace=_LEAST_WAIT
        )
        least = clock.Deadline(_LEAST_WAIT, grace=_LEAST_WAIT)
        running = list(children)
        while running and patience.left() and (self._conditions.deadline.left() or least.left()):
            process.wait(running, patience.within(_POLL_INTERVAL))
            running = [child for child in running if child.status is None]
        # What a process that was stopped leaves running would no longer be found.
        orphans.end([note.mark for child, note in children.items() if child not in running])
        for child in running:
            stopping.leave_to_supervisor(children[child], self._conditions.state_folder, self._held)
            child.ended = clock.ticks()
            child.close()

    def _ended(self, child: process.ChildProcess, *, was_stopped: bool) -> Ended:
        seconds = child.ended - child.started
        if child.status == 0 and not was_stopped:
            return Ended(status=0, seconds=seconds)
        text, is_whole = output.text_of(child.streams, self._conditions.deadline.left())
        status = None if was_stopped else child.status
        return Ended(status=status, seconds=seconds, output=self._to_user_paths(text), output_is_whole=is_whole)
