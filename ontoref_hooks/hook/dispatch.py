"""From an event to a reply. This is the one place that catches everything: no fault of ours may trap the agent."""

import os
import traceback
from collections.abc import Sequence
from contextlib import closing, suppress

from msgspec.structs import replace

from .. import __version__, hosts
from ..base import clock, codec, notices
from ..base.errors import Problem
from ..base.notices import Notice
from ..engine import abandon, handover
from ..engine.turn import Turn, session_lock
from ..hosts import wiring
from ..hosts.events import Event, Reply
from ..repo.worktree import TERMS
from ..state import tables
from ..state.records.sessions import Session
from ..state.store import StateError, Store
from ..system import stopping
from . import ahead, answers, intake, locating, open_turns, session, spending, tools
from .answers import Answer
from .locating import Concern
from .visit import Visit

DOCTOR_SESSION = "ontoref-hook doctor"  # its events are answered with our version, and change nothing
_UNKNOWN_BUDGET = 30.0


def answer(arguments: Sequence[str], sent: float) -> bytes:
    """Read one event from stdin, and return one line of JSON. `sent` is when the executable started, in ticks."""
    try:
        printed = _answer(_host_in(arguments), sent)
    except BaseException as error:
        printed = hosts.named(hosts.DEFAULT).render("", Reply(to_user=str(_fault(error))))
    return f"{codec.dumps(printed)}\n".encode()


def _host_in(arguments: Sequence[str]) -> str:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    if words and not (len(words) == 2 and words[0] == "--host" and words[1] in hosts.NAMES):
        what = f"`handle` takes only --host {'|'.join(hosts.NAMES)}, not {' '.join(arguments)}"
        raise Problem(what, "Run `ontoref-hook install`.")
    return words[1] if words else hosts.DEFAULT


def _answer(host_name: str, sent: float) -> dict[str, object]:
    try:
        payload = intake.read()
    except ValueError as error:
        with suppress(FileNotFoundError):  # the folder has been deleted
            if locating.is_gated(os.getcwd()):
                raise Problem(f"The event {error}, so it was let through unchecked") from None
        return {}
    host = wiring.sender(host_name, payload)
    if host is None or (event := host.parse(payload)) is None:
        return {}
    event.sent = sent
    reply = Reply(to_user=f"ontoref-hooks {__version__}") if event.session == DOCTOR_SESSION else respond(event)
    return host.render(event.name, reply)


def respond(event: Event) -> Reply:
    return answers.reply(
        event, [replace(_in(each, event), root=each.worktree.root) for each in locating.concerns(event)]
    )


def _in(concern: Concern, event: Event) -> Answer:
    """All that the event does in one worktree is recorded in one transaction, or not at all."""
    try:
        store = Store.open(concern.worktree)
    except StateError as error:
        return Answer(notices=[_fault(error)])
    with closing(store):
        answer, locked = Answer(), False
        try:
            stopping.take_charge(store.folder)
            _await_session(store, event.session)
            locked = True
            record = store.get(tables.TURN, event.session)
            visit = Visit(event, store, _session(store, event), Turn(store, record, event.sent) if record else None)
            answer = _attend(visit, concern)
            answer = _leave(visit, answer)
            if visit.turn and event.kind in ("after-tool", "stop") and visit.settings.ahead:
                ahead.start(visit.turn)
            return answer
        except Exception as error:
            fault = _fault(error, store)
        # A Stop is where the user would take silence for an all-clear.
        fault = replace(fault, about=None) if event.kind == "stop" else fault
        answer = Answer(notices=[fault, *answer.if_unrecorded, *answer.notices])
        store.discard()
        with suppress(StateError):
            answer = _leave(Visit(event, store, _session(store, event), None), answer) if locked else answer
        return answer


