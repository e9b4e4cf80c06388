"""The events around a tool."""

from .. import hosts, shell
from ..advice import actors, cost, stale
from ..base import clock, notices
from ..base.errors import Problem
from ..base.notices import Notice
from ..engine import abandon, tools
from ..engine.turn import Turn
from . import open_turns
from .answers import Answer
from .locating import Concern
from .visit import Visit


def before(visit: Visit, concern: Concern) -> Answer:
    """Open the turn, see whether the tool may run, note what it may write, and warn."""
    event, answer = visit.event, Answer(notices=_overtime(visit))
    if event.tool == "harmless" or not (visit.turn or concern.here):
        return answer
    turn, script = visit.turn or _open(visit, answer), concern.script
    if script and concern.here:
        mismatches, policy = actors.mismatches(visit.terms(), script, event.command)
        answer.notices += mismatches
        if policy != "Warn":
            answer.decide("ask" if policy == "Ask" else "deny", notices.render(mismatches))
        if policy == "Deny":
            return answer
    if event.tool == "edit":
        clearance = tools.before_edit(turn, _edited(visit))
    else:
        clearance = tools.before_command(turn, event.call, script, stays_open=event.may_stay_open)
    answer.notices += clearance.notices + clearance.stops
    if clearance.stops:
        answer.decide(
            "deny", f"{notices.render(clearance.stops)}\nThere is nothing to repair. Stop, and tell the user."
        )
    if script and concern.here:
        answer.notices += _warnings(visit, turn, script)
    return answer


def after(visit: Visit) -> Answer:
    """What changes from now on is not the tool's doing. If it was a check's own command and passed, that counts."""
    event, turn = visit.event, visit.turn
    if turn is None:
        return Answer()
    call = turn.record.calls.commands.get(event.call)
    turn.tracker.edit_ends(_edited(visit))
    turn.tracker.command_ends(event.call, in_background=event.in_background)
    if call and event.command:
        contracts = tools.checks_run_by(turn.terms, turn.worktree, event.command, event.cwd)
        if contracts and hosts.named(event.host).exited_zero(event):
            tools.credit(turn, contracts, call.start)
    return Answer()


def _edited(visit: Visit) -> list[str]:
    return [path for path in map(visit.store.worktree.relative, visit.event.paths) if path]


def _open(visit: Visit, answer: Answer) -> Turn:
    event, store, root = visit.event, visit.store, visit.store.worktree.root
    for other in abandon.sweep(store, event.sent):
        open_turns.drop(other, root)
    terms = visit.terms("hook")
    visit.turn = turn = Turn.new(store, event.session, terms, event.sent)
    answer.notices += (fault.notice() for fault in terms.faults)
    if visit.session.report_by is None and terms.settings.turn_time:
        visit.session.report_by = clock.now() + terms.settings.turn_time
    try:
        open_turns.add(event.session, root)
    except OSError as error:
        text = f"A turn that ends outside {root} will not be checked: {error}."
        text += " Set XDG_STATE_HOME to a folder that can be written."
        answer.notices.append(Notice(code="internal-error", subject="the state folder", text=text))
    try:
        turn.begin()
    except clock.OutOfTime:
        if clock.interrupted():  # kept, the turn would leave the work after the interrupt unseen too
            raise Problem("the hook was interrupted as it opened the turn") from None
        text = "The working tree could not be read within the budget, so this turn's work is left to the next."
        answer.notices.append(Notice(code="unchecked", subject="the working tree", text=text, about=None))
    return turn


def _warnings(visit: Visit, turn: Turn, script: shell.Script) -> list[Notice]:
    found = stale.in_command(visit.planner(), script, visit.event.command, visit.deadline())
    found += cost.priced_later(turn, visit.terms(), script)
    if script.limit:
        text = f"A command was not read to its end ({script.limit}), so it got no warnings."
        found.append(Notice(code="unchecked", subject="a command", text=text, about=script.limit))
    return found


def _overtime(visit: Visit) -> list[Notice]:
    if not visit.session.report_by or clock.now() <= visit.session.report_by:
        return []
    visit.session.report_by = 0
    limit = clock.span(visit.terms().settings.turn_time or 0)
    text = f"This turn has run for more than {limit}. Report back to the user on where the work stands."
    return [Notice(code="turn-time", subject="the turn", text=text, to="both", about=None)]
