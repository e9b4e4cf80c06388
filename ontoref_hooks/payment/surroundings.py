"""What a check runs in, besides the content: its variables, its programs, and the packages beside those."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob
from pathlib import Path

from .. import hosts
from ..base import codec, files
from ..findings.command import runs_a_task
from ..system import process
from ..terms.model import Contract
from ..terms.planner import Planner

# Tools choose their format by these, and verdicts are compared whoever started the runs.
_MARKS_OF_AN_AGENT = frozenset((*hosts.AGENT_MARKS, "AGENT", "CLAUDE_CODE", "REPL_ID"))
# The variables that checks commonly go by. Most others differ between any two terminals, and mean nothing.
_TELLING = re.compile(
    rf"(?!{'|'.join(hosts.OWN_VARIABLES)})"
    r"(?:(?:PYTHON|PYTEST_|DJANGO_|NODE_|RUST|CGO_|LC_)\w*|\w+_(?:URL|URI|DSN|HOST|PORT|ENV)|CI|TZ|LANG|JAVA_HOME"
    r"|GO(?:FLAGS|OS|ARCH|TOOLCHAIN)|(?:C|CXX|LD)FLAGS|CC|CXX)"
)
_INSTALLERS_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")


class Surroundings:
    """Each answer is kept, so one that is asked for before a run is not swayed by what the run touches."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self._worktree = planner, planner.worktree
        self._signs: dict[tuple[str, ...], str] = {}
        self._listings: dict[str, str] = {}

    def environment(self, level: str) -> dict[str, str]:
        env = {
            name: value for name, value in self._planner.environment(level).items() if name not in _MARKS_OF_AN_AGENT
        }
        if own_code := list(dict.fromkeys(self._own_code(env["PATH"]))):
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*own_code, env.get("PYTHONPATH")]))
        return env

    def sign(self, contract: Contract) -> str:
        """A cheap digest that changes when the programs that would run do, or the packages installed beside them."""
        key = (contract.dir, *contract.programs, "", *contract.ignored, "", *contract.scripts[:1])
        if key not in self._signs:
            self._signs[key] = codec.digest(list(self._facts(contract)))
        return self._signs[key]

    def variables(self, contract: Contract) -> str:
        """A digest of those that the check is likely to go by, or names."""
        named = set(re.findall(r"\$\{?(\w+)", contract.run)).difference(_MARKS_OF_AN_AGENT, ("PWD", "PATH"))
        names = (name for name in os.environ if name in named or _TELLING.fullmatch(name))
        return codec.digest(sorted((name, os.environ[name]) for name in names))

    def _facts(self, contract: Contract) -> Iterator[object]:
        worktree, search = self._worktree, self._planner.search_path(contract.dir)
        home = worktree.path(contract.dir)
        # `npm run`, `uv run` and their like find their tools here without PATH.
        folders = [f"{home}/node_modules", *_package_folders(f"{home}/.venv")]
        yield [files.stamp(worktree.path(path)) for path in contract.ignored]
        for program in contract.programs:
            found = os.path.join(worktree.root, program) if "/" in program else process.which(program, search)
            if found and program.removeprefix("./") not in contract.scripts:
                yield found, files.stamp(found)
            folders += _package_folders(os.path.dirname(os.path.dirname(found))) if found else ()
        yield [self._listing(folder) for folder in dict.fromkeys(folders)]
        if contract.scripts or runs_a_task(contract.run):  # which programs those call is not known
            yield [folder for folder in dict.fromkeys(search.split(os.pathsep)) if os.path.isdir(folder)]

    def _listing(self, folder: str) -> str:
        """Of its packages. The caches that tools keep among them are left out."""
        if folder not in self._listings:
            entries: list[object] = []
            with suppress(OSError):
                entries += sorted(
                    (e.name, e.inode()) for e in os.scandir(folder) if e.name[0] != "." and e.name != "__pycache__"
                )
                entries += (files.stamp(f"{folder}/{name}") for name in _INSTALLERS_RECORDS)
            self._listings[folder] = codec.digest(entries)
        return self._listings[folder]

    def _own_code(self, search: str) -> Iterator[str]:
        """In a linked worktree, its own twin of each folder of the main one's that an editable install points at."""
        root, main = self._worktree.root, self._worktree.main
        if root == main:
            return
        pointer = re.compile(rf"""(?<![^\s'"]){re.escape(main)}(/[^\n'"]*)?(?![^\n'"])""")
        for folder in (f for bin in search.split(os.pathsep) for f in _package_folders(os.path.dirname(bin))):
            for file in (*glob(f"{escape(folder)}/*.pth"), *glob(f"{escape(folder)}/_*editable*.py")):
                with suppress(OSError):
                    for inside in pointer.findall(os.fsdecode(Path(file).read_bytes())):
                        # A path file names a folder of packages, and a finder a package itself.
                        twin = root + (inside if file.endswith(".pth") else os.path.dirname(inside)).rstrip("/")
                        if os.path.isdir(twin) and not files.under(main + inside, root):
                            yield twin


def _package_folders(prefix: str) -> list[str]:
    """Where the programs in `prefix`/bin, or in node_modules/.bin, have their packages."""
    if prefix.endswith("/node_modules"):
        return [prefix]
    try:
        names = os.listdir(f"{prefix}/lib")
    except OSError:
        return []
    return [f"{prefix}/lib/{name}/site-packages" for name in sorted(names) if name.startswith("python3")]
