"""Telling apart the tasks of a runner such as turbo, pnpm, lerna, concurrently or docker compose."""

import re
from collections import defaultdict

from .page import Page

_PREFIX = re.compile(
    r"(?:➤ YN\d++: )?(?:"
    r"\[(?P<bracketed>[\w@/ .#-]++(?::[A-Za-z][\w-]*+)*+)\]:?"
    r"|(?P<before_a_bar>[a-z][\w.-]*+) ++\|"
    r"|(?P<before_a_colon>[\w@/.-]++(?::[A-Za-z][\w-]*+)++|[a-z@.][\w@/.-]*+(?: [a-z][\w-]*+(?::[\w-]++)*+)?):"
    r")(?: |$)"
)
# A level or a file in that place belongs to the line.
_NO_TASK = re.compile(
    r"(?:^| )(?:error|fatal|warn(?:ing)?|note|notice|info|help|hint|debug|trace|pass|ok|skip|fail|w|g?make)$"
    r"|^[^ :]*\w\.[A-Za-z]\w{0,3}(?::|$)",
    re.IGNORECASE,
)
# npm and its like put no prefix on a script's lines, but start it with its name and its command.
_SCRIPT = re.compile(r"\n\n(?=> \S.*\n> \S)")
# Which other tasks had printed anything by then is a race.
_GAVE_UP = re.compile(r"RECURSIVE_RUN_FIRST_FAIL|ERROR +run failed|lerna ERR!|Sending SIGTERM")


def scripts(output: str) -> list[str]:
    return _SCRIPT.split(output)


def take(page: Page) -> dict[str, list[str]]:
    """Erase the lines whose prefix is repeated, and return them by task, without it."""
    found = defaultdict(list)
    for index, prefix in page.matches(_PREFIX):
        found[prefix[prefix.lastgroup or 0]].append((index, page.lines[index][prefix.end() :]))
    tasks = {task: lines for task, lines in found.items() if len(lines) > 1 and not _NO_TASK.search(task)}
    for lines in tasks.values():
        for index, _ in lines:
            page.erase(index, index + 1)
    return {task: [line for _, line in lines] for task, lines in tasks.items()}


def gave_up(output: str) -> bool:
    """Whether the runner ended its other tasks at the first red one."""
    return _GAVE_UP.search(output) is not None and "but continuing" not in output
