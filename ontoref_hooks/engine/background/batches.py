"""A batch is the work of one round."""

from enum import Enum, auto

from msgspec import Struct

from ...repo.snapshot import Snapshot
from ...state.records.checks import Pending
from ..cache import Cache
from ..pending import PendingWork
from ..tasks import Task, Work

LONGEST_RUN = 600.0  # seconds, for a check that has no timeout of its own


class Purpose(Enum):
    """Why a batch is run. The most pressing comes first."""

    # For an open turn.
    STOP = auto()  # what its Stop would run now
    REVIEW = auto()  # of what it has done to its tests
    MORE_TESTS = auto()  # that it reaches, and that would not fit its Stop

    # For turns that have ended.
    PENDING = auto()
    LATE_REVIEW = auto()
    REST_OF_SUITE = auto()

    WATCH = auto()  # a result for what a person has saved


class Batch(Struct, kw_only=True):
    purpose: Purpose
    tasks: list[Task]
    cache: Cache
    content: Snapshot
    work: Work | None = None  # of the open turn that it is for
    pending: PendingWork | None = None  # as it was when the batch was planned; None if it is for an open turn

    def left_for(self, task: Task) -> Pending | None:
        """Return the pending work that a task is there to do, if it is."""
        if self.pending is None or self.purpose is Purpose.WATCH:
            return None
        return self.pending.pending.get(task.name)