def _await_session(store: Store, id: str) -> None:
    """Wait for the session's other hook calls."""
    arrived = clock.ticks()
    while not store.locks.take(session_lock(store.worktree, id), clock.Deadline(0.25)):
        record = store.get(tables.TURN, id)  # asked each time, since the call ahead may be the one that opens the turn
        if (
            clock.ticks() - arrived > (record.charges.budget if record else _UNKNOWN_BUDGET) + 0.5
            or clock.interrupted()
        ):
            raise Problem("another hook call of this session has not ended, so this event was let through")


def _session(store: Store, event: Event) -> Session:
    return store.get(tables.SESSION, event.session) or Session()


def _attend(visit: Visit, concern: Concern) -> Answer:
    event, store, root = visit.event, visit.store, concern.worktree.root
    if not store.get(tables.HEARD, event.host):
        store.put(tables.HEARD, event.host, clock.now())
    if not store.get(tables.TRUST):
        open_turns.drop(event.session, root)
        text = f"The terms in {root}/{TERMS} are not trusted, so nothing is checked."
        text += " Review them with `ontoref-hook trust`."
        untrusted = Notice(code="untrusted", subject=root, text=text)
        return Answer(notices=[] if event.kind in ("compacted", "session-end") else [untrusted])
    event.from_person = session.is_from_person(visit)
    missed = _catch_up(visit)
    if event.kind not in ("compacted", "session-end"):  # whose replies reach nobody
        missed += handover.late_notices(store, event.session, at_prompt=event.kind == "prompt")
    if visit.settings.ahead:
        ahead.note(store, event, visit.turn)
    spent = spending.attend(store, event, visit.settings)
    if spent.ended and visit.turn:
        abandon.abandon(visit.turn)
    if spent.decision == "allow":
        answer = _by_kind(visit, concern, may_repair=not spent.denying)
    else:
        answer = Answer(decision=spent.decision, reason=spent.reason)
    if answer.decision == "block":
        spending.note_block(store, event.session)
    return replace(answer, notices=missed + spent.notices + answer.notices)


def _by_kind(visit: Visit, concern: Concern, *, may_repair: bool) -> Answer:
    match visit.event.kind:
        case "session-start":
            return session.start(visit)
        case "prompt":
            return session.prompt(visit)
        case "before-tool":
            return tools.before(visit, concern)
        case "after-tool":
            return tools.after(visit)
        case "stop":
            return session.stop(visit, may_repair=may_repair)
        case "compacted":
            return session.compacted(visit)
        case "session-end":
            return session.end(visit)


def _catch_up(visit: Visit) -> list[Notice]:
    """With what has become of the session's turn since its last event."""
    event, turn, root = visit.event, visit.turn, visit.store.worktree.root
    if turn is None:
        text = f"A hook call in {root} was killed or failed as it opened a turn, so no check saw the work since then."
        noted = open_turns.drop(event.session, root)  # the note is made before the turn is recorded
        return [Notice(code="unchecked", subject=root, text=text, about=None)] if noted else []
    if abandon.is_stale(turn.record) and event.kind not in ("stop", "session-end"):
        abandon.abandon(turn)
        open_turns.drop(event.session, root)
        visit.turn = None
        return abandon.report(visit.store)
    turn.tracker.next_event()
    return []


def _leave(visit: Visit, answer: Answer) -> Answer:
    """Put all of it on record, and keep the notices that are to be given now."""
    event, store, turn = visit.event, visit.store, visit.turn
    given = answers.sift(store, visit.session, event, answer)
    if turn:
        turn.save()
    if visit.session != _session(store, event):
        store.put(tables.SESSION, event.session, visit.session)
    store.commit()
    if turn and turn.closed:
        open_turns.drop(event.session, store.worktree.root)
    return replace(answer, notices=given)


def _fault(error: BaseException, store: Store | None = None) -> Notice:
    text = notices.masked(str(error))
    if not isinstance(error, Problem):
        log = store.logs.keep(notices.masked("".join(traceback.format_exception(error)))) if store else ""
        text = f"ontoref-hooks failed, and let the event through: {type(error).__name__}: {text:.300}"
        text += f". Details: {log}" if log else ""
    return Notice(code="internal-error", subject="ontoref-hooks", text=text, about=text)
