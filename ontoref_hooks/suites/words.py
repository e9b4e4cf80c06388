"""Weighs the words of a change, and scores texts by how many of them they share."""

import difflib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise

Words = dict[str, float]  # each flattened word with its weight

_MOST_WORDS = 60  # that are looked for
_MOST_LINES = 1000  # that are compared in order, which takes quadratic time
_SHORT = 4  # a word of so few letters also turns up inside others
_COMMON = 5  # a word counts for less once its own file has it this often
_NEARBY_LINES = 3
_NEARBY = 0.3  # the weight of a word that only stands near the change
_IN_A_COMMENT = 0.2
_KEPT = 0.6  # the weight of a word that a changed line has both before and after
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]+")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//|/\*+|\*)\s.*")
_ALL_BUT_NAMES_TO_SPACES = re.sub(rb"\W", b" ", bytes(range(256)))
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def flat(text: str) -> str:
    """Return a form in which `date_add` and `DateAdd` are one word."""
    return text.lower().replace("_", "")


def of_text(text: str, weight: float = 1.0) -> Words:
    """Return each name in a text and, at less weight, its parts, alone and in pairs."""
    found: Words = {}
    for name in set(_NAME.findall(text)):
        parts = [part.lower() for part in _PART.findall(name)]
        pairs = [first + second for first, second in pairwise(parts)]
        for share, spellings in ((0.5, parts), (0.8, pairs), (1.0, [flat(name)])):
            for word in spellings:
                if len(word) > 2:
                    found[word] = max(found.get(word, 0), weight * share)
    return found


def of_names(names: Mapping[str, float]) -> Words:
    """Return the words of names that have weights of their own."""
    return merged(*(of_text(name, weight) for name, weight in names.items()))


def merged(*several: Mapping[str, float]) -> Words:
    """Return all the words, each with its greatest weight."""
    found: Words = {}
    for words in several:
        for word, weight in words.items():
            found[word] = max(found.get(word, 0), weight)
    return found


def of_change(before: str, after: str) -> Words:
    """Return the words of an edit. Those that came or went weigh most, then their lines, then the lines around."""
    weighed = []
    for old_lines, new_lines in _hunks(before.splitlines(), after.splitlines()):
        if old_lines == new_lines:
            weighed.append(_of_lines(new_lines, _NEARBY))
            continue
        gone, come = _of_lines(old_lines, 1), _of_lines(new_lines, 1)
        kept = {word: _KEPT * come[word] for word in gone.keys() & come.keys()}
        weighed.append(gone | come | kept)
    changed = merged(*weighed)
    whole = flat(after)
    heaviest = _heaviest(changed, 5 * _MOST_WORDS)
    return {word: changed[word] / (1 + math.log1p(whole.count(word) / _COMMON)) for word in heaviest}


def _of_lines(lines: Sequence[str], weight: float) -> Words:
    """Return the words of some lines of code. Those of comments weigh little, since most are plain English."""
    code = "\n".join(_COMMENT.sub("", line) for line in lines)
    return merged(of_text(code, weight), of_text("\n".join(lines), weight * _IN_A_COMMENT))


def _hunks(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the lines before and after, for each stretch that changed and for the unchanged lines next to it."""
    start = max(0, _common_start(old, new) - _NEARBY_LINES)
    old, new = old[start:], new[start:]
    common_end = max(0, _common_start(old[::-1], new[::-1]) - _NEARBY_LINES)
    old, new = old[: len(old) - common_end], new[: len(new) - common_end]
    if min(len(old), len(new)) > _MOST_LINES:
        old_set, new_set = set(old), set(new)
        yield [line for line in old if line not in new_set], [line for line in new if line not in old_set]
        return
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_NEARBY_LINES):
        for _, old_start, old_end, new_start, new_end in group:
            yield old[old_start:old_end], new[new_start:new_end]


def _common_start(old: list[str], new: list[str]) -> int:
    for place, (old_line, new_line) in enumerate(zip(old, new, strict=False)):
        if old_line != new_line:
            return place
    return min(len(old), len(new))


def _heaviest(words: Mapping[str, float], most: int) -> list[str]:
    return sorted(words, key=lambda word: (-words[word], -len(word), word))[:most]


class Index:
    """Some texts, by the names in them. A word is then looked for in each name once, and not in each text."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._names = {label: _names_in(text) for label, text in texts.items()}
        self._vocabulary: list[bytes] = list(set().union(*self._names.values()))
        self._flat_vocabulary = b"\n".join(self._vocabulary).lower().replace(b"_", b"")

    def likeness(self, words: Mapping[str, float]) -> dict[str, float]:
        """Return a score for each text, from 0 up to 1 for the best. A word counts for more the fewer texts have it."""
        words_by_name = defaultdict(list)
        for word in _heaviest(words, _MOST_WORDS):
            for name in self._names_with(word):
                words_by_name[name].append(word)
        telling = set(words_by_name)
        shared = {
            label: {word for name in names & telling for word in words_by_name[name]}
            for label, names in self._names.items()
        }
        holders = Counter(chain.from_iterable(shared.values()))
        worth = {
            word: words[word] * math.log((len(shared) + 1) / (count + 0.5)) ** 2 for word, count in holders.items()
        }
        scores = {label: math.fsum(map(worth.__getitem__, found)) for label, found in shared.items()}
        best = max(scores.values(), default=0) or 1
        return {label: score / best for label, score in scores.items()}

    def _names_with(self, word: str) -> list[bytes]:
        names = []
        line = position = 0
        for found in re.finditer(re.escape(word.encode()), self._flat_vocabulary):
            line += self._flat_vocabulary.count(b"\n", position, found.start())
            position = found.start()
            names.append(self._vocabulary[line])
        if len(word) <= _SHORT:
            alone = _standing_alone(word)
            return [name for name in names if alone.search(name.decode())]
        return names


def _names_in(text: str) -> set[bytes]:
    return set(text.encode(errors="replace").translate(_ALL_BUT_NAMES_TO_SPACES).split())


def _standing_alone(word: str) -> re.Pattern[str]:
    """Return a pattern for a word as a whole part of a name, in lower case, title case or upper case."""
    lower, title, upper = (re.escape(form) for form in (word, word.title(), word.upper()))
    return re.compile(rf"{lower}(?<![a-zA-Z]{lower})s?(?![a-z])|{title}s?(?![a-z])|{upper}(?![A-Z])")
