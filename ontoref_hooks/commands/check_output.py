"""What `check` prints: plain text for an agent or a person, Markdown for a pull request, and JSON."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ..base import clock
from ..base.notices import cut, listing, printable
from ..engine import wording
from ..engine.on_request import Checked
from ..engine.tasks import Task
from ..state.records.results import Answer, Blame, ChangedTest, Failure, NewTest, Outcome, Review

_BLAMES = {
    Blame.NEW: "new",
    Blame.UNPROVEN: "unproven",
    Blame.OUTAGE: "unproven",
    Blame.FLAKY: "flaky",
    Blame.OLD: "old",
    Blame.FOREIGN: "old",
    Blame.EARLIER_TURN: "old",
}
_MOST_PRESSING_FIRST = ["new", "unproven", "flaky", "old"]
_MOST_SHOWN = 10  # failures of one blame in one check
_MOST_LINES = 12  # of one failure's message
_MOST_CHARACTERS = 60_000  # of Markdown; GitHub takes 65,536 in a comment


class Summary(Struct, kw_only=True):
    subject: str  # the changes, in words
    seconds: float
    answers: list[tuple[Task, Answer]]
    reviews: dict[str, Review]
    has_faults: bool = False  # in the terms, so that a check may be missing

    @property
    def blames(self) -> Counter[str]:
        return Counter(_BLAMES[failure.blame] for _, answer in self.answers for failure in answer.failures)

    @property
    def unable(self) -> list[str]:
        """The checks that cannot run, or not within their own timeout."""
        return [task.name for task, answer in self.answers if _cannot_run(task, answer)]

    @property
    def fails(self) -> bool:
        return bool(self.blames["new"] or self.blames["unproven"] or self.unable or self.has_faults)

    @property
    def changed_tests(self) -> list[ChangedTest]:
        return [change for review in self.reviews.values() for change in review.changed]

    @property
    def new_tests(self) -> list[NewTest]:
        return [test for review in self.reviews.values() for test in review.new_tests]

    @property
    def untested(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(function for _, answer in self.answers for function in answer.untested))


def summarise(checked: Checked, subject: str, seconds: float) -> Summary:
    """A check with {files} may have two answers, for those that had passed and for the rest. The latter counts."""
    answers = {task.name: (task, answer) for task, answer in checked.answers}
    return Summary(
        subject=subject, seconds=seconds, answers=[answers[name] for name in sorted(answers)], reviews=checked.reviews
    )


def _cannot_run(task: Task, answer: Answer) -> bool:
    result, timeout = answer.result, task.check.contract.timeout
    ran_into_timeout = result.outcome is Outcome.CUT_OFF and timeout is not None and result.seconds >= timeout
    return result.outcome is Outcome.CANNOT_RUN or ran_into_timeout


def document(summary: Summary) -> dict[str, object]:
    return {
        "checks": [_check_document(task, answer) for task, answer in summary.answers],
        "failures": [
            {"contract": task.name, "id": failure.id, "blame": _BLAMES[failure.blame], "message": failure.message}
            for task, answer in summary.answers
            for failure in answer.failures
        ],
        "changed_tests": [changed_test_document(change) for change in summary.changed_tests],
        "new_tests": [{"id": test.id, "fails_without": test.fails_without} for test in summary.new_tests],
        "untested": [{"path": path, "function": name} for path, name in summary.untested],
    }


def changed_test_document(change: ChangedTest) -> dict[str, object]:
    return {
        "contract": change.contract,
        "id": change.id,
        "how": change.how,
        "message": change.message,
        "files": change.files,
    }


def _check_document(task: Task, answer: Answer) -> dict[str, object]:
    result = answer.result
    tests = {"run": result.tests_run, "left": len(result.left)} if result.made_of == "tests" else None
    return {"contract": task.name, "verdict": result.outcome.value, "tests": tests}


def text(summary: Summary) -> str:
    lines = []
    for task, answer in summary.answers:
        lines.append(f"{task.name}: {_state(answer)}")
        for blame, failures in _by_blame(answer).items():
            for failure in failures[:_MOST_SHOWN]:
                lines.append(f"  [{blame}] {failure.id}".rstrip())
                lines += (f"    {line}" for line in _message_lines(failure, blame))
            if len(failures) > _MOST_SHOWN:
                lines.append(f"  and {len(failures) - _MOST_SHOWN:,} more that are {blame}")
        lines += (f"  {line}" for line in _advice(answer))
    return "\n".join([*lines, *_remarks(summary), last_line(summary)])


def markdown(summary: Summary) -> str:
    """All that comes from the project, its names as well as its output, is put in code, and so stays text."""
    parts = [f"### ontoref-hook check: {'failed' if summary.fails else 'passed'}", _fenced(last_line(summary))]
    for task, answer in summary.answers:
        parts.append(f"- {_code(task.name)}: {_state(answer, with_obstacle=False)}")
    for task, answer in summary.answers:
        for blame, failures in _by_blame(answer).items():
            parts.append(f"#### {wording.count(len(failures), f'{blame} failure')} in {_code(task.name)}")
            shown = ["\n".join([each.id, *_message_lines(each, blame)]).strip() for each in failures[:_MOST_SHOWN]]
            parts.append(_fenced("\n\n".join(shown)))
        if advice := [*filter(None, [answer.result.obstacle]), *_advice(answer)]:
            parts.append(_fenced("\n".join([f"{task.name}:", *advice])))
    if remarks := _remarks(summary):
        parts += ["#### The tests themselves", _fenced("\n".join(remarks))]
    while sum(len(part) + 2 for part in parts) > _MOST_CHARACTERS:
        parts[-2:] = ["The rest is left out. `ontoref-hook check --json` gives all of it."]
    return "\n\n".join(parts)


def _fenced(content: str) -> str:
    content = printable(content)
    fence = "`" * max(3, _longest_run_of_backticks(content) + 1)
    return f"{fence}text\n{content}\n{fence}"


def _code(name: str) -> str:
    name = " ".join(printable(name).split())
    ticks = "`" * (_longest_run_of_backticks(name) + 1)
    return f"{ticks} {name} {ticks}" if "`" in name else f"{ticks}{name}{ticks}"


def _longest_run_of_backticks(content: str) -> int:
    return max(map(len, re.findall("`+", content)), default=0)


def _state(answer: Answer, *, with_obstacle: bool = True) -> str:
    result = answer.result
    if result.outcome is Outcome.CANNOT_RUN:
        return f"cannot run: {result.obstacle}" if with_obstacle else "cannot run"
    if result.made_of != "tests" or not result.outcome.is_conclusive:
        return wording.OUTCOMES[result.outcome]
    if not result.tests_run and not answer.failures:
        return "no test ran" if result.left else "no test is reached"
    failed = sum(failure.is_test for failure in answer.failures)
    state = f"{wording.count(max(0, result.tests_run - failed), 'test')} passed"
    if answer.failures:
        state += f", {len(answer.failures):,} failed"
    if answer.other_tests and not result.left:
        state += f", {answer.other_tests:,} not reached"
    return state


def _by_blame(answer: Answer) -> dict[str, list[Failure]]:
    groups: dict[str, list[Failure]] = {blame: [] for blame in _MOST_PRESSING_FIRST}
    for failure in answer.failures:
        groups[_BLAMES[failure.blame]].append(failure)
    return {blame: failures for blame, failures in groups.items() if failures}


def _message_lines(failure: Failure, blame: str) -> Sequence[str]:
    """An old failure is not the reader's business, so one line of it is enough."""
    lines = [cut(line, 200) for line in failure.message.splitlines() if line.strip()]
    return lines[:1] if blame in ("old", "flaky") else lines[:_MOST_LINES]


