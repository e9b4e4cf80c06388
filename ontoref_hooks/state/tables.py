"""Every kind of document that the state keeps: its key, its type, and how long it is kept. `ledger` has the history."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from ..base.clock import DAY, HOUR, NEVER
from ..base.notices import Notice
from ..repo.snapshot import Memo
from ..terms.model import Terms
from .records import checks, results, spend, terms, turns

T = TypeVar("T")
MB = 1_000_000


class Table(Struct, Generic[T], frozen=True):
    """A kind of document in the state, with its type and the limits on keeping it."""

    name: str  # This is stored, so it never changes, even if the constant below is renamed.
    holds: type[T]
    shared: bool = False  # whether all of a repository's worktrees see the same documents
    age: float = NEVER  # seconds after its last write at which a document is deleted
    room: int | None = None  # bytes past which the oldest documents are deleted; only for data that may be lost


# "by ..." in a comment gives a table's key. A table with no key holds one document.
TRUST = Table("trust", terms.Trusted, shared=True)
APPROVED = Table("approved", bool, shared=True)  # by a command's digest
PAUSE = Table("pause", float)  # the time at which the pause ends
HEARD = Table("heard", float)  # by host: the time of its first event since `install`
PRUNED = Table("pruned", dict[str, float], shared=True)  # the time of the last pruning, and the pages left after it

FAILING = Table("red", checks.Failing)  # by contract
PENDING = Table("debt", checks.Pending)  # by contract
UNPLANNED = Table("unplanned", list[str])  # changed paths for which no plan could be made
ABANDONED = Table("abandoned", list[str])  # what abandoned turns left unchecked, until the user is told
LAST_TURN = Table("last-turn", results.Account, age=90 * DAY, room=MB)
LAST_BLOCK = Table("last-block", results.Block, age=90 * DAY, room=MB)

SESSION = Table("session", turns.Session, age=30 * DAY, room=2 * MB)  # by session, as are the next two
TURN = Table("turn", turns.OpenTurn)
HISTORY = Table("history", turns.History)
METER = Table("meter", spend.Meter, shared=True, age=30 * DAY, room=4 * MB)  # by session, wherever its agents work
ANNOUNCED = Table("edit", tuple[int, str], age=DAY, room=MB)  # by path and session: when, and the file's stamp then

PRESENT = Table("present", turns.Presence, age=DAY, room=MB // 10)  # by session
ROUND = Table("round", turns.Round, age=DAY, room=MB // 2)  # the background's latest
LATE = Table("late", list[Notice], age=30 * DAY, room=MB // 10)  # by the session whose agent they are for; "": the user
ANSWER = Table("answer", results.Answer, age=HOUR, room=3 * MB)  # by the content with and without the changes
REVIEW = Table("review", results.Review, age=HOUR, room=MB // 2)  # keyed as ANSWER is

RESULT = Table("verdict", checks.RecordedResult, age=8 * HOUR, room=6 * MB)  # by all that it is known to depend on
KNOWN_FAILURES = Table(
    "known-red", checks.RecordedResult, shared=True, age=365 * DAY, room=2 * MB
)  # by `Contract.terms`
COST = Table("cost", checks.Cost, shared=True, age=90 * DAY, room=MB)  # by `Contract.terms`
TREE = Table("tree", Memo, age=30 * DAY, room=4 * MB)
COMPILATION = Table("sources", terms.Compilation, age=90 * DAY, room=MB)  # by the worktree's folder
TERMS = Table("terms", Terms, age=90 * DAY, room=4 * MB)  # by digest, as are the next two
NICKEL = Table("nickel", terms.Evaluation, shared=True, age=90 * DAY, room=2 * MB)
SIGNATURE = Table("signature", terms.Verification, shared=True, age=90 * DAY, room=MB)

ALL: list[Table[Any]] = [table for table in list(globals().values()) if isinstance(table, Table)]
