"""The data that readers produce, and the shapes that the comparison treats in a way of their own."""

import re

from msgspec import Struct


class Finding(Struct, frozen=True):
    shape: str  # the form of output that it was read from
    path: str  # as printed, but relative where it lay under the root; "" if the output names no file
    message: str  # its identity within the file
    text: str  # the lines that are needed to fix it
    line: int = 0  # that it points at, if it points at one
    code: str = ""  # the fingerprint of that line, if the file could be read
    task: str = ""  # the prefix that a task runner put on its lines

    @property
    def key(self) -> list[str]:
        """What identifies it, as verdicts and baselines store that. Release 0.1 stored the first three."""
        return [self.shape, self.path, self.message, self.code, self.task]


class Reading(Struct):
    findings: list[Finding]
    complete: bool  # False if the run may have stopped before it showed every finding
    command: str = ""  # that printed them
    output: str = ""
    warnings: list[Finding] = []  # that are not known to fail the check
    mentions: list[Finding] = []  # that stand beside the findings of a reader
    cause: str = ""  # the line that stands for a red with no findings
    sources: dict[tuple[str, str], list[str]] = {}  # the lines of the files that are pointed at, by task and path
    nested: list[str] = []  # the folders of the worktrees inside this one

    @property
    def keys(self) -> list[list[str]]:
        """What a verdict on the whole of a check stores."""
        return [found.key for found in self.findings + self.mentions] or [[CAUSE, "", self.cause, "", ""]]


# Baselines store shapes, so a changed name makes them block nothing until they expire.
COMPILED = "compiled"  # followed by the units that failed, where the output names them
MATCH = "match"  # a line of source, not a complaint about one
PYTEST = "pytest"
PYTEST_TITLE = "pytest title"
UNITTEST = "unittest"
LIBTEST = "libtest"
GO_TEST = "go test"
BULLET = "bullet"
BREADCRUMB = "breadcrumb"
TAP = "tap"
SPEC = "spec"
MOCHA = "mocha"
MENTION = "mention"  # a line that no reader knows, and that points at a line of a file
CAUSE = "cause"
WARNING = " warning"  # follows the shape that an error would have

# These ids name their own module. The path is only where the failure surfaced, and moves with its cause.
KNOWN_BY_ID = frozenset({PYTEST_TITLE, UNITTEST, LIBTEST, GO_TEST, MOCHA})

NOT_RUN = "could not be run"  # ends the message for a file or suite whose tests were never reached

_SYNTAX = re.compile(
    r"syntax[ -]?error|invalid[ -]syntax|\[syntax\]|pars(?:e|ing) error|cannot (?:parse|format)|^fatal\b"
    r"|unclosed delimiter|unterminated |\b(?:E999|E902|SC107[23]|TS1[01]\d\d|TS1[34][38]\d|TS170\d\d)\b"
    # A parser's "expected" carries no rule's name; a type checker's does.
    r"|^(?:error: )?expected (?!.*[\])]$)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""`[^`]*+`|"[^"]*+"|'\w++'""")
_TESTS = KNOWN_BY_ID | {PYTEST, BULLET, BREADCRUMB, TAP, SPEC}


def is_test(shape: str) -> bool:
    return shape in _TESTS


def hides_others(shape: str, message: str) -> bool:
    """Whether this finding kept the tool from looking at the rest of a file."""
    if is_test(shape):
        return message.endswith(NOT_RUN)
    return shape != MATCH and _SYNTAX.search(_QUOTED.sub("", message)) is not None
