"""`cargo test` and `cargo nextest run`, by crates. A crate's folder stands where other runners have a test file.

An id is `FOLDER::src/lib.rs::tests::name`, with the file at the top of the test's binary, or `FOLDER::doc::item[1]`.

A shim puts `driver` in the place of cargo, and that hands over to `cargo_test` or `nextest`. Cargo starts each test
binary through `gate`, and for `cargo test` then through `binary`, which reads the output with `libtest`.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from ...suites.model import Candidate, Edit, Launch, Request, Suite, file_of
from ...suites.record import Record
from ...suites.runner import Runner
from .. import driving, finding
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
_MARKS_A_TEST = re.compile(rb"#\[\s*(cfg\s*\(\s*(all\s*\(\s*)?test\b|(\w+::)*(test|rstest|test_case)\b)")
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
        driving.write_orders(suite, request, self.test_files(suite))
        driver = shlex.join(driving.argv_of(f"{__name__}.driver", request.folder))
        env = finding.shadow("cargo", _SCRIPT.format(driver=driver), suite.env, request.folder)
        return Launch(argv=["/bin/sh", "-c", suite.run], env=env, folder=request.folder)

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        from ..finding import only_call

        call = only_call(suite.run, _CALL)
        crates = workspace.names_by_folder(suite)
        folders = dict.fromkeys(map(file_of, tests))
        if call is None or not folders.keys() <= crates.keys():
            return suite.run
        arguments = CargoArguments.parse(call.arguments)
        words = arguments.words_without(SELECTION)
        for folder in folders:
            words += ["-p", shlex.quote(crates[folder])]
        for_binary = arguments.for_binary
        names = [test.split("::", 2)[2] for test in tests if test.count("::") > 1 and test.split("::")[1] != "doc"]
        if len(names) == len(tests):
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
        from ..finding import calls_of

        return any(map(split_at_subcommand, calls_of("cargo", command)))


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
    start = depth = 0
    attribute_opener = b""
    is_test = False
    for token in _tokens(text):
        if token[0].startswith(b"#") and depth == 0:
            attribute_opener = token[0]
            is_test |= bool(_MARKS_A_TEST.match(text, token.start()))
        depth += (token[0][-1] in b"[({") - (token[0][-1] in b"])}")
        ends_an_inner_attribute = token[0] == b"]" and attribute_opener == b"#!["
        ends_an_item = token[0] == b";" or (token[0] == b"}" and not text[token.end() :][:80].lstrip().startswith(b";"))
        if depth or not (ends_an_item or ends_an_inner_attribute):
            continue
        item = text[start : token.end()]
        if is_test:
            preamble = _NOT_PART_OF_AN_ITEM.match(item)
            assert preamble  # the pattern matches an empty text
            code.append(preamble[0])
            tests.append(item[preamble.end() :].strip())
        else:
            code.append(item)
        start, attribute_opener, is_test = token.end(), b"", False
    return b"".join(code) + text[start:], tests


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
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == b"/*" else -1
        if depth == 0:
            return edge.end()
    return len(text)
