"""Which findings are new. Each of them blocks an agent, so doubt always counts for the agent."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence

from . import model
from .command import is_one_pass
from .model import Finding, Reading, hides_others
from .page import placeless, steady
from .paths import PathSet

_Key = Callable[[Finding], Hashable]

_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"\w+|\S")
# In a pytest id: a uuid or hash, a date or time, a long number, or the position in a name such as row0.
_MADE_UP = re.compile(r"[\da-f-]{8,}+|\d++(?:[.:]\d++)++|\d{4,}+|(?<=[A-Za-z_])\d++")
_NAMES = re.compile(r"\0(?:[./:\\-]*+\0)*+")
_SUGGESTION = re.compile(r"[;.,]? \(?(?:did you mean|maybe|perhaps)\b.*?(?=\[[\w=-]++\]$|$)", re.IGNORECASE)
_MEMBERS = re.compile(r"\{[^{}]*+\}")
_CODE_LETTERS = re.compile(r"[A-Z]{1,6}(?=\d)")
# Shapes that do not show whether the run was told to stop at its first failure, or what it looked for.
_MAY_STOP_UNSEEN = model.KNOWN_BY_ID | {model.MATCH, model.TAP, model.BREADCRUMB}
_MOST_LIKENED = 20  # matches that vanish from one file; past that, any other there is taken for an edit of one


def new_findings(
    before: Sequence[Sequence[str]],
    complete: bool,
    now: Reading,
    *,
    deleted: Collection[str] = (),
    added: Collection[str] = (),
) -> list[Finding]:
    """The findings of `now` that the baseline would have shown had they been there, and did not.

    `before` holds the baseline's findings as [shape, path, message], and `complete` its flag. `deleted` and
    `added` are the root-relative paths that the turn deleted and added.
    """
    old = [Finding(shape, path, message, "") for shape, path, message in before]
    if not old:
        return []
    present = now.findings
    # A search names files only when it is given several, and two runs need not have been given as many.
    if any(found.shape == model.MATCH and not found.path for found in (*old, *present)):
        old, present = _nameless(old), _nameless(present)
    gone, fresh = _unmatched(old, present, deleted, added)
    if not complete:
        return _at_the_same_stop(old, gone, fresh)
    return _within_sight(old, gone, _without_edited_lines(gone, fresh, PathSet([*deleted, *added])), now.command)


def _nameless(findings: list[Finding]) -> list[Finding]:
    return [found._replace(path="") if found.shape == model.MATCH else found for found in findings]


def _unmatched(
    gone: list[Finding], fresh: list[Finding], deleted: Collection[str], added: Collection[str]
) -> tuple[list[Finding], list[Finding]]:
    """Pair old findings with present ones, from the closest likeness to the loosest, and return the rest."""
    names = {word for path in (*deleted, *added) for word in _WORD.findall(posixpath.splitext(path)[0])}
    new_paths = PathSet(added)

    def exact(found: Finding) -> Hashable:
        return found.shape, _home(found), found.message

    def reworded(found: Finding) -> Hashable:
        return found.shape, _home(found), _gist(found, names)

    def anywhere(found: Finding) -> Hashable:
        return found.shape, _gist(found, names)

    def arrived(found: Finding) -> Hashable:
        return anywhere(found) if found.path in new_paths else None

    # Code that is split off into a new file takes its findings along, just as a moved file does.
    for old_key, key in ((exact, exact), (reworded, reworded), (anywhere, arrived)):
        gone, fresh = _surplus(gone, old_key, fresh, key), _surplus(fresh, key, gone, old_key)
    return gone, fresh


def _without_edited_lines(gone: list[Finding], fresh: list[Finding], moved: PathSet) -> list[Finding]:
    """A search prints the line itself, which an edit changes without making it match any more than it did."""

    def file(found: Finding) -> Hashable:
        return (found.path in moved or found.path) if found.shape == model.MATCH else None

    vanished = defaultdict(list)
    for found in gone:
        vanished[file(found)].append(set(_TOKEN.findall(found.message)))

    def file_if_edited(found: Finding) -> Hashable:
        lines, line = vanished[file(found)], set(_TOKEN.findall(found.message))
        alike = (2 * len(line & other) > min(len(line), len(other)) for other in lines)
        return file(found) if len(lines) > _MOST_LIKENED or any(alike) else None

    return _surplus(fresh, file_if_edited, gone, file)


def _surplus(these: list[Finding], key: _Key, others: list[Finding], other_key: _Key) -> list[Finding]:
    """Those with no partner among the others. Of equals the last are left, since code is mostly added below."""
    partners = Counter(map(other_key, others)) if these else Counter()
    left = []
    for found in these:
        own = key(found)
        if own is not None and partners[own]:
            partners[own] -= 1
        else:
            left.append(found)
    return left


def _home(found: Finding) -> str:
    return "" if found.shape in model.KNOWN_BY_ID else found.path


def _gist(found: Finding, moved_names: Collection[str]) -> str:
    """A message without the parts that an unrelated edit changes."""
    message = found.message
    if found.shape.startswith(model.PYTEST):
        test, bracket, parameters = message.partition("[")
        message = test + bracket + _MADE_UP.sub("", placeless(parameters))
    elif model.is_test(found.shape):
        message = steady(message)
    else:
        message = _MEMBERS.sub("", _MEMBERS.sub("", _SUGGESTION.sub("", message)))
    message = _WORD.sub(lambda word: "\0" if word[0] in moved_names else word[0], message)
    return _NAMES.sub("\0", message).replace(" ", "")


def _at_the_same_stop(old: list[Finding], gone: list[Finding], fresh: list[Finding]) -> list[Finding]:
    """A compiler or a test binary finishes the unit that it is in. While every old finding stands, it got no further.

    That does not hold after a syntax error, nor for a run that stops at a count of failures.
    """
    if gone or any(hides_others(found.shape, found.message) for found in old):
        return []
    shapes = {found.shape for found in old if found.shape.startswith((model.COMPILED, model.LIBTEST))}
    return [found for found in fresh if found.shape in shapes]


def _within_sight(old: list[Finding], gone: list[Finding], fresh: list[Finding], command: str) -> list[Finding]:
    """Leave out what a later command of a chain may have found all along.

    In `a && b`, b first runs when a's last finding is fixed. So once a shape has no old finding left, a finding
    needs a sign that the baseline's run looked for it.
    """
    shapes = Counter(found.shape for found in old)
    standing = shapes - Counter(found.shape for found in gone)
    if len(standing) == len(shapes) or not fresh:
        return fresh
    looked_for = shapes if is_one_pass(command) else standing
    examined = {_rules_and_file(found) for found in old if found.shape not in _MAY_STOP_UNSEEN}
    loaded = {_folder(found) for found in old}
    return [
        found
        for found in fresh
        if found.shape in looked_for
        or _rules_and_file(found) in examined
        or (hides_others(found.shape, found.message) and _folder(found) in loaded)
    ]


def _rules_and_file(found: Finding) -> Hashable:
    """Linters that share a shape seldom share the letters of their codes."""
    letters = _CODE_LETTERS.match(found.message)
    return found.shape, found.path, letters[0] if letters else ""


def _folder(found: Finding) -> Hashable:
    if found.shape in (model.GO_TEST, model.LIBTEST):
        return found.shape, found.message.partition(" ")[0]
    return found.shape, posixpath.dirname(found.path)


def in_both(first: Reading, second: Reading) -> Reading:
    """What two runs on the same content agree on."""
    twice = {tuple(finding.key) for finding in second.findings}
    steady = [finding for finding in first.findings if tuple(finding.key) in twice]
    complete = first.complete and len(steady) == len(first.findings) == len(second.findings)
    return Reading(steady, complete, first.command)
