"""What one of the project's commands turns into: a step that is safe to run, or a refusal."""

import re
from dataclasses import dataclass

from .project import Package
from .tools import PROGRAMS, UNKNOWN, Tool

_CHECKING = {"test", "tests", "lint", "check", "checks", "typecheck", "typing", "types", "vet", "verify", "validate"}
_CHECKING |= {"unit", "spec", "no", "forbid", "clippy"} | PROGRAMS - {"go", "cargo", "node", "python", "bun", "next"}
_VARIANT = {"fix", "write", "watch", "update", "cov", "cover", "coverage", "dev", "debug", "ui"}
_CHANGING = {"fix", "fixer", "autofix", "write", "update", "format", "formatter", "reformat", "fmt"}
_MIXED = {"format", "fmt", "style", "ci", "qa"}
_OTHER = {"build", "gen", "generate", "install", "setup", "clean", "publish", "release", "deploy", "bench", "e2e"}
_OTHER |= {"upload", "docker", "serve", "server", "start", "snapshot", "snapshots", "sync", "bump", "migrate", "seed"}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def promises_a_check(name: str) -> bool:
    """Whether a script of this name should only check, as `lint` or `test:unit` should and `lint:fix` need not."""
    if re.match(r"pre(?!ttier)|post", name):
        return False
    return bool(_words(name) & _CHECKING) and not _words(name) & (_VARIANT | _OTHER)


def may_hold_a_check(name: str) -> bool:
    """Whether a script of this name may call a tool that has a checking form, as `format` may."""
    return bool(_words(name) & (_CHECKING | _MIXED)) and not _words(name) & _OTHER


def promises_a_change(name: str) -> bool:
    return bool(_words(name) & (_CHANGING | _OTHER)) and "check" not in _words(name)


@dataclass(frozen=True)
class Origin:
    """Where a command stands."""

    package: Package  # the folder in which it runs
    file: str  # root-relative
    name: str  # of the script, target, hook or section
    vouched: bool = True  # the names that lead here promise a check, so a program that is not known may run
    env: tuple[str, ...] = ()
    callers: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return f"{self.file} {self.name}".strip()


@dataclass(frozen=True)
class Step:
    origin: Origin
    command: str
    tool: Tool = UNKNOWN
    target: str = ""  # what it is aimed at, which tells two uses of one tool apart
    env: tuple[str, ...] = ()
    homes: tuple[str, ...] = ()  # the project's own folders that hold its programs
    as_written: bool = False  # the project's own way to call it does just this
    builds: bool = False  # as written, it also makes files that later commands may need
    scope: tuple[str, ...] = ()  # where the project states one


@dataclass(frozen=True)
class Refusal:
    origin: Origin
    why: str  # "" where there is nothing to tell
    tool: Tool = UNKNOWN
    builds: bool = False
    idle: bool = False  # it is no check by itself, but is harmless to run along with one


Outcome = Step | Refusal


def refuse(origin: Origin, command: str, cause: str, tool: Tool = UNKNOWN, builds: bool = True) -> Refusal:
    return Refusal(origin, f"`{brief(command)}` {cause}; add it by hand if it is safe to run", tool, builds)


def brief(command: str) -> str:
    line = " ".join(command.split())
    return line if len(line) <= 50 else f"{line[:47]}..."
