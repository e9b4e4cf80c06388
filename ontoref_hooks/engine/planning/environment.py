"""What a check runs in, besides the content: its variables, its programs, and the packages beside those."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from ... import hosts
from ...base import codec, files
from ...findings.circumstances import runs_a_task
from ...private_copy import linked_worktree_environment
from ...system import process
from ...terms.model import Contract
from ...terms.planner import Planner

# Tools choose their format by these, and results are compared whoever started the runs.
_MARKS_OF_AN_AGENT = frozenset((*hosts.AGENT_MARKS, "AGENT", "CLAUDE_CODE", "REPL_ID"))
_VARIABLE = re.compile(r"\$\{?(\w+)")
# The variables that checks commonly go by. Most others differ between any two terminals, and mean nothing.
# Python sets LC_CTYPE for itself where no locale is set.
_RELEVANT_VARIABLE = re.compile(
    rf"(?!LC_CTYPE|{'|'.join(hosts.OWN_VARIABLES)})"
    r"(?:(?:PYTHON|PYTEST_|DJANGO_|NODE_|RUST|CGO_|LC_)\w*|\w+_(?:URL|URI|DSN|HOST|PORT|ENV)|CI|TZ|LANG|JAVA_HOME"
    r"|GO(?:FLAGS|OS|ARCH|TOOLCHAIN)|(?:C|CXX|LD)FLAGS|CC|CXX)"
)
_INSTALLERS_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")


class Environment:
    """The environment of a worktree's checks.

    Each answer is kept, so one that is asked for before a run is not swayed by what the run touches.
    """

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._worktree = planner.worktree
        self._fingerprints: dict[tuple[str, ...], str] = {}
        self._variables: dict[str, dict[str, str]] = {}
        self._listings: dict[str, str] = {}

    def variables_for(self, level: str) -> dict[str, str]:
        """Return the environment variables of a check whose folder is `level`."""
        if level not in self._variables:
            usual = self._planner.environment(level)
            unmarked = {name: value for name, value in usual.items() if name not in _MARKS_OF_AN_AGENT}
            # A folder such as ROOT/../tools lies outside the project, so it must not be taken for one in the copy.
            folders = unmarked["PATH"].split(os.pathsep)
            unmarked["PATH"] = os.pathsep.join(os.path.normpath(each) if ".." in each else each for each in folders)
            self._variables[level] = linked_worktree_environment(self._worktree, unmarked)
        return self._variables[level]

    def fingerprint(self, contract: Contract) -> str:
        """Return a cheap digest of the programs that would run, and of the packages installed beside them."""
        key = (contract.dir, *contract.programs, "", *contract.ignored, "", *contract.scripts[:1])
        if key not in self._fingerprints:
            self._fingerprints[key] = codec.digest(list(self._facts(contract)))
        return self._fingerprints[key]

    def digest_of_variables(self, contract: Contract) -> str:
        """Return a digest of the variables that the check is likely to go by, or names."""
        named = set(_VARIABLE.findall(contract.run)).difference(_MARKS_OF_AN_AGENT, ("PWD", "PATH"))
        names = (name for name in os.environ if name in named or _RELEVANT_VARIABLE.fullmatch(name))
        return codec.digest(sorted((name, os.environ[name]) for name in names))

    def _facts(self, contract: Contract) -> Iterator[object]:
        """Yield the values that a fingerprint is made of."""
        worktree = self._worktree
        search_path = self._planner.search_path(contract.dir)
        home = worktree.path(contract.dir)
        yield [files.stamp(worktree.path(path)) for path in contract.ignored]

        # `npm run`, `uv run` and their like find their tools here without PATH.
        package_folders = [f"{home}/node_modules", *_package_folders(f"{home}/.venv")]
        for program in contract.programs:
            file = self._file_of(program, search_path)
            if not file:
                continue
            if program.removeprefix("./") not in contract.scripts:
                yield file, files.stamp(file)
            package_folders += _package_folders(os.path.dirname(os.path.dirname(file)))
        yield [self._listing(folder) for folder in dict.fromkeys(package_folders)]

        if contract.scripts or runs_a_task(contract.run):  # which programs those call is not known
            yield [folder for folder in dict.fromkeys(search_path.split(os.pathsep)) if os.path.isdir(folder)]

    def _file_of(self, program: str, search_path: str) -> str | None:
        if "/" in program:
            return os.path.join(self._worktree.root, program)
        return process.which(program, search_path)

    def _listing(self, folder: str) -> str:
        """Return a digest of the packages in a folder, without the caches that tools keep among them."""
        if folder not in self._listings:
            entries: list[object] = []
            with suppress(OSError):
                packages = (entry for entry in os.scandir(folder) if not entry.name.startswith((".", "__pycache__")))
                entries += sorted((entry.name, entry.inode()) for entry in packages)
                entries += (files.stamp(f"{folder}/{name}") for name in _INSTALLERS_RECORDS)
            self._listings[folder] = codec.digest(entries)
        return self._listings[folder]


def _package_folders(prefix: str) -> list[str]:
    """Return the folders that hold the packages of the programs in `prefix`/bin, or in node_modules/.bin."""
    if prefix.endswith("/node_modules"):
        return [prefix]
    try:
        names = os.listdir(f"{prefix}/lib")
    except OSError:
        return []
    return [f"{prefix}/lib/{name}/site-packages" for name in sorted(names) if name.startswith("python3")]
