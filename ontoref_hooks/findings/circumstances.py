"""The circumstances of a failed run: what kind of command it was, and whether the environment failed it."""

import re
from collections.abc import Iterable

from .. import shell
from ..shell.effects import BUILTINS
from ..shell.words import names
from .model import MENTION, Finding, is_test
from .unknown_lines import has_passed

_TASK_RUNNERS = names("""
    bun composer deno gmake gradle hatch just lefthook make mise mvn ninja nox npm nx pdm pipenv pnpm poe pre-commit
    prek rake task tox turbo yarn
""")
_FAILING_BUILTINS = names("test [ [[ false exit")
_STOPS_AT_FIRST = re.compile(r"-[a-z]*[fb]$|-[a-zA-Z]*m\d|--?(?:fail-?fast|bail|max-count|build)")
_WARNINGS_FAIL = re.compile(r"--(?:max-warnings[ =]0|deny-warnings|error-on-warnings?|warnings)(?![\w-])")

# There is one pattern for each kind of outage, in lower case. An application also says "already used" of a coupon, and
# "already running" of a job. So such words count only beside a port, a process, a lock file or the like.
# An error number stands in for the system's words where a test runner has cut those off.
_PROCESS = r"(?:process|daemon|server)"
_SOME_WORDS = r"(?: ++\S++){0,3} ++"  # up to three words, with the spaces around them
_ENDPOINT = r"(?:://\S++|\blocalhost\S*+|\b(?:\d++\.){3}\d++:\d++|\bsocket(?: ++\S++)?)"


def _any_of(*patterns: str) -> str:
    return "|".join(patterns)


_PORT_IS_TAKEN = _any_of(
    r"(?<!mail )address (?:is )?already in use|eaddrinuse|\[errno (?:48|98)\]",
    r"\bport\b.{0,40}\b(?:in use|busy|already (?:used|allocated|taken))",
    rf"{_ENDPOINT} ++is already (?:used|in use)",
    r"already running on port\b",
)
_SERVICE_IS_DOWN = _any_of(
    r"connection refused|econnrefused|\[errno (?:61|111)\]",
    r"cannot connect to the docker",
)
_RESOURCE_IS_USED_UP = _any_of(
    r"no space left on device|enospc|\[errno 28\]",
    r"resource temporarily unavailable",
)
_TOOL_IS_ALREADY_RUNNING = _any_of(
    rf"\banother{_SOME_WORDS}(?:{_PROCESS}|instance){_SOME_WORDS}(?:is |already )?running",
    rf"\b{_PROCESS} ++(?:is )?already running",
    r"already running\W++(?:with |as )?pid\b",
    r"parallel golangci-lint is running",
)
_LOCK_IS_HELD = _any_of(
    r"(?:could ?n[o']t|cannot|can't|unable to|failed to|timed? ?out)\b.{0,30}"
    rf"\b(?:acquir|obtain|get|take|wait)\w*+{_SOME_WORDS}lock(?:file)?\b",
    r"(?:\block ?file|\.lock)\b.{0,60}\b(?:held|already exists|file exists)",
    rf"\b(?:locked|lock\b.{{0,60}}\bheld) by{_SOME_WORDS}(?:{_PROCESS}|pid)\b",
    rf"\b{_PROCESS}{_SOME_WORDS}holds the lock",
    r"database is locked",
)
_PROGRAM_IS_MISSING = _any_of(
    r"command +not found|: \d++: \S++ not found$",  # bash, zsh and yarn; dash
    r"\b(?:error|code|status|exited) \(?127\b",  # the status that a shell gives for it
    r"^(?:\S*/)?(?:env|xargs|nice|timeout|g?make(?:\[\d+\])?): .*no such file",
    r"\bspawn \S++ enoent",  # Node
    r"failed to spawn *+(?::|$|(?:child|command|process)\b)",  # uv, and other tools written in Rust
    r"raise child_exception_type\(errno",  # Python's subprocess
    r"executable +(?:file )?not found|could not determine executable",  # Go; npx
)
# If one of the files that it is given is not Python, pytest runs no test at all.
_PYTEST_WAS_GIVEN_NO_PYTHON = r"\(no match in any of"

_OUTAGE = re.compile(
    _any_of(
        _PORT_IS_TAKEN,
        _SERVICE_IS_DOWN,
        _RESOURCE_IS_USED_UP,
        _TOOL_IS_ALREADY_RUNNING,
        _LOCK_IS_HELD,
        _PROGRAM_IS_MISSING,
        _PYTEST_WAS_GIVEN_NO_PYTHON,
    )
)
# Every match of _OUTAGE holds one of these words, which are far cheaper to look for.
_OUTAGE_KEYWORD = re.compile(
    r"use|busy|already|refused|space|enospc|docker|running|lock|unavail|found|127|such|spawn|exec|errno|match"
)
# A traceback shows a test's source, whose strings and comments may name an outage that has not happened. So they are
# removed first. After `error:`, though, the quotes hold the error itself.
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
        if not _OUTAGE_KEYWORD.search(text):
            continue
        if _OUTAGE.search(_QUOTED_OR_COMMENT.sub("", text)) and not has_passed(text):
            return line.strip()
    return ""


def outage_of(finding: Finding) -> str:
    """Return the line of a finding that blames the environment, or an empty string.

    Only a failed test or a line of unknown shape can do so. A diagnostic is about the code, whatever it quotes.
    """
    if is_test(finding.shape) or finding.shape == MENTION:
        return outage_in(finding.text.split("\n"))
    return ""
