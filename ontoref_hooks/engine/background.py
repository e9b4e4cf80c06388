"""Running checks while nobody waits: the loop of `ahead = true` and of `watch`.

It looks at what is wanted, runs one round of that in the private copy, and waits for a change. What is wanted is, the
most pressing first: what the Stop of an open turn will need, the rest of that turn's tests, pending work, the rest of
each suite that a turn has touched, and, under `watch` alone, a result for whatever a person saves.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Literal, Protocol

from msgspec import Struct
from msgspec.structs import replace

from .. import suites
from ..authorship import changes as changes_of
from ..authorship import earlier
from ..base import clock, codec, files
from ..base.errors import Problem
from ..base.notices import Notice, listing, quoted
from ..repo.git import Git
from ..repo.snapshot import Snapshot
from ..repo.worktree import Worktree
from ..state import tables
from ..state.records.checks import Pending
from ..state.records.results import Answer, Blame, Outcome
from ..state.records.sessions import Round
from ..state.records.turns import Charges
from ..state.store import Store
from ..suites.model import file_of
from ..system import load
from ..system.listening import Listener
from ..terms import loading
from ..terms.plan import Due, Plan, Request
from ..terms.planner import COMMAND_PROBE_LIMIT, Planner
from ..terms.scope import Paths
from ..terms.trust import Trust
from . import account, checks, costs, disturbance, handover, plan, results, review, stop, wording
from .cache import LIFE, Cache
from .checks import Check
from .examination import Done, Examination, site_of
from .pending import PendingWork
from .runs import Runs, Site
from .tasks import Task, Work
from .turn import Turn

_HALF_DONE = 5 * 60.0  # seconds without an event, after which a turn's work is no longer taken to be in progress
_AFTER_RUNS = 0.1  # seconds to wait for a change before the next look
_AT_REST = 10.0  # trust, dates and the environment change with no event in the tree
_LONGEST_RUN = 600.0  # seconds for one run that no turn waits for
_LONGEST_PIECE = 32  # times the usual one
_PINNED = 200  # files

Purpose = Literal["stop", "more tests", "review", "pending", "rest", "watch"]


class Board(Protocol):
    """Where a person sees what goes on."""

    def show(self, name: str, state: str, seconds: float | None = None) -> None: ...
    def keep_only(self, names: Sequence[str]) -> None: ...
    def tell(self, notices: Sequence[Notice]) -> None: ...


class Batch(Struct, kw_only=True):
    """The tasks of one round."""

    purpose: Purpose
    tasks: list[Task]
    cache: Cache
    content: Snapshot
    work: Work | None = None  # of the open turn that they are for; or, for a review, of the turn that left it


class Loop:
    def __init__(self, worktree: Worktree, board: Board, *, for_sessions: bool) -> None:
        """One that is `for_sessions` works only for their turns, and ends with them."""
        self._worktree = worktree
        self._board = board
        self._for_sessions = for_sessions
        self._listener = Listener(worktree.root, Git(worktree.root).ignored)
        self._tried: dict[tuple[str, str], tuple[str, float]] = {}  # by purpose and check: what was tried, and when
        self._rest: dict[str, tuple[object, list[str]]] = {}  # by check: for what, and the tests that are still to run
        self._stretch: dict[str, int] = {}  # by check: how many times the usual time a piece of its tests gets

    def run(self) -> None:
        """Go on until a signal ends it, or the sessions have gone."""
        while not clock.interrupted() and self._worktree.has_terms:
            # Afresh each time, since the state's folder may be deleted at any moment.
            with closing(Store.open(self._worktree)) as store:
                if not Trust(store).given:
                    raise Problem("this repository is not trusted", "Run `ontoref-hook trust`.")
                if not store.locks.take(handover.loop_lock(store), clock.Deadline(0.1)):
                    hint = "Another `ontoref-hook watch` is running, or a session's, which `ahead = true` starts."
                    raise Problem("this worktree is being watched already", hint)
                if self._for_sessions and _sessions_have_gone(store):
                    return
                doings = _doings(store)
                has_run = not handover.is_machine_needed(store) and self._play_a_round(store)
                self._wait(store, _AFTER_RUNS if has_run else _AT_REST, doings)

    def _wait(self, store: Store, seconds: float, doings: object) -> None:
        """Wait until the files have changed and settled, or the sessions are doing something else."""
        deadline = clock.Deadline(seconds)
        while deadline.left() and os.path.exists(store.file):
            if self._listener.wait(deadline) or _doings(store) != doings:
                return

    def _play_a_round(self, store: Store) -> bool:
        """Tell whether anything was wanted."""
        terms, tree = loading.current(store, "hook"), Paths(Git(self._worktree.root).paths())
        self._listener.follow(tree.all)
        now = store.snapshot(clock.Deadline(grace=1))
        planner = Planner(self._worktree, terms, Trust(store), now=clock.now(), probe_limit=COMMAND_PROBE_LIMIT)
        in_force = planner.plan(Request(moments=["Turn"], paths=tree), clock.Deadline())
        cache = Cache(store, planner)
        if not self._for_sessions:
            self._show(cache, in_force, now)
        for batch in self._wanted(cache, in_force, now):
            batch.tasks = [task for task in batch.tasks if self._may_run(batch, task)]
            if batch.tasks:
                self._play(batch)
                return True
        store.commit()
        return False

    # What is wanted

    def _wanted(self, cache: Cache, in_force: Plan, now: Snapshot) -> Iterator[Batch]:
        store = cache.store
        yield from _for_open_turns(store)
        at_work = _sessions_at_work(store)
        contracts = {due.contract.name: due.contract for due in in_force.runnable}
        waiting = {name: work for name, work in store.all(tables.PENDING).items() if name in contracts}
        waiting = {name: work for name, work in waiting.items() if not _must_wait(work, at_work)}
        tasks = {
            name: _task_for_pending(cache, Due(contract=contracts[name], paths=w.paths), w, now)
            for name, w in waiting.items()
        }
        tasks = {name: task for name, task in tasks.items() if task}

        due = [task for name, task in tasks.items() if task and waiting[name].is_due]
        yield Batch(purpose="pending", tasks=[self._piece(task) for task in due], cache=cache, content=now)
        for name, task in tasks.items():
            if task and task.older and waiting[name].review:
                work = Work(
                    changes=task.older.changes, opened=waiting[name].turn, blocked_for=_blocked_for(name, waiting[name])
                )
                yield Batch(
                    purpose="review",
                    tasks=[replace(task, own=task.older, older=None)],
                    cache=cache,
                    content=now,
                    work=work,
                )
        if not load.is_on_battery():
            for name, task in tasks.items():
                if task and waiting[name].rest_of_suite and not waiting[name].is_due:
                    yield self._rest_of(cache, task, "rest", occasion=(waiting[name].since, waiting[name].grown))
        if not self._for_sessions and not at_work:
            yield from self._for_a_person(cache, in_force, now)

    def _for_a_person(self, cache: Cache, in_force: Plan, now: Snapshot) -> Iterator[Batch]:
        """Under `watch`, each check gets a result for the present content, which a later Stop can go by."""
        whole: list[Task] = []
        by_test: list[Task] = []
        for check in checks.make(self._worktree, in_force.runnable, clock.Deadline()):
            missing = [part for part in check.parts if not cache.get(check.contract, now, part)]
            if missing and _is_worth_keeping(cache, check):
                task = plan.by_test(cache, plan.plain_task(cache, check.only(missing), now))
                (by_test if task.by_test else whole).append(_limited(task, cache.settings.budget))
        yield Batch(purpose="watch", tasks=whole, cache=cache, content=now)
        for task in by_test:
            yield self._rest_of(cache, task, "watch", occasion=task.content)

    def _rest_of(self, cache: Cache, task: Task, purpose: Purpose, occasion: object) -> Batch:
        """Return the next piece of the tests that have not run. They are listed once, so that it comes to an end."""
        if self._rest.get(task.name, (None, []))[0] != occasion:
            with site_of(cache.store) as site:
                runs = Runs(site, task, clock.Deadline())
                self._rest[task.name] = occasion, suites.rest(runs.runner, runs.suite(), task.content)
        tests = self._rest[task.name][1]
        if not tests and purpose == "rest":
            PendingWork(cache.store).followed_up(task.name, rest_of_suite=False)
            earlier.tidy(cache.store, task.present)
        tasks = [self._piece(replace(task, only=tests))] if tests else []
        return Batch(purpose=purpose, tasks=tasks, cache=cache, content=task.present)

    def _piece(self, task: Task) -> Task:
        """Tests are run in pieces, so that what a new turn needs does not wait for all of them."""
        if not task.by_test or task.search_seconds is None:
            return task
        seconds = 2 * task.search_seconds * self._stretch.get(task.name, 1)
        return replace(task, search_seconds=seconds, finds_all=True, unhurried=True)

    def _may_run(self, batch: Batch, task: Task) -> bool:
        """A run may leave no result, as when it cannot start. It is not repeated as it is."""
        tried, at = self._tried.get((batch.purpose, task.name), ("", 0))
        was_tried = tried == _attempt(batch, task) and clock.now() - at < LIFE
        return not was_tried and costs.may_run_in_background(batch.cache.store, task.check.contract)

    # One round

    def _play(self, batch: Batch) -> None:
        store = batch.cache.store
        store.locks.take(handover.round_lock(store), clock.Deadline())  # only a probe of it can be in the way
        try:
            _announce(batch)
            with site_of(store, in_copy=True) as site:
                states = self._review(batch, site) if batch.purpose == "review" else self._examine(batch, site)
            store.commit()
        finally:
            store.locks.release(handover.round_lock(store))
        for task in batch.tasks:
            state, seconds = states.get(task.name, ("dropped", None))
            tried = "" if state == "dropped" else _attempt(batch, task)
            self._tried[batch.purpose, task.name] = tried, clock.now()
            self._board.show(task.name, state, seconds)

    def _examine(self, batch: Batch, site: Site) -> dict[str, tuple[str, float | None]]:
        """Run the tasks, record what comes of them, and return how each ended."""
        store, pending = batch.cache.store, PendingWork(batch.cache.store)
        examination: Examination[Answer] = Examination(batch.cache, site, clock.Deadline(), "watch")
        terms = loading.current(store, "glance").digest
        ended: list[Done[Answer]] = []
        dropped: set[str] = set()
        stirred: set[str] = set()
        for just_ended in examination.run(batch.tasks, stop.examine):
            ended += just_ended
            unfinished = {task.name for task in batch.tasks}.difference(done.task.name for done in ended)
            if self._must_end(batch):
                dropped |= unfinished
            elif self._listener.heard():
                stirred.update(_changed_since(store, batch.content))
                has_new_terms = loading.current(store, "glance").digest != terms
                dropped |= unfinished if has_new_terms else _overtaken(batch, Paths(stirred)) & unfinished
            examination.executor.cancel(dropped)
            for name in {name for job in examination.executor.running for name in job.names} - dropped:
                self._board.show(name, "running")

        changed = Paths([*stirred, *_changed_since(store, batch.content)])
        disturbance.voided(ended, changed)
        states: dict[str, tuple[str, float | None]] = {}
        for done in ended:
            name, result = done.task.name, done.value.result
            if disturbance.reads_any(done.task.check, changed) or (
                name in dropped and not _is_of_use(batch, done.value)
            ):
                continue
            self._record(batch, pending, done, was_cut_short=name in dropped)
            if name not in dropped:
                states[name] = wording.OUTCOMES[result.outcome], result.seconds
        return states

    def _must_end(self, batch: Batch) -> bool:
        """An answer for a turn that has closed would serve nobody, and keep its pending work waiting."""
        store = batch.cache.store
        is_in_vain = batch.work is not None and batch.work.session not in store.keys(tables.TURN)
        have_gone = self._for_sessions and _sessions_have_gone(store)
        return clock.interrupted() or is_in_vain or have_gone or handover.is_machine_needed(store)

    def _record(self, batch: Batch, pending: PendingWork, done: Done[Answer], *, was_cut_short: bool) -> None:
        cache, task, answer = batch.cache, done.task, done.value
        result = answer.result
        stop.keep(cache, done)
        # Low priority stretches a run, and the hook starts nothing that it believes too long for the time left.
        known = costs.of(cache.store, task.check.contract).measured
        if result.outcome.is_conclusive and (known is None or result.seconds < known or result.attach_problem):
            costs.learn(cache.store, task.check, result, cache.settings.budget)
        if task.only and result.left == task.only and not was_cut_short:  # the piece was too short for one test
            self._stretch[task.name] = min(2 * self._stretch.get(task.name, 1), _LONGEST_PIECE)
        if batch.work:
            cache.keep_answer(task, replace(answer, occasion=batch.work.occasion))
            return
        if task.only and batch.purpose in ("rest", "watch") and result.outcome.is_conclusive:
            self._rest[task.name] = self._rest[task.name][0], result.left
        work = pending.pending.get(task.name)
        if result.outcome is Outcome.PASSED or (work and batch.purpose != "watch"):
            pending.apply(task, answer)
        if work and batch.purpose != "watch":
            _tell_of_failures(cache.store, task, answer, work)
            earlier.tidy(cache.store, task.present)

    def _review(self, batch: Batch, site: Site) -> dict[str, tuple[str, float | None]]:
        """Finish what a Stop had no time for, or will have none for."""
        cache, work, (task,) = batch.cache, batch.work, batch.tasks
        assert work
        answer = task.so_far or Answer(result=replace(results.passed(task.check), items={}))
        found = review.of_work(cache, site, work, [(task, answer)], clock.Deadline(_LONGEST_RUN), "watch").get(
            task.name
        )
        if _changed_since(cache.store, batch.content) or handover.is_machine_needed(cache.store):
            cache.store.discard()
            return {}
        if not work.session:  # its turn has closed
            PendingWork(cache.store).followed_up(task.name, review=False)
            if found:
                found = replace(found, changed=[each for each in found.changed if each.how != "suppressed"])
                account.add_review(cache.store, work.opened, found)
                for notice in wording.on_review(task.name, found):
                    handover.tell_later(cache.store, notice)
        return {task.name: (wording.OUTCOMES[answer.result.outcome], None)}

    def _show(self, cache: Cache, in_force: Plan, now: Snapshot) -> None:
        """Show how each check stands that needs no run."""
        self._board.keep_only([due.contract.name for due in in_force.due])
        self._board.tell([*(fault.notice() for fault in cache.terms.faults), *in_force.stops, *in_force.notices])
        for due in in_force.due:
            if due.action != "run":
                self._board.show(due.contract.name, due.action)
        for check in checks.make(self._worktree, in_force.runnable, clock.Deadline()):
            if known := cache.get_all(check.contract, now, check.parts, ""):
                outcome = Outcome.PASSED if known.passed else Outcome.FAILED
                self._board.show(check.name, wording.OUTCOMES[outcome], costs.of(cache.store, check.contract).measured)
            elif not _is_worth_keeping(cache, check) or not costs.may_run_in_background(cache.store, check.contract):
                self._board.show(check.name, "not watched")


def _for_open_turns(store: Store) -> list[Batch]:
    batches = []
    for record in store.all(tables.TURN).values():
        # A copy of the turn with a budget of its own, which is never saved.
        turn = Turn(store, replace(record, charges=Charges(budget=record.charges.budget)), clock.ticks())
        with suppress(clock.OutOfTime, Problem):  # it may have closed meanwhile; its Stop tells of any other fault
            batches += _for_turn(turn)
    order: list[Purpose] = ["stop", "review", "more tests"]
    return sorted(batches, key=lambda batch: order.index(batch.purpose))


def _for_turn(turn: Turn) -> list[Batch]:
    """Return what the turn's Stop would run now, then the review of its tests, then the tests that did not fit."""
    agenda, work, cache = stop.make_plan(turn), turn.work(), turn.cache
    needed, answered = [], list(agenda.answered)
    for task in agenda.to_run:
        if task.so_far and task.so_far.occasion == work.occasion:
            answered.append((task, task.so_far))
        elif task.own and _is_worth_keeping(cache, task.check):
            needed.append(_limited(replace(task, older=None, only=None, so_far=None), cache.settings.budget))

    def batch(purpose: Purpose, tasks: list[Task]) -> Batch:
        return Batch(purpose=purpose, tasks=tasks, cache=cache, content=work.changes.present, work=work)

    unblocked = [(task, answer) for task, answer in answered if not answer.blamed(Blame.NEW)]
    more = [
        replace(task, only=answer.result.left, so_far=answer, older=None)
        for task, answer in unblocked
        if answer.result.left
    ]
    reviews = [batch("review", [replace(task, so_far=answer)]) for task, answer in unblocked if task.by_test]
    return [batch("stop", needed), *reviews, batch("more tests", more)]


