"""Readers for the failed tests of `node --test`, vitest, jest and mocha, and of any tool that prints TAP."""

import re
from itertools import pairwise

from .model import BREADCRUMB, BULLET, MOCHA, NOT_RUN, SPEC, TAP
from .page import MAX_MESSAGE, Page, excerpt
from .paths import looks_like_file

# TAP
_POINT = re.compile(r"(?P<indent> *+)(?:(?P<failed>not )?ok \d++(?: -)? ?|(?P<subtest># Subtest: ))(?P<name>.*)")
_POINT_END = re.compile(r" *+(?:(?:not )?ok \d|# Subtest: |1\.\.\d)")
_TODO_OR_SKIP = re.compile(r"# (?:TODO|SKIP)", re.IGNORECASE)
_TAP_TIME = re.compile(r" (?:# time=|in )[\d.]++m?s$")
_FIELD = re.compile(r" ++(location|failureType|exitCode): '?([^':]*+)")
_INTERNAL_FRAME = re.compile(r"[( ]node:")
_MAX_SUITE_DEPTH = 8  # only the innermost suites are part of a test's id

# node --test
_SPEC_LIST = re.compile(r"✖ failing tests:$")
_SPEC_CASE = re.compile(r"test at ([^:]++):\d++:\d++$")
_SPEC_END = re.compile(r"[^\s]")
_SPEC_TIME = re.compile(r" \([\d.]++ms\)$")

# vitest
_CRUMB = re.compile(r" FAIL  (.+)")
_CRUMB_END = re.compile(r"⎯| FAIL  ")
_CRUMB_PROJECT = re.compile(r"^(?:\|[^|]++\| | \S++  )")
_CRUMB_TOTALS = re.compile(r" ++(Test Files|Tests)  (.+) \((\d++)\)$")
_COUNT = re.compile(r"(?<!\d)(\d++) ([a-z]++)")

# jest
_SUITE = re.compile(r" ?(FAIL|PASS) ++(.+)")
_SUITE_COST = re.compile(r" \(\d[^()]*+\)$")
_BULLET = re.compile(r"  ● (.+)")
_BULLET_END = re.compile(r"  ● |[^\s]| (?:FAIL|PASS) ")
_BULLET_TOTALS = re.compile(r"Tests: ++(\d++) failed")
_BAILED = re.compile(r"Test Suites: (?!.*skipped).* \d++ of \d++ total")

# mocha
_FAILING = re.compile(r"  (\d{1,6}+)\d*+ failing$")  # six digits bound the work
_NUMBERED = re.compile(r"  \d++\) (.+)")
_NUMBERED_END = re.compile(r"  \d++\) |  \d++ (?:passing|failing)|> \S|npm (?:error|ERR!) ")
_HOOK = re.compile(r'"(?:before|after) (?:all|each)" hook')
_NOT_LOADED = re.compile(r" Exception during run: ")
_LOAD_ERROR_LINES = 12
_OWN_FRAME = re.compile(r" ++at (?!.*node_modules)(?:[^(]*+\()?(?:file://)?([^:]++):\d++:\d++\)?$")

# A snippet of source, and the caret under its failing line.
_SOURCE = re.compile(r" ++\d++ ?\|")
_POINTER = re.compile(r" ++\| *+\^")

_Failure = tuple[str, str, list[str]]  # a path, a test's id, and the text


def read_tap(page: Page) -> None:
    """Read `not ok 1 - name`, nested by indentation, each with an optional block of fields."""
    parents: list[tuple[int, str]] = []  # the indentation and the name of each open suite
    for index, point in page.matches(_POINT):
        indent = len(point["indent"])
        name = _TAP_TIME.sub("", point["name"])
        while parents and parents[-1][0] >= indent:
            parents.pop()
        if point["subtest"]:
            parents.append((indent, name[:MAX_MESSAGE]))
        if not point["failed"] or _TODO_OR_SKIP.search(name):
            continue
        end = _end_of_tap_point(page, index)
        suites = [title for _, title in parents[-_MAX_SUITE_DEPTH:] if not title.startswith("/")]
        _add_tap_failure(page, suites, name, _without_noise(page.lines[index:end]))
        page.erase(index + 1, end)


def _end_of_tap_point(page: Page, start: int) -> int:
    for index in range(start + 1, len(page.lines)):
        line = page.lines[index]
        continues = not line or line.startswith((" ", "#"))
        if not continues or _POINT_END.match(line):
            return index
    return len(page.lines)


def _add_tap_failure(page: Page, suites: list[str], name: str, text: list[str]) -> None:
    fields: dict[str, str] = {}
    for line in text:
        if field := _FIELD.match(line):
            fields.setdefault(field[1], field[2])
    failure_type = fields.get("failureType")
    path = fields.get("location", "")
    if failure_type in ("hookFailed", "cancelledByParent"):
        page.complete = False
    if "exitCode" in fields:  # the point stands for a whole file
        page.add(TAP, path or name, NOT_RUN, text)
    elif failure_type != "subtestsFailed":
        page.add(TAP, path, " > ".join([*suites, name]), text)


def read_spec(page: Page) -> None:
    """Read `test at path:1:2`, then `✖ name (1ms)`, in the list that ends a run of `node --test`."""
    if not page.has(_SPEC_LIST):
        return
    for index, case in page.matches(_SPEC_CASE):
        title = page.line(index + 1)
        if not title.startswith("✖ "):
            continue
        path = case[1]
        name = _SPEC_TIME.sub("", title.removeprefix("✖ "))
        end = page.next_match(_SPEC_END, index + 2)
        text = _without_noise(page.lines[index:end])
        page.erase(index, end)
        if any("did not finish before its parent" in line for line in text):
            page.complete = False
        if _TODO_OR_SKIP.search(name):
            continue
        if name.endswith(page.relative(path)):  # the test stands for a whole file
            name = NOT_RUN
        page.add(SPEC, path, name, text)


