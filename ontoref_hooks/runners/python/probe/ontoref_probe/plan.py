"""What the hook asks of this process, and the variables through which it asks."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator

from .patching import real

PLAN = "ONTOREF_PROBE_PLAN"
PROBE = "ONTOREF_PROBE"
WORKER = "ONTOREF_PROBE_WORKER"  # it marks the workers of xdist and of Django's --parallel
LABELS = "ONTOREF_PROBE_LABELS"  # the state that `labels` hands from one start of a script to the next


def file_of(target: str) -> str:
    return target.partition("::")[0]


class ProbePlan:
    """The fields are those that `commands.launch` writes. Most are explained at `suites.model.Request`."""

    runner: str
    root: str
    folder: str
    notes: str
    targets: list[str] | None
    skip: list[str]
    test_files: list[str]  # by their names alone; only if there are no targets
    changed: list[str]
    as_written: bool
    repeatable: bool
    record_seconds: float | None
    recorded: list[str]
    lane: int
    database_tag: str  # it differs between worktrees and between checks
    drops_databases: bool  # this launch is the cleanup
    writes_bytecode: bool
    users_variables: dict[str, str | None]  # the user's own values of the variables that the hook has set

    def __init__(self) -> None:
        with open(os.environ[PLAN], "rb") as file:
            vars(self).update(json.load(file))
        self.is_worker = WORKER in os.environ
        self._our_variables: dict[str, str] = {}
        self._paths: dict[str, str | None] = {}
        self.narrow(self.targets)

    def narrow(self, targets: list[str] | None) -> None:
        """Make these the targets of this process."""
        self.targets = targets
        self.files = dict.fromkeys(map(file_of, targets or ()))  # in the order of the targets
        self._ranks: dict[str, int] = {}
        for rank, target in enumerate(targets or ()):
            self._ranks.setdefault(target, rank)

    def wants_file(self, file: str) -> bool:
        return self.targets is None or file in self.files

    def rank(self, test: str, definition: str) -> int | None:
        """Return the place of the first target that covers a test, or None if none does."""
        if self.targets is None:
            return 0
        spellings = [*_covering(test), definition]
        return min((self._ranks[spelling] for spelling in spellings if spelling in self._ranks), default=None)

    def own_path(self, name: str) -> str | None:
        """Return an absolute path as one from the root, or None if it is not the project's own. The root is ""."""
        if name not in self._paths:
            self._paths[name] = self._find_own_path(name)
        return self._paths[name]

    def _find_own_path(self, name: str) -> str | None:
        inside = _resolved(name) + "/"
        if not inside.startswith(self.root + "/"):
            return None
        inside = inside[len(self.root) :]
        if "/site-packages/" in inside or inside.startswith("/.git/"):
            return None
        return inside.strip("/")

    def test_path(self, name: object) -> str:
        """Return the path by which a test file is known. A file that is a link is known by the link's name."""
        folder, base = os.path.split(os.path.abspath(str(name)))
        return os.path.relpath(os.path.join(_resolved(folder), base), self.root)

    def hide_variables(self) -> None:
        """Give the tests, and the programs that they start, the environment that the user gave."""
        if PLAN not in os.environ:
            return
        for name in (PLAN, PROBE, WORKER, LABELS, *self.users_variables):
            if name in os.environ:
                self._our_variables[name] = os.environ.pop(name)
        os.environ.update({name: value for name, value in self.users_variables.items() if value is not None})
        entries = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
        users_path = os.pathsep.join(entry for entry in entries if entry != self._our_variables.get(PROBE))
        if users_path:
            os.environ["PYTHONPATH"] = users_path

    def pass_to_workers(self) -> None:
        """Let the Python processes that start from now on attach, as workers of this one."""
        os.environ.update(self._our_variables)
        os.environ[WORKER] = "1"
        entries = [self._our_variables[PROBE], os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, entries))


def _resolved(name: str) -> str:
    try:
        return str(real.realpath(name))
    except Exception:  # A test's mock of `os` may still be in place.
        return str(real.normpath(name))


def _covering(test: str) -> Iterator[str]:
    """Yield the targets that stand for a test: itself, itself without parameters, its classes and its file."""
    yield test
    file, _, name = test.partition("::")
    parts = [file, *name.partition("[")[0].split("::")]
    for count in range(len(parts), 0, -1):
        yield "::".join(parts[:count])
