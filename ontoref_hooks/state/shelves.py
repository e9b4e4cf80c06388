"""Everything that the state keeps, but for the `ledger`: under what key, of what type, for whom, and for how long."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from ..base.clock import DAY, HOUR, NEVER
from ..base.notices import Notice
from ..repo.snapshot import Memo
from ..selection.model import Outcome
from ..terms.model import Terms
from .records import accounts, contracts, sessions, spend, terms, turns

T = TypeVar("T")
MB = 1_000_000


class Shelf(Struct, Generic[T], frozen=True):
    name: str
    holds: type[T]
    shared: bool = False  # by all of a repository's worktrees
    age: float = NEVER  # at which a document is pruned
    room: int | None = None  # bytes, past which the oldest are; such a shelf holds nothing that cannot be lost


# A shelf with no key holds one document.
TRUST = Shelf("trust", terms.Trusted, shared=True)
APPROVED = Shelf("approved", bool, shared=True)  # by a command's digest
PAUSE = Shelf("pause", float)  # until when
HEARD = Shelf("heard", float)  # by host: its first event since `install`
PRUNED = Shelf("pruned", dict[str, float], shared=True)  # when that was, and the pages that it left

RED = Shelf("red", contracts.Red)  # by contract
DEBT = Shelf("debt", contracts.Debt)  # by contract
UNPLANNED = Shelf("unplanned", list[str])  # changed paths for which no plan could be made
ABANDONED = Shelf("abandoned", list[str])  # what abandoned turns left unchecked, until the user is told
LAST_TURN = Shelf("last-turn", accounts.Account, age=90 * DAY, room=MB)
LAST_BLOCK = Shelf("last-block", accounts.Block, age=90 * DAY, room=MB)

SESSION = Shelf("session", sessions.Session, age=30 * DAY, room=2 * MB)  # by session, as are the next two
TURN = Shelf("turn", turns.OpenTurn)
HISTORY = Shelf("history", turns.History)
METER = Shelf("meter", spend.Meter, shared=True, age=30 * DAY, room=4 * MB)  # by session, wherever its agents work
ANNOUNCED = Shelf("edit", tuple[int, str], age=DAY, room=MB)  # by path and session: when, and the file's stamp then

PRESENT = Shelf("present", sessions.Presence, age=DAY, room=MB // 10)  # by session
ROUNDS = Shelf("rounds", list[sessions.Round], age=DAY, room=MB // 2)  # the latest few
LATE = Shelf("late", list[Notice], age=30 * DAY, room=MB // 10)  # by the session whose agent they are for; "": the user
ANSWER = Shelf("answer", Outcome, age=HOUR, room=2 * MB)  # tests that were paid ahead, by what was asked

VERDICT = Shelf("verdict", contracts.Verdict, age=8 * HOUR, room=6 * MB)  # by all that it is known to depend on
KNOWN_RED = Shelf("known-red", contracts.Verdict, shared=True, age=365 * DAY, room=2 * MB)  # by its terms
COST = Shelf("cost", contracts.Cost, shared=True, age=90 * DAY, room=MB)  # by its terms
TREE = Shelf("tree", Memo, age=30 * DAY, room=4 * MB)
COMPILATION = Shelf("sources", terms.Compilation, age=90 * DAY, room=MB)  # by the worktree's folder
TERMS = Shelf("terms", Terms, age=90 * DAY, room=4 * MB)  # by digest, as are the next two
NICKEL = Shelf("nickel", terms.Evaluation, shared=True, age=90 * DAY, room=2 * MB)
SIGNATURE = Shelf("signature", terms.Verification, shared=True, age=90 * DAY, room=MB)

ALL: list[Shelf[Any]] = [shelf for shelf in list(globals().values()) if isinstance(shelf, Shelf)]
