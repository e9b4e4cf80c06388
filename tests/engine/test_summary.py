"""The one line that ends a turn."""

from types import SimpleNamespace

import pytest

from ontoref_hooks.engine.replying import summary
from ontoref_hooks.engine.replying.wording import Conclusion
from ontoref_hooks.state.records.results import Answer, NewTest, Outcome, Result, Review
from ontoref_hooks.suites.model import Status, TestResult


def task(id):
    return SimpleNamespace(name=f"job/{id}", paths=["a.py"], check=SimpleNamespace(contract=SimpleNamespace(id=id)))


def suite(passed=0, skipped=0, left=(), others=0, untested=(), id="tests"):
    """Return the judgement on a suite. With no other tests, it has been run whole."""
    statuses = [Status.PASSED] * passed + [Status.SKIPPED] * skipped
    items = {f"t.py::{n}": TestResult(id=f"t.py::{n}", status=status) for n, status in enumerate(statuses)}
    asked = None if others == 0 else ["t.py"]
    result = Result(outcome=Outcome.PASSED, made_of="tests", items=items, left=list(left), asked=asked)
    answer = Answer(result=result, other_tests=others, untested=list(untested))
    return Conclusion(task=task(id), answer=answer, code="green")


def said(*judgements, known=(), review=None, background=()):
    reviews = {"job/tests": review or Review()}
    return str(summary.line([task(id) for id in known], judgements, reviews, background, 3.2))


@pytest.mark.parametrize(
    ("judged", "line"),
    [
        (suite(1), "[checked] 1 test passed in 3.2s."),
        (suite(41, skipped=2, others=1714), "[checked] 41 tests passed in 3.2s; 2 skipped; 1,714 more not reached."),
        (
            suite(2, others=None),
            "[checked] 2 tests passed in 3.2s; any others were not reached (the suite has not been counted yet).",
        ),
        (suite(others=9), "[checked] No test ran; 9 more not reached."),
        (suite(skipped=3), "[checked] No test ran; 3 skipped."),
        (
            suite(2, left=["u.py::a"], others=30),
            "[partial] 2 tests passed in 3.2s; no time for 1 test that the change reaches, now pending; "
            "30 not run in all.",
        ),
    ],
)
def test_passed_comes_with_what_did_not_run(judged, line):
    assert said(judged) == line


def test_the_line_of_an_ordinary_turn():
    judged = suite(41, others=1714, untested=[("a.py", "refund")])
    review = Review(new_tests=[NewTest(id="t.py::test_floor", fails_without=False), NewTest(id="t.py::test_other")])
    assert said(judged, known=["ruff", "mypy"], review=review, background={"job/tests"}) == (
        "[checked] ruff, mypy and 41 tests passed in 3.2s; 1,714 more run in the background. "
        "No test enters refund (a.py). New test test_floor also passes without the change."
    )


def test_a_function_that_another_suite_enters_is_not_untested():
    assert "refund" not in said(suite(1, untested=[("a.py", "refund")]), suite(1, id="other"))


def test_it_stays_one_short_line_and_points_to_the_rest():
    functions = [("deep/" * 12 + "a.py", f"function_{n}" * 9) for n in range(50)]
    review = Review(new_tests=[NewTest(id=f"t.py::a\nb{'c' * 90}{n}", fails_without=False) for n in range(9)])
    line = said(suite(5, others=7, untested=functions), known=[f"check-{n}" for n in range(133)], review=review)
    assert len(line) < 300 and "\n" not in line
    assert "133 checks and 5 tests passed" in line and line.endswith("`ontoref-hook why` has more.")


def test_a_turn_with_no_check_has_no_line():
    assert summary.line([], [], {}, (), 0) is None
