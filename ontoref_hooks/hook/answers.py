"""What each worktree has to say to an event, what of that is said now, and the one reply that it all makes."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock, codec, notices
from ..base.notices import Notice
from ..hosts.events import Decision, Event, Reply
from ..state import ledger
from ..state.records.sessions import Session
from ..state.store import Store

_DECISIONS: tuple[Decision, ...] = ("allow", "ask", "block", "deny", "halt")  # weakest first
_REMEMBERED = 2000  # notices for each session


class Answer(Struct, kw_only=True):
    root: str = ""
    decision: Decision = "allow"
    reason: str = ""
    notices: list[Notice] = []
    briefing: str = ""
    if_unrecorded: list[Notice] = []  # what the user is told in place of a block that cannot be recorded

    def decide(self, decision: Decision, reason: str) -> None:
        self.decision, self.reason = decision, reason


def sift(store: Store, session: Session, event: Event, answer: Answer) -> list[Notice]:
    """Put each notice in the ledger, and return those that are to be given now: a session is told a thing once."""
    given = []
    told = set(session.told) if answer.notices else set()
    for notice in answer.notices:
        mark = codec.digest(notice.code, notice.subject, notice.about)[:12]
        repeat = notice.about is not None and mark in told
        subject, text = notices.cut(notice.subject, 130), notices.cut(str(notice), 420)
        store.record(ledger.Notice(code=notice.code, subject=subject, text=text, repeat=repeat))
        if not repeat:
            told.add(mark)
            given.append(notice)
            if notice.about is not None and not clock.interrupted():  # or else nobody will read the reply
                session.told = [*session.told[1 - _REMEMBERED :], mark]
    if clock.interrupted():
        return given
    if event.reaches_agent:
        given, session.waiting = session.waiting + given, []
    elif event.kind == "compacted":
        given, session.waiting = [], session.waiting + given
    elif event.kind != "stop" and answer.decision == "allow":
        session.waiting += (replace(notice, to="agent") for notice in given if notice.to == "both")
    return given


def reply(event: Event, answers: Sequence[Answer]) -> Reply:
    decision = max((answer.decision for answer in answers), key=_DECISIONS.index, default=_DECISIONS[0])
    reasons = [
        f"In {notices.printable(answer.root)}:\n{answer.reason}" if len(answers) > 1 else answer.reason
        for answer in answers
        if answer.decision == decision and answer.reason
    ]
    given = [notice for answer in answers for notice in answer.notices]
    for_agent = [*(answer.briefing for answer in answers), notices.render(n for n in given if n.to != "user")]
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