def _blocked_for(name: str, work: Pending) -> dict[str, list[str]]:
    return {} if work.blocked_for is None else {name: work.blocked_for}


def _must_wait(work: Pending, at_work: set[str]) -> bool:
    """Work in progress may fail a check whatever the pending work did. A test's proof can still tell the two apart."""
    return work.session in at_work or (bool(at_work) and (work.is_for_a_stop or not work.is_due))


def _task_for_pending(cache: Cache, due: Due, work: Pending, now: Snapshot) -> Task | None:
    made = checks.make(cache.store.worktree, [due], clock.Deadline())
    if not made:
        return None
    task = plan.by_test(cache, plan.plain_task(cache, made[0], now))
    task.older = plan.older_suspect(cache, task.check, work, changes_of.none(now))
    task.paths = work.paths or Paths(work.edits).read_by(due.contract)
    if task.by_test and not work.paths:
        task.only = work.tests or None
    return _limited(task, _LONGEST_RUN, only_if_unlimited=True)


def _limited(task: Task, seconds: float, *, only_if_unlimited: bool = False) -> Task:
    """Return a task whose runs have a timeout, since no deadline ends them. Selected tests have their own limits."""
    contract = task.check.contract
    if task.by_test and not only_if_unlimited:
        seconds = _LONGEST_RUN
    timeout = contract.timeout or seconds
    if not only_if_unlimited:
        timeout = min(timeout, seconds)
    return replace(task, check=replace(task.check, contract=replace(contract, timeout=timeout)))


