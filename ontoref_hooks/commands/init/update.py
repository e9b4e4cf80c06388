"""`init --update`: the changes that new keys and measured costs call for, made around the user's own edits."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import tomlkit
from msgspec import Struct
from msgspec.structs import replace
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Table

from ...base import clock, files
from ...base.errors import Problem
from ...payment import costs
from ...terms import fields
from ...terms.compiler import SETTINGS
from ...terms.model import Contract, Settings
from ..workspace import Workspace
from . import entries, terms_file
from .discover import Check, recognise
from .entries import Entry
from .terms_file import SOW


class Change(Struct, frozen=True):
    what: str  # for people
    file: str = SOW
    id: str = ""  # of the contract that gets `keys`
    keys: dict[str, str] = {}
    note: str = ""  # on its new `pay_at`
    addition: Entry | None = None


def on_offer(space: Workspace) -> list[str]:
    """What an update would change, new checks aside. It runs nothing."""
    try:
        return [change.what for change in changes(space) if not is_signed(space, change.file)]
    except Problem:
        return []


def is_signed(space: Workspace, path: str) -> bool:
    return os.path.lexists(space.worktree.path(f"{path}.sig"))


def present(space: Workspace) -> tuple[list[str], set[str]]:
    """The commands and the ids in the terms. A contract that is commented out has been turned down, and counts too."""
    turned_down: dict[str, list[str]] = {"run": [], "id": []}
    for key, value in re.findall(r"""(?m)^\s*#+\s*(run|id)\s*=\s*("(?:\\.|[^"\\])*"|'[^']*')""", _text(space, SOW)):
        with suppress(TOMLKitError):
            turned_down[key].append(str(tomlkit.value(value)))
    contracts = _contracts(space)
    return [*(each.run for each in contracts), *turned_down["run"]], {
        *(each.id for each in contracts),
        *turned_down["id"],
    }


def changes(space: Workspace) -> list[Change]:
    project, contracts = terms_file.project_of(space), _contracts(space)
    known = [(contract, recognise(project, contract.id, contract.run)) for contract in contracts]
    narrowed = {check.kind for contract, check in known if check and (contract.select or contract.per_file)}
    at_commit = {check.kind for contract, check in known if check and contract.pay_at == "Commit"}
    tables, ids = _tables(_document(space, SOW)), {contract.id for contract in contracts}
    found: list[Change] = []
    for contract, check in known:
        table = tables.get(contract.id) if contract.source == SOW else None
        if (
            contract.select
            or contract.per_file
            or contract.pay_at not in ("Turn", "Commit")
            or (check and check.kind in narrowed)
        ):
            continue
        move = _move(space, contract, table) if table is not None and not (check and check.select) else None
        pay_at = move.keys["pay_at"] if move else contract.pay_at
        found += [move] if move else []
        if check and pay_at == "Commit" and (check.select or (check.narrowed_run and _is_priced_by_init(table, space))):
            entry = replace(entries.narrowed(check), id=_free(f"{contract.id}-turn", ids), source=contract.name)
            found.append(Change(f"add {entry.id} at Turn, for {entry.note}: {entry.run}", addition=entry))
            narrowed.add(check.kind)
        elif check and check.select and not check.narrowed_run and table is not None:
            found += _select(contract, check, None if check.kind in at_commit else _free(f"{contract.id}-all", ids))
            narrowed.add(check.kind)
    if contracts and "ahead" not in _document(space, SETTINGS):
        found.append(Change("set ahead = true, to run checks while the agent is still writing", SETTINGS))
    return found


def _select(contract: Contract, check: Check, whole_id: str | None) -> Iterator[Change]:
    what = f'give {contract.id} select = "{check.select}", for only the tests that a turn\'s changes reach'
    yield Change(what, id=contract.id, keys={"select": check.select})
    if whole_id:
        entry = replace(entries.whole(check, "Commit"), id=whole_id, source=contract.name, lock=contract.lock)
        yield Change(f"add {whole_id} at Commit, for the whole suite: {entry.run}", addition=entry)


