"""What is kept of reading the terms: trust, compilations and signatures."""

from msgspec import Struct

from ...terms.model import Settings


class Trusted(Struct, kw_only=True):
    signers: list[str]  # the fingerprints in allowed_signers at the time


class Compilation(Struct, kw_only=True):
    """Which terms are current, and how to tell that they no longer are."""

    version: str
    digest: str
    settings: Settings
    complete: bool
    cut_at: list[float] = []  # the limits that Nickel files ran into
    stamps: dict[str, str | None]
    expires: float | None = None  # when a signer's key becomes valid, or lapses


class Evaluation(Struct, kw_only=True):
    """Of a Nickel file."""

    json: str = ""
    error: str = ""
    cut_at: float | None = None  # the limit that it ran into
    imports: bool = False
    final: bool = True  # False: the file was not at fault, so another try may do better


class Verification(Struct, kw_only=True):
    """Of a signature."""

    authentic: bool  # it matches the bytes, whoever made it
    key: str = ""
    signer: str = ""  # the name under which allowed_signers lists the key
    as_issuer: bool = False

    @property
    def flaw(self) -> str:
        if not self.authentic:
            return "its signature does not match its bytes; sign it again"
        return "" if self.signer else f"it is signed with the key {self.key}, which allowed_signers does not allow"
