"""From an event to a reply. This is the one place that catches everything: no fault of ours may trap the agent."""

from __future__ import annotations

import os

from .. import __version__, clock, hosts, lean, notices, orphans, worktree
from ..errors import Problem
from ..events import Reply
from ..notices import Notice
from . import intake, whereabouts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..events import Decision, Event
    from ..shell import Script
    from ..worktree import Worktree
    from .visit import Visit

DOCTOR_SESSION = "ontoref-hook doctor"  # its events are answered with our version, and change nothing
_DECISIONS: tuple[Decision, ...] = ("allow", "ask", "block", "deny", "halt")  # weakest first
_MOST_PLACES = 64  # that one command is followed into


def handle(arguments: Sequence[str]) -> None:
    """Read one event, print one JSON object."""
    process_began = clock.process_began()
    clock.stop_on_signals()
    try:
        answer = _answer(_host_in(arguments), process_began)
    except BaseException as error:
        answer = {"systemMessage": str(_fault(error))}
    data = (lean.dumps(answer) + "\n").encode()
    try:
        while data:
            data = data[os.write(1, data) :]
    except OSError:  # the host has stopped listening
        pass


def _host_in(arguments: Sequence[str]) -> str:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    if words and not (len(words) == 2 and words[0] == "--host" and words[1] in hosts.NAMES):
        raise Problem(
            f"`handle` takes only --host {'|'.join(hosts.NAMES)}, not {' '.join(arguments)}",
            "Run `ontoref-hook install`.",
        )
    return words[1] if words else hosts.DEFAULT


def _answer(host_name: str, process_began: float) -> dict[str, object]:
    host = hosts.named(host_name)
    try:
        payload = intake.read()
    except ValueError as error:
        if _started_in_gated():
            raise Problem(f"The event {error}, so it was let through unchecked") from None
        return {}
    event = host.parse(payload)
    if event is None or not isinstance(payload, dict):
        return {}
    event.sent = min(process_began, clock.process_forked()) if event.kind == "stop" else process_began
    reply = Reply(to_user=f"ontoref-hooks {__version__}") if event.session == DOCTOR_SESSION else respond(event)
    return host.render(payload["hook_event_name"], reply)


def _started_in_gated() -> bool:
    try:
        return _gated(_holding([os.getcwd()]))
    except FileNotFoundError:
        return False


def respond(event: Event) -> Reply:
    began = clock.ticks()
    places, script = _concerned(event)
    given: list[Notice] = []
    done: list[Visit] = []
    for place, here in places:
        from .visit import Visit

        visit = None
        try:
            visit = Visit(event, place, began, here=here, script=script)
            orphans.take_charge(visit.store.folder)
            began += visit.enter()
            _attend(visit)
            given += visit.leave()
            done.append(visit)
        except Exception as error:
            given += visit.abort(_fault(error, visit)) if visit else [_fault(error)]
        finally:
            if visit:
                visit.store.close()
    return _reply(event, done, given)


def _reply(event: Event, done: Sequence[Visit], given: Sequence[Notice]) -> Reply:
    decision = max((visit.decision for visit in done), key=_DECISIONS.index, default=_DECISIONS[0])
    reasons = [
        f"In {notices.printable(visit.worktree.root)}:\n{visit.reason}" if len(done) > 1 else visit.reason
        for visit in done
        if visit.decision == decision and visit.reason
    ]
    for_agent = [*(visit.briefing for visit in done), notices.render(n for n in given if n.to != "user")]
    return Reply(
        decision=decision,
        reason="\n\n".join(_shortened(reason, notices.MOST // len(reasons)) for reason in reasons),
        to_user=notices.render(notice for notice in given if notice.to != "agent"),
        to_agent=notices.cut("\n".join(filter(None, for_agent)), notices.MOST) if event.reaches_agent else "",
    )


def _shortened(reason: str, most: int) -> str:
    """Its last line says what to do, and so is the last to go."""
    if len(reason) <= most:
        return reason
    rest, _, last = reason.rpartition("\n")
    last = notices.cut(last, most // 2)
    return f"{notices.cut(rest, most - len(last) - 1)}\n{last}"


def _concerned(event: Event) -> tuple[list[tuple[Worktree, bool]], Script | None]:
    """The worktrees to visit, each with whether the event is about it; and the command, if it had to be read."""
    held = [found for path in event.paths if (found := worktree.holding(path))]
    at_hand = held or [found for found in [worktree.holding(event.cwd)] if found]
    noted = whereabouts.roots(event.session)
    script = None
    if event.kind == "before-tool" and event.command:
        from .. import shell

        if noted or _gated(at_hand) or _gated(_holding(shell.mentioned_paths(event.command, event.cwd))):
            script = shell.read(event.command, event.cwd)
            at_hand += _holding([*script.folders(), *dict.fromkeys(map(os.path.dirname, script.writes))], but=event.cwd)
    places = {found.root: (found, True) for found in at_hand if found.root in noted or found.has_terms}
    for root in noted if not held else ():
        if root not in places:
            if found := worktree.at(root):
                places[root] = found, False
            else:
                whereabouts.drop(event.session, root)
    return list(places.values()), script


def _holding(paths: Sequence[str], but: str = "") -> list[Worktree]:
    return [
        found for path in paths[:_MOST_PLACES] if path != but and (found := worktree.holding(os.path.realpath(path)))
    ]


def _gated(worktrees: Sequence[Worktree]) -> bool:
    return any(found.has_terms for found in worktrees)


def _attend(visit: Visit) -> None:
    event, store, root = visit.event, visit.store, visit.worktree.root
    if not store.get("heard", event.host):
        store.put("heard", event.host, clock.now())
    if store.get("trust", shared=True) is None:
        if event.kind not in ("compacted", "session-end"):
            text = f"The terms in {visit.worktree.path(worktree.TERMS)} are not trusted, so nothing is checked."
            text += " Review them with `ontoref-hook trust`."
            visit.notices.append(Notice(code="untrusted", subject=root, text=text))
        whereabouts.drop(event.session, root)
        return
    if visit.turn is None and whereabouts.drop(event.session, root):  # the note is made before the turn is recorded
        text = f"A hook call in {root} was killed or failed as it opened a turn, so no check saw the work since then."
        visit.notices.append(Notice(code="unchecked", subject=root, text=text, about=None))
    if visit.turn and visit.turn.abandoned and event.kind not in ("stop", "session-end"):
        from ..turn import abandon

        abandon.abandon(visit.turn)
        visit.notices += abandon.report(store)
        visit.turn = None
        whereabouts.drop(event.session, root)
    if visit.turn:
        visit.turn.state.next_event(visit.turn.now())
    __import__(event.kind.replace("-", "_"), globals(), level=1).attend(visit)


def _fault(error: BaseException, visit: Visit | None = None) -> Notice:
    text = notices.masked(str(error))
    if not isinstance(error, Problem):
        import traceback

        trace = notices.masked("".join(traceback.format_exception(error)))
        log = visit.store.log(trace) if visit else ""
        text = f"ontoref-hooks failed, and let the event through: {type(error).__name__}: {text:.300}"
        text += f". Details: {log}" if log else ""
    return Notice(code="internal-error", subject="ontoref-hooks", text=text, about=text)
