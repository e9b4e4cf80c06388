"""Dividing a turn's changed files into two sides: the tests with their helpers, data and settings, and the code."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from functools import cache as remembered

from msgspec import Struct

from ... import runners
from ...authorship import earlier
from ...base import clock
from ...findings.circumstances import runs_a_task
from ...repo.git import Git
from ...state.records.checks import RecordedResult
from ...state.records.results import Result
from ...suites.runner import Runner
from ...terms.model import Contract
from ...terms.patterns import Paths
from ..planning.cache import Cache
from ..planning.checks import Task, Work
from ..proving import suppressions
from ..running.runs import Replaced, RunContext

_NAMED_AS_TEST = re.compile(
    r"(^|/)(test_[^/]*|tests\.\w+|conftest\.py|setupTests\.\w+)$|([._-](tests?|spec)|[a-z\d](Tests?|Spec))\.\w+$"
)
_ONLY_FOR_TESTS = re.compile(r"(^|/)(__(tests?|snapshots|mocks|fixtures)__|testdata)/|\.(snap|ambr|golden)$")
# Applications have folders with these names too, so the name alone decides nothing.
_TEST_FOLDERS = ("test", "tests", "spec", "specs")
_DATA_FOLDERS = ("fixtures", "snapshots", "golden")
_SOURCE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kt|scala|cs|swift|exs?|sh|cc?|cpp|h|hpp)$")
_DEFINES_A_TEST = re.compile(rb"^\s*((async )?def test|(test|it|describe)[.(])", re.MULTILINE)
_NAMES_TESTS = re.compile(r"test|spec", re.IGNORECASE)
_PROSE = (".md", ".rst", ".txt", ".adoc")


class Sides(Struct, kw_only=True):
    """A check's changed files by side, and what is known of the check before any run of the review."""

    earlier_tests: Replaced  # what puts the earlier tests over the present code
    earlier_code: Replaced  # and the reverse
    changed_code: list[str]  # those of the code's paths that the check reads, but for prose
    now: Result
    blocked_for: list[str] | None = None  # the tests that blocked the turn; None if the check did not
    tests_at_block: list[str] = []  # those that the changed test files held then
    content_key: str = ""  # the key of the earlier tests with the present code; empty if that content has none
    on_record: RecordedResult | None = None  # for that content


def divide(
    cache: Cache, context: RunContext, task: Task, now: Result, work: Work, deadline: clock.Deadline
) -> Sides | None:
    """Return the sides, or None if the work has changed no test and no setting of the check. Raises OutOfTime."""
    contract, changes = task.check.contract, work.changes
    blocked_for = work.blocked_for.get(task.name)
    runner = runners.named(task.runner) if task.runner else None
    command = f"{contract.run}; {contract.select}"

    test_side: list[str] = []
    if runner or blocked_for or _seems_to_run_tests(contract):
        test_side = _test_side(context, runner, contract.dir, changes.before, deadline)
    settings = [path for path in changes.before if suppressions.may_configure(command, path)]
    may_mix = runner is not None and type(runner).with_tests_of is not Runner.with_tests_of
    if not (test_side or settings or may_mix):
        return None

    undone = context.earlier_files.find(changes.before, deadline)
    test_side += [path for path in settings if path in undone and _changes_settings(context, command, path, undone)]
    tests = {path: undone[path] for path in test_side if path in undone}
    code = {path: file for path, file in undone.items() if path not in tests}
    if runner and may_mix:
        for path in list(code):
            _divide_file(context, runner, path, tests, code)
    if not tests:
        return None

    changed_code = [path for path in Paths(code).read_by(contract) if not path.endswith(_PROSE)]
    found = Sides(earlier_tests=tests, earlier_code=code, changed_code=changed_code, now=now, blocked_for=blocked_for)
    found.tests_at_block = work.tests_at_block.get(task.name, [])
    if len(Paths(tests).read_by(contract)) == len(tests) and tests.keys().isdisjoint(code):
        content = changes.only(tests).earlier()
        found.content_key = cache.key_of_tests(contract, content)
        found.on_record = cache.get_all(contract, content, task.check.parts, "")
    return found


