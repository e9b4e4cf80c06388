"""Readers for TAP and for the reporters of JavaScript's test runners."""

import re

from .model import BREADCRUMB, BULLET, MOCHA, NOT_RUN, SPEC, TAP
from .page import MAX_MESSAGE, Page, excerpt
from .paths import looks_like_file

_POINT = re.compile(r"( *+)(?:(not )?ok \d++(?: -)? ?|(# Subtest: ))(.*)")
_POINT_END = re.compile(r" *+(?:(?:not )?ok \d|# Subtest: |1\.\.\d)")
_EXCUSED = re.compile(r"# (?:TODO|SKIP)", re.IGNORECASE)
_TAP_TIME = re.compile(r" (?:# time=|in )[\d.]++m?s$")
_FIELD = re.compile(r" ++(location|failureType|exitCode): '?([^':]*+)")
_INTERNAL_FRAME = re.compile(r"[( ]node:")

_SPEC_LIST = re.compile(r"✖ failing tests:$")
_SPEC_CASE = re.compile(r"test at ([^:]++):\d++:\d++$")
_SPEC_END = re.compile(r"[^\s]")
_SPEC_TIME = re.compile(r" \([\d.]++ms\)$")

_CRUMB = re.compile(r" FAIL  (.+)")
_CRUMB_END = re.compile(r"⎯| FAIL  ")
_CRUMB_PROJECT = re.compile(r"^(?:\|[^|]++\| | \S++  )")
_CRUMB_TOTALS = re.compile(r" ++(Test Files|Tests)  (.+) \((\d++)\)$")
_COUNT = re.compile(r"(?<!\d)(\d++) ([a-z]++)")

_SUITE = re.compile(r" ?(FAIL|PASS) ++(.+)")
_SUITE_COST = re.compile(r" \(\d[^()]*+\)$")
_BULLET = re.compile(r"  ● (.+)")
_BULLET_END = re.compile(r"  ● |[^\s]| (?:FAIL|PASS) ")
_BULLET_TOTALS = re.compile(r"Tests: ++(\d++) failed")
_BAILED = re.compile(r"Test Suites: (?!.*skipped).* \d++ of \d++ total")

_FAILING = re.compile(r"  (\d++) failing$")
_NUMBERED = re.compile(r"  \d++\) (.+)")
_NUMBERED_END = re.compile(r"  \d++\) |  \d++ (?:passing|failing)|> \S|npm (?:error|ERR!) ")
_HOOK = re.compile(r'"(?:before|after) (?:all|each)" hook')
_NOT_LOADED = re.compile(r" Exception during run: ")
_OWN_FRAME = re.compile(r" ++at (?!.*node_modules)(?:[^(]*+\()?(?:file://)?([^:]++):\d++:\d++\)?$")

_SOURCE = re.compile(r" ++\d++ ?\|")
_POINTER = re.compile(r" ++\| *+\^")

_Failure = tuple[str, str, list[str]]  # path, id, text


def read_tap(page: Page) -> None:
    """`not ok 1 - name`, nested by indentation, each with an optional block of fields."""
    parents: list[tuple[int, str]] = []
    for index, point in page.matches(_POINT):
        depth, name = len(point[1]), _TAP_TIME.sub("", point[4])
        while parents and parents[-1][0] >= depth:
            parents.pop()
        if point[3]:
            parents.append((depth, name[:MAX_MESSAGE]))
        if not point[2] or _EXCUSED.search(name):
            continue
        end = index + 1
        while page.line(end).startswith((" ", "#")) or (end < len(page.lines) and not page.lines[end]):
            if _POINT_END.match(page.lines[end]):
                break
            end += 1
        text = _without_noise(page.lines[index:end])
        fields = {field[1]: field[2] for line in reversed(text) if (field := _FIELD.match(line))}
        cause, path = fields.get("failureType"), fields.get("location", "")
        page.complete &= cause not in ("hookFailed", "cancelledByParent")
        if "exitCode" in fields:  # the point stands for a whole file
            page.add(TAP, path or name, NOT_RUN, text)
        elif cause != "subtestsFailed":
            suites = [title for _, title in parents[-8:] if not title.startswith("/")]
            page.add(TAP, path, " > ".join([*suites, name]), text)
        page.erase(index + 1, end)


def read_spec(page: Page) -> None:
    """`test at path:1:2`, then `✖ name (1ms)`, in the list that ends a run."""
    if not page.has(_SPEC_LIST):
        return
    for index, case in page.matches(_SPEC_CASE):
        if not page.line(index + 1).startswith("✖ "):
            continue
        end = page.until(_SPEC_END, index + 2)
        name, text = _SPEC_TIME.sub("", page.lines[index + 1][2:]), _without_noise(page.lines[index:end])
        page.complete &= not any("did not finish before its parent" in line for line in text)
        if not _EXCUSED.search(name):
            page.add(SPEC, case[1], NOT_RUN if name.endswith(page.relative(case[1])) else name, text)
        page.erase(index, end)


