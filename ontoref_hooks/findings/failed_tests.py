"""Readers for the failed tests of pytest, unittest, `cargo test` and `go test`."""

import re
from collections import defaultdict, deque

from .model import GO_TEST, LIBTEST, NOT_RUN, PYTEST, PYTEST_TITLE, UNITTEST
from .page import Page
from .paths import looks_like_file

# pytest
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

# unittest
_CASE = re.compile(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S++) \(([\w.]++)\)")
_THICK_RULE = "=" * 70
_THIN_RULE = "-" * 70
_CASE_END = re.compile(r"={70}$|Ran \d+ tests? in ")
_FRAME = re.compile(r' ++File "([^"]++)", line')

# cargo test
_RUNNING = re.compile(r"running \d++ tests?$")
_RESULT = re.compile(r"test result: |running \d++ tests?$|error: (?:doc)?test failed")
_BINARY = re.compile(r" ++(?:Running .*/([\w-]+)-[0-9a-f]{16}\)$|Doc-tests (\S++))")
_CAPTURED = re.compile(r"---- (.+) stdout ----$")
_PANIC = re.compile(r"thread .* panicked at ([^:]++):\d")
_DOC_LINE = re.compile(r" \(line \d++\)")
_EVERY_TARGET_RAN = re.compile(r"error: \d++ targets? failed")

