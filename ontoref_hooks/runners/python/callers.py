"""The functions that use a changed name or call a changed function, found by their names in the source."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct

from ...suites.record import key
from .sources import Sources, is_named_as_test, whole_words

_MOST_NAMES = 20  # that are looked for in every file
_MOST_FILES = 60  # that are searched for the users of a name
_MOST_CALLERS = 12  # more say nothing about which tests to run first
_NAME = re.compile(r"[A-Za-z_]\w*")
_DECORATOR = re.compile(r"\n[ \t]*@([\w.]+)")
_CACHE_NAME = re.compile(r"cache|memo|lazy", re.IGNORECASE)
_CACHE_CALL = re.compile(r"=[^\n=]*(?:[Cc]ache|[Mm]emo|[Ll]azy)\w*\(.*")
_KEEPS_STATE = re.compile(r"\n[ \t]*(?:global|nonlocal) |\.setdefault\(")
_STORES = re.compile(r"(?:\]|\.\w+) *=[^=]|\.(?:append|update|extend|set)\(|setattr\(")
_LOOKS_BEFORE = re.compile(r"\bif\b.*(?:\bNone\b|\bin\b|\bnot\b|hasattr\()|except \(?(?:Key|Attribute|Lookup)Error")


class Place(Struct, frozen=True):
    """A function of the project."""

    path: str
    name: str  # qualified by its classes

    @property
    def called_as(self) -> str:
        """The name that its callers use, which for a method such as `__init__` is that of its class."""
        *owners, name = self.name.split(".")
        if owners and name.startswith("__") and name.endswith("__"):
            return owners[-1]
        return name

    def reach_keys(self) -> set[int]:
        return {key(self.path, self.name), key(self.path, self.name.rpartition(".")[2])}


class Caches(Struct):
    """What may answer in place of a function, so that a test depends on the function without entering it."""

    leave_no_trace: bool  # there is one, such as `lru_cache`, whose users cannot be told from the record
    keys: set[int]  # of functions that keep results themselves, and which their users therefore enter


def users(sources: Sources, names: Collection[str], near: Collection[str]) -> list[Place]:
    """Return the functions that have one of the names in their text, those in the files `near` first."""
    names = sorted(name for name in names if not name.startswith("__"))[:_MOST_NAMES]
    if not names:
        return []
    paths = sources.mentioning(names, sources.summaries)
    paths.sort(key=lambda path: (path not in near, not is_named_as_test(path)))
    return _functions_with(sources, names, paths[:_MOST_FILES])


def nearest_callers(sources: Sources, names: Collection[str], near: Collection[str]) -> list[Place]:
    """Return a few of the functions outside tests that use the names. If many files do, only those `near` count."""
    names = sorted(names)[:_MOST_NAMES]
    code = [path for path in sources.summaries if not is_named_as_test(path)]
    paths = sorted(sources.mentioning(names, code), key=lambda path: path not in near)
    if len(paths) > _MOST_CALLERS:
        paths = [path for path in paths if path in near]
    return [place for place in _functions_with(sources, names, paths) if place.called_as not in names][:_MOST_CALLERS]


def _functions_with(sources: Sources, names: Iterable[str], paths: Iterable[str]) -> list[Place]:
    pattern = whole_words(names)
    return [
        Place(path, name) for path in paths for name, text in sources.functions(path).items() if pattern.search(text)
    ]


def caches_of(sources: Sources, functions: Collection[Place], entered: Collection[int]) -> Caches:
    """Follow calls upwards from these functions, and return the caches on the way.

    `entered` is the reach of all the tests that entered the functions. The test that filled a cache is one of them, so
    no other code needs to be read.
    """
    texts: dict[Place, str] = {}
    wrapped: set[str] = set()  # as in `rate = lru_cache(load)`
    for path in sources.summaries:
        if key(path) in entered:
            sources.suite.deadline.check()
            places = {Place(path, name): text for name, text in sources.functions(path).items()}
            texts |= {
                place: text for place, text in places.items() if any(each in entered for each in place.reach_keys())
            }
            wrapped.update(_NAME.findall("\n".join(_CACHE_CALL.findall(_outside_functions(sources, path)))))
    mentions = defaultdict(list)
    named = defaultdict(list)
    for place, text in texts.items():
        named[place.called_as].append(place)
        for name in set(_NAME.findall(text)):
            mentions[name].append(place)

    caches = Caches(False, set())
    queue, seen = list(functions), set(functions)
    followed_names = set()
    for place in queue:
        text = texts.get(place, "")
        decorators = _DECORATOR.findall(text)
        if place.called_as in wrapped or any(map(_CACHE_NAME.search, decorators)):
            return Caches(True, set())
        if _keeps_results(text):
            caches.keys |= place.reach_keys()
        above = [wrapper for decorator in decorators for wrapper in named.get(decorator.rpartition(".")[2], ())]
        if place.called_as not in followed_names:
            followed_names.add(place.called_as)
            above += mentions.get(place.called_as, ())
        queue += (caller for caller in dict.fromkeys(above) if caller not in seen)
        seen.update(above)
    return caches


def _outside_functions(sources: Sources, path: str) -> str:
    """Return the lines of a file that are indented by one level at most."""
    return "\n".join(line for line in sources.text(path).splitlines() if not line.startswith((" " * 5, "\t\t")))


def _keeps_results(text: str) -> bool:
    """Tell whether a function keeps state between calls, or stores something that it has first looked for."""
    return bool(_KEEPS_STATE.search(text) or (_STORES.search(text) and _LOOKS_BEFORE.search(text)))
