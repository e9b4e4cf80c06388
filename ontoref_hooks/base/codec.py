"""JSON, and digests of it."""

import hashlib
import json
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def dumps(value: object) -> str:
    """A file name that is not UTF-8 holds lone surrogates, which only the standard library's encoder lets through."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return _ascii(value)


def loads(text: str | bytes, shape: type[T]) -> T:
    """Raises ValueError. Lone surrogates again need the standard library."""
    try:
        return msgspec.json.decode(text, type=shape)
    except ValueError:
        return msgspec.convert(json.loads(text), shape)


def digest(*parts: object) -> str:
    """Stored trust is kept under these, so the same parts must give the same digest in every release."""
    return hashlib.blake2b(_ascii(parts).encode(), digest_size=12).hexdigest()


def _plain(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value)
    return {field.encode_name: getattr(value, field.name) for field in msgspec.structs.fields(value)}


_ascii = json.JSONEncoder(separators=(",", ":"), default=_plain).encode
