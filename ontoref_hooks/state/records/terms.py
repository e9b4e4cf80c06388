"""What is kept of reading the terms: trust, compilations and signatures."""

from msgspec import Struct

from ...terms.model import Settings


class Trusted(Struct, kw_only=True):
    """The record that a person has trusted the repository."""

    signers: list[str]  # the fingerprints in allowed_signers at the time


class Compilation(Struct, kw_only=True):
    """Which terms are current, and how to tell that they no longer are."""

    version: str
    digest: str
    settings: Settings
    complete: bool  # False if a tool was missing or time ran out
    cut_at: list[float] = []  # the time limits at which Nickel files were cut off
    stamps: dict[str, str | None]  # by file; None for one that was too new for its stamp to be relied on
    expires: float | None = None  # when a signer's key becomes valid, or lapses


class Evaluation(Struct, kw_only=True):
    """The result of evaluating a Nickel file."""

    json: str = ""
    error: str = ""
    cut_at: float | None = None  # the time limit at which it was cut off
    imports: bool = False  # whether it imports other files
    final: bool = True  # False: the file was not at fault, so another try may do better


class Verification(Struct, kw_only=True):
    """The result of verifying a signature."""

    authentic: bool  # it matches the bytes, whoever made it
    key: str = ""  # the fingerprint of the key that made it
    signer: str = ""  # the name under which allowed_signers lists the key
    as_issuer: bool = False  # whether that name is the directive's `issuer`

    @property
    def flaw(self) -> str:
        """Why the signature does not count, or "" if it does."""
        if not self.authentic:
            return "its signature does not match its bytes; sign it again"
        if not self.signer:
            return f"it is signed with the key {self.key}, which allowed_signers does not allow"
        return ""
