"""What each worktree replies to an event, which of its notices are given now, and the one reply to the host."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock, codec, notices
from ..base.notices import Notice
from ..hosts.events import Decision, Event, Reply
from ..state import ledger
from ..state.records.turns import Session
from ..state.store import Store

_DECISIONS: tuple[Decision, ...] = ("allow", "ask", "block", "deny", "halt")  # weakest first
_REMEMBERED = 2000  # notices for each session


class WorktreeReply(Struct, kw_only=True):
    """One worktree's part of the reply to an event."""

    root: str = ""
    decision: Decision = "allow"
    reason: str = ""
    notices: list[Notice] = []
    briefing: str = ""
    if_unrecorded: list[Notice] = []  # what the user is told in place of a block that cannot be recorded

    def decide(self, decision: Decision, reason: str) -> None:
        """Set the decision and the reason that is given for it."""
        self.decision = decision
        self.reason = reason


def notices_to_give(store: Store, session: Session, event: Event, reply: WorktreeReply) -> list[Notice]:
    """Put each notice in the ledger, and return those that are to be given now.

    A session is told each thing once. What the agent should hear, and cannot from this event, waits in the session.
    """
    given = _record_and_drop_repeats(store, session, reply.notices)
    if clock.interrupted():
        return given
    if event.reaches_agent:
        given = session.waiting + given
        session.waiting = []
    elif event.kind == "compacted":
        session.waiting = session.waiting + given
        given = []
    elif event.kind != "stop" and reply.decision == "allow":
        session.waiting += [replace(notice, to="agent") for notice in given if notice.to == "both"]
    return given


def _record_and_drop_repeats(store: Store, session: Session, found: Sequence[Notice]) -> list[Notice]:
    if not found:
        return []
    new = []
    told = set(session.told)
    for notice in found:
        mark = codec.digest(notice.code, notice.subject, notice.about)[:12]
        is_repeat = notice.about is not None and mark in told
        subject = notices.cut(notice.subject, 130)
        text = notices.cut(str(notice), 420)
        store.record(ledger.NoticeEntry(code=notice.code, subject=subject, text=text, repeat=is_repeat))
        if is_repeat:
            continue
        told.add(mark)
        new.append(notice)
        # Nobody reads the reply of an interrupted hook, so its notices do not count as told.
        if notice.about is not None and not clock.interrupted():
            session.told = [*session.told, mark][-_REMEMBERED:]
    return new


def combine(event: Event, replies: Sequence[WorktreeReply]) -> Reply:
    """Return the one reply to the host: the strongest decision with its reasons, and every worktree's notices."""
    decision = max((reply.decision for reply in replies), key=_DECISIONS.index, default=_DECISIONS[0])
    reasons = []
    for reply in replies:
        if reply.decision != decision or not reply.reason:
            continue
        if len(replies) > 1:
            reasons.append(f"In {notices.printable(reply.root)}:\n{reply.reason}")
        else:
            reasons.append(reply.reason)
    given = [notice for reply in replies for notice in reply.notices]
    for_agent = [reply.briefing for reply in replies]
    for_agent.append(notices.render(notice for notice in given if notice.to != "user"))
    to_agent = ""
    if event.reaches_agent:
        to_agent = notices.cut("\n".join(text for text in for_agent if text), notices.MAX_TEXT)
    return Reply(
        decision=decision,
        reason="\n\n".join(_shortened(reason, notices.MAX_TEXT // len(reasons)) for reason in reasons),
        to_user=notices.render(notice for notice in given if notice.to != "agent"),
        to_agent=to_agent,
    )


def _shortened(reason: str, most: int) -> str:
    """Cut a reason to a length, and keep its last line, which says what to do."""
    if len(reason) <= most:
        return reason
    rest, _, last = reason.rpartition("\n")
    last = notices.cut(last, most // 2)
    return f"{notices.cut(rest, most - len(last) - 1)}\n{last}"
