"""Separates the tests in a Rust file from its code."""

import re
from collections.abc import Iterator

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


def combine(code: bytes, tests: bytes) -> bytes | None:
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
