"""The keys that each kind of terms file may have, and the functions that turn a parsed file into the model's types."""

import math
import os
import re
from collections import Counter
from functools import partial
from typing import Any

from msgspec.structs import replace

from .. import shell
from ..base import codec
from . import fields, patterns
from .fields import Reader
from .model import FILES, MOMENTS, RUNNERS, TESTS, Contract, Limits, Order, OrderKind, Pattern, Price, Settings, Step

LONGEST_BUDGET = 540  # seconds; the hosts are told to wait ten minutes
_FAKE_ROOT = "/<root>"  # Commands are read as if the repository were here, so that no real file affects the result.
_POLICY = fields.one_of("Warn", "Ask", "Deny")
_IN_ANY_FILE: dict[str, Reader] = {"format": fields.version, "meta": fields.anything, "$schema": fields.anything}


def _check_format(document: object) -> None:
    """Raise ValueError for a file of a newer format. This comes first, since its unknown keys are not mistakes."""
    fields.whole_table(document, {"format": fields.version}, strict=False)


def _pick(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: values[key] for key in keys if key in values}


# hooks.toml


def _budget(value: object) -> float:
    seconds = fields.time_limit(value)
    if seconds > LONGEST_BUDGET:
        raise ValueError("must be at most 9m, or the host would stop waiting first")
    return seconds


LIMITS: dict[str, Reader] = {
    "tokens": fields.quantity,
    "usd": fields.positive(fields.dollars),
    "calls": fields.quantity,
    "on_over": fields.one_of("Warn", "Stop"),
}
PRICE: dict[str, Reader] = dict.fromkeys(Price.__struct_fields__, fields.dollars)


def _limits(value: object) -> Limits:
    return Limits(**fields.whole_table(value, LIMITS, belongs=_WHERE_SETTINGS_BELONG))


def _prices(value: object) -> dict[str, Price]:
    models = []
    if isinstance(value, dict):
        models = list(value)
    for model in models:
        is_price_key = model in PRICE  # as in `[prices] input = 3`, which leaves the model out
        if not model.strip() or "*" in model[:-1] or is_price_key:
            raise ValueError(f'`{model[:60]}` names no model; write [prices."MODEL"], with a * at the end if at all')
    return fields.whole_table(value, dict.fromkeys(models, _price))


def _price(value: object) -> Price:
    if isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
        raise ValueError('a name with a dot in it needs quotes, as in [prices."model-1.5"]')
    values = fields.whole_table(value, PRICE, "input", "output", belongs=_WHERE_SETTINGS_BELONG)
    values.setdefault("cache_write_1h", values.get("cache_write"))
    return Price(**values)


SETTINGS: dict[str, Reader] = {
    "budget": _budget,
    "max_blocks": fields.count(0),
    "jobs": fields.count(1),
    "path": fields.many(fields.text),
    "levels": fields.many(fields.folder),
    "on_mismatch": _POLICY,
    "turn_time": fields.time_limit,
    "planner": fields.many(fields.text),
    "ahead": fields.flag,
    "summary": fields.flag,
    "spend": _limits,
    "prices": _prices,
}
# In TOML, a line that is added at the end of a file lands in its last table. The error says where the key belongs.
_WHERE_SETTINGS_BELONG = {
    **dict.fromkeys(SETTINGS, "above the first [table]"),
    **dict.fromkeys(LIMITS, "under [spend]"),
    **dict.fromkeys(PRICE, 'under [prices."MODEL"]'),
}


def settings(document: object) -> tuple[Settings, list[str]]:
    """Return the settings that could be read, and a cause for each key that could not."""
    _check_format(document)
    values, causes = fields.table(document, SETTINGS | _IN_ANY_FILE, belongs=_WHERE_SETTINGS_BELONG)
    return Settings(**_pick(values, *SETTINGS), valid=not causes), causes


# SOWs and directives

VALIDITY: dict[str, Reader] = {
    "in_force": fields.flag,
    "probe": fields.text,
    "on_unknown": fields.one_of("Stop", "Skip"),
    "effective_from": fields.instant,
    "effective_until": partial(fields.instant, end_of_day=True),
}
_ONLY_IN_CONTRACTS = ("run", "pay_at", "inputs", "timeout", "cost", "on_fail", "cache", "lock", "select")
_WHERE_ORDER_KEYS_BELONG = {
    **dict.fromkeys(VALIDITY, "under [validity]"),
    **dict.fromkeys(_ONLY_IN_CONTRACTS, "under [[contracts]], in a file in .ontoref/sows/"),
    **dict.fromkeys(("id", "title", "supersedes", "amends", "commands"), "above the first [table]"),
    "scope": "above the first [table], in a file in .ontoref/sows/",
    "text": "above the first [table], in a file in .ontoref/directives/",
    **dict.fromkeys(SETTINGS, "in hooks.toml"),
}