def _move(space: Workspace, contract: Contract, table: Table) -> Change | None:
    cost, limit = costs.of(space.store, contract), entries.turn_limit(space.terms.settings)
    seconds = max(cost.measured or 0, cost.at_least)
    pay_at = "Commit" if seconds >= limit else "Turn" if cost.measured is not None else contract.pay_at
    if pay_at == contract.pay_at or not _is_priced_by_init(table, space):
        return None
    what = f"move {contract.id} to {pay_at}, since it takes {clock.span(seconds)}"
    return Change(what, id=contract.id, keys={"pay_at": pay_at}, note=f"took {clock.span(seconds)}")


def _is_priced_by_init(table: Table | None, space: Workspace) -> bool:
    """Whether `pay_at` still agrees with the time that `init` noted beside it. If not, a person has chosen it."""
    note = table["pay_at"].trivia.comment.lstrip("# ") if table is not None and "pay_at" in table else ""
    if table is None or not (took := re.fullmatch(r"(took|cut off after) ([\d.]+(?:ms|s|m))", note)):
        return table is not None and note == entries.UNTIMED and table["pay_at"] == "Turn"
    was_slow = took[1] != "took" or fields.duration(took[2]) >= entries.turn_limit(space.terms.settings)
    return bool(table["pay_at"] == ("Commit" if was_slow else "Turn"))


def apply(space: Workspace, wanted: Sequence[Change], more: str, settings: Settings) -> list[str]:
    """`more` is the text of new contracts. Return the paths of the files that were written."""
    document, texts = _document(space, SOW), {}
    tables = _tables(document)
    for change in wanted:
        for key, value in change.keys.items():
            _set(tables[change.id], key, value, change.note)
    added = "".join(entries.text(change.addition) for change in wanted if change.addition) + more
    if added or any(change.keys for change in wanted):
        texts[SOW] = _appended(document.as_string() or terms_file.HEAD, added)
    if not os.path.lexists(space.worktree.path(SETTINGS)):
        texts[SETTINGS] = terms_file.settings_text(settings)
    elif any(change.file == SETTINGS for change in wanted):
        document = _document(space, SETTINGS)
        document["ahead"] = True
        texts[SETTINGS] = _appended(document.as_string(), "")
    for path, text in texts.items():
        _parsed(path, text)
    for path, text in texts.items():
        files.write(space.worktree.path(path), text.encode())
    space.reload()
    return list(texts)


def _set(table: Table, key: str, value: str, note: str) -> None:
    """A new key goes beside `pay_at`: at the table's end it would stand under the comments that lead the next."""
    if key in table:
        table[key] = value
        table[key].comment(note).trivia.comment_ws = "  "
    else:
        table["pay_at"].trivia.trail += f'{key} = "{value}"\n'


def _appended(text: str, more: str) -> str:
    whole = text + ("" if text.endswith("\n") else "\n") + more
    return re.sub(r"\r?\n", "\r\n", whole) if "\r\n" in text else whole


def _contracts(space: Workspace) -> list[Contract]:
    return [
        contract for sow in space.terms.sows if not sow.archived for contract in sow.contracts if contract.dir == "."
    ]


def _free(id: str, taken: set[str]) -> str:
    return id if id not in taken else _free(f"{id}-2", taken)


def _tables(document: tomlkit.TOMLDocument) -> dict[str, Table]:
    contracts = document.get("contracts")
    return {str(table.get("id")): table for table in contracts} if isinstance(contracts, AoT) else {}


def _text(space: Workspace, path: str) -> str:
    file = Path(space.worktree.path(path))
    return file.read_bytes().decode("utf-8-sig", "replace") if file.is_file() else ""


def _document(space: Workspace, path: str) -> tomlkit.TOMLDocument:
    return _parsed(path, _text(space, path))


def _parsed(path: str, text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise Problem(
            f"{path} cannot be updated: {error}", "Write each contract under its own [[contracts]]."
        ) from None
