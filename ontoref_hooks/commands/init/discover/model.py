"""What discovery hands back."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """A command that judges the project and changes none of its files."""

    id: str
    run: str  # for `sh -c` in the repository's root
    source: str  # where it was found, for people
    scope: tuple[str, ...]  # gitignore patterns from the root
    inputs: tuple[str, ...]  # config and lock files that exist, as anchored patterns
    lock: str = ""  # checks that share a lock must not run side by side


@dataclass(frozen=True)
class Skipped:
    """Something that looked like a check, and the reason that it is not offered."""

    what: str
    why: str


@dataclass(frozen=True)
class Found:
    checks: list[Check]
    skipped: list[Skipped]
    path: list[str]  # folders, root-relative or absolute, to put first on every command's PATH
