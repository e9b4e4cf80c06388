"""A contract that is due, with the files that it is to be given."""

from __future__ import annotations

import os
import stat

from ..git import Git
from ..record import Record
from ..terms.model import FILES
from ..terms.scope import Paths
from .verdicts import WHOLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .. import clock
    from ..terms.model import Contract
    from ..terms.plan import Due
    from ..worktree import Worktree

_BATCH = 96_000  # bytes of names; a tool that passes them on to `sh -c` meets the kernel's limit of 128 KiB


class Bill(Record):
    contract: Contract
    files: list[str] = []

    @property
    def parts(self) -> list[str]:
        """What its verdicts are kept for."""
        return self.files or [WHOLE]

    def commands(self) -> list[list[str]]:
        """Names go to the shell as arguments, never as text, so that none can become syntax."""
        contract = self.contract
        batches: list[list[str]] = [[]]
        room = most = _BATCH // max(1, contract.run.count(FILES))
        for file in self.files:
            name = f"./{file if contract.dir == '.' else os.path.relpath(f'/{file}', f'/{contract.dir}')}"
            if (size := len(os.fsencode(name)) + 8) > room and batches[-1]:
                batches.append([])
                room = most
            batches[-1].append(name)
            room -= size
        return [["/bin/sh", "-c", contract.run.replace(FILES, '"$@"'), "sh", *names] for names in batches]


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
