"""The state of each order: by table, and over random graphs of relations."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from orders import EXPIRED, LIVE, NOW, PENDING, probed, sow, standings, states

from ontoref_hooks.base import clock
from ontoref_hooks.terms import lineage

MONTH = 30 * clock.DAY


@pytest.mark.parametrize(
    ("state", "keys"),
    [
        ("invalid", {"titel": "x", "closed": NOW, "archived": True}),
        ("closed", {"closed": NOW, "archived": True}),
        ("archived", {"archived": True, "validity": None}),
        ("inert", {"validity": None, "unsigned": True}),
        ("inert", {"validity": {}}),
        ("unsigned", {"unsigned": True, "validity": PENDING}),
        ("pending", {"validity": PENDING | {"in_force": False}}),
        ("expired", {"validity": EXPIRED | probed()}),
        ("not-in-force", {"validity": {"in_force": False}}),
        ("not-in-force", {"validity": probed(), "amends": "nothing"}),
        ("unknown", {"validity": probed()}),
        ("in-force", {"validity": {"effective_from": "2026-06-15", "effective_until": "2026-06-15"}}),
    ],
)
def test_an_order_has_the_first_state_that_applies(state, keys):
    assert states([sow("job", **keys)]) == {"job": state}


@pytest.mark.parametrize(
    ("successor", "state"),
    [
        ({}, "superseded"),
        ({"validity": EXPIRED}, "superseded"),
        ({"validity": probed()}, "superseded"),
        ({"closed": NOW}, "superseded"),
        ({"archived": True, "validity": {"in_force": False}}, "superseded"),
        ({"validity": None}, "in-force"),
        ({"validity": None, "archived": True}, "in-force"),
        ({"validity": PENDING}, "in-force"),
        ({"unsigned": True}, "in-force"),
        ({"titel": "x"}, "in-force"),
    ],
)
def test_what_a_successor_does_to_its_predecessor(successor, state):
    assert states([sow("v1"), sow("v2", supersedes="v1", **successor)])["v1"] == state


@pytest.mark.parametrize("link", [{"validity": None}, {"unsigned": True}, {"titel": "x"}, {"validity": PENDING}])
def test_a_successor_reaches_through_a_link_in_any_state(link):
    found = standings([sow("c"), sow("b", supersedes="c", **link), sow("a", supersedes="b")])
    assert (found["c"].state, found["c"].successor.id) == ("superseded", "a")


@pytest.mark.parametrize(
    ("starts", "newest"),
    [({"v9": None, "v10": None}, "v10"), ({"a": "2026-02-01", "b": "2026-01-01"}, "a")],
)
def test_of_two_successors_the_newest_is_named(starts, newest):
    forks = [sow(id, supersedes="old", validity=LIVE | {"effective_from": start}) for id, start in starts.items()]
    assert standings([sow("old"), *forks])["old"].successor.id == newest


@pytest.mark.parametrize(
    ("base", "amendment", "state"),
    [
        ({}, {}, "unsigned"),
        ({"amendments_need_signature": False}, {}, "in-force"),
        ({}, {"amendments_need_signature": False}, "unsigned"),
        ({"amendments_need_signature": False, "unsigned": True}, {}, "unsigned"),
        ({"amendments_need_signature": False}, {"supersedes": "other"}, "unsigned"),
    ],
)
def test_only_a_signed_base_waives_signatures_and_only_for_adding_to_it(base, amendment, state):
    found = states([sow("base", **base), sow("other"), sow("more", amends="base", unsigned=True, **amendment)])
    assert (found["more"], found["other"]) == (state, "in-force")


@pytest.mark.parametrize(
    ("sows", "invalid", "cause"),
    [
        ([sow("a", supersedes="a")], {"a"}, "cycle"),
        ([sow("a", supersedes="b"), sow("b", amends="a"), sow("c", amends="a")], {"a", "b"}, "cycle"),
        ([sow("a"), sow("a", file="copy")], {"a"}, "shares the id `a` with copy"),
        ([sow("a", supersedes="bistander")], set(), "names no sow; did you mean `bystander`?"),
    ],
)
def test_faulty_relations_are_named_and_the_other_orders_stand(sows, invalid, cause):
    sows = [*sows, sow("bystander")]
    found = states(sows)
    assert cause in lineage.relate(sows)[1][0].cause
    assert {id for id in found if found[id] == "invalid"} == invalid and found["bystander"] == "in-force"


def test_a_long_chain_needs_no_recursion():
    chain = [sow("v0"), *(sow(f"v{n}", supersedes=f"v{n - 1}") for n in range(1, 1500))]
    assert standings(chain)["v0"].successor.id == "v1499"


@st.composite
def graphs(draw, *, sound=True):
    """Unless it is `sound`, a graph may have cycles, shared ids, and relations that name nothing."""
    ids = draw(st.permutations("abcdefg"))[: draw(st.integers(2, 7))]
    sows = []
    for index, id in enumerate(ids):
        targets = (
            draw(st.lists(st.sampled_from(ids[:index] if sound else "abcdefg"), unique=True, max_size=3))
            if index
            else []
        )
        split = draw(st.integers(0, 1))
        sows.append(
            sow(
                id if sound else draw(st.sampled_from([id, id, id, "a"])),
                file=id,
                supersedes=targets[split:],
                amends=targets[:split],
                validity=draw(st.sampled_from([LIVE, LIVE, None, PENDING, EXPIRED, probed()])),
                **draw(st.sampled_from([{}, {}, {"archived": True}, {"unsigned": True}, {"closed": NOW}])),
            )
        )
    return sows


def superseded(sows, now=NOW):
    return {id for id, state in states(sows, now).items() if state == "superseded"}


@given(graphs(sound=False), st.data())
def test_the_order_of_files_does_not_matter(sows, data):
    assert lineage.relate(data.draw(st.permutations(sows))) == lineage.relate(sows)


@given(graphs(), st.data())
def test_the_names_of_files_do_not_matter(sows, data):
    names = data.draw(st.permutations([order.path for order in sows]))
    renamed = [replace(order, path=name) for order, name in zip(sows, names, strict=True)]

    def summary(some):
        return [(id, s.state, s.successor and s.successor.id) for id, s in standings(some).items()]

    assert summary(renamed) == summary(sows)


@given(graphs(), st.sampled_from([{"validity": None}, {"validity": PENDING}, {"unsigned": True}]), st.data())
def test_a_draft_retires_nothing(sows, unfinished, data):
    targets = data.draw(st.lists(st.sampled_from([order.id for order in sows]), min_size=1))
    after = states([*sows, sow("draft", supersedes=targets, **unfinished)])
    del after["draft"]
    assert after == states(sows)


@given(graphs(), st.data())
def test_a_superseded_version_never_returns(sows, data):
    retired = superseded(sows)
    assert retired <= superseded(sows, NOW + MONTH)
    assert retired <= superseded([*sows, sow("next", supersedes=data.draw(st.sampled_from(sows)).id)])
    for ending in ({"archived": True}, {"closed": NOW}, {"end": NOW}):
        assert retired <= superseded([replace(order, **ending) for order in sows])


@given(graphs())
def test_superseded_is_exactly_what_lies_behind_a_successor_in_effect(sows):
    by_id = {order.id: order for order in sows}

    def behind(order):
        return {id for target in order.supersedes for id in (target, *behind(by_id[target]))}

    in_effect = [order for order in sows if order.declares_validity and not order.unsigned and not order.start]
    assert superseded(sows) == {id for order in in_effect for id in behind(order)}
    for id, standing in standings(sows).items():
        if standing.successor:
            assert id in behind(standing.successor)
            assert not any(standing.successor.id in behind(order) for order in in_effect)


@given(graphs(sound=False))
def test_invalid_is_exactly_what_shares_an_id_or_leads_back_to_itself(sows):
    def reached(id):
        found, trail = set(), [id]
        while trail:
            at = trail.pop()
            new = {target for o in sows if o.id == at for target in (*o.supersedes, *o.amends)} - found
            found |= new
            trail += new
        return found

    ids = [order.id for order in sows]
    expected = {id for id in ids if ids.count(id) > 1 or id in reached(id)}
    assert {id for id, state in states(sows).items() if state == "invalid"} == expected
