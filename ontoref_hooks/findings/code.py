"""The code that a finding points at, and whether that is the code which an earlier finding pointed at.

A fingerprint holds digests only: of the line, of its words, and of the nearest lines on each side that have a word.
"""

import re
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice

from msgspec import Struct

_AROUND = 3  # lines on each side
_MOST_WORDS = 12
_LONGEST = 500  # characters of a line
_WORD = re.compile(r"\w+")
_EDGE = "-"  # in place of a line past either end of the file


class Fingerprint(Struct, frozen=True):
    line: str
    words: list[str]
    above: list[str]  # the nearest first
    below: list[str]

    @classmethod
    def parse(cls, text: str) -> "Fingerprint":
        line, words, above, below = text.split("|")
        return cls(line, words.split(), above.split(), below.split())

    def says_enough(self, other: "Fingerprint") -> bool:
        """A line of one word, such as `except:`, is known only together with the one above it."""
        return len(self.words) > 1 or self.above[0] == other.above[0]

    def share_in(self, words: Sequence[str]) -> float:
        return len(set(self.words) & set(words)) / len(self.words)


def fingerprint(lines: Sequence[str], number: int) -> str:
    """Of a line, counted from 1. Empty if there is no such line, or it has no word."""
    if not 0 < number <= len(lines) or not (words := _words(lines[number - 1])):
        return ""

    def side(near: Sequence[str]) -> str:
        digests = (_digest(line) for line in near if _WORD.search(line, 0, _LONGEST))
        return " ".join([*islice(digests, _AROUND), *[_EDGE] * _AROUND][:_AROUND])

    above, below = lines[max(0, number - 30) : number - 1][::-1], lines[number : number + 30]
    return "|".join([_digest(lines[number - 1]), " ".join(words), side(above), side(below)])


def _digest(text: str) -> str:
    return f"{zlib.crc32(''.join(text[:_LONGEST].split()).encode()) >> 8:x}"


def _words(line: str) -> list[str]:
    words = list(dict.fromkeys(_WORD.findall(line, 0, _LONGEST)))[:_MOST_WORDS]
    if len(words) == 1 and "(" in line:  # a call says more than a keyword does
        words.append("(")
    return [_digest(word)[-3:] for word in words]


def was_carried(old: str, new: str) -> bool:
    """Whether a line in another file is the old one."""
    then, now = Fingerprint.parse(old), Fingerprint.parse(new)
    return then.words == now.words and then.says_enough(now)


class File:
    """A file as it is now, in which old code is looked for."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines

    @cached_property
    def _numbers(self) -> list[int]:
        return [number for number, line in enumerate(self._lines, 1) if _WORD.search(line, 0, _LONGEST)]

    @cached_property
    def _digests(self) -> list[str]:
        return [_digest(self._lines[number - 1]) for number in self._numbers]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(self._digests)

    @cached_property
    def _matcher(self) -> SequenceMatcher[str]:
        return SequenceMatcher(None, [], self._digests, autojunk=False)

    def is_other_code(self, old: str, new: str, number: int) -> bool:
        """Whether the old line was changed where it stood, and the line at `number` is neither it nor near it."""
        then, now = Fingerprint.parse(old), Fingerprint.parse(new)
        pairs = zip([*then.above, *then.below], [*now.above, *now.below], strict=True)
        came_along = [line == other for line, other in pairs if self._counts[line] == 1]
        if not came_along or any(came_along):  # only a line that occurs once shows where anything is
            return False
        start, end = self._place_of(then)
        here = bisect_left(self._numbers, number)
        in_its_place = range(start, end if end - start <= _AROUND else start + 1)
        if start - 1 <= here <= in_its_place.stop:
            return False
        if any(self._digests[at] == then.line for at in in_its_place):  # the finding moved, and not the code
            return False
        left = max((then.share_in(_words(self._lines[self._numbers[at] - 1])) for at in in_its_place), default=0)
        taken = then.share_in(now.words)
        if start <= here <= end:  # much was added at that place, and the old line may lie anywhere in it
            return taken < left == 1
        return taken <= max(left, 0.5) or not then.says_enough(now)

    def _place_of(self, then: Fingerprint) -> tuple[int, int]:
        """The lines that now stand between its neighbours."""
        self._matcher.set_seq1([*reversed(then.above), _EDGE, *then.below])
        return next((j1, j2) for _, i1, i2, j1, j2 in self._matcher.get_opcodes() if i1 <= _AROUND < i2)
