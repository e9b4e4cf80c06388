"""Whether a text cites an order, as against holding the letters of its id."""

from __future__ import annotations

from collections.abc import Iterator

from ..terms.model import Order

_KINDS = ("sow", "directive")
_BETWEEN = " \t\r\n:#`\"'*“‘"  # noqa: RUF001
_NEAR = 24  # characters on either side that are looked at


def cites(lowered: str, order: Order) -> bool:
    """`lowered` is the text in lower case. An id with no digit may be an ordinary word, so it has to be introduced."""
    id = order.id.lower()
    stands_alone = any(character.isdigit() for character in id)
    if any(stands_alone or _is_introduced(before) for before in _whole(lowered, id)):
        return True
    return any(True for _ in _whole(lowered, order.path.lower()))


def _whole(text: str, word: str) -> Iterator[str]:
    """What comes before each place where `word` is no part of a longer name, nor a folder in a path."""
    at = text.find(word)
    while at >= 0:
        end = at + len(word)
        before, after = text[max(0, at - _NEAR) : at], text[end : end + 2]
        if not _runs_into(before) and not _runs_on(after) and before[-1:] + after[:1] != "//":
            yield before
        at = text.find(word, end)


def _runs_into(before: str) -> bool:
    """As in `sub-dir-17`, `--v2` and `3.17`."""
    return before.endswith("-") or _is_of_a_word(before.removesuffix(".")[-1:])


def _runs_on(after: str) -> bool:
    """As in `dir-170`, `dir-17-old` and `v2.1`."""
    return _is_of_a_word(after.removeprefix("-")[:1]) or (after.startswith(".") and after[1:].isdigit())


def _is_of_a_word(character: str) -> bool:
    """Scripts with no letter case, such as Chinese, put no space around an id."""
    return character == "_" or character.isdigit() or character.islower()


def _is_introduced(before: str) -> bool:
    lead = before.rstrip(_BETWEEN)
    return any(lead.endswith(kind) and not _is_of_a_word(lead[: -len(kind)][-1:]) for kind in _KINDS)
