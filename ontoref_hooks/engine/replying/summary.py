"""The one line that says what a turn's checks covered, and what they did not."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ...base.clock import span
from ...base.notices import Notice, cut, one_line
from ...state.records.results import NewTest, Outcome, Result, Review
from ...suites.model import Status, is_file
from ..planning.checks import Task
from ..running import results
from .wording import Conclusion, count, count_left

LONGEST = 285  # characters, besides the code
_MOST_CHECKS = 4  # that are named, and not just counted
_LONGEST_NAME = 40
_MORE = "`ontoref-hook why` has more."


def line(
    known_to_pass: Sequence[Task],
    conclusions: Sequence[Conclusion],
    reviews: Mapping[str, Review],
    in_background: Collection[str],
    seconds: float,
) -> Notice | None:
    """Return the line, or None for a turn that had no check due. What does not fit is left to `why`."""
    if not known_to_pass and not conclusions:
        return None
    suites = [conclusion for conclusion in conclusions if conclusion.answer.result.made_of == "tests"]
    clauses = [
        *_what_passed(known_to_pass, conclusions, seconds),
        *_what_did_not_pass(conclusions),
        *_what_did_not_run(suites, in_background),
    ]
    new_tests = [test for review in reviews.values() for test in review.new_tests]
    sentences = [_on_untested(untested(conclusions)), on_new_tests(new_tests), _on_untried(reviews, in_background)]
    text = _fitted("; ".join(clauses) + ".", [sentence for sentence in sentences if sentence])
    code = "partial" if any(conclusion.answer.result.left for conclusion in suites) else "checked"
    return Notice(code=code, subject="the turn", text=one_line(text, LONGEST), about=None)


def _fitted(first: str, others: Sequence[str]) -> str:
    """Join the sentences. If they are too long, the last ones give way to a pointer to `why`."""
    text = " ".join([first, *others])
    kept = list(others)
    while len(text) > LONGEST and kept:
        kept.pop()
        text = " ".join([first, *kept, _MORE])
    return text


def _what_passed(known_to_pass: Sequence[Task], conclusions: Sequence[Conclusion], seconds: float) -> list[str]:
    suites = [conclusion.answer.result for conclusion in conclusions if conclusion.answer.result.made_of == "tests"]
    commands = [conclusion.task for conclusion in conclusions if conclusion.answer.result.made_of != "tests"]
    not_passed = {conclusion.task.name for conclusion in conclusions if conclusion.code != "green"}
    names = _ids(task for task in (*known_to_pass, *commands) if task.name not in not_passed)
    tests = sum(result.tests_run - len(result.with_status(Status.FAILED)) for result in suites)
    if tests > 0:
        names.append(count(tests, "test"))

    clauses = []
    if names:
        clauses.append(f"{_joined(names)} passed in {span(seconds)}")
    if suites and not any(result.tests_run for result in suites):
        clauses.append("no test ran" if clauses else "No test ran")
    return clauses


def _what_did_not_pass(conclusions: Sequence[Conclusion]) -> list[str]:
    failed = [
        conclusion for conclusion in conclusions if conclusion.answer.result.outcome in (Outcome.FAILED, Outcome.FLAKY)
    ]
    tests = sum(failure.is_test for conclusion in failed for failure in conclusion.answer.failures)
    names = _ids(
        conclusion.task for conclusion in failed if not any(each.is_test for each in conclusion.answer.failures)
    )
    if tests:
        names.append(count(tests, "test"))

    clauses = []
    if names:
        are_all_old = all(conclusion.code in ("inherited", "still-red") for conclusion in failed)
        verb = "failed as before" if are_all_old else "failed"
        clauses.append(f"{_joined(names)} {verb}")
    if pending := _ids(conclusion.task for conclusion in conclusions if conclusion.code == "unpaid"):
        clauses.append(f"{_joined(pending)} gave no result")
    return clauses


def _what_did_not_run(suites: Sequence[Conclusion], in_background: Collection[str]) -> list[str]:
    clauses = []
    if number := sum(skipped(conclusion.answer.result) for conclusion in suites):
        clauses.append(f"{number:,} skipped")
    partly_run = [each for each in suites if each.code != "unpaid" and not results.is_complete(each.answer.result)]
    is_in_background = all(conclusion.task.name in in_background for conclusion in partly_run)
    return clauses + _on_the_rest(partly_run, is_in_background)


def _on_the_rest(partly_run: Sequence[Conclusion], is_in_background: bool) -> list[str]:
    """Return the clauses on how many tests were not started, and on what becomes of them."""
    left = [target for conclusion in partly_run for target in conclusion.answer.result.left]
    numbers = [not_run(conclusion) for conclusion in partly_run]
    is_counted = None not in numbers
    total = sum(filter(None, numbers))
    if left:
        fate = "left to the background" if is_in_background else "pending"
        clauses = [f"no time for {count_left(left)} that the change reaches, now {fate}"]
        if is_counted and total > len(left):
            clauses.append(f"{total:,} not run in all")
        return clauses
    if not is_counted:
        fate = "run in the background" if is_in_background else "were not reached"
        return [f"any others {fate} (the suite has not been counted yet)"]
    if total:
        fate = "run in the background" if is_in_background else "not reached"
        return [f"{total:,} more {fate}"]
    return []


def skipped(result: Result) -> int:
    """Return how many tests a run skipped. A file counts only where it has no tests of its own to count."""
    ids = [test.id for test in result.with_status(Status.SKIPPED)]
    return sum(not is_file(id) or not result.listed.get(id) for id in ids)


def not_run(conclusion: Conclusion) -> int | None:
    """Return how many of a suite's tests were not started, reached or not; None if they have never been counted."""
    if results.is_complete(conclusion.answer.result):
        return 0
    return conclusion.answer.other_tests


