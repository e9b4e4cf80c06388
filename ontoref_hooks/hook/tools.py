"""The events before and after a tool call."""

from .. import hosts, shell
from ..advice import actors, cost, directives
from ..base import clock, notices
from ..base.errors import Problem
from ..base.notices import Notice
from ..engine import stop, tools
from ..engine.turn import Turn
from . import session_notes
from .context import AffectedWorktree, EventContext
from .replies import WorktreeReply


def before(context: EventContext, affected: AffectedWorktree) -> WorktreeReply:
    """Open the turn, see whether the tool may run, note what it may write, and warn."""
    event = context.event
    reply = WorktreeReply(notices=_overtime(context))
    if event.tool == "harmless" or not (context.turn or affected.is_direct):
        return reply
    turn = context.turn or _open_turn(context, reply)
    script = affected.script
    if script and affected.is_direct:
        mismatches, policy = actors.mismatches(context.terms(), script, event.command)
        reply.notices += mismatches
        if policy != "Warn":
            reply.decide("ask" if policy == "Ask" else "deny", notices.render(mismatches))
        if policy == "Deny":
            return reply
    if event.tool == "edit":
        decision = tools.before_edit(turn, _edited_paths(context))
    else:
        decision = tools.before_command(turn, event.call, script, stays_open=event.may_stay_open)
    reply.notices += decision.notices + decision.stops
    if decision.stops:
        reply.decide("deny", f"{notices.render(decision.stops)}\nThere is nothing to repair. Stop, and tell the user.")
    if script and affected.is_direct:
        reply.notices += _warnings(context, turn, script)
    return reply


def after(context: EventContext) -> WorktreeReply:
    """Record that a tool has ended. If it ran a check's own command, and that passed, the check counts as passed."""
    event, turn = context.event, context.turn
    if turn is None:
        return WorktreeReply()
    call = turn.record.calls.commands.get(event.call)
    turn.tracker.edit_ends(_edited_paths(context))
    turn.tracker.command_ends(event.call, in_background=event.in_background)
    if call and event.command:
        contracts = tools.checks_run_by(turn.terms, turn.worktree, event.command, event.cwd)
        if contracts and hosts.named(event.host).exited_zero(event):
            tools.record_agents_pass(turn, contracts, call.start)
    return WorktreeReply()


def _edited_paths(context: EventContext) -> list[str]:
    return [path for path in map(context.store.worktree.relative, context.event.paths) if path]


def _open_turn(context: EventContext, reply: WorktreeReply) -> Turn:
    """Open a turn for the session, and add to `reply` the notices of what went wrong on the way."""
    event, store = context.event, context.store
    root = store.worktree.root
    for other in stop.abandon_stale_turns(store, event.sent):
        session_notes.drop_open_turn(other, root)
    terms = context.terms("hook")
    turn = Turn.new(store, event.session, terms, event.sent)
    context.turn = turn
    reply.notices += (fault.notice() for fault in terms.faults)
    if context.session.report_by is None and terms.settings.turn_time:
        context.session.report_by = clock.now() + terms.settings.turn_time
    try:
        session_notes.add_open_turn(event.session, root)
    except OSError as error:
        text = f"A turn that ends outside {root} will not be checked: {error}."
        text += " Set XDG_STATE_HOME to a folder that can be written."
        reply.notices.append(Notice(code="internal-error", subject="the state folder", text=text))
    try:
        turn.begin()
    except clock.OutOfTime:
        if clock.interrupted():  # If the turn were kept, it would miss the work after the interrupt too.
            raise Problem("the hook was interrupted as it opened the turn") from None
        text = "The working tree could not be read within the budget, so this turn's work is left to the next."
        reply.notices.append(Notice(code="unchecked", subject="the working tree", text=text, about=None))
    return turn


def _warnings(context: EventContext, turn: Turn, script: shell.Script) -> list[Notice]:
    """Return the warnings about a command: that its order is no longer in force, or that it is expensive."""
    found = directives.stale_in_command(context.planner(), script, context.event.command, context.deadline())
    found += cost.priced_later(turn, context.terms(), script)
    if script.limit:
        text = f"A command was not read to its end ({script.limit}), so it got no warnings."
        found.append(Notice(code="unchecked", subject="a command", text=text, about=script.limit))
    return found


def _overtime(context: EventContext) -> list[Notice]:
    """Return a notice, once, when the turn has run for longer than `turn_time`."""
    if not context.session.report_by or clock.now() <= context.session.report_by:
        return []
    context.session.report_by = 0
    limit = clock.span(context.terms().settings.turn_time or 0)
    text = f"This turn has run for more than {limit}. Report back to the user on where the work stands."
    return [Notice(code="turn-time", subject="the turn", text=text, to="both", about=None)]
