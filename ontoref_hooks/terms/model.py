"""The terms as plain data. They are compiled when a file changes, and each event reads them back."""

import os
from typing import Literal

from msgspec import Struct, field

from ..base.notices import Notice

OrderKind = Literal["sow", "directive"]
# A compiled pattern: whether a match includes or excludes the path, the prefix that the path must start with, a test
# for the rest of the path, and that test's argument. The tests are:
#   all     anything
#   path    nothing more, or something inside that folder
#   name    a file or folder with exactly this name, at any depth
#   suffix  a file or folder whose name ends so, at any depth
#   regex   this regular expression, matched against the whole path
Pattern = tuple[bool, str, Literal["all", "path", "name", "suffix", "regex"], str]

MOMENTS = ("Turn", "Commit", "Receipt", "Refute")
RUNNERS = ("pytest", "unittest", "vitest", "jest", "go", "cargo", "name")  # the values of `select`
FILES = "{files}"  # in a command, it stands for the changed files
TESTS = "{tests}"  # in a command with `select = "name"`, it stands for the chosen test files


class Limits(Struct, kw_only=True):
    """The limits on what one turn may spend."""

    tokens: int | None = None
    usd: float | None = None
    calls: int | None = None
    on_over: Literal["Warn", "Stop"] = "Warn"

    @property
    def limited(self) -> bool:
        return bool(self.tokens or self.usd or self.calls)


class Price(Struct, kw_only=True):
    """A model's price, in dollars for a million tokens of each kind. None means that the terms do not say."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None


class Settings(Struct, kw_only=True):
    """The keys of hooks.toml. Durations are in seconds."""

    budget: float = 30.0
    max_blocks: int = 2
    jobs: int = 0  # 0: as many as there are cores
    path: list[str] = []
    levels: list[str] = []
    on_mismatch: str = "Warn"
    turn_time: float | None = None
    planner: list[str] = []
    ahead: bool = False
    summary: bool = False
    spend: Limits = field(default_factory=Limits)
    prices: dict[str, Price] = {}  # by a model's name, or the start of it and a star
    valid: bool = True  # False if the file has a fault

    @property
    def slots(self) -> int:
        """How many runs may go side by side."""
        if self.jobs:
            return self.jobs
        cores = os.cpu_count() or 1
        if hasattr(os, "sched_getaffinity"):
            cores = len(os.sched_getaffinity(0))
        return max(2, cores)


class Contract(Struct, kw_only=True):
    """One check: its command, and when it is due. Paths are relative to the repository's root."""

    sow: str
    id: str
    run: str
    source: str  # the file that holds it
    terms: str = ""  # a digest of what it runs, and over what
    dir: str = "."
    pay_at: str = "Receipt"
    scopes: list[list[Pattern]] = []  # a path must match each; narrowest first
    inputs: list[Pattern] = []
    scripts: list[str] = []  # the repository's files that its command executes
    programs: list[str] = []  # the programs that its command starts
    ignored: list[str] = []  # its scripts and inputs that git ignores; no snapshot holds these
    timeout: float | None = None
    cost: float | None = None
    on_fail: str = "Block"
    cache: bool = True
    lock: str = ""
    select: str = ""  # the test runner, if a turn runs only the tests that it reaches
    ahead: bool | None = None  # whether it may run in the background; None: unless it uses a server

    @property
    def name(self) -> str:
        return f"{self.sow}/{self.id}"

    @property
    def per_file(self) -> bool:
        return FILES in self.run


class Order(Struct, kw_only=True):
    """A SOW or a directive. Both come into force, and leave it, by the same rules."""

    kind: OrderKind
    id: str
    path: str
    level: str = "."  # the folder whose .ontoref/ holds it
    sha256: str = ""
    states_id: bool = False  # its file gives the id, instead of being named after it
    invalid: bool = False
    archived: bool = False
    title: str = ""
    text: str = ""
    issuer: str = ""
    scope: list[Pattern] = []  # empty only in an invalid order or a directive
    commands: list[str] = []
    contracts: list[Contract] = []
    supersedes: list[str] = []
    amends: list[str] = []
    rank: int = 0  # its position from oldest to newest; it always comes after what it supersedes or amends

    declares_validity: bool = False  # False for a draft
    in_force: bool = True
    probe: str = ""
    probe_scripts: list[str] = []
    on_unknown: str = ""
    start: float | None = None  # effective_from
    end: float | None = None  # effective_until
    closed: float | None = None  # the time of its receipt

    unsigned: bool = False  # it needs a signature that it does not have
    waives_signatures: bool = False  # its amendments need none
    authentic: bool | None = None  # whether its signature matches its bytes; None if it has none
    authorized: bool | None = None  # whether allowed_signers lists its signer; None if there is no such file
    signer: str = ""
    key: str = ""  # the fingerprint of its allowed signer; empty if it imports files, which are not signed


class Step(Struct, kw_only=True):
    """One step of a mode, and who may take it."""

    mode: str
    id: str
    actor: str
    cmd: str = ""
    on_mismatch: str = ""


class Fault(Struct, kw_only=True):
    """Something that is wrong with a terms file."""

    path: str
    cause: str

    def notice(self) -> Notice:
        return Notice(code="invalid", subject=self.path, text=f"{self.path}: {self.cause}", about=self.cause)


class Terms(Struct, kw_only=True):
    """Everything that a repository's terms files say."""

    settings: Settings
    sows: list[Order] = []  # sorted by rank, as are the directives
    directives: list[Order] = []
    steps: list[Step] = []
    faults: list[Fault] = []
    signers: list[str] = []  # the fingerprints in allowed_signers
    digest: str = ""

    def orders(self, kind: OrderKind) -> list[Order]:
        if kind == "sow":
            return self.sows
        return self.directives

    @property
    def contracts(self) -> list[Contract]:
        return [contract for sow in self.sows for contract in sow.contracts]
