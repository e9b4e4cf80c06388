"""The runs of one check, in the worktree or in its private copy."""

import os
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

from msgspec import Struct
from msgspec.structs import replace

from ... import runners, suites
from ...authorship import earlier
from ...authorship.earlier import EarlierFiles
from ...base import clock, codec
from ...private_copy import CopyError, PrivateCopy, missing_dependencies
from ...repo.git import Git
from ...repo.worktree import Worktree
from ...state import ledger
from ...state.records.results import Outcome, Result
from ...suites import launching
from ...suites.model import Earlier, Edit, Ended, Launch, Report, Request, Suite
from ...suites.runner import Runner
from ...terms.patterns import Paths
from ..planning.checks import Check, Task
from . import results
from .launcher import CheckLauncher, Conditions

Replaced = Mapping[str, str | None]  # by path: the file that takes its place in the copy, or None for no file

_POLL_INTERVAL = 0.02


class SharedCopy:
    """The private copy, which threads that want the same content use together, and the others in turn."""

    def __init__(self, worktree: Worktree) -> None:
        self.copy = PrivateCopy(worktree)
        self._vacancy = threading.Condition()
        self._users = 0
        self._replaced: Replaced = {}

    @contextmanager
    def holding(self, replaced: Replaced, deadline: clock.Deadline) -> Iterator[PrivateCopy]:
        """Have the copy hold the present content, but for the replaced paths. Raises OutOfTime and CopyError."""
        self._enter(replaced, deadline)
        try:
            yield self.copy
            if not self.copy.is_intact():
                raise CopyError("the private copy was deleted or damaged during the run", "It will be made again.")
        finally:
            with self._vacancy:
                self._users -= 1
                if not self._users:
                    self.copy.unlock()
                    self._vacancy.notify_all()

    def _enter(self, replaced: Replaced, deadline: clock.Deadline) -> None:
        with self._vacancy:
            while self._users and replaced != self._replaced:
                deadline.check()
                self._vacancy.wait(_POLL_INTERVAL)
            if not self._users:
                self.copy.lock(deadline)
                try:
                    self.copy.update(replaced, deadline)
                except BaseException:
                    self.copy.unlock()
                    raise
            self._users += 1
            self._replaced = replaced


class RunContext:
    """What all the checks of one Stop, command or round share."""

    def __init__(self, worktree: Worktree, state_folder: str, scratch: str, *, in_copy: bool) -> None:
        """With `in_copy`, even the present content is run in the private copy."""
        self.worktree = worktree
        self.state_folder = state_folder
        self.scratch = scratch
        self.in_copy = in_copy
        self.earlier_files = EarlierFiles(worktree, scratch)
        self._shared_copy: SharedCopy | None = None
        self._mutex = threading.Lock()

    @property
    def shared_copy(self) -> SharedCopy:
        with self._mutex:
            self._shared_copy = self._shared_copy or SharedCopy(self.worktree)
            return self._shared_copy


class Place(Struct, kw_only=True):
    """Where a check runs, with its command and its variables as they have to be there."""

    root: str
    run: str
    env: Mapping[str, str]
    launcher: CheckLauncher
    replaced: Replaced = {}


