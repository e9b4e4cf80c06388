"""The functions that use a changed name or call a changed function, found by their names in the source."""

import re
from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from ...suites.record import key
from .sources import Sources, is_named_as_test, whole_words

_MOST_NAMES = 20  # that are looked for in every file
_MOST_FILES = 60  # that are searched for the users of a name
_NAME = re.compile(r"[A-Za-z_]\w*")
_DECORATOR = re.compile(r"\n[ \t]*@([\w.]+)")
_CACHE_NAME = re.compile(r"cache|memo|lazy", re.IGNORECASE)
_CACHE_CALL = re.compile(r"\n(?: {0,4}+|\t)[\w.]++ *= *[\w.]*(?i:cache|memo|lazy)\w*(\(.*)")
_KEEPS_STATE = re.compile(r"\n[ \t]*(?:global|nonlocal) |\.setdefault\(")
_STORES = re.compile(r"(?:\]|\.\w+) *=[^=]|\.(?:append|update|extend|set)\(|setattr\(")
_LOOKS_BEFORE = re.compile(r"\bif\b.*(?:\bNone\b|\bin\b|\bnot\b|hasattr\()|except \(?(?:Key|Attribute|Lookup)Error")


class ProjectFunction(Struct, frozen=True):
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


def users(sources: Sources, names: Collection[str], near: Collection[str]) -> list[ProjectFunction]:
    """Return the functions that have one of the names in their text, those in the files `near` first."""
    names = sorted(name for name in names if not name.startswith("__"))[:_MOST_NAMES]
    if not names:
        return []
    paths = sources.mentioning(names, sources.summaries)
    paths.sort(key=lambda path: (path not in near, not is_named_as_test(path)))
    pattern = whole_words(names)
    places = []
    for path in paths[:_MOST_FILES]:
        places += [
            ProjectFunction(path, name) for name, text in sources.functions(path).items() if pattern.search(text)
        ]
    return places


def caches_of(sources: Sources, functions: Collection[ProjectFunction], entered: Collection[int]) -> Caches:
    """Follow calls upwards from these functions, and return the caches on the way.

    `entered` is the reach of all the tests that entered the functions. The test that filled a cache is one of them, so
    no other code needs to be read.
    """
    paths = [path for path in sources.summaries if key(path) in entered]
    texts = _texts_of_entered(sources, paths, entered)
    wrapped = {name for path in paths for name in _names_passed_to_caches(sources.text(path))}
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


def _texts_of_entered(sources: Sources, paths: Collection[str], entered: Collection[int]) -> dict[ProjectFunction, str]:
    texts = {}
    for path in paths:
        sources.suite.deadline.check()
        for name, text in sources.functions(path).items():
            if any(each in entered for each in ProjectFunction(path, name).reach_keys()):
                texts[ProjectFunction(path, name)] = text
    return texts


def _names_passed_to_caches(text: str) -> list[str]:
    """Return the names in statements of a module or a class such as `rate = lru_cache(load)`."""
    return _NAME.findall(" ".join(_CACHE_CALL.findall("\n" + text)))


def _keeps_results(text: str) -> bool:
    """Tell whether a function keeps state between calls, or stores something that it has first looked for."""
    return bool(_KEEPS_STATE.search(text) or (_STORES.search(text) and _LOOKS_BEFORE.search(text)))
