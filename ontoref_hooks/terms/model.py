"""The terms as plain data: compiled once when a file changes, and read back by each event."""

import os
from typing import Literal

from msgspec import Struct, field

from ..base.notices import Notice

Kind = Literal["sow", "directive"]
# Whether a match includes or excludes, the prefix, the test, and the test's argument.
Pattern = tuple[bool, str, Literal["all", "path", "name", "suffix", "regex"], str]

MOMENTS = ("Turn", "Commit", "Receipt", "Refute")
RUNNERS = ("pytest", "unittest", "vitest", "jest", "go", "cargo", "name")  # the values of `select`
FILES = "{files}"
TESTS = "{tests}"


class Limits(Struct, kw_only=True):
    """On what one turn may spend."""

    tokens: int | None = None
    usd: float | None = None
    calls: int | None = None
    on_over: Literal["Warn", "Stop"] = "Warn"

    @property
    def limited(self) -> bool:
        return bool(self.tokens or self.usd or self.calls)


class Price(Struct, kw_only=True):
    """Dollars for a million tokens of each kind. None: not stated."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None


class Settings(Struct, kw_only=True):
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
    valid: bool = True

    @property
    def slots(self) -> int:
        """How many runs may go side by side."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.jobs or max(2, cores or 1)


class Contract(Struct, kw_only=True):
    """Paths are relative to the repository's root."""

    sow: str
    id: str
    run: str
    source: str  # the file that holds it
    terms: str = ""  # a digest of what it runs, and over what
    dir: str = "."
    pay_at: str = "Receipt"
    scopes: list[list[Pattern]] = []  # a path must match each; narrowest first
    inputs: list[Pattern] = []
    scripts: list[str] = []
    programs: list[str] = []
    ignored: list[str] = []  # the scripts and inputs that git ignores, and so no snapshot holds
    timeout: float | None = None
    cost: float | None = None
    on_fail: str = "Block"
    cache: bool = True
    lock: str = ""
    select: str = ""  # the test runner, if a turn pays only for the tests that it reaches
    ahead: bool | None = None  # whether it may run in the background; None: unless it uses a server

    @property
    def name(self) -> str:
        return f"{self.sow}/{self.id}"

    @property
    def per_file(self) -> bool:
        return FILES in self.run


class Order(Struct, kw_only=True):
    """A SOW or a directive. Both come into force, and leave it, by the same rules."""

    kind: Kind
    id: str
    path: str
    level: str = "."
    sha256: str = ""
    states_id: bool = False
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
    rank: int = 0  # higher than that of all it supersedes or amends; otherwise, the later its date the higher

    declares_validity: bool = False
    in_force: bool = True
    probe: str = ""
    probe_scripts: list[str] = []
    on_unknown: str = ""
    start: float | None = None
    end: float | None = None
    closed: float | None = None  # the time of its receipt

    unsigned: bool = False  # it needs a signature that it does not have
    waives_signatures: bool = False
    authentic: bool | None = None
    authorized: bool | None = None
    signer: str = ""
    key: str = ""  # the fingerprint of an allowed signer who has signed all that it says


class Step(Struct, kw_only=True):
    mode: str
    id: str
    actor: str
    cmd: str = ""
    on_mismatch: str = ""


class Fault(Struct, kw_only=True):
    path: str
    cause: str

    def notice(self) -> Notice:
        return Notice(code="invalid", subject=self.path, text=f"{self.path}: {self.cause}", about=self.cause)


class Terms(Struct, kw_only=True):
    settings: Settings
    sows: list[Order] = []  # by rank, as are directives
    directives: list[Order] = []
    steps: list[Step] = []
    faults: list[Fault] = []
    signers: list[str] = []  # the fingerprints in allowed_signers
    digest: str = ""

    def orders(self, kind: Kind) -> list[Order]:
        return self.sows if kind == "sow" else self.directives

    @property
    def contracts(self) -> list[Contract]:
        return [contract for sow in self.sows for contract in sow.contracts]
