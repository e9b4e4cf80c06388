"""The circumstances of a failed run: what kind of command it was, and whether the environment failed it."""

import re
from collections.abc import Iterable

from .. import shell
from ..shell.effects import BUILTINS
from ..shell.words import names
from .model import MENTION, Finding, is_test
from .unread import has_passed

_TASK_RUNNERS = names("""
    bun composer deno gmake gradle hatch just lefthook make mise mvn ninja nox npm nx pdm pipenv pnpm poe pre-commit
    prek rake task tox turbo yarn
""")
_FAILING_BUILTINS = names("test [ [[ false exit")
_STOPS_AT_FIRST = re.compile(r"-[a-z]*[fb]$|-[a-zA-Z]*m\d|--?(?:fail-?fast|bail|max-count|build)")
_WARNINGS_FAIL = re.compile(r"--(?:max-warnings[ =]0|deny-warnings|error-on-warnings?|warnings)(?![\w-])")

# The system's own words, which tools in any language pass on, and the usual words for a lock. In lower case.
_SIGNS = re.compile(
    r"address (?:is )?already in use|eaddrinuse|\bport\b.{0,40}\b(?:in use|busy|already (?:used|allocated|taken))"
    r"|is already used|connection refused|econnrefused|no space left on device|enospc|cannot connect to the docker"
    r"|\b(?:another|other|parallel)\b.{0,60}\b(?:is running|in progress|holds the lock)|already running"
    r"|(?:could ?n[o']t|cannot|can't|unable to|failed to|timed? ?out)\b"
    r".{0,30}\b(?:acquir|obtain|get|take|wait).{0,40}lock"
    r"|\block(?: ?file)?\b.{0,60}\b(?:held|already exists|file exists)|database is locked|\blocked by"
    r"|resource temporarily unavailable|\[errno (?:48|98|61|111|28)\]"  # where the words after it were cut off
    # A program that a shell, make, env or a package manager did not find.
    r"|command +not found|: \d++: \S++ not found$|\b(?:error|code|status|exited) \(?127\b"
    r"|^(?:\S*/)?(?:env|xargs|nice|timeout|g?make(?:\[\d+\])?): .*no such file"
    r"|\bspawn \S++ enoent|failed to spawn|raise child_exception_type\(errno"
    r"|executable +(?:file )?not found|could not determine executable"
    # pytest runs no test at all if one of its files is not Python.
    r"|no match in any of"
)
# One of these is in every sign, and far cheaper to look for.
_HINT = re.compile(
    r"use|busy|already|refused|space|enospc|docker|running|progress|lock|unavail|found|127|such|spawn|exec|errno|match"
)
# What a test expects, and its comments, are not complaints. After `error:`, though, the quotes hold the error itself.
_QUOTED_OR_COMMENT = re.compile(r"""`[^`]*+`|(?<!\w)(?<!error: )(?:"[^"]*+"|'[^']*+')|^\s++(?:#|//).*""")
_MAX_LINE = 300  # characters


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


def outage_in(lines: Iterable[str]) -> str:
    """Return the first line that blames the environment, or an empty string. The line of a passed test never does."""
    for line in lines:
        text = line[:_MAX_LINE].lower()
        if _HINT.search(text) and _SIGNS.search(_QUOTED_OR_COMMENT.sub("", text)) and not has_passed(text):
            return line.strip()
    return ""


def outage_of(finding: Finding) -> str:
    """Return the line of a finding that blames the environment, or an empty string.

    A test may fail for any reason, but a diagnostic is about the code, whatever it quotes.
    """
    if is_test(finding.shape) or finding.shape == MENTION:
        return outage_in(finding.text.split("\n"))
    return ""
