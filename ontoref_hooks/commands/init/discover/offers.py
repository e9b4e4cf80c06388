"""From all the steps that were found, to one check for each thing that is checked."""

import posixpath
import re
import shlex
from collections.abc import Iterable

from .model import Check, Found, Skipped
from .scopes import inputs_of, scope_of
from .steps import Outcome, Refusal, Step, promises_a_check
from .tools import ANY, JS, RUST, UNKNOWN
from .words import chain


def offer(groups: Iterable[list[Outcome]]) -> Found:
    """Each group is what one script, hook or config file gave. The earlier one wins."""
    steps: list[Step] = []
    checks: dict[str, Check] = {}
    refusals: list[Refusal] = []
    for group in groups:
        earlier = list(steps)
        for outcome in group:
            if isinstance(outcome, Refusal):
                refusals.append(outcome)
            elif not _is_repeat(outcome, steps, earlier) and (check := _check(outcome, checks)).scope:
                steps.append(outcome)
                checks[check.id] = check
    path = [home for step in steps for home in step.homes if _is_shared(home)]
    return Found(list(checks.values()), _skipped(refusals, steps), list(dict.fromkeys(path)))


def _is_repeat(step: Step, taken: list[Step], earlier: list[Step]) -> bool:
    if any(_job(other) == _job(step) and other.target == step.target for other in taken):
        return True
    # One file may aim a tool at several things, but a whole test suite includes its parts.
    return step.tool is not UNKNOWN and any(
        other.origin.file != step.origin.file
        or not promises_a_check(step.origin.name)
        or (step.tool.tests and not other.target)
        for other in earlier
        if _job(other) == _job(step)
    )


def _job(outcome: Outcome) -> tuple[str, str]:
    same = {"unittest": "pytest", "cargo-check": "clippy", "vue-tsc": "tsc"}
    return outcome.origin.package.folder, same.get(outcome.tool.name, outcome.tool.name)


def _check(step: Step, taken: dict[str, Check]) -> Check:
    origin = step.origin
    language = JS if step.tool is UNKNOWN and origin.file.endswith("package.json") else step.tool.language
    scope = step.scope or scope_of(origin.package, step.tool, language)
    if not scope and step.tool is UNKNOWN:
        scope = scope_of(origin.package, step.tool, ANY)
    inputs = inputs_of(origin.package, step.tool, language, origin.file)
    lock = "cargo" if language is RUST and step.tool.name != "cargo-fmt" else ""
    return Check(_id(step, taken), _run(step), origin.source, scope, inputs, lock)


def _id(step: Step, taken: dict[str, Check]) -> str:
    folder = step.origin.package.folder
    name = step.tool.name or step.origin.name
    candidates = [(posixpath.basename(folder), name), (folder, name), (folder, name, step.origin.name)]
    candidates += [(folder, name, str(number)) for number in range(2, len(taken) + 3)]
    slugs = ("-".join(dict.fromkeys(re.findall(r"[a-z0-9]+", " ".join(parts).lower()))) for parts in candidates)
    return next(slug for slug in slugs if slug and slug not in taken)


def _run(step: Step) -> str:
    folder, command, env = step.origin.package.folder, step.command, list(step.env)
    is_simple = len(chain(command) or ()) == 1
    for home in (home for home in step.homes if not _is_shared(home)):
        relative = shlex.quote(posixpath.relpath(home, folder))
        if is_simple and step.origin.package.home_of(command.split()[0]) == home:
            command = f"{relative}/{command}"
        else:
            env.append(f'PATH="$PWD"/{relative}:"$PATH"')
    prefix = [f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)}"] if folder else []
    if is_simple:
        return " && ".join([*prefix, " ".join([*env, command])])
    prefix += [f"export {' '.join(env)}"] if env else []
    return " && ".join([*prefix, f"{{ {command}\n}}" if prefix and re.search(r"[;\n#]|\|\|", command) else command])


def _is_shared(home: str) -> bool:
    """Whether a folder of programs is the root's, and so may go on every command's PATH."""
    return posixpath.isabs(home) or home.count("/") == 1


def _skipped(refusals: list[Refusal], steps: list[Step]) -> list[Skipped]:
    told = {_job(step) for step in steps if step.tool is not UNKNOWN}
    skipped: dict[tuple[str, str], Skipped] = {}
    for refusal in refusals:
        if not refusal.why or _job(refusal) in told:
            continue
        if refusal.tool is not UNKNOWN:
            told.add(_job(refusal))
        origin = refusal.origin
        what = f"{refusal.tool.name} ({origin.source})" if refusal.tool.name else f"{origin.name} ({origin.file})"
        skipped.setdefault((origin.source, refusal.tool.name), Skipped(what, refusal.why))
    return list(skipped.values())
