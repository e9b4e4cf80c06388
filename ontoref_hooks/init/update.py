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

from ..base import clock, files
from ..base.errors import Problem
from ..payment import costs
from ..terms import fields, lineage
from ..terms.compiler import SETTINGS
from ..terms.model import Contract, Settings
from ..workspace import Workspace
from . import entries, terms_file
from .discover import recognise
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
    """Raises Problem where the terms must be mended first."""
    for fault in (fault for fault in space.terms.faults if fault.path in (SOW, SETTINGS)):
        raise Problem(f"{fault.path} is invalid: {fault.cause}", "Mend it first.")
    for sow in (sow for sow in space.terms.sows if sow.id == "checks" and sow.path != SOW and not _text(space, SOW)):
        raise Problem(f"{sow.path} has the id `checks`, which {SOW} would need", "Give it another.")
    found = list(_to_contracts(space))
    if space.terms.contracts and "ahead" not in _document(space, SETTINGS):
        found.append(Change("set ahead = true, to run checks while the agent is still writing", SETTINGS))
    return found


def _to_contracts(space: Workspace) -> Iterator[Change]:
    in_force = {each.order.path for each in lineage.at_best(space.terms.sows, clock.now()) if each.state == "in-force"}
    contracts = [each for each in _contracts(space) if each.source in in_force and each.pay_at in ("Turn", "Commit")]
    project, tables, ids = terms_file.project_of(space), _tables(_document(space, SOW)), present(space)[1]
    known = [(contract, recognise(project, contract.id, contract.run)) for contract in contracts]
    narrowed = {check.kind for contract, check in known if check and (contract.select or contract.per_file)}
    at_commit = {check.kind for contract, check in known if check and contract.pay_at == "Commit"}
    for contract, check in known:
        if contract.select or contract.per_file or contract.on_fail != "Block" or (check and check.kind in narrowed):
            continue
        table, pay_at = tables.get(contract.id) if contract.source == SOW else None, contract.pay_at
        is_inits = table is not None and _is_priced_by_init(table, space.terms.settings)
        if is_inits and not (check and check.select) and (move := _move(space, contract)):
            yield move
            pay_at = move.keys["pay_at"]
        if not check:
            continue
        check = replace(check, source=contract.name, lock=contract.lock)
        if pay_at == "Commit" and (check.select or (check.narrowed_run and is_inits)):
            narrowed.add(check.kind)
            yield from _addition(replace(entries.narrowed(check), id=f"{contract.id}-turn"), ids)
        elif check.select and not check.narrowed_run and table is not None:
            narrowed.add(check.kind)
            what = f"give {contract.id} `select`, for {entries.narrowed(check).note}"
            yield Change(what, id=contract.id, keys={"select": check.select})
            if check.kind not in at_commit:
                yield from _addition(
                    replace(entries.whole(check, "Commit", "the whole suite"), id=f"{contract.id}-all"), ids
                )


def _addition(entry: Entry, ids: set[str]) -> Iterator[Change]:
    """One that has been commented out is not made again."""
    if entry.id not in ids:
        yield Change(f"add {entry.id} at {entry.pay_at}, for {entry.note}: {entry.run}", addition=entry)


def _move(space: Workspace, contract: Contract) -> Change | None:
    cost, limit = costs.of(space.store, contract), entries.turn_limit(space.terms.settings)
    seconds = max(cost.measured or 0, cost.at_least)
    pay_at = "Commit" if seconds >= limit else "Turn" if cost.measured is not None else contract.pay_at
    if pay_at == contract.pay_at:
        return None
    what = f"move {contract.id} to {pay_at}, since it takes {clock.span(seconds)}"
    return Change(what, id=contract.id, keys={"pay_at": pay_at}, note=f"took {clock.span(seconds)}")


def _is_priced_by_init(table: Table, settings: Settings) -> bool:
    """Whether `pay_at` still agrees with the time that `init` noted beside it. If not, a person has chosen it."""
    note = table["pay_at"].trivia.comment.lstrip("# ")
    took = re.fullmatch(r"(took|cut off after) (\d+(?:\.\d)?m?s|\dm)", note)
    was_slow = took and (took[1] != "took" or fields.duration(took[2]) >= entries.turn_limit(settings))
    return bool(took or note == entries.UNTIMED) and table["pay_at"] == ("Commit" if was_slow else "Turn")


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
