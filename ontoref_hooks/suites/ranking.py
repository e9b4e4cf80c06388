"""Orders the tests that a change reaches so that a failure, if there is one, shows soon. It knows no language."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from . import history, words
from .model import Candidate, Choice, Edit, Suite, file_of, is_file
from .record import Record
from .runner import Runner
from .words import Words

_MOST_EDITS = 20  # whose text is compared
_MOST_FILES = 80  # that are ranked test by test
_MOST_CHARACTERS = 1_000_000  # that are read of a file
_USUAL_SECONDS = 0.02
_USUAL_LENGTH = 500  # characters of a test that takes that long
_SHARE_OF_BEST_IN_FILE = 0.7  # the share of its file's best score that each target gains
_SLOW_TEST = 3.0  # seconds, in which hundreds of usual tests would run
_LIKELIEST = 10  # targets, at most, that keep their places however slow they are
_TEST_MARK = re.compile(r"^(tests?[_-]|Test(?=[A-Z]))|([._-](tests?|spec)|(?<=[a-z\d])(Tests?|Spec))$")
_STANDS_FOR_ITS_FOLDER = ("__init__", "index", "mod", "lib", "main", "tests", "test")
_RELATIVE_PATH = re.compile(r"""(?<=["'])\.\.?/[^"'\s]+""")


class Clues(Struct):
    """What a change is about."""

    text: Words  # of the changed lines
    names: Words  # of the functions and classes that they lie in
    places: Words  # of the changed files' paths
    subjects: set[str]  # of the changed files, and of those that a changed line names
    paths: list[str]


class Evidence(Struct, kw_only=True, gc=False):
    """What speaks for running a target early. Each likeness to the change runs from 0 to 1."""

    odds: float
    text_likeness: float
    name_likeness: float
    file_text_likeness: float
    place_likeness: float
    seconds: float

    def score(self) -> float:
        """Return a number that grows with the chance of a failure for each second spent.

        The weights were fitted to real edits of published projects, and rounded.
        """
        of_test = 6 * self.text_likeness + 3 * self.name_likeness
        of_file = self.file_text_likeness + 4 * self.place_likeness
        return _weight_of(self.odds) + of_test + of_file - 0.4 * math.log(_USUAL_SECONDS + self.seconds)


def choose(runner: Runner, suite: Suite, edits: Sequence[Edit]) -> Choice:
    """Return the targets that the edits reach, the likeliest to fail first."""
    record = history.load(runner, suite)
    odds = _best_odds(runner.reached(suite, edits, record))
    if not odds:
        return Choice([], 0.0)
    suite.deadline.check()
    times = _times(runner, record)
    evidence = _gather_evidence(runner, suite, _clues(runner, suite, edits), odds, times)
    guesses = {target: evidence[target].seconds for target in odds}
    targets = _slow_tests_last(_best_first(evidence), evidence, times)
    return Choice(targets, _seconds(runner, suite, odds, times), _seconds(runner, suite, odds, guesses) or 0)


def untested(runner: Runner, suite: Suite, edits: Sequence[Edit]) -> list[tuple[str, str]]:
    """Return the path and name of each changed function that no test enters, where the record can tell."""
    return runner.untested(suite, edits, history.load(runner, suite))


def _best_first(evidence: Mapping[str, Evidence]) -> list[str]:
    """Order the targets by their scores.

    A target gains from the best one in its file: the file is loaded by then, and its tests share a subject.
    """
    scores = {target: evidence[target].score() for target in evidence}
    best_in_file: dict[str, float] = {}
    for target, score in scores.items():
        best_in_file[file_of(target)] = max(score, best_in_file.get(file_of(target), score))
    return sorted(
        scores, key=lambda target: (-scores[target] - _SHARE_OF_BEST_IN_FILE * best_in_file[file_of(target)], target)
    )


def _slow_tests_last(targets: Sequence[str], evidence: Mapping[str, Evidence], times: Mapping[str, float]) -> list[str]:
    """Move each slow test to the end, and its whole file too, so that it does not use up a search.

    It keeps its place if it is among the first few, and is reached about as surely as any.
    """
    best_odds = max(each.odds for each in evidence.values())
    likeliest = {target for target in targets[:_LIKELIEST] if evidence[target].odds >= best_odds / 2}
    slow = {test for test in targets if not is_file(test) and times.get(test, 0) > _SLOW_TEST} - likeliest
    last = slow.union(map(file_of, slow))
    return sorted(targets, key=lambda target: target in last)


def _weight_of(odds: float) -> float:
    return 2 * math.log(max(odds, 1e-9))


def _best_odds(candidates: Sequence[Candidate]) -> dict[str, float]:
    odds: dict[str, float] = {}
    for candidate in candidates:
        odds[candidate.target] = max(odds.get(candidate.target, 0), candidate.odds)
    return odds


def _times(runner: Runner, record: Record) -> dict[str, float]:
    """Return the time on record of each test, of each definition, and of each file."""
    own = {entry.id: entry.seconds for entry in record.all_entries() if entry.seconds is not None}
    sums: dict[str, float] = defaultdict(float)
    for test, seconds in own.items():
        for target in {file_of(test), runner.definition(test)}:
            sums[target] += seconds
    return sums | own


def _seconds(runner: Runner, suite: Suite, targets: Collection[str], times: Mapping[str, float]) -> float | None:
    """Return the time of the targets, with none counted that lies within another."""
    known = []
    for target in targets:
        wider = {file_of(target), runner.definition(target)} - {target}
        if target in times and not any(other in targets for other in wider):
            known.append(times[target])
    if not known:
        return None
    return sum(known) + (history.of_suite(suite).startup_seconds or 0)


def _gather_evidence(
    runner: Runner, suite: Suite, clues: Clues, odds: Mapping[str, float], times: Mapping[str, float]
) -> dict[str, Evidence]:
    """Weigh each target. The tests in the likeliest whole files become targets too, so that the best come early."""
    wanted = words.merged(clues.text, {word: 2 * weight for word, weight in clues.names.items()})
    file_odds = _best_odds([Candidate(file_of(target), chance) for target, chance in odds.items()])
    file_texts = {file: _text_of(suite, file) for file in file_odds}
    by_file_text = words.Index(file_texts).likeness(wanted)
    by_place = _likeness_of_place(clues, list(file_odds))

    def promise(file: str) -> float:
        return 4 * by_file_text[file] + 4 * by_place[file] + _weight_of(file_odds[file])

    likeliest_files = set(sorted(file_odds, key=promise, reverse=True)[:_MOST_FILES])
    test_texts: dict[str, str] = {}
    for file in likeliest_files:
        suite.deadline.check()
        test_texts |= runner.test_texts(suite, file)
    odds = {test: odds[file_of(test)] for test in test_texts if file_of(test) in odds} | dict(odds)

    definitions = {target: runner.definition(target) for target in odds}
    tests = {test for test in definitions.values() if not is_file(test) and file_of(test) in likeliest_files}
    by_text = words.Index({test: test + test_texts.get(test, "") for test in tests}).likeness(wanted)
    by_name = words.Index({test: test.partition("::")[2] for test in tests}).likeness(wanted)
    if not test_texts:  # a whole file is then the smallest thing with a text
        by_text |= by_file_text
        by_name |= words.Index({file: posixpath.basename(file) for file in file_texts}).likeness(wanted)
    suite.deadline.check()

    def evidence_for(target: str) -> Evidence:
        guessed_seconds = _USUAL_SECONDS * (1 + len(file_texts.get(target, "")) / _USUAL_LENGTH)
        return Evidence(
            odds=odds[target],
            text_likeness=by_text.get(definitions[target], 0),
            name_likeness=by_name.get(definitions[target], 0),
            file_text_likeness=by_file_text[file_of(target)],
            place_likeness=by_place[file_of(target)],
            seconds=times.get(target, guessed_seconds),
        )

    return {target: evidence_for(target) for target in odds}


def _likeness_of_place(clues: Clues, files: Sequence[str]) -> dict[str, float]:
    """Score test files by their paths: named after a changed file, sharing its words, or lying near it."""
    by_words = words.Index({file: file for file in files}).likeness(clues.places)
    scores = {}
    for file in files:
        nearness = max((_nearness(file, path) for path in clues.paths), default=0)
        is_namesake = _subject(file) in clues.subjects
        scores[file] = 0.5 * by_words[file] + 0.35 * is_namesake + 0.15 * nearness
    return scores


def _nearness(test_file: str, path: str) -> float:
    """Return the share of a path's folders that the test file lies in too."""
    folders = path.split("/")[:-1]
    shared = posixpath.commonprefix([folders, test_file.split("/")[:-1]])
    return len(shared) / max(len(folders), 1)


def _stem(path: str) -> str:
    folder, name = posixpath.split(path)
    stem = posixpath.splitext(name)[0]
    if _TEST_MARK.sub("", stem) in _STANDS_FOR_ITS_FOLDER and folder:
        return posixpath.basename(folder)
    return stem


def _subject(path: str) -> str:
    """Return what is the same for user_list.rb, test_user_lists.py, UserListTest.java and user-list.spec.ts."""
    return re.sub(r"[\W_]", "", _TEST_MARK.sub("", _stem(path))).lower().removesuffix("s")


def _clues(runner: Runner, suite: Suite, edits: Sequence[Edit]) -> Clues:
    clues = Clues({}, {}, {}, {_subject(edit.path) for edit in edits}, [])
    headings: Words = {}
    for edit in edits[:_MOST_EDITS]:
        suite.deadline.check()
        before, after = "", _text_of(suite, edit.path)
        if isinstance(edit.before, bytes):
            before = edit.before[:_MOST_CHARACTERS].decode(errors="replace")
        changed_lines = set(before.splitlines()) ^ set(after.splitlines())
        folder = posixpath.basename(posixpath.dirname(edit.path))
        clues.text = words.merged(clues.text, words.of_change(before, after), words.of_text(_stem(edit.path), 0.5))
        clues.places = words.merged(clues.places, words.of_text(_stem(edit.path)), words.of_text(folder, 0.5))
        clues.subjects.update(map(_subject, _RELATIVE_PATH.findall("\n".join(changed_lines))))
        clues.paths.append(edit.path)
        above = [*_headings(before, changed_lines), *_headings(after, changed_lines)]
        headings = words.merged(headings, words.of_text("\n".join(above), 0.5))
    clues.names = words.of_names(runner.changed_names(suite, edits)) or headings
    return clues


def _headings(text: str, changed_lines: set[str]) -> Iterator[str]:
    """Yield the unindented line above each changed one, which in most languages names what it is part of."""
    heading = ""
    for line in text.splitlines():
        if line[:1].isalpha():
            heading = line
        if heading and line in changed_lines:
            yield heading
            heading = ""


def _text_of(suite: Suite, path: str) -> str:
    location = suite.root / path
    try:
        if not location.is_file():
            return ""
        with location.open(encoding="utf-8", errors="replace") as file:
            return file.read(_MOST_CHARACTERS)
    except OSError:
        return ""