def _is_worth_keeping(cache: Cache, check: Check) -> bool:
    """Tell whether a later Stop could use a result of the check."""
    return check.contract.cache and not costs.is_barred(cache.store, check.contract, cache.settings.budget)


def _is_of_use(batch: Batch, answer: Answer) -> bool:
    """Of a run that was ended early. The tests that it got to count, but not in place of all that a Stop would do."""
    if batch.purpose == "stop":
        return bool(answer.blamed(Blame.NEW))
    return answer.result.made_of == "tests" and not answer.failures


def _attempt(batch: Batch, task: Task) -> str:
    content = batch.cache.key(task.check.contract, batch.content)
    occasion = batch.work.occasion if batch.work else ""
    before = [suspect.changes.before for suspect in task.suspects]
    return codec.digest(content, task.check.files, task.only, task.search_seconds, before, occasion)


def _announce(batch: Batch) -> None:
    """Put the round on record, so that a Stop can take it over."""
    store = batch.cache.store
    times = [2 * (task.search_seconds or 0) or costs.estimate(store, task.check) for task in batch.tasks]
    known = [seconds for seconds in times if seconds is not None]
    expected = costs.side_by_side(known, batch.cache.settings.slots) if len(known) == len(times) else None
    work = batch.work.changes.digest if batch.work and batch.purpose == "stop" else ""
    names = [task.name for task in batch.tasks]
    store.put(tables.ROUND, "", Round(contracts=names, work=work, expected=expected, began=clock.now_ns()))
    store.commit()


