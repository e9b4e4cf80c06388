"""Changing a JSON text, with comments or without."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ontoref_hooks.hosts.json_edit import edited, without_comments

words = st.sampled_from(["", "a", '":, é', "//", "/*", "\\"])
values = st.recursive(
    st.none() | st.integers(2, 4) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(words, values, max_size=3)
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\w+|\S')


def value(text):
    return json.loads(without_comments(text))


@settings(max_examples=150)
@given(objects, objects, st.lists(st.sampled_from(["", " ", "\n  ", ' // "N\n', "/* N, */"]), min_size=1, max_size=7))
def test_an_edited_text_says_what_was_wanted(before, wanted, gaps):
    tokens = TOKEN.findall(json.dumps(before))
    text = "".join(token + gaps[n % len(gaps)] for n, token in enumerate(tokens))
    assert value(text) == before and value(edited(text, wanted)) == wanted
    assert edited(text, {}).count("N") == text.count("N")


@pytest.mark.parametrize(
    "text",
    [
        '// top\n{\n  "url": "http://a/*b*/" // beside\n  // below\n}\n// end',
        '{\r\n\t/* "hooks": 1,\r\n\t*/\r\n\t"a": [1 /* one */, 2] // two\r\n}\r\n',
        "{ // nothing yet\n}",
        "{ /* nothing yet */ }",
        '{"a": 1e+21, "b": "\u2028"}',
    ],
)
def test_a_member_that_is_added_and_removed_leaves_every_byte(text):
    assert edited(edited(text, value(text) | {"hooks": {"Stop": [1]}}), value(text)) == text


def test_a_comment_stays_beside_its_member():
    assert edited('{\n  "a": 1 // one\n}', {"a": 1, "b": 2}) == '{\n  "a": 1, // one\n  "b": 2\n}'
