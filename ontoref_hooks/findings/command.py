"""What a check's command shows of how far a red run got, where its output does not."""

import re

from .. import shell
from ..shell.effects import BUILTINS
from ..shell.words import names

_TASK_RUNNERS = names("""
    bun composer deno gmake gradle hatch just lefthook make mise mvn ninja nox npm nx pdm pipenv pnpm poe pre-commit
    prek rake task tox turbo yarn
""")
_STOPS_AT_FIRST = re.compile(r"-[a-z]*[fb]$|-[a-zA-Z]*m\d|--?(?:fail-?fast|bail|max-count|build)")


def is_one_pass(run: str) -> bool:
    """Whether it plainly runs one tool, once, to the end. A script or a task may be a chain that stops at a red."""
    script = shell.read_pattern(run)
    tools = [command for command in script.commands if command.program not in BUILTINS]
    if script.limit or len(tools) != 1 or tools[0].program in _TASK_RUNNERS:
        return False
    installed = all("/bin/" in file or "/.bin/" in file for file in script.scripts())
    return installed and not any(map(_STOPS_AT_FIRST.match, tools[0].argv))
