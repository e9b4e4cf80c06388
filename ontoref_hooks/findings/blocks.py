"""Readers for diagnostics whose place and message are on different lines."""

import re

from .model import COMPILED, WARNING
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

_BOXED = re.compile(r" ++(?:,-|╭─)\[([^:\]]++):(\d++:\d++)\]$")
_MARKED = re.compile(r"  ([x\xd7✖!⚠i\u2139]) (.+)")
_BOX_END = re.compile(r"$|  [x\xd7✖!⚠] ")
_NAMED_RULE = re.compile(r"[\w@/-]++\([\w/-]++\): ")

_RULED = re.compile(r"(\S[^:━]*?)(?::(\d++:\d++))? ([a-z][\w/]*+) (?: FIXABLE  )?━++$")
_AROUND = re.compile(r" ++[\d ]++│|.*│ *+[-+ ]*+$")
_RULED_END = re.compile(r"\S")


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
    path = ""
    rows = list(page.matches(_ROW))
    for index, row in rows:
        above = page.line(index - 1)
        if above[:1].strip() and looks_like_file(above) and not page.line(index - 2).startswith(" "):
            path = above
        if path and not row[3].startswith("File ignored"):
            shape = "table" if row[2] in ("error", "✖") else "table" + WARNING
            page.diagnose(shape, path, row[1], row[3], [path, row[0]])
    for index, _ in rows if path else ():
        page.erase(index, index + 1)


def read_boxes(page: Page) -> None:
    """`  x rule: message`, then a snippet in a box that starts `,-[path:1:2]`."""
    for index, box in page.matches(_BOXED):
        above = range(index - 1, max(index - 1 - _MAX_HEADING, -1), -1)
        if heading := next(((at, mark) for at in above if (mark := _MARKED.match(page.lines[at]))), None):
            (start, mark), end = heading, page.until(_BOX_END, index + 1)
            # Only the parser names no rule. The rest are worded as on the single line that an agent is given.
            shape = "colons rule" if _NAMED_RULE.match(mark[2]) else COMPILED
            message = f"{'warning' if mark[1] in '!⚠' else 'error'} {mark[2]}"
            _diagnose_marked(page, shape, mark[1], box[1], box[2], message, page.lines[start:end])
            page.erase(start, end)


def read_ruled(page: Page) -> None:
    """`path:1:2 category ━━━`, then a mark and the message, a snippet and advice."""
    for start, heading in page.matches(_RULED):
        path, place, category = heading.groups("")
        if looks_like_file(path) and (mark := _MARKED.match(page.line(start + 2))):
            end = page.until(_RULED_END, start + 1)
            message = f"{'parse error' if category == 'parse' else category}: {mark[2]}"
            # The lines around the one that is pointed at may hold other findings.
            text = [line for line in page.lines[start + 1 : end] if line and (not place or not _AROUND.match(line))]
            _diagnose_marked(page, "ruled", mark[1], path, place, message, [heading[0].rstrip("━ "), *text])
            page.erase(start, end)


def _diagnose_marked(page: Page, shape: str, mark: str, path: str, place: str, message: str, text: list[str]) -> None:
    if mark not in "i\u2139":
        page.diagnose(shape + WARNING if mark in "!⚠" else shape, path, place, message, text)
