"""Finding the candidates for checks in scripts and shell code, and deciding which of them may run without asking.

Four kinds may. Anything else that looks like a check gets a `doubt`, and is only offered.

1. A linter, type checker or format check that `tools` knows may run, wherever it was found.
2. A known test runner may run if its own config implies it, or if a script named in `_TEST_SCRIPTS` calls it.
3. A Python test script of the project's may run if tox or CI calls it with no settings of its own.
4. Any command may run if it is the only step of a script named in `_ONE_STEP_SCRIPTS`.

What runs is the command that was read, and never the script's name, so no `pretest` or prerequisite comes along.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence
from itertools import dropwhile

from msgspec.structs import replace

from ... import shell
from ...base.notices import cut
from .forms import UNKNOWN_VALUE, checking_form, missing_program
from .invocations import SCRIPT_RUNNERS, Invocation, invocations_in, read_call
from .model import UNRESOLVED, FoundCommand, Origin
from .project import EXAMPLE_FOLDER
from .scripts import Recipes
from .tools import BY_COMMAND, HARMFUL_FLAG, OTHER_TEST_SCRIPT, UNKNOWN, identify, script_runner

_TEST_SCRIPTS = ("test", "test:unit")
_ONE_STEP_SCRIPTS = ("test", "lint", "check", "typecheck")
_MAX_DEPTH = 8  # of scripts that call scripts

_PYTHON_TEST_SCRIPT = re.compile(r"(run[_-]?)?tests?(\.py)?")
_PYTHON_FLAG = re.compile(r"-(W.+|[bBOu]+)")
_NEUTRAL_OPTIONS = re.compile(r"(\s*(--parallel([= ](\d+|auto))?|--no-?input|--timing|-q|--quiet))*")

# Even as the only step, these would start other scripts, install, use the network or never end.
_NEVER_UNASKED = SCRIPT_RUNNERS | {
    *("tox", "nox", "hatch", "rake", "task", "gradle", "gradlew", "mvn", "mvnw", "pre-commit", "prek", "lint-staged"),
    *("uvx", "pipx", "pip", "sudo", "docker", "docker-compose", "podman", "curl", "lychee", "markdown-link-check"),
    *("nodemon", "watchexec", "playwright", "cypress", "karma", "start-server-and-test"),
}

# These words in a name only decide what is worth reading or offering. Nothing is safe to run because of them.
_CHECK_WORD = re.compile(r"\w*(tests?|lint|checks?)|typing|types|vet|verify|validate|unit|specs?|clippy|analy[sz]e|e2e")
_TOOL_WORDS = {"format", "fmt", "style", "ci", "qa", "cs", *(command for command in BY_COMMAND if " " not in command)}
_CHORE_WORDS = {
    *("install", "sync", "setup", "clean", "build", "publish", "deploy", "upload"),
    *("reset", "stop", "drop", "seed"),
}
_VARIANT_WORDS = {"fix", "write", "update", "watch", "debug", "ui", "cov", "coverage"}


def may_hold_a_check(name: str) -> bool:
    """Say whether a script of this name may call a tool that can check, as `format` may call prettier."""
    words = _words_in(name)
    if _is_chore(name):
        return False
    return not _TOOL_WORDS.isdisjoint(words) or any(map(_CHECK_WORD.fullmatch, words))


def is_named_like_a_check(name: str) -> bool:
    """Say whether a script of this name is itself a check, as `lint` is and `lint:fix` is not."""
    words = _words_in(name)
    if _is_chore(name) or words & _VARIANT_WORDS or name.startswith(("pretest", "posttest", "prelint", "postlint")):
        return False
    return any(map(_CHECK_WORD.fullmatch, words))


def _is_chore(text: str) -> bool:
    return any(word in _CHORE_WORDS or EXAMPLE_FOLDER.fullmatch(word) for word in _words_in(text))


def _words_in(text: str) -> set[str]:
    camel_case_split = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return set(re.findall(r"[a-z0-9]+", camel_case_split.lower()))


def read_script(scripts: Recipes, name: str, origin: Origin) -> list[FoundCommand]:
    """Return the candidates in a named script, as it runs when it is called directly.

    Only then does a name such as `test` let it run unasked, because another script could pass it any variable or
    argument.
    """
    allowed = replace(origin, allows_tests=name in _TEST_SCRIPTS, allows_one_step=name in _ONE_STEP_SCRIPTS)
    return _follow_script(scripts, name, allowed)


def _follow_script(scripts: Recipes, name: str, caller: Origin, args: Sequence[str] = ()) -> list[FoundCommand]:
    script = scripts.by_name.get(name)
    file = caller.package.path(scripts.file)
    if script is None or f"{file} {name}" in caller.callers or len(caller.callers) > _MAX_DEPTH:
        return []
    caller = replace(caller, callers=(*caller.callers, f"{file} {name}"))
    origin = replace(
        caller,
        file=file,
        name=name,
        call=f"{scripts.call} {shlex.quote(name)}",
        env=(*caller.env, *script.env),
        bash=script.bash,
        named_like_a_check=is_named_like_a_check(name),
    )
    candidates = read_lines([f"{line} {shell.spelled(args)}".strip() for line in script.lines], origin)
    for other in script.also_runs:
        candidates += _follow_script(scripts, other, replace(caller, allows_tests=False, allows_one_step=False))
    return candidates


def read_lines(lines: Sequence[str], origin: Origin) -> list[FoundCommand]:
    """Return the candidates in some shell code. Those that may not run unasked have a `doubt`."""
    steps = [(line, command) for line in lines for command in invocations_in(line, origin)]
    is_only_step = len(steps) == 1
    known: list[FoundCommand] = []
    unknown: list[Invocation] = []
    for _, command in steps:
        called = _follow_call(command, allows_tests=origin.allows_tests and is_only_step)
        if called is not None:
            known += called
        elif (candidate := _known_tool(command)) is None:
            unknown.append(command)
        elif candidate.tool.tests:
            known.append(_as_suite(candidate, unknown, is_only_step))
            unknown = []  # those steps prepare for the tests, and are no checks
        else:
            known.append(candidate)
    if origin.allows_one_step and is_only_step and unknown:
        line, _ = steps[0]
        return [_only_step(line, origin)]
    if origin.call and len(unknown) == len(steps):
        return _offer_whole_script(unknown, origin)
    return known + _offer_steps(unknown, origin)


def _follow_call(command: Invocation, allows_tests: bool) -> list[FoundCommand] | None:
    """Return the candidates in the scripts that a command calls, or None if it is no such command."""
    if not command.words or command.wrappers:
        return None
    call = read_call(command.words, command.origin.package)
    if call is None:
        return None
    # A `test` script that only names one other script stands for it.
    is_alias = allows_tests and len(call.names) == 1
    caller = replace(command.origin, package=call.package, allows_tests=is_alias, allows_one_step=False)
    candidates = []
    for name in call.names:
        candidates += _follow_script(call.scripts, name, caller, call.args)
    return candidates


def _known_tool(command: Invocation) -> FoundCommand | None:
    if not command.words:
        return None
    tool, args = identify(command.words)
    if tool is UNKNOWN:
        return _test_script(command)
    return checking_form(command, tool, args)


def _test_script(command: Invocation) -> FoundCommand | None:
    """Recognise a Python script with which the project runs its tests, such as Django's tests/runtests.py."""
    origin, package = command.origin, command.origin.package
    words = _python_script_and_args(command)
    if not words or not _PYTHON_TEST_SCRIPT.fullmatch(posixpath.basename(words[0])):
        return None
    script, *args = words
    text = package.text(script)
    tool = script_runner(text)
    if tool is None or (tool is OTHER_TEST_SCRIPT and not origin.in_ci):
        return None

    is_plain = _NEUTRAL_OPTIONS.fullmatch(" ".join(tool.without_harmful_flags(args)))
    if is_plain and "__file__" in text:  # it finds the tests from its own place, so it can run from its package's top
        script = posixpath.relpath(f"/{package.path(script)}", f"/{package.owner.folder}")
        origin = replace(origin, package=package.owner)
    if is_plain and origin.in_ci and not origin.env:
        origin = replace(origin, allows_tests=True)
    return checking_form(replace(command, origin=origin, launcher=["python", script]), tool, args)


