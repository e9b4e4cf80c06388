"""The two pure decisions: whether a red is the turn's doing, and whose a change is."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ontoref_hooks.findings import Finding, Reading
from ontoref_hooks.state.records.contracts import Baseline
from ontoref_hooks.state.records.turns import Call, Change
from ontoref_hooks.turn.authorship import FOREIGN, OWN, Sighting, author, authors
from ontoref_hooks.turn.judge import Changes, judge


def finding(text, shape="lint"):
    path, _, message = text.partition(":")
    return Finding(shape, path, message, text)


def red(*texts, **fields):
    return Baseline(green=False, taken=0, findings=[finding(text).key for text in texts], **fields)


def green(**fields):
    return Baseline(green=True, taken=0, **fields)


def judged(baseline, texts, **changes):
    judgement = judge(baseline, Reading([finding(text) for text in texts], True), Changes(**changes))
    return judgement.code, [found.text for found in judgement.findings]


MINE = {"own": ["a.py"]}
SHARED = {"own": ["a.py"], "foreign": ["b.py"]}


@pytest.mark.parametrize(
    ("baseline", "now", "changes", "code", "shown"),
    [
        (None, ["a.py:x"], MINE, "unproven", []),
        (green(), [], MINE, "regression", []),
        (green(), ["b.py:x"], MINE, "regression", []),
        (red("b.py:x"), ["b.py:x"], MINE, "inherited", []),
        (red("b.py:x"), ["b.py:x", "a.py:y"], MINE, "regression", ["a.py:y"]),
        (red("a.py:x"), ["a.py:x", "a.py:x"], MINE, "regression", ["a.py:x"]),
        (red("b.py:x"), [], MINE, "inherited", []),
        (red(), ["a.py:x"], MINE, "inherited", []),
        (red("b.py:x", complete=False), ["b.py:x", "a.py:y"], MINE, "inherited", []),
        (red("c.py:x"), ["a.py:x"], MINE | {"deleted": ["c.py"], "added": ["a.py"]}, "inherited", []),
        (green(), [], SHARED, "foreign", []),
        (green(), ["b.py:x"], SHARED, "foreign", []),
        (green(), ["c.py:x"], SHARED, "foreign", []),
        (green(), ["a.py:x", "b.py:y"], SHARED, "regression", ["a.py:x"]),
        (green(), ["a.py:x"], {"own": ["a.py"], "foreign": ["a.py"]}, "foreign", []),
        (red("a.py:x"), ["a.py:x", "b.py:y"], SHARED, "foreign", []),
        (green(), [], MINE | {"by_products": ["c.py"]}, "regression", []),
        (green(), ["c.py:x"], MINE | {"by_products": ["c.py"]}, "foreign", []),
        (green(), [":x"], SHARED | {"given": ["a.py"]}, "regression", []),
        (green(), [":x"], SHARED | {"given": ["a.py", "c.py"]}, "foreign", []),
        (green(speaks_for=["a.py"]), [], MINE, "unproven", []),
        (green(speaks_for=["a.py"]), ["a.py:x", "c.py:y"], MINE, "regression", ["a.py:x"]),
        (green(assumed=["a.py"]), [], MINE, "regression", []),
        (green(assumed=["a.py"]), ["c.py:x"], MINE, "unproven", []),
        (green(assumed=["a.py"]), ["?.py:x"], MINE | {"garbled": ["?.py"]}, "regression", []),
    ],
)
def test_the_judgement_and_what_it_shows(baseline, now, changes, code, shown):
    assert judged(baseline, now, **changes) == (code, shown)


def test_a_new_test_file_answers_for_its_failure_wherever_that_surfaces():
    now = Reading([finding("lib.py:test_a.Case.test_it", "unittest")], True)
    assert judge(green(assumed=["test_a.py"]), now, Changes(own=["test_a.py"])).code == "regression"


PATHS = st.sampled_from(["a.py", "b.py", "c.py"])
TEXTS = st.lists(st.builds("{}:{}".format, PATHS, st.sampled_from(["wrong", "unused", "late"])), max_size=5)
BASELINES = st.just(green()) | TEXTS.map(lambda texts: red(*texts))


@given(TEXTS, st.data(), st.sets(PATHS), st.sets(PATHS))
def test_fixing_and_reordering_findings_is_never_a_regression(old, data, own, foreign):
    now = data.draw(st.permutations(old))[: data.draw(st.integers(0, len(old)))]
    assert judged(red(*old), now, own=own, foreign=foreign)[0] == "inherited"


@given(TEXTS.filter(bool), PATHS, st.sets(PATHS))
def test_one_more_finding_in_a_path_that_only_the_turn_changed_is_a_regression(old, path, others):
    verdict = judged(red(*old), [*old, f"{path}:novel"], own=[path], foreign=others - {path})
    assert verdict == ("regression", [f"{path}:novel"])


@given(BASELINES, TEXTS, st.sets(PATHS), st.sets(PATHS, min_size=1))
def test_beside_a_foreign_change_a_regression_shows_only_findings_in_the_turns_own_paths(baseline, now, own, foreign):
    code, shown = judged(baseline, now, own=own, foreign=foreign)
    if code == "regression":
        assert now and all(text.partition(":")[0] in own - foreign for text in shown or now)


@given(BASELINES, TEXTS, st.sets(PATHS), st.sets(PATHS), PATHS)
def test_one_more_foreign_change_never_makes_a_regression(baseline, now, own, foreign, path):
    if judged(baseline, now, own=own, foreign=foreign | {path})[0] == "regression":
        assert judged(baseline, now, own=own, foreign=foreign)[0] == "regression"


WINDOW = {"start": 20, "end": 30}


@pytest.mark.parametrize(
    ("sighting", "edit", "call", "expected"),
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
        ({"at": 25, "named_elsewhere": True}, None, Call(**WINDOW), "other"),
        ({"at": 25, "named_elsewhere": True}, Call(**WINDOW), None, "both"),
    ],
)
def test_the_author_of_one_change(sighting, edit, call, expected):
    assert author(Sighting(**{"path": "src/a.py", "since": 10} | sighting), edit, [call] if call else []) == expected


def history(steps):
    return [Change(seen=seen, at=seen, content=content, author=who) for seen, (who, content) in enumerate(steps, 1)]


@pytest.mark.parametrize(
    ("steps", "since", "expected"),
    [
        ("turn:b", 0, "turn"),
        ("turn:b turn:a", 0, ""),
        ("nobody:b turn:c", 0, "nobody turn"),
        ("nobody:b turn:c", 1, "turn"),
        ("nobody:b turn:c turn:b", 0, "nobody"),
        ("turn:b nobody:c nobody:b", 0, "turn"),
        ("turn:b both:a both:b", 0, "turn"),
        ("nobody:b nobody:a turn:b", 0, "turn"),
        ("nobody:b nobody:a", 1, "nobody"),
    ],
)
def test_the_authors_of_content_that_was_a_at_first(steps, since, expected):
    assert authors(history(step.split(":") for step in steps.split()), "a", since) == set(expected.split())


STEPS = st.lists(st.tuples(st.sampled_from(["turn", "other", "both", "nobody"]), st.sampled_from("abcd")), max_size=8)


@given(STEPS)
def test_content_has_authors_exactly_if_it_differs_and_only_those_who_wrote(steps):
    found = authors(history(steps), "a")
    assert bool(found) == (bool(steps) and steps[-1][1] != "a")
    assert found <= {who for who, _ in steps}


@given(STEPS.filter(bool))
def test_a_detour_by_somebody_else_changes_nothing(steps):
    detour = [("other", "elsewhere"), ("other", steps[-1][1])]
    assert authors(history(steps + detour), "a") == authors(history(steps), "a")


@given(STEPS)
def test_fresh_content_from_the_turn_is_its_own_and_keeps_any_foreign_hand(steps):
    before, after = authors(history(steps), "a"), authors(history([*steps, ("turn", "fresh")]), "a")
    assert after & OWN and after & FOREIGN == before & FOREIGN