def read_breadcrumbs(page: Page) -> None:
    """` FAIL  path > suite > test`. Tests that fail in the same way are listed above one shared error."""
    failures: list[_Failure] = []
    group: list[str] = []
    suites = False
    for index, line in enumerate(page.lines):
        if line.startswith("⎯") and " Failed " in line:
            suites = " Failed Suites " in line
        crumb = _CRUMB.match(line)
        if not crumb or not (" > " in line or line.endswith(" ]")):
            continue
        group.append(crumb[1])
        if _CRUMB.match(page.line(index + 1)):
            continue
        end = page.until(_CRUMB_END, index + 1)
        error = excerpt(_without_noise(page.lines[index + 1 : end]))
        for title in group:
            path, _, name = _CRUMB_PROJECT.sub("", title).partition(" > ")
            name = f"{name} {NOT_RUN}".lstrip() if suites or not name else name
            failures.append((path.partition(" [ ")[0], name, [f" FAIL  {title}", error]))
        page.erase(index + 1 - len(group), end)
        group = []
    failed = 0
    for _, totals in page.matches(_CRUMB_TOTALS):
        counts = {word: int(count) for count, word in _COUNT.findall(totals[2])}
        page.complete &= sum(counts.values()) >= int(totals[3])  # a run that bails leaves some uncounted
        failed += counts.get("failed", 0) if totals[1] == "Tests" else 0
    _add_counted(page, BREADCRUMB, failures, failed)


def read_bullets(page: Page) -> None:
    """`FAIL path`, then `  ● suite > test` for each failure."""
    failures: list[_Failure] = []
    path, repeating = "", False
    for index, line in enumerate(page.lines):
        if line == "Summary of all failing tests" or line.startswith("Test Suites: "):
            path, repeating = "", line.startswith("Summary")
        elif suite := _SUITE.match(line):
            named = _SUITE_COST.sub("", suite[2])
            path = named if suite[1] == "FAIL" and looks_like_file(named) else ""
        elif path and (bullet := _BULLET.match(line)):
            end = page.until(_BULLET_END, index + 1)
            if bullet[1] != "Console" and not repeating:
                name = NOT_RUN if bullet[1] == "Test suite failed to run" else bullet[1]
                failures.append((path, name, [f"FAIL {path}", *_without_noise(page.lines[index:end])]))
            page.erase(index, end)
    page.complete &= not page.has(_BAILED)
    _add_counted(page, BULLET, failures, sum(int(totals[1]) for _, totals in page.matches(_BULLET_TOTALS)))


def read_numbered_failures(page: Page) -> None:
    """`  2 failing`, then for each `  1) suite`, the rest of its title up to a colon, and its error."""
    for index, totals in page.matches(_FAILING):
        start = page.until(_NUMBERED_END, index + 1)
        for _ in range(int(totals[1][:6])):
            if not (first := _NUMBERED.match(page.line(start))):
                break
            end = page.until(_NUMBERED_END, start + 1)
            lines = _without_noise(page.lines[start:end])
            title = [first[1], *lines[1 : next((at for at, line in enumerate(lines) if line.endswith(":")), 0) + 1]]
            name = " > ".join(map(str.strip, title)).removesuffix(":")
            frames = [at for at, line in enumerate(lines) if line.lstrip().startswith("at ")]
            path = next((frame[1] for line in reversed(lines) if (frame := _OWN_FRAME.match(line))), "")
            message = f"{name[: hook.end()]} {NOT_RUN}" if (hook := _HOOK.search(name)) else name
            page.add(MOCHA, path, message, list(filter(None, lines[: frames[-1] + 1] if frames else lines)))
            page.erase(start, end)
            start = end
    for index, _ in page.matches(_NOT_LOADED):
        page.add(MOCHA, "", NOT_RUN, _without_noise(page.lines[index : index + 12]), once=True)


def _add_counted(page: Page, shape: str, failures: list[_Failure], failed: int) -> None:
    """A title is repeated for each error of one test. Repeats are tests of their own only if the totals agree."""
    for path, name, text in failures:
        page.add(shape, path, name, text, once=None if len(failures) == failed else True)


def _without_noise(lines: list[str]) -> list[str]:
    """Drop the runtime's own frames, and the source around the failing line, which shows other tests."""
    return [
        line
        for line, below in zip(lines, [*lines[1:], ""], strict=False)
        if not _INTERNAL_FRAME.search(line) and (not _SOURCE.match(line) or _POINTER.match(below))
    ]
