"""`step`: the record of who reported which step of a workflow. It is a file of JSON lines."""

import fcntl
import json  # not orjson: signatures cover the exact bytes that this module writes
import os
from typing import Any

import click

from .. import hosts
from ..advice.actors import takes_persons_step
from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice
from ..repo.worktree import TERMS
from ..terms import documents, fields, signatures
from ..terms.model import Step
from ..workspace import Workspace
from .shared import options, printing

RECORD = f"{TERMS}/runs/steps.jsonl"
_FIELDS = ("time", "mode", "step", "status", "declared_actor", "claimed_actor", "actor", "actor_usurped", "evidence")


@click.group()
def step() -> None:
    """Report a mode's steps, and see who reported which.

    \b
    Example:
      ontoref-hook step list
    """


@step.command()
@click.argument("mode")
@click.argument("name", metavar="STEP")
@click.option("--status", type=click.Choice(["pass", "fail", "skip"], case_sensitive=False), required=True)
@options.key(required=False)
@options.in_workspace
def report(space: Workspace, mode: str, name: str, status: str, key: str | None) -> None:
    """Add a step to the record. Only --key shows that a person reported it.

    \b
    Example:
      ontoref-hook step report release approve --status pass --key ~/.ssh/id_ed25519
    """
    space.require_terms()
    entry = _record(space, mode, name, status, key)
    printing.say(f"Recorded {mode}/{name}: {status}, by {entry['actor']} (evidence: {entry['evidence']}).")
    if entry["verified"] is False:
        printing.warn(f"allowed_signers does not list the key {entry['signer']}, so the signature is no evidence")
    if entry["actor_usurped"]:
        text = f"The step {mode}/{name} belongs to a person, and an agent reported it. The record says actor_usurped."
        printing.notices([Notice(code="actor-mismatch", subject=f"{mode}/{name}", text=text)])


@step.command("list")
@options.as_json
@options.in_workspace
def list_all(space: Workspace, as_json: bool) -> None:
    """Show the record, with each signature verified.

    \b
    Example:
      ontoref-hook step list --json
    """
    space.require_terms()
    entries, complaints = _read(space)
    if as_json:
        printing.document({"steps": entries})
    elif entries:
        columns = ("time", "mode", "step", "status", "declared_actor", "actor", "evidence")
        rows = []
        for entry in entries:
            cells = [entry[name] or "" for name in columns]
            rows.append([*cells, _note(entry)])
        printing.table((*columns, "note"), rows)
    else:
        printing.say("No step has been reported.")
    for complaint in complaints:
        printing.warn(complaint)


def _note(entry: dict[str, object]) -> str:
    notes = []
    if entry["actor_usurped"]:
        notes.append("usurped")
    if entry["verified"]:
        notes.append(f"signed by {entry['signer']}")
    elif entry["signer"]:
        notes.append(f"signed with {entry['signer']}, which is not in allowed_signers")
    elif entry["verified"] is False:
        notes.append("its signature does not match it")
    return ", ".join(notes)


def _record(space: Workspace, mode: str, name: str, status: str, key: str | None) -> dict[str, Any]:
    """Append an entry, and return it as `_read` will."""
    declared = _find(space, mode, name)
    claim = os.environ.get("ONTOREF_ACTOR", "").strip() or None
    if hosts.is_agent(os.environ):
        actor, evidence = "agent", "host"
    elif claim:
        actor, evidence = claim.lower(), "claim"
    else:
        actor, evidence = "human", "none"
    entry: dict[str, Any] = {
        "format": fields.FORMAT,
        "time": clock.iso(clock.now()),
        "mode": mode,
        "step": name,
        "status": status,
        "declared_actor": declared.actor,
        "claimed_actor": claim,
        "actor": actor,
        "actor_usurped": takes_persons_step(declared, actor),
        "evidence": evidence,
    }
    if key:
        entry["evidence"] = "signature"
        entry["signature"] = signatures.sign(_signed_bytes(entry), key).decode()
    _append(space.worktree.path(RECORD), json.dumps(entry).encode())
    return _verified(space, entry)


def _read(space: Workspace) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the entries with their signatures verified, and a complaint for each line that is not an entry."""
    file = space.worktree.path(RECORD)
    if not os.path.exists(file):
        return [], []
    entries, complaints = [], []
    with open(file, encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                entries.append(_verified(space, _parse(line)))
            except ValueError as error:
                complaints.append(f"{RECORD}, line {number}, was passed over: {error}")
    return entries, complaints


def _parse(line: str) -> dict[str, Any]:
    """Return a line's entry, or raise ValueError. Unknown keys are kept, since a signature covers them."""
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
    unsigned = {key: value for key, value in entry.items() if key != "signature"}
    return json.dumps(unsigned, sort_keys=True, separators=(",", ":")).encode()


def _append(file: str, line: bytes) -> None:
    os.makedirs(os.path.dirname(file), exist_ok=True)
    with open(file, "a+b") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        size = os.fstat(record.fileno()).st_size
        if size and os.pread(record.fileno(), 1, size - 1) != b"\n":  # an earlier write was cut short
            line = b"\n" + line
        record.write(line + b"\n")


def _verified(space: Workspace, entry: dict[str, Any]) -> dict[str, Any]:
    """Return an entry as it is shown. Anyone can write a line, so a signature is evidence only if it verifies."""
    shown = {name: entry.get(name) for name in _FIELDS} | {"verified": None, "signer": None}
    if entry.get("evidence") != "signature" and "signature" not in entry:
        return shown
    listed = space.worktree.path(f"{TERMS}/allowed_signers")
    signers = documents.read(listed) if os.path.exists(listed) else None
    signature = str(entry.get("signature")).encode(errors="replace")
    found = signatures.verify(space.store, _signed_bytes(entry), signature, signers or b"", "", clock.Deadline())
    # Where there is an allowed_signers file, the key must be in it.
    if found.authentic and (signers is None or found.signer):
        shown.update(verified=True, evidence="signature")
    else:
        shown.update(verified=False, evidence="none")
    if found.authentic:
        shown["signer"] = found.signer or found.key
    return shown
