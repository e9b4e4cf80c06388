"""Asks the program that the setting `planner` names which contracts are due. Its answer replaces that of the SOWs."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence

from ..base import clock
from ..base.notices import Notice, quoted
from ..system import process
from . import documents, fields, patterns, schema
from .compiler import SETTINGS
from .plan import Due, Plan, PlanRequest

_MAX_SECONDS = 60.0  # where no budget sets a limit
_MAX_ANSWER_BYTES = 64 << 20
_NOT_DUE_KEYS: dict[str, fields.Reader] = dict.fromkeys(("sow", "contract", "why"), fields.label)
_DUE_KEYS: dict[str, fields.Reader] = {
    "sow": fields.identifier,
    "contract": fields.label,
    "dir": fields.folder,
    "action": fields.one_of("run", "cached", "defer", "untrusted", "skip", "stop"),
    "paths": fields.many(str),
}


def ask(argv: Sequence[str], root: str, env: Mapping[str, str], request: PlanRequest, deadline: clock.Deadline) -> Plan:
    """Run the planner once for each moment of the request, and combine its answers."""
    paths = b"".join(os.fsencode(path) + b"\0" for path in request.paths.all)
    plans = []
    for moment in request.moments:
        done = process.run([*argv, "--at", moment], root, env, deadline.within(_MAX_SECONDS), paths, _MAX_ANSWER_BYTES)
        plans.append(_plan_from(done, argv, moment, request))

    due_by_name = {due.contract.name: due for plan in plans for due in plan.due}
    return Plan(
        due=list(due_by_name.values()),
        not_due=[(sow, id, why) for sow, id, why in plans[0].not_due if f"{sow}/{id}" not in due_by_name],
        notices=[notice for plan in plans for notice in plan.notices],
        stops=[notice for plan in plans for notice in plan.stops],
        failed=any(plan.failed for plan in plans),
    )


def _plan_from(done: process.ProcessOutcome, argv: Sequence[str], moment: str, request: PlanRequest) -> Plan:
    if done.status is None:
        return _failure(argv, "did not answer in time")
    if done.status:
        return _failure(argv, f"failed: {quoted(done.complaint)}")
    try:
        return _read(done.out, moment, request)
    except ValueError as error:
        return _failure(argv, f"printed no plan ({error})")


def _failure(argv: Sequence[str], cause: str) -> Plan:
    text = f"The planner {quoted(shlex.join(argv))} {cause}, so nothing was checked. Fix it, or change {SETTINGS}."
    return Plan(notices=[Notice(code="cannot-run", subject="planner", text=text, about=cause)], failed=True)


def _read(printed: bytes, moment: str, request: PlanRequest) -> Plan:
    keys = {
        "version": fields.version,
        "due": fields.tables(lambda entry: _read_due(entry, moment, request)),
        "not_due": fields.tables(_read_not_due),
    }
    answer = fields.whole_table(documents.parse(printed, ".json"), keys, "due", strict=False)
    plan = Plan(not_due=answer.get("not_due", []))
    by_name = {due.contract.name: due for due in answer["due"]}
    for due in by_name.values():
        sow = due.contract.sow
        if request.sow and request.sow != sow:
            continue
        plan.due.append(due)
        text = f"The planner does not know whether {sow} is in force, and says to {due.action}."
        if due.action == "stop":
            plan.stops.append(Notice(code="validity-unknown", subject=sow, text=text))
        elif due.action == "skip":
            plan.notices.append(Notice(code="validity-unknown", subject=sow, text=text))
    return plan


def _read_not_due(entry: object) -> tuple[str, str, str]:
    values, _ = fields.table(entry, _NOT_DUE_KEYS, strict=False)
    return values.get("sow", ""), values.get("contract", ""), values.get("why", "")


def _read_due(entry: object, moment: str, request: PlanRequest) -> Due:
    values = fields.whole_table(entry, _DUE_KEYS, "sow", "contract", strict=False)
    contract_values = fields.whole_table(entry, schema.contract_keys("."), "run", strict=False)
    contract = schema.contract(
        contract_values,
        values.get("dir", "."),
        sow=values["sow"],
        id=values["contract"],
        source=SETTINGS,
        pay_at=moment,
    )
    contract = schema.bind(contract, patterns.everything("."))
    paths = values.get("paths", request.paths.making_due(contract))
    due = Due(contract=contract, paths=[path for path in paths if path in request.paths])
    if values.get("action") in ("skip", "stop"):  # The hook decides by itself what is cached or deferred.
        due.action = values["action"]
    return due
