"""Readers for the failed tests of Rust's test harness and of `go test`."""

import re

from .model import GO_TEST, LIBTEST, NOT_RUN
from .page import Page

_RUNNING = re.compile(r"running \d++ tests?$")
_RESULT = re.compile(r"test result: |running \d++ tests?$|error: (?:doc)?test failed")
_BINARY = re.compile(r" ++(?:Running .*/([\w-]+)-[0-9a-f]{16}\)$|Doc-tests (\S++))")
_CAPTURED = re.compile(r"---- (.+) stdout ----$")
_PANIC = re.compile(r"thread .* panicked at ([^:]++):\d")
_DOC_LINE = re.compile(r" \(line \d++\)")
_EVERY_TARGET_RAN = re.compile(r"error: \d++ targets? failed")

_GO_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S++)(?:\t| (\[))")
_GO_MARK = re.compile(r" *+(?:--- (FAIL|PASS|SKIP):|=== (?:RUN|CONT|NAME|PAUSE)) ++(\S++)")
_GO_LOG = re.compile(r" ++([^\s:]+\.go):\d++: ")
_GO_BUILD = re.compile(r"# (\S++)")
_GO_BUILD_END = re.compile(r"$|# |(?:ok  |FAIL|\?   )\t|--- |=== ")


def read_libtest(page: Page) -> None:
    """Each target, from `running 3 tests` to `test result:`."""
    for start, _ in page.matches(_RUNNING):
        end = page.until(_RESULT, start + 1)
        binary = _BINARY.match(page.line(start - 2))
        target = f"{binary[1] or binary[2]} " if binary else ""
        if page.line(end).startswith("test result: "):
            _read_target(page, target, page.lines[start:end])
        elif page.line(end).startswith("error: "):
            page.add(LIBTEST, "", target + NOT_RUN, page.lines[start : end + 1])
        else:
            continue
        page.erase(start, end)
    if any(found.shape == LIBTEST for found in page.findings) and not page.has(_EVERY_TARGET_RAN):
        page.complete = False


def _read_target(page: Page, target: str, lines: list[str]) -> None:
    if "failures:" not in lines:
        return
    listing = len(lines) - 1 - lines[::-1].index("failures:")
    sections: dict[str, list[str]] = {}
    section: list[str] = []
    for line in lines[:listing]:
        if captured := _CAPTURED.match(line):
            section = sections[captured[1]] = []
        if not line.startswith("note: run with `RUST_BACKTRACE"):
            section.append(line)
    for name in (line[4:] for line in lines[listing:] if line.startswith("    ")):
        text = sections.pop(name, [f"test {name} ... FAILED"])
        path = next((panic[1] for line in text if (panic := _PANIC.match(line))), "")
        if _DOC_LINE.search(name):
            path = name.partition(" - ")[0]  # it panics in a temporary file
        page.add(LIBTEST, path, target + _DOC_LINE.sub("", name), text)


def read_go_test(page: Page) -> None:
    """Each package, up to the line that gives its result."""
    builds = {
        match[1]: page.lines[index : page.until(_GO_BUILD_END, index + 1)] for index, match in page.matches(_GO_BUILD)
    }
    start = 0
    for end, result in page.matches(_GO_PACKAGE):
        package, lines = result[2], page.lines[start:end]
        failed = _read_package(page, package, lines)
        if result[1] == "FAIL" and not failed:
            cause = builds.pop(package, []) if result[3] else lines
            page.add(GO_TEST, "", f"{package} {NOT_RUN}", [*cause, page.lines[end]], once=True)
        # A panic ends the package's run.
        page.complete &= not any(line.startswith(("panic: ", "fatal error: ")) for line in lines)
        page.erase(next((start + at for at, line in enumerate(lines) if _GO_MARK.match(line)), end), end)
        start = end + 1


def _read_package(page: Page, package: str, lines: list[str]) -> bool:
    logs: dict[str, list[str]] = {}
    failed = {}
    log: list[str] = []
    for line in lines:
        if mark := _GO_MARK.match(line):
            log = logs.setdefault(mark[2], [])
            if mark[1] == "FAIL":
                failed[mark[2]] = line
        elif line != "FAIL":
            log.append(line)
    for name, line in failed.items():
        path = next((logged[1] for entry in logs[name] if (logged := _GO_LOG.match(entry))), "")
        page.add(GO_TEST, path, f"{package} {name}", [line, *logs[name]])
    return bool(failed)
