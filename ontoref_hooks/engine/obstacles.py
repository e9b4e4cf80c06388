"""Runs that failed and yet say nothing against the code."""

import os
import re
from collections.abc import Sequence

from .. import shell
from ..findings import Reading, surroundings, unread
from ..findings.command import is_chain, runs_a_task
from ..findings.model import MENTION, NOT_RUN
from ..terms.model import FILES, Contract

NOT_STARTED = frozenset({126, 127})  # the exit statuses of a shell that cannot start a command
# `python -m` of a module that is not installed exits 1, as a failure does.
_NO_MODULE = re.compile(
    r"\S*python[\w.]*+: (?:Error while finding module specification [^(]*+\(\w++: )?No module named '?([\w.]++)"
)
_LONGEST = 300  # characters of a line

_NOTHING = re.compile(
    r"\bno (?:\w++ ){0,2}(?:tests?|files?|specs?|suites?)\b.{0,30}\b(?:found|ran|run|processed|match|collected|to )"
    r"|\b(?:ran|collected|found) 0 (?:tests|items|files)|\bfiles? (?:\w++ ){0,2}ignored|\b(?:are|were) ignored"
    r"|must contain at least one test",
    re.IGNORECASE,
)
# The tools that fail when they are given only files which they ignore, or in which they find no test.
_NEED_SOMETHING_TO_CHECK = re.compile(
    r"pytest|py\.test|unittest|jest|vitest|mocha|ava|playwright|biome|eslint|oxlint|oxfmt|stylelint|prettier|dprint|deno"
)
_MISSING = re.compile(r"not found|no such file|no module named|enoent|127|executable|permission denied", re.IGNORECASE)
_NO_SPACE = re.compile(r"no space left|enospc|errno 28", re.IGNORECASE)
_NO_SERVICE = re.compile(r"refused|docker|errno (?:61|111)", re.IGNORECASE)
_SUMMARY = re.compile(r".*\b0 errors\b")


def find(statuses: Sequence[int], reading: Reading) -> str:
    """The line which shows that the run lacked something around it, if one does.

    A diagnostic or a failed test shows that the check did run, and is left to the judge.
    """
    lines = unread.lines_of(reading.output)
    if NOT_STARTED.intersection(statuses):
        return next((line for line in reversed(lines) if line), "its command is missing")
    if any(finding.shape != MENTION for finding in reading.findings):
        return ""
    return surroundings.sign_in(lines) or next((line for line in lines if _lacks_module(reading.command, line)), "")


def advice(statuses: Sequence[int], obstacle: str, contract: Contract) -> str:
    """Return what to do about an obstacle, which depends on its cause."""
    if NOT_STARTED.intersection(statuses) or _MISSING.search(obstacle):
        return (
            f"If a tool is missing, install it, correct {contract.source}, or add its folder to `path` in hooks.toml."
        )
    if _NO_SPACE.search(obstacle):
        return "Free some space on the disk."
    if _NO_SERVICE.search(obstacle):
        return "Start the service that it needs."
    return "Another process may hold a port or a lock that it needs. If that is another check, give both one `lock`."


def _lacks_module(command: str, line: str) -> bool:
    missing = _NO_MODULE.search(line[:_LONGEST]) if "No module named" in line else None
    if missing is None:
        return False
    # Behind a task the command does not show. Elsewhere the module may be the project's own, run by a test.
    return runs_a_task(command) or re.search(rf"-\w*m\s*{re.escape(missing[1])}\b", command) is not None


def had_nothing_to_check(reading: Reading) -> bool:
    """Whether its one tool's only complaint is that it ignores its {files}, or finds no test in them."""
    if FILES not in reading.command or is_chain(reading.command):
        return False
    if not _runs_tool_that_needs_input(reading.command):
        return False
    if reading.findings:
        return all(found.message.endswith(NOT_RUN) and _NOTHING.search(found.text) for found in reading.findings)
    lines = [line[:_LONGEST] for line in unread.lines_of(reading.output)]
    others = [line for line in lines if not _NOTHING.search(line)]
    return len(others) < len(lines) and not any(unread.complains(line) and not _SUMMARY.match(line) for line in others)


def _runs_tool_that_needs_input(command: str) -> bool:
    """A task such as `npm test` may run any of those tools."""
    words = [os.path.basename(word) for each in shell.read_pattern(command).commands for word in each.argv]
    return runs_a_task(command) or any(map(_NEED_SOMETHING_TO_CHECK.fullmatch, words))
