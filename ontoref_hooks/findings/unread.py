"""Output that no reader knows: the lines in it that complain, and those that point at a line of a file."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import groupby

from .model import MENTION, Finding
from .page import MAX_LINE, MAX_MESSAGE, Page, excerpt, steady
from .sources import Sources

_PATH = r"(?<![\w@./+-])(?P<path>(?=[\w@/+-]*+\.|[\w@.+-]*+/)[\w@./+-]++)"
_POINTERS = (
    re.compile(
        _PATH + r"""(?::\[?|\(|\#L|\||["'`]?[:,]? ?(?:at |on )?[(\[]?(?i:line)[ =:]++)(?P<line>\d{1,7}+)(?!\d)"""
    ),
    re.compile(r"\b(?i:line) (?P<line>\d{1,7}+),? (?:of|in) [\"'`]?" + _PATH),
)
_COMPLAINS = (
    r"(?<![\w./-])(?:errors?|fail(?:s|ed|ing|ures?)?|fatal|panic|not ok)(?![\w/-]|\.\w)|(?:error|exception):|[✖✗✘\xd7]"
)
_IS_CALM = (
    r"(?<![\w./-])(?:warn|notes?|notice|info|hint|help|debug|trace|console\.\w++|deprecated|todo|skip(?:ped)?|pending"
    r"|ignored|pass(?:ed)?|ok|slow(?:est)?)\b|warnings?\b|(?-i:\bW:|\[W\])|[✓✔⚠]|\d\d:\d\d:\d\d(?!.*(?:error|fail))"
)
_LEVEL = re.compile(f"(?P<complains>{_COMPLAINS})|{_IS_CALM}", re.IGNORECASE)
_COMPLAINT = re.compile(_COMPLAINS, re.IGNORECASE)
_PASSED = re.compile(r"\W*?(?:[✓✔√]|(?:ok|pass|passed)\b)|.*\b(?:ok|passed)(?: ++\[ *+\d++%\])?$", re.IGNORECASE)
_NONE = re.compile(r"\b(?:0|no) (?:errors?|fail\w*+)|(?:errors?|fail\w*+): 0\b", re.IGNORECASE)
# What make, a package manager or a task runner says of any command that fails.
_RELAYED = re.compile(
    r"g?make(?:\[\d+\])?: \*\*\*|npm (?:error|ERR!)|Failed(?::\s+\S+#.*)?$"
    r"|.*?(?:ELIFECYCLE|ERR_PNPM_RECURSIVE|pnpm recursive|exit(?:ed)?(?: with)? (?:code|status|\(\d)|run failed)"
)
_FRAME = re.compile(r"\s++(?:at|from) ")  # the innermost comes first
_PYTHON_FRAME = re.compile(r'\s++File "')  # the outermost comes first
_MOST_SHOWN = 30

_Pointer = tuple[str, int, str]  # a path, a line's number, and the rest of the text that names them


def complains(line: str) -> bool:
    return bool(_COMPLAINT.search(line) and _COMPLAINT.search(_NONE.sub("", line))) and says_something(line)


def is_calm(text: str) -> bool:
    """Whether its first word of a level is one such as `warning` or `ok`."""
    level = _LEVEL.search(text)
    return level is not None and not level["complains"]


def has_passed(line: str) -> bool:
    return _PASSED.match(line) is not None


def says_something(line: str) -> bool:
    """Whether it is the check's own word on what went wrong, as far as one line can show."""
    return bool(line.strip()) and not has_passed(line) and not _RELAYED.match(line)


def cause(lines: Sequence[str]) -> str:
    """The line that best stands for a red that has no findings."""
    said = [line for line in lines if says_something(line)]
    return next(filter(complains, said), said[-1] if said else "")


def identity(line: str) -> str:
    return steady(line[:MAX_MESSAGE])


def lines_of(output: str) -> list[str]:
    return [line[:MAX_LINE].rstrip() for line in output.split("\n")]


def read_mentions(page: Page, sources: Sources) -> list[Finding]:
    """One for each place that a line points at, unless the line or its heading is a warning, a pass or the like."""
    pointers = {index: found for index, line in enumerate(page.lines) if (found := _pointer(page, line, sources))}
    places: dict[tuple[str, int], int] = {}
    for index in _outermost(page.lines, _not_calm(page.lines, pointers)):
        places.setdefault(pointers[index][:2], index)
    starts = set(places.values())
    return [
        Finding(MENTION, path, "", _with_context(page.lines, index, starts), line=number, task=page.task)
        for (path, number), index in places.items()
    ]


def _not_calm(lines: Sequence[str], pointers: Mapping[int, _Pointer]) -> set[int]:
    """A line's first word of a level speaks for it. With none, that of the line that it is listed under does."""
    headings: list[tuple[float, bool]] = []  # how far each is indented, and whether it is calm
    kept = set()
    for index, line in enumerate(lines if pointers else ()):
        if not line:
            continue
        # Under a line that ends in a colon, a list need not be indented.
        depth = _depth(line) - (0.5 if line.endswith(":") else 0)
        while headings and headings[-1][0] >= depth:
            headings.pop()
        is_frame = _FRAME.match(line) or _PYTHON_FRAME.match(line)  # its function's name is no level
        level = None if is_frame else _LEVEL.search(pointers[index][2] if index in pointers else line)
        calm = not level["complains"] if level else bool(headings) and headings[-1][1]
        headings.append((depth, calm))
        if index in pointers and not calm and not _RELAYED.match(line):
            kept.add(index)
    return kept


def _outermost(lines: Sequence[str], pointing: set[int]) -> Iterator[int]:
    """Of a stack trace only one frame counts: the inner ones change with any code that an old failure runs through."""

    def kind(index: int) -> object:
        if _FRAME.match(lines[index]):
            return "innermost first"
        return "outermost first" if traced[index] else index

    traced, inside = [], False
    for line in lines if pointing else ():
        inside = bool(_PYTHON_FRAME.match(line)) or (inside and line.startswith("  "))
        traced.append(inside)
    for order, indexes in groupby(range(len(traced)), kind):
        if frames := [index for index in indexes if index in pointing]:
            yield frames[-1] if order == "innermost first" else frames[0]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _pointer(page: Page, line: str, sources: Sources) -> _Pointer | None:
    """The first file and line of the project's that it names."""
    line = page.rootless(line)
    for pattern in _POINTERS:
        for match in pattern.finditer(line):
            if sources.has(page.task, path := page.relative(match["path"].rstrip("."))):
                return path, int(match["line"]), f"{line[: match.start()]} {line[match.end() :]}"
    return None


def _with_context(lines: Sequence[str], index: int, others: Container[int]) -> str:
    """A line, with the heading that it is indented under and the lines that are indented under it."""
    start, end, depth = index, index + 1, _depth(lines[index])
    for at in range(index - 1, max(index - 12, -1), -1):
        if at in others:
            break
        if lines[at] and _depth(lines[at]) < _depth(lines[start]):
            start = at
    while end < min(index + 6, len(lines)) and _depth(lines[end]) > depth and end not in others:
        end += 1
    return excerpt(lines[start:end])


def complaints(lines: Sequence[str]) -> list[Finding]:
    """The lines of a log that complain, each with the two after it."""
    shown: list[Finding] = []
    end = 0
    for index, line in enumerate(lines):
        if index >= end and len(shown) < _MOST_SHOWN and complains(line):
            end = index + 3
            shown.append(Finding(MENTION, "", "", excerpt(list(filter(says_something, lines[index:end])))))
    return shown
