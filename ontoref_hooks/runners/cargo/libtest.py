"""Reads what Rust's test harness and compiler print."""

import re

from ...suites.model import Cause, Status

COLOUR = re.compile(r"\x1b(\[[\d;]*m|\(B)")
_RESULT = re.compile(r"test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. (ok|FAILED|ignored)\b")
_HEADING = re.compile(r"---- (.+?)(?: - (?:should panic|compile fail|compile))? stdout ----$")
_STATUSES = {"ok": Status.PASSED, "FAILED": Status.FAILED, "ignored": Status.SKIPPED}
_PANIC = re.compile(r"^ *thread '.*' (?:\(\d+\) )?panicked at (?P<place>.*):\n(?P<message>(?:.+\n?)*)", re.MULTILINE)
_AFTER_THE_MESSAGE = re.compile(r"^ *(stack backtrace:|note: run with)", re.MULTILINE)
_UNMET_EXPECTATION = re.compile(r"assertion|snapshot|did not panic|panic did not contain|expect test failed", re.I)
# The compiler's codes for a name, field, method or import that does not exist, and for a call that does not fit.
_MISSING_NAME = re.compile(r"error\[E0(026|027|061|063|107|40[57]|412|42[235]|43[23]|53[12]|559|560|583|599|60[39])\]")
_WRONG_ARGUMENT = re.compile(r"arguments to this \w+ are incorrect|error: cannot find ")
_PANIC_OF_THE_LANGUAGE = re.compile(r"\s*(called `|index out of|attempt to|not (yet )?implemented)")
_LAST_LINES = 40  # how much of all output stands in for that of a test


def failure_from(output: str) -> tuple[str, Cause]:
    """Return the message and the cause of a failure, given what the test or the compiler printed."""
    if _MISSING_NAME.search(output) or _WRONG_ARGUMENT.search(output):
        return output, Cause.MISSING_NAME
    message = output
    if panic := _PANIC.search(output):
        words = _AFTER_THE_MESSAGE.split(panic["message"])[0].strip()
        message = f"{words}\nat {panic['place']}"
    if _UNMET_EXPECTATION.search(message) or _is_assertion_with_own_words(panic):
        return message, Cause.ASSERTION
    return message, Cause.OTHER


def _is_assertion_with_own_words(panic: re.Match[str] | None) -> bool:
    """Tell whether a panic comes from an assertion with a message of its own.

    `assert!(ok, "why")` prints only its own words. So any panic counts, other than those of the language itself.
    """
    return panic is not None and not _PANIC_OF_THE_LANGUAGE.match(panic["message"])


class HarnessOutput:
    """The output of one run of the harness, in its usual format or its terse one."""

    def __init__(self) -> None:
        self.statuses: dict[str, Status] = {}
        self.came_to_its_end = False
        self._lines: list[str] = []
        self._sections: dict[str, list[str]] = {}  # what each failed test printed
        self._section: list[str] = []
        self._failures_at = 0  # the number of lines up to the last "failures:" heading; 0 outside that part

    def take(self, line: str) -> str | None:
        """Read a line, and return the name of the test whose result it gives, if any."""
        line = COLOUR.sub("", line)
        self._lines.append(line)
        if heading := _HEADING.match(line):
            self._section = self._sections.setdefault(heading[1], [])
        elif line == "failures:\n":
            self._section, self._failures_at = [], len(self._lines)
        elif line.startswith("test result: "):
            self.came_to_its_end = True
            self._take_list_of_failures()
        elif (result := _RESULT.match(line)) and not self._failures_at:
            self.statuses[result[1]] = _STATUSES[result[2]]
            return result[1]
        else:
            self._section.append(line)
        return None

    def _take_list_of_failures(self) -> None:
        if self._failures_at:
            listed = [line for line in self._lines[self._failures_at :] if line.startswith("    ")]
            self.statuses |= {line.strip(): Status.FAILED for line in listed}
        self._failures_at = 0

    def output_of(self, test: str) -> str:
        """Return what a failed test printed, or the end of all output if the harness did not capture it."""
        return "".join(self._sections.get(test) or self._lines[-_LAST_LINES:])
