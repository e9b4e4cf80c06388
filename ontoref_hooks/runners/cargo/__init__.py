"""`cargo test` and `cargo nextest run`, by crates. A crate's folder stands where other runners have a test file.

An id is `FOLDER::src/lib.rs::tests::name`, with the file at the top of the test's binary, or `FOLDER::doc::item[1]`.

A shim starts `driver.py` in place of cargo, and the driver hands over to `cargo_test.py` or `nextest.py`. Cargo starts
each test binary through `target_runner.py`. Under `cargo test` that goes on to `binary.py`, which reads the binary's
output with `libtest.py`.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from ...suites.model import Candidate, Edit, Launch, Request, Suite, file_of
from ...suites.record import Record
from ...suites.runner import Runner
from .. import driving, locating
from . import workspace
from .workspace import SELECTION, CargoArguments, split_at_subcommand

_SCRIPT = """
for shim_word do
    case $shim_word in test | t | nextest) exec {driver} "$real" "$@" ;; esac
done
"""
_CALL = r"cargo(\s+\+\S+)?\s+(test|t|nextest\s+(run|r))"
_ONLY_TESTS = re.compile(r"(^|/)(tests|snapshots)/|(^|[/_])tests?\.rs$|\.snap$")

_TOKEN = re.compile(
    rb"""
    (?P<skipped> //[^\n]* | \b[bc]?r(?P<hashes>\#*)".*?"(?P=hashes) | "(?:\\.|[^"\\])*"
        | '(?:\\.[^']* | [^'\\\x80-\xff] | [\x80-\xff]+)' )
    | /\* | \#!?\[ | [][(){};]
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(rb"/\*|\*/")
_SEMICOLON = re.compile(rb"\s*;")
_MARKS_A_TEST = re.compile(rb"#\[\s*(cfg\s*\(\s*(all\s*\(\s*)?test\b|(\w+::)*(test|rstest|test_case)\b)")
# A byte order mark and the module's own documentation stay with the code, even if a test comes first in the file.
_NOT_PART_OF_AN_ITEM = re.compile(rb"(\xef\xbb\xbf)?(\s*//![^\n]*)*")


class CargoRunner(Runner):
    name = "cargo"

    def test_files(self, suite: Suite) -> list[str]:
        return list(workspace.names_by_folder(suite))

    def holds_tests(self, path: str) -> bool:
        """Tell whether a file is nothing but tests, or data that tests compare with."""
        return bool(_ONLY_TESTS.search(path))

    def reached(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[Candidate]:
        return workspace.reached(suite, edits)

    def launch(self, suite: Suite, request: Request) -> Launch:
        driving.write_request(suite, request, self.test_files(suite))
        driver = shlex.join(driving.argv_of(f"{__name__}.driver", request.folder))
        env = locating.env_with_shim("cargo", _SCRIPT.format(driver=driver), suite.env, request.folder)
        return Launch(argv=["/bin/sh", "-c", suite.run], env=env, folder=request.folder)

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        call = locating.only_call(suite.run, _CALL)
        crates = workspace.names_by_folder(suite)
        folders = dict.fromkeys(map(file_of, tests))
        if call is None or not folders.keys() <= crates.keys():
            return suite.run
        arguments = CargoArguments.parse(call.arguments)
        words = arguments.words_without(SELECTION)
        for folder in folders:
            words += ["-p", shlex.quote(crates[folder])]
        for_binary = arguments.for_binary
        names = list(map(_name_in_binary, tests))
        if all(names):
            for_binary = [*for_binary, *map(shlex.quote, names)]
        if for_binary:
            words += ["--", *for_binary]
        return call.with_arguments(words)

    def with_tests_of(self, path: str, code: bytes, tests: bytes) -> bytes | None:
        if os.path.splitext(path)[1] != ".rs" or self.holds_tests(path):
            return None
        return with_inline_tests_of(code, tests)

    @classmethod
    def is_in(cls, command: str) -> bool:
        return any(map(split_at_subcommand, locating.calls_of("cargo", command)))


def _name_in_binary(test: str) -> str:
    """Return the name by which a test's binary knows it; or "" for a crate, a whole binary or a doc test."""
    _, _, rest = test.partition("::")
    binary, _, name = rest.partition("::")
    if binary == "doc":
        return ""
    return name


RUNNER = CargoRunner()


# The tests within a Rust source file


def with_inline_tests_of(code: bytes, tests: bytes) -> bytes | None:
    """Return one version of a file with the top-level test items of another, or None if neither has any."""
    kept, own_tests = _split(code)
    _, other_tests = _split(tests)
    if not own_tests and not other_tests:
        return None
    if own_tests == other_tests:
        return code
    return kept.rstrip() + b"\n\n" + b"\n\n".join(other_tests) + b"\n"


def _split(text: bytes) -> tuple[bytes, list[bytes]]:
    """Return the text without its test items, and those items, each with its attributes and comments."""
    code, tests = [], []
    start = 0
    for end, is_test in _top_level_items(text):
        item = text[start:end]
        start = end
        if is_test:
            preamble = _NOT_PART_OF_AN_ITEM.match(item)
            assert preamble  # the pattern matches an empty text
            code.append(preamble[0])
            tests.append(item[preamble.end() :].strip())
        else:
            code.append(item)
    return b"".join(code) + text[start:], tests


def _top_level_items(text: bytes) -> Iterator[tuple[int, bool]]:
    """Yield where each top-level item ends, and whether an attribute marks it as a test."""
    depth = 0
    attribute_opener = b""
    is_test = False
    for token in _tokens(text):
        if token[0].startswith(b"#") and depth == 0:
            attribute_opener = token[0]
            is_test |= bool(_MARKS_A_TEST.match(text, token.start()))
        if token[0].endswith((b"[", b"(", b"{")):
            depth += 1
        elif token[0] in (b"]", b")", b"}"):
            depth -= 1
        ends_an_inner_attribute = token[0] == b"]" and attribute_opener == b"#!["
        ends_a_block = token[0] == b"}" and not _SEMICOLON.match(text, token.end())
        if depth == 0 and (token[0] == b";" or ends_a_block or ends_an_inner_attribute):
            yield token.end(), is_test
            attribute_opener, is_test = b"", False


def _tokens(text: bytes) -> Iterator[re.Match[bytes]]:
    """Yield the brackets and semicolons that lie outside strings and comments."""
    position = 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        if token[0] == b"/*":
            position = _end_of_comment(text, token.start())
        elif not token["skipped"]:
            yield token


def _end_of_comment(text: bytes, start: int) -> int:
    """Return where a block comment ends. Rust's block comments nest."""
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == b"/*" else -1
        if depth == 0:
            return edge.end()
    return len(text)
