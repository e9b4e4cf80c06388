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
from ..engine import handover, stop
from ..engine.turn import Turn, session_lock
from ..hosts import wiring
from ..hosts.events import Event, Reply
from ..repo.worktree import TERMS
from ..state import tables
from ..state.records.turns import Session
from ..state.store import StateError, Store
from ..system import stopping
from . import event_input, replies, session, session_notes, spending, tools
from .context import AffectedWorktree, EventContext, affected_worktrees, is_gated
from .replies import WorktreeReply

DOCTOR_SESSION = "ontoref-hook doctor"  # its events are answered with our version, and change nothing
_UNKNOWN_BUDGET = 30.0  # seconds; it stands in for the budget of a turn that is not on record yet
_UNHEARD_KINDS = ("compacted", "session-end")  # the replies to these events reach nobody


def answer(arguments: Sequence[str], sent: float) -> bytes:
    """Read one event from stdin, and return one line of JSON. `sent` is when the executable started, in ticks."""
    try:
        printed = _answer(_host_in(arguments), sent)
    except BaseException as error:
        printed = hosts.named(hosts.DEFAULT).render("", Reply(to_user=str(_fault(error))))
    return f"{codec.dumps(printed)}\n".encode()


def _host_in(arguments: Sequence[str]) -> str:
    """Return the name of the host that the command line gives, as `--host NAME` or `--host=NAME`."""
    words = [word for argument in arguments for word in argument.split("=", 1)]
    if not words:
        return hosts.DEFAULT
    if len(words) == 2 and words[0] == "--host" and words[1] in hosts.NAMES:
        return words[1]
    what = f"`handle` takes only --host {'|'.join(hosts.NAMES)}, not {' '.join(arguments)}"
    raise Problem(what, "Run `ontoref-hook install`.")


def _answer(host_name: str, sent: float) -> dict[str, object]:
    try:
        payload = event_input.read()
    except ValueError as error:
        with suppress(FileNotFoundError):  # the folder has been deleted
            if is_gated(os.getcwd()):
                raise Problem(f"The event {error}, so it was let through unchecked") from None
        return {}
    host = wiring.sender(host_name, payload)
    if host is None:
        return {}
    event = host.parse(payload)
    if event is None:
        return {}
    event.sent = sent
    if event.session == DOCTOR_SESSION:
        return host.render(event.name, Reply(to_user=f"ontoref-hooks {__version__}"))
    return host.render(event.name, respond(event))


def respond(event: Event) -> Reply:
    """Handle an event in each worktree that it concerns, and return the reply to the host."""
    parts = []
    for affected in affected_worktrees(event):
        reply = _respond_in(affected, event)
        parts.append(replace(reply, root=affected.worktree.root))
    return replies.combine(event, parts)


def _respond_in(affected: AffectedWorktree, event: Event) -> WorktreeReply:
    """Handle an event in one worktree. All that it does there is recorded in one transaction, or not at all."""
    try:
        store = Store.open(affected.worktree)
    except StateError as error:
        return WorktreeReply(notices=[_fault(error)])
    with closing(store):
        reply = WorktreeReply()
        holds_session_lock = False
        try:
            stopping.stop_orphaned_runs(store.folder)
            _lock_session(store, event.session)
            holds_session_lock = True
            context = _load_context(store, event)
            reply = _handle(context, affected)
            reply = _commit(context, reply)
            if context.turn and event.kind in ("after-tool", "stop") and context.settings.ahead:
                handover.start_background(context.turn)
            return reply
        except Exception as error:
            fault = _fault(error, store)
        if event.kind == "stop":  # Here the user would take silence for an all-clear, so the fault is told every time.
            fault = replace(fault, about=None)
        reply = WorktreeReply(notices=[fault, *reply.if_unrecorded, *reply.notices])
        store.discard()
        if holds_session_lock:
            with suppress(StateError):
                reply = _commit(EventContext(event, store, _session(store, event), None), reply)
        return reply


def _load_context(store: Store, event: Event) -> EventContext:
    record = store.get(tables.TURN, event.session)
    session_record = _session(store, event)
    turn = Turn(store, record, event.sent) if record else None
    return EventContext(event, store, session_record, turn)


