"""Handles the lines of output that none of the readers understands.

Such a line becomes a finding, a *mention*, if it points at a line of one of the project's files. A line *complains* if
it has a word such as `error` or `failed`, and is *informational* if it has one such as `warning` or `ok` first.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from .model import MENTION, Finding
from .page import MAX_LINE, MAX_MESSAGE, Page, excerpt, without_numbers
from .paths import SourceFiles

_PATH = r"(?<![\w@./+-])(?P<path>(?=[\w@/+-]*+\.|[\w@.+-]*+/)[\w@./+-]++)"
_POINTERS = (
    re.compile(
        _PATH + r"""(?::\[?|\(|\#L|\||["'`]?[:,]? ?(?:at |on )?[(\[]?(?i:line)[ =:]++)(?P<line>\d{1,7}+)(?!\d)"""
    ),
    re.compile(r"\b(?i:line) (?P<line>\d{1,7}+),? (?:of|in) [\"'`]?" + _PATH),
)
_ERROR_WORDS = (
    r"(?<![\w./-])(?:errors?|fail(?:s|ed|ing|ures?)?|fatal|panic|not ok)(?![\w/-]|\.\w)|(?:error|exception):|[✖✗✘\xd7]"
)
_INFORMATIONAL_WORDS = (
    r"(?<![\w./-])(?:warn|notes?|notice|info|hint|help|debug|trace|console\.\w++|deprecated|todo|skip(?:ped)?|pending"
    r"|ignored|pass(?:ed)?|ok|slow(?:est)?)\b|warnings?\b|(?-i:\bW:|\[W\])|[✓✔⚠]|\d\d:\d\d:\d\d(?!.*(?:error|fail))"
)
_LEVEL = re.compile(f"(?P<complains>{_ERROR_WORDS})|{_INFORMATIONAL_WORDS}", re.IGNORECASE)
_COMPLAINT = re.compile(_ERROR_WORDS, re.IGNORECASE)
_PASSED = re.compile(r"\W*?(?:[✓✔√]|(?:ok|pass|passed)\b)|.*\b(?:ok|passed)(?: ++\[ *+\d++%\])?$", re.IGNORECASE)
_ZERO_FAILURES = re.compile(r"\b(?:0|no) (?:errors?|fail\w*+)|(?:errors?|fail\w*+): 0\b", re.IGNORECASE)
# What make, a package manager or a task runner says of any command that fails.
_COMMAND_FAILED = re.compile(
    r"g?make(?:\[\d+\])?: \*\*\*|npm (?:error|ERR!)|Failed(?::\s+\S+#.*)?$"
    r"|.*?(?:ELIFECYCLE|ERR_PNPM_RECURSIVE|pnpm recursive|exit(?:ed)?(?: with)? (?:code|status|\(\d)|run failed)"
)
_FRAME = re.compile(r"\s++(?:at|from) ")  # the innermost comes first
_PYTHON_FRAME = re.compile(r'\s++File "')  # the outermost comes first
_MAX_COMPLAINTS = 30
_LINES_OF_A_COMPLAINT = 3
_MAX_LINES_ABOVE = 11  # in which a mention's heading is looked for
_MAX_LINES_BELOW = 5  # that are shown with a mention


class _Pointer(NamedTuple):
    """A line of output that names a line of a project's file."""

    path: str
    line: int
    rest: str  # the line of output without that name


def complains(line: str) -> bool:
    """Return whether the line reports an error or a failure. `0 errors` does not."""
    if not _COMPLAINT.search(line):
        return False
    return _COMPLAINT.search(_ZERO_FAILURES.sub("", line)) is not None and _may_explain_failure(line)


def is_informational(text: str) -> bool:
    """Return whether the first word that gives a level is one such as `warning` or `ok`."""
    level = _LEVEL.search(text)
    return level is not None and not level["complains"]


def has_passed(line: str) -> bool:
    """Return whether the line reports a test that passed."""
    return _PASSED.match(line) is not None


def _may_explain_failure(line: str) -> bool:
    """Return False for a blank line, a passed test, and a task runner's report that a command has failed."""
    return bool(line.strip()) and not has_passed(line) and not _COMMAND_FAILED.match(line)


def cause(lines: Sequence[str]) -> str:
    """Return the line that best stands for a failure with no findings: the first complaint, or else the last line."""
    telling = [line for line in lines if _may_explain_failure(line)]
    if not telling:
        return ""
    return next(filter(complains, telling), telling[-1])


def stable_part(line: str) -> str:
    """Return what stays the same of a line from one run to the next."""
    return without_numbers(line[:MAX_MESSAGE])


def lines_of(output: str) -> list[str]:
    """Split output into lines, each cut to the length that is read."""
    return [line[:MAX_LINE].rstrip() for line in output.split("\n")]


def complaints(lines: Sequence[str]) -> list[Finding]:
    """Return the lines of a log that complain, each with the two lines after it."""
    findings: list[Finding] = []
    end = 0
    for index, line in enumerate(lines):
        if len(findings) == _MAX_COMPLAINTS:
            break
        if index >= end and complains(line):
            end = index + _LINES_OF_A_COMPLAINT
            text = excerpt(list(filter(_may_explain_failure, lines[index:end])))
            findings.append(Finding(MENTION, path="", message="", text=text))
    return findings


def read_mentions(page: Page, files: SourceFiles) -> list[Finding]:
    """Return a finding for each place that a line points at, unless that line or its heading is a warning or a pass."""
    pointers = {}
    for index, line in enumerate(page.lines):
        if pointer := _find_pointer(page, line, files):
            pointers[index] = pointer
    if not pointers:
        return []

    first_indexes: dict[tuple[str, int], int] = {}
    for index in _outermost_frames(page.lines, _without_informational(page.lines, pointers)):
        first_indexes.setdefault((pointers[index].path, pointers[index].line), index)
    starts = set(first_indexes.values())
    return [
        Finding(MENTION, path, "", _with_context(page.lines, index, starts), line=number, task=page.task)
        for (path, number), index in first_indexes.items()
    ]


def _find_pointer(page: Page, line: str, files: SourceFiles) -> _Pointer | None:
    """Return the first file and line of the project that a line of output names."""
    line = page.without_root(line)
    for pattern in _POINTERS:
        for match in pattern.finditer(line):
            path = page.relative(match["path"].rstrip("."))
            if files.has(page.task, path):
                return _Pointer(path, int(match["line"]), rest=f"{line[: match.start()]} {line[match.end() :]}")
    return None


def _without_informational(lines: Sequence[str], pointers: Mapping[int, _Pointer]) -> set[int]:
    """Return the indexes of the pointers that are not informational. A line with no level has that of its heading."""
    headings: list[tuple[float, bool]] = []  # each open heading's indentation, and whether it is informational
    indexes = set()
    for index, line in enumerate(lines):
        if not line:
            continue
        depth: float = _indentation(line)
        if line.endswith(":"):  # the list under such a line need not be indented
            depth -= 0.5  # so that the next lines count as deeper
        while headings and headings[-1][0] >= depth:
            headings.pop()

        text = line
        if index in pointers:
            text = pointers[index].rest
        is_frame = _FRAME.match(line) or _PYTHON_FRAME.match(line)  # its function's name is no level
        if not is_frame and (level := _LEVEL.search(text)):
            informational = not level["complains"]
        else:
            informational = bool(headings) and headings[-1][1]
        headings.append((depth, informational))
        if index in pointers and not informational and not _COMMAND_FAILED.match(line):
            indexes.add(index)
    return indexes


def _outermost_frames(lines: Sequence[str], indexes: set[int]) -> Iterator[int]:
    """Yield the indexes, but of each stack trace only the outermost.

    The inner frames change with any code that an old failure runs through.
    """
    kinds = list(_trace_kinds(lines))
    for kind, run in groupby(range(len(lines)), kinds.__getitem__):
        frames = [index for index in run if index in indexes]
        if kind == "innermost first":
            yield from frames[-1:]
        elif kind == "outermost first":
            yield from frames[:1]
        else:
            yield from frames


def _trace_kinds(lines: Sequence[str]) -> Iterator[str | None]:
    """Yield for each line the order of the stack trace that it is in, or None if it is in none."""
    in_python_trace = False
    for line in lines:
        in_python_trace = bool(_PYTHON_FRAME.match(line)) or (in_python_trace and line.startswith("  "))
        if _FRAME.match(line):
            yield "innermost first"
        elif in_python_trace:
            yield "outermost first"
        else:
            yield None


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _with_context(lines: Sequence[str], index: int, other_mentions: Container[int]) -> str:
    """Return a line with the headings that it is indented under, and the lines that are indented under it."""
    start = index
    for above in reversed(range(max(index - _MAX_LINES_ABOVE, 0), index)):
        if above in other_mentions:
            break
        if lines[above] and _indentation(lines[above]) < _indentation(lines[start]):
            start = above
    end = index + 1
    limit = min(end + _MAX_LINES_BELOW, len(lines))
    while end < limit and _indentation(lines[end]) > _indentation(lines[index]) and end not in other_mentions:
        end += 1
    return excerpt(lines[start:end])
