"""[actor-mismatch]: the agent is about to take a step that belongs to a person."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .. import shell
from ..base import codec
from ..base.notices import Notice, quoted
from ..shell import Script
from ..terms.model import Step, Terms

_OURS = "ontoref-hook"
_REPORTERS = (_OURS, "ontoref", "ore")
_PERSONAL = ("trust", "init", "uninstall", "pause", "sow sign", "sow receipt", "sow archive", "directive sign")
_OUR_VALUED = ("--status", "--key")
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
            about=codec.digest(command) if policy == "Warn" else None,
        )
        for act in found
    ], policy


def _acts(terms: Terms, script: Script) -> Iterator[tuple[str, str]]:
    """Each act of a person's that the script takes, with the policy that its mode sets, if any."""
    taken = [step for step in terms.steps if usurps(step, "agent") and _runs(script, step, terms.steps)]
    for *_, (path, *words) in script.spellings:
        program = path.rpartition("/")[2]
        if program not in _REPORTERS or "--help" in words or "-h" in words:
            continue
        taken += (step for step in _reported(terms.steps, words) if usurps(step, "agent"))
        said = " ".join(_operands(words, _OUR_VALUED)) + " "
        yield from ((f"`{_OURS} {name}`", "") for name in _PERSONAL if program == _OURS and said.startswith(f"{name} "))
    yield from ((f"The step {step.mode}/{step.id}", step.on_mismatch) for step in taken)


def _runs(script: Script, step: Step, steps: Sequence[Step]) -> bool:
    """Whether the script runs the step's `cmd`, other than as a step that the agent may take."""
    if not step.cmd or not shell.matches(script, step.cmd):
        return False
    if any(command.program == "*" for command in shell.read_pattern(step.cmd).commands):
        return False  # its program is a blank to fill in, which would match anything
    # `git push origin topic` for the agent is an exception to `git push` for a person; the reverse is none.
    allowed = [s.cmd for s in steps if not usurps(s, "agent") and s.cmd and shell.matches(script, s.cmd)]
    exceptions = [cmd for cmd in allowed if cmd == step.cmd or shell.matches(shell.read_pattern(cmd), step.cmd)]
    parts = shell.parts_matching(script, [step.cmd])
    return not all(any(shell.matches(part, cmd) for cmd in exceptions) for part in parts)


def _reported(steps: Sequence[Step], words: Sequence[str]) -> list[Step]:
    """Upstream's options are not all known, so each is first taken to have a value, and then to have none."""
    at = next((at for at, word in enumerate(words) if word == "step"), len(words))
    if _operands(words[:at], None):
        return []
    for valued in (None, _OUR_VALUED):
        said = _operands(words[at:], valued)[:4]
        if found := [step for step in steps if said == ["step", "report", step.mode, step.id]]:
            return found
    return []


def _operands(words: Sequence[str], valued: Sequence[str] | None) -> list[str]:
    """`valued` names the options that take a value; None stands for all."""

    def takes_value(word: str) -> bool:
        return word.startswith("-") and word != "--" and "=" not in word and (valued is None or word in valued)

    pairs = zip(["", *words], words, strict=False)
    return [word for previous, word in pairs if not word.startswith("-") and not takes_value(previous)]