def order(document: object, stub: Order) -> tuple[Order, list[str]]:
    """Fill in `stub`, which holds only what the file's path says. Return the order, and the causes if it is invalid.

    An invalid order keeps its id, and what it supersedes and amends.
    """
    _check_format(document)
    values, causes = fields.table(document, order_keys(stub.kind, stub.level), belongs=_WHERE_ORDER_KEYS_BELONG)
    if not causes:
        causes = _contradictions(values, stub)
    result = replace(stub, states_id="id" in values, **_pick(values, "id", "supersedes", "amends"))
    if causes:
        return replace(result, invalid=True), causes

    contracts = [contract(item, stub.level, sow=result.id, source=stub.path) for item in values.get("contracts", ())]
    result = replace(
        result,
        **_pick(values, "title", "commands", "scope", "text", "issuer"),
        **values.get("validity", {}),
        waives_signatures=not values.get("amendments_need_signature", True),
        contracts=contracts,
    )
    if result.probe:
        result.probe_scripts = _in_repository(_read_command(result.probe, stub.level).scripts())
    return result, []


def order_keys(kind: OrderKind, level: str) -> dict[str, Reader]:
    """Return the top-level keys of a SOW or a directive."""
    keys: dict[str, Reader] = {
        "id": fields.identifier,
        "title": fields.prose,
        "supersedes": fields.many(fields.identifier),
        "amends": fields.many(fields.identifier),
        "commands": fields.many(fields.text),
        "validity": _validity,
        "amendments_need_signature": fields.flag,
    }
    if kind == "directive":
        return keys | {"text": fields.text, "issuer": fields.label} | _IN_ANY_FILE
    contracts = fields.tables(partial(_contract_table, level=level))
    return keys | {"scope": _patterns(level), "contracts": contracts} | _IN_ANY_FILE


def _validity(value: object) -> dict[str, Any]:
    """Read [validity], and return it as fields of an Order."""
    values = fields.whole_table(value, VALIDITY, belongs=_WHERE_ORDER_KEYS_BELONG)
    if not values:
        return {}
    if "probe" in values and "in_force" in values:
        raise ValueError("give `in_force` or `probe`, not both")
    if ("probe" in values) != ("on_unknown" in values):
        raise ValueError('`probe` and `on_unknown` go together: say on_unknown = "Stop" or "Skip" beside a probe')
    if values.get("effective_until", math.inf) <= values.get("effective_from", -math.inf):
        raise ValueError("`effective_until` is not after `effective_from`")
    return {
        **_pick(values, "in_force", "probe", "on_unknown"),
        "start": values.get("effective_from"),
        "end": values.get("effective_until"),
        "declares_validity": True,
    }


def _patterns(level: str, *, may_be_empty: bool = False) -> Reader:
    def read(value: object) -> list[Pattern]:
        if value == [] and not may_be_empty:
            raise ValueError("is empty, so it would cover nothing; leave it out to cover everything")
        return patterns.compile_all(fields.many(fields.text)(value), level)

    return read


def _contradictions(values: dict[str, Any], stub: Order) -> list[str]:
    """Return the mistakes that show only when an order's keys are taken together."""
    contract_ids = Counter(item["id"] for item in values.get("contracts", ()))
    causes = [f"two contracts have the id `{id}`" for id, times in contract_ids.items() if times > 1]
    if "id" not in values:
        try:
            fields.identifier(stub.id)
        except ValueError as error:
            causes.append(f"the file's name cannot be its id: {error}")
    if stub.kind == "directive" and "text" not in values:
        causes.append("`text` is missing")
    superseded = set(values.get("supersedes", ()))
    for id in sorted(superseded.intersection(values.get("amends", ()))):
        causes.append(f"both supersedes and amends `{id}`; a successor ends it, and an amendment needs it in force")
    is_switched_off = values.get("validity", {}).get("in_force") is False
    if superseded and is_switched_off and not stub.archived:
        causes.append(
            "`supersedes` with `in_force = false` could be a draft or a finished order. "
            "For a draft, leave out [validity]; for a finished order, move the file to archive/"
        )
    return causes


# Contracts


def contract_keys(level: str) -> dict[str, Reader]:
    """Return the keys that a SOW's contract shares with an entry of an outside planner."""
    return {
        "run": partial(_command, placeholder=FILES),
        "scope": _patterns(level),
        "inputs": _patterns(level, may_be_empty=True),
        "timeout": fields.time_limit,
        "cost": fields.duration,
        "on_fail": fields.one_of("Block", "Warn"),
        "cache": fields.flag,
        "lock": fields.label,
    }


def _contract_table(value: object, level: str) -> dict[str, Any]:
    keys = {
        "id": fields.label,
        "pay_at": fields.one_of(*MOMENTS),
        **contract_keys(level),
        "select": fields.one_of(*RUNNERS),
        "ahead": fields.flag,
        "meta": fields.anything,
    }
    values = fields.whole_table(value, keys, "id", "run", belongs=_WHERE_ORDER_KEYS_BELONG)
    if "select" in values:  # without that key, {tests} is text like any other
        _check_select(values["select"], values["run"])
        values |= fields.whole_table(values, {"run": partial(_command, placeholder=TESTS)}, strict=False)
    return values


