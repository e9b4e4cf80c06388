"""A contract that is due, with the files that it is to be given."""

from __future__ import annotations

import os
import shlex
import stat
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..repo.git import Git
from ..repo.worktree import Worktree
from ..selection import Edit
from ..state.records.contracts import Cover
from ..terms.model import FILES, Contract
from ..terms.plan import Due
from ..terms.scope import Paths

WHOLE = ""  # in place of a file, for a contract that takes no {files}
_BATCH = 96_000  # bytes of names; a tool that passes them on to `sh -c` meets the kernel's limit of 128 KiB


class Ask(Struct, kw_only=True):
    """Which tests of a contract with `select` are to be run."""

    edits: list[Edit] = []  # those that these reach, unless
    only: list[str] | None = None  # just these tests or files
    first: list[str] = []
    seconds: float  # for the search; a second run and a proof come on top
    content_before: str | None = None  # the keys under which passes are recorded
    content_now: str
    occasion: str = ""  # changes whenever the turn that asks may have written, within the contract's scope or not


class Bill(Struct, kw_only=True):
    contract: Contract
    files: list[str] = []
    ask: Ask | None = None

    @property
    def parts(self) -> list[str]:
        """What its verdicts are kept for."""
        return self.files or [WHOLE]

    @property
    def name(self) -> str:
        return self.contract.name

    @property
    def cover(self) -> Cover:
        return Cover("files", frozenset(self.files)) if self.files else Cover()

    def only(self, parts: list[str]) -> Bill:
        return replace(self, files=parts if self.files else [])

    def commands(self) -> list[list[str]]:
        """Names go to the shell as arguments, never as text, so that none can become syntax."""
        contract = self.contract
        batches: list[list[str]] = [[]]
        room = most = _BATCH // max(1, contract.run.count(FILES))
        for file in self.files:
            name = self._argument(file)
            if (size := len(os.fsencode(name)) + 8) > room and batches[-1]:
                batches.append([])
                room = most
            batches[-1].append(name)
            room -= size
        return [["/bin/sh", "-c", contract.run.replace(FILES, '"$@"'), "sh", *names] for names in batches]

    def pasteable(self) -> str:
        """The command, for a person or an agent to run in the contract's folder."""
        return self.contract.run.replace(FILES, shlex.join(map(self._argument, self.files)))

    def _argument(self, file: str) -> str:
        return f"./{file if self.contract.dir == '.' else os.path.relpath(f'/{file}', f'/{self.contract.dir}')}"


def make(worktree: Worktree, dues: Iterable[Due], deadline: clock.Deadline, *, everything: bool = False) -> list[Bill]:
    """A {files} contract is given all of its scope when an input has changed, and is left out when it has no file."""
    bills = []
    tree: Paths | None = None
    for due in dues:
        contract = due.contract
        if not contract.per_file:
            bills.append(Bill(contract=contract))
            continue
        paths = Paths(due.paths)
        if everything or paths.matching(contract.inputs):
            paths = tree = tree or Paths(Git(worktree.root, deadline).paths())
        if files := [path for path in paths.in_scope(contract) if _is_regular(worktree.path(path))]:
            bills.append(Bill(contract=contract, files=files))
    return bills


def _is_regular(file: str) -> bool:
    try:
        return stat.S_ISREG(os.lstat(file).st_mode)
    except OSError:
        return False
