"""Finds the tests that a turn skipped or deleted, so that they can be tried as they were."""

import posixpath
from collections.abc import Collection, Sequence

from .model import Edit, Report, Status, Suite, file_of
from .python.outline import outline
from .python.sources import decode, is_conftest, read


def homes(edit: Edit) -> set[str]:
    """What the ids of the file's tests may start with. Go's start with the package's folder."""
    return {edit.path, posixpath.dirname(edit.path) or "."} if edit.path.endswith("_test.go") else {edit.path}


def suspects(suite: Suite, edits: Sequence[Edit], known: Collection[str], report: Report) -> dict[str, str]:
    """For each, "skipped" or "deleted". `edits` are those of test files, and `known` the tests seen before this run."""
    paths = {home for edit in edits for home in homes(edit)}
    skipped = {result.id for result in report.results if result.status is Status.SKIPPED}
    present = {*report.left, *report.unchosen, *(result.id for result in report.results)}
    certain = report.listed.union(path for path in paths if not (suite.root / path).exists())
    gone = [test for test in known if file_of(test) in paths & certain and test not in present and "::" in test]
    gone += [test for edit in edits for test in _undefined(suite, edit, skipped)]
    found = {test: "skipped" if file_of(test) in skipped else "deleted" for test in gone}
    shared = any(map(is_conftest, paths))
    return found | {test: "skipped" for test in sorted(skipped) if "::" in test and (shared or file_of(test) in paths)}


def _undefined(suite: Suite, edit: Edit, skipped: set[str]) -> list[str]:
    """Python's tests can be told from the text, so they need not be on record."""
    if not edit.path.endswith(".py") or not isinstance(edit.before, bytes):
        return []
    text = b"" if edit.path in skipped else read(suite.root, edit.path) or b""
    defined = {block.dotted for block in outline(decode(text))}
    return [
        block.id_in(edit.path)
        for block in outline(decode(edit.before))
        if block.is_test and block.dotted not in defined
    ]
