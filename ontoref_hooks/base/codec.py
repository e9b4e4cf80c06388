"""JSON, and digests of it.

msgspec handles records, and orjson the JSON that has no record type. Neither accepts a lone surrogate, which is how
Python holds a file name that is not UTF-8, and orjson has no integer of over 64 bits. The standard library takes over
for those.
"""

import hashlib
import json
import re
from typing import Any, TypeVar

import msgspec
import orjson

T = TypeVar("T")

# orjson would read an integer of over 64 bits as a float, and lose digits.
_LONG_NUMBER = re.compile(rb"\d{19}")


def dumps(value: object) -> str:
    """Return a record, or plain data that may hold records, as one line of JSON."""
    try:
        if isinstance(value, msgspec.Struct):
            return msgspec.json.encode(value).decode()
        return orjson.dumps(value, default=msgspec.to_builtins).decode()
    except (UnicodeEncodeError, orjson.JSONEncodeError):
        return canonical(value)


def indented(value: object) -> str:
    """Return plain data as JSON for people to read, indented by two spaces and with no newline at the end."""
    try:
        return orjson.dumps(value, default=msgspec.to_builtins, option=orjson.OPT_INDENT_2).decode()
    except orjson.JSONEncodeError:
        return json.dumps(value, indent=2, default=_as_plain_data)


def loads(text: str | bytes, shape: type[T]) -> T:
    """Read JSON as the given type. Raises ValueError if it is not JSON, or has another shape."""
    try:
        return msgspec.json.decode(text, type=shape)
    except ValueError:
        return msgspec.convert(json.loads(text), shape)


def parse(text: str | bytes) -> Any:
    """Read JSON of any shape, with or without a byte-order mark. Raises ValueError if it is not JSON."""
    if isinstance(text, str):
        text = text.encode(errors="surrogatepass")
    if _LONG_NUMBER.search(text):
        return json.loads(text)
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return json.loads(text)


def canonical(value: object) -> str:
    """Return compact ASCII JSON. Trust is stored under digests of this text, so no release may change it."""
    return _CANONICAL.encode(value)


def toml_string(text: str) -> str:
    """Return the text as a TOML string. That is a JSON string, except that TOML also escapes DEL."""
    return dumps(text).replace("\x7f", "\\u007f")


def digest(*parts: object) -> str:
    """Return a short hash of the parts, which is the same in every release."""
    return hashlib.blake2b(canonical(parts).encode(), digest_size=12).hexdigest()


def _as_plain_data(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value)
    return {field.encode_name: getattr(value, field.name) for field in msgspec.structs.fields(value)}


_CANONICAL = json.JSONEncoder(separators=(",", ":"), default=_as_plain_data)
