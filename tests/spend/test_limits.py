"""What follows from a turn's spend, as tables."""

import pytest

from ontoref_hooks.spend import limits, totals
from ontoref_hooks.spend.totals import Total
from ontoref_hooks.state.records.spend import Share, Usage
from ontoref_hooks.terms.model import Limits, Price


@pytest.mark.parametrize(
    ("used", "limit", "level"),
    [
        ({"tokens": 799}, {"tokens": 1000}, "under"),
        ({"tokens": 800}, {"tokens": 1000}, "near"),
        ({"tokens": 1000}, {"tokens": 1000}, "near"),
        ({"tokens": 1001}, {"tokens": 1000}, "over"),
        ({"priced": 0.08}, {"usd": 0.1}, "near"),
        ({"priced": 3, "unpriced": {"m": ["input"]}}, {"usd": 2}, "over"),
        ({"tokens": 10**9, "unpriced": {"m": ["input"]}}, {"usd": 2}, "under"),
        ({"tokens": 1, "calls": 3}, {"tokens": 1000, "calls": 2}, "over"),
        ({"tokens": 10**9, "calls": 10**9}, {}, "under"),
    ],
)
def test_the_level_is_that_of_the_nearest_limit(used, limit, level):
    assert limits.level(Total(**used), Limits(**limit)) == level


@pytest.mark.parametrize(("model", "rate"), [("big-2", 1), ("big-20", 2), ("bigger", 3), ("small", None), ("", None)])
def test_a_model_has_its_own_price_or_that_of_the_longest_start(model, rate):
    prices = {key: Price(input=rate, output=0) for key, rate in {"big*": 3, "big-2": 1, "big-*": 2}.items()}
    assert totals.total([Share(model=model, usage=Usage(input=10**6))], prices).usd == rate


def test_a_kind_of_token_without_a_price_is_not_taken_to_be_free():
    total = totals.total([Share(model="m", usage=Usage(input=10**6, cache_read=5))], {"m": Price(input=2, output=9)})
    assert (total.usd, total.priced, total.unpriced) == (None, 2, {"m": ["cache_read"]})


@pytest.mark.parametrize(
    ("used", "limit", "words"),
    [
        ({"tokens": 950, "calls": 1}, {}, "950 tokens, 1 tool call"),
        ({"tokens": 999_700, "priced": 0.0042}, {"tokens": 1_500_000}, "1M of 1.5M tokens, $0.0042, 0 tool calls"),
        ({"tokens": 12_345, "priced": 1, "unpriced": {"m": []}}, {"usd": 2.5, "calls": 1200},
         "12.3k tokens, at least $1.00 of $2.50, 0 of 1,200 tool calls"),
    ],
)  # fmt: skip
def test_figures_stand_beside_their_limits(used, limit, words):
    assert totals.summary(Total(**used), Limits(**limit)) == words
