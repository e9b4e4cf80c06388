"""Everything that the state keeps, but for the `ledger`: under what key, of what type, for whom, and for how long."""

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

    name: str
    holds: type[T]
    shared: bool = False  # by all of a repository's worktrees
    age: float = NEVER  # at which a document is pruned
    room: int | None = None  # bytes, past which the oldest are; such a table holds nothing that cannot be lost


# A table with no key holds one document.
TRUST = Table("trust", terms.Trusted, shared=True)
APPROVED = Table("approved", bool, shared=True)  # by a command's digest
PAUSE = Table("pause", float)  # until when
HEARD = Table("heard", float)  # by host: its first event since `install`
PRUNED = Table("pruned", dict[str, float], shared=True)  # when that was, and the pages that it left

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
REVIEW = Table("review", results.Review, age=HOUR, room=MB // 2)  # by the same

RESULT = Table("verdict", checks.RecordedResult, age=8 * HOUR, room=6 * MB)  # by all that it is known to depend on
KNOWN_FAILURES = Table("known-red", checks.RecordedResult, shared=True, age=365 * DAY, room=2 * MB)  # by its terms
COST = Table("cost", checks.Cost, shared=True, age=90 * DAY, room=MB)  # by its terms
TREE = Table("tree", Memo, age=30 * DAY, room=4 * MB)
COMPILATION = Table("sources", terms.Compilation, age=90 * DAY, room=MB)  # by the worktree's folder
TERMS = Table("terms", Terms, age=90 * DAY, room=4 * MB)  # by digest, as are the next two
NICKEL = Table("nickel", terms.Evaluation, shared=True, age=90 * DAY, room=2 * MB)
SIGNATURE = Table("signature", terms.Verification, shared=True, age=90 * DAY, room=MB)

ALL: list[Table[Any]] = [table for table in list(globals().values()) if isinstance(table, Table)]
