"""What may run unasked. All else that looks like a check is only offered.

1. A linter, type checker or format check that `tools` knows, wherever it stands.
2. A test runner that it knows, from the runner's own config or from a script named in `_TESTS`.
3. The one step of a script named in `_ONE_STEP`.

What runs is the command that was read, never the script's name, so no `pretest` or prerequisite can come along.
"""

import re
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from ... import shell
from ...base.notices import cut
from .calls import SCRIPT_RUNNERS, read_call
from .forms import checking_form, lack_of
from .invocations import Invocation, commands_in
from .model import UNRESOLVED, Candidate, Origin
from .project import SHOWPIECE
from .scripts import Recipes
from .tools import BY_COMMAND, HARMFUL_FLAG, UNKNOWN, identify

_TESTS = ("test", "test:unit")
_ONE_STEP = ("test", "lint", "check", "typecheck")
_MAX_DEPTH = 8

# Even as the one step, these would start other scripts, install, use the network or never end.
_NEVER_UNASKED = SCRIPT_RUNNERS | {
    *("tox", "nox", "hatch", "rake", "task", "gradle", "gradlew", "mvn", "mvnw", "pre-commit", "prek", "lint-staged"),
    *("uvx", "pipx", "pip", "sudo", "docker", "docker-compose", "podman", "curl", "lychee", "markdown-link-check"),
    *("nodemon", "watchexec", "playwright", "cypress", "karma", "start-server-and-test"),
}

# These only decide what is worth reading or mentioning. Nothing is safe because of them.
_CHECKING = re.compile(r"\w*(tests?|lint|checks?)|typing|types|vet|verify|validate|unit|specs?|clippy|analy[sz]e|e2e")
_MIXED = {"format", "fmt", "style", "ci", "qa", "cs", *(command for command in BY_COMMAND if " " not in command)}
_CHORES = {"install", "sync", "setup", "clean", "build", "reset", "stop", "drop", "seed", "publish", "deploy", "upload"}
_VARIANTS = {"fix", "write", "update", "watch", "debug", "ui", "cov", "coverage"}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def may_hold_a_check(name: str) -> bool:
    """Whether a script of this name may call a tool that has a checking form, as `format` may."""
    words = _words(name)
    return bool(words & _MIXED or any(map(_CHECKING.fullmatch, words))) and not _is_chore(name)


def promises_a_check(name: str) -> bool:
    words = _words(name)
    is_variant = words & _VARIANTS or name.startswith(("pretest", "posttest", "prelint", "postlint"))
    return any(map(_CHECKING.fullmatch, words)) and not is_variant and not _is_chore(name)


def _is_chore(text: str) -> bool:
    return any(word in _CHORES or SHOWPIECE.fullmatch(word) for word in _words(text))


def allowed_by(name: str, origin: Origin) -> Origin:
    """Only a script that is read in its own right has this leave: a caller could hand it any variable or argument."""
    return replace(origin, runs_tests=name in _TESTS, runs_one_step=name in _ONE_STEP)


def read_script(scripts: Recipes, name: str, caller: Origin, args: Sequence[str] = ()) -> list[Candidate]:
    script, file = scripts.by_name.get(name), caller.package.path(scripts.file)
    if not script or f"{file} {name}" in caller.callers or len(caller.callers) > _MAX_DEPTH:
        return []
    caller = replace(caller, callers=(*caller.callers, f"{file} {name}"))
    origin = replace(
        caller,
        file=file,
        name=name,
        call=f"{scripts.call} {shlex.quote(name)}",
        env=(*caller.env, *script.env),
        bash=script.bash,
        promising=promises_a_check(name),
    )
    along = [each for other in script.along for each in read_script(scripts, other, allowed_by("", caller))]
    return read_lines([f"{line} {shell.spelled(args)}".strip() for line in script.lines], origin) + along


