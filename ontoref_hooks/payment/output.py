"""What a check printed, made fit to read: decoded, without terminal escapes, and with secrets masked."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..base.notices import masked
from ..system.process import KEPT
from ..system.streams import Stream

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARGIN = 4096  # characters dropped beside a cut that falls in the only line
# Findings are read in the turn's time, at worst 2 µs a character or 20 µs a line.
_CHARACTERS_A_SECOND = 200_000
_LEAST = 20_000  # characters that are read even after the deadline
_MOST_LINES = 50_000
_MISSING_MODULE = re.compile(
    r"^\S.*python[\w.]*: (?:Error while finding module specification [^(]*\(\w+: )?No module named '?([\w.]+)",
    re.MULTILINE,
)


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
    text = _ESCAPES.sub("", masked(data.decode(errors="replace")))
    return masked(_CONTROLS.sub("", text.replace("\r\n", "\n").replace("\r", "\n")))


def excerpt(text: str, most: int) -> str:
    """The head, where compilers say what matters, and the tail, where test runners do."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 3], text[-(most * 2 // 3 - 8) :]
    return (head.rpartition("\n")[0] or head) + "\n…\n" + (tail.partition("\n")[2] or tail)


def obstacle(command: str, statuses: Sequence[int], text: str) -> bool:
    """Whether a run failed for want of something around it, and so says nothing of the code."""
    # `python -m` of a module that is not installed exits 1, as a red does.
    missing = _MISSING_MODULE.search("\n".join(line[:500] for line in text[-2000:].splitlines()))
    lacks_module = missing is not None and re.search(rf"-\w*m\s*{re.escape(missing[1])}\b", command) is not None
    return lacks_module or bool({126, 127}.intersection(statuses))
