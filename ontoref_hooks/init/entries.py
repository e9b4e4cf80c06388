"""The contracts that a check becomes, given how long it takes, and their text in TOML."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..base.codec import toml_string
from ..base.notices import one_line
from ..terms import patterns, schema
from ..terms.model import FILES, Contract, Settings
from .discover import FoundCheck, workspaces

UNTIMED = "not timed yet"
_LINE_WIDTH = 120


class ContractEntry(Struct, frozen=True):
    """A contract as it is written."""

    id: str
    run: str
    pay_at: str
    scope: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    lock: str = ""
    select: str = ""
    source: str = ""
    note: str = ""  # the comment beside `pay_at`


class TimedCheck(Struct, frozen=True):
    """A check that is fit to be written, and what its timing run showed."""

    check: FoundCheck
    seconds: float = 0
    finished: bool = False
    failed: bool = False
    output: str = ""
    findings: int = 0  # of a failed run; 0 unless all of them could be read


def turn_limit(settings: Settings) -> float:
    """Return the seconds that a check may take and still run in every turn.

    A quarter of the budget leaves room for the run, the two runs that prove a failure new, and the check of a repair.
    """
    return settings.budget / 4


def whole(check: FoundCheck, pay_at: str, note: str = "") -> ContractEntry:
    """Return the contract that runs a check in full."""
    return ContractEntry(
        check.id, check.run, pay_at, check.scope, check.inputs, check.lock, source=check.source, note=note
    )


def narrowed(check: FoundCheck) -> ContractEntry:
    """Return the contract that runs only the tests that a turn reaches, or checks only the files that it changed."""
    note = "only the files that a turn has changed"
    if check.select:
        note = "only the tests that a turn's changes reach"
    entry = whole(check, "Turn", note)
    return replace(entry, run=check.narrowed_run or check.run, scope=check.narrowed_scope, select=check.select)


def for_trial(check: FoundCheck) -> ContractEntry:
    """Return the contract for the timing run. A suite has its `select`, so that the run records what tests reach."""
    if check.select:
        return narrowed(check)
    return whole(check, "Turn")


def for_checks(timed_checks: Sequence[TimedCheck], settings: Settings) -> list[ContractEntry]:
    """Return the contracts for these checks. Many packages' suites share one contract for their whole runs."""
    suites = [timed.check for timed in timed_checks if timed.check.select]
    groups = [group for group in workspaces.same_command_groups(suites) if len(group) > workspaces.FEW_PACKAGES]
    grouped = {check.id for group in groups for check in group}
    entries = []
    for timed in timed_checks:
        if timed.check.id in grouped:
            entries.append(narrowed(timed.check))
        else:
            entries += for_check(timed, settings)
    for group in groups:
        all_suites = workspaces.one_for_all(group, f"{group[0].id}-and-others-all")
        entries.append(whole(all_suites, "Commit", "the whole suites"))
    return entries


def for_check(timed: TimedCheck, settings: Settings) -> list[ContractEntry]:
    """Return a check's contracts. One that there was no time to try runs at Turn, where the budget bounds it."""
    check = timed.check
    is_slow = timed.seconds >= turn_limit(settings)
    if timed.finished:
        note = f"took {clock.span(timed.seconds)}"
    elif is_slow:
        note = f"cut off after {clock.span(timed.seconds)}"
    else:
        note = UNTIMED
    if check.select or (is_slow and check.narrowed_run):
        return [narrowed(check), replace(whole(check, "Commit", note), id=f"{check.id}-all")]
    if is_slow and FILES not in check.run:
        return [whole(check, "Commit", note)]
    return [whole(check, "Turn", note)]


def compiled(entry: ContractEntry) -> Contract:
    """Return the contract as the terms will have it, so that what is recorded for it now is found again later."""
    readers = schema.contract_keys(".")
    keys = {
        "run": readers["run"](entry.run),
        "scope": readers["scope"](list(entry.scope)),
        "inputs": readers["inputs"](list(entry.inputs)),
        "select": entry.select,
    }
    contract = schema.contract(keys, ".", sow="checks", id=entry.id, source="")
    return schema.bind(contract, patterns.everything("."))


def text(entry: ContractEntry) -> str:
    """Return the contract's table in TOML."""
    pay_at = f'pay_at = "{entry.pay_at}"'
    if entry.note:
        pay_at += f"  # {entry.note}"
    lines = [
        f"[[contracts]]  # from {one_line(entry.source, 200)}",
        f"id = {toml_string(entry.id)}",
        f"run = {_toml_command(entry.run)}",
        pay_at,
    ]
    if entry.select:
        lines.append(f'select = "{entry.select}"')
    lines.append(toml_list("scope", entry.scope))
    if entry.inputs:
        lines.append(toml_list("inputs", entry.inputs))
    if entry.lock:
        lines.append(f"lock = {toml_string(entry.lock)}")
    return "\n" + "\n".join(lines) + "\n"


def commented_out(check: FoundCheck) -> str:
    """Return the text for a check that is not switched on, with the reason."""
    lines = [f"Not run: {one_line(check.doubt, 300)}.", *text(whole(check, "Commit")).strip().split("\n")]
    return "\n" + "".join(f"# {line}\n" for line in lines)


def toml_list(key: str, values: Iterable[str]) -> str:
    """Return the assignment of a list, over several lines if it is long."""
    items = [toml_string(value) for value in values]
    on_one_line = f"{key} = [{', '.join(items)}]"
    if len(on_one_line) <= _LINE_WIDTH:
        return on_one_line
    rows = [" "]
    for item in items:
        if rows[-1].strip() and len(f"{rows[-1]} {item},") > _LINE_WIDTH:
            rows.append(" ")
        rows[-1] += f" {item},"
    return "\n".join([f"{key} = [", *rows, "]"])


def _toml_command(run: str) -> str:
    """Write a script of several lines as it reads, if TOML allows that."""
    if run.endswith("\n") and "'''" not in run and run.replace("\n", "").isprintable():
        return f"'''\n{run}'''"
    return toml_string(run)