# go test
_GO_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S++)(?:\t| (\[))")
_GO_MARK = re.compile(r" *+(?:--- (FAIL|PASS|SKIP):|=== (?:RUN|CONT|NAME|PAUSE)) ++(\S++)")
_GO_LOG = re.compile(r" ++([^\s:]+\.go):\d++: ")
_GO_BUILD = re.compile(r"# (\S++)")
_GO_BUILD_END = re.compile(r"$|# |(?:ok  |FAIL|\?   )\t|--- |=== ")

# The lines of pytest's report on each failure, by its title. Tests in different files may share a title.
_Sections = dict[str, deque[list[str]]]


def read_pytest(page: Page) -> None:
    """Read each run of pytest, from its first banner to its totals."""
    start = None
    for index, line in enumerate(page.lines):
        if start is None:
            # A title starts a run too, since the banner is lost if the output was cut.
            if _BANNER.match(line) or (line.startswith("___") and _TITLE.match(line)):
                start = index
        elif _TOTALS.match(line):
            _read_pytest_run(page, start, index + 1)
            start = None
    if start is not None:
        _read_pytest_run(page, start, len(page.lines))

    for index, conftest in page.matches(_CONFTEST):
        end = page.next_match(_CONFTEST_END, index + 1)
        page.add(PYTEST, conftest[1], NOT_RUN, page.lines[index:end])
        page.erase(index, end)
    if page.has(_INTERRUPTED):
        page.complete = False


def _read_pytest_run(page: Page, start: int, end: int) -> None:
    sections, summaries = _scan_pytest_run(page, start, end)
    for summary in summaries:
        _add_pytest_failure(page, summary, sections)
    if not summaries:  # `-r` with other letters leaves failures out of the summary
        for title, texts in sections.items():
            for text in filter(_is_traceback, texts):
                page.add(PYTEST_TITLE, "", title, text)
    is_surely_pytest = summaries or _TOTALS.match(page.lines[end - 1]) or _BANNER.match(page.lines[start])
    if is_surely_pytest:
        page.erase(start, end)


def _scan_pytest_run(page: Page, start: int, end: int) -> tuple[_Sections, list[re.Match[str]]]:
    """Return a run's reports on its failures, and the lines of its summary that name one."""
    sections: _Sections = defaultdict(deque)
    summaries = []
    part = "FAILURES"
    for index in range(start, end):
        line = page.lines[index]
        if banner := _BANNER.match(line):
            part = banner[1]
        elif _INTERRUPTED.match(line):
            page.complete = False
        elif part in ("FAILURES", "ERRORS") and (title := _TITLE.match(line)):
            name = _PHASE.sub("", title[1]).removeprefix("[doctest] ")
            sections[name].append(page.lines[index : page.next_match(_SECTION_END, index + 1, end - 1)])
            if title[1].startswith("ERROR collecting"):
                page.complete = False
        elif part == "short test summary info" and (summary := _FAILED.match(line)):
            summaries.append(summary)
    return sections, summaries


def _add_pytest_failure(page: Page, summary: re.Match[str], sections: _Sections) -> None:
    path, name = _split_pytest_id(summary[1])
    names_a_test_or_file = name or looks_like_file(path) or sections.get(path)
    if not names_a_test_or_file:
        return
    test, bracket, parameters = name.partition("[")
    title = test.replace("::", ".") + bracket + parameters
    text = [summary.string]
    if reports := sections.get(title or path):
        text += reports.popleft()
    page.add(PYTEST, path, name or NOT_RUN, text, once=True)


def _is_traceback(section: list[str]) -> bool:
    """Tell a failure from the other things that stand under such a title, such as a coverage table."""
    return any(line.startswith(("E  ", "Traceback (")) for line in section)


def _split_pytest_id(summary: str) -> tuple[str, str]:
    """Return the file and the test of `file::test[parameters] - reason`. Parameters may hold either separator."""
    path, _, rest = summary.partition("::")
    before_dash, dash, _ = path.partition(" - ")
    names_only_a_file = not rest or (dash and looks_like_file(before_dash))
    if names_only_a_file:
        return before_dash, ""
    name = rest.partition(" - ")[0]
    if "[" not in name:
        return path, name
    if "] - " in rest:
        return path, rest.partition("] - ")[0] + "]"
    return path, rest


def read_unittest(page: Page) -> None:
    """Read `FAIL: test (module.Class.test)` under a rule of equals signs."""
    seen = set()
    for index, case in page.matches(_CASE):
        if page.line(index - 1) != _THICK_RULE:
            continue
        end = page.next_match(_CASE_END, index + 1)
        text = [line for line in page.lines[index:end] if line != _THIN_RULE]
        name, dotted = case.groups()
        if dotted.startswith("unittest.loader."):  # the module `name` could not be imported
            dotted = name
            test_id = f"{name} {NOT_RUN}"
        elif name in ("setUpClass", "setUpModule"):
            test_id = f"{dotted} {NOT_RUN}"
        else:
            test_id = dotted.removesuffix(f".{name}") + f".{name}"  # before 3.11, it ends at the class
        if test_id not in seen:  # each failed subtest repeats its test's id
            seen.add(test_id)
            page.add(UNITTEST, _module_file(dotted, text), test_id, text)
        page.erase(index, end)


def _module_file(dotted: str, traceback: list[str]) -> str:
    """Return the first file of the traceback that is named after a part of the test's dotted name."""
    file_names = {f"{name}.py" for name in dotted.split(".")}
    for line in traceback:
        frame = _FRAME.match(line)
        if frame and frame[1].rpartition("/")[2] in file_names:
            return frame[1]
    return ""


def read_libtest(page: Page) -> None:
    """Read each target of `cargo test`, from `running 3 tests` to `test result:`."""
    for start, _ in page.matches(_RUNNING):
        end = page.next_match(_RESULT, start + 1)
        prefix = ""
        if binary := _BINARY.match(page.line(start - 2)):
            prefix = f"{binary[1] or binary[2]} "
        if page.line(end).startswith("test result: "):
            _read_libtest_target(page, prefix, page.lines[start:end])
            page.erase(start, end)
        elif page.line(end).startswith("error: "):  # the test binary crashed
            page.add(LIBTEST, "", prefix + NOT_RUN, page.lines[start : end + 1])
            page.erase(start, end)
    # Without --no-fail-fast, cargo stops at the first target that fails.
    if any(finding.shape == LIBTEST for finding in page.findings) and not page.has(_EVERY_TARGET_RAN):
        page.complete = False


def _read_libtest_target(page: Page, prefix: str, lines: list[str]) -> None:
    """Record the tests that are listed under the last `failures:`, each with the output that it printed before that."""
    if "failures:" not in lines:
        return
    list_start = max(index for index, line in enumerate(lines) if line == "failures:")
    outputs: dict[str, list[str]] = {}
    output: list[str] = []
    for line in lines[:list_start]:
        if heading := _CAPTURED.match(line):
            output = outputs[heading[1]] = []
        if not line.startswith("note: run with `RUST_BACKTRACE"):
            output.append(line)

    names = [line.removeprefix("    ") for line in lines[list_start:] if line.startswith("    ")]
    for name in names:
        text = outputs.pop(name, [f"test {name} ... FAILED"])
        path = _first_path(_PANIC, text)
        if _DOC_LINE.search(name):  # a doctest panics in a temporary file
            path = name.partition(" - ")[0]
        page.add(LIBTEST, path, prefix + _DOC_LINE.sub("", name), text)


def read_go_test(page: Page) -> None:
    """Read each package of `go test`, up to the line that gives its result."""
    build_errors = {}
    for index, build in page.matches(_GO_BUILD):
        build_errors[build[1]] = page.lines[index : page.next_match(_GO_BUILD_END, index + 1)]

    start = 0
    for end, result in page.matches(_GO_PACKAGE):
        status, package, build_failed = result.groups()
        lines = page.lines[start:end]
        has_failed_tests = _read_go_package(page, package, lines)
        if status == "FAIL" and not has_failed_tests:
            cause = lines
            if build_failed:
                cause = build_errors.pop(package, [])
            page.add(GO_TEST, "", f"{package} {NOT_RUN}", [*cause, page.lines[end]], once=True)
        if any(line.startswith(("panic: ", "fatal error: ")) for line in lines):  # this ends the package's run
            page.complete = False
        page.erase(page.next_match(_GO_MARK, start, end), end)
        start = end + 1


def _read_go_package(page: Page, package: str, lines: list[str]) -> bool:
    """Record a package's failed tests, and return whether it has any."""
    logs: dict[str, list[str]] = {}
    failed = {}
    log: list[str] = []
    for line in lines:
        if mark := _GO_MARK.match(line):
            status, name = mark.groups()
            log = logs.setdefault(name, [])
            if status == "FAIL":
                failed[name] = line
        elif line != "FAIL":
            log.append(line)
    for name, line in failed.items():
        page.add(GO_TEST, _first_path(_GO_LOG, logs[name]), f"{package} {name}", [line, *logs[name]])
    return bool(failed)


def _first_path(pattern: re.Pattern[str], lines: list[str]) -> str:
    """Return the path that the pattern captures in the first line that it matches, or an empty string."""
    for line in lines:
        if match := pattern.match(line):
            return match[1]
    return ""
