"""Pairs the findings of a run with those of the earlier run that are the same, though reworded, renamed or moved."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping

from . import model
from .fingerprints import PresentFile, is_same_line
from .model import Finding
from .page import without_addresses, without_numbers
from .paths import PathSet

_Key = Callable[[Finding], Hashable]

_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"\w+|\S")
# In a pytest id: a uuid or hash, a date or time, a long number, or the position in a name such as row0.
_GENERATED = re.compile(r"[\da-f-]{8,}+|\d++(?:[.:]\d++)++|\d{4,}+|(?<=[A-Za-z_])\d++")
_MOVED_NAME = "\0"  # stands for the name of a file or folder that was added or deleted
_MOVED_PATH = re.compile(r"\0(?:[./:\\-]*+\0)*+")
_SUGGESTION = re.compile(r"[;.,]? \(?(?:did you mean|maybe|perhaps)\b.*?(?=\[[\w=-]++\]$|$)", re.IGNORECASE)
_MEMBERS = re.compile(r"\{[^{}]*+\}")
_QUOTED = re.compile(r"""`[^`]*+`|"[^"]*+"|'[^']*+'""")
_ID_SEPARATOR = re.compile(r"::|[./ ]")
_TITLE_SEPARATOR = re.compile(" [>\u203a] ")
# When more alike findings than this vanish together, any other such finding is taken for one of them, unexamined.
_MAX_CANDIDATES = 20


class Pairing:
    """The findings of two runs that have no partner in the other.

    `gone` are those of the earlier run, and `fresh` those of the present one. Among equal findings the last stay
    unpaired, since code is mostly added below.
    """

    def __init__(
        self,
        earlier: list[Finding],
        present: list[Finding],
        sources: Mapping[tuple[str, str], list[str]],
        *,
        changed: Collection[str],
        deleted: Collection[str],
        added: Collection[str],
    ) -> None:
        self._sources = sources
        self._files = {place: PresentFile(lines) for place, lines in sources.items()}
        self._changed = PathSet(changed)
        self._added = PathSet(added)
        self._moved_names: set[str] = set()
        for path in (*deleted, *added):
            self._moved_names.update(_WORD.findall(posixpath.splitext(path)[0]))

        # Each step pairs what the steps before it have left, and accepts a looser likeness.
        self.gone = _without_partners(earlier, _exact_key, Counter(map(_exact_key, present)))
        self.fresh = _without_partners(present, _exact_key, Counter(map(_exact_key, earlier)))
        self._pair(_message_key, self._is_same_code)
        self._pair(self._gist_in_file, self._is_same_code)
        self._pair(_line_key, self._is_same_code)
        self._pair(self._gist_anywhere, self._has_moved)
        self._pair_renamed_tests()

    def _pair(self, key: _Key, fits: Callable[[Finding, Finding], bool]) -> None:
        """Remove each pair of a gone and a fresh finding that have the same key, and fit each other."""
        waiting = defaultdict(list)
        for finding in self.gone:
            waiting[key(finding)].append(finding)
        crowded = {group for group, findings in waiting.items() if len(findings) > _MAX_CANDIDATES}
        unpaired = []
        for finding in self.fresh:
            group = key(finding)
            for index, candidate in enumerate(waiting.get(group, [])):
                if group in crowded or fits(candidate, finding):
                    del waiting[group][index]
                    break
            else:
                unpaired.append(finding)
        self.gone = [finding for findings in waiting.values() for finding in findings]
        self.fresh = unpaired

    def _gist_in_file(self, finding: Finding) -> Hashable:
        return _origin(finding), _gist(finding, self._moved_names)

    def _gist_anywhere(self, finding: Finding) -> Hashable:
        return finding.shape, _gist(finding, self._moved_names)

    def _is_same_code(self, earlier: Finding, present: Finding) -> bool:
        file = self._files.get((present.task, present.path))
        if file and earlier.code and present.code:
            return not file.is_other_code(earlier.code, present.code, present.line)
        return True

    def _has_moved(self, earlier: Finding, present: Finding) -> bool:
        """Return whether the earlier finding has moved to another file, with its file or with a piece of its code."""
        if present.path in self._added:
            return True
        if _origin(earlier) == _origin(present):
            return False
        if earlier.code and present.code:
            return is_same_line(earlier.code, present.code)
        return model.is_test(present.shape)

    def _pair_renamed_tests(self) -> None:
        """Pair the failed tests of a file that the turn changed, where the earlier one has got another name."""

        def changed_test_file(finding: Finding) -> Hashable:
            is_one_test = model.is_test(finding.shape) and not finding.message.endswith(model.NOT_RUN)
            if is_one_test and finding.path in self._changed and (finding.task, finding.path) in self._sources:
                return finding.shape, finding.task, finding.path
            return object()  # which equals no other key

        self._pair(changed_test_file, self._was_renamed)

    def _was_renamed(self, earlier: Finding, present: Finding) -> bool:
        """Return whether only the parameters differ, or the file no longer has the earlier name.

        If the file still has that name, the earlier test was fixed and the present one is another.
        """
        source = "\n".join(self._sources[present.task, present.path])

        def is_in_file(name: str) -> bool:
            return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source) is not None

        # Rust names the file where a test panicked. That says nothing of a test that is defined in another.
        if present.shape == model.LIBTEST and not is_in_file(_ID_SEPARATOR.split(present.message)[-1]):
            return False
        dropped_names = _names_in_id(earlier) - _names_in_id(present)
        return not dropped_names or not all(is_in_file(name) for name in dropped_names)


def without_edited_matches(gone: list[Finding], fresh: list[Finding], moved: PathSet) -> list[Finding]:
    """Drop the fresh matches of a search that are edits of a gone match in the same file.

    A search prints the line itself, which an edit changes without making it match any more than it did.
    """

    def file_of(finding: Finding) -> str | None:
        if finding.path in moved:
            return None  # all the files that were added or deleted count as one
        return finding.path

    gone_lines = defaultdict(list)
    for finding in gone:
        if finding.shape == model.MATCH:
            gone_lines[file_of(finding)].append(set(_TOKEN.findall(finding.message)))
    unclaimed = Counter({file: len(lines) for file, lines in gone_lines.items()})

    kept = []
    for finding in fresh:
        file = file_of(finding)
        if finding.shape == model.MATCH and unclaimed[file] and _resembles_any(finding.message, gone_lines[file]):
            unclaimed[file] -= 1
        else:
            kept.append(finding)
    return kept


def _resembles_any(line: str, others: list[set[str]]) -> bool:
    """Return whether the line and one of the others share more than half the tokens of the shorter one."""
    if len(others) > _MAX_CANDIDATES:
        return True
    tokens = set(_TOKEN.findall(line))
    return any(2 * len(tokens & other) > min(len(tokens), len(other)) for other in others)


def _without_partners(findings: list[Finding], key: _Key, partners: Counter[Hashable]) -> list[Finding]:
    """Return the findings that are left when each of the counted partners has taken one with its key."""
    left = []
    for finding in findings:
        if partners[key(finding)]:
            partners[key(finding)] -= 1
        else:
            left.append(finding)
    return left


def _origin(finding: Finding) -> Hashable:
    """Return the tool that reported a finding, and the file that the finding belongs to."""
    if finding.shape in model.KNOWN_BY_ID:
        return finding.shape, finding.task, ""
    return finding.shape, finding.task, finding.path


def _exact_key(finding: Finding) -> Hashable:
    return _origin(finding), finding.message, finding.code


def _message_key(finding: Finding) -> Hashable:
    return _origin(finding), finding.message


def _line_key(finding: Finding) -> Hashable:
    """Return a key for the same complaint about the same line, though a name or type in it is now spelled otherwise."""
    if not finding.code:
        return object()  # which equals no other key
    line_digest = finding.code.partition("|")[0]
    return _origin(finding), line_digest, _QUOTED.sub("", finding.message)


def _gist(finding: Finding, moved_names: Collection[str]) -> Hashable:
    """Return a finding's message without the parts that an unrelated edit changes."""

    def mask_if_moved(word: re.Match[str]) -> str:
        if word[0] in moved_names:
            return _MOVED_NAME
        return word[0]

    message = finding.message
    if finding.shape.startswith(model.PYTEST):
        test, bracket, parameters = message.partition("[")
        message = test + bracket + _GENERATED.sub("", without_addresses(parameters))
    elif model.is_test(finding.shape):
        message = without_numbers(message)
    else:
        message = _SUGGESTION.sub("", message)
        message = _MEMBERS.sub("", _MEMBERS.sub("", message))  # twice, for one level of nesting
    message = _MOVED_PATH.sub(_MOVED_NAME, _WORD.sub(mask_if_moved, message))
    if model.is_test(finding.shape):
        return message.replace(" ", "")
    # A diagnostic may list a union's members, or any other set, in the order in which it first met them.
    return tuple(sorted(_TOKEN.findall(message)))


def _names_in_id(test: Finding) -> set[str]:
    """Return the names of a test and of its classes or suites, without pytest's parameters."""
    if test.shape == model.PYTEST:
        return set(test.message.partition("[")[0].split("::"))
    if test.shape in (model.UNITTEST, model.LIBTEST, model.GO_TEST):
        return set(_ID_SEPARATOR.split(test.message))
    return set(_TITLE_SEPARATOR.split(test.message))
