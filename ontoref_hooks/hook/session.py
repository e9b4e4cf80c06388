"""The events of a session that concern no tool: its start, a prompt, a compaction, a Stop, and its end."""

from msgspec.structs import replace

from ..advice import directives
from ..base import clock, notices
from ..base.notices import Notice
from ..engine import cleanup
from ..engine.replying import unchecked
from ..engine.stop import abandon, abandon_stale_turns, abandoned_work_notices, check_turn
from ..terms import lineage
from ..terms.model import Terms
from . import session_notes
from .context import EventContext
from .replies import WorktreeReply

_ABOUT_CHECK = (
    "To test your changes here, run `ontoref-hook check` in place of the whole suite: it runs the linters and the "
    "tests that your changes reach, says which failures are new and which were there before, and is not repeated "
    "when you stop."
)


def start(context: EventContext) -> WorktreeReply:
    """Close the turns that other sessions have left behind, and brief the agent."""
    source, store = context.event.source, context.store
    if source == "compact":
        context.session.told = []
    for session in abandon_stale_turns(store, context.event.sent):
        session_notes.drop_open_turn(session, store.worktree.root)
    session_notes.prune()
    terms = context.terms("hook")
    reply = WorktreeReply(notices=abandoned_work_notices(store) + [fault.notice() for fault in terms.faults])
    if terms.directives:
        has_past = source in ("compact", "resume")
        reply.briefing = directives.briefing(context.planner(), context.deadline(), with_retired=has_past)
    if _has_selected_tests(terms):
        reply.briefing = f"{reply.briefing}\n{_ABOUT_CHECK}".strip()
    return reply


def _has_selected_tests(terms: Terms) -> bool:
    contracts = lineage.contracts_in_force(terms.sows, clock.now())
    return any(contract.select and contract.pay_at == "Turn" for contract in contracts)


def is_from_person(context: EventContext) -> bool:
    """Tell whether a person wrote the prompt, unlike a task's notification or our own block sent back by the host."""
    if not context.event.from_person:
        return False
    blocked_with = context.session.blocked_with
    repeats_our_block = bool(blocked_with) and blocked_with in context.event.text
    return not repeats_our_block


def prompt(context: EventContext) -> WorktreeReply:
    """At a person's prompt, renew the turn's budget and time limit, and warn of orders that are no longer in force."""
    if not context.event.from_person:
        return WorktreeReply()
    if context.turn:
        context.turn.renew()
    turn_time = context.settings.turn_time
    context.session.report_by = turn_time and clock.now() + turn_time
    return WorktreeReply(notices=_stale_in(context, context.event.text, "The prompt"))


def compacted(context: EventContext) -> WorktreeReply:
    """Forget what the agent was told, and warn of stale orders in the summary at the next event that it hears."""
    context.session.told = []
    summary = context.event.text
    if summary.lstrip().startswith("<analysis>"):
        # The model's notes on the way to its summary are not kept in the conversation.
        summary = summary.partition("</analysis>")[2] or summary
    return WorktreeReply(notices=_stale_in(context, summary, "The summary"))


def stop(context: EventContext, *, may_repair: bool) -> WorktreeReply:
    """Check the turn's changes, and block the Stop if the turn broke something and the agent `may_repair` it."""
    event, session = context.event, context.session
    if event.subagents_running:
        return WorktreeReply()
    if event.sent < session.blocked_at <= clock.ticks():  # This duplicates the Stop that has just been blocked.
        return WorktreeReply()
    stale_orders = _stale_in(context, event.text, "The closing message")
    reply = WorktreeReply(notices=[replace(notice, to="user") for notice in stale_orders])
    reply.notices += session_notes.unserved_prompt_notices(event.session, event.prompt_id)
    if context.turn:
        if event.commands_running is not False:
            reply.notices += unchecked.still_running(context.turn)
        reason_not_to_block = "" if may_repair else "the turn is over its limit on spend, and may call no more tools"
        checked = check_turn(context.turn, reason_not_to_block)
        reply.notices += checked.notices + checked.stops
        if checked.stops:
            reply.decide("halt", notices.render(checked.stops))
        elif block := checked.block:
            reply.decide("block", block.reason)
            reply.if_unrecorded = [_not_blocked(name) for name in block.contracts]
            session.blocked_at = clock.ticks()
            session.blocked_with = block.reason.partition("\n")[0]
            return reply
    session.report_by = None
    session.blocked_with = ""
    return reply


def end(context: EventContext) -> WorktreeReply:
    """Close the session's turn without running its checks, and clean up."""
    if context.turn:
        abandon(context.turn)
    cleanup.after_session(context.store)
    return WorktreeReply()


def _not_blocked(name: str) -> Notice:
    text = f"{name} was broken by this turn. It was not blocked, because the block could not be recorded."
    return Notice(code="regression", subject=name, text=text, about=None)


def _stale_in(context: EventContext, text: str, where: str) -> list[Notice]:
    """Return notices of the orders that a text relies on and that are no longer in force."""
    if not text:
        return []
    return directives.stale_in_text(context.planner(), text, where, context.deadline())
