"""The one line that says what a turn's checks covered, and what they did not."""

from collections.abc import Collection, Mapping, Sequence

from ..base.clock import span
from ..base.notices import Notice, cut
from ..state.records.results import Outcome, Review
from ..suites.model import Status
from .tasks import Task
from .wording import Judgement, count, count_left

LONGEST = 285  # characters, besides the code
_MOST_NAMES = 4


def line(
    known_to_pass: Sequence[Task],
    judgements: Sequence[Judgement],
    reviews: Mapping[str, Review],
    in_background: Collection[str],
    seconds: float,
) -> Notice | None:
    """Return the line, or None for a turn that had no check due. What does not fit is left to `why`."""
    if not known_to_pass and not judgements:
        return None
    by_test = [judged for judged in judgements if judged.answer.result.made_of == "tests"]
    clauses = [_passed(known_to_pass, judgements, seconds), _not_passed(judgements), _not_run(by_test, in_background)]
    text = "; ".join(filter(None, clauses)) + "."
    for sentence in filter(None, [_untested(by_test), _new_tests(reviews), _unreviewed(reviews, in_background)]):
        if len(text) + len(sentence) < LONGEST:
            text += f" {sentence}"
    is_partial = any(judged.answer.result.left for judged in by_test)
    return Notice(code="partial" if is_partial else "checked", subject="the turn", text=cut(text, LONGEST), about=None)


def _passed(known_to_pass: Sequence[Task], judgements: Sequence[Judgement], seconds: float) -> str:
    unfinished = {judged.task.name for judged in judgements if judged.code != "green"}
    tasks = [*known_to_pass, *(judged.task for judged in judgements if judged.answer.result.made_of != "tests")]
    names = list(dict.fromkeys(task.check.contract.id for task in tasks if task.name not in unfinished))
    if len(names) > _MOST_NAMES:
        names = [count(len(names), "check")]
    results = [judged.answer.result for judged in judgements if judged.answer.result.made_of == "tests"]
    tests = sum(result.tests_run - len(result.with_status(Status.FAILED)) for result in results)
    if tests > 0:
        names.append(count(tests, "test"))
    elif results and not any(result.tests_run for result in results):
        nothing = "no test ran" if any(result.left for result in results) else "no test is reached"
        return f"{_joined(names)} passed in {span(seconds)}, and {nothing}" if names else nothing.capitalize()
    return f"{_joined(names)} passed in {span(seconds)}" if names else ""


def _not_passed(judgements: Sequence[Judgement]) -> str:
    failed = [judged for judged in judgements if judged.answer.result.outcome in (Outcome.FAILED, Outcome.FLAKY)]
    names = [judged.task.check.contract.id for judged in failed if judged.answer.result.made_of != "tests"]
    if tests := sum(failure.is_test for judged in failed for failure in judged.answer.failures):
        names.append(count(tests, "test"))
    pending = [judged.task.check.contract.id for judged in judgements if judged.code == "unpaid"]
    clauses = [f"{_joined(names)} failed" if names else "", f"{_joined(pending)} gave no result" if pending else ""]
    return "; ".join(filter(None, clauses))


def _not_run(by_test: Sequence[Judgement], in_background: Collection[str]) -> str:
    partial = [judged for judged in by_test if judged.answer.result.asked is not None or judged.answer.result.left]
    if not partial:
        return ""
    is_in_background = all(judged.task.name in in_background for judged in partial)
    if left := [target for judged in partial for target in judged.answer.result.left]:
        fate = "run in the background" if is_in_background else "are pending"
        return f"{count_left(left)} that the change reaches did not fit, and {fate}"
    counts = [judged.answer.other_tests for judged in partial]
    others = "the rest" if None in counts else f"{sum(filter(None, counts)):,} more"
    if others == "0 more":
        return ""
    return f"{others} run in the background" if is_in_background else f"{others} not reached"


def _untested(by_test: Sequence[Judgement]) -> str:
    """A function counts as untested only if no suite enters it."""
    per_suite = [judged.answer.untested for judged in by_test]
    functions = []
    for path, name in dict.fromkeys(function for untested in per_suite for function in untested):
        concerned = [judged for judged in by_test if path in judged.task.paths]
        if all((path, name) in judged.answer.untested for judged in concerned):
            functions.append(f"{name} ({path})")
    return f"No test enters {_joined(functions, most=2)}." if functions else ""


def _new_tests(reviews: Mapping[str, Review]) -> str:
    tests = [test for review in reviews.values() for test in review.new_tests if test.fails_without is False]
    names = [cut(test.id.rpartition("::")[2], 40) for test in tests]
    if len(names) == 1:
        return f"New test {names[0]} also passes without the change."
    return f"New tests {_joined(names, most=2)} also pass without the change." if names else ""


def _unreviewed(reviews: Mapping[str, Review], in_background: Collection[str]) -> str:
    if any(not review.finished and name not in in_background for name, review in reviews.items()):
        return "There was no time to try the earlier text of all changed tests."
    return ""


def _joined(names: Sequence[str], most: int = _MOST_NAMES + 1) -> str:
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