def read_lines(lines: Sequence[str], origin: Origin) -> list[Candidate]:
    steps = [(line, command) for line in lines for command in commands_in(line, origin)]
    known: list[Candidate] = []
    unknown: list[Invocation] = []
    for _, command in steps:
        tool, args = identify(command.words) if command.words else (UNKNOWN, [])
        if command.words and not command.wrappers and (call := read_call(command.words, command.origin.package)):
            is_alias = origin.runs_tests and len(steps) == len(call.names) == 1
            caller = replace(command.origin, package=call.package, runs_tests=is_alias, runs_one_step=False)
            known += [each for name in call.names for each in read_script(call.scripts, name, caller, call.args)]
        elif tool is UNKNOWN:
            unknown.append(command)
        elif not tool.tests:
            known.append(checking_form(command, tool, args))
        else:
            known.append(_suite(checking_form(command, tool, args), unknown, is_only_step=len(steps) == 1))
            unknown = []  # they prepare for the tests, and are no checks
    if origin.runs_one_step and len(steps) == len(unknown) == 1:
        return [_one_step(steps[0][0], origin)]
    return known + _offers(unknown, origin, is_all=len(unknown) == len(steps))


def _suite(suite: Candidate, before: list[Invocation], *, is_only_step: bool) -> Candidate:
    origin = suite.origin
    allowed = origin.runs_tests or (origin.runs_one_step and is_only_step)
    doubt = "" if allowed else "tests run unasked only from the runner's config, `test` or `test:unit`"
    shown = [command.text for command in before if command.text and UNRESOLVED not in command.text]
    return replace(suite, doubt=suite.doubt or doubt, without=cut("; ".join(shown), 80))


def _one_step(line: str, origin: Origin) -> Candidate:
    script = shell.read(line, str(origin.package.project.root / origin.package.folder))
    acting = [command for command in script.commands if command.opaque]
    if script.limit or any(UNRESOLVED in text or "$npm_" in text for text in (line, *origin.env)):
        return _by_name(origin, "it depends on a value that only running it would tell")
    words = (word.partition("=")[0] for command in acting for word in command.argv)
    if script.writes or script.writes_anywhere or script.brings or any(map(HARMFUL_FLAG.fullmatch, words)):
        return _by_name(origin, "it changes files or keeps running")
    if len(acting) > 1:
        return _by_name(origin, "it has several steps that init does not know")
    if risky := [command.program for command in acting if command.program in _NEVER_UNASKED]:
        return _by_name(origin, f"{risky[0]} may run other scripts, use the network or keep running")
    env = ("CI=true",) if origin.file.endswith("package.json") else ()  # with it, JavaScript's tools do not watch
    return _as_written(line, replace(origin, env=(*env, *origin.env)))


def _offers(unknown: list[Invocation], origin: Origin, *, is_all: bool) -> list[Candidate]:
    def looks_like_a_check(command: Invocation) -> bool:
        script = shell.read_pattern(command.text)
        is_chore = _is_chore(command.text) or script.writes or script.writes_anywhere or not script.opaque
        return not is_chore and (origin.promising or promises_a_check(" ".join(command.words[:2])))

    doubt = "init does not know this command"
    if is_all and origin.call:
        return [_by_name(origin, doubt)] if unknown and origin.promising else []
    worthy = [command for command in unknown if looks_like_a_check(command) and UNRESOLVED not in command.text]
    return [replace(_as_written(command.text, command.origin), doubt=doubt) for command in worthy]


def _by_name(origin: Origin, doubt: str) -> Candidate:
    """The project's own way to run a script, which brings its variables and its shell."""
    return replace(_as_written(origin.call, replace(origin, env=(), bash=False)), doubt=doubt)


def _as_written(line: str, origin: Origin) -> Candidate:
    package, script = origin.package, shell.read_pattern(line)
    homes = tuple(filter(None, map(package.home_of, script.programs())))
    # `npx` would fetch a program that is missing, but `python -m` names a module.
    needed = script.programs()[-1:] if line.startswith(("npx", "bunx")) else script.programs()[:1]
    lack = "" if "cd " in line else "".join(lack_of(package, program, UNKNOWN) for program in needed)
    return Candidate(origin, line, homes=homes, lack=lack)