def read_breadcrumbs(page: Page) -> None:
    """Read vitest's ` FAIL  path > suite > test`. Tests that fail in the same way are listed above one shared error."""
    failures: list[_Failure] = []
    titles: list[str] = []  # those that share the next error
    in_failed_suites = False
    for index, line in enumerate(page.lines):
        if line.startswith("⎯") and " Failed " in line:
            in_failed_suites = " Failed Suites " in line
        crumb = _CRUMB.match(line)
        names_a_test_or_file = " > " in line or line.endswith(" ]")  # a file is given as `path [ path ]`
        if not crumb or not names_a_test_or_file:
            continue
        titles.append(crumb[1])
        if _CRUMB.match(page.line(index + 1)):
            continue
        end = page.next_match(_CRUMB_END, index + 1)
        error = excerpt(_without_noise(page.lines[index + 1 : end]))
        failures += [_breadcrumb_failure(title, error, in_failed_suites) for title in titles]
        page.erase(index + 1 - len(titles), end)
        titles = []
    _add_failures(page, BREADCRUMB, failures, _read_breadcrumb_totals(page))


def _breadcrumb_failure(title: str, error: str, is_suite: bool) -> _Failure:
    path, _, name = _CRUMB_PROJECT.sub("", title).partition(" > ")
    if is_suite or not name:
        name = f"{name} {NOT_RUN}".lstrip()
    return path.partition(" [ ")[0], name, [f" FAIL  {title}", error]


def _read_breadcrumb_totals(page: Page) -> int:
    """Return how many tests vitest says have failed."""
    failed = 0
    for _, totals in page.matches(_CRUMB_TOTALS):
        label, breakdown, total = totals.groups()
        counts = {word: int(count) for count, word in _COUNT.findall(breakdown)}
        if sum(counts.values()) < int(total):  # a run that bails out leaves some uncounted
            page.complete = False
        if label == "Tests":
            failed += counts.get("failed", 0)
    return failed


def read_bullets(page: Page) -> None:
    """Read jest's `FAIL path`, then `  ● suite > test` for each failure."""
    failures: list[_Failure] = []
    path = ""  # of the failed file that is being read
    in_summary = False  # which repeats every failure
    for index, line in enumerate(page.lines):
        if line == "Summary of all failing tests" or line.startswith("Test Suites: "):
            path = ""
            in_summary = line.startswith("Summary")
        elif suite := _SUITE.match(line):
            path = _SUITE_COST.sub("", suite[2])
            if suite[1] != "FAIL" or not looks_like_file(path):
                path = ""
        elif path and (bullet := _BULLET.match(line)):
            end = page.next_match(_BULLET_END, index + 1)
            name = bullet[1]
            if name == "Test suite failed to run":
                name = NOT_RUN
            if name != "Console" and not in_summary:
                failures.append((path, name, [f"FAIL {path}", *_without_noise(page.lines[index:end])]))
            page.erase(index, end)
    if page.has(_BAILED):
        page.complete = False
    failed = sum(int(totals[1]) for _, totals in page.matches(_BULLET_TOTALS))
    _add_failures(page, BULLET, failures, failed)


def read_mocha(page: Page) -> None:
    """Read `  2 failing`, then for each failure `  1) suite`, the rest of its title up to a colon, and its error."""
    for index, totals in page.matches(_FAILING):
        start = page.next_match(_NUMBERED_END, index + 1)
        for _ in range(int(totals[1])):
            heading = _NUMBERED.match(page.line(start))
            if not heading:
                break
            end = page.next_match(_NUMBERED_END, start + 1)
            _add_mocha_failure(page, heading[1], _without_noise(page.lines[start:end]))
            page.erase(start, end)
            start = end
    for index, _ in page.matches(_NOT_LOADED):
        page.add(MOCHA, "", NOT_RUN, _without_noise(page.lines[index : index + _LOAD_ERROR_LINES]), once=True)


def _add_mocha_failure(page: Page, suite: str, lines: list[str]) -> None:
    title_end = next((index for index, line in enumerate(lines) if line.endswith(":")), 0)
    title = [suite, *lines[1 : title_end + 1]]
    name = " > ".join(part.strip() for part in title).removesuffix(":")
    if hook := _HOOK.search(name):
        name = f"{name[: hook.end()]} {NOT_RUN}"

    path = ""  # of the outermost frame in the project's own code
    end = len(lines)  # what follows the stack trace belongs to something else
    for index, line in enumerate(lines):
        if line.lstrip().startswith("at "):
            end = index + 1
        if frame := _OWN_FRAME.match(line):
            path = frame[1]
    page.add(MOCHA, path, name, [line for line in lines[:end] if line])


def _add_failures(page: Page, shape: str, failures: list[_Failure], reported_total: int) -> None:
    """Record failures, of which several may have one title.

    Those are either tests with the same name, or several errors of one test. The runner's own total tells which.
    """
    for path, name, text in failures:
        if len(failures) == reported_total:
            page.add(shape, path, name, text)
        else:
            page.add(shape, path, name, text, once=True)


def _without_noise(lines: list[str]) -> list[str]:
    """Drop the runtime's own frames, and the source around the failing line, which shows other tests."""
    kept = []
    for line, next_line in pairwise([*lines, ""]):
        is_surrounding_source = _SOURCE.match(line) and not _POINTER.match(next_line)
        if not is_surrounding_source and not _INTERNAL_FRAME.search(line):
            kept.append(line)
    return kept
