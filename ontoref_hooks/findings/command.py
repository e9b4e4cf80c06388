"""What a check's command shows about a failed run, where its output does not."""

import re

from .. import shell
from ..shell.effects import BUILTINS
from ..shell.words import names

_TASK_RUNNERS = names("""
    bun composer deno gmake gradle hatch just lefthook make mise mvn ninja nox npm nx pdm pipenv pnpm poe pre-commit
    prek rake task tox turbo yarn
""")
_FAILING_BUILTINS = names("test [ [[ false exit")
_STOPS_AT_FIRST = re.compile(r"-[a-z]*[fb]$|-[a-zA-Z]*m\d|--?(?:fail-?fast|bail|max-count|build)")
_WARNINGS_FAIL = re.compile(r"--(?:max-warnings[ =]0|deny-warnings|error-on-warnings?|warnings)(?![\w-])")


def fails_on_warnings(run: str) -> bool:
    """Return whether the command is one tool, with an option that makes its warnings fail it."""
    return _WARNINGS_FAIL.search(run) is not None and not is_chain(run)


def runs_a_task(run: str) -> bool:
    """Return whether the command goes through a task runner, such as make or npm, which may run anything."""
    return any(command.program in _TASK_RUNNERS for command in shell.read_pattern(run).commands)


def is_chain(run: str) -> bool:
    """Return whether the command has more than one part that can make it fail, as `a && b` has."""
    script = shell.read_pattern(run)
    if script.limit:
        return True
    programs = [command.program for command in script.commands]
    can_fail = [program for program in programs if program not in BUILTINS or program in _FAILING_BUILTINS]
    return len(can_fail) > 1


def is_one_pass(run: str) -> bool:
    """Return whether the command runs one tool, once, to the end. A script or a task may hide a chain."""
    script = shell.read_pattern(run)
    tools = [command for command in script.commands if command.program not in BUILTINS]
    if script.limit or len(tools) != 1 or tools[0].program in _TASK_RUNNERS:
        return False
    runs_own_script = any("/bin/" not in file and "/.bin/" not in file for file in script.scripts())
    stops_at_first = any(_STOPS_AT_FIRST.match(word) for word in tools[0].argv)
    return not runs_own_script and not stops_at_first
