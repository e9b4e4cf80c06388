"""Passes results from `ontoref-hook check` to the Stop when `check` cannot write the state.

An agent's sandbox may make `.git` read-only and leave the temporary folder writable. The results then wait in a private
folder there, until the Stop collects them.
"""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..base import codec, files
from . import tables
from .store import Store

_TABLES: dict[str, tables.Table[Any]] = {table.name: table for table in (tables.RESULT, tables.ANSWER, tables.REVIEW)}
_MOST_ROWS = 5000


def leave(store: Store) -> None:
    """Write out the results that wait for a commit. If that fails, the Stop runs their checks again."""
    rows: list[tuple[str, str, str]] = []
    for name, table in _TABLES.items():
        rows += [(name, key, text) for key, text in store.waiting(table).items()]
    file = _file(store)
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, exist_ok=True)
        if rows and _is_private(file.parent):
            latest = [*_read(file), *rows][-_MOST_ROWS:]
            files.write(str(file), codec.dumps(latest).encode(), 0o600, durably=False)


def collect(store: Store) -> None:
    """Take in the results that were left for this worktree."""
    file = _file(store)
    if not os.path.isfile(file) or not _is_private(file.parent):
        return
    for name, key, text in _read(file):
        with suppress(KeyError, ValueError):  # it was left by another version
            store.put(_TABLES[name], key, codec.loads(text, _TABLES[name].holds))
    with suppress(OSError):
        file.unlink()


def _read(file: Path) -> list[tuple[str, str, str]]:
    try:
        return codec.loads(file.read_bytes(), list[tuple[str, str, str]])
    except (OSError, ValueError):
        return []


def _file(store: Store) -> Path:
    return Path(tempfile.gettempdir(), f"ontoref-results-{os.getuid()}", codec.digest(store.worktree.private))


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
