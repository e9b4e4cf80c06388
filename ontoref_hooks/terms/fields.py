"""Reading the values of a terms file as people write them. Each reader raises ValueError with the cause."""

import datetime as dt
import difflib
import math
import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any

Reader = Callable[[Any], Any]

FORMAT = 1
_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_LONGEST = 1e9  # seconds; added to the time of day, it is still a date
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_LARGEST = 10**15
_DIGITS = r"(?:[1-9][0-9]{0,2}(?:[, _][0-9]{3})+|[0-9]+)"  # with or without separators between the thousands
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|sec|s|min|m|h) ?"


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    return f'"{value[:60]}"' if isinstance(value, str) else str(value).lower()[:60]


def _wrong(value: object, wanted: str) -> ValueError:
    return ValueError(f"must be {wanted}, not {_shown(value)}")


def nearest(word: str, known: Collection[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    by_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.strip().lower(), by_case, n=1)
    return f"; did you mean `{by_case[close[0]]}`?" if close else ""


def table(
    value: object, readers: Mapping[str, Reader], *, strict: bool = True, elsewhere: Mapping[str, str] = {}
) -> tuple[dict[str, Any], list[str]]:
    """The keys that could be read, and the causes for those that could not. A null stands for a key left out.

    `elsewhere` says where the keys of the file's other tables belong.
    """
    if not isinstance(value, dict):
        return {}, [str(_wrong(value, "a table of keys"))]
    read, causes = {}, []
    for key, item in value.items():
        if key not in readers:
            if strict:
                hint = f"; it belongs {elsewhere[key]}" if key in elsewhere else nearest(key, readers)
                hint = hint or f"; the keys here are {', '.join(known for known in readers if known != '$schema')}"
                causes.append(f"unknown key `{key[:60]}`{hint}")
        elif item is not None:
            try:
                read[key] = readers[key](item)
            except ValueError as error:
                causes.append(f"{key}: {error}")
    return read, causes


def whole_table(
    value: object, readers: Mapping[str, Reader], *required: str, strict: bool = True, elsewhere: Mapping[str, str] = {}
) -> dict[str, Any]:
    read, causes = table(value, readers, strict=strict, elsewhere=elsewhere)
    if causes := causes or [f"`{key}` is missing" for key in required if key not in read]:
        raise ValueError("; ".join(causes[:3]))
    return read


def tables(reader: Reader) -> Reader:
    def read(value: object) -> list[Any]:
        if not isinstance(value, list):
            raise _wrong(value, "a list of tables (in TOML, each under a heading in [[double brackets]])")
        items = []
        for number, item in enumerate(value, 1):
            try:
                items.append(reader(item))
            except ValueError as error:
                label = item.get("id") if isinstance(item, dict) else None
                raise ValueError(f"{_shown(label) if label else f'number {number}'}: {error}") from None
        return items

    return read


def anything(value: object) -> object:
    return value


def prose(value: object) -> str:
    if not isinstance(value, str):
        raise _wrong(value, "text in quotes")
    if re.search("[\0\ud800-\udfff]", value):
        raise ValueError("holds a character that is not text")
    return value


def text(value: object) -> str:
    if not prose(value).strip():
        raise ValueError("must not be empty")
    return prose(value)


def label(value: object) -> str:
    """A contract's or a step's id."""
    name = text(value).strip()
    if not name.isprintable() or len(name) > 120:
        raise ValueError(f"{_shown(value)} must be one line of at most 120 printable characters")
    return name


def identifier(value: object) -> str:
    """An order's id, which also names files."""
    name = label(value)
    if re.search(r"[/\\]|^[.-]", name):
        raise ValueError(f"{_shown(value)} must hold no slash, and start with no dot or dash")
    return name


def folder(value: object) -> str:
    path = posixpath.normpath(text(value).strip())
    if path.startswith("/") or ".." in path.split("/"):
        raise _wrong(value, "a folder inside the repository, relative to its root")
    return path


def many(reader: Reader) -> Reader:
    return lambda value: [reader(item) for item in (value if isinstance(value, list) else [value])]


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong(value, "true or false, without quotes")
    return value


def count(least: int) -> Reader:
    def read(value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, int | float) or value % 1 or value < least:
            raise _wrong(value, f"a whole number from {least} up, without quotes")
        return int(value)

    return read


def quantity(value: object) -> int:
    """A point counts only before a multiple: "1.500" is a thousand times more in some countries than in others."""
    number = Decimal(0)
    if not isinstance(value, str):
        number = _number(value) or number
    elif typed := re.fullmatch(rf"({_DIGITS}(?:\.[0-9]+(?= ?[kmb]))?) ?([kmb]?)", value.strip().lower()):
        number = (_number(typed[1]) or number) * _MULTIPLES[typed[2]]
    if number < 1 or number % 1:
        raise _wrong(value, 'a whole number from 1 up, such as 300, 500_000, "500k" or "1.5M"')
    return int(number)


def dollars(value: object) -> float:
    number = None
    if not isinstance(value, str):
        number = _number(value)
    elif typed := re.fullmatch(rf"(?:\$|usd)? ?({_DIGITS}(?:\.[0-9]+)?|\.[0-9]+) ?(?:\$|usd)?", value.strip().lower()):
        number = _number(typed[1])
    if number is None:
        raise _wrong(value, 'an amount of dollars, such as 2.50 or "$2.50"')
    return float(number)


def _number(value: object) -> Decimal | None:
    """Exact, so that "1.1k" is whole. None for what is negative, absurdly large, or no number."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    number = Decimal(re.sub("[, _]", "", str(value)))
    return number if number.is_finite() and 0 <= number <= _LARGEST else None


def positive(reader: Reader) -> Reader:
    def read(value: object) -> Any:
        if not (number := reader(value)):
            raise ValueError("must be more than zero; for no limit, leave it out")
        return number

    return read


def version(value: object) -> int:
    if (found := int(count(1)(value))) > FORMAT:
        raise ValueError(f"this file is format {found} and this version reads {FORMAT}; upgrade ontoref-hooks")
    return found


def one_of(*names: str) -> Reader:
    def read(value: object) -> str:
        typed = value.strip().removeprefix("'").lower() if isinstance(value, str) else None
        for name in names:
            if name.lower() == typed:
                return name
        raise _wrong(value, f"{', '.join(names[:-1])} or {names[-1]}")

    return read


def duration(value: object) -> float:
    typed, seconds = str(value).strip().lower(), math.inf
    if re.fullmatch(rf"(?:{_AMOUNT})+", typed):
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, typed))
    elif re.fullmatch(r"\d+(\.\d+)?(e-?\d+)?", typed):
        seconds = float(typed)
    if seconds > _LONGEST:
        raise _wrong(value, 'a number of seconds, or a duration such as "500ms", "20s", "8m" or "1h"')
    return seconds


def time_limit(value: object) -> float:
    if not duration(value):
        raise ValueError("must be more than zero")
    return duration(value)


def instant(value: object, *, end_of_day: bool = False) -> float:
    """Seconds since the epoch. A time with no offset is UTC; a bare date is its day's start, or else its end."""
    typed = str(value).strip().upper() if isinstance(value, str | dt.date) else ""
    try:
        at = dt.datetime.fromisoformat(typed)
    except ValueError:
        raise _wrong(value, "a date or a time in ISO 8601, such as 2026-10-01 or 2026-10-01T20:00:00Z") from None
    seconds = at.replace(tzinfo=at.tzinfo or dt.UTC).timestamp()
    return seconds + (86400 if end_of_day and len(typed) <= len("2026-10-01") else 0)
