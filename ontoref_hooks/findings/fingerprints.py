"""Recognises the line of code that a finding pointed at, after the file has been edited.

A fingerprint holds no source, only digests: of the line, of its words, and of its nearest neighbours on each side.
Lines that have no word, such as a blank line or a closing brace, are skipped throughout.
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

_NEIGHBOURS = 3  # on each side
_REACH = 30  # lines on each side in which neighbours are looked for
_MAX_WORDS = 12
_MAX_LINE = 500  # characters
_WORD = re.compile(r"\w+")
_NO_LINE = "-"  # in place of a neighbour past either end of the file


class Fingerprint(Struct, frozen=True):
    """The digests that `fingerprint` joins into one string."""

    line: str
    words: list[str]
    above: list[str]  # the nearest first
    below: list[str]

    @classmethod
    def parse(cls, text: str) -> "Fingerprint":
        line, words, above, below = text.split("|")
        return cls(line, words.split(), above.split(), below.split())

    def is_distinctive(self, other: "Fingerprint") -> bool:
        """Return whether having the same words as `other` shows that it is the same line.

        A line of one word, such as `except:`, is too common for that, unless the line above it is the same too.
        """
        return len(self.words) > 1 or self.above[0] == other.above[0]

    def share_in(self, words: Sequence[str]) -> float:
        """Return the share of this line's words that are among `words`."""
        return len(set(self.words) & set(words)) / len(self.words)


def fingerprint(lines: Sequence[str], number: int) -> str:
    """Return the fingerprint of a line, counted from 1. It is empty if there is no such line, or it has no word."""
    if not 0 < number <= len(lines):
        return ""
    line = lines[number - 1]
    if not _has_word(line):
        return ""
    above = lines[max(0, number - _REACH) : number - 1][::-1]
    below = lines[number : number + _REACH]
    return "|".join([_digest(line), " ".join(_word_digests(line)), _neighbours(above), _neighbours(below)])


def is_same_line(old: str, new: str) -> bool:
    """Return whether two fingerprints from different files are of the same line."""
    earlier, present = Fingerprint.parse(old), Fingerprint.parse(new)
    return earlier.words == present.words and earlier.is_distinctive(present)


def _neighbours(lines: Sequence[str]) -> str:
    digests = [_digest(line) for line in islice(filter(_has_word, lines), _NEIGHBOURS)]
    digests += [_NO_LINE] * (_NEIGHBOURS - len(digests))
    return " ".join(digests)


def _has_word(line: str) -> bool:
    return _WORD.search(line, 0, _MAX_LINE) is not None


def _digest(text: str) -> str:
    without_spaces = "".join(text[:_MAX_LINE].split())
    return f"{zlib.crc32(without_spaces.encode()) >> 8:x}"


def _word_digests(line: str) -> list[str]:
    words = list(dict.fromkeys(_WORD.findall(line, 0, _MAX_LINE)))[:_MAX_WORDS]
    if len(words) == 1 and "(" in line:  # a call is more distinctive than a keyword
        words.append("(")
    return [_digest(word)[-3:] for word in words]


class PresentFile:
    """A file as it is now, in which an old line is looked for. A position is an index among its lines with a word."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines

    @cached_property
    def _numbers(self) -> list[int]:
        """The line number at each position."""
        return [number for number, line in enumerate(self._lines, 1) if _has_word(line)]

    @cached_property
    def _digests(self) -> list[str]:
        return [_digest(self._lines[number - 1]) for number in self._numbers]

    @cached_property
    def _occurrences(self) -> Counter[str]:
        return Counter(self._digests)

    @cached_property
    def _matcher(self) -> SequenceMatcher[str]:
        return SequenceMatcher(None, [], self._digests, autojunk=False)

    def is_other_code(self, old: str, new: str, number: int) -> bool:
        """Return whether the finding at line `number`, with the fingerprint `new`, is about other code than `old`.

        That is so if the old line was changed where it stood, and the line at `number` is neither it nor near it.
        """
        earlier, present = Fingerprint.parse(old), Fingerprint.parse(new)
        if not self._has_other_neighbours(earlier, present):
            return False
        start, end = self._between_neighbours(earlier)
        position = bisect_left(self._numbers, number)
        old_place = range(start, end)
        if len(old_place) > _NEIGHBOURS:
            old_place = range(start, start + 1)
        is_at_or_beside_old_place = start - 1 <= position <= old_place.stop
        if is_at_or_beside_old_place:
            return False
        if any(self._digests[at] == earlier.line for at in old_place):  # the finding has moved, and not the code
            return False

        # The old line is wherever more of its words are: still at its place, or at the new finding.
        share_at_old_place = max((earlier.share_in(self._words_at(at)) for at in old_place), default=0)
        share_at_finding = earlier.share_in(present.words)
        if start <= position <= end:  # much was added at the old place, and the old line may lie anywhere in it
            return share_at_old_place == 1 and share_at_finding < 1
        return share_at_finding <= max(share_at_old_place, 0.5) or not earlier.is_distinctive(present)

    def _has_other_neighbours(self, earlier: Fingerprint, present: Fingerprint) -> bool:
        """Return whether the old line's neighbours can be located, and none of them is beside the new line."""
        pairs = zip(earlier.above + earlier.below, present.above + present.below, strict=True)
        # Only a line that occurs once in the file shows where anything is.
        located = [(old, new) for old, new in pairs if self._occurrences[old] == 1]
        return bool(located) and all(old != new for old, new in located)

    def _between_neighbours(self, earlier: Fingerprint) -> tuple[int, int]:
        """Return the range of positions that now lie between the old line's neighbours."""
        self._matcher.set_seq1([*reversed(earlier.above), _NO_LINE, *earlier.below])
        for _, old_start, old_end, start, end in self._matcher.get_opcodes():
            if old_start <= _NEIGHBOURS < old_end:
                return start, end
        raise AssertionError("the opcodes cover the whole sequence")

    def _words_at(self, position: int) -> list[str]:
        return _word_digests(self._lines[self._numbers[position] - 1])
