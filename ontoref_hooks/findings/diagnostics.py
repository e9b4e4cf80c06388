"""Readers for the diagnostics of linters, compilers, formatters and searches. Each reads one shape of output."""

import re
from itertools import pairwise

from .model import COMPILED, MATCH, WARNING, is_test
from .page import Page
from .paths import looks_like_file

# A diagnostic on one line.
_COLONS = re.compile(r"(?:vet: )?(?P<path>[^:]++)(?::cell \d++)?:(?P<place>\d++(?::\d++){0,3}):(?P<message>.*)")
_DASH = re.compile(r" *+(?P<path>[^:]++):(?P<place>\d++:\d++) -(?P<message> (?:error|warning|information)\b.*)")
_PARENTHESES = re.compile(r"(?P<path>[^:]+?)\((?P<place>\d++(?:,\d++){1,3})\):(?P<message> (?:error|warning)\b.*)")
_ONE_LINE_FORMS = (("dash", _DASH), ("colons", _COLONS), ("parentheses", _PARENTHESES))

_ADVICE = re.compile(
    r"\[?(?:\w*warning|warn|note|info|information|help|hint|remark|debug|trace)\b[\]: ]|required (?:from|by) ", re.I
)
_WARNING = re.compile(r"\[?warn(?:ing)?[\]: ]", re.I)
# Stack frames, passed tests and `path:1:2 level`, from tools that no reader knows.
_NO_COMPLAINT = re.compile(r" ?in [`'<]| in \w++$|\w++:(?:PASS|IGNORE)\b|\d++ ++\W?(?i:error|warn|info|note)")
_FAILS_AT_ANY_LEVEL = re.compile(r"\[SC\d+\]$")  # shellcheck fails for a note as for an error
# pylint reports duplicate code and import cycles in whichever file it saw last, so they move from run to run.
_ABOUT_SEVERAL_FILES = re.compile(r"R0801|R0401")
_RULE_CODE = re.compile(r"(?:[A-Z]{1,6}\d{2,5}(:?)|invalid-syntax:|SyntaxError:) ")
_RULE_NAME = re.compile(r"(?:^| )\[[a-z][a-z-]*+\]$|^error [\w-]++\([\w/-]++\): ")
_ERROR = re.compile(r"(?:fatal )?error\b", re.I)
_CARET = re.compile(r" ++\^~*+$")
_MAX_WRAPPED_LINES = 30

# Lists of files, and of a search's matches.
_NEEDS_FORMATTING = re.compile(
    r"[Ww]ould reformat:? (?P<would>.+)|\[warn\] (?P<warn>.+)|Diff in (?P<diff>[^:]+?)(?::| at line )\d++:$"
    r"|ERROR: (?P<imports>.+?) Imports are incorrectly sorted"
)
_FORMATTER_CANNOT_PARSE = re.compile(r"(?:error: cannot (?:format|parse):?|error: Failed to parse|\[error\]) ([^:]++):")
_GO_FILE = re.compile(r"[^\s:]+\.go")
_NUMBERED = re.compile(r"(\d{1,9}):(?!\d| \S)(.*)")  # neither a time nor a numbered list

# A diagnostic whose place and message are on different lines.
_ARROW = re.compile(r" *+--> ([^:]++)(?::cell \d++)?:(\d++:\d++)$")
_ARROW_END = re.compile(r"$|(?:error|warning)[:\[]")
_HEADING = re.compile(
    r"(?P<advice>(?i:warning|note|help|info)\b)|(?P<format>unformatted: )"
    r"|(?P<compiled>error(?:\[E\d+\])?: )|(?P<rule>error\[[\w-]++\]: )|(?P<code>[A-Z]{1,6}\d{2,5} |[\w-]++: )"
)
_MAX_HEADING_LINES = 5

