"""JSON, signals and digests, taken from the C halves of the standard library.

The public wrappers import `re` and `enum`, which cost an idle event as much again as all the rest of its work.
"""

from __future__ import annotations

import _blake2
import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal

__all__ = ["checksum", "digest", "dumps", "loads", "sha", "signal"]

_WORTH_OPENSSL = 1 << 18  # bytes; it hashes several times faster, and takes 3 ms to load


class _Options:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


_options: Any = _Options
_scan = _json.make_scanner(_options)
_encode = _json.make_encoder(None, vars, _json.encode_basestring_ascii, None, ":", ",", False, False, True)


def loads(text: str) -> Any:
    """The JSON value that `text` starts with. Raises ValueError as `json.loads` does."""
    try:
        return _scan(text, 0)[0]
    except (StopIteration, SystemError):  # the scanner can word an error only once `json` is loaded
        import json

        return json.loads(text)


def dumps(value: object) -> str:
    """ASCII JSON, in which a file name that is not UTF-8 survives. A Record is written as its fields."""
    return "".join(_encode(value, 0))


def checksum(data: bytes) -> int:
    return int.from_bytes(_blake2.blake2b(data, digest_size=4).digest())


def digest(*parts: object) -> str:
    return _blake2.blake2b(dumps(parts).encode(), digest_size=12).hexdigest()


def sha(kind: int, header: bytes, data: bytes) -> str:
    """SHA-1 or SHA-256, in hexadecimal."""
    try:
        hasher = __import__("_sha1").sha1() if kind == 1 and len(data) < _WORTH_OPENSSL else None
    except ImportError:  # some systems build Python without it
        hasher = None
    if hasher is None:
        import hashlib

        hasher = hashlib.new(f"sha{kind}", usedforsecurity=False)
    hasher.update(header)
    hasher.update(data)
    return str(hasher.hexdigest())
