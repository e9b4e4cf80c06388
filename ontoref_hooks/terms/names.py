"""The orders' ids, kept apart from the terms, so that most texts are cleared without loading those."""

from __future__ import annotations

from .. import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..store import Store
    from .model import Terms


def keep(store: Store, terms: Terms, stamps: dict[str, str | None]) -> None:
    """`stamps` are those that will show a new order's file, or a new level."""
    names = {name.lower() for order in (*terms.sows, *terms.directives) for name in (order.id, order.path)}
    store.put("names", "", {"names": sorted(names), "stamps": stamps})


def may_be_cited(store: Store, text: str) -> bool:
    known = store.get("names")
    if not known or not files.unchanged(known["stamps"]):
        return True
    text = text.lower()
    return any(name in text for name in known["names"])
