"""Readers for the values of a terms file, as people write them.

A reader takes a parsed value and returns it in the form that the program uses. If the value is wrong, it raises
ValueError with a message that is worded to follow the key's name: "must not be empty".
"""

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
_SECONDS_IN = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_MAX_SHOWN = 60  # characters of a key or a value that a message quotes
_MAX_LABEL = 120  # characters
_MAX_CAUSES = 3  # in the message for one table
_MAX_SECONDS = 1e9  # small enough that the present time plus this is still a valid date
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_MAX_NUMBER = 10**15
_DIGITS = r"(?:[1-9][0-9]{0,2}(?:[, _][0-9]{3})+|[0-9]+)"  # with or without separators between the thousands
# A point counts only before a multiple, since "1.500" is a thousand times more in some countries than in others.
_QUANTITY = rf"({_DIGITS}(?:\.[0-9]+(?= ?[kmb]))?) ?([kmb]?)"
_DOLLARS = rf"(?:\$|usd)? ?({_DIGITS}(?:\.[0-9]+)?|\.[0-9]+) ?(?:\$|usd)?"
_AMOUNT_AND_UNIT = r"(\d+(?:\.\d+)?) ?(ms|sec|s|min|m|h) ?"


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "a table"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, str):
        return f'"{value[:_MAX_SHOWN]}"'
    return str(value).lower()[:_MAX_SHOWN]


def _wrong(value: object, wanted: str) -> ValueError:
    return ValueError(f"must be {wanted}, not {_shown(value)}")


def nearest(word: str, known: Collection[str]) -> str:
    """Return a suggestion to append to a message, or an empty string if no known word is close."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.strip().lower(), by_lower_case, n=1)
    if not close:
        return ""
    return f"; did you mean `{by_lower_case[close[0]]}`?"


def table(
    value: object, readers: Mapping[str, Reader], *, strict: bool = True, belongs: Mapping[str, str] = {}
) -> tuple[dict[str, Any], list[str]]:
    """Read a table. Return the keys that could be read, and a cause for each that could not.

    A null is the same as a key that is left out. An unknown key is an error if `strict`. For the message,
    `belongs` says where the keys of other tables belong.
    """
    if not isinstance(value, dict):
        return {}, [str(_wrong(value, "a table of keys"))]
    values, causes = {}, []
    for key, item in value.items():
        if key not in readers:
            if strict:
                causes.append(f"unknown key `{key[:_MAX_SHOWN]}`{_hint(key, readers, belongs)}")
        elif item is not None:
            try:
                values[key] = readers[key](item)
            except ValueError as error:
                causes.append(f"{key}: {error}")
    return values, causes


def _hint(key: str, known: Collection[str], belongs: Mapping[str, str]) -> str:
    if key in belongs:
        return f"; it belongs {belongs[key]}"
    if suggestion := nearest(key, known):
        return suggestion
    listed = ", ".join(name for name in known if name != "$schema")
    return f"; the keys here are {listed}"


def whole_table(
    value: object, readers: Mapping[str, Reader], *required: str, strict: bool = True, belongs: Mapping[str, str] = {}
) -> dict[str, Any]:
    """Read a table as `table` does, but raise ValueError if any key is wrong, or a required one is missing."""
    values, causes = table(value, readers, strict=strict, belongs=belongs)
    if not causes:
        causes = [f"`{key}` is missing" for key in required if key not in values]
    if causes:
        raise ValueError("; ".join(causes[:_MAX_CAUSES]))
    return values


def tables(reader: Reader) -> Reader:
    """Return a reader for a list of tables. An error names its table by id, or else by position."""

    def read(value: object) -> list[Any]:
        if not isinstance(value, list):
            raise _wrong(value, "a list of tables (in TOML, each under a heading in [[double brackets]])")
        items = []
        for number, item in enumerate(value, 1):
            try:
                items.append(reader(item))
            except ValueError as error:
                which = f"number {number}"
                if isinstance(item, dict) and item.get("id"):
                    which = _shown(item["id"])
                raise ValueError(f"{which}: {error}") from None
        return items

    return read


def many(reader: Reader) -> Reader:
    """Return a reader for a list, in which a single value stands for a list of one."""

    def read(value: object) -> list[Any]:
        if isinstance(value, list):
            return [reader(item) for item in value]
        return [reader(value)]

    return read


def anything(value: object) -> object:
    return value


def prose(value: object) -> str:
    """Read a string, which may be empty."""
    if not isinstance(value, str):
        raise _wrong(value, "text in quotes")
    if re.search("[\0\ud800-\udfff]", value):
        raise ValueError("holds a character that is not text")
    return value


def text(value: object) -> str:
    """Read a string that is not blank."""
    string = prose(value)
    if not string.strip():
        raise ValueError("must not be empty")
    return string


def label(value: object) -> str:
    """Read a short name, such as the id of a contract or a step."""
    name = text(value).strip()
    if not name.isprintable() or len(name) > _MAX_LABEL:
        raise ValueError(f"{_shown(value)} must be one line of at most {_MAX_LABEL} printable characters")
    return name


def identifier(value: object) -> str:
    """Read an order's id, which must also be safe as a file's name."""
    name = label(value)
    if re.search(r"[/\\]|^[.-]", name):
        raise ValueError(f"{_shown(value)} must hold no slash, and start with no dot or dash")
    return name


def folder(value: object) -> str:
    """Read the path of a folder inside the repository."""
    path = posixpath.normpath(text(value).strip())
    if path.startswith("/") or ".." in path.split("/"):
        raise _wrong(value, "a folder inside the repository, relative to its root")
    return path


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong(value, "true or false, without quotes")
    return value


def count(least: int) -> Reader:
    """Return a reader for a whole number from `least` up."""

    def read(value: object) -> int:
        wrong = _wrong(value, f"a whole number from {least} up, without quotes")
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise wrong
        if value % 1 or value < least:
            raise wrong
        return int(value)

    return read


def quantity(value: object) -> int:
    """Read a positive whole number, which may be written as "500k" or "1.5M"."""
    number = None
    multiple = 1
    if not isinstance(value, str):
        number = _decimal(value)
    elif match := re.fullmatch(_QUANTITY, value.strip().lower()):
        number = _decimal(match[1])
        multiple = _MULTIPLES[match[2]]
    amount = (number or 0) * multiple
    if amount < 1 or amount % 1:
        raise _wrong(value, 'a whole number from 1 up, such as 300, 500_000, "500k" or "1.5M"')
    return int(amount)


def dollars(value: object) -> float:
    """Read an amount such as 2.50 or "$2.50"."""
    number = None
    if not isinstance(value, str):
        number = _decimal(value)
    elif match := re.fullmatch(_DOLLARS, value.strip().lower()):
        number = _decimal(match[1])
    if number is None:
        raise _wrong(value, 'an amount of dollars, such as 2.50 or "$2.50"')
    return float(number)


def _decimal(value: object) -> Decimal | None:
    """Return the exact number, so that "1.1k" is whole. Return None if it is negative, absurdly large or no number."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    number = Decimal(re.sub("[, _]", "", str(value)))
    if number.is_finite() and 0 <= number <= _MAX_NUMBER:
        return number
    return None


