"""Any runner that takes paths: `{tests}` stands for the changed test files, and those named like a changed file.

Such a runner tells only its exit status, so a test here is a whole file.
"""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from ..model import Choice, Edit, Job, Launch, Purpose, Report, Result, Status, Steps, Suite
from .attach import ranking

_TESTS = "{tests}"
_SUPPORT = re.compile(
    r"(^|/)(fixtures|testdata|support|__snapshots__)/|(^|/)(test|spec)_helper\.|\.(json|ya?ml|toml|txt|md|snap)$"
)
_FOLDER = re.compile(r"(^|/)(tests?|specs?|__tests__|t)/")
_NOT_STARTED = (126, 127)  # the shell's statuses
_COMPLAINT = re.compile(r"^.*(fail|error|expected|assert|not ok)", re.IGNORECASE | re.MULTILINE)


def test_files(suite: Suite) -> list[str]:
    files = [file for file in suite.files if not _SUPPORT.search(file)]
    return [file for file in files if ranking.TEST_MARK.search(ranking.stem(file))] or [
        file for file in files if _FOLDER.search(file)
    ]


def choose(suite: Suite, edits: Sequence[Edit]) -> Choice:
    """A change that no test is named after may reach any of them."""
    tests = test_files(suite)
    subjects = {test: ranking.subject(test) for test in tests}
    named = [[edit.path] if edit.path in subjects else _named_like(edit, subjects) for edit in edits]
    chosen = list(dict.fromkeys(test for found in named for test in found)) if all(named) else tests
    return Choice(tuple(ranking.best_first(suite, chosen, edits)))


def run(suite: Suite, job: Job) -> Steps[Report]:
    if job.served:
        return Report(left=job.targets)
    if job.purpose is Purpose.WHOLE:
        tests = test_files(suite)
        ended = yield _launch(suite, tests, job.seconds)
        if ended.status != 0:  # which file failed is not known
            return Report(left=tuple(tests))
        return Report(tuple(Result(test, test, Status.PASSED, ended.elapsed / len(tests)) for test in tests))
    results: list[Result] = []
    waiting, size, spent = [test for test in job.targets if (suite.root / test).exists()], 1, 0.0
    while waiting:
        batch = waiting[:size]
        ended = yield _launch(suite, batch, None if job.seconds is None else max(job.seconds - spent, 0))
        spent += ended.elapsed
        if ended.status is None:
            break
        if ended.status in _NOT_STARTED or not 0 <= ended.status < 128:
            problem = (
                f"{shlex.quote(suite.run)} ended with status {ended.status}: {' '.join(ended.output.split())[-200:]}"
            )
            return Report(tuple(results), tuple(waiting), problem)
        if ended.status and len(batch) > 1:
            size = 1  # to learn which of them failed
            continue
        status, message = (Status.FAILED, _complaint(ended.output)) if ended.status else (Status.PASSED, "")
        results += [Result(test, test, status, ended.elapsed / len(batch), message) for test in batch]
        waiting, size = waiting[size:], size * 2
        if ended.status and job.most_failures is not None and batch[0] not in job.tolerated:
            break
    return Report(tuple(results), tuple(waiting))


def command(suite: Suite, tests: Sequence[str]) -> str:
    return suite.run.replace(_TESTS, shlex.join(_arguments(suite, tests)))


def _launch(suite: Suite, tests: Iterable[str], seconds: float | None) -> Launch:
    return Launch(
        ("/bin/sh", "-c", suite.run.replace(_TESTS, '"$@"'), "sh", *_arguments(suite, tests)), suite.env, seconds
    )


def _arguments(suite: Suite, tests: Iterable[str]) -> list[str]:
    paths = (os.path.relpath(suite.root / test, suite.folder) for test in tests)
    return [f"./{path}" if path.startswith("-") else path for path in paths]


def _named_like(edit: Edit, subjects: dict[str, str]) -> list[str]:
    subject = ranking.subject(edit.path)
    return [] if edit.input or _SUPPORT.search(edit.path) else [test for test in subjects if subjects[test] == subject]


def _complaint(output: str) -> str:
    found = _COMPLAINT.search(output)
    return output[found.start() if found else 0 :].strip()
