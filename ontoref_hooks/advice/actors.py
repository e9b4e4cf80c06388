"""[actor-mismatch]: warns that the agent is about to take a step that belongs to a person."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import pairwise

from .. import shell
from ..base import codec
from ..base.notices import Notice, quoted
from ..shell import Script
from ..terms.model import Step, Terms

_OUR_PROGRAM = "ontoref-hook"
_STEP_REPORTERS = (_OUR_PROGRAM, "ontoref", "ore")  # the programs that have `step report`
_OUR_OPTIONS_WITH_VALUES = ("--status", "--key")
_PERSONS_COMMANDS = ("trust", "init", "uninstall", "pause", "sow sign", "sow receipt", "sow archive", "directive sign")
_POLICIES = ("Warn", "Ask", "Deny")  # from the mildest to the strictest
_CONSEQUENCES = {
    "Warn": "It goes ahead and is recorded. Unless the user delegated it, leave it to them.",
    "Ask": "The terms ask that the user approve it.",
    "Deny": "The terms do not let the agent do it; leave it to the user.",
}


def takes_persons_step(step: Step, actor: str) -> bool:
    """Return whether this actor would take a step that is reserved for a person."""
    return step.actor == "Human" and actor == "agent"


def mismatches(terms: Terms, script: Script, command: str) -> tuple[list[Notice], str]:
    """Return a notice for each thing in the command that is reserved for a person, and their strictest policy."""
    actions = _persons_actions(terms, script)
    policy = max(actions.values(), key=_POLICIES.index, default="Warn")
    about = None  # a command that is held back is reported each time, and one that goes ahead only once
    if policy == "Warn":
        about = codec.digest(command)
    notices = []
    for action in actions:
        text = f"{action} belongs to a person, and the agent is taking it with {quoted(command, 160)}."
        text += f" {_CONSEQUENCES[policy]}"
        notices.append(Notice(code="actor-mismatch", subject=action, text=text, to="both", about=about))
    return notices, policy


def _persons_actions(terms: Terms, script: Script) -> dict[str, str]:
    """Return the `on_mismatch` of each thing in the script that is reserved for a person, by its name."""
    default_policy = terms.settings.on_mismatch
    actions = {}
    persons_steps = [step for step in terms.steps if takes_persons_step(step, "agent")]
    taken = [step for step in persons_steps if _runs_step(script, step, terms.steps)]
    for spellings in script.spellings:
        path, *arguments = spellings[-1]  # the command without its wrappers, such as `sudo`
        program = os.path.basename(path)
        if program not in _STEP_REPORTERS or "--help" in arguments or "-h" in arguments:
            continue
        taken += [step for step in _reported_steps(terms.steps, arguments) if step in persons_steps]
        if program == _OUR_PROGRAM and (name := _persons_command(arguments)):
            actions[f"`{_OUR_PROGRAM} {name}`"] = default_policy
    for step in taken:
        actions[f"The step {step.mode}/{step.id}"] = step.on_mismatch or default_policy
    return actions


def _persons_command(arguments: Sequence[str]) -> str | None:
    """Return which of our commands for people these arguments give, if any."""
    operands = " ".join(_operands(arguments, _OUR_OPTIONS_WITH_VALUES)) + " "
    for name in _PERSONS_COMMANDS:
        if operands.startswith(f"{name} "):
            return name
    return None


def _runs_step(script: Script, step: Step, all_steps: Sequence[Step]) -> bool:
    """Return whether the script runs the step's `cmd`, other than as a step that the agent may take."""
    if not step.cmd or not shell.matches(script, step.cmd):
        return False
    if any(command.program == "*" for command in shell.read_pattern(step.cmd).commands):
        return False  # its program is a variable, which would match anything
    exceptions = [other.cmd for other in all_steps if _is_exception(other, step) and shell.matches(script, other.cmd)]
    for part in shell.parts_matching(script, [step.cmd]):
        if not any(shell.matches(part, exception) for exception in exceptions):
            return True
    return False


def _is_exception(other: Step, persons_step: Step) -> bool:
    """Return whether the agent may take `other`, and its command is the same as a person's or narrower.

    So `git push origin topic` for the agent is an exception to `git push` for a person, but not the reverse.
    """
    if takes_persons_step(other, "agent") or not other.cmd:
        return False
    return other.cmd == persons_step.cmd or shell.matches(shell.read_pattern(other.cmd), persons_step.cmd)


def _reported_steps(steps: Sequence[Step], arguments: Sequence[str]) -> list[Step]:
    """Return the steps that `step report MODE STEP` names.

    Upstream's options are not all known, so each is first taken to have a value, and then to have none.
    """
    if "step" not in arguments:
        return []
    start = arguments.index("step")
    if _operands(arguments[:start], None):  # `step` is then an argument of another subcommand
        return []
    for with_values in (None, _OUR_OPTIONS_WITH_VALUES):
        operands = _operands(arguments[start:], with_values)[:4]
        if reported := [step for step in steps if operands == ["step", "report", step.mode, step.id]]:
            return reported
    return []


def _operands(arguments: Sequence[str], with_values: Sequence[str] | None) -> list[str]:
    """Return the arguments without options and their values. `with_values` names those that take one; None is all."""

    def takes_value(word: str) -> bool:
        if with_values is not None:
            return word in with_values
        return word.startswith("-") and word != "--" and "=" not in word

    operands = []
    for previous, word in pairwise(["", *arguments]):
        if not word.startswith("-") and not takes_value(previous):
            operands.append(word)
    return operands
