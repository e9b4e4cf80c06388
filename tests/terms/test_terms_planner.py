"""What is due, given the terms, the paths and what the probes said."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from orders import EXPIRED, LIVE, NOW, PENDING, outcomes, plan, probed, sow, states

NO_ANSWER = "exited with 9"


@pytest.mark.parametrize(
    ("contract", "path", "outcome"),
    [
        ({}, "src/a.py", "run"),
        ({}, "notes.md", "scope"),
        ({"pay_at": "Commit"}, "src/a.py", "pay-at"),
        ({"pay_at": None}, "src/a.py", "pay-at"),
        ({"scope": "*.py"}, "src/a.md", "scope"),
        ({"scope": "*.py"}, "tools/a.py", "scope"),
        ({"inputs": "pyproject.toml"}, "pyproject.toml", "run"),
        ({"run": "./check.sh"}, "check.sh", "scope"),
    ],
)
def test_what_makes_a_contract_due(contract, path, outcome):
    assert outcomes(plan([sow("job", {"id": "c"} | contract, scope="src/**")], path)) == {"job/c": outcome}


def test_a_pending_check_is_due_whatever_the_paths_while_its_order_is_in_force():
    sows = [sow("job", "pending", "clear"), sow("old", "pending", validity=EXPIRED)]
    made = plan(sows, pending=["job/pending", "old/pending"])
    assert outcomes(made) == {"job/pending": "run", "job/clear": "scope", "old/pending": "expired"}


@pytest.mark.parametrize(
    ("reading", "on_unknown", "untrusted", "outcome", "notices", "stops"),
    [
        (True, "Stop", (), "run", [], []),
        (False, "Stop", (), "not-in-force", [], []),
        (NO_ANSWER, "Skip", (), "skip", ["validity-unknown"], []),
        (NO_ANSWER, "Stop", (), "stop", [], ["validity-unknown"]),
        (None, "Stop", ["job"], "unknown", ["untrusted"], []),
        (True, "Stop", ["job/c"], "untrusted", ["untrusted"], []),
    ],
)
def test_what_a_probe_decides(reading, on_unknown, untrusted, outcome, notices, stops):
    sows = [sow("job", "c", validity=probed(on_unknown))]
    made = plan(sows, "a.py", readings={"job": reading}, untrusted=untrusted)
    assert outcomes(made) == {"job/c": outcome}
    assert ([notice.code for notice in made.notices], [stop.code for stop in made.stops]) == (notices, stops)


def test_an_order_that_the_paths_do_not_concern_stops_nothing():
    made = plan([sow("job", "c", scope="src/**", validity=probed("Stop"))], "notes.md", readings={"job": NO_ANSWER})
    assert (outcomes(made), made.stops) == ({"job/c": "scope"}, [])


def test_an_amendment_adds_to_its_base_and_the_latest_contract_of_an_id_stands():
    sows = [
        sow("base", "lint", "test"),
        sow("fix-9", "lint", "types", amends="base"),
        sow("fix-10", "lint", amends="base"),
        sow("draft", "test", amends="base", validity=None),
        sow("unrelated", "lint"),
    ]
    due = {due.contract.name for due in plan(sows, "a.py").due}
    assert due == {"base/test", "fix-9/types", "fix-10/lint", "unrelated/lint"}


def test_an_amendment_with_no_scope_has_that_of_its_base():
    made = plan([sow("base", scope="src/**"), sow("more", "c", amends="base")], "notes.md", "src/a.py")
    assert [due.paths for due in made.due] == [["src/a.py"]]


def test_an_amendment_that_its_probe_denies_replaces_nothing_even_from_another_scope():
    sows = [sow("base", "lint", scope="src/**"), sow("more", "lint", amends="base", scope="docs/**", validity=probed())]
    made = plan(sows, "src/a.py", readings={"more": False})
    assert outcomes(made) == {"base/lint": "run", "more/lint": "not-in-force"}


@pytest.mark.parametrize(
    ("keys", "outcome"),
    [
        ({"validity": None}, "run"),
        ({"validity": PENDING}, "run"),
        ({"validity": probed()}, "run"),
        ({"unsigned": True}, "run"),
        ({"amends": "other"}, "run"),
        ({"archived": True}, "archived"),
        ({"closed": NOW}, "closed"),
    ],
)
def test_a_draft_that_is_named_is_due_unless_it_has_ended(keys, outcome):
    sows = [sow("job", "c", **keys), sow("other", "c", validity=None)]
    assert outcomes(plan(sows, "a.py", readings={"job": False}, sow="job", drafts=True)) == {"job/c": outcome}


def test_a_named_draft_is_due_as_amended():
    sows = [sow("job", "c", validity=EXPIRED), sow("more", "c", amends="job")]
    assert outcomes(plan(sows, "a.py", sow="job", drafts=True)) == {"job/c": "superseded", "more/c": "run"}


FOLDERS = ["api", "web", "docs"]
some_paths = st.lists(st.sampled_from([f"{folder}/file" for folder in FOLDERS]), unique=True)


@st.composite
def registries(draw):
    """SOWs, and what their probes would say."""
    sows, readings = [], {}
    for id in "abcde"[: draw(st.integers(1, 5))]:
        contracts = [
            {"id": name, "pay_at": draw(st.sampled_from(["Turn", "Turn", "Commit"]))}
            for name in draw(st.lists(st.sampled_from("xy"), unique=True, min_size=1))
        ]
        relation = draw(st.sampled_from(["amends", "amends", "supersedes", None])) if sows else None
        keys = {relation: draw(st.sampled_from(sows)).id} if relation else {}
        validity = draw(st.sampled_from([LIVE, LIVE, probed(), probed(), None, EXPIRED]))
        sows.append(sow(id, *contracts, scope=draw(st.sampled_from(FOLDERS)), validity=validity, **keys))
        readings[id] = draw(st.booleans())
    return sows, readings


def due(made):
    return {due.contract.name for due in made.due}


@given(registries(), some_paths)
def test_each_contract_is_accounted_for_once_and_due_only_in_force_at_its_moment(registry, paths):
    sows, readings = registry
    made = plan(sows, *paths, readings=readings)
    names = [*(due.contract.name for due in made.due), *(f"{sow}/{contract}" for sow, contract, _ in made.not_due)]
    assert sorted(names) == sorted(contract.name for order in sows for contract in order.contracts)
    for due in made.due:
        assert due.paths and due.contract.pay_at == "Turn"
        assert states(sows, **readings)[due.contract.sow] == "in-force"


@given(registries(), some_paths, some_paths)
def test_two_sets_of_paths_owe_together_what_each_owes(registry, one, other):
    sows, readings = registry
    apart = due(plan(sows, *one, readings=readings)) | due(plan(sows, *other, readings=readings))
    assert due(plan(sows, *one, *other, readings=readings)) == apart


@given(registries())
def test_sparing_probes_changes_no_plan(registry):
    sows, _ = registry
    ids = [order.id for order in sows if order.probe]
    for answers in itertools.product([True, False], repeat=len(ids)):
        readings = dict(zip(ids, answers, strict=True))
        settled = [replace(order, probe="", in_force=readings.get(order.id, True)) for order in sows]
        for path in (f"{folder}/file" for folder in FOLDERS):
            assert due(plan(sows, path, readings=readings)) == due(plan(settled, path))
