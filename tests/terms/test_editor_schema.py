"""The JSON Schemas in schema/ and the loader accept the same examples."""

import json
import re
import tomllib

import pytest
from harness import SOURCE
from jsonschema import Draft7Validator
from orders import read

from ontoref_hooks.terms import schema

SCHEMAS = {file.name.split(".")[0]: json.loads(file.read_text()) for file in (SOURCE / "schema").glob("*.json")}

# Each is tried under every key. Most are right for some keys, and wrong for the rest.
VALUES = [
    *(None, True, False, -1, 0, 1, 2, 0.5, 600, {}, [], [None], [1], ["a", "b"], [["a"]]),
    *("", " ", "word", "two words", "a/b", "../up", "/top", ".hidden", "x" * 121),
    *("20", "500ms", "1m 30S", "0s", "5 parsecs", "2026-10-01", "2026-10-01T20:00:00+02:00", "01/10/2026"),
    *("Turn", "'commit", "WARN", "Block", "ask", "Stop", "skip", "'Human"),
    *("500k", "1.5M", "1.500", "1,500", "2,50", "$2.50", "$0", "pytest", "Name", "run {tests}", "run {files}"),
]
CONTRACT, STEP, PRICE = {"id": "c", "run": "true"}, {"id": "s"}, {"input": 1, "output": 1}
# For each table: its file's kind, its place in the schema, and a document with `keys` in that table.
TABLES = {
    "sow": ("sow", None, lambda keys: keys),
    "contract": ("sow", "contract", lambda keys: {"contracts": [CONTRACT | keys]}),
    "validity": ("sow", "validity", lambda keys: {"validity": keys}),
    "probed validity": ("sow", "validity", lambda keys: {"validity": {"probe": "true", "on_unknown": "Stop"} | keys}),
    "directive": ("directive", None, lambda keys: {"text": "Wait."} | keys),
    "directive's validity": ("directive", "validity", lambda keys: {"text": "Wait.", "validity": keys}),
    "settings": ("settings", None, lambda keys: keys),
    "spend": ("settings", "spend", lambda keys: {"spend": keys}),
    "price": ("settings", "price", lambda keys: {"prices": {"model-*": PRICE | keys}}),
    "selecting contract": ("sow", "contract", lambda keys: {"contracts": [CONTRACT | {"select": "go"} | keys]}),
    "mode": ("mode", None, lambda keys: {"steps": []} | keys),
    "step": ("mode", "step", lambda keys: {"steps": [STEP | keys]}),
}


def loads(kind, document):
    try:
        if kind == "mode":
            return isinstance(schema.mode(document, "mode"), list)
        return not (schema.settings(document) if kind == "settings" else read(document, kind=kind))[1]
    except ValueError:
        return False


def keys_in(kind, definition=None):
    return set((SCHEMAS[kind]["definitions"][definition] if definition else SCHEMAS[kind])["properties"])


@pytest.mark.parametrize("table", TABLES)
def test_the_schema_and_the_loader_agree_on_every_value_under_every_key(table):
    kind, definition, document = TABLES[table]
    Draft7Validator.check_schema(SCHEMAS[kind])
    validator = Draft7Validator(SCHEMAS[kind])
    examples = [document({key: value}) for key in (*keys_in(kind, definition), "unknown") for value in VALUES]
    assert {loads(kind, example) for example in examples} == {True, False}
    assert [example for example in examples if validator.is_valid(example) != loads(kind, example)] == []


def test_the_schema_knows_every_key_that_the_loader_does():
    assert keys_in("sow") == set(schema.order_keys("sow", "."))
    assert keys_in("directive") == set(schema.order_keys("directive", "."))
    assert keys_in("sow", "validity") == set(schema.VALIDITY)
    assert keys_in("sow", "contract") >= set(schema.contract_keys("."))
    assert keys_in("settings") >= set(schema.SETTINGS)
    assert (keys_in("settings", "spend"), keys_in("settings", "price")) == (set(schema.LIMITS), set(schema.PRICE))


def test_the_reference_names_every_key_and_its_examples_are_valid():
    page = "".join((SOURCE / f"docs/reference/{name}.md").read_text() for name in ("terms", "warnings", "spend"))
    keys = {key for kind, definition, _ in TABLES.values() for key in keys_in(kind, definition)}
    assert [key for key in keys if not re.search(rf"(`|^)\[*{re.escape(key)}\b", page, re.MULTILINE)] == []

    examples = re.findall(r"```toml\n(# \.ontoref/(sow|directive|mode|hooks).*?)```", page, re.DOTALL)
    assert len({folder for _, folder in examples}) == len(SCHEMAS)
    for text, folder in examples:
        kind, document = folder.replace("hooks", "settings"), json.loads(json.dumps(tomllib.loads(text), default=str))
        assert loads(kind, document) and Draft7Validator(SCHEMAS[kind]).is_valid(document)
