"""A record of the checks that are running, so that if their hook is killed outright, the next event can end them."""

from __future__ import annotations

from ..store import StateError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..process import Child
    from ..store import Store


class Register:
    """Its owner holds a lock for as long as it lives, so a record whose lock is free has been orphaned."""

    def __init__(self, store: Store, name: str, places: int) -> None:
        self._store, self._name, self._places, self._started = store, name, places, 0
        store.lock(name)

    def next_mark(self) -> str:
        self._started += 1
        return f"{self._name}-{self._started}"

    def update(self, running: dict[Child, str]) -> None:
        """`running` gives each child's birth. The marks of the next round of starts are recorded ahead of it."""
        upcoming = [f"{self._name}-{self._started + n + 1}" for n in range(self._places)]
        leaders = [(child.pid, birth) for child, birth in running.items() if birth]
        self._store.put("running", self._name, {"marks": [c.mark for c in running] + upcoming, "leaders": leaders})
        try:
            self._store.commit()
        except StateError:  # the checks can run all the same, and the caller's own commit will tell of it
            pass

    def close(self) -> None:
        self._store.put("running", self._name, None)


def end_all(store: Store) -> None:
    for name in store.all("running"):
        if not store.held_elsewhere(name) and (left := store.get("running", name)):
            from .. import process, reaper

            reaper.end(
                [pid for pid, birth in left["leaders"] if process.birth(pid) == birth], process.MARK, left["marks"]
            )
            store.put("running", name, None)
