"""Whether a failure is new: tables and properties of the pure judge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ontoref_hooks.engine.proving import judge
from ontoref_hooks.engine.proving.judge import JudgeInputs
from ontoref_hooks.findings import Finding, Reading
from ontoref_hooks.state.records.results import Outcome, Result
from ontoref_hooks.suites.model import Cause, Status, TestResult

PASSED = Result(outcome=Outcome.PASSED)
REFUSED = "ConnectionRefusedError: Connection refused"


def with_findings(*texts, complete=True, shape="lint"):
    findings = [Finding(shape, *text.split(":"), text) for text in texts]
    return Result(outcome=Outcome.FAILED, reading=Reading(findings, complete))


def with_tests(messages, left=()):
    """`messages` has, by id, the message of a failed test, or None for one that passed."""
    items = {
        f"t.py::{name}" if name else "t.py": TestResult(
            id=f"t.py::{name}" if name else "t.py",
            status=Status.PASSED if message is None else Status.FAILED,
            message=message or "",
            cause=Cause.ASSERTION if "!=" in (message or "") else Cause.OTHER,
        )
        for name, message in messages.items()
    }
    outcome = Outcome.FAILED if any(messages.values()) else Outcome.PASSED
    return Result(outcome=outcome, made_of="tests", items=items, left=list(left))


def blames(now, earlier, **inputs):
    return " ".join(failure.blame for failure in judge.blame(now, earlier, JudgeInputs(**inputs)))


@pytest.mark.parametrize(
    ("earlier", "now", "inputs", "expected"),
    [
        (None, ["a.py:x"], {}, "unproven"),
        (PASSED, [], {}, "new"),
        (PASSED, ["b.py:x"], {}, "new"),
        (Result(outcome=Outcome.CANNOT_RUN), ["b.py:x"], {}, "unproven"),
        (with_findings("b.py:x"), ["b.py:x"], {}, "old"),
        (with_findings("b.py:x"), ["b.py:x", "a.py:y"], {}, "new old"),
        (with_findings("a.py:x"), ["a.py:x", "a.py:x"], {}, "new old"),
        (with_findings("b.py:x"), [], {}, "old"),
        (with_findings(), ["a.py:x"], {"own": []}, "old"),
        (with_findings("b.py:x", complete=False), ["b.py:x", "a.py:y"], {}, "old old"),
        (with_findings("c.py:x"), ["a.py:x"], {"deleted": ["c.py"], "added": ["a.py"]}, "old"),
        (PASSED, [], {"drifted": True}, "unproven"),
        (PASSED, ["a.py:x", "b.py:y"], {"drifted": True}, "new unproven"),
        (PASSED, [":x"], {"drifted": True, "given": ["a.py"]}, "new"),
        (PASSED, ["c.py:x"], {"given": ["a.py"], "added": ["a.py"]}, "unproven"),
        (PASSED, ["?.py:x"], {"given": ["a.py"], "added": ["a.py"], "unknown_paths": ["?.py"]}, "new"),
    ],
)
def test_the_blame_for_findings(earlier, now, inputs, expected):
    assert blames(with_findings(*now), earlier, **{"own": ["a.py"]} | inputs) == expected


def test_a_new_test_file_answers_for_its_failure_wherever_that_surfaces():
    now = with_findings("lib.py:test_a.Case.test_it", shape="unittest")
    assert blames(now, PASSED, given=["test_a.py"], added=["test_a.py"]) == "new"


TESTS = {
    "broken": ({"a": None}, {"a": "1 != 2"}, "new"),
    "failing before": ({"a": "1 != 2"}, {"a": "1 != 2"}, "old"),
    "failing before in other words": ({"a": "1 != 2"}, {"a": "3 != 2"}, "old"),
    "a new test": ({"a": None}, {"b": "1 != 2"}, "new"),
    "renamed": ({"a": "1 != 2"}, {"b": "1 != 2"}, "old"),
    "copied": ({"a": "1 != 2"}, {"a": "1 != 2", "b": "1 != 2"}, "old new"),
    "it meets an old error": ({"a": "KeyError: 'db'"}, {"a": "KeyError: 'db'", "b": "KeyError: 'db'"}, "old old"),
    "it meets another error": ({"a": "KeyError: 'db'"}, {"a": "KeyError: 'db'", "b": "KeyError: 'id'"}, "old new"),
    "a row above it": ({"a[0]": "1 != 2", "a[1]": None}, {"a[0]": None, "a[1]": "1 != 2", "a[2]": None}, "old"),
    "a failing row above it": ({"a[0]": "1 != 2"}, {"a[0]": "7 != 8", "a[1]": "1 != 2"}, "new old"),
    "another address": ({"a": "<A at 0x1f> != 2"}, {"b": "<A at 0x2e> != 2"}, "old"),
    "its file did not load": ({"": "ImportError"}, {"a": "1 != 2"}, "old"),
    "its file no longer loads": ({"a": None}, {"": "ImportError"}, "new"),
    "a new test meets an outage": ({"a": None}, {"b": REFUSED}, "outage"),
    "the turn has changed the port": ({"a": None}, {"a": REFUSED}, "new"),
}


@pytest.mark.parametrize("case", TESTS)
def test_the_blame_for_tests(case):
    earlier, now, expected = TESTS[case]
    assert blames(with_tests(now), with_tests(earlier)) == expected


def test_a_test_that_the_earlier_run_did_not_get_to_is_not_taken_for_a_new_one():
    assert blames(with_tests({"b": "1 != 2"}), with_tests({"a": None}, left=["t.py::b"])) == "unproven"


def test_a_pass_on_record_proves_nothing_against_an_outage_or_in_another_environment():
    on_record = with_tests({"a": None})
    assert blames(with_tests({"a": "1 != 2"}), on_record, just_ran=False) == "new"
    assert blames(with_tests({"a": REFUSED}), on_record, just_ran=False) == "outage"
    assert blames(with_tests({"a": "1 != 2"}), on_record, just_ran=False, drifted=True) == "unproven"


@pytest.mark.parametrize(
    ("without", "again", "confirmed"),
    [
        ({"a[1]": None}, {"a[1]": "1 != 2"}, True),
        ({"a[7]": None}, {"a[9]": "1 != 2"}, True),
        ({"a[1]": None}, {"a[1]": None}, False),
        ({"a[1]": "no such file"}, {"a[1]": "no such file"}, False),
    ],
    ids=["again", "under an id that varies", "flaky", "a fault of the copy"],
)
def test_a_failure_has_to_come_again_in_the_copy(without, again, confirmed):
    now = with_tests({"a[1]": "1 != 2"})
    found = judge.reproduced(now, with_tests(again), with_tests(without), lambda test: test.partition("[")[0])
    assert (found is not None) == confirmed


PATHS = st.sampled_from(["a.py", "b.py", "c.py"])
TEXTS = st.lists(st.builds("{}:{}".format, PATHS, st.sampled_from(["wrong", "unused", "late"])), max_size=5)
MESSAGES = st.lists(st.sampled_from([None, "1 != 2", "3 != 4", "no"]), max_size=6)


@given(TEXTS, st.data(), st.sets(PATHS))
def test_fixing_and_reordering_findings_is_never_new(old, data, own):
    now = data.draw(st.permutations(old))[: data.draw(st.integers(0, len(old)))]
    assert set(blames(with_findings(*now), with_findings(*old), own=own).split()) == {"old"}


@given(TEXTS.filter(bool), PATHS)
def test_one_more_finding_is_new(old, path):
    assert blames(with_findings(*old, f"{path}:novel"), with_findings(*old), own=[path]).split().count("new") == 1


@given(MESSAGES, st.data())
def test_reordering_the_rows_of_a_test_is_never_new(rows, data):
    def numbered(messages):
        return with_tests({f"a[{number}]": message for number, message in enumerate(messages)})

    assert "new" not in blames(numbered(data.draw(st.permutations(rows))), numbered(rows))
