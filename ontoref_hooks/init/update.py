"""`init --update`: the changes that new keys and measured times call for, made around the user's own edits."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import tomlkit
from msgspec import Struct
from msgspec.structs import replace
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Table

from ..base import clock, files
from ..base.errors import Problem
from ..terms import fields, lineage
from ..terms.compiler import SETTINGS
from ..terms.model import Contract, Settings
from ..workspace import Workspace
from . import entries, terms_file, timing
from .discover import FoundCheck, recognise
from .entries import ContractEntry
from .terms_file import CHECKS_FILE

_COMMENTED_OUT_KEY = re.compile(r"""(?m)^\s*#+\s*(run|id)\s*=\s*('''[\s\S]*?'''|"(?:\\.|[^"\\])*"|'[^']*')""")
# The comment that `init` writes beside a `pay_at`, such as "took 1.2s".
_TIME_NOTE = re.compile(r"(took|cut off after) (\d+(?:\.\d)?m?s|\dm)")


class TermsEdit(Struct, frozen=True):
    """One edit. It sets keys of a contract, adds a contract, or switches a setting on."""

    description: str
    file: str = CHECKS_FILE
    id: str = ""  # of the contract that gets `keys`
    keys: dict[str, str] = {}
    note: str = ""  # the comment beside its new `pay_at`
    addition: ContractEntry | None = None
    switch: str = ""


def descriptions(space: Workspace) -> list[str]:
    """Describe what an update would change, apart from new checks. This runs nothing."""
    try:
        return [change.description for change in changes(space) if not terms_file.is_signed(space, change.file)]
    except Problem:
        return []


def runs_and_ids(space: Workspace) -> tuple[list[str], set[str]]:
    """Return the commands and the ids in the terms, even of contracts that the user has declined by commenting out."""
    contracts = _root_contracts(space)
    values = {"run": [contract.run for contract in contracts], "id": [contract.id for contract in contracts]}
    for key, value in _COMMENTED_OUT_KEY.findall(terms_file.read(space, CHECKS_FILE)):
        uncommented = re.sub(r"\n\s*# ?", "\n", value)
        with suppress(TOMLKitError):
            values[key].append(str(tomlkit.value(uncommented)))
    return values["run"], set(values["id"])


def changes(space: Workspace) -> list[TermsEdit]:
    """Return the changes to the contracts and settings that exist. Raise Problem if the terms must be fixed first."""
    for fault in space.terms.faults:
        if fault.path in (CHECKS_FILE, SETTINGS):
            raise Problem(f"{fault.path} is invalid: {fault.cause}", "Fix it first.")
    for sow in space.terms.sows:
        if sow.id == "checks" and sow.path != CHECKS_FILE and not terms_file.read(space, CHECKS_FILE):
            raise Problem(f"{sow.path} has the id `checks`, which {CHECKS_FILE} would need", "Give it another.")
    found = list(_contract_changes(space))
    if space.terms.contracts:
        for key in terms_file.unset_switches(space):
            found.append(TermsEdit(f"set {key} = true, to {terms_file.SWITCHES[key]}", SETTINGS, switch=key))
    return found


def _contract_changes(space: Workspace) -> Iterator[TermsEdit]:
    """Yield the edits that move contracts between Turn and Commit, and those that let a turn run only part of one."""
    project = terms_file.project_of(space)
    recognised = [(contract, recognise(project, contract.id, contract.run)) for contract in _gating_contracts(space)]
    narrowed_kinds = {check.kind for contract, check in recognised if check and _is_narrowed(contract)}
    commit_kinds = {check.kind for contract, check in recognised if check and contract.pay_at == "Commit"}
    tables = _contract_tables(_checks_document(space))
    _, taken_ids = runs_and_ids(space)

    for contract, check in recognised:
        is_narrowed_already = _is_narrowed(contract) or (check and check.kind in narrowed_kinds)
        if is_narrowed_already or contract.on_fail != "Block":
            continue
        table = tables.get(contract.id) if contract.source == CHECKS_FILE else None
        placed_by_init = table is not None and _is_placed_by_init(table, space.terms.settings)
        can_select = check and check.select  # such a suite gets `select`, and is not moved
        if placed_by_init and not can_select and (move := _move(space, contract)):
            yield move
            contract = replace(contract, pay_at=move.keys["pay_at"])
        if check is None:
            continue
        edits = _narrowing_edits(
            contract,
            check,
            is_editable=table is not None,
            placed_by_init=placed_by_init,
            runs_at_commit=check.kind in commit_kinds,
        )
        if edits:
            narrowed_kinds.add(check.kind)
        # A contract that has been commented out is not added again.
        yield from (edit for edit in edits if not (edit.addition and edit.addition.id in taken_ids))