def _lock_session(store: Store, id: str) -> None:
    """Take the session's lock, waiting for its other hook calls for a little longer than their budget."""
    arrived = clock.ticks()
    budget = _UNKNOWN_BUDGET
    while not store.locks.take(session_lock(store.worktree, id), clock.Deadline(0.25)):
        # The call ahead may open the turn meanwhile, or close it just before it lets go of the lock.
        if record := store.get(tables.TURN, id):
            budget = record.charges.budget
        if clock.ticks() - arrived > budget + 0.5 or clock.interrupted():
            raise Problem("another hook call of this session has not ended, so this event was let through")


def _session(store: Store, event: Event) -> Session:
    return store.get(tables.SESSION, event.session) or Session()


def _handle(context: EventContext, affected: AffectedWorktree) -> WorktreeReply:
    """Do what every event needs, and then call the handler for the event's kind."""
    event, store = context.event, context.store
    if not store.get(tables.HEARD, event.host):
        store.put(tables.HEARD, event.host, clock.now())
    if not store.get(tables.TRUST):
        session_notes.drop_open_turn(event.session, affected.worktree.root)
        return _untrusted(event, affected.worktree.root)
    event.from_person = session.is_from_person(context)
    missed = _catch_up(context)
    if context.settings.ahead:
        handover.note_presence(store, event, context.turn)
    allowance = spending.enforce(store, event, context.settings)
    if allowance.ended and context.turn:
        stop.abandon(context.turn)
    if allowance.decision == "allow":
        reply = _by_kind(context, affected, may_repair=not allowance.is_denying)
    else:
        reply = WorktreeReply(decision=allowance.decision, reason=allowance.reason)
    if reply.decision == "block":
        spending.note_block(store, event.session)
    if event.kind not in _UNHEARD_KINDS:  # taken last, so that they stay in the queue if the handler is killed
        missed += handover.late_notices(store, event.session, at_prompt=event.kind == "prompt")
    return replace(reply, notices=missed + allowance.notices + reply.notices)


def _untrusted(event: Event, root: str) -> WorktreeReply:
    if event.kind in _UNHEARD_KINDS:
        return WorktreeReply()
    text = f"The terms in {root}/{TERMS} are not trusted, so nothing is checked."
    text += " Review them with `ontoref-hook trust`."
    return WorktreeReply(notices=[Notice(code="untrusted", subject=root, text=text)])


def _by_kind(context: EventContext, affected: AffectedWorktree, *, may_repair: bool) -> WorktreeReply:
    match context.event.kind:
        case "session-start":
            return session.start(context)
        case "prompt":
            return session.prompt(context)
        case "before-tool":
            return tools.before(context, affected)
        case "after-tool":
            return tools.after(context)
        case "stop":
            return session.stop(context, may_repair=may_repair)
        case "compacted":
            return session.compacted(context)
        case "session-end":
            return session.end(context)


def _catch_up(context: EventContext) -> list[Notice]:
    """Deal with what has become of the session's turn since its last event, and return notices of lost work."""
    event, turn = context.event, context.turn
    root = context.store.worktree.root
    if turn is None:
        had_note = session_notes.drop_open_turn(event.session, root)  # the note is made before the turn is recorded
        if not had_note:
            return []
        text = f"A hook call in {root} was killed or failed as it opened a turn, so no check saw the work since then."
        return [Notice(code="unchecked", subject=root, text=text, about=None)]
    if stop.is_stale(turn.record) and event.kind not in ("stop", "session-end"):
        stop.abandon(turn)
        session_notes.drop_open_turn(event.session, root)
        context.turn = None
        return stop.abandoned_work_notices(context.store)
    turn.tracker.next_event()
    return []


def _commit(context: EventContext, reply: WorktreeReply) -> WorktreeReply:
    """Store all that the event has changed, and return the reply with only the notices that are to be given now."""
    event, store, turn = context.event, context.store, context.turn
    given = replies.notices_to_give(store, context.session, event, reply)
    if turn:
        turn.save()
    if context.session != _session(store, event):
        store.put(tables.SESSION, event.session, context.session)
    store.commit()
    if turn and turn.closed:
        session_notes.drop_open_turn(event.session, store.worktree.root)
    return replace(reply, notices=given)


def _fault(error: BaseException, store: Store | None = None) -> Notice:
    """Return the notice of an error. The traceback of an unexpected one goes to a log, if there is a store."""
    text = notices.masked(str(error))
    if not isinstance(error, Problem):
        text = f"ontoref-hooks failed, and let the event through: {type(error).__name__}: {text:.300}"
        if store:
            log = store.logs.keep(notices.masked("".join(traceback.format_exception(error))))
            if log:
                text += f". Details: {log}"
    return Notice(code="internal-error", subject="ontoref-hooks", text=text, about=text)
