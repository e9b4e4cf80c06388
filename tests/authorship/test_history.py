"""Whose a change is, and what a path held before the turn's own changes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ontoref_hooks.authorship.history import (
    FOREIGN,
    OWN,
    ObservedChange,
    author_of,
    authors_of,
    content_before_own_changes,
)
from ontoref_hooks.repo.snapshot import Snapshot
from ontoref_hooks.state.records.turns import Call, Change, History

WINDOW = {"start": 20, "end": 30}


@pytest.mark.parametrize(
    ("observed", "edit", "call", "expected"),
    [
        ({"at": 25}, None, None, "nobody"),
        ({"at": 25}, Call(**WINDOW), None, "turn"),
        ({"at": 99}, Call(start=20), None, "turn"),
        ({"at": 35}, Call(**WINDOW), None, "both"),
        ({"at": 45, "since": 40}, Call(**WINDOW), None, "nobody"),
        ({"at": 20}, None, Call(**WINDOW), "turn"),
        ({"at": 30}, None, Call(**WINDOW), "turn"),
        ({"at": 19}, None, Call(**WINDOW), "nobody"),
        ({"at": 31}, None, Call(**WINDOW), "nobody"),
        ({"at": 31}, None, Call(**WINDOW, targets=["src"]), "both"),
        ({"at": 31}, None, Call(**WINDOW, targets=["sr"]), "nobody"),
        ({"at": 31, "gone": True}, None, Call(**WINDOW, targets=["src/a.py"]), "turn"),
        ({"at": 31, "gone": True}, None, Call(**WINDOW, opaque=True), "both"),
        ({"at": 19, "gone": True}, None, Call(**WINDOW, opaque=True), "nobody"),
        ({"at": 99}, None, Call(**WINDOW, returned=True, in_background=True), "both"),
        ({"at": 25, "named_elsewhere": True}, None, Call(**WINDOW), "other"),
        ({"at": 25, "named_elsewhere": True}, Call(**WINDOW), None, "both"),
    ],
)
def test_the_author_of_one_change(observed, edit, call, expected):
    assert (
        author_of(ObservedChange(**{"path": "src/a.py", "since": 10} | observed), edit, [call] if call else [])
        == expected
    )


def history(steps):
    return [Change(seen=seen, at=seen, content=content, author=who) for seen, (who, content) in enumerate(steps, 1)]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("turn:b", "turn"),
        ("turn:b turn:a", ""),
        ("nobody:b turn:c", "nobody turn"),
        ("nobody:b turn:c turn:b", "nobody"),
        ("turn:b nobody:c nobody:b", "turn"),
        ("turn:b both:a both:b", "turn"),
        ("nobody:b nobody:a turn:b", "turn"),
    ],
)
def test_the_authors_of_content_that_was_a_at_first(steps, expected):
    assert authors_of(history(step.split(":") for step in steps.split()), "a") == set(expected.split())


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("turn:b", "a"),
        ("turn:b turn:c", "a"),
        ("other:b turn:c", "b"),
        ("turn:b nobody:c turn:d", "c"),
        ("turn:b other:a other:b", "a"),
        ("turn:b nobody:c", None),
        ("both:b", None),
    ],
)
def test_what_a_proof_puts_back_in_a_file_that_held_a_at_first(steps, expected):
    opening = Snapshot(anchor="", head="", taken=0, changes={"f": "a"}, new=[], untracked=[])
    changes = {"f": history(step.split(":") for step in steps.split())}
    assert content_before_own_changes(History(opening=opening, latest=opening, changes=changes), "f") == expected


STEPS = st.lists(st.tuples(st.sampled_from(["turn", "other", "both", "nobody"]), st.sampled_from("abcd")), max_size=8)


@given(STEPS)
def test_content_has_authors_exactly_if_it_differs_and_only_those_who_wrote(steps):
    found = authors_of(history(steps), "a")
    assert bool(found) == (bool(steps) and steps[-1][1] != "a")
    assert found <= {who for who, _ in steps}


@given(STEPS.filter(bool))
def test_a_detour_by_somebody_else_changes_nothing(steps):
    detour = [("other", "elsewhere"), ("other", steps[-1][1])]
    assert authors_of(history(steps + detour), "a") == authors_of(history(steps), "a")


@given(STEPS)
def test_fresh_content_from_the_turn_is_its_own_and_keeps_any_foreign_hand(steps):
    before, after = authors_of(history(steps), "a"), authors_of(history([*steps, ("turn", "fresh")]), "a")
    assert after & OWN and after & FOREIGN == before & FOREIGN