def untested(conclusions: Sequence[Conclusion]) -> list[tuple[str, str]]:
    """Return the path and name of each changed function that no suite enters."""
    suites = [conclusion for conclusion in conclusions if conclusion.answer.result.made_of == "tests"]
    functions = []
    for function in dict.fromkeys(function for conclusion in suites for function in conclusion.answer.untested):
        path, _ = function
        if all(function in conclusion.answer.untested for conclusion in suites if path in conclusion.task.paths):
            functions.append(function)
    return functions


def _on_untested(functions: Sequence[tuple[str, str]]) -> str:
    if not functions:
        return ""
    names = [f"{cut(name, _LONGEST_NAME)} ({path})" for path, name in functions]
    return f"No test enters {_joined(_first(names, 2))}."


def on_new_tests(new_tests: Iterable[NewTest]) -> str:
    """Return a sentence on the new tests that do not show the change, or "" if there are none."""
    passing = [test.id for test in new_tests if test.fails_without is False]
    names = list(dict.fromkeys(cut(test.rpartition("::")[2], _LONGEST_NAME) for test in passing))
    if not names:
        return ""
    if len(names) == 1:
        return f"New test {names[0]} also passes without the change."
    return f"New tests {_joined(_first(names, 2))} also pass without the change."


def _on_untried(reviews: Mapping[str, Review], in_background: Collection[str]) -> str:
    unfinished = [name for name, review in reviews.items() if not review.finished]
    if not unfinished:
        return ""
    if all(name in in_background for name in unfinished):
        return "The background will try the changed tests as they were."
    return "There was no time to try the changed tests as they were."


def _ids(tasks: Iterable[Task]) -> list[str]:
    """Return the ids of some checks, or one phrase that counts them if they are many."""
    ids = {task.name: cut(task.check.contract.id, _LONGEST_NAME) for task in tasks}
    if len(ids) > _MOST_CHECKS:
        return [count(len(ids), "check")]
    return list(dict.fromkeys(ids.values()))


def _first(names: Sequence[str], most: int) -> list[str]:
    if len(names) <= most:
        return list(names)
    return [*names[:most], f"{len(names) - most:,} more"]


def _joined(names: Sequence[str]) -> str:
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"
