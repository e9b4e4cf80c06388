"""What an edit changes, in the terms that reach is recorded in."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

from .. import words
from ..model import Earlier, Edit
from .outline import Block, Kind, outline
from .probe.ontoref_probe.keys import key
from .sources import Sources, decode, is_conftest, is_named_as_test, read, whole_words

MAX_USERS = 60  # files to look through for the users of a name; imports stand in for the rest
MAX_CALLERS = 12
MAX_DATA = 1_000_000
_REMEMBERS = re.compile(r"@[\w.]*(?:cache|memo)|\n\s+global ")


class Change(Struct):
    functions: set[int] = field(default_factory=set)  # keys of the changed functions and data files
    called: set[str] = field(default_factory=set)  # those functions' names
    names: set[str] = field(default_factory=set)  # names that now stand for something else
    paths: set[str] = field(default_factory=set)  # the Python files concerned
    wide: set[str] = field(default_factory=set)  # those of them whose every importer may be affected
    unbounded: bool = False  # nothing says which tests are affected
    tests: list[str] = field(default_factory=list)  # ids of the changed tests and doctests
    callers: dict[str, float] = field(default_factory=dict)  # words of the functions and files that lead to the change
    words: dict[str, float] = field(default_factory=dict)
    titles: dict[str, float] = field(default_factory=dict)  # words of the changed functions' and classes' names


def of_edits(sources: Sources, edits: Iterable[Edit]) -> Change:
    change = Change()
    for edit in edits:
        if _is_lone_test_file_gone(edit.path, sources):
            continue
        before = decode(edit.before) if isinstance(edit.before, bytes) else ""
        if edit.path.endswith(".py") and edit.before is Earlier.UNKNOWN:
            change.paths.add(edit.path)
            change.wide.add(edit.path)
        elif edit.path.endswith(".py"):
            _add_source(change, edit.path, before, sources)
            if edit.path not in sources.texts:
                change.paths.add(edit.path)
                change.wide.add(edit.path)
        else:
            _add_data(change, edit.path, before, sources)
        change.unbounded |= edit.input and not is_conftest(edit.path)
    change.names |= _remembering(sources, change.called)
    change.callers = _callers(sources, change.called | change.names, change.paths)
    return change


def _is_lone_test_file_gone(path: str, sources: Sources) -> bool:
    stem = posixpath.basename(path).removesuffix(".py")
    return is_named_as_test(path) and path not in sources.texts and not sources.mentioning([stem])


def keys_of(path: str, block: Block) -> set[int]:
    """Before Python 3.11 a function is known by its bare name, and so is each function within it."""
    return {key(path, name) for name in (block.dotted, *re.findall(r"def (\w+)", block.text))}


def differing(before: list[Block], after: list[Block]) -> list[Block]:
    """The blocks that came or went. If none did but their order changed, all but the functions."""
    gone, come = Counter(before) - Counter(after), Counter(after) - Counter(before)
    kept = [
        [block for block in side if _is_ordered(block) and block not in gone and block not in come]
        for side in (before, after)
    ]
    return [*gone, *come, *(old for old, new in zip(*kept, strict=False) if old != new)]


def _is_ordered(block: Block) -> bool:
    return block.kind in (Kind.VALUE, Kind.OTHER) or (block.kind is Kind.FUNCTION and block.text[0] == "@")


def _add_source(change: Change, path: str, before: str, sources: Sources) -> None:
    old, new = outline(before), sources.blocks(path)
    was, now = ({block.dotted: block for block in side} for side in (old, new))
    blocks = differing(old, new)
    for block in blocks:
        stays = block.dotted in was and block.dotted in now
        if block.kind is Kind.FUNCTION:
            change.functions |= keys_of(path, block)
            change.called.add(block.name)
        if block.is_test or ">>>" in block.text:
            change.tests.append(block.id_in(path) if block.name else path)
        if block.name == "__all__" and block.kind is Kind.VALUE:
            listed = [set(re.findall(r"\w+", side[block.dotted].text)) for side in (was, now) if block.dotted in side]
            change.names |= {block.name} | listed[0] ^ listed[-1]
        if block.is_test or block.kind is Kind.DOCSTRING or (block.name == "__all__" and stays):
            continue
        if block.kind is Kind.FUNCTION and stays and was[block.dotted].decorators == now[block.dotted].decorators:
            if "fixture" in block.decorators and "autouse" in block.decorators:
                change.wide.add(path)
            continue
        change.names.update(
            filter(None, [block.name, block.owner.rpartition(".")[2]][: 1 + (block.kind is Kind.VALUE)])
        )
        if not _only_by_name(block, was, stays) or (is_conftest(path) and block.name.startswith("pytest_")):
            change.wide.add(path)
    if blocks:
        change.paths.add(path)
        change.words = words.merged(change.words, words.of_change(before, sources.texts.get(path, "")))
        titles = [words.of_text(block.name) for block in blocks if block.kind is not Kind.IMPORT]
        change.titles = words.merged(change.titles, *titles, *(words.of_text(block.owner, 0.7) for block in blocks))


def _only_by_name(block: Block, was: dict[str, Block], stays: bool) -> bool:
    """Whether only code that names it can notice the block: it comes or goes, and nothing calls it unnamed."""
    if stays or block.kind is Kind.OTHER:
        return False
    if block.owner:
        return block.owner not in was  # a member of a class that is new itself
    return not block.text.startswith("@") and not re.match(
        r"__|pytest|setUp|tearDown|setup|teardown|load_tests", block.name
    )


def _add_data(change: Change, path: str, before: str, sources: Sources) -> None:
    name = posixpath.basename(path)
    readers = {file for file, text in sources.texts.items() if name in text}
    change.functions.add(key(path))
    change.paths |= readers
    change.wide |= readers
    change.unbounded |= not readers
    change.tests.append(path)  # it may hold doctests, or tests that a plugin collects
    after = decode((read(sources.root, path) or b"")[:MAX_DATA])
    change.words = words.merged(change.words, words.of_change(before[:MAX_DATA], after), {words.flat(name): 2.0})
    change.titles = words.merged(change.titles, words.of_text(name.partition(".")[0]))


def _remembering(sources: Sources, called: set[str]) -> set[str]:
    """The caches in front of these functions. A test that is answered by a cache enters nothing."""
    found = set()
    for path in sources.mentioning(name for name in called if not name.startswith("__")):
        if _REMEMBERS.search(sources.texts[path]):
            functions = [block for block in sources.blocks(path) if block.kind is Kind.FUNCTION]
            names = called
            for _ in range(2):
                pattern = whole_words(names)
                callers = [block for block in functions if pattern.search(block.text)]
                names = {block.name for block in callers if not block.name.startswith("__")}
                found |= {block.name for block in callers if _REMEMBERS.search(block.text)}
    return found


def _callers(sources: Sources, names: set[str], paths: set[str]) -> dict[str, float]:
    """A helper has no tests under its own name, but what calls it has."""
    found = []
    tests = set(sources.test_files)
    for weight in (1.0, 0.6):
        names = {name for name in names if not name.startswith("__")}
        pattern = whole_words(names)
        files = sorted(set(sources.mentioning(names)) - tests, key=lambda path: (path not in paths, path))
        files = files if len(files) <= MAX_CALLERS else [path for path in files if path in paths]
        blocks = [(path, b) for path in files for b in sources.blocks(path) if b.name and pattern.search(b.text)]
        blocks = [(path, b) for path, b in blocks if b.kind is not Kind.IMPORT and b.name not in names][:MAX_CALLERS]
        found += [words.of_text(f"{block.dotted} {posixpath.basename(path)[:-3]}", weight) for path, block in blocks]
        names = {block.name for _, block in blocks}
    return words.merged(*found)


def users(sources: Sources, names: set[str], near: set[str]) -> set[int]:
    """The keys of the functions that use these names, or values and aliases made from them."""
    keys: set[int] = set()
    seen: set[str] = set()
    for _ in range(3):
        names = {name for name in names if name == "__all__" or not name.startswith("__")} - seen
        seen |= names
        pattern = whole_words(names)
        paths = sorted(sources.mentioning(names), key=lambda path: (path not in near, "test" not in path))[:MAX_USERS]
        blocks = [(path, block) for path in paths for block in sources.blocks(path) if pattern.search(block.text)]
        keys.update(*(keys_of(path, block) for path, block in blocks if block.kind is Kind.FUNCTION))
        names = {block.name for _, block in blocks if block.kind in (Kind.VALUE, Kind.IMPORT)}
    return keys