def _advice(answer: Answer) -> list[str]:
    lines = [answer.result.advice] if answer.result.advice else []
    if answer.blamed(Blame.UNPROVEN) and answer.doubt:
        lines.append(f"Not proven, because {answer.doubt}.")
    if answer.blamed(Blame.NEW, Blame.UNPROVEN):
        lines.append(f"To run it: {cut(answer.command, 1000)}")
    return lines


def _remarks(summary: Summary) -> list[str]:
    lines = [str(notice) for name, review in summary.reviews.items() for notice in wording.on_review(name, review)]
    if needless := [test.id for test in summary.new_tests if test.fails_without is False]:
        lines.append(f"New tests that also pass without the change: {listing(needless)}.")
    if summary.untested:
        lines.append(f"No test enters {listing([f'{name} ({path})' for path, name in summary.untested])}.")
    return lines


def last_line(summary: Summary) -> str:
    if not summary.answers:
        hint = " `--since HEAD` checks all that is uncommitted." if summary.subject == "this turn" else ""
        return f"No check is due for {summary.subject}.{hint}"
    blames = summary.blames
    counts = [wording.count(blames[blame], f"{blame} failure") for blame in _MOST_PRESSING_FIRST if blames[blame]]
    if not blames["new"] and not blames["unproven"]:
        counts.insert(0, "no new failure")
    if summary.unable:
        counts.append(f"{listing(summary.unable)} cannot run")
    unfit = [task.name for task, answer in summary.answers if not answer.result.outcome.is_conclusive]
    unfit = [name for name in unfit if name not in summary.unable]
    if left := [target for _, answer in summary.answers for target in answer.result.left]:
        unfit.append(wording.count_left(left))
    line = f"Checked {summary.subject} in {clock.span(summary.seconds)}: {', '.join(counts)}."
    return f"{line} Not run in the time: {listing(unfit)}; --budget gives more." if unfit else line
