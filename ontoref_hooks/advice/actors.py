"""[actor-mismatch]: the agent is about to take a step that belongs to a person."""

from __future__ import annotations

from .. import lean
from ..notices import Notice, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..shell import Script
    from ..terms.model import Step, Terms

_OURS = "ontoref-hook"
_REPORTERS = (_OURS, "ontoref", "ore")
_PERSONAL = ("trust", "init", "uninstall", "pause", "sow sign", "sow receipt", "sow archive", "directive sign")
_POLICIES = ("Warn", "Ask", "Deny")


def usurps(step: Step, actor: str) -> bool:
    return step.actor == "Human" and actor == "agent"


def mismatches(terms: Terms, script: Script, command: str) -> tuple[list[Notice], str]:
    """The notices, and the strictest policy that the terms ask for any of them."""
    found = dict(_acts(terms, script))
    policy = max((p or terms.settings.on_mismatch for p in found.values()), key=_POLICIES.index, default="Warn")
    then = {
        "Warn": "It goes ahead and is recorded. Unless the user delegated it, leave it to them.",
        "Ask": "The terms ask that the user approve it.",
        "Deny": "The terms do not let the agent do it; leave it to the user.",
    }[policy]
    return [
        Notice(
            code="actor-mismatch",
            subject=act,
            text=f"{act} belongs to a person, and the agent is taking it with {quoted(command, 160)}. {then}",
            to="both",
            about=lean.digest(command) if policy == "Warn" else None,
        )
        for act in found
    ], policy


def _acts(terms: Terms, script: Script) -> Iterator[tuple[str, str]]:
    """Each act of a person's that the script takes, with the policy that its mode sets, if any."""
    taken: list[Step] = []
    for command in script.commands:
        words = command.argv[1:]
        if command.program in _REPORTERS and not {"--help", "-h"}.intersection(words):
            taken += _reported(terms.steps, words)
            if command.program == _OURS:
                said = " ".join(words[:2]) + " "
                yield from ((f"`{_OURS} {name}`", "") for name in _PERSONAL if said.startswith(f"{name} "))
    running = [step for step in terms.steps if step.cmd and script.matches(step.cmd)]
    # A command that is also an agent's step shows nothing about who is taking which.
    shared = {step.cmd for step in running if not usurps(step, "agent")}
    for step in (*taken, *(step for step in running if step.cmd not in shared)):
        if usurps(step, "agent"):
            yield f"The step {step.mode}/{step.id}", step.on_mismatch


def _reported(steps: Sequence[Step], words: Sequence[str]) -> list[Step]:
    """Upstream's options are not all known, so a word after an option is its value unless it is the word looked for."""
    found = []
    for step in steps if "report" in words else ():
        wanted = ["step", "report", step.mode, step.id]
        for previous, word in zip(["", *words], words, strict=False):
            if word == wanted[0] and previous not in ("--status", "--key"):
                del wanted[0]
            elif not word.startswith("-") and (not previous.startswith("-") or "=" in previous or previous == "--"):
                break
            if not wanted:
                found.append(step)
                break
    return found
