"""Follow a script through all that it calls, down to single commands.

A script is offered under its own name only if it needs no change, and all of it but the last command is idle. Otherwise
the commands that were read are themselves what runs, so a gap in the reading cannot let a harmful one through.
"""

import re
import shlex
from dataclasses import replace
from itertools import dropwhile

from .calls import read_call
from .commands import vet_command
from .effects import commands_in, is_idle, is_search, plainly_writes
from .project import Package
from .scripts import Scripts
from .steps import Origin, Outcome, Refusal, Step, brief, promises_a_check, refuse
from .tools import UNKNOWN, identify
from .words import ASSIGNMENT, chain, hides_failure, unquote, unwrap

MAX_DEPTH = 8
_SHELLS = ("sh", "bash")
_NO_TEST = "no test specified"  # in the script that `npm init` writes
# pnpm may otherwise install before it runs a script.
_NO_INSTALL = {"pnpm run": ("pnpm_config_verify_deps_before_run=false",)}


def vet_script(scripts: Scripts, name: str, caller: Origin, args: tuple[str, ...] = ()) -> list[Outcome]:
    file = caller.package.path(scripts.file)
    script = scripts.by_name.get(name)
    if script is None:
        return [refuse(caller, name, "has to be made first")]
    if f"{file} {name}" in caller.callers or len(caller.callers) > MAX_DEPTH:
        return [Refusal(caller, "")]
    callers = (*caller.callers, f"{file} {name}")
    origin = Origin(caller.package, file, name, promises_a_check(name), (*caller.env, *scripts.env), callers)
    outcomes = [
        *(outcome for other in script.before for outcome in vet_script(scripts, other, origin)),
        *(outcome for line in script.lines for outcome in vet_line(" ".join((line, *args)), origin)),
        *(outcome for other in script.after for outcome in vet_script(scripts, other, origin)),
    ]
    has_runner = caller.package.home_of(scripts.call.split()[0]) == ""
    by_name = has_runner and script.exact and not args and not any(map(hides_failure, script.lines))
    match list(dropwhile(_is_idle, outcomes)):
        case [Step(as_written=True) as step] if by_name and step.origin == origin:
            return [_called_by_name(step, scripts)]
        case [] if by_name and outcomes and origin.vouched and _NO_TEST not in "".join(script.lines):
            return [_called_by_name(Step(origin, name, target=origin.source), scripts)]
    return outcomes


def _is_idle(outcome: Outcome) -> bool:
    return isinstance(outcome, Refusal) and outcome.idle


def _called_by_name(step: Step, scripts: Scripts) -> Step:
    homes = tuple(home for home in step.homes if scripts.file != "package.json" or "node_modules" not in home)
    env = (*_NO_INSTALL.get(scripts.call, ()), *step.env)
    return replace(step, command=f"{scripts.call} {shlex.quote(step.origin.name)}", env=env, homes=homes)


def vet_line(line: str, origin: Origin) -> list[Outcome]:
    commands = chain(line)
    if commands is None:
        return [_vet_whole(line, line.strip(), origin)]
    outcomes: list[Outcome] = []
    for words in commands:
        if words[0] == "cd":
            package = origin.package.enter(unquote(words[-1]))
            if package is None:
                return [*outcomes, refuse(origin, " ".join(words), "leads to no folder of the project")]
            origin = replace(origin, package=package)
        elif words[0] == "export" or all(map(ASSIGNMENT.match, words)):
            origin = replace(origin, env=(*origin.env, *filter(ASSIGNMENT.match, words)))
        else:
            outcomes += _vet_words(words, origin)
    return outcomes


def without_stale_builds(outcomes: list[Outcome]) -> list[Outcome]:
    """Refuse the tests that follow a build which is not run: they would judge old output."""
    built = next((at for at, outcome in enumerate(outcomes) if outcome.builds), len(outcomes))
    return [
        refuse(outcome.origin, outcome.command, "needs an earlier command that writes files", outcome.tool)
        if at > built and isinstance(outcome, Step) and outcome.tool.needs_build
        else outcome
        for at, outcome in enumerate(outcomes)
    ]


def _vet_words(words: list[str], origin: Origin) -> list[Outcome]:
    env, inner = unwrap(words)
    if not inner:
        return [Refusal(origin, "")]
    if call := read_call(inner, origin.package):
        caller = replace(origin, package=call.package, env=(*origin.env, *env))
        called = [outcome for name in call.names for outcome in vet_script(call.scripts, name, caller, call.args)]
        return called or [Refusal(origin, "")]
    if inner[0] in _SHELLS and len(inner) > 2 and re.fullmatch(r"-\w*c", inner[1]):
        if len(inner) == 3 or not re.search(r"\$\{?[@*\d]", inner[2]):
            return vet_line(unquote(inner[2]), replace(origin, env=(*origin.env, *env)))
        return [_vet_whole(unquote(inner[2]), " ".join(words), origin)]
    outcome = vet_command(words, origin)
    if isinstance(outcome, Step) and outcome.tool is UNKNOWN and (text := _shell_script(inner, origin)):
        whole = _vet_whole(text, outcome.command, origin)
        if not _is_idle(whole):
            return [replace(outcome, homes=whole.homes) if isinstance(whole, Step) else whole]
    if isinstance(outcome, Refusal) and not outcome.why:
        return [replace(outcome, idle=_may_run_along(words, origin.package))]
    return [outcome]


def _may_run_along(words: list[str], package: Package) -> bool:
    if words[:2] == ["git", "diff"] and {"--exit-code", "--quiet"} & set(words):  # red for any uncommitted work
        return False
    return identify(words)[0] in ("", UNKNOWN) and is_idle(words, package)  # the table knows a download


def _vet_whole(text: str, command: str, origin: Origin) -> Outcome:
    """Shell code that cannot be taken apart is run only if each command in it is harmless as it stands."""
    commands = commands_in(text, origin.package)
    if commands is None or command in origin.callers or len(origin.callers) > MAX_DEPTH:
        return refuse(origin, command, "changes files, or is too intricate to tell that it does not")
    inside = replace(origin, callers=(*origin.callers, command))
    steps: list[Step] = []
    for package, words in commands:
        if _may_run_along(words, package):
            continue
        match _vet_words(words, replace(inside, package=package)):
            case [Step(as_written=True) as step]:
                steps.append(step)
            case [Refusal(why=why) as refusal] if why:
                return replace(refusal, origin=origin, builds=True)
            case [first, *_]:
                cause = f"runs `{brief(' '.join(words))}`, which is not sure to only check"
                return refuse(origin, command, cause, first.tool)
    if not steps and not (origin.vouched and any(is_search(words) for _, words in commands)):
        return Refusal(origin, "", builds=plainly_writes([text], origin.package), idle=True)
    tool = steps[0].tool if len(steps) == 1 else UNKNOWN
    env = tuple(dict.fromkeys(each for step in steps for each in step.env))
    homes = tuple(dict.fromkeys(home for step in steps for home in step.homes))
    return Step(origin, command, tool, command, env, homes, as_written=all(each in env for each in origin.env))


def _shell_script(words: list[str], origin: Origin) -> str:
    """The text of the project's shell script that a command runs, or ""."""
    if words[0] in _SHELLS:
        return next((origin.package.text(unquote(word)) for word in words[1:] if not word.startswith("-")), "")
    text = origin.package.text(unquote(words[0])) if "/" in words[0] else ""
    return text if not text.startswith("#!") or re.match(r"#!.*\b(ba|da|z)?sh\b", text) else ""
