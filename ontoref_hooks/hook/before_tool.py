"""A tool is about to run: open the turn, pay baselines, and warn."""

from __future__ import annotations

from .. import clock, notices
from ..errors import Problem
from ..notices import Notice
from ..turn import acts
from ..turn.turn import Turn
from . import whereabouts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..shell import Script
    from .visit import Visit


def attend(visit: Visit) -> None:
    event, script = visit.event, visit.script
    if event.tool != "harmless" and (visit.turn or visit.here):
        turn = visit.turn or _open(visit)
        if event.tool == "edit":
            paths = [path for path in map(visit.worktree.relative, event.paths) if path]
            _clear(visit, acts.before_edit(turn, paths))
        elif script and visit.here:
            _command(visit, turn, script)
        else:
            _clear(visit, acts.before_command(turn, event.call, script))
    _mind_the_time(visit)


def _open(visit: Visit) -> Turn:
    session, root = visit.event.session, visit.worktree.root
    if visit.store.all("turn"):
        from ..turn import abandon

        for other in abandon.sweep(visit.store, visit.began):
            whereabouts.drop(other, root)
    terms = visit.terms("hook")
    visit.turn = turn = Turn.open(visit.store, session, terms, visit.began)
    try:
        whereabouts.add(session, root)
    except OSError as error:
        text = f"A turn that ends outside {root} will not be checked: {error}."
        text += " Set XDG_STATE_HOME to a folder that can be written."
        visit.notices.append(Notice(code="internal-error", subject="the state folder", text=text))
    if visit.session.report_by is None and terms.settings.turn_time:
        visit.session.report_by = clock.now() + terms.settings.turn_time
    visit.notices += acts.begin(turn)
    if clock.interrupted() and not turn.state.looked:  # kept, it would leave the work after the interrupt unseen too
        raise Problem("the hook was interrupted as it opened the turn")
    return turn


def _clear(visit: Visit, clearance: acts.Clearance) -> None:
    visit.notices += clearance.notices + clearance.stops
    if clearance.stops:
        visit.decide("deny", f"{notices.render(clearance.stops)}\nThere is nothing to repair. Stop, and tell the user.")


def _command(visit: Visit, turn: Turn, script: Script) -> None:
    from ..advice import actors

    command, terms = visit.event.command, visit.terms()
    mismatches, policy = actors.mismatches(terms, script, command)
    visit.notices += mismatches
    if policy != "Warn":
        visit.decide("ask" if policy == "Ask" else "deny", notices.render(mismatches))
    if policy == "Deny":
        return
    _clear(visit, acts.before_command(turn, visit.event.call, script))
    if any(script.matches(pattern) for order in (*terms.sows, *terms.directives) for pattern in order.commands):
        from ..advice import stale

        visit.notices += stale.in_command(visit.planner(), script, command, turn.deadline())
    priced_later = [contract.run for contract in terms.contracts if contract.pay_at != "Turn"]
    if any(step.program in run for run in priced_later for step in script.commands):
        from ..advice import cost

        visit.notices += cost.priced_later(turn, terms, script)
    if script.limit:
        text = f"A command was not read to its end ({script.limit}), so it got no baseline and no warnings."
        visit.notices.append(Notice(code="unchecked", subject="a command", text=text, about=script.limit))


def _mind_the_time(visit: Visit) -> None:
    if visit.session.report_by and clock.now() > visit.session.report_by:
        visit.session.report_by = 0
        limit = clock.span(visit.terms().settings.turn_time or 0)
        text = f"This turn has run for more than {limit}. Report back to the user on where the work stands."
        visit.notices.append(Notice(code="turn-time", subject="the turn", text=text, to="both", about=None))
