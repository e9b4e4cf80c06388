"""The record of workflow steps: one file of JSON lines, which people and agents share."""

from __future__ import annotations

import fcntl
import json
import os
from typing import Any

from .. import hosts
from ..advice.actors import usurps
from ..base import clock
from ..base.errors import Problem
from ..repo.worktree import TERMS
from ..terms import documents, fields, signatures
from ..terms.model import Step
from ..workspace import Workspace

RECORD = f"{TERMS}/runs/steps.jsonl"
_FIELDS = ("time", "mode", "step", "status", "declared_actor", "claimed_actor", "actor", "actor_usurped", "evidence")


def report(space: Workspace, mode: str, name: str, status: str, key: str | None) -> dict[str, Any]:
    """Append an entry, and return it as `read` will."""
    step = _find(space, mode, name)
    claim = os.environ.get("ONTOREF_ACTOR", "").strip() or None
    marked = any(os.environ.get(mark) for mark in hosts.AGENT_MARKS)
    actor = "agent" if marked else (claim or "human").lower()
    entry: dict[str, Any] = {
        "format": fields.FORMAT,
        "time": clock.iso(clock.now()),
        "mode": mode,
        "step": name,
        "status": status,
        "declared_actor": step.actor,
        "claimed_actor": claim,
        "actor": actor,
        "actor_usurped": usurps(step, actor),
        "evidence": "signature" if key else "host" if marked else "claim" if claim else "none",
    }
    if key:
        entry["signature"] = signatures.sign(_signed_bytes(entry), key).decode()
    _append(space.worktree.path(RECORD), json.dumps(entry).encode())
    return _verified(space, entry)


def read(space: Workspace) -> tuple[list[dict[str, Any]], list[str]]:
    """The entries, with their signatures verified; and a complaint for each line that is not one."""
    file = space.worktree.path(RECORD)
    if not os.path.exists(file):
        return [], []
    entries, complaints = [], []
    with open(file, encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            try:
                entries += [_verified(space, _parse(line))] if line.strip() else []
            except ValueError as error:
                complaints.append(f"{RECORD}, line {number}, was passed over: {error}")
    return entries, complaints


def _parse(line: str) -> dict[str, Any]:
    """Raises ValueError. Keys that are not ours are kept, since a signature covers them."""
    try:
        entry: dict[str, Any] = json.loads(line)
    except (ValueError, RecursionError):
        raise ValueError("it is torn, or not JSON") from None
    fields.whole_table(entry, {"format": fields.version}, strict=False)
    readers = dict.fromkeys(_FIELDS, _string) | {"actor_usurped": fields.flag}
    fields.whole_table(entry, readers, "mode", "step", strict=False)
    return entry


def _string(value: object) -> object:
    if not isinstance(value, str):
        raise ValueError("must be text")
    return value


def _find(space: Workspace, mode: str, name: str) -> Step:
    steps = {step.id: step for step in space.terms.steps if step.mode == mode}
    if not steps:
        hint = fields.nearest(mode, {step.mode for step in space.terms.steps}).rstrip("?")
        raise Problem(
            f"there is no valid mode `{mode}`{hint}",
            f"Modes are in {TERMS}/modes/; `ontoref-hook sow check` checks them.",
        )
    if name not in steps:
        raise Problem(f"the mode `{mode}` has no step `{name}`", f"Its steps are {', '.join(steps)}.")
    return steps[name]


def _signed_bytes(entry: dict[str, Any]) -> bytes:
    return json.dumps(
        {k: v for k, v in entry.items() if k != "signature"}, sort_keys=True, separators=(",", ":")
    ).encode()


def _append(file: str, line: bytes) -> None:
    os.makedirs(os.path.dirname(file), exist_ok=True)
    with open(file, "a+b") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        size = os.fstat(record.fileno()).st_size
        torn = size and os.pread(record.fileno(), 1, size - 1) != b"\n"
        record.write((b"\n" if torn else b"") + line + b"\n")


def _verified(space: Workspace, entry: dict[str, Any]) -> dict[str, Any]:
    """Anyone can write a line that says `signature`, so it stays the evidence only if it holds."""
    shown = {name: entry.get(name) for name in _FIELDS} | {"verified": None, "signer": None}
    if entry.get("evidence") != "signature" and "signature" not in entry:
        return shown
    listed = space.worktree.path(f"{TERMS}/allowed_signers")
    signers = documents.read(listed) if os.path.exists(listed) else None
    signature = str(entry.get("signature")).encode(errors="replace")
    found = signatures.verify(space.store, _signed_bytes(entry), signature, signers or b"", "", clock.Deadline())
    holds = found.authentic and (signers is None or bool(found.signer))
    signer = (found.signer or found.key) if found.authentic else None
    return shown | {"verified": holds, "signer": signer, "evidence": "signature" if holds else "none"}
