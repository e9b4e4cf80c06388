"""The data of discovery: where a command was found, the candidates made from it, and the checks that are chosen."""

from msgspec import Struct

from .project import Package
from .tools import UNKNOWN, Tool

# This stands in a command for a value that cannot be found by reading. Such a command is never run, offered or shown.
UNRESOLVED = "$UNRESOLVED"
# This stands for the variables of a file such as .env, which may be secrets and so are not copied into the terms.
UNREAD_VARIABLES = f"ENV={UNRESOLVED}"
# This is the name of an origin whose tests were guessed from the names of their files.
LAYOUT = "layout"


class Origin(Struct, frozen=True):
    """The place where some shell code was found, and what may run unasked from there."""

    package: Package  # the folder in which the code runs
    file: str  # relative to the root
    name: str = ""  # of the script, target, job or section
    call: str = ""  # the project's own command for running it, such as `npm run lint`
    env: tuple[str, ...] = ()  # assignments, as shell text
    bash: bool = False
    named_like_a_check: bool = False  # if so, even an unknown command is worth offering
    allows_tests: bool = False  # a known test runner may run unasked
    allows_one_step: bool = False  # any command may run unasked, if it is the only one
    in_ci: bool = False  # it is in a CI job or a tox environment
    job_env: tuple[str, ...] = ()  # assignments that a CI job or its workflow makes for all of its commands
    has_services: bool = False  # that job starts servers, such as a database
    implied: bool = False  # a config file or the layout implies the command; nobody wrote it
    callers: tuple[str, ...] = ()  # the scripts that led here

    @property
    def source(self) -> str:
        return f"{self.file} {self.name}".strip()


class FoundCommand(Struct, frozen=True):
    """A candidate: a command that may become a check."""

    origin: Origin
    command: str  # shell text, to be run in the origin's folder
    tool: Tool = UNKNOWN
    program_folders: tuple[str, ...] = ()  # the project's own folders that hold its programs
    operands: tuple[str, ...] = ()  # the paths and globs that it names, relative to the root
    options: tuple[str, ...] = ()  # its other arguments
    narrowed: str = ""  # the command with {files} or {tests} in place of the operands
    scope: tuple[str, ...] = ()  # set only if the project states one
    omitted_steps: str = ""  # what the project runs before it, and the check does not
    partial: bool = False  # it runs only some of the package's tests, or needs variables that cannot be read
    doubt: str = ""  # why it may not run unasked
    obstacle: str = ""  # why it cannot run at all

    @property
    def targets(self) -> tuple[str, ...]:
        """The paths that the command looks at."""
        return self.operands or (self.origin.package.folder,)

    @property
    def select(self) -> str:
        """The value for the contract's `select`, or "" if this command cannot be given a choice of tests."""
        if self.tool.select == "name" and not self.narrowed:
            return ""
        if self.tool.select != "name" and "{files}" in self.command:
            return ""
        return self.tool.select


class InPackage(Struct, frozen=True):
    """What a check does inside its package. Checks that do the same in many packages can share a contract."""

    folder: str
    tool: str  # the name of the tool, or of the script if the tool is unknown
    run: str  # to be run in the folder
    narrowed_run: str = ""
    reads: tuple[str, ...] = ()  # the folders whose files can change the result; empty for a plain linter


class FoundCheck(Struct, frozen=True):
    """A command that judges the project and changes none of its files."""

    id: str
    run: str  # for `sh -c` in the repository's root
    source: str  # where it was found, for people
    scope: tuple[str, ...]  # gitignore patterns from the root
    inputs: tuple[str, ...] = ()  # the config and lock files that exist, as anchored patterns
    lock: str = ""
    kind: str = ""  # this is the same for all runs of one kind of tool in one folder
    runs_code: bool = False  # it runs the project's own code, which may need a port or a database to itself
    select: str = ""
    narrowed_run: str = ""  # the command with {files} or {tests}
    narrowed_scope: tuple[str, ...] = ()
    omitted_steps: str = ""
    doubt: str = ""  # why it may not run unasked
    path_prefix: str = ""  # the start of `run` that sets PATH, if it has one
    in_package: InPackage | None = None  # None at the root, and for a check of several packages


class Skipped(Struct, frozen=True):
    what: str
    why: str


class Found(Struct, frozen=True):
    checks: list[FoundCheck]  # these may run unasked
    offers: list[FoundCheck]  # these need the user's consent
    skipped: list[Skipped]
    path: list[str]  # the folders, absolute or relative to the root, to put first on every command's PATH
