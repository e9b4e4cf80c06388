"""Readers for diagnostics whose place and message are on different lines."""

import re

from .model import COMPILED
from .page import Page
from .paths import looks_like_file

_ARROW = re.compile(r" *+--> ([^:]++)(?::cell \d++)?:(\d++:\d++)$")
_ARROW_END = re.compile(r"$|(?:error|warning)[:\[]")
_HEADING = re.compile(
    r"(?P<advice>(?i:warning|note|help|info)\b)|(?P<format>unformatted: )"
    r"|(?P<compiled>error(?:\[E\d+\])?: )|(?P<rule>error\[[\w-]++\]: )|(?P<code>[A-Z]{1,6}\d{2,5} |[\w-]++: )"
)
_MAX_HEADING = 5

_IN_FILE = re.compile(r"In (.+) line (\d++):$")
_BLANK = re.compile(r"$|In .+ line \d++:$")
_CARET = re.compile(r"(\s*+)\^-*+\^? (SC\d++)(?: \(\w++\))?: (.*)")

_ROW = re.compile(r" ++(\d++:\d++) ++(error|warning|✖|⚠) ++(.*)")
_WARNINGS_FAIL = re.compile(r".*?(?:too many warnings|Max warnings exceeded)")


def read_arrows(page: Page) -> None:
    """A heading, then ` --> path:1:2`, then a snippet and help."""
    starts = []
    for index, arrow in page.matches(_ARROW):
        above = range(index - 1, max(index - 1 - _MAX_HEADING, -1), -1)
        start = next((line for line in above if not page.lines[line].startswith(" ")), index)
        heading = _HEADING.match(page.lines[start])
        # A note has an arrow of its own, but belongs to the diagnostic above it.
        if heading and not page.lines[start].startswith(("note", "help", "info")):
            starts.append((start, heading.lastgroup, arrow))
    limits = [start for start, _, _ in starts[1:]] + [len(page.lines)]
    for (start, kind, arrow), limit in zip(starts, limits, strict=False):
        end = start + 1
        while end < limit and not _ARROW_END.match(page.lines[end]):
            end += 1
        if kind != "advice" and page.lines[start]:
            shape = COMPILED if kind == "compiled" else f"arrow {kind}"
            message = page.lines[start].replace(" [*] ", " ")
            page.diagnose(shape, arrow[1], arrow[2], message, page.lines[start:end])
        page.erase(start, end)


def read_carets(page: Page) -> None:
    """`In path line 1:`, the line, then a caret and a message for each finding on it. Every level fails."""
    for start, heading in page.matches(_IN_FILE):
        end = page.until(_BLANK, start + 1 if page.line(start + 1) else start + 2)
        for line in page.lines[start + 2 : end]:
            if caret := _CARET.match(line):
                text = [heading[0], page.lines[start + 1], line]
                page.diagnose("caret", heading[1], f"{heading[2]}:{len(caret[1])}", f"{caret[2]} {caret[3]}", text)
        page.erase(start, end)


def read_tables(page: Page) -> None:
    """A path on a line of its own, then a row `1:2  error  message  rule` for each finding."""
    warnings_fail = page.has(_WARNINGS_FAIL)
    path = ""
    for index, row in page.matches(_ROW):
        above = page.line(index - 1)
        if above[:1].strip() and looks_like_file(above) and not page.line(index - 2).startswith(" "):
            path = above
        failing = row[2] in ("error", "✖")
        if path and (failing or warnings_fail):
            page.diagnose("table" if failing else "table warning", path, row[1], row[3], [path, row[0]])
