"""`select`, `[spend]` and `[prices]`, as people write them."""

import tomllib

import pytest
from orders import read

from ontoref_hooks.base import codec
from ontoref_hooks.terms import patterns, schema
from ontoref_hooks.terms.model import Price


def settings(text):
    return schema.settings(tomllib.loads(text))


def contract(run, **keys):
    order, causes = read({"contracts": [{"id": "c", "run": run, **keys}]})
    return " ".join(causes) or schema.bind(order.contracts[0], patterns.everything("."))


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        *(("tokens", typed, 500_000) for typed in ("500_000", "5e5", '"500k"', '" 500 K "', '"500,000"', '"0.5M"')),
        ("tokens", '"1.1k"', 1100),
        ("tokens", '"1 500 000"', 1_500_000),
        ("calls", '"300"', 300),
        *(("usd", typed, 2.5) for typed in ("2.50", '"2.50"', '"$2.50"', '"$ 2.5"', '"2.50 USD"')),
        ("usd", '"$1,000"', 1000),
        ("usd", '"$.05"', 0.05),
        ("on_over", '"stop"', "Stop"),
    ],
)
def test_a_limit_is_read_as_it_is_meant(key, typed, meant):
    made, causes = settings(f"[spend]\n{key} = {typed}")
    assert (getattr(made.spend, key), causes, made.spend.limited) == (meant, [], key != "on_over")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (f"[spend]\ntokens = {typed}", "spend: tokens: must be a whole number")
            for typed in ("0", "-5", "1.5", "nan", "inf", "true", '"lots"', '"500.000"', '"1,5M"', '"$5"', "1e99")
        ),
        *((f"[spend]\nusd = {typed}", "amount of dollars") for typed in ("-1", "nan", '"2,50"', '"€2"', '"0,500"')),
        ("[spend]\nusd = 0", "more than zero"),
        ("[spend]\ntoken = 5", "did you mean `tokens`"),
        ('[spend]\non_over = "Block"', "Warn or Stop"),
        ("[spend]\nbudget = 5", "it belongs above the first [table]"),
        ("tokens = 5", "it belongs under [spend]"),
        ("spend = 5", "a table of keys"),
        ("prices = 5", "a table of keys"),
        ("[prices]\ninput = 4", 'write [prices."MODEL"]'),
        ('[prices."*-mini"]\ninput = 1\noutput = 1', "a * at the end"),
        ("[prices.gpt-5.5]\ninput = 1\noutput = 1", "needs quotes"),
        ("[prices.m]\ninput = 1", "prices: m: `output` is missing"),
        ("[prices.m]\ninput = -1\noutput = 1", "prices: m: input: must be an amount"),
        ('ahead = "yes"', "true or false"),
    ],
)
def test_what_makes_no_sense_is_invalid_with_the_cause(text, cause):
    made, causes = settings(text)
    assert cause in " ".join(causes) and not made.valid and not made.spend.limited


def test_an_hours_cache_costs_what_the_usual_one_does_unless_it_has_a_price():
    made, _ = settings('[prices."m*"]\ninput = 0\noutput = "$20"\ncache_write = 5')
    assert made.prices == {"m*": Price(input=0, output=20, cache_write=5, cache_write_1h=5)}


@pytest.mark.parametrize(
    ("run", "select", "cause"),
    [
        ("mocha", "mocha", "must be pytest, unittest, vitest, jest, go, cargo or name"),
        ("pytest {files}", "pytest", "`select` and {files}"),
        ("rspec", "name", "needs {tests}"),
        ("sh -c 'rspec {tests}'", "name", "run: has {tests} inside quotes"),
        ("pytest {tests}", "pytest", 'goes with select = "name"'),
    ],
)
def test_a_command_that_does_not_suit_its_selection_is_invalid(run, select, cause):
    assert cause in contract(run, select=select)


def test_the_blank_for_tests_is_one_only_beside_select():
    assert contract('rspec "{tests}"', select="Name").run == "rspec {tests}"
    for run in ('echo "{tests}"', "sh -c 'echo {tests}'"):
        assert contract(run).run == run


def test_select_changes_the_key_of_costs_and_results_only_when_it_is_set():
    plain = contract("pytest")
    assert plain.terms == codec.digest("pytest", ".", plain.scopes, [], None, None)
    assert contract("pytest", select="pytest").terms != plain.terms
