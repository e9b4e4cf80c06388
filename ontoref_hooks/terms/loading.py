"""The terms as they are now: read back as compiled, unless one of their files has changed."""

from __future__ import annotations

from .. import __version__, clock, files
from .model import Terms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from ..store import Store

    # How hard to try. `glance` makes do with terms that are incomplete for want of time or of a tool.
    Effort = Literal["glance", "hook", "command"]

NICKEL_LIMITS = {"glance": 2.0, "hook": 2.0, "command": 10.0}


def current(store: Store, effort: Effort, left: float | None = None) -> Terms:
    """`left` is what an open turn has of its budget."""
    known = store.get("sources")
    usable = known and known["version"] == __version__ and (known["complete"] or effort == "glance")
    if usable and files.unchanged(known["stamps"]) and (terms := recall(store, known["digest"])):
        return terms
    return _compile(store, effort, left)


def recall(store: Store, digest: str) -> Terms | None:
    """Terms that were current once, as a turn needs those that it opened with."""
    doc = store.get("terms", digest)
    return doc and Terms.revive(doc)


def _compile(store: Store, effort: Effort, left: float | None) -> Terms:
    from . import names
    from .compiler import Compiler

    began = clock.now_ns()
    deadline = clock.Deadline() if effort == "command" else None if left is None else clock.Deadline(left / 2)
    compiler = Compiler(store, NICKEL_LIMITS[effort], deadline)
    terms = compiler.compile()
    stamps = {path: stamp if files.settled(stamp, began) else None for path, stamp in compiler.stamps.items()}
    store.put("terms", terms.digest, terms)
    store.put(
        "sources", "", {"version": __version__, "digest": terms.digest, "complete": compiler.complete, "stamps": stamps}
    )
    names.keep(store, terms, {folder: stamps[folder] for folder in compiler.folders})
    return terms
