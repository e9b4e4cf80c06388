"""A check is a contract's command, with the files that it is to be given."""

import os
import shlex
import stat
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..repo.git import Git
from ..repo.worktree import Worktree
from ..state.records.results import WHOLE
from ..terms.model import FILES, Contract
from ..terms.plan import Due
from ..terms.scope import Paths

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