def _check_select(select: str, run: str) -> None:
    if FILES in run:
        raise ValueError(f"`select` and {FILES} both choose what runs; leave one of them out")
    if select == "name" and TESTS not in run:
        raise ValueError(f'select = "name" needs {TESTS} in `run`, where the test files go')
    if select != "name" and TESTS in run:
        raise ValueError(f'select = "{select}" hands over the tests by itself; {TESTS} goes with select = "name"')


def _command(value: object, placeholder: str) -> str:
    """Read a command in which `placeholder` stands for paths.

    The paths are passed as quoted arguments. So quotes right around the placeholder are dropped, and it may not stand
    inside a longer quoted string, where a file's name would be read as code.
    """
    quoted_alone = rf"""(?<!\S)(["']){re.escape(placeholder)}\1(?![^\s;|&)])"""
    command = re.sub(quoted_alone, placeholder, fields.text(value))
    if _is_inside_quotes(placeholder, command):
        example = f"""sh -c 'tool "$@"' sh {placeholder}"""
        raise ValueError(f"has {placeholder} inside quotes; pass it as arguments: {example}")
    return command


def _is_inside_quotes(placeholder: str, command: str) -> bool:
    closers = [""]  # what will close each quote or parenthesis that is open
    for token in re.findall(rf"""{re.escape(placeholder)}|\\[^']|\$\(|["'()]""", command):
        is_quoted = closers[-1] in ("'", '"')
        if token == placeholder and is_quoted:
            return True
        if token == closers[-1]:
            closers.pop()
        elif (token == "$(" and closers[-1] != "'") or (token == "(" and not is_quoted):
            closers.append(")")
        elif token in ("'", '"') and not is_quoted:
            closers.append(token)
    return False


def contract(values: dict[str, Any], level: str, **identity: str) -> Contract:
    """Return the contract for a table that has been read. `bind` adds the SOW's scope to it later.

    `identity` holds the fields that do not come from the table, such as `sow` and `source`.
    """
    script = _read_command(values["run"], level)
    plain_values = {key: value for key, value in values.items() if key not in ("scope", "meta")}
    plain_values.update(identity)
    if level != ".":
        plain_values["dir"] = level
    scopes = []
    if "scope" in values:
        scopes.append(values["scope"])
    return Contract(**plain_values, scopes=scopes, scripts=_in_repository(script.scripts()), programs=_programs(script))


def bind(contract: Contract, scope: list[Pattern]) -> Contract:
    """Finish a contract: add its SOW's scope, and the digest under which its times and results are stored."""
    scopes = sorted([*contract.scopes, scope], key=patterns.narrowness, reverse=True)
    parts = [contract.run, contract.dir, scopes, contract.inputs, contract.timeout, contract.cost]
    if contract.select:  # a key that is not set must not change the digest
        parts.append(contract.select)
    return replace(contract, scopes=scopes, terms=codec.digest(*parts))


def _read_command(command: str, level: str) -> shell.Script:
    return shell.read(command, os.path.normpath(f"{_FAKE_ROOT}/{level}"))


def _programs(script: shell.Script) -> list[str]:
    """Return the programs that a command starts. One in the repository is named from the root, after any `cd`."""
    installed = {program for program in script.programs() if "/" not in program or program.startswith("/")}
    by_path = []
    for command in script.commands:
        if "/" in command.argv[0]:
            by_path.append(os.path.join(command.folder or "", command.argv[0]))
    return sorted(installed) + [f"./{path}" for path in _in_repository(by_path)]


def _in_repository(paths: list[str]) -> list[str]:
    """Return those of a command's absolute paths that lie in the repository, relative to its root."""
    root = f"{_FAKE_ROOT}/"
    normal_paths = {os.path.normpath(path) for path in paths}
    return sorted(path.removeprefix(root) for path in normal_paths if path.startswith(root))


# Modes

_STEP: dict[str, Reader] = {
    "id": fields.label,
    "actor": fields.one_of("Agent", "Human", "Both"),
    "cmd": fields.prose,
    "on_mismatch": _POLICY,
}
_STEP_VARIABLE = re.compile(r"\$?\{[\w.-]+\}|\$\w+")  # {name} or $NAME, which matches anything


def mode(document: object, default_id: str) -> list[Step]:
    """Return a mode's steps, or raise ValueError. Modes are shared with upstream ontoref, so other keys are allowed."""
    _check_format(document)
    steps = fields.tables(lambda item: fields.whole_table(item, _STEP, "id", strict=False))
    keys = {"id": fields.label, "steps": steps, "on_mismatch": _POLICY}
    values = fields.whole_table(document, keys, "steps", strict=False)
    return [
        Step(
            mode=values.get("id", default_id),
            id=step["id"],
            actor=step.get("actor", "Both"),
            cmd=_STEP_VARIABLE.sub("*", step.get("cmd", "").strip()),
            on_mismatch=step.get("on_mismatch", values.get("on_mismatch", "")),
        )
        for step in values["steps"]
    ]
