"""The text that a file had at an earlier snapshot.

Git has it if it was committed. Of the other files, private copies are kept for as long as a turn or a debt needs them.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..base import files
from ..repo.git import Git
from ..repo.snapshot import GONE, Snapshot
from ..selection import Earlier
from ..state import tables
from ..state.store import Store

LARGEST = 1 << 20  # bytes of one text
MOST = 500  # copies for one snapshot, and texts for one question


def name(snapshot: Snapshot, path: str, added: Collection[str]) -> str:
    """What git, and the folder of copies, call that content. Empty if the path is among those `added` since."""
    content = snapshot.changes.get(path)
    if path in added or content == GONE:
        return ""
    return content.rpartition(":")[2] if content else f"{snapshot.anchor}:{path}"


def keep(store: Store, snapshot: Snapshot, paths: Iterable[str]) -> None:
    """Copy those of the paths that differ from the anchor. The snapshot has just been taken."""
    for path in [path for path in paths if snapshot.changes.get(path, "").startswith("100")][:MOST]:
        file, copy = store.worktree.path(path), f"{_folder(store)}/{name(snapshot, path, ())}"
        with suppress(OSError):  # its earlier text will not be known
            status = os.stat(file)
            if not os.path.exists(copy) and status.st_size <= LARGEST and status.st_ctime_ns <= snapshot.taken:
                for folder in (os.path.dirname(_folder(store)), _folder(store)):
                    os.makedirs(folder, mode=0o700, exist_ok=True)
                files.write(copy, present(file), 0o600, durably=False)


def texts(store: Store, git: Git, names: Mapping[str, str]) -> dict[str, bytes | Earlier]:
    """By path, for each path's `name`. Raises OutOfTime."""
    found: dict[str, bytes | Earlier] = {path: Earlier.UNKNOWN if n else Earlier.ABSENT for path, n in names.items()}
    for path in [path for path, named in names.items() if named.isalnum()][:MOST]:
        with suppress(OSError):
            found[path] = Path(_folder(store), names[path]).read_bytes()
    wanted = [path for path, text in found.items() if text is Earlier.UNKNOWN][:MOST]
    stored = git.contents([names[path] for path in wanted], LARGEST)
    return found | {path: stored[names[path]] for path in wanted if names[path] in stored}


def present(file: str) -> bytes:
    try:
        with open(file, "rb") as opened:
            return opened.read(LARGEST)
    except OSError:
        return b""


def tidy(store: Store) -> None:
    """Delete the copies that no open turn and no debt needs."""
    try:
        copies = set(os.listdir(_folder(store)))
    except OSError:
        return
    for history in store.all(tables.HISTORY).values():
        for snapshot in filter(None, (history.opening, history.blocked)):
            copies -= {name(snapshot, path, ()) for path in snapshot.changes}
    for debt in store.all(tables.DEBT).values():
        copies.difference_update(edit.before for edit in debt.edits.values())
    for copy in copies:
        files.remove(f"{_folder(store)}/{copy}")


def _folder(store: Store) -> str:
    """A linked worktree's lies in its own git folder, and so goes when that does."""
    return f"{store.worktree.private}/ontoref-hooks/earlier"
