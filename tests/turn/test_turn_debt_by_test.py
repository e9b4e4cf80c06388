"""What a run of some tests clears, and what it leaves owing."""

import pytest
from faults import store_of

from ontoref_hooks.payment import suites
from ontoref_hooks.payment.bills import Ask
from ontoref_hooks.selection import Outcome
from ontoref_hooks.state.records.contracts import Cover, Debt, Rewritten
from ontoref_hooks.turn.outstanding import Outstanding


@pytest.fixture
def outstanding(project):
    project.gate()
    with store_of(project) as store:
        yield Outstanding.read(store)


def debt(turn, **facts):
    return Debt(since=turn, waiting_since=turn, turn=turn, why="partial", **facts)


def cover(outcome, **asked):
    return suites.result_of(outcome, Ask(seconds=1, content_now="", **asked)).cover


def test_one_test_shows_that_its_file_loads_and_does_not_pay_for_the_rest_of_it(outstanding):
    outstanding.owe("c", debt(1, tests=["t.py"]))
    outstanding.mark_red("c", Cover(), ["t.py"], None)
    one = cover(Outcome(passed=("t.py::a",)))
    outstanding.forgive("c", one)
    outstanding.mark_green("c", one)
    assert outstanding.debts["c"].tests == ["t.py"] and not outstanding.reds
    outstanding.forgive("c", cover(Outcome(passed=("t.py::a",)), only=["t.py"]))
    assert not outstanding.debts


def test_a_failed_test_whose_file_found_no_time_is_not_taken_for_gone():
    assert cover(Outcome(left=("t.py",)), first=["t.py::a", "u.py::gone"]).parts == {"u.py::gone"}


@pytest.mark.parametrize(("between", "after"), [("b", "100644:c"), ("by-hand", "100644:b")])
def test_the_changes_of_two_turns_are_one_unless_a_persons_came_between(outstanding, between, after):
    outstanding.owe("c", debt(1, edits={"f.py": Rewritten(before="a", after="100644:b")}))
    outstanding.owe("c", debt(2, edits={"f.py": Rewritten(before=between, after="100644:c")}))
    assert outstanding.debts["c"].edits == {"f.py": Rewritten(before="a", after=after)}
