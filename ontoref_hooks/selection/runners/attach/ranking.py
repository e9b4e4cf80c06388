"""Test files, the likeliest to fail first, with no record of what they reach."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from ... import words
from ...model import Edit, Suite

TEST_MARK = re.compile(r"^(tests?[_-]|Test(?=[A-Z]))|([._-](tests?|spec)|(?<=[a-z\d])(Tests?|Spec))$")
_RELATIVE_PATH = re.compile(r"""(?<=["'])\.\.?/[^"'\s]+""")
_MOST_EDITS = 20
_MOST_CHARACTERS = 1_000_000


def text_of(suite: Suite, path: str) -> str:
    try:
        with (suite.root / path).open(encoding="utf-8", errors="replace") as file:
            return file.read(_MOST_CHARACTERS)
    except OSError:
        return ""


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def subject(path: str) -> str:
    """The same for user_list.rb, test_user_list.py, UserListTest.java and user-list.spec.ts."""
    return re.sub(r"[\W_]", "", TEST_MARK.sub("", stem(path))).lower()


def best_first(suite: Suite, tests: Sequence[str], edits: Sequence[Edit]) -> list[str]:
    """Changed tests, then those named like a file that changed or that a changed line names, then by shared words
    and by nearness in the tree."""
    changed, sample = {edit.path for edit in edits}, {edit.path: _texts(suite, edit) for edit in edits[:_MOST_EDITS]}
    topics = set(map(_topic, changed.union(*(_paths_named(*texts) for texts in sample.values()))))
    telling = words.merged(*(found for path, texts in sample.items() for found in _words(path, *texts)))
    by_text = words.affinity(telling, [text_of(suite, test) for test in tests])
    by_name = words.affinity(telling, [subject(test) for test in tests])

    def promise(n: int) -> float:
        near = max((_nearness(tests[n], path) for path in sample), default=0)
        return 10 * (tests[n] in changed) + (_topic(tests[n]) in topics) + by_text[n] + by_name[n] / 2 + near / 2

    return [tests[n] for n in sorted(range(len(tests)), key=promise, reverse=True)]


def _nearness(test: str, path: str) -> float:
    return len(PurePath(os.path.commonpath([test, path])).parts) / max(path.count("/"), 1)


def _topic(path: str) -> str:
    """The tests of errors.ts may be in error.test.ts."""
    return subject(path).removesuffix("s")


def _texts(suite: Suite, edit: Edit) -> tuple[str, str]:
    before = edit.before[:_MOST_CHARACTERS].decode(errors="replace") if isinstance(edit.before, bytes) else ""
    return before, text_of(suite, edit.path)


def _paths_named(before: str, after: str) -> list[str]:
    return _RELATIVE_PATH.findall("\n".join({*before.splitlines()} ^ {*after.splitlines()}))


def _words(path: str, before: str, after: str) -> Iterator[dict[str, float]]:
    yield words.of_change(before, after)
    yield words.of_text(stem(path))
    for text, other in ((before, after), (after, before)):
        yield words.of_text("\n".join(_headings(text.splitlines(), set(other.splitlines()))))


def _headings(lines: Sequence[str], kept: set[str]) -> Iterator[str]:
    """The unindented line above each changed one, which in most languages names what it is part of."""
    heading = ""
    for line in lines:
        if line[:1].isalpha():
            heading = line
        if heading and line not in kept:
            yield heading
            heading = ""
