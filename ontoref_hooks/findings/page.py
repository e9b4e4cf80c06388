"""One check's output while it is being read."""

import re
from collections.abc import Hashable, Iterator, Sequence

from .model import WARNING, Finding

# With lines cut short, and no pattern that backtracks over more than one run, reading is linear.
MAX_LINE = 2000
MAX_MESSAGE = 400
MAX_TEXT = 1500
_MAX_TEXT_LINES = 80

_TEMPORARY = re.compile(r"(?<![\w./])(?:/private)?(?:/var)?/(?:tmp|folders)/[^\s'\"`:)]*")
_ADDRESS = re.compile(r"\b(?:0x[0-9a-fA-F]++|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*+\d)[0-9a-f]{7,}+)\b")
_NUMBER = re.compile(r"(?<!\w)\d++(?:[.,:]\d++)*+(?:[mµn]?s\b)?")
_LINE = re.compile(r"\d{1,9}")


def steady(message: str) -> str:
    """A message without what changes from run to run, or as lines move."""
    return " ".join(_NUMBER.sub("#", placeless(message)).split())


def placeless(message: str) -> str:
    """A message without addresses and temporary paths."""
    return _ADDRESS.sub("#", _TEMPORARY.sub("#", message))


class Page:
    """Lines that readers take in turn. A reader erases what it has understood, so no later one misreads it."""

    def __init__(self, lines: list[str], root: str, task: str = "") -> None:
        self.lines, self.task = lines, task
        self.warnings: list[Finding] = []
        self.findings: list[Finding] = []
        self.complete = True
        self._root = root.rstrip("/") + "/"
        self._seen: set[Hashable] = set()

    def line(self, index: int) -> str:
        return self.lines[index] if 0 <= index < len(self.lines) else ""

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        for index, line in enumerate(self.lines):
            if line and (match := pattern.match(line)):
                yield index, match

    def has(self, pattern: re.Pattern[str]) -> bool:
        return any(self.matches(pattern))

    def until(self, pattern: re.Pattern[str], start: int) -> int:
        """The first line from `start` on that matches, or the end. The pattern must match the caller's next start."""
        while start < len(self.lines) and not pattern.match(self.lines[start]):
            start += 1
        return start

    def erase(self, start: int, end: int) -> None:
        self.lines[start:end] = [""] * len(self.lines[start:end])

    def relative(self, path: str) -> str:
        path = path.removeprefix("file://").removeprefix(self._root)
        while path.startswith("./"):
            path = path[2:]
        return path

    def rootless(self, text: str) -> str:
        return text.replace(f"file://{self._root}", "").replace(self._root, "") if self._root != "/" else text

    def add(
        self, shape: str, path: str, message: str, text: Sequence[str], *, once: Hashable = None, line: int = 0
    ) -> None:
        """Record a finding. Those that differ in nothing, `once` included, are one finding printed twice."""
        path = self.relative(path)
        if _TEMPORARY.match(path):
            return  # its name will differ in the next run
        message = message[:MAX_MESSAGE]
        if once is not None:
            if (shape, path, message, once) in self._seen:
                return
            self._seen.add((shape, path, message, once))
        found = Finding(shape, path, message, excerpt(text), line=line, task=self.task)
        (self.warnings if shape.endswith(WARNING) else self.findings).append(found)

    def diagnose(self, shape: str, path: str, place: str, message: str, text: Sequence[str]) -> None:
        """Record a diagnostic. A header's error is printed for each file that includes it, and counts once."""
        message, line = self.rootless(message), _LINE.match(place)
        self.add(shape, path, steady(message), text, once=(place, message), line=int(line[0]) if line else 0)


def excerpt(lines: Sequence[str]) -> str:
    """Both ends of a long text: a traceback starts with the test and ends with the cause."""
    if len(lines) > _MAX_TEXT_LINES:
        lines = [*lines[: _MAX_TEXT_LINES // 2], "...", *lines[-_MAX_TEXT_LINES // 2 :]]
    text = "\n".join(lines).strip("\n")
    if len(text) <= MAX_TEXT:
        return text
    head = MAX_TEXT * 2 // 5
    return f"{text[:head]}\n...\n{text[head + 5 - MAX_TEXT :]}"
