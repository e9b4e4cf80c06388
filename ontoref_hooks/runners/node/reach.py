"""The keys of a test file's reach, and how they are made from what `inside/usage.cjs` saw it use.

Besides the key of each module that it loaded and of each function that it entered, a reach has those defined here.
"""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import suppress
from hashlib import sha1
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...suites.model import Report, Status, Suite
from ...suites.record import UNSEEN, key, pack
from . import syntax
from .syntax import Branch, Outline, ScriptFunction

# Some of its tests failed or were skipped, or its functions could not be watched, so another run may go further.
INCOMPLETE = key("", "incomplete")
# It loaded the output of a build, which may have been made from any source that its imports lead to.
BUILT = key("", "built")

_BUILD_FOLDER = re.compile(r"(^|/)(dist|build|out)/")

Gap = tuple[int, int, int, int]  # inside/gaps.cjs describes it


def whole_file_key(path: str) -> int:
    """Return the key for a file of which any part may matter: it was read as data, or all of it ran."""
    return key(path, "*")


def missed_block_key(path: str, block: Branch) -> int:
    """Return the key for a block that did not run, in a function that did. It serves only for ranking."""
    return key(path, f"missed {block.name}")


def build_key(package: str) -> int:
    """Return the key for the output of the build of the package in a folder."""
    return key(package, "build")


def checksums(path: str, data: bytes, outline: Outline | None) -> dict[int, int]:
    """Return a checksum for each key that a file defines."""
    if outline is None:
        return {key(path): crc32(data, 1)}
    by_function = {key(path, function.name): function.checksum for function in outline.functions.values()}
    return by_function | {whole_file_key(path): crc32(data, 1)}


class ScriptModule(Struct, frozen=True):
    """A module that a test file loaded, with the stretches of it that did not run."""

    gaps: tuple[Gap, ...] = ()
    digest: str = ""  # of the text that the gaps refer to


class CoverageLine(Struct, rename="camel"):
    """One line of the file `usage`: what a test file used, or in `startup` what the main process did."""

    file: str = ""
    modules: dict[str, ScriptModule] = {}
    read: list[str] = []  # files and folders
    started_process: bool = False
    is_complete: bool = False
    startup: list[str] = []


def add_to(report: Report, suite: Suite, usage_file: Path) -> None:
    """Give each test file's result in a report the reach of that file."""
    maker = _KeyMaker(suite)
    keys_by_file: dict[str, set[int]] = {}
    for usage in _usages(usage_file):
        report.startup_reach += pack(map(key, usage.startup))
        result = report.results.get(usage.file)
        if result is not None and result.status is Status.PASSED:
            keys_by_file.setdefault(usage.file, set()).update(maker.keys_of(usage))
    for file, keys in keys_by_file.items():
        report.results[file] = replace(report.results[file], reach=pack(keys))


def _usages(file: Path) -> Iterator[CoverageLine]:
    """Yield the lines that can be read. One is cut short if its process was killed."""
    with suppress(FileNotFoundError):
        for line in file.read_bytes().splitlines():
            with suppress(msgspec.DecodeError):
                yield msgspec.json.decode(line, type=CoverageLine)


class _KeyMaker:
    """Makes the keys for the test files of one run, many of which use a module in the same way."""

    def __init__(self, suite: Suite) -> None:
        self._root = suite.root
        self._sources = frozenset(suite.files)
        self._known: dict[tuple[str, ScriptModule], Collection[int]] = {}

    def keys_of(self, usage: CoverageLine) -> Iterator[int]:
        for path, module in usage.modules.items():
            if (path, module) not in self._known:
                self._known[path, module] = [key(path), *self._build_keys(path), *self._function_keys(path, module)]
            yield from self._known[path, module]
        for path in usage.read:
            yield from (key(path), whole_file_key(path))
        if usage.started_process:
            yield UNSEEN
        if not usage.is_complete:
            yield INCOMPLETE

    def _build_keys(self, path: str) -> list[int]:
        """Return the keys for a module that is the output of a build, and none for a source."""
        if path in self._sources and not _BUILD_FOLDER.search(path):
            return []
        package = posixpath.dirname(path)
        while package and (f"{package}/package.json" not in self._sources or _BUILD_FOLDER.search(f"{package}/")):
            package = posixpath.dirname(package)
        return [BUILT, build_key(package)]

    def _function_keys(self, path: str, module: ScriptModule) -> Iterator[int]:
        outline = self._outline(path, module)
        if outline is None:
            yield whole_file_key(path)
            return
        for function in outline.functions.values():
            if function.name and _is_in_a_gap(function, module.gaps):
                continue
            yield key(path, function.name)
            missed_to = 0  # A block inside one that was missed needs no key of its own.
            for block in function.blocks:
                if block.start >= missed_to and _is_in_a_gap(block, module.gaps):
                    missed_to = block.end
                    yield missed_block_key(path, block)

    def _outline(self, path: str, module: ScriptModule) -> Outline | None:
        """Return the outline of the text that ran, if that is still the file's."""
        if not module.digest or path not in self._sources:
            return None
        try:
            data = (self._root / path).read_bytes()
        except OSError:
            return None
        if sha1(data, usedforsecurity=False).hexdigest() != module.digest:
            return None
        return syntax.outline(path, data)


def _is_in_a_gap(part: ScriptFunction | Branch, gaps: tuple[Gap, ...]) -> bool:
    """Tell whether none of a part ran. Its first and last characters are left aside, as its braces belong to both."""
    start, end = part.start, part.end
    if end - start > 2:
        start, end = start + 1, end - 1
    place = bisect_right(gaps, start, key=lambda gap: gap[0])
    if place == 0:
        return False
    _, first_missed, last_missed, gap_end = gaps[place - 1]
    holds_missed_code = first_missed < part.end and last_missed >= part.start
    return end <= gap_end and holds_missed_code
