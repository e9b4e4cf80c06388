"""Orders the tests that a change reaches so that a failure, if there is one, shows soon."""

import math
import operator
import posixpath

from msgspec import Struct
from msgspec.structs import astuple

from .. import words
from ..model import file_of
from .changes import Change
from .sources import Sources

MAX_OUTLINED = 300  # test files that are ranked test by test
USUAL_SECONDS = 0.02
USUAL_LENGTH = 500  # characters of a test that takes that long


class Candidate(Struct):
    target: str
    odds: float
    seconds: float | None = None
    breadth: int = 0  # how many functions it enters


class Signs(Struct):
    """What speaks for running a test early. Each likeness to the change runs from 0 to 1; the rest are logarithms."""

    odds: float
    text: float
    title: float
    file: float
    callers: float
    seconds: float
    breadth: float


# Fitted to real edits of three published projects, and rounded.
WEIGHTS = Signs(odds=1.2, text=4, title=4, file=3, callers=1, seconds=-0.4, breadth=-0.1)


def ranked(sources: Sources, found: list[Candidate], change: Change) -> list[str]:
    weights = astuple(WEIGHTS)
    order = sorted(_signs(sources, found, change), key=lambda pair: -sum(map(operator.mul, weights, astuple(pair[1]))))
    return list(dict.fromkeys(target for target, _ in order))


def _signs(sources: Sources, found: list[Candidate], change: Change) -> list[tuple[str, Signs]]:
    """A file stands for its tests that are not named, so those that its text shows are added."""
    files = list(dict.fromkeys(file_of(candidate.target) for candidate in found))
    by_file = _likeness(words.merged(*map(_place, change.paths)), {file: file for file in files})
    wanted = words.merged(change.words, {word: 2 * weight for word, weight in change.titles.items()})
    if len(files) > MAX_OUTLINED:
        rough = _likeness(wanted, {file: sources.texts.get(file, "") for file in files})
        files = sorted(files, key=lambda file: -rough[file] - by_file[file])[:MAX_OUTLINED]
    bodies = {block.id_in(file): block.text for file in files for block in sources.blocks(file) if block.is_test}

    whole = {candidate.target: candidate.odds for candidate in found if "::" not in candidate.target}
    named = {candidate.target.partition("[")[0] for candidate in found}
    found = found + [
        Candidate(test, whole[file_of(test)]) for test in bodies if file_of(test) in whole and test not in named
    ]
    tests = dict.fromkeys(candidate.target.partition("[")[0] for candidate in found)
    texts = {test: test + bodies.get(test, "") for test in tests}
    by_text, by_callers = _likeness(wanted, texts), _likeness(change.callers, texts)
    by_title = _likeness(wanted, {test: test.partition("::")[2] for test in tests})

    def signs(candidate: Candidate) -> Signs:
        test = candidate.target.partition("[")[0]
        guess = USUAL_SECONDS * len(bodies.get(test) or sources.texts.get(test, "")) / USUAL_LENGTH
        seconds = USUAL_SECONDS + (guess if candidate.seconds is None else candidate.seconds)
        likenesses = by_text[test], by_title[test], by_file[file_of(test)], by_callers[test]
        return Signs(math.log(candidate.odds), *likenesses, math.log(seconds), math.log1p(candidate.breadth))

    return [(candidate.target, signs(candidate)) for candidate in found]


def _place(path: str) -> dict[str, float]:
    folder, name = posixpath.split(path.removesuffix(".py").removesuffix("/__init__"))
    return words.merged(words.of_text(name), words.of_text(posixpath.basename(folder), 0.5))


def _likeness(wanted: dict[str, float], texts: dict[str, str]) -> dict[str, float]:
    return dict(zip(texts, words.affinity(wanted, list(texts.values())), strict=True))
