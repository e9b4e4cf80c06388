"""What a check's command shows of a red run, where its output does not."""

import re

from .. import shell
from ..shell.effects import BUILTINS
from ..shell.words import names

_TASK_RUNNERS = names("""
    bun composer deno gmake gradle hatch just lefthook make mise mvn ninja nox npm nx pdm pipenv pnpm poe pre-commit
    prek rake task tox turbo yarn
""")
_VERDICTS = names("test [ [[ false exit")
_STOPS_AT_FIRST = re.compile(r"-[a-z]*[fb]$|-[a-zA-Z]*m\d|--?(?:fail-?fast|bail|max-count|build)")
_WARNINGS_FAIL = re.compile(r"--(?:max-warnings[ =]0|deny-warnings|error-on-warnings?|warnings)(?![\w-])")


def fails_on_warnings(run: str) -> bool:
    return _WARNINGS_FAIL.search(run) is not None and not is_chain(run)


def runs_a_task(run: str) -> bool:
    return any(command.program in _TASK_RUNNERS for command in shell.read_pattern(run).commands)


def is_chain(run: str) -> bool:
    """Whether it plainly has more than one command that can make it red."""
    script = shell.read_pattern(run)
    programs = [command.program for command in script.commands]
    return bool(script.limit) or sum(program not in BUILTINS or program in _VERDICTS for program in programs) > 1


def is_one_pass(run: str) -> bool:
    """Whether it plainly runs one tool, once, to the end. A script or a task may be a chain that stops at a red."""
    script = shell.read_pattern(run)
    tools = [command for command in script.commands if command.program not in BUILTINS]
    if script.limit or len(tools) != 1 or tools[0].program in _TASK_RUNNERS:
        return False
    installed = all("/bin/" in file or "/.bin/" in file for file in script.scripts())
    return installed and not any(map(_STOPS_AT_FIRST.match, tools[0].argv))