def positive(reader: Reader) -> Reader:
    """Return a reader for a limit, which may not be zero."""

    def read(value: object) -> Any:
        number = reader(value)
        if not number:
            raise ValueError("must be more than zero; for no limit, leave it out")
        return number

    return read


def version(value: object) -> int:
    """Read a file's `format`, which may not be newer than ours."""
    number: int = count(1)(value)
    if number > FORMAT:
        raise ValueError(f"this file is format {number} and this version reads {FORMAT}; upgrade ontoref-hooks")
    return number


def one_of(*names: str) -> Reader:
    """Return a reader for a choice, in any letter case and with or without the tick of a Nickel enum."""
    by_lower_case = {name.lower(): name for name in names}

    def read(value: object) -> str:
        if isinstance(value, str):
            written = value.strip().removeprefix("'").lower()
            if written in by_lower_case:
                return by_lower_case[written]
        raise _wrong(value, f"{', '.join(names[:-1])} or {names[-1]}")

    return read


def duration(value: object) -> float:
    """Read a number of seconds, or a text such as "1m30s", and return the seconds."""
    written = str(value).strip().lower()
    seconds = math.inf
    if re.fullmatch(rf"(?:{_AMOUNT_AND_UNIT})+", written):
        seconds = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in re.findall(_AMOUNT_AND_UNIT, written))
    elif re.fullmatch(r"\d+(\.\d+)?(e-?\d+)?", written):
        seconds = float(written)
    if seconds > _MAX_SECONDS:
        raise _wrong(value, 'a number of seconds, or a duration such as "500ms", "20s", "8m" or "1h"')
    return seconds


def time_limit(value: object) -> float:
    """Read a duration that is not zero."""
    seconds = duration(value)
    if not seconds:
        raise ValueError("must be more than zero")
    return seconds


def instant(value: object, *, end_of_day: bool = False) -> float:
    """Read a time, and return its seconds since the epoch.

    A time with no offset is UTC. A bare date means the start of that day, or with `end_of_day` its end.
    """
    wrong = _wrong(value, "a date or a time in ISO 8601, such as 2026-10-01 or 2026-10-01T20:00:00Z")
    if not isinstance(value, str | dt.date):
        raise wrong
    written = str(value).strip().upper()
    try:
        time = dt.datetime.fromisoformat(written)
    except ValueError:
        raise wrong from None
    seconds = time.replace(tzinfo=time.tzinfo or dt.UTC).timestamp()
    is_bare_date = len(written) <= len("2026-10-01")
    if end_of_day and is_bare_date:
        return seconds + dt.timedelta(days=1).total_seconds()
    return seconds
