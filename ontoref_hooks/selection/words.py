"""Ranks texts by the words that they share with a change. It knows no language."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

MAX_WORDS = 60
SHORT = 4  # a word of so few letters also turns up inside others
COMMON = 5  # a word counts for less once its file has it this often
NEARBY_LINES = 3
NEARBY = 0.3  # the weight of a word that only stands near the change
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def flat(text: str) -> str:
    """A form in which `date_add`, `DateAdd` and `DATE ADD` are one word."""
    return text.lower().replace("_", "").replace(" ", "")


def of_text(text: str, weight: float = 1.0) -> dict[str, float]:
    """Each name in the text, and at less weight its parts, alone and in pairs."""
    found: dict[str, float] = {}
    for name in _NAME.findall(text):
        parts = [part.lower() for part in _PART.findall(name)]
        for share, spellings in ((0.5, parts), (0.8, map("".join, pairwise(parts))), (1, [flat(name)])):
            found |= {word: max(found.get(word, 0), weight * share) for word in spellings if len(word) > 2}
    return found


def merged(*several: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted((pair for words in several for pair in words.items()), key=lambda pair: pair[1]))


def of_change(before: str, after: str) -> dict[str, float]:
    """The words that came or went weigh most, then the rest of their lines, then the lines around."""
    sides = before.splitlines(), after.splitlines()
    start = next((n for n, (old, new) in enumerate(zip(*sides, strict=False)) if old != new), min(map(len, sides)))
    old, new = (side[max(0, start - NEARBY_LINES) :] for side in sides)
    same = next((n for n, (a, b) in enumerate(zip(old[::-1], new[::-1], strict=False)) if a != b), 0)
    old, new = (side[: len(side) - max(0, same - NEARBY_LINES)] for side in (old, new))
    found = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(NEARBY_LINES):
        for kind, a, b, c, d in group:
            gone, come = of_text("\n".join(old[a:b])), of_text("\n".join(new[c:d]))
            for word, weight in (gone | come).items():
                found.append(
                    {word: weight * (NEARBY if kind == "equal" else 0.6 if word in gone and word in come else 1)}
                )
    whole, changed = flat(after), merged(*found)
    likeliest = sorted(changed, key=lambda word: -changed[word])[: 5 * MAX_WORDS]
    return {word: changed[word] / (1 + math.log1p(whole.count(word) / COMMON)) for word in likeliest}


def affinity(words: Mapping[str, float], texts: Sequence[str]) -> list[float]:
    """For each text, from 0 to 1 for the best. A word counts for more the fewer texts have it."""
    flats = [flat(text) for text in texts]
    scores = [0.0] * len(texts)
    for word in sorted(words, key=lambda word: (-words[word], -len(word), word))[:MAX_WORDS]:
        holders = [n for n, text in enumerate(flats) if word in text]
        if len(word) <= SHORT:
            alone = re.compile(
                rf"{word}(?<![a-zA-Z]{word})s?(?![a-z])|{word.title()}s?(?![a-z])|{word.upper()}(?![A-Z])"
            )
            holders = [n for n in holders if alone.search(texts[n])]
        worth = words[word] * math.log((len(texts) + 1) / (len(holders) + 0.5)) ** 2
        for n in holders:
            scores[n] += worth
    best = max(scores, default=0) or 1
    return [score / best for score in scores]
