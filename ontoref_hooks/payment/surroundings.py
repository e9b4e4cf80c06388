"""What a check runs in, besides the content: its variables, its programs, and the packages beside those."""

import os

from ..base import codec, files
from ..system import process
from ..terms.model import Contract
from ..terms.planner import Planner


class Surroundings:
    """Each answer is kept, so one that is asked for before a run is not swayed by what the run touches."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self._worktree = planner, planner.worktree
        self._signs: dict[tuple[str, ...], str] = {}

    def environment(self, level: str) -> dict[str, str]:
        return self._planner.environment(level)

    def sign(self, contract: Contract) -> str:
        """A cheap digest that changes when the programs that would run do, or the packages installed beside them."""
        key = (contract.dir, *contract.programs, "", *contract.ignored)
        if key not in self._signs:
            stamps = [f"{path} {stamp}" for path in self._tools(contract) if (stamp := files.stamp(path))]
            self._signs[key] = codec.digest(stamps)
        return self._signs[key]

    def _tools(self, contract: Contract) -> list[str]:
        worktree, search = self._worktree, self._planner.search_path(contract.dir)
        home = worktree.path(contract.dir)
        # `npm run`, `uv run` and their like find their tools here without PATH.
        paths = [f"{home}/node_modules", *_packages(f"{home}/.venv"), *map(worktree.path, contract.ignored)]
        for program in contract.programs:
            found = os.path.join(worktree.root, program) if "/" in program else process.which(program, search)
            if found and program.removeprefix("./") not in contract.scripts:
                paths.append(found)
            paths += _packages(os.path.dirname(os.path.dirname(found))) if found else ()
        return paths


def _packages(prefix: str) -> list[str]:
    """Where the programs in `prefix`/bin, or in node_modules/.bin, have their packages."""
    if prefix.endswith("/node_modules"):
        return [prefix]
    try:
        names = os.listdir(f"{prefix}/lib")
    except OSError:
        return []
    return [f"{prefix}/lib/{name}/site-packages" for name in sorted(names) if name.startswith("python3")]
