"""A check's output while it is being read.

The output is split into pages: one for each script that npm ran, and one for each task of a runner such as turbo or
pnpm. The output of a single tool is a single page.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from ..base.notices import cut
from .model import WARNING, Finding

# Reading takes linear time because lines are cut short, and no pattern backtracks over more than one repetition.
MAX_LINE = 2000
MAX_MESSAGE = 400
MAX_TEXT = 1500
_MAX_TEXT_LINES = 80
_HEAD_OF_TEXT = 600  # characters of a shortened text that come from its start
_GAP = "..."

_TEMPORARY = re.compile(r"(?<![\w./])(?:/private)?(?:/var)?/(?:tmp|folders)/[^\s'\"`:)]*")
_ADDRESS = re.compile(r"\b(?:0x[0-9a-fA-F]++|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*+\d)[0-9a-f]{7,}+)\b")
_NUMBER = re.compile(r"(?<!\w)\d++(?:[.,:]\d++)*+(?:[mµn]?s\b)?")
_LINE_NUMBER = re.compile(r"\d{1,9}")

_TASK_PREFIX = re.compile(
    r"(?:➤ YN\d++: )?(?:"
    r"\[(?P<bracketed>[\w@/ .#-]++(?::[A-Za-z][\w-]*+)*+)\]:?"
    r"|(?P<before_a_bar>[a-z][\w.-]*+) ++\|"
    r"|(?P<before_a_colon>[\w@/.-]++(?::[A-Za-z][\w-]*+)++|[a-z@.][\w@/.-]*+(?: [a-z][\w-]*+(?::[\w-]++)*+)?):"
    r")(?: |$)"
)
# A log level or a file's name in the prefix's place belongs to the line itself.
_NOT_A_TASK = re.compile(
    r"(?:^| )(?:error|fatal|warn(?:ing)?|note|notice|info|help|hint|debug|trace|pass|ok|skip|fail|w|g?make)$"
    r"|^[^ :]*\w\.[A-Za-z]\w{0,3}(?::|$)",
    re.IGNORECASE,
)
# npm and its like put no prefix on a script's lines, but start each script with its name and its command.
_SCRIPT_START = re.compile(r"\n\n(?=> \S.*\n> \S)")


def without_numbers(message: str) -> str:
    """Return a message without what changes from run to run or as lines move: numbers, addresses and temp paths."""
    message = _NUMBER.sub("#", without_addresses(message))
    return " ".join(message.split())


def without_addresses(message: str) -> str:
    """Return a message without memory addresses, hashes and temporary paths."""
    return _ADDRESS.sub("#", _TEMPORARY.sub("#", message))


def excerpt(lines: Sequence[str]) -> str:
    """Join lines, keeping only both ends of a long text: a traceback starts with the test and ends with the cause.

    What is left out is whole lines, or the end of a very long one.
    """
    text = "\n".join(lines).strip("\n")
    if len(lines) <= _MAX_TEXT_LINES and len(text) <= MAX_TEXT:
        return text
    lines = [cut(line, _HEAD_OF_TEXT - 1) for line in text.split("\n")]
    head = _first_that_fit(lines, _HEAD_OF_TEXT)
    rest = lines[len(head) :]
    room = MAX_TEXT - len("\n".join([*head, _GAP]))
    tail = _first_that_fit(rest[::-1], room)[::-1]
    if len(tail) < len(rest):
        head.append(_GAP)
    return "\n".join([*head, *tail])


def _first_that_fit(lines: Sequence[str], room: int) -> list[str]:
    """Return as many of the first lines as fit in `room` characters, and in one half of an excerpt's lines."""
    taken = []
    for line in lines[: _MAX_TEXT_LINES // 2]:
        room -= len(line) + 1
        if room < 0:
            break
        taken.append(line)
    return taken


def split_scripts(output: str) -> list[str]:
    """Split the output of an npm script that runs other scripts into one part for each."""
    return _SCRIPT_START.split(output)


class Page:
    """The lines that one script or task printed, and the findings that have been read from them so far.

    Each reader gets the page in turn. It erases the lines that it has understood, so that no later one misreads them.
    """

    def __init__(self, lines: list[str], root: str, task: str = "") -> None:
        self.lines = lines
        self.task = task
        self.warnings: list[Finding] = []
        self.findings: list[Finding] = []
        self.complete = True  # see Reading.complete
        self._root = root.rstrip("/") + "/"
        self._seen: set[Hashable] = set()

    def line(self, index: int) -> str:
        """Return a line, or an empty one for an index past either end."""
        if 0 <= index < len(self.lines):
            return self.lines[index]
        return ""

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        """Yield the index and the match of each line that starts with the pattern."""
        for index, line in enumerate(self.lines):
            if line and (match := pattern.match(line)):
                yield index, match

    def has(self, pattern: re.Pattern[str]) -> bool:
        """Return whether any line starts with the pattern."""
        return any(self.matches(pattern))

    def next_match(self, pattern: re.Pattern[str], start: int, limit: int | None = None) -> int:
        """Return the index of the first line from `start` on that matches, or else `limit` or the page's end.

        Without a limit, the pattern must match the start of the caller's next block, or reading becomes quadratic.
        """
        if limit is None:
            limit = len(self.lines)
        while start < limit and not pattern.match(self.lines[start]):
            start += 1
        return start

    def erase(self, start: int, end: int) -> None:
        """Blank out a range of lines. The other lines keep their indexes."""
        self.lines[start:end] = [""] * len(self.lines[start:end])

    def relative(self, path: str) -> str:
        """Return a printed path without the root, and without a leading `./`."""
        path = path.removeprefix("file://").removeprefix(self._root)
        while path.startswith("./"):
            path = path[2:]
        return path

    def without_root(self, text: str) -> str:
        """Make each path in a text relative to the root."""
        if self._root == "/":
            return text
        return text.replace(f"file://{self._root}", "").replace(self._root, "")

    def add(
        self, shape: str, path: str, message: str, text: Sequence[str], *, once: Hashable = None, line: int = 0
    ) -> None:
        """Record a finding.

        With `once=True`, a later finding with the same shape, path and message is dropped. Any other value of `once`
        has to be equal too, for the later finding to count as a repeat.
        """
        path = self.relative(path)
        if _TEMPORARY.match(path):
            return  # A temporary file has another name in the next run, so its findings would always look new.
        message = message[:MAX_MESSAGE]
        if once is not None:
            if (shape, path, message, once) in self._seen:
                return
            self._seen.add((shape, path, message, once))
        finding = Finding(shape, path, message, excerpt(text), line=line, task=self.task)
        if shape.endswith(WARNING):
            self.warnings.append(finding)
        else:
            self.findings.append(finding)

    def add_diagnostic(self, shape: str, path: str, place: str, message: str, text: Sequence[str]) -> None:
        """Record a diagnostic at `place`, such as `12:5`.

        It counts once, though a compiler prints a header's error for each file that includes the header.
        """
        message = self.without_root(message)
        line = 0
        if number := _LINE_NUMBER.match(place):
            line = int(number[0])
        self.add(shape, path, without_numbers(message), text, once=(place, message), line=line)

    def take_tasks(self) -> dict[str, list[str]]:
        """Erase the lines whose prefix is repeated, and return them without it, by task."""
        by_prefix = defaultdict(list)
        for index, prefix in self.matches(_TASK_PREFIX):
            name = prefix[prefix.lastgroup or 0]
            by_prefix[name].append((index, self.lines[index][prefix.end() :]))
        tasks = {}
        for name, lines in by_prefix.items():
            if len(lines) > 1 and not _NOT_A_TASK.search(name):
                tasks[name] = [line for _, line in lines]
                for index, _ in lines:
                    self.erase(index, index + 1)
        return tasks
