"""The functions that use a changed name or call a changed function, found by their names in the source."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct

from ...suites.record import key
from .sources import Sources, is_named_as_test, whole_words

_MOST_NAMES = 20  # how many names are looked for
_MOST_FILES = 60  # how many files are searched for the functions that use them
_NAME = re.compile(r"[A-Za-z_]\w*")
_DECORATOR = re.compile(r"\n[ \t]*@([\w.]+)")
_CACHE_NAME = re.compile(r"cache|memo|lazy", re.IGNORECASE)
_CACHE_CALL = re.compile(r"\n(?: {0,4}+|\t)[\w.]++ *= *[\w.]*(?i:cache|memo|lazy)\w*(\(.*)")
_KEEPS_STATE = re.compile(r"\n[ \t]*(?:global|nonlocal) |\.setdefault\(")
_STORES = re.compile(r"(?:\]|\.\w+) *=[^=]|\.(?:append|update|extend|set)\(|setattr\(")
_LOOKS_UP = re.compile(r"\bif\b.*(?:\bNone\b|\bin\b|\bnot\b|hasattr\()|except \(?(?:Key|Attribute|Lookup)Error")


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

    has_untraceable: bool  # one of them, such as `lru_cache`, answers without entering any function of the project
    keys: set[int]  # of functions that keep results themselves, and which their users therefore enter


def functions_using(sources: Sources, names: Collection[str], near: Collection[str]) -> list[ProjectFunction]:
    """Return the functions that have one of the names in their text, those in the files `near` first."""
    names = sorted(name for name in names if not name.startswith("__"))[:_MOST_NAMES]
    if not names:
        return []
    paths = sources.mentioning(names, sources.summaries)
    paths.sort(key=lambda path: (path not in near, not is_named_as_test(path)))
    pattern = whole_words(names)
    found = []
    for path in paths[:_MOST_FILES]:
        for name, text in sources.functions(path).items():
            if pattern.search(text):
                found.append(ProjectFunction(path, name))
    return found


def caches_of(sources: Sources, functions: Collection[ProjectFunction], entered: Collection[int]) -> Caches:
    """Follow calls upwards from these functions, and return the caches on the way.

    `entered` is the reach of all the tests that entered the functions. The test that filled a cache is one of them, so
    no other code needs to be read.
    """
    paths = [path for path in sources.summaries if key(path) in entered]
    texts = _texts_of_entered(sources, paths, entered)
    wrapped = {name for path in paths for name in _names_passed_to_caches(sources.text(path))}
    keys: set[int] = set()
    for function in _with_callers(functions, texts):
        text = texts.get(function, "")
        has_cache_decorator = any(map(_CACHE_NAME.search, _DECORATOR.findall(text)))
        if has_cache_decorator or function.called_as in wrapped:
            return Caches(has_untraceable=True, keys=set())
        if _keeps_results(text):
            keys |= function.reach_keys()
    return Caches(has_untraceable=False, keys=keys)


def _with_callers(
    functions: Collection[ProjectFunction], texts: Mapping[ProjectFunction, str]
) -> Iterator[ProjectFunction]:
    """Yield the functions, then their decorators and the functions that mention them, and so on upwards."""
    by_name = defaultdict(list)
    mentioning = defaultdict(list)
    for function, text in texts.items():
        by_name[function.called_as].append(function)
        for name in set(_NAME.findall(text)):
            mentioning[name].append(function)

    queue, seen = list(functions), set(functions)
    for function in queue:
        yield function
        callers: list[ProjectFunction] = []
        for decorator in _DECORATOR.findall(texts.get(function, "")):
            callers += by_name.get(decorator.rpartition(".")[2], ())
        callers += mentioning.pop(function.called_as, ())  # Many methods share a name, which is followed only once.
        queue += (caller for caller in dict.fromkeys(callers) if caller not in seen)
        seen.update(callers)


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
    return bool(_KEEPS_STATE.search(text) or (_STORES.search(text) and _LOOKS_UP.search(text)))
