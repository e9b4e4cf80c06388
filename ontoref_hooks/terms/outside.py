"""Asking an outside planner. What it prints stands in for terms."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ..base import clock
from ..base.notices import Notice, quoted
from ..system import process
from . import documents, fields, patterns, schema
from .compiler import SETTINGS
from .plan import Due, Plan, Request

_LONGEST = 60.0  # seconds, where no budget sets a limit
_LARGEST = 64 << 20  # bytes of its answer


def ask(argv: Sequence[str], root: str, env: Mapping[str, str], request: Request, deadline: clock.Deadline) -> Plan:
    (moment,) = request.moments
    paths = b"".join(os.fsencode(path) + b"\0" for path in request.paths.all)
    done = process.run([*argv, "--at", moment], root, env, deadline.within(_LONGEST), paths, _LARGEST)
    if done.status is None:
        return _failure(argv, "did not answer in time")
    if done.status:
        return _failure(argv, f"failed: {quoted(done.complaint)}")
    try:
        return _read(done.out, moment, request)
    except ValueError as error:
        return _failure(argv, f"printed no plan ({error})")


def _failure(argv: Sequence[str], cause: str) -> Plan:
    text = f"The planner {quoted(shlex.join(argv))} {cause}, so nothing was checked. Mend it, or {SETTINGS}."
    return Plan(notices=[Notice(code="cannot-run", subject="planner", text=text, about=cause)], failed=True)


def _read(printed: bytes, moment: str, request: Request) -> Plan:
    why_not = dict.fromkeys(("sow", "contract", "why"), fields.label)
    keys = {
        "version": fields.version,
        "due": fields.tables(lambda entry: _due(entry, moment, request)),
        "not_due": fields.tables(lambda entry: fields.table(entry, why_not, strict=False)[0]),
    }
    answer = fields.whole_table(documents.parse(printed, ".json"), keys, "due", strict=False)
    plan = Plan()
    plan.not_due += (tuple(entry.get(key, "") for key in why_not) for entry in answer.get("not_due", ()))
    for due in {due.contract.name: due for due in answer["due"] if request.sow in ("", due.contract.sow)}.values():
        plan.due.append(due)
        if due.action != "run":
            text = f"The planner does not know whether {due.contract.sow} is in force, and says to {due.action}."
            notice = Notice(code="validity-unknown", subject=due.contract.sow, text=text)
            (plan.stops if due.action == "stop" else plan.notices).append(notice)
    return plan


def _due(entry: object, moment: str, request: Request) -> Due:
    keys: dict[str, fields.Reader] = {
        "sow": fields.identifier,
        "contract": fields.label,
        "dir": fields.folder,
        "action": fields.one_of("run", "cached", "defer", "untrusted", "skip", "stop"),
        "paths": fields.many(str),
    }
    said: dict[str, Any] = fields.whole_table(entry, keys, "sow", "contract", strict=False)
    level = said.get("dir", ".")
    read = fields.whole_table(entry, schema.contract_keys("."), "run", strict=False)
    contract = schema.contract(read, level, sow=said["sow"], id=said["contract"], source=SETTINGS, pay_at=moment)
    contract = schema.bind(contract, patterns.everything("."))
    paths = [path for path in said.get("paths", request.paths.making_due(contract)) if path in request.paths]
    action = said.get("action")  # the other actions are forecasts, which are ours to make
    return Due(contract=contract, paths=paths, action=action if action in ("skip", "stop") else "run")
