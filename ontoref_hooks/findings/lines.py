"""Readers for findings that start on one line: `path:line: message` and its relatives."""

import re
from itertools import pairwise

from .model import COMPILED, MATCH, WARNING, is_test
from .page import Page
from .paths import looks_like_file

_COLONS = re.compile(r"(?:vet: )?(?P<path>[^:]++)(?::cell \d++)?:(?P<place>\d++(?::\d++){0,3}):(?P<message>.*)")
_DASH = re.compile(r" *+(?P<path>[^:]++):(?P<place>\d++:\d++) -(?P<message> (?:error|warning|information)\b.*)")
_PARENTHESES = re.compile(r"(?P<path>[^:]+?)\((?P<place>\d++(?:,\d++){1,3})\):(?P<message> (?:error|warning)\b.*)")
_FORMS = (("dash", _DASH), ("colons", _COLONS), ("parentheses", _PARENTHESES))

_ADVICE = re.compile(
    r"\[?(?:\w*warning|warn|note|info|information|help|hint|remark|debug|trace)\b[\]: ]|required (?:from|by) ", re.I
)
_WARNING = re.compile(r"\[?warn(?:ing)?[\]: ]", re.I)
# Stack frames, passed tests and `path:1:2 level`, from tools that no reader knows.
_NO_COMPLAINT = re.compile(r" ?in [`'<]| in \w++$|\w++:(?:PASS|IGNORE)\b|\d++ ++\W?(?i:error|warn|info|note)")
_FAILS_AT_ANY_LEVEL = re.compile(r"\[SC\d+\]$")
# A finding about several files is pinned on whichever the tool saw last.
_WANDERS = re.compile(r"R0801|R0401")
_CODE = re.compile(r"(?:[A-Z]{1,6}\d{2,5}(:?)|invalid-syntax:|SyntaxError:) ")
_RULE = re.compile(r"(?:^| )\[[a-z][a-z-]*+\]$|^error [\w-]++\([\w/-]++\): ")
_ERROR = re.compile(r"(?:fatal )?error\b", re.I)
_CARET = re.compile(r" ++\^~*+$")
_MAX_WRAPPED = 30

_LISTED = re.compile(
    r"[Ww]ould reformat:? (?P<would>.+)|\[warn\] (?P<warn>.+)|Diff in (?P<diff>[^:]+?)(?::| at line )\d++:$"
    r"|ERROR: (?P<imports>.+?) Imports are incorrectly sorted"
)
_UNPARSED = re.compile(r"(?:error: cannot (?:format|parse):?|error: Failed to parse|\[error\]) ([^:]++):")
_GO_FILE = re.compile(r"[^\s:]+\.go")
_NUMBERED = re.compile(r"(\d{1,9}):(?!\d| \S)(.*)")  # neither a time nor a numbered list


def read_located(page: Page) -> None:
    """`path:1:2: message`, `path:1:2 - error: message` and `path(1,2): error message`."""
    tested = any(is_test(found.shape) for found in page.findings)
    starts = [(index, *located) for index, line in enumerate(page.lines) if (located := _locate(line))]
    ends = [index for index, _, _ in starts[1:]] + [len(page.lines)]
    for (start, form, match), limit in zip(starts, ends, strict=False):
        end = _unwrap(page, start, limit) if match["message"].startswith(" error:") else start + 1
        message = " ".join([match["message"], *page.lines[start + 1 : end]]).replace(" [*] ", " ")
        shape = _shape(form, match["place"], message)
        # Beside a test run, a bare `path:line:` is more likely a test's log than a search.
        if shape is None or (shape == MATCH and tested):
            continue
        while shape != MATCH and end < limit and page.lines[end][:1].isspace():
            end += 1
        message = message if shape == MATCH else message.partition(" help: ")[0]
        page.diagnose(shape, match["path"], match["place"], message, page.lines[start:end])
        page.erase(start, end)


def _locate(line: str) -> tuple[str, re.Match[str]] | None:
    if ":" in line:
        for form, pattern in _FORMS:
            if (match := pattern.match(line)) and looks_like_file(match["path"]):
                return form, match
    return None


def _unwrap(page: Page, start: int, limit: int) -> int:
    """Where a wrapped message ends. The breaks move with the length of the path and of the line number."""
    end = start + 1
    while not _RULE.search(page.lines[end - 1]):
        if end >= min(limit, start + _MAX_WRAPPED) or not page.lines[end][:2].strip():
            return end if _CARET.match(page.line(end + 1)) else start + 1
        end += 1
    return end


def _shape(form: str, place: str, message: str) -> str | None:
    """The shape of a located message, or None if it is neither an error nor a warning."""
    if not message or _NO_COMPLAINT.match(message):
        return None
    if not message.startswith(" "):
        return MATCH
    if message.startswith("  "):
        return None if ":" in place else MATCH  # with a column, it continues a compiler's note
    message = message[1:]
    if _FAILS_AT_ANY_LEVEL.search(message):
        return f"{form} level"
    if _WARNING.match(message):
        return ("colons rule" if form == "colons" else form) + WARNING
    if _ADVICE.match(message) or _WANDERS.match(message):
        return None
    if form != "colons":
        return form
    if code := _CODE.match(message):
        return "colons code:" if code[1] else "colons code"
    if _ERROR.match(message):
        return "colons rule" if _RULE.search(message) else COMPILED
    # Free text at a column comes from a compiler, or from a tool that may stop as one does.
    return COMPILED if ":" in place else MATCH


def read_file_lists(page: Page) -> None:
    """The files that a formatter would change."""
    for index, match in page.matches(_LISTED):
        kind = match.lastgroup or ""
        if looks_like_file(match[kind]):
            page.add(f"list {kind}", match[kind], "is not formatted", [page.lines[index]], once=True)
    if page.has(_UNPARSED):
        page.complete = False
    # Bare names could as well be the files that a script has got through, so only gofmt's are read.
    printed = [line for line in page.lines if line]
    if not page.findings and all(_GO_FILE.fullmatch(line) for line in printed):
        for line in printed:
            page.add("list", line, "is not formatted", [line], once=True)


def read_numbered(page: Page) -> None:
    """`12:text`, from a search of one file. A search goes forward, which a log's prefixes need not."""
    matches = [match for _, match in page.matches(_NUMBERED)]
    if not page.findings and all(int(one[1]) < int(two[1]) for one, two in pairwise(matches)):
        for match in matches:
            page.diagnose(MATCH, "", match[1], match[2], [match[0]])
