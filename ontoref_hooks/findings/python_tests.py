"""Readers for the failed tests of pytest and unittest."""

import re
from collections import defaultdict, deque

from .model import NOT_RUN, PYTEST, PYTEST_TITLE, UNITTEST
from .page import Page
from .paths import looks_like_file

_BANNER = re.compile(
    r"=++ (test session starts|FAILURES|ERRORS|PASSES|XFAILURES|XPASSES|warnings summary|short test summary info) =++$"
)
_TITLE = re.compile(r"_++ (?!(?:_ )*+_$)(.+) _++$")
_TOTALS = re.compile(r"(?:=++ )?(?:\d++ [a-z ]++(?:, \d++ [a-z ]++)*+|no tests ran in )(?<= in )\d[\d.]*+s")
_SECTION_END = re.compile(r"[_=!]++ (?!(?:_ )*+_$).+ [_=!]++$")
_INTERRUPTED = re.compile(r"!++ .+ !++$|INTERNALERROR>|\+++ Timeout \+|run-last-failure: rerun (?!.* first$)")
_FAILED = re.compile(r"(?:FAILED|ERROR|SUBFAIL(?:ED)? ?(?:\[[^\]]*+\] ?)?(?:\([^)]*+\))?) (.+)")
_CONFTEST = re.compile(r"ImportError while loading conftest '(.+)'\.$")
_CONFTEST_END = re.compile(r"$|ImportError while ")
_PHASE = re.compile(r"ERROR (?:at \w+ of|collecting) ")

_CASE = re.compile(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S++) \(([\w.]++)\)")
_CASE_END = re.compile(r"={70}$|Ran \d+ tests? in ")
_FRAME = re.compile(r' ++File "([^"]++)", line')


def read_pytest(page: Page) -> None:
    """Each run, from its first banner to its totals."""
    start = None
    for index, line in enumerate(page.lines):
        if start is None:
            # A title starts a run too: the banner is lost if the output was cut.
            if _BANNER.match(line) or (line.startswith("___") and _TITLE.match(line)):
                start = index
        elif _TOTALS.match(line):
            _read_run(page, start, index + 1)
            start = None
    if start is not None:
        _read_run(page, start, len(page.lines))
    for index, conftest in page.matches(_CONFTEST):
        end = page.until(_CONFTEST_END, index + 1)
        page.add(PYTEST, conftest[1], NOT_RUN, page.lines[index:end])
        page.erase(index, end)
    if page.has(_INTERRUPTED):
        page.complete = False


def _read_run(page: Page, start: int, end: int) -> None:
    sections: defaultdict[str, deque[list[str]]] = defaultdict(deque)
    failed = []
    part = "FAILURES"
    for index in range(start, end):
        line = page.lines[index]
        if banner := _BANNER.match(line):
            part = banner[1]
        elif _INTERRUPTED.match(line):
            page.complete = False
        elif part in ("FAILURES", "ERRORS") and (title := _TITLE.match(line)):
            stop = index + 1
            while stop < end - 1 and not _SECTION_END.match(page.lines[stop]):
                stop += 1
            sections[_PHASE.sub("", title[1]).removeprefix("[doctest] ")].append(page.lines[index:stop])
            page.complete &= not title[1].startswith("ERROR collecting")
        elif part == "short test summary info" and (match := _FAILED.match(line)):
            failed.append((line, *_split_id(match[1])))
    for line, path, name in failed:
        if name or looks_like_file(path) or sections.get(path):
            own, bracket, parameters = name.partition("[")
            waiting = sections.get(own.replace("::", ".") + bracket + parameters or path)
            page.add(PYTEST, path, name or NOT_RUN, [line, *(waiting.popleft() if waiting else ())], once=True)
    if not failed:  # `-r` with other letters leaves failures out of the summary
        for name, texts in sections.items():
            for text in texts:
                if _is_traceback(text):
                    page.add(PYTEST_TITLE, "", name, text)
    if failed or _TOTALS.match(page.lines[end - 1]) or _BANNER.match(page.lines[start]):
        page.erase(start, end)


def _is_traceback(section: list[str]) -> bool:
    """Other things stand under such titles too, a coverage table for one."""
    return any(line.startswith(("E  ", "Traceback (")) for line in section)


def _split_id(summary: str) -> tuple[str, str]:
    """The file and the test in `file::test[parameters] - reason`. Parameters may hold either separator."""
    path, _, name = summary.partition("::")
    before, dash, _ = path.partition(" - ")
    if not name or (dash and looks_like_file(before)):
        return before, ""
    plain = name.partition(" - ")[0]
    if "[" in plain and "] - " in name:
        return path, name.partition("] - ")[0] + "]"
    return path, name if "[" in plain else plain


def read_unittest(page: Page) -> None:
    """`FAIL: test (module.Class.test)` under a rule of equals signs."""
    seen = set()
    for index, case in page.matches(_CASE):
        if page.line(index - 1) != "=" * 70:
            continue
        end = page.until(_CASE_END, index + 1)
        text = [line for line in page.lines[index:end] if line != "-" * 70]
        name, where = case.groups()
        if where.startswith("unittest.loader."):
            where, message = name, f"{name} {NOT_RUN}"
        elif name in ("setUpClass", "setUpModule"):
            message = f"{where} {NOT_RUN}"
        else:
            message = where if where.endswith(f".{name}") else f"{where}.{name}"
        if message not in seen:  # each failed subtest repeats its test's id
            seen.add(message)
            page.add(UNITTEST, _module_file(where, text), message, text)
        page.erase(index, end)


def _module_file(dotted: str, traceback: list[str]) -> str:
    names = {f"{name}.py" for name in dotted.split(".")}
    files = (frame[1] for line in traceback if (frame := _FRAME.match(line)))
    return next((file for file in files if file.rpartition("/")[2] in names), "")
