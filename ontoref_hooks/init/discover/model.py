"""What discovery reads, and what it hands back."""

from msgspec import Struct

from .project import Package
from .tools import UNKNOWN, Tool

# Stands in a command for a value that reading cannot tell. No such command is run, offered or shown.
UNRESOLVED = "$UNRESOLVED"
LAYOUT = "layout"  # in place of a section, for tests that only the names of their files suggest
UNTOLD = f"ENV={UNRESOLVED}"  # stands for the variables of a file such as .env, which are not copied into the terms


class Origin(Struct, frozen=True):
    """Where some shell code stands, and what that allows."""

    package: Package  # the folder in which it runs
    file: str  # root-relative
    name: str = ""  # of the script, target, job or section
    call: str = ""  # the project's own command for running it
    env: tuple[str, ...] = ()  # assignments, as shell text
    bash: bool = False
    promising: bool = False  # its name suggests a check, so a command that is not known is worth offering
    runs_tests: bool = False  # a known test runner may run unasked
    runs_one_step: bool = False  # so may any command, if it is the only one
    implied: bool = False  # by a config file or the layout; nobody wrote the command
    callers: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return f"{self.file} {self.name}".strip()


class Candidate(Struct, frozen=True):
    """A command that may become a check."""

    origin: Origin
    command: str  # shell text, for the origin's folder
    tool: Tool = UNKNOWN
    homes: tuple[str, ...] = ()  # the project's own folders that hold its programs
    operands: tuple[str, ...] = ()  # the paths and globs that it names, root-relative
    options: tuple[str, ...] = ()  # its other arguments
    narrowed: str = ""  # the command with {files} or {tests} in place of the operands
    scope: tuple[str, ...] = ()  # where the project states one
    without: str = ""  # a step that the project runs before it, and that is left out
    partial: bool = False  # it runs only some of the package's tests, or needs variables that cannot be read
    doubt: str = ""  # why it may not run unasked
    lack: str = ""  # why it cannot run at all

    @property
    def targets(self) -> tuple[str, ...]:
        return self.operands or (self.origin.package.folder,)

    @property
    def select(self) -> str:
        can_attach = self.narrowed if self.tool.select == "name" else "{files}" not in self.command
        return self.tool.select if can_attach else ""


class Check(Struct, frozen=True):
    """A command that judges the project and changes none of its files."""

    id: str
    run: str  # for `sh -c` in the repository's root
    source: str  # where it was found, for people
    scope: tuple[str, ...]  # gitignore patterns from the root
    inputs: tuple[str, ...] = ()  # config and lock files that exist, as anchored patterns
    lock: str = ""
    kind: str = ""  # the same for all runs of one kind of tool in one folder
    runs_code: bool = False  # the project's own, which may need a port or a database to itself
    select: str = ""
    narrowed_run: str = ""  # with {files} or {tests}
    narrowed_scope: tuple[str, ...] = ()
    without: str = ""
    doubt: str = ""


class Skipped(Struct, frozen=True):
    what: str
    why: str


class Found(Struct, frozen=True):
    checks: list[Check]  # may run unasked
    offers: list[Check]  # may not
    skipped: list[Skipped]
    path: list[str]  # folders, root-relative or absolute, to put first on every command's PATH