_IN_FILE = re.compile(r"In (.+) line (\d++):$")
_IN_FILE_END = re.compile(r"$|In .+ line \d++:$")
_CARET_AND_MESSAGE = re.compile(r"(\s*+)\^-*+\^? (SC\d++)(?: \(\w++\))?: (.*)")

_TABLE_ROW = re.compile(r" ++(\d++:\d++) ++(error|warning|✖|⚠) ++(.*)")

_GROUP_HEADING = re.compile(r"([^:]++):$")
_GROUP_ROW = re.compile(r" ++(?:cell \d++: *+)?(\d++:\d++) ++((?:[A-Z]{1,6}\d{2,5}:?|[a-z][a-z\d-]*+(?::| \[\*\])) .*)")

_BOX_START = re.compile(r" ++(?:,-|╭─)\[([^:\]]++):(\d++:\d++)\]$")
_MARK_AND_MESSAGE = re.compile(r"  ([x\xd7✖!⚠i\u2139]) (.+)")
_BOX_END = re.compile(r"$|  [x\xd7✖!⚠] ")
_NAMED_RULE = re.compile(r"[\w@/-]++\([\w/-]++\): ")

_BIOME_HEADING = re.compile(r"(\S[^:━]*?)(?::(\d++:\d++))? ([a-z][\w/]*+) (?: FIXABLE  )?━++$")
_SURROUNDING_SOURCE = re.compile(r" ++[\d ]++│|.*│ *+[-+ ]*+$")
_BIOME_END = re.compile(r"\S")

_WARNING_MARKS = "!⚠"
_INFORMATION_MARKS = "i\u2139"


def read_located(page: Page) -> None:
    """Read `path:1:2: message`, `path:1:2 - error: message` and `path(1,2): error message`."""
    has_tests = any(is_test(finding.shape) for finding in page.findings)
    located = {}
    for index, line in enumerate(page.lines):
        if form_and_match := _match_location(line):
            located[index] = form_and_match

    for start, next_start in pairwise([*located, len(page.lines)]):
        form, match = located[start]
        end = start + 1
        if match["message"].startswith(" error:"):
            end = _end_of_wrapped_message(page, start, next_start)
        message = _without_fix_mark(" ".join([match["message"], *page.lines[start + 1 : end]]))
        shape = _located_shape(form, match["place"], message)
        # Beside a test run, a bare `path:line:` is more likely a test's log than a search.
        if shape is None or (shape == MATCH and has_tests):
            continue
        if shape != MATCH:
            message = message.partition(" help: ")[0]
            while end < next_start and page.lines[end][:1].isspace():
                end += 1
        page.add_diagnostic(shape, match["path"], match["place"], message, page.lines[start:end])
        page.erase(start, end)


def _match_location(line: str) -> tuple[str, re.Match[str]] | None:
    if ":" not in line:
        return None
    for form, pattern in _ONE_LINE_FORMS:
        match = pattern.match(line)
        if match and looks_like_file(match["path"]):
            return form, match
    return None


def _without_fix_mark(message: str) -> str:
    """Drop the mark by which ruff says that it could fix a finding."""
    return message.replace(" [*] ", " ")


def _end_of_wrapped_message(page: Page, start: int, limit: int) -> int:
    """Return where a message of `mypy --pretty` ends. Its line breaks move with the length of the path and number."""
    limit = min(limit, start + _MAX_WRAPPED_LINES)
    end = start + 1
    while not _RULE_NAME.search(page.lines[end - 1]):
        if end >= limit or not page.lines[end][:2].strip():
            # With no rule's name to end it, the lines are one message only if a snippet follows them.
            if _CARET.match(page.line(end + 1)):
                return end
            return start + 1
        end += 1
    return end


