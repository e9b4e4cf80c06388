"""What the terminal and the page both lay out."""

from collections.abc import Sequence

from msgspec import Struct

LATEST = 10  # rows that are shown of a list that only grows


class Table(Struct):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def latest(number: int) -> str:
    return f" The latest {LATEST} are shown." if number > LATEST else ""
