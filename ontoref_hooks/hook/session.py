"""The events of a session that concern no tool: its start, a prompt, a compaction, a Stop, and its end."""

from msgspec.structs import replace

from ..advice import briefing, stale
from ..base import clock, notices
from ..base.notices import Notice
from ..engine import abandon, cleanup, unchecked
from ..engine.stop import settle
from ..terms import lineage
from ..terms.model import Terms
from . import open_turns, served
from .answers import Answer
from .visit import Visit

_ABOUT_CHECK = (
    "To test your changes here, run `ontoref-hook check` in place of the whole suite: it runs the linters and the "
    "tests that your changes reach, says which failures are new and which were there before, and is not repeated "
    "when you stop."
)


def start(visit: Visit) -> Answer:
    source, store = visit.event.source, visit.store
    if source == "compact":
        visit.session.told = []
    for session in abandon.sweep(store, visit.event.sent):
        open_turns.drop(session, store.worktree.root)
    open_turns.prune()
    terms = visit.terms("hook")
    answer = Answer(notices=abandon.report(store) + [fault.notice() for fault in terms.faults])
    if terms.directives:
        has_past = source in ("compact", "resume")
        answer.briefing = briefing.write(visit.planner(), visit.deadline(), with_retired=has_past)
    if _has_selected_tests(terms):
        answer.briefing = f"{answer.briefing}\n{_ABOUT_CHECK}".strip()
    return answer


def _has_selected_tests(terms: Terms) -> bool:
    return any(each.select and each.pay_at == "Turn" for each in lineage.contracts_in_force(terms.sows, clock.now()))


def is_from_person(visit: Visit) -> bool:
    """Of a prompt. A task's notification is not, and nor is our own reason when a host sends that back."""
    blocked_with = visit.session.blocked_with
    return visit.event.from_person and not (blocked_with and blocked_with in visit.event.text)


def prompt(visit: Visit) -> Answer:
    if not visit.event.from_person:
        return Answer()
    if visit.turn:
        visit.turn.renew()
    turn_time = visit.settings.turn_time
    visit.session.report_by = turn_time and clock.now() + turn_time
    return Answer(notices=_stale_in(visit, visit.event.text, "The prompt"))


def compacted(visit: Visit) -> Answer:
    """What is said of the summary waits for an event that reaches the agent."""
    visit.session.told, text = [], visit.event.text
    # The model's notes on the way to its summary are not kept in the conversation.
    summary = text.partition("</analysis>")[2] if text.lstrip().startswith("<analysis>") else text
    return Answer(notices=_stale_in(visit, summary or text, "The summary"))


def stop(visit: Visit, *, may_repair: bool) -> Answer:
    event, session = visit.event, visit.session
    if event.subagents_running or event.sent < session.blocked_at <= clock.ticks():  # the latter is a duplicate
        return Answer()
    answer = Answer(notices=[replace(n, to="user") for n in _stale_in(visit, event.text, "The closing message")])
    answer.notices += served.missed(event.session, event.prompt_id)
    if visit.turn:
        if event.commands_running is not False:
            answer.notices += unchecked.still_running(visit.turn)
        settled = settle(
            visit.turn, "" if may_repair else "the turn is over its limit on spend, and may call no more tools"
        )
        answer.notices += settled.notices + settled.stops
        if settled.stops:
            answer.decide("halt", notices.render(settled.stops))
        elif block := settled.block:
            answer.decide("block", block.reason)
            answer.if_unrecorded = list(map(_not_blocked, block.contracts))
            session.blocked_at, session.blocked_with = clock.ticks(), block.reason.partition("\n")[0]
            return answer
    session.report_by, session.blocked_with = None, ""
    return answer


def end(visit: Visit) -> Answer:
    if visit.turn:
        abandon.abandon(visit.turn)
    cleanup.after_session(visit.store)
    return Answer()


def _not_blocked(name: str) -> Notice:
    text = f"{name} was broken by this turn. It was not blocked, because the block could not be recorded."
    return Notice(code="regression", subject=name, text=text, about=None)


def _stale_in(visit: Visit, text: str, where: str) -> list[Notice]:
    return stale.in_text(visit.planner(), text, where, visit.deadline()) if text else []