def _located_shape(form: str, place: str, message: str) -> str | None:
    """Return the shape of what follows `path:place:`, or None if it is no error, warning or match."""
    has_column = ":" in place
    if not message or _NO_COMPLAINT.match(message):
        return None
    if message.startswith("  ") and has_column:  # it continues a compiler's note
        return None
    if message.startswith("  ") or not message.startswith(" "):
        return MATCH
    message = message[1:]
    if _FAILS_AT_ANY_LEVEL.search(message):
        return f"{form} level"
    if _WARNING.match(message):
        if form == "colons":
            return "colons rule" + WARNING
        return form + WARNING
    if _ADVICE.match(message) or _ABOUT_SEVERAL_FILES.match(message):
        return None
    if form == "colons":
        return _colons_shape(message, has_column)
    return form


def _colons_shape(message: str, has_column: bool) -> str:
    """Tell apart the tools that print `path:1:2: message`, by how the message starts."""
    if code := _RULE_CODE.match(message):
        if code[1]:  # pylint puts a colon after the code, and flake8 and ruff do not
            return "colons code:"
        return "colons code"
    if _ERROR.match(message) and _RULE_NAME.search(message):
        return "colons rule"
    # Free text at a column comes from a compiler, or from a tool that may stop early as one does.
    if _ERROR.match(message) or has_column:
        return COMPILED
    return MATCH


def read_file_lists(page: Page) -> None:
    """Read the files that a formatter would change."""
    for index, match in page.matches(_NEEDS_FORMATTING):
        kind = match.lastgroup or ""
        if looks_like_file(match[kind]):
            page.add(f"list {kind}", match[kind], "is not formatted", [page.lines[index]], once=True)
    if page.has(_FORMATTER_CANNOT_PARSE):
        page.complete = False
    # Bare names could as well be the files that a script has got through, so only gofmt's are read.
    printed = [line for line in page.lines if line]
    if not page.findings and all(_GO_FILE.fullmatch(line) for line in printed):
        for line in printed:
            page.add("list", line, "is not formatted", [line], once=True)


def read_numbered(page: Page) -> None:
    """Read `12:text`, from a search of one file. A search's numbers go up, which a log's prefixes need not."""
    matches = [match for _, match in page.matches(_NUMBERED)]
    numbers_go_up = all(int(first[1]) < int(second[1]) for first, second in pairwise(matches))
    if page.findings or not numbers_go_up:
        return
    for match in matches:
        number, text = match.groups()
        page.add_diagnostic(MATCH, "", number, text, [match[0]])


def read_arrows(page: Page) -> None:
    """Read a heading, then ` --> path:1:2`, then a snippet and help, as rustc and ruff print them."""
    blocks = []
    for index, arrow in page.matches(_ARROW):
        start = next((above for above in _lines_above(index) if not page.lines[above].startswith(" ")), index)
        heading = _HEADING.match(page.lines[start])
        # A note has an arrow of its own, but belongs to the diagnostic above it.
        if heading and not page.lines[start].startswith(("note", "help", "info")):
            blocks.append((start, heading.lastgroup, arrow))

    next_starts = [start for start, _, _ in blocks[1:]] + [len(page.lines)]
    for (start, kind, arrow), next_start in zip(blocks, next_starts, strict=False):
        end = page.next_match(_ARROW_END, start + 1, next_start)
        if kind != "advice" and page.lines[start]:
            shape = f"arrow {kind}"
            if kind == "compiled":
                shape = COMPILED
            path, place = arrow.groups()
            page.add_diagnostic(shape, path, place, _without_fix_mark(page.lines[start]), page.lines[start:end])
        page.erase(start, end)


def _lines_above(index: int) -> range:
    """Return the indexes at which the heading for a line may stand, the nearest first."""
    return range(max(index - _MAX_HEADING_LINES, 0), index)[::-1]


def read_carets(page: Page) -> None:
    """Read shellcheck's `In path line 1:`, the line, and a caret and a message for each finding. Every level fails."""
    for start, heading in page.matches(_IN_FILE):
        path, line_number = heading.groups()
        source = page.line(start + 1)
        end = page.next_match(_IN_FILE_END, start + 1)
        if not source:  # the line that it shows is blank
            end = page.next_match(_IN_FILE_END, start + 2)
        for line in page.lines[start + 2 : end]:
            if caret := _CARET_AND_MESSAGE.match(line):
                indent, code, message = caret.groups()
                place = f"{line_number}:{len(indent)}"
                page.add_diagnostic("caret", path, place, f"{code} {message}", [heading[0], source, line])
        page.erase(start, end)


