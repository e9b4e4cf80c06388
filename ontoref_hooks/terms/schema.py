"""What each kind of terms file may say, and the model that is made of it."""

import os
import re
from collections import Counter
from typing import Any

from msgspec.structs import replace

from .. import shell
from ..base import codec
from . import blanks, patterns
from . import fields as f
from .model import MOMENTS, RUNNERS, Contract, Kind, Limits, Order, Pattern, Price, Settings, Step

LONGEST_BUDGET = 540  # the hosts are told to wait ten minutes
_NOWHERE = "/<root>"  # commands are read as if the repository were here, so that no file on disk sways the result
_POLICY = f.one_of("Warn", "Ask", "Deny")
_ANY_FILE: dict[str, f.Reader] = {"format": f.version, "meta": f.anything, "$schema": f.anything}


def _budget(value: object) -> float:
    if f.time_limit(value) > LONGEST_BUDGET:
        raise ValueError("must be at most 9m, or the host would stop waiting first")
    return f.time_limit(value)


LIMITS: dict[str, f.Reader] = {
    "tokens": f.quantity,
    "usd": f.positive(f.dollars),
    "calls": f.quantity,
    "on_over": f.one_of("Warn", "Stop"),
}
PRICE: dict[str, f.Reader] = dict.fromkeys(Price.__struct_fields__, f.dollars)


def _limits(value: object) -> Limits:
    return Limits(**f.whole_table(value, LIMITS, elsewhere=_SETTINGS_HOMES))


def _prices(value: object) -> dict[str, Price]:
    models = list(value) if isinstance(value, dict) else []
    for model in models:
        if not model.strip() or "*" in model[:-1] or model in PRICE:
            raise ValueError(f'`{model[:60]}` names no model; write [prices."MODEL"], with a * at the end if at all')
    return f.whole_table(value, dict.fromkeys(models, _price))


def _price(value: object) -> Price:
    if isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
        raise ValueError('a name with a dot in it needs quotes, as in [prices."model-1.5"]')
    read = f.whole_table(value, PRICE, "input", "output", elsewhere=_SETTINGS_HOMES)
    read.setdefault("cache_write_1h", read.get("cache_write"))
    return Price(**read)


SETTINGS: dict[str, f.Reader] = {
    "budget": _budget,
    "max_blocks": f.count(0),
    "jobs": f.count(1),
    "path": f.many(f.text),
    "levels": f.many(f.folder),
    "on_mismatch": _POLICY,
    "turn_time": f.time_limit,
    "planner": f.many(f.text),
    "ahead": f.flag,
    "summary": f.flag,
    "spend": _limits,
    "prices": _prices,
}
# In TOML, a line that is added at the end of a file lands in its last table.
_SETTINGS_HOMES = {
    **dict.fromkeys(SETTINGS, "above the first [table]"),
    **dict.fromkeys(LIMITS, "under [spend]"),
    **dict.fromkeys(PRICE, 'under [prices."MODEL"]'),
}


def _check_format(document: object) -> None:
    """First of all, since a newer file's unknown keys are no mistakes."""
    f.whole_table(document, {"format": f.version}, strict=False)


def settings(document: object) -> tuple[Settings, list[str]]:
    _check_format(document)
    read, causes = f.table(document, SETTINGS | _ANY_FILE, elsewhere=_SETTINGS_HOMES)
    return Settings(**{key: read[key] for key in SETTINGS if key in read}, valid=not causes), causes


VALIDITY: dict[str, f.Reader] = {
    "in_force": f.flag,
    "probe": f.text,
    "on_unknown": f.one_of("Stop", "Skip"),
    "effective_from": f.instant,
    "effective_until": lambda value: f.instant(value, end_of_day=True),
}
_HOMES = {
    **dict.fromkeys(VALIDITY, "under [validity]"),
    **dict.fromkeys(("run", "pay_at", "inputs", "timeout", "cost", "on_fail", "select"), "under a SOW's [[contracts]]"),
    **dict.fromkeys(("id", "title", "supersedes", "amends", "commands"), "above the first [table]"),
    "scope": "in a SOW, above the first [table]",
    "text": "in a directive, above the first [table]",
    **dict.fromkeys(SETTINGS, "in hooks.toml"),
}


def _validity(value: object) -> dict[str, Any]:
    read = f.whole_table(value, VALIDITY, elsewhere=_HOMES)
    if "probe" in read and "in_force" in read:
        raise ValueError("give `in_force` or `probe`, not both")
    if ("probe" in read) != ("on_unknown" in read):
        raise ValueError('`probe` and `on_unknown` go together: say on_unknown = "Stop" or "Skip" beside a probe')
    if read.get("effective_until", float("inf")) <= read.get("effective_from", float("-inf")):
        raise ValueError("`effective_until` is not after `effective_from`")
    names = {"effective_from": "start", "effective_until": "end"}
    return {names.get(key, key): item for key, item in read.items()} | ({"declares_validity": True} if read else {})


def _patterns(level: str, *, may_be_empty: bool = False) -> f.Reader:
    def read(value: object) -> list[Pattern]:
        if value == [] and not may_be_empty:
            raise ValueError("is empty, so it would cover nothing; leave it out to cover everything")
        return patterns.compile_all(f.many(f.text)(value), level)

    return read


def contract_keys(level: str) -> dict[str, f.Reader]:
    return {
        "run": blanks.command,
        "scope": _patterns(level),
        "inputs": _patterns(level, may_be_empty=True),
        "timeout": f.time_limit,
        "cost": f.duration,
        "on_fail": f.one_of("Block", "Warn"),
        "cache": f.flag,
        "lock": f.label,
    }


