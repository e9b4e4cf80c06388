"""Findings as plain data, and the shapes of output that the comparison treats in a way of their own."""

import re
from collections.abc import Sequence

from msgspec import Struct

# A shape names the form of output that a finding was read from, and so stands for the tool that printed it. Shapes
# are stored with a run's result: after one is renamed, stored findings no longer match it.
COMPILED = "compiled"  # a compiler's error; the units that failed to build are appended, if the output names them
MATCH = "match"  # a line of source that a search printed, and not a complaint about one
PYTEST = "pytest"
PYTEST_TITLE = "pytest title"  # pytest without its summary of failures
UNITTEST = "unittest"
LIBTEST = "libtest"  # cargo test
GO_TEST = "go test"
BULLET = "bullet"  # jest
BREADCRUMB = "breadcrumb"  # vitest
TAP = "tap"
SPEC = "spec"  # node --test
MOCHA = "mocha"
MENTION = "mention"  # a line that no reader knows, and that points at a line of a file
CAUSE = "cause"  # the line that stands for a failure with no findings
WARNING = " warning"  # appended to the shape that the same finding would have as an error

# The ids of these tests name their own module. The path is only where the failure surfaced, and moves with its cause.
KNOWN_BY_ID = frozenset({PYTEST_TITLE, UNITTEST, LIBTEST, GO_TEST, MOCHA})
_TEST_SHAPES = KNOWN_BY_ID | {PYTEST, BULLET, BREADCRUMB, TAP, SPEC}

NOT_RUN = "could not be run"  # ends the message for a file or suite whose tests were never reached

_SYNTAX_ERROR = re.compile(
    r"syntax[ -]?error|invalid[ -]syntax|\[syntax\]|pars(?:e|ing) error|cannot (?:parse|format)|^fatal\b"
    r"|unclosed delimiter|unterminated |\b(?:E999|E902|SC107[23]|TS1[01]\d\d|TS1[34][38]\d|TS170\d\d)\b"
    # A parser's "expected" carries no rule's name; a type checker's does.
    r"|^(?:error: )?expected (?!.*[\])]$)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""`[^`]*+`|"[^"]*+"|'\w++'""")


class Finding(Struct, frozen=True):
    """One diagnostic or failed test."""

    shape: str
    path: str  # as printed, but relative if it lay under the root; empty if the output names no file
    message: str  # what identifies it within the file: a test's id, or a diagnostic without its numbers
    text: str  # the lines of output that are needed to fix it
    line: int = 0  # the line that it points at, or 0
    code: str = ""  # the fingerprint of that line, if the file could be read
    task: str = ""  # the prefix that a task runner put on its lines

    @property
    def key(self) -> list[str]:
        """The parts that identify it, as they are stored with a run's result."""
        return [self.shape, self.path, self.message, self.code, self.task]

    @classmethod
    def from_key(cls, key: Sequence[str]) -> "Finding":
        shape, path, message, code, task = key
        return cls(shape, path, message, text="", code=code, task=task)


class Reading(Struct):
    """Everything that was read from the output of one failed run."""

    findings: list[Finding]
    complete: bool  # False if the run may have stopped before it showed every finding
    command: str = ""
    output: str = ""
    warnings: list[Finding] = []  # those that are not known to fail the check, and so are not among the findings
    mentions: list[Finding] = []  # of the shape MENTION; if no reader found anything, they are the findings instead
    cause: str = ""  # the line that stands for the failure, if there are no findings
    sources: dict[tuple[str, str], list[str]] = {}  # the lines of the files that findings name, by task and path
    nested: list[str] = []  # the folders of the worktrees inside this one
    is_unread: bool = False  # the output was too long or broke off, so none of its findings were taken

    @property
    def keys(self) -> list[list[str]]:
        """What is stored of the run, for `new_findings` to compare a later run with."""
        findings = self.findings + self.mentions
        if not findings:
            findings = [Finding(CAUSE, path="", message=self.cause, text="")]
        return [finding.key for finding in findings]


def is_test(shape: str) -> bool:
    """Return whether a finding of this shape is a failed test, and not a diagnostic."""
    return shape in _TEST_SHAPES


def hides_others(shape: str, message: str) -> bool:
    """Return whether a finding kept the tool from looking at the rest of a file, as a syntax error does."""
    if is_test(shape):
        return message.endswith(NOT_RUN)
    if shape == MATCH:
        return False
    return _SYNTAX_ERROR.search(_QUOTED.sub("", message)) is not None