def read_tables(page: Page) -> None:
    """Read a path on a line of its own, then a row `1:2  error  message  rule` for each finding, as eslint prints."""
    path = ""
    rows = list(page.matches(_TABLE_ROW))
    for index, row in rows:
        above = page.line(index - 1)
        follows_a_path = above[:1].strip() and looks_like_file(above)
        # A message of several lines may end in a path too, but that comes right after an indented row.
        if follows_a_path and not page.line(index - 2).startswith(" "):
            path = above
        place, level, message = row.groups()
        if not path or message.startswith("File ignored"):
            continue
        shape = "table"
        if level in ("warning", "⚠"):
            shape += WARNING
        page.add_diagnostic(shape, path, place, message, [path, row[0]])
    if path:
        for index, _ in rows:
            page.erase(index, index + 1)


def read_groups(page: Page) -> None:
    """Read `path:`, then a row `1:2 CODE message` for each finding, as `ruff check --output-format grouped` prints."""
    for start, heading in page.matches(_GROUP_HEADING):
        path = heading[1]
        if not looks_like_file(path):
            continue
        end = start + 1
        while row := _GROUP_ROW.match(page.line(end)):
            place, message = row.groups()
            page.add_diagnostic("grouped", path, place, _without_fix_mark(message), [f"{path}:{place}: {message}"])
            end += 1
        if end > start + 1:
            page.erase(start, end)


def read_boxes(page: Page) -> None:
    """Read oxlint's `  x rule: message`, then a snippet in a box that starts with `,-[path:1:2]`."""
    for index, box in page.matches(_BOX_START):
        for start in _lines_above(index):
            if heading := _MARK_AND_MESSAGE.match(page.lines[start]):
                end = page.next_match(_BOX_END, index + 1)
                _add_box(page, heading, box, page.lines[start:end])
                page.erase(start, end)
                break


def _add_box(page: Page, heading: re.Match[str], box: re.Match[str], text: list[str]) -> None:
    """Record a boxed finding as oxlint words it on one line for an agent, so that both formats compare equal."""
    mark, message = heading.groups()
    path, place = box.groups()
    shape = "colons rule"
    if not _NAMED_RULE.match(message):  # only the parser names no rule
        shape = COMPILED
    if mark in _WARNING_MARKS:
        page.add_diagnostic(shape + WARNING, path, place, f"warning {message}", text)
    elif mark not in _INFORMATION_MARKS:
        page.add_diagnostic(shape, path, place, f"error {message}", text)


def read_ruled(page: Page) -> None:
    """Read biome's `path:1:2 category ━━━`, then a mark and the message, a snippet and advice."""
    for start, heading in page.matches(_BIOME_HEADING):
        path, place, category = heading.groups("")
        marked = _MARK_AND_MESSAGE.match(page.line(start + 2))
        if not marked or not looks_like_file(path):
            continue
        mark, message = marked.groups()
        if category == "parse":
            category = "parse error"
        end = page.next_match(_BIOME_END, start + 1)
        body = [line for line in page.lines[start + 1 : end] if line]
        if place:  # the source around the line that is pointed at may hold other findings
            body = [line for line in body if not _SURROUNDING_SOURCE.match(line)]
        text = [heading[0].rstrip("━ "), *body]
        if mark in _WARNING_MARKS:
            page.add_diagnostic("ruled" + WARNING, path, place, f"{category}: {message}", text)
        elif mark not in _INFORMATION_MARKS:
            page.add_diagnostic("ruled", path, place, f"{category}: {message}", text)
        page.erase(start, end)
