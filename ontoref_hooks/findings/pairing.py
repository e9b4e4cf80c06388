"""Which of a run's findings are its baseline's over again, perhaps reworded or moved."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping

from . import model
from .code import File, was_carried
from .model import Finding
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
_QUOTED = re.compile(r"""`[^`]*+`|"[^"]*+"|'[^']*+'""")
_MOST_LIKENED = 20  # like findings that vanish together; past that, any other is taken for one of them


def unpaired(
    old: list[Finding],
    present: list[Finding],
    sources: Mapping[tuple[str, str], list[str]],
    deleted: Collection[str],
    added: Collection[str],
) -> tuple[list[Finding], list[Finding]]:
    """Pair old findings with present ones, from the closest likeness to the loosest, and return the rest of each."""
    names = {word for path in (*deleted, *added) for word in _WORD.findall(posixpath.splitext(path)[0])}
    new_paths = PathSet(added)
    files = {place: File(lines) for place, lines in sources.items()}

    def untouched(found: Finding) -> Hashable:
        return _home(found), found.message, found.code

    def exact(found: Finding) -> Hashable:
        return _home(found), found.message

    def reworded(found: Finding) -> Hashable:
        return _home(found), _gist(found, names)

    def requoted(found: Finding) -> Hashable:
        """The same complaint of the same line, about a name or a type that is now spelled otherwise."""
        return _home(found), found.code.partition("|")[0], _QUOTED.sub("", found.message) if found.code else id(found)

    def anywhere(found: Finding) -> Hashable:
        return found.shape, _gist(found, names)

    def same_code(then: Finding, now: Finding) -> bool:
        file = files.get((now.task, now.path))
        return not (file and then.code and now.code and file.is_other_code(then.code, now.code, now.line))

    def moved(then: Finding, now: Finding) -> bool:
        """Code that is split off takes its findings along, just as a moved file does."""
        if now.path in new_paths:
            return True
        if _home(then) == _home(now):
            return False
        return was_carried(then.code, now.code) if then.code and now.code else model.is_test(now.shape)

    gone, fresh = _surplus(old, untouched, present, untouched), _surplus(present, untouched, old, untouched)
    for key, fits in ((exact, same_code), (reworded, same_code), (requoted, same_code), (anywhere, moved)):
        gone, fresh = _pair(gone, fresh, key, fits)
    return gone, fresh


def _pair(
    gone: list[Finding], fresh: list[Finding], key: _Key, fits: Callable[[Finding, Finding], bool]
) -> tuple[list[Finding], list[Finding]]:
    """Of equals the last are left, since code is mostly added below."""
    waiting = defaultdict(list)
    for found in gone:
        waiting[key(found)].append(found)
    crowded = {like for like, findings in waiting.items() if len(findings) > _MOST_LIKENED}
    left = []
    for found in fresh:
        like = key(found)
        partners = waiting.get(like, [])
        fitting = (at for at, partner in enumerate(partners) if like in crowded or fits(partner, found))
        if (at := next(fitting, None)) is None:
            left.append(found)
        else:
            del partners[at]
    return [found for findings in waiting.values() for found in findings], left


def without_edited_lines(gone: list[Finding], fresh: list[Finding], moved: PathSet) -> list[Finding]:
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
    """Those with no partner among the others. Of equals the last are left."""
    partners = Counter(map(other_key, others)) if these else Counter()
    left = []
    for found in these:
        own = key(found)
        if own is not None and partners[own]:
            partners[own] -= 1
        else:
            left.append(found)
    return left


def _home(found: Finding) -> Hashable:
    return found.shape, found.task, "" if found.shape in model.KNOWN_BY_ID else found.path


def _gist(found: Finding, moved_names: Collection[str]) -> Hashable:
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
    message = _NAMES.sub("\0", message)
    # A diagnostic may list a union's members, or any other set, in the order that it first met them.
    return message.replace(" ", "") if model.is_test(found.shape) else tuple(sorted(_TOKEN.findall(message)))
