"""The contracts that a check becomes, at its price, and their text."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..base.notices import one_line
from ..commands.orders.registry import toml_string
from ..payment.results import Result
from ..terms import patterns, schema
from ..terms.model import FILES, Contract, Settings
from .discover import Check

UNTIMED = "not timed yet"


class Entry(Struct, frozen=True):
    """A contract as it is written."""

    id: str
    run: str
    pay_at: str
    scope: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    lock: str = ""
    select: str = ""
    source: str = ""
    note: str = ""  # on `pay_at`


def turn_limit(settings: Settings) -> float:
    """A quarter of the budget leaves room for a baseline, the run, its second run and the check of a repair."""
    return settings.budget / 4


def whole(check: Check, pay_at: str, note: str = "") -> Entry:
    return Entry(check.id, check.run, pay_at, check.scope, check.inputs, check.lock, "", check.source, note)


def narrowed(check: Check) -> Entry:
    """For a turn: only the tests that its changes reach, or only the files that it has changed."""
    note = "only the tests that a turn's changes reach" if check.select else "only the files that a turn has changed"
    entry = whole(check, "Turn", note)
    return replace(entry, run=check.narrowed_run or check.run, scope=check.narrowed_scope, select=check.select)


def for_trial(check: Check) -> Entry:
    """A whole run of a `select` contract records what each test reaches."""
    return narrowed(check) if check.select else whole(check, "Turn")


def priced(check: Check, price: Result, settings: Settings) -> list[Entry]:
    """What there was no time to try is paid at Turn, where the background times it and the budget bounds it."""
    is_slow = price.elapsed >= turn_limit(settings)
    took = f"{'cut off after' if price.outcome == 'timeout' else 'took'} {clock.span(price.elapsed)}"
    note = took if is_slow or price.outcome in ("green", "red") else UNTIMED
    if check.select or (is_slow and check.narrowed_run):
        return [narrowed(check), replace(whole(check, "Commit", note), id=f"{check.id}-all")]
    return [whole(check, "Commit" if is_slow and FILES not in check.run else "Turn", note)]


def compiled(entry: Entry) -> Contract:
    """As the terms will have it, so that what is learnt of it now is found again."""
    said = {"run": entry.run, "scope": list(entry.scope), "inputs": list(entry.inputs)}
    read = {key: schema.contract_keys(".")[key](value) for key, value in said.items()} | {"select": entry.select}
    return schema.bind(schema.contract(read, ".", sow="checks", id=entry.id, source=""), patterns.everything("."))


def text(entry: Entry) -> str:
    lines = [
        f"\n[[contracts]]  # from {one_line(entry.source, 200)}",
        f"id = {toml_string(entry.id)}",
        f"run = {toml_string(entry.run)}",
        f'pay_at = "{entry.pay_at}"' + (f"  # {entry.note}" if entry.note else ""),
        *([f'select = "{entry.select}"'] if entry.select else ()),
        f"scope = {toml_list(entry.scope)}",
        *([f"inputs = {toml_list(entry.inputs)}"] if entry.inputs else ()),
        *([f"lock = {toml_string(entry.lock)}"] if entry.lock else ()),
    ]
    return "\n".join(lines) + "\n"


def commented(check: Check) -> str:
    """A check that was not run, for a person to switch on."""
    lines = [f"Not run: {one_line(check.doubt, 300)}.", *text(whole(check, "Commit")).strip().split("\n")]
    return "\n" + "".join(f"# {line}\n" for line in lines)


def toml_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(toml_string, texts))}]"