def _python_script_and_args(command: Invocation) -> list[str]:
    """Return the words from the script on, if the command runs a Python file of the project's."""
    package, words = command.origin.package, command.words
    if shell.known_as(words[0]) == "python":
        words = list(dropwhile(_PYTHON_FLAG.fullmatch, words[1:]))
    elif "/" not in words[0] or not re.match(r"#!.*python", package.text(words[0])):
        return []
    if words and package.path(words[0]) in package.project.files:
        return words
    return []


def _as_suite(suite: FoundCommand, steps_before: list[Invocation], is_only_step: bool) -> FoundCommand:
    """Return a test runner's candidate with the steps that it leaves out, and a doubt unless it is the main suite."""
    origin = suite.origin
    shown = [step.text for step in steps_before if step.text and UNRESOLVED not in step.text]
    suite = replace(suite, omitted_steps=cut("; ".join(shown), 80))
    if suite.doubt or origin.allows_tests or (origin.allows_one_step and is_only_step):
        return suite
    return replace(suite, doubt="it is not the project's main suite, and may need a browser or a service")


def _only_step(line: str, origin: Origin) -> FoundCommand:
    """Return the unknown command that is a script's only step. It may run unasked unless it looks harmful."""
    script = shell.read(line, str(origin.package.project.root / origin.package.folder))
    if script.limit or any(UNRESOLVED in text or "$npm_" in text for text in (line, *origin.env)):
        return _offer_by_name(origin, UNKNOWN_VALUE)
    unknown = [command for command in script.commands if command.opaque]
    flags = [word.partition("=")[0] for command in unknown for word in command.argv]
    if script.writes or script.writes_anywhere or script.git_updates_files or any(map(HARMFUL_FLAG.fullmatch, flags)):
        return _offer_by_name(origin, "it changes files or keeps running")
    if len(unknown) > 1:
        return _offer_by_name(origin, "it has several steps that init does not know")
    if unknown and unknown[0].program in _NEVER_UNASKED:
        return _offer_by_name(origin, f"{unknown[0].program} may run other scripts, use the network or keep running")
    if origin.file.endswith("package.json"):  # with CI set, JavaScript's tools do not watch
        origin = replace(origin, env=("CI=true", *origin.env))
    return _as_written(line, origin)


