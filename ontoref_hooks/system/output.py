"""What a check printed, made fit to read: decoded, as a terminal would have left it, and with secrets masked."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..base.notices import masked
from .process import KEPT
from .streams import Stream

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_LINE_START = re.compile(r"\x1b\[[01]?G")
_LINE_WIPE = re.compile(r"\x1b\[2K|(?<=\r)\x1b\[0?[JK]")
_UP = re.compile(r"\x1b\[(\d{0,4})[AF]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARGIN = 4096  # characters dropped beside a cut that falls in the only line
# Findings are read in the turn's time, at worst 2 µs a character or 20 µs a line.
_CHARACTERS_A_SECOND = 200_000
_LEAST = 20_000  # characters that are read even after the deadline
_MOST_LINES = 50_000


def text_of(streams: Sequence[Stream], seconds: float) -> tuple[str, bool]:
    """As much of the output of a run's batches as can be read in a part of that time, and whether that is all of it."""
    parts = []
    for stream in streams:
        if stream.dropped:
            head, tail = _clean(stream.head), _clean(stream.tail)
            # Half of a line could be read as a finding of its own, or hold half of a secret.
            head, tail = head.rpartition("\n")[0] or head[:-_MARGIN], tail.partition("\n")[2] or tail[_MARGIN:]
            parts.append(f"{head}\n… about {stream.dropped:,} bytes left out …\n{tail}")
        else:
            parts.append(_clean(stream.head + stream.tail))
    text = "\n".join(parts)
    most = min(4 * KEPT, _LEAST + seconds * _CHARACTERS_A_SECOND, len(text) * _MOST_LINES / (text.count("\n") + 1))
    return excerpt(text, int(most)), len(text) <= most and not any(stream.dropped for stream in streams)


def _clean(data: bytearray) -> str:
    text = _LINE_WIPE.sub("\r\0", _LINE_START.sub("\r", masked(data.decode(errors="replace"))))
    first, *rest = _UP.split(text)
    lines = first.split("\n")
    for count, more in zip(rest[::2], rest[1::2], strict=True):  # a program goes up to draw those lines anew
        lines[-1 - int(count or 1) :] = more.split("\n")
    text = _ESCAPES.sub("", "\n".join(lines))
    if "\b" in text:
        text = "\n".join(map(_without_backspaces, text.split("\n")))
    if "\r" in text:  # what was written last stands; after a wipe that is the NUL, which goes with the controls
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return masked(_CONTROLS.sub("", text))


def _without_backspaces(line: str) -> str:
    """Return a line less the characters that backspaces went over, as a spinner's are."""
    if "\b" not in line:
        return line
    kept: list[str] = []
    for character in line:
        if character == "\b":
            del kept[-1:]
        else:
            kept.append(character)
    return "".join(kept)


def excerpt(text: str, most: int) -> str:
    """The head, where compilers say what matters, and the tail, where test runners do."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 3], text[-(most * 2 // 3 - 8) :]
    return (head.rpartition("\n")[0] or head) + "\n…\n" + (tail.partition("\n")[2] or tail)