def _narrowing_edits(
    contract: Contract, check: FoundCheck, *, is_editable: bool, placed_by_init: bool, runs_at_commit: bool
) -> list[TermsEdit]:
    """Return the edits with which a turn runs only the tests that it reaches, or checks only the files that it changed.

    `runs_at_commit` says whether some contract runs the whole of this check at a commit.
    """
    check = replace(check, source=contract.name, lock=contract.lock)
    if contract.pay_at == "Commit" and (check.select or (check.narrowed_run and placed_by_init)):
        return [_addition(replace(entries.narrowed(check), id=f"{contract.id}-turn"))]
    if check.select and not check.narrowed_run and is_editable:
        return _add_select(check, needs_whole_run=not runs_at_commit)
    return []


def _is_narrowed(contract: Contract) -> bool:
    return bool(contract.select) or contract.per_file


def _add_select(suite: FoundCheck, needs_whole_run: bool) -> list[TermsEdit]:
    description = f"give {suite.id} `select`, for {entries.narrowed(suite).note}"
    found = [TermsEdit(description, id=suite.id, keys={"select": suite.select})]
    if needs_whole_run:
        found.append(_addition(replace(entries.whole(suite, "Commit", "the whole suite"), id=f"{suite.id}-all")))
    return found


def _addition(entry: ContractEntry) -> TermsEdit:
    return TermsEdit(f"add {entry.id} at {entry.pay_at}, for {entry.note}: {entry.run}", addition=entry)


def _move(space: Workspace, contract: Contract) -> TermsEdit | None:
    """Return a move between Turn and Commit, if the contract's recorded time calls for one."""
    seconds, has_finished = timing.recorded_seconds(space, contract)
    pay_at = contract.pay_at
    if seconds >= entries.turn_limit(space.terms.settings):
        pay_at = "Commit"
    elif has_finished:
        pay_at = "Turn"
    if pay_at == contract.pay_at:
        return None
    description = f"move {contract.id} to {pay_at}, since it takes {clock.span(seconds)}"
    return TermsEdit(description, id=contract.id, keys={"pay_at": pay_at}, note=f"took {clock.span(seconds)}")


def _is_placed_by_init(table: Table, settings: Settings) -> bool:
    """Say whether `pay_at` still agrees with the time that `init` noted beside it. If not, a person has chosen it."""
    pay_at = table["pay_at"]
    note = pay_at.trivia.comment.lstrip("# ")
    if note == entries.UNTIMED:
        return bool(pay_at == "Turn")
    time = _TIME_NOTE.fullmatch(note)
    if time is None:
        return False
    verb, duration = time.groups()
    if verb == "cut off after" or fields.duration(duration) >= entries.turn_limit(settings):
        return bool(pay_at == "Commit")
    return bool(pay_at == "Turn")


def apply(space: Workspace, wanted: Sequence[TermsEdit], new_contracts: str, settings: Settings) -> list[str]:
    """Make the changes and add the text of new contracts. Return the paths of the files that were written."""
    texts = {}
    document = _checks_document(space)
    tables = _contract_tables(document)
    for change in wanted:
        for key, value in change.keys.items():
            _set_key(tables[change.id], key, value, change.note)
    added = "".join(entries.text(change.addition) for change in wanted if change.addition) + new_contracts
    if added or any(change.keys for change in wanted):
        texts[CHECKS_FILE] = terms_file.appended(document.as_string() or terms_file.HEADER, added)

    switches = [change.switch for change in wanted if change.switch]
    if not terms_file.exists(space, SETTINGS):
        texts[SETTINGS] = terms_file.new_settings_text(settings)
    elif switches:
        texts[SETTINGS] = terms_file.settings_text_with(space, switches)

    for path, text in texts.items():
        terms_file.parse(path, text)  # nothing is written unless all of it is valid
    for path, text in texts.items():
        files.write(space.worktree.path(path), text.encode())
    space.reload()
    return list(texts)


def _set_key(table: Table, key: str, value: str, note: str) -> None:
    if key in table:
        table[key] = value
        table[key].comment(note).trivia.comment_ws = "  "
    else:
        # At the table's end, a new key would stand under the comments that introduce the next table.
        table["pay_at"].trivia.trail += f'{key} = "{value}"\n'


def _root_contracts(space: Workspace) -> list[Contract]:
    contracts = [contract for sow in space.terms.sows if not sow.archived for contract in sow.contracts]
    return [contract for contract in contracts if contract.dir == "."]


def _gating_contracts(space: Workspace) -> list[Contract]:
    """Return the root's contracts that are in force and run at Turn or Commit."""
    standings = lineage.standings_if_probes_pass(space.terms.sows, clock.now())
    in_force = {standing.order.path for standing in standings if standing.state == "in-force"}
    return [each for each in _root_contracts(space) if each.source in in_force and each.pay_at in ("Turn", "Commit")]


def _checks_document(space: Workspace) -> tomlkit.TOMLDocument:
    return terms_file.parse(CHECKS_FILE, terms_file.read(space, CHECKS_FILE))


def _contract_tables(document: tomlkit.TOMLDocument) -> dict[str, Table]:
    contracts = document.get("contracts")
    if not isinstance(contracts, AoT):
        return {}
    return {str(table.get("id")): table for table in contracts}