def _changed_since(store: Store, content: Snapshot) -> list[str]:
    return content.differences(store.snapshot(clock.Deadline(grace=1), content.anchor))


def _overtaken(batch: Batch, changed: Paths) -> set[str]:
    """Return the checks whose files have changed. When an agent edits, what its Stop will need comes first."""
    edited = {path for turn in batch.cache.store.all(tables.TURN).values() for path in turn.calls.edits}
    if batch.purpose != "stop" and edited.intersection(changed.all):
        return {task.name for task in batch.tasks}
    return {task.name for task in batch.tasks if changed.read_by(task.check.contract)}


def _tell_of_failures(store: Store, task: Task, answer: Answer, work: Pending) -> None:
    """Keep for the next event what pending work has turned out to break."""
    name = task.name
    broken, unproven = answer.blamed(Blame.EARLIER_TURN), answer.blamed(Blame.UNPROVEN)
    if not broken and not unproven:
        return
    tests = [failure.id for failure in broken or unproven if failure.is_test]
    rests_on = list(dict.fromkeys([*map(file_of, tests), *work.edits, *work.paths]))[:_PINNED]
    stamps = {path: files.stamp(store.worktree.path(path)) for path in rests_on}
    store.update(tables.FAILING, name, lambda failing: failing and replace(failing, proved_on=stamps))

    details = f"It says {quoted((broken or unproven)[0].message)}. To run it: {answer.command}"
    if tests:
        details = f"Failing: {listing(tests)}. {details}"
    if not broken:
        text = f"{name} fails in the background, which may or may not be an earlier turn's doing. {details}"
        handover.tell_later(store, Notice(code="unproven", subject=name, text=text, about=text))
        return
    text = f"{name} was broken by the turn of {clock.moment(work.turn)}, or since, as the background has found."
    handover.tell_later(store, Notice(code="regression", subject=name, text=f"{text} {details}", about=None))
    is_untouched = all(task.present.changes.get(path, "") == edit.after for path, edit in work.edits.items())
    if is_untouched and work.session:
        text = f"For your information: your earlier work broke {name}, as was found after that turn had ended."
        notice = Notice(code="regression", subject=name, text=f"{text} {details}", to="agent", about=None)
        handover.tell_later(store, notice, work.session)


def _sessions_have_gone(store: Store) -> bool:
    """Tell whether the sessions have ended, or no longer want anything run ahead."""
    last_event = max((presence.at for presence in store.all(tables.PRESENT).values()), default=0)
    settings = loading.settings(store) or loading.current(store, "glance").settings
    return clock.now() - last_event > handover.QUIET or not settings.ahead


def _sessions_at_work(store: Store) -> set[str]:
    """Return the sessions whose open turns have changed something. One that was killed soon does not count."""
    have_changes = {session for session, history in store.all(tables.HISTORY).items() if history.changes}
    live = [turn for turn in store.all(tables.TURN).values() if clock.now() - turn.active < _HALF_DONE]
    return {turn.session for turn in live if turn.calls.edits or turn.session in have_changes}


def _doings(store: Store) -> object:
    """Return a value that changes when there may be something new to run, or a reason to end."""
    turns = {session: (turn.opened, turn.blocks.total) for session, turn in store.all(tables.TURN).items()}
    return handover.is_machine_needed(store), turns, store.keys(tables.PRESENT), store.keys(tables.PENDING)
