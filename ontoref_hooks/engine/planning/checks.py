"""Checks and tasks. Both are plain data, so that a thread can take them.

A check is a contract's command, with the files that it is to be given. A task is all that has to be known to run one
check and to prove its failures.
"""

import os
import shlex
import stat
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...authorship.changes import Changes
from ...base import clock
from ...repo.git import Git
from ...repo.snapshot import Snapshot
from ...repo.worktree import Worktree
from ...state.records.checks import RecordedResult
from ...state.records.results import WHOLE, Answer
from ...terms.model import FILES, Contract
from ...terms.patterns import Paths
from ...terms.plan import Due

_BATCH = 96_000  # bytes of names; a tool that passes them on to `sh -c` meets the kernel's limit of 128 KiB
_BYTES_AROUND_A_NAME = 8


class Check(Struct, kw_only=True):
    contract: Contract
    files: list[str] = []  # for {files}

    @property
    def name(self) -> str:
        return self.contract.name

    @property
    def parts(self) -> list[str]:
        """What its results are recorded for: each of its files, or the whole."""
        return self.files or [WHOLE]

    def only(self, parts: list[str]) -> "Check":
        if not self.files:
            return self
        return replace(self, files=parts)

    def commands(self, run: str) -> list[list[str]]:
        """Return the processes that run the check, one for each batch of files. `run` is its shell text.

        Names go to the shell as arguments, never as text, so that none can become syntax.
        """
        capacity = _BATCH // max(1, run.count(FILES))
        batches: list[list[str]] = [[]]
        room = capacity
        for name in map(self._argument, self.files):
            size = len(os.fsencode(name)) + _BYTES_AROUND_A_NAME
            if size > room and batches[-1]:
                batches.append([])
                room = capacity
            batches[-1].append(name)
            room -= size
        return [["/bin/sh", "-c", run.replace(FILES, '"$@"'), "sh", *names] for names in batches]

    def pasteable(self) -> str:
        """Return the command, for a person or an agent to run in the contract's folder."""
        return self.contract.run.replace(FILES, shlex.join(map(self._argument, self.files)))

    def _argument(self, file: str) -> str:
        if self.contract.dir == ".":
            return f"./{file}"
        return f"./{os.path.relpath(f'/{file}', f'/{self.contract.dir}')}"


def make(worktree: Worktree, dues: Iterable[Due], deadline: clock.Deadline, *, everything: bool = False) -> list[Check]:
    """Return a check for each contract that is due.

    One with {files} is given all of its scope when an input has changed, and is left out when it has no file.
    """
    checks = []
    tree: Paths | None = None
    for due in dues:
        contract = due.contract
        if not contract.per_file:
            checks.append(Check(contract=contract))
            continue
        paths = Paths(due.paths)
        if everything or paths.matching(contract.inputs):
            tree = tree or Paths(Git(worktree.root, deadline).paths())
            paths = tree
        if files := [path for path in paths.in_scope(contract) if is_regular(worktree.path(path))]:
            checks.append(Check(contract=contract, files=files))
    return checks


def is_regular(file: str) -> bool:
    try:
        return stat.S_ISREG(os.lstat(file).st_mode)
    except OSError:
        return False


class Work(Struct, kw_only=True):
    """The work that is being checked: a turn's, or whatever a command was asked about."""

    changes: Changes
    opened: float = 0  # when the turn did; 0 outside a turn
    session: str = ""
    occasion: str = ""  # changes with each tool call, since one may fix a failure and yet change no file
    blocked_for: dict[str, list[str]] = {}  # the checks that have blocked it, each with the tests that did
    run_first: dict[str, list[str]] = {}  # by check: tests that failed only together, in their order
    tests_at_block: dict[str, list[str]] = {}  # by check: those that its changed test files held at the last block
    earlier_fingerprints: dict[str, str] = {}  # by check: of an environment that the turn itself may have changed since


class SuspectChanges(Struct, kw_only=True):
    """Changes that may have caused a failure, with what is on record for the content without them."""

    changes: Changes
    content_key: str = ""  # the key of that content; empty if nothing may be reused
    on_record: RecordedResult | None = None
    other_variables: bool = False  # the result on record was made under other environment variables
    changed_environment: bool = False  # the turn has installed something, which the copy cannot undo


class Task(Struct, kw_only=True):
    check: Check
    present: Snapshot  # the content that it is to run on
    env: dict[str, str]
    record: Path  # the file that holds its tests' times and reach
    runner: str = ""  # the test runner that its command starts, if one is known
    by_test: bool = False  # some of its tests are run, and not the command as it is written
    records_reach: bool = False
    content_key: str = ""  # the key of the present content; empty if nothing may be reused
    paths: list[str] = []  # the changed paths that its tests are chosen by
    own_suspect: SuspectChanges | None = None  # the work's own changes; None if only pending work makes it due
    older_suspect: SuspectChanges | None = None  # the changes that pending work holds, with the own ones
    occasion: str = ""  # as in `Work`
    has_blocked: bool = False  # the check has blocked this turn before

    # If it runs by test.
    search_seconds: float | None = None
    small_seconds: float = 0  # a suite that is known to take no longer is run whole
    blocked_for: list[str] = []  # the tests that have blocked this turn
    first: list[str] = []  # tests to run before those that the changes reach
    only: list[str] | None = None  # tests to run in place of those
    so_far: Answer | None = None  # an earlier answer on the same content, to which their results are added
    finds_all: bool = False  # it does not end at the first failure that is proven
    unhurried: bool = False  # nobody is waiting, so reach is recorded even where that is slow

    @property
    def name(self) -> str:
        return self.check.name

    @property
    def suspects(self) -> list[SuspectChanges]:
        return [suspect for suspect in (self.own_suspect, self.older_suspect) if suspect]
