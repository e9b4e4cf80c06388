"""What `check` prints: plain text for an agent or a person, Markdown for a pull request, and JSON."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ...base import clock, codec
from ...base.notices import cut, listing, printable
from ...engine.on_request import Checked, Unreached
from ...engine.planning.checks import Task, Work
from ...engine.replying import wording
from ...repo.worktree import TERMS
from ...state.records.results import Answer, Blame, ChangedTest, Failure, NewTest, Outcome, Result, Review
from ...suites.model import Status
from ..shared.printing import JSON_VERSION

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
_CHANGES_TO_TESTS = {
    "silenced": "[weakened] {what} passes only because of the changes to {files}: {message}",
    "skipped": "[weakened] {what} is now skipped, and would fail: {message}",
    "removed": "[weakened] {what} is no longer run, and would fail: {message}",
    "suppressed": "[weakened] `{message}` was added to {files}, which keeps {contract} from looking there.",
    "changed": "[test-changed] {what} was changed, and fails in its earlier text: {message}",
}
# A check without `select` names no test, so these say which files were changed.
_CHANGES_TO_WHOLE_CHECKS = _CHANGES_TO_TESTS | {
    "skipped": "[weakened] {contract} fails without the changes to {files}: {message}",
    "changed": "[test-changed] Tests were changed in {files}, and {contract} fails with their earlier text: {message}",
}
_MAX_SHOWN = 10  # failures of one blame in one check, or changed tests
_MAX_LINES = 13  # of one failure's message, with the line that stands for those left out
_LONGEST_LINE = 200
_MAX_CHARACTERS = 60_000  # of Markdown; GitHub takes 65,536 in a comment

# A CI runner obeys a line of its log that starts with `::`, and one that holds `##[` or `##vso[` anywhere.
_COMMAND_AT_START = re.compile(r"^([^\S\n]*)::", re.MULTILINE)
_COMMAND_ANYWHERE = re.compile(r"(##(?:vso)?)\[")


class Summary(Struct, kw_only=True):
    """All that `check` has to say, in whichever form it is printed."""

    subject: str  # the changes, in words
    changed: list[str]  # their paths
    seconds: float
    answers: list[tuple[Task, Answer]]
    unreached: dict[str, Unreached]  # by check
    reviews: dict[str, Review]
    has_faults: bool = False  # in the terms or the plan, so that a check may be missing

    @property
    def blames(self) -> Counter[str]:
        """How many failures are new, unproven, flaky and old."""
        return Counter(_BLAMES[failure.blame] for _, answer in self.answers for failure in answer.failures)

    @property
    def cannot_run(self) -> list[str]:
        """The checks that cannot run, or not within their own timeout."""
        return [task.name for task, answer in self.answers if _cannot_run(task, answer.result)]

    @property
    def disturbed(self) -> list[str]:
        """The checks whose files changed while they ran."""
        return [task.name for task, answer in self.answers if answer.result.outcome is Outcome.DISTURBED]

    @property
    def out_of_time(self) -> list[str]:
        """The checks that did not fit the budget, and the number of tests that did not."""
        explained = {*self.cannot_run, *self.disturbed}
        others = [(task, answer.result) for task, answer in self.answers if task.name not in explained]
        unfit = [task.name for task, result in others if not result.outcome.is_conclusive]
        if left := [target for _, result in others for target in result.left]:
            unfit.append(wording.count_left(left))
        return unfit

    @property
    def has_failed(self) -> bool:
        """Whether the command is to exit 1."""
        return bool(self.blames["new"] or self.blames["unproven"] or self.cannot_run or self.has_faults)

    @property
    def changed_tests(self) -> list[ChangedTest]:
        """What was done to tests. Where one check names the changed tests, another with its command adds nothing."""
        commands = {task.name: (task.check.contract.dir, task.check.contract.run) for task, _ in self.answers}
        changes = [change for review in self.reviews.values() for change in review.changed]
        with_names = {commands[change.contract] for change in changes if change.id and change.contract in commands}

        def is_repeat(change: ChangedTest) -> bool:
            return change.how == "changed" and not change.id and commands.get(change.contract) in with_names

        return [change for change in changes if not is_repeat(change)]

    @property
    def new_tests(self) -> list[NewTest]:
        return [test for review in self.reviews.values() for test in review.new_tests]

    @property
    def untested(self) -> list[tuple[str, str]]:
        """The path and name of each changed function that no test of any suite enters."""
        suites = [(task, answer) for task, answer in self.answers if task.by_test]
        functions = []
        for path, name in dict.fromkeys(function for _, answer in suites for function in answer.untested):
            if all((path, name) in answer.untested for task, answer in suites if path in task.paths):
                functions.append((path, name))
        return functions


def summarise(checked: Checked, work: Work, subject: str, seconds: float) -> Summary:
    # A check with {files} may have two answers: one for the files that had passed, and a later one for the rest,
    # which is the one that counts.
    answers = {task.name: (task, answer) for task, answer in checked.answers}
    return Summary(
        subject=subject,
        changed=work.changes.own.all,
        seconds=seconds,
        answers=[answers[name] for name in sorted(answers)],
        unreached=checked.unreached,
        reviews=checked.reviews,
    )


def _cannot_run(task: Task, result: Result) -> bool:
    timeout = task.check.contract.timeout
    ran_into_timeout = result.outcome is Outcome.CUT_OFF and timeout is not None and result.seconds >= timeout
    return result.outcome is Outcome.CANNOT_RUN or ran_into_timeout


def escaped(text: str) -> str:
    """Return text that neither a terminal nor a CI runner takes for a command."""
    text = _COMMAND_AT_START.sub(r"\1\\::", printable(text))
    return _COMMAND_ANYWHERE.sub(r"\1\\[", text)


# JSON


def as_json(summary: Summary) -> str:
    failures = [
        {"contract": task.name, "id": failure.id, "blame": _BLAMES[failure.blame], "message": failure.message}
        for task, answer in summary.answers
        for failure in answer.failures
    ]
    document = {
        "version": JSON_VERSION,
        "checks": [_check_document(task, answer.result) for task, answer in summary.answers],
        "failures": failures,
        "changed_tests": [changed_test_document(change) for change in summary.changed_tests],
        "new_tests": [{"id": test.id, "fails_without": test.fails_without} for test in summary.new_tests],
        "untested": [{"path": path, "function": name} for path, name in summary.untested],
    }
    return _COMMAND_ANYWHERE.sub(r"\1\\u005b", codec.dumps(document))  # to a reader of JSON, that is the same bracket


def changed_test_document(change: ChangedTest) -> dict[str, object]:
    return {
        "contract": change.contract,
        "id": change.id,
        "how": change.how,
        "message": change.message,
        "files": change.files,
    }


def _check_document(task: Task, result: Result) -> dict[str, object]:
    tests = None
    if result.made_of == "tests":
        tests = {"run": result.tests_run, "left": len(result.left)}
    return {"contract": task.name, "verdict": result.outcome.value, "tests": tests}


# Plain text


def as_text(summary: Summary) -> str:
    lines = []
    for task, answer in summary.answers:
        lines.append(f"{task.name}: {_outcome_in_words(summary, task, answer)}")
        for blame, failures in _by_blame(answer).items():
            for failure in failures[:_MAX_SHOWN]:
                lines.append(f"  [{blame}] {failure.id}".rstrip())
                lines += (f"    {line}" for line in _message_lines(failure, blame))
            if len(failures) > _MAX_SHOWN:
                lines.append(f"  and {len(failures) - _MAX_SHOWN:,} more that are {blame}")
        lines += (f"  {line}" for line in _advice(task, answer))
    return escaped("\n".join([*lines, *_remarks(summary), _last_line(summary)]))


# Markdown


def as_markdown(summary: Summary) -> str:
    """Return the page. Names and output from the project are set as code, so that no markup in them is rendered."""
    parts = [f"### ontoref-hook check: {_headline(summary)}", _fenced(_last_line(summary))]
    parts += (f"- {_code(task.name)}: {_outcome_in_words(summary, task, answer)}" for task, answer in summary.answers)
    if remarks := _remarks(summary):
        parts += ["#### For the reviewer", _fenced("\n".join(remarks))]
    for blame in _MOST_PRESSING_FIRST:
        for task, answer in summary.answers:
            if failures := _by_blame(answer).get(blame):
                parts.append(_failures_section(task.name, blame, failures))
    for task, answer in summary.answers:
        if advice := _advice(task, answer):
            parts.append(_fenced("\n".join([f"{task.name}:", *advice])))
    while sum(len(part) + 2 for part in parts) > _MAX_CHARACTERS:
        parts[-2:] = ["The rest is left out. `ontoref-hook check --json` gives all of it."]
    return "\n\n".join(parts)


def _failures_section(check_name: str, blame: str, failures: Sequence[Failure]) -> str:
    heading = f"#### {wording.count(len(failures), f'{blame} failure')} in {_code(check_name)}"
    shown = ["\n".join([failure.id, *_message_lines(failure, blame)]).strip() for failure in failures[:_MAX_SHOWN]]
    return heading + "\n\n" + _fenced("\n\n".join(shown))


def _headline(summary: Summary) -> str:
    if summary.has_failed:
        return "failed"
    if not summary.answers:
        return "no check is due"
    if summary.out_of_time or summary.disturbed:
        return "incomplete"
    return "no new failure"


def _fenced(content: str) -> str:
    fence = "`" * max(3, _longest_run_of_backticks(content) + 1)
    return f"{fence}text\n{escaped(content)}\n{fence}"


def _code(name: str) -> str:
    name = " ".join(escaped(name).split())
    if "`" not in name:
        return f"`{name}`"
    ticks = "`" * (_longest_run_of_backticks(name) + 1)
    return f"{ticks} {name} {ticks}"


def _longest_run_of_backticks(content: str) -> int:
    return max(map(len, re.findall("`+", content)), default=0)


# What the text and the Markdown both say


def _outcome_in_words(summary: Summary, task: Task, answer: Answer) -> str:
    """Return what became of a check, with no text from the project, so that it needs no escaping."""
    result = answer.result
    if result.made_of == "tests" and result.outcome.is_conclusive:
        return ", ".join(_counts_of_tests(answer, summary.unreached.get(task.name, Unreached())))
    if task.by_test and result.outcome is Outcome.PASSED:  # the record does not say that any test ran
        return "the whole suite has run on this content, with no failure"
    return wording.OUTCOMES[result.outcome]


def _counts_of_tests(answer: Answer, unreached: Unreached) -> list[str]:
    result = answer.result
    failed = sum(failure.is_test for failure in answer.failures)
    counts = []
    if result.tests_run > failed:
        counts.append(f"{wording.count(result.tests_run - failed, 'test')} passed")
    if failed:
        counts.append(f"{wording.count(failed, 'test')} failed")
    if not counts:
        counts.append("no test ran")
    if len(answer.failures) > failed:
        counts.append("its command failed")
    if skipped := result.with_status(Status.SKIPPED):
        counts.append(f"{len(skipped):,} skipped")
    if result.left:
        counts.append(f"{wording.count_left(result.left)} not run in the time")
    numbers = {"test": unreached.tests, "test file": unreached.files}
    if others := [wording.count(number, noun) for noun, number in numbers.items() if number]:
        counts.append(f"{' and '.join(others)} not reached")
    return counts


def _by_blame(answer: Answer) -> dict[str, list[Failure]]:
    groups: dict[str, list[Failure]] = {blame: [] for blame in _MOST_PRESSING_FIRST}
    for failure in answer.failures:
        groups[_BLAMES[failure.blame]].append(failure)
    return {blame: failures for blame, failures in groups.items() if failures}


def _message_lines(failure: Failure, blame: str) -> Sequence[str]:
    lines = [cut(line, _LONGEST_LINE) for line in failure.message.splitlines() if line.strip()]
    if blame in ("old", "flaky"):  # the changes did not cause these, so one line is enough
        return lines[:1]
    if len(lines) <= _MAX_LINES:
        return lines
    # Some runners give the cause first, and a traceback ends with it, so both ends are kept.
    half = _MAX_LINES // 2
    return [*lines[:half], "...", *lines[-half:]]


def _advice(task: Task, answer: Answer) -> list[str]:
    result = answer.result
    lines = [line for line in (result.obstacle, result.advice) if line]
    if result.outcome is Outcome.CUT_OFF and _cannot_run(task, result):
        lines.append(f"It ran into its `timeout`, which is set in {task.check.contract.source}.")
    if answer.blamed(Blame.UNPROVEN) and answer.doubt:
        lines.append(f"Not proven, because {answer.doubt}.")
    if answer.blamed(Blame.NEW, Blame.UNPROVEN):
        lines.append(f"To run it: {cut(answer.command, 1000)}")
    return lines


def _remarks(summary: Summary) -> list[str]:
    """Return what a reviewer should know of the changes to the terms and to the tests."""
    lines = []
    if terms := [path for path in summary.changed if f"/{TERMS}/" in f"/{path}"]:
        lines.append(
            f"[terms-changed] The changes include {listing(terms)}, and the terms apply as they now are. "
            "That alone makes no check due: `ontoref-hook pay --at Turn --all` tries them."
        )
    lines += map(_changed_test_line, summary.changed_tests[:_MAX_SHOWN])
    if len(summary.changed_tests) > _MAX_SHOWN:
        lines.append(f"--json lists {len(summary.changed_tests) - _MAX_SHOWN:,} more of those.")
    if not all(review.finished for review in summary.reviews.values()):
        lines.append("There was no time to try the earlier text of all changed tests.")
    if needless := [test.id for test in summary.new_tests if test.fails_without is False]:
        lines.append(f"New tests that also pass without the change: {listing(needless)}.")
    if summary.untested:
        lines.append(f"No test enters {listing([f'{name} ({path})' for path, name in summary.untested])}.")
    return lines


def _changed_test_line(change: ChangedTest) -> str:
    message = cut(" ".join(change.message.split()), _LONGEST_LINE)
    sentences = _CHANGES_TO_TESTS if change.id else _CHANGES_TO_WHOLE_CHECKS
    return sentences[change.how].format(
        what=change.id or change.contract, contract=change.contract, files=listing(change.files), message=message
    )


def _last_line(summary: Summary) -> str:
    sentences = [_conclusion(summary)]
    if summary.has_faults:
        sentences.append("Some checks may be missing, because of a fault in the terms; see `ontoref-hook sow check`.")
    if summary.disturbed:
        sentences.append(f"Files changed while {listing(summary.disturbed)} ran, so there is no result; run it again.")
    if summary.out_of_time:
        sentences.append(f"Not run in the time: {listing(summary.out_of_time)}; --budget gives more.")
    if not summary.changed and summary.subject == "this turn":
        sentences.append("`--since HEAD` checks all that is uncommitted.")
    return " ".join(sentences)


def _conclusion(summary: Summary) -> str:
    if not summary.answers:
        return f"No check is due for {summary.subject} ({wording.count(len(summary.changed), 'changed file')})."
    blames = summary.blames
    counts = [wording.count(blames[blame], f"{blame} failure") for blame in _MOST_PRESSING_FIRST if blames[blame]]
    has_result = any(answer.result.outcome.is_conclusive for _, answer in summary.answers)
    if has_result and not blames["new"] and not blames["unproven"]:
        counts.insert(0, "no new failure")
    if summary.cannot_run:
        counts.append(f"{listing(summary.cannot_run)} cannot run")
    return f"Checked {summary.subject} in {clock.span(summary.seconds)}: {', '.join(counts) or 'no result'}."