def _offer_whole_script(steps: list[Invocation], origin: Origin) -> list[FoundCommand]:
    if steps and origin.named_like_a_check:
        return [_offer_by_name(origin, "init does not know this command")]
    return []


def _offer_steps(steps: list[Invocation], origin: Origin) -> list[FoundCommand]:
    offers = []
    for step in steps:
        script = shell.read_pattern(step.text)
        is_chore = _is_chore(step.text) or script.writes or script.writes_anywhere or not script.opaque
        looks_like_a_check = origin.named_like_a_check or is_named_like_a_check(" ".join(step.words[:2]))
        if looks_like_a_check and not is_chore and UNRESOLVED not in step.text:
            offers.append(replace(_as_written(step.text, step.origin), doubt="init does not know this command"))
    return offers


def _offer_by_name(origin: Origin, doubt: str) -> FoundCommand:
    """Offer a script by the project's own call for it, which brings its variables and its shell."""
    return replace(_as_written(origin.call, replace(origin, env=(), bash=False)), doubt=doubt)


def _as_written(line: str, origin: Origin) -> FoundCommand:
    package = origin.package
    programs = shell.read_pattern(line).programs()
    obstacle = ""
    if programs and "cd " not in line:
        # After `npx`, which would fetch a program that is missing, the last name counts. `python -m` names a module.
        needed = programs[0]
        if line.startswith(("npx", "bunx")):
            needed = programs[-1]
        obstacle = missing_program(package, needed, UNKNOWN)
    folders = tuple(filter(None, map(package.folder_of, programs)))
    return FoundCommand(origin, line, program_folders=folders, obstacle=obstacle)