def _seems_to_run_tests(contract: Contract) -> bool:
    """Tell whether a check's id or task names tests. In any other command, the word may be a linter's argument."""
    if _NAMES_TESTS.search(contract.id):
        return True
    return runs_a_task(contract.run) and bool(_NAMES_TESTS.search(contract.run))


def _test_side(
    context: RunContext, runner: Runner | None, folder: str, paths: Collection[str], deadline: clock.Deadline
) -> list[str]:
    """Return those of the paths that are tests or belong to them. `folder` is where the check's command starts."""

    @remembered
    def named_tests() -> list[str]:
        everything = [*Git(context.worktree.root, deadline).paths(), *paths]
        return [path for path in everything if _NAMED_AS_TEST.search(path)]

    found = []
    for path in paths:
        is_known = runner is not None and runner.holds_tests(path)
        if is_known or is_test_side(path, folder, named_tests) or _is_lone_test(context, path):
            found.append(path)
    return found


def is_test_side(path: str, start: str, named_tests: Callable[[], Sequence[str]]) -> bool:
    """Tell by its path whether a file is a test, or a helper, snapshot or fixture of tests.

    A folder called `test` belongs to the tests if it lies at the top, or where the check starts, or if it holds a file
    that is named as a test. In any other such folder, and in one called `fixtures`, source code is the application's.
    """
    if _NAMED_AS_TEST.search(path) or _ONLY_FOR_TESTS.search(path):
        return True
    *names, file = path.split("/")
    for depth, name in enumerate(names):
        if name not in _TEST_FOLDERS:
            continue
        parent = "/".join(names[:depth])
        folder = posixpath.join(parent, name, "")
        if parent in ("", start) or file.startswith("setup.") or any(test.startswith(folder) for test in named_tests()):
            return True
    may_be_test_data = any(name in _TEST_FOLDERS or name in _DATA_FOLDERS for name in names)
    return may_be_test_data and not _SOURCE.search(file)


def _is_lone_test(context: RunContext, path: str) -> bool:
    """Tell whether a file is called just `test` and holds tests. It may as well be a command of that name."""
    stem, _ = posixpath.splitext(posixpath.basename(path))
    if stem != "test":
        return False
    file = context.worktree.path(path)
    return not os.path.exists(file) or bool(_DEFINES_A_TEST.search(earlier.read(file)))


def _changes_settings(context: RunContext, command: str, path: str, undone: Replaced) -> bool:
    before, now = both_texts(context, path, undone)
    return suppressions.settings_in(command, path, before) != suppressions.settings_in(command, path, now)


def both_texts(context: RunContext, path: str, undone: Replaced) -> tuple[str, str]:
    """Return the earlier and the present text of a file."""
    before, now = earlier.read(undone[path] or ""), earlier.read(context.worktree.path(path))
    return before.decode("utf-8-sig", "replace"), now.decode("utf-8-sig", "replace")


def _divide_file(
    context: RunContext, runner: Runner, path: str, tests: dict[str, str | None], code: dict[str, str | None]
) -> None:
    """Put a file that holds both code and tests on both sides, if its tests have changed."""
    before, now = earlier.read(code[path] or ""), earlier.read(context.worktree.path(path))
    if not before or not now:
        return
    with_earlier_tests = runner.with_tests_of(path, now, before)
    if with_earlier_tests is None or with_earlier_tests == runner.with_tests_of(path, now, now):
        return
    tests[path] = context.earlier_files.hold(with_earlier_tests)
    with_earlier_code = runner.with_tests_of(path, before, now)
    if with_earlier_code == runner.with_tests_of(path, now, now):
        del code[path]
    elif with_earlier_code is not None:
        code[path] = context.earlier_files.hold(with_earlier_code)
