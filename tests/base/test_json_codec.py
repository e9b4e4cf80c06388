"""JSON keeps what the fast libraries cannot hold, and digests never change."""

import json

import pytest
from msgspec import Struct

from ontoref_hooks.base import codec


class Named(Struct):
    name: str


@pytest.mark.parametrize("write", [codec.dumps, codec.indented])
@pytest.mark.parametrize("value", ["é", "caf\udce9.py", 2**70 + 1, -(2**63) - 1, 0.1, None, [], {"a": [1]}], ids=ascii)
def test_a_value_comes_back_as_it_was(write, value):
    assert codec.parse(write({"value": value}).encode()) == {"value": value}


@pytest.mark.parametrize("name", ["é", "caf\udce9.py"], ids=ascii)
def test_a_record_is_written_alone_or_inside_plain_data(name):
    assert codec.loads(codec.dumps(Named(name)), Named) == Named(name)
    assert codec.loads(codec.dumps([Named(name)]), list[Named]) == [Named(name)]


def test_indented_text_is_laid_out_as_the_standard_library_does():
    value = {"a": [1, {"b": None}], "c": {}}
    assert codec.indented(value) == json.dumps(value, indent=2)


@pytest.mark.parametrize("text", ['\ufeff{"a": 1}\r\n', b'\xef\xbb\xbf{"a": 1}\r\n'])
def test_a_byte_order_mark_is_skipped(text):
    assert codec.parse(text) == {"a": 1}


@pytest.mark.parametrize("text", ["", '{"a": ', b"\xff"])
def test_what_is_not_json_raises_value_error(text):
    with pytest.raises(ValueError):
        codec.parse(text)


def test_a_digest_is_the_same_as_in_earlier_releases():
    assert codec.digest("contract", ".", "écho", 1.5, None, {"b", "a"}, Named("x")) == "fd230706126a37f17d91075b"