def contract(read: dict[str, Any], level: str, **identity: str) -> Contract:
    """Its `scopes` lack the SOW's until `bind` adds it."""
    script = shell.read(read["run"], os.path.normpath(f"{_NOWHERE}/{level}"))
    plain: dict[str, Any] = {key: value for key, value in read.items() if key not in ("scope", "meta")}
    plain.update(identity, **({} if level == "." else {"dir": level}))
    # A program in the repository is named from its root, whichever folder the command has moved to.
    elsewhere = [program for program in script.programs() if "/" not in program or program.startswith("/")]
    local = _inside([os.path.join(c.folder or "", c.argv[0]) for c in script.commands if "/" in c.argv[0]])
    return Contract(
        **plain,
        scopes=[read["scope"]] if "scope" in read else [],
        scripts=_inside(script.scripts()),
        programs=[*sorted(set(elsewhere)), *(f"./{path}" for path in local)],
    )


def bind(contract: Contract, scope: list[Pattern]) -> Contract:
    scopes = sorted([*contract.scopes, scope], key=patterns.narrowness, reverse=True)
    parts = contract.run, contract.dir, scopes, contract.inputs, contract.timeout, contract.cost
    # Costs and verdicts are stored under this digest, so a key that is not set must not change it.
    terms = codec.digest(*parts, contract.select) if contract.select else codec.digest(*parts)
    return replace(contract, scopes=scopes, terms=terms)


def _inside(paths: list[str]) -> list[str]:
    normal = map(os.path.normpath, paths)
    return sorted({path.removeprefix(f"{_NOWHERE}/") for path in normal if path.startswith(f"{_NOWHERE}/")})


def scripts(command: str, level: str) -> list[str]:
    return _inside(shell.read(command, os.path.normpath(f"{_NOWHERE}/{level}")).scripts())


def order_keys(kind: Kind, level: str) -> dict[str, f.Reader]:
    keys: dict[str, f.Reader] = {
        "id": f.identifier,
        "title": f.prose,
        "supersedes": f.many(f.identifier),
        "amends": f.many(f.identifier),
        "commands": f.many(f.text),
        "validity": _validity,
        "amendments_need_signature": f.flag,
    }
    if kind == "directive":
        return keys | {"text": f.text, "issuer": f.label} | _ANY_FILE
    inner = {"id": f.label, "pay_at": f.one_of(*MOMENTS), **contract_keys(level)}
    inner |= {"select": f.one_of(*RUNNERS), "ahead": f.flag, "meta": f.anything}
    contracts = f.tables(lambda item: blanks.selecting(f.whole_table(item, inner, "id", "run", elsewhere=_HOMES)))
    return keys | {"scope": _patterns(level), "contracts": contracts} | _ANY_FILE


def order(document: object, blank: Order) -> tuple[Order, list[str]]:
    """Fill in `blank`, which holds what the file's place says. An invalid order keeps its id and its relations."""
    level, keys = blank.level, order_keys(blank.kind, blank.level)
    _check_format(document)
    read, causes = f.table(document, keys, elsewhere=_HOMES)
    causes = causes or _contradictions(read, blank)
    made = replace(blank, states_id="id" in read, **{k: read[k] for k in ("id", "supersedes", "amends") if k in read})
    if causes:
        return replace(made, invalid=True), causes
    made = replace(
        made,
        **{key: read[key] for key in ("title", "commands", "scope", "text", "issuer") if key in read},
        **read.get("validity", {}),
        waives_signatures=not read.get("amendments_need_signature", True),
        contracts=[contract(item, level, sow=made.id, source=made.path) for item in read.get("contracts", ())],
    )
    return replace(made, probe_scripts=scripts(made.probe, level)) if made.probe else made, []


def _contradictions(read: dict[str, Any], blank: Order) -> list[str]:
    ids = Counter(item["id"] for item in read.get("contracts", ()))
    causes = [f"two contracts have the id `{name}`" for name, times in ids.items() if times > 1]
    if "id" not in read:
        try:
            f.identifier(blank.id)
        except ValueError as error:
            causes.append(f"the file's name cannot be its id: {error}")
    if blank.kind == "directive" and "text" not in read:
        causes.append("`text` is missing")
    for id in sorted({*read.get("supersedes", ())}.intersection(read.get("amends", ()))):
        causes.append(f"both supersedes and amends `{id}`; a successor ends it, and an amendment needs it in force")
    if read.get("supersedes") and read.get("validity", {}).get("in_force") is False and not blank.archived:
        causes.append(
            "`supersedes` with `in_force = false` could be a draft or a finished order. "
            "For a draft, leave out [validity]; for a finished order, move the file to archive/"
        )
    return causes


def mode(document: object, default_id: str) -> list[Step]:
    """Raises ValueError. Modes are shared with upstream ontoref, so keys that are not ours are let be."""
    keys = {"id": f.label, "actor": f.one_of("Agent", "Human", "Both"), "cmd": f.prose, "on_mismatch": _POLICY}
    steps = f.tables(lambda item: f.whole_table(item, keys, "id", strict=False))
    _check_format(document)
    read = f.whole_table(document, {"id": f.label, "steps": steps, "on_mismatch": _POLICY}, "steps", strict=False)
    return [
        Step(
            mode=read.get("id", default_id),
            id=step["id"],
            actor=step.get("actor", "Both"),
            cmd=re.sub(r"\$?\{[\w.-]+\}|\$\w+", "*", step.get("cmd", "").strip()),  # a blank to fill matches anything
            on_mismatch=step.get("on_mismatch", read.get("on_mismatch", "")),
        )
        for step in read["steps"]
    ]