class CheckRuns:
    """Runs one task's check, as often and wherever its proof needs, and notes what those runs teach."""

    def __init__(
        self, context: RunContext, task: Task, deadline: clock.Deadline, shared: dict[object, Result] | None = None
    ) -> None:
        """`shared` holds the results of checks that have the same command."""
        self.context = context
        self.task = task
        self.deadline = deadline
        self.entries: list[ledger.RunEntry] = []
        self._launchers: list[CheckLauncher] = []
        self.in_tree_from = self.in_tree_until = 0  # on the clock that stamps files
        self.last_suite: Suite | None = None
        self._edits: list[Edit] | None = None
        self._shared = {} if shared is None else shared

    @property
    def server(self) -> str:
        """The address of a server that a run has connected to and did not start, or ""."""
        return next((launcher.servers.server for launcher in self._launchers if launcher.servers.server), "")

    @cached_property
    def runner(self) -> Runner:
        return runners.named(self.task.runner)

    @contextmanager
    def at_present(self) -> Iterator[Place]:
        """Give the place for runs on the present content."""
        with self.in_copy({}) if self.context.in_copy else self._in_tree() as place:
            yield place

    @contextmanager
    def in_copy(self, replaced: Replaced) -> Iterator[Place]:
        """Give the private copy as a place. Raises OutOfTime and CopyError."""
        contract = self.task.check.contract
        with self.context.shared_copy.holding(replaced, self.deadline) as copy:
            held = []
            if copy.lock_fd is not None:
                held.append(copy.lock_fd)
            folder = os.path.join(copy.root, contract.dir)
            launcher = CheckLauncher(self._conditions(), folder, held=held, to_user_paths=copy.to_user_paths)
            self._launchers.append(launcher)
            env = copy.environment(self.task.env)
            yield Place(
                root=copy.root, run=copy.to_copy_paths(contract.run), env=env, launcher=launcher, replaced=replaced
            )

    @contextmanager
    def _in_tree(self) -> Iterator[Place]:
        self.in_tree_from = self.in_tree_from or clock.now_ns()
        place = self._tree()
        self._launchers.append(place.launcher)
        try:
            yield place
        finally:
            self.in_tree_until = clock.now_ns()

    def _tree(self) -> Place:
        contract, worktree = self.task.check.contract, self.context.worktree
        launcher = CheckLauncher(self._conditions(), worktree.path(contract.dir))
        return Place(root=worktree.root, run=contract.run, env=self.task.env, launcher=launcher)

    def _conditions(self) -> Conditions:
        contract, worktree = self.task.check.contract, self.context.worktree
        claims = [f"check {worktree.name} {self.task.record.name}"]
        if contract.lock:
            claims.append(f"lock {contract.lock}")
        return Conditions(
            state_folder=self.context.state_folder,
            worktree=worktree.name,
            claims=claims,
            scratch=self.context.scratch,
            deadline=self.deadline,
            timeout=contract.timeout,
        )

    def suite(self, place: Place | None = None) -> Suite:
        """Return the check as a suite of tests: in a place, or else in the worktree."""
        place = place or self._tree()
        worktree = self.context.worktree
        self.last_suite = Suite(
            run=place.run,
            root=Path(place.root),
            folder=Path(place.root, self.task.check.contract.dir),
            env=place.env,
            files=self._files_in(place),
            record=self.task.record,
            worktree_id=worktree_id(worktree),
            notes=self._notes,
            scratch=Path(mkdtemp(dir=self.context.scratch)),
            launcher=place.launcher,
            deadline=self.deadline,
        )
        return self.last_suite

    @cached_property
    def _notes(self) -> Path:
        notes = notes_folder(self.context.worktree, self.task.record.name)
        with suppress(OSError):
            notes.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(notes, os.W_OK):
            return notes
        return Path(mkdtemp(dir=self.context.scratch))

    @cached_property
    def _present_files(self) -> list[str]:
        paths = Paths(Git(self.context.worktree.root, self.deadline).paths())
        deleted = {path for suspect in self.task.suspects for path in suspect.changes.deleted}
        return [path for path in paths.read_by(self.task.check.contract) if path not in deleted]

    def _files_in(self, place: Place) -> list[str]:
        restored = Paths(path for path, file in place.replaced.items() if file).read_by(self.task.check.contract)
        return sorted({path for path in self._present_files if place.replaced.get(path, path)}.union(restored))

    def edits_of_task(self) -> list[Edit]:
        """Return the edits that the task's tests are chosen by."""
        if self._edits is None:
            before: Mapping[str, str] = {}
            if self.task.suspects:
                before = self.task.suspects[-1].changes.before
            self._edits = self.edits(before, self.task.paths)
        return self._edits

    def edits(self, before: Mapping[str, str], paths: Collection[str]) -> list[Edit]:
        """Return the edits of some paths, for choosing tests. `before` names their earlier content, where known."""
        files = self.context.earlier_files.find({path: before[path] for path in paths if path in before}, self.deadline)
        inputs = Paths(paths).supporting(self.task.check.contract)
        edits = []
        for path in paths:
            text: bytes | Earlier = Earlier.UNKNOWN
            if file := files.get(path):
                text = earlier.read(file)
            elif path in files:
                text = Earlier.ABSENT
            edits.append(Edit(path, text, is_input=path in inputs))
        return edits

    def command(self, place: Place, check: Check, role: str) -> Result:
        """Run a check's command as it is written. Checks that have the same command share the run."""
        key = (role, place.root, *place.replaced.items(), "", *check.files)
        if key not in self._shared:
            self._shared[key] = self._command(place, check, role)
            return self._noted(self._shared[key], role)
        result, timeout = self._shared[key], check.contract.timeout
        if timeout and result.seconds > timeout:
            result = Result(outcome=Outcome.CUT_OFF, seconds=timeout)
        return self._noted(result, role)

    def _command(self, place: Place, check: Check, role: str) -> Result:
        if not self.task.runner or check.files:
            return self._with_advice(
                results.of_command(check, self._batches(place, check), place.root, self.context.worktree.root)
            )
        suite = self.suite(place)
        if self.task.records_reach and role != "proof":
            records_anew = bool(check.contract.select)
            report = suites.run_as_written(self.runner, suite, content=self.task.content_key, records_anew=records_anew)
        else:  # it is attached only so that it can be stopped gently, and gets a test database of its own
            report = launching.launch(self.runner, suite, Request(folder=launching.new_folder(suite), as_written=True))
        self._take_in(place, report)
        result = self._with_advice(
            results.of_command(check, [report.ended or Ended(status=None)], place.root, self.context.worktree.root)
        )
        if check.contract.select and result.outcome is not Outcome.NOT_STARTED:
            result.items = result.items | results.without_reach(report)
            result.attach_problem = results.attach_problem(check, report)
        return result

    def _batches(self, place: Place, check: Check) -> list[Ended]:
        """Run the command once for each batch of its files. The contract's timeout is for all of them together."""
        timeout = clock.Deadline(check.contract.timeout or clock.NEVER)
        batches: list[Ended] = []
        for argv in check.commands(place.run):
            batches += place.launcher.run([Launch(argv=argv, env=place.env)], lambda: not timeout.left())
            if batches[-1].status is None:
                break
        return batches

    def search(self, targets: list[str] | None, seconds: float | None, *, stop_at_failure: bool) -> Result:
        """Run tests on the present content, in their order, for so many seconds."""
        task, began = self.task, clock.ticks()
        has_input = bool(Paths(task.paths).supporting(task.check.contract))
        is_narrowed = targets is not None and task.only is None and not task.first and not has_input
        with self.at_present() as place:
            report = suites.search(
                self.runner,
                self.suite(place),
                targets,
                content=task.content_key,
                seconds=seconds,
                changed=task.paths if is_narrowed else (),
                stop_at_failure=stop_at_failure,
                record_all=task.unhurried,
            )
            return self._of_report(place, report, targets, began, "tests")

    def repeat(
        self,
        place: Place,
        targets: Sequence[str],
        content: str = "",
        *,
        skip: Collection[str] = (),
        until: Collection[str] = (),
        longest: Mapping[str, float] | None = None,
    ) -> Result:
        """Run just these tests, to the end. Their results are recorded under the key `content`."""
        began = clock.ticks()
        report = suites.repeat(
            self.runner,
            self.suite(place),
            list(targets),
            content=content,
            skip=frozenset(skip),
            until=until,
            longest=longest or {},
        )
        return self._of_report(place, report, list(targets), began, "proof")

    def _of_report(self, place: Place, report: Report, asked: list[str] | None, began: float, role: str) -> Result:
        self._take_in(place, report)
        result = self._with_advice(
            results.of_tests(self.task.check, report, asked, place.root, self.context.worktree.root)
        )
        if not place.launcher.started:
            return result
        return self._noted(replace(result, seconds=clock.ticks() - began), role)

    def _with_advice(self, result: Result) -> Result:
        """Add the advice to install dependencies, if a check cannot run in a linked worktree that has none yet."""
        if result.outcome is not Outcome.CANNOT_RUN:
            return result
        return replace(
            result, advice=missing_dependencies(self.context.worktree, self.task.check.contract.dir) or result.advice
        )

    def _take_in(self, place: Place, report: Report) -> None:
        for address in report.connections:
            place.launcher.servers.note(address)
        if place.root != self.context.worktree.root:
            to_user_paths = self.context.shared_copy.copy.to_user_paths
            for test, result in report.results.items():
                if result.message:
                    report.results[test] = replace(result, message=to_user_paths(result.message))

    def _noted(self, result: Result, role: str) -> Result:
        if result.outcome is not Outcome.NOT_STARTED:
            contract = self.task.check.contract
            seconds = round(result.seconds, 3)
            entry = ledger.RunEntry(
                contract=contract.name, at_moment=contract.pay_at, role=role, verdict=result.outcome, s=seconds
            )
            self.entries.append(entry)
        return result


def worktree_id(worktree: Worktree) -> str:
    return codec.digest(worktree.private)[:8]


def notes_folder(worktree: Worktree, command_digest: str = "") -> Path:
    """Return where a runner keeps notes on what it has kept for speed. Without a digest, where all of them lie."""
    return Path(worktree.private, "ontoref-hooks", "notes", command_digest)
