"""Runs that failed and yet say nothing against the code."""

import re
from collections.abc import Sequence

from ..findings import Reading, surroundings, unread
from ..findings.command import is_chain, runs_a_task
from ..findings.model import MENTION, NOT_RUN
from ..terms.model import FILES

_NOT_STARTED = frozenset({126, 127})
# `python -m` of a module that is not installed exits 1, as a red does.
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
_SUMMARY = re.compile(r".*\b0 errors\b")


def find(statuses: Sequence[int], reading: Reading) -> str:
    """The line which shows that the run lacked something around it, if one does.

    A diagnostic or a failed test shows that the check did run, and is left to the judge.
    """
    lines = unread.lines_of(reading.output)
    if _NOT_STARTED.intersection(statuses):
        return next((line for line in reversed(lines) if line), "its command is missing")
    if any(finding.shape != MENTION for finding in reading.findings):
        return ""
    return surroundings.sign_in(lines) or next((line for line in lines if _lacks_module(reading.command, line)), "")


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
    if reading.findings:
        return all(found.message.endswith(NOT_RUN) and _NOTHING.search(found.text) for found in reading.findings)
    lines = [line[:_LONGEST] for line in unread.lines_of(reading.output)]
    others = [line for line in lines if not _NOTHING.search(line)]
    return len(others) < len(lines) and not any(unread.complains(line) and not _SUMMARY.match(line) for line in others)
