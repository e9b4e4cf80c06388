"""Terms that would cost too much to read or to match are refused, or cost little."""

import fnmatch
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ontoref_hooks.terms import documents, patterns

PARTS = 20_000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a." * PARTS + "b = 1", "nested deeper"),
        ('"a=" . ' * PARTS + "b = 1", "nested deeper"),
        ("[" + "'#'." * PARTS + "b]", "nested deeper"),
        ("[[" + "a." * PARTS + "b]]", "nested deeper"),
        ('x = { y = """ " """", ' + "a." * PARTS + "b = 1 }", "nested deeper"),
        ("x = " + "[" * PARTS, "nested deeper"),
        ("".join(f"k{n}." + "a." * 60 + "b = 1\n" for n in range(400)), "20,000 dots"),
        ("x = 0x" + "f" * PARTS, "1,000 characters"),
        ('x = "' + '\\"' * 200_000, "not valid TOML"),
    ],
    ids=range(9),
)
def test_toml_that_is_expensive_to_parse_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        documents.parse(text.encode(), ".toml")


@pytest.mark.parametrize("form", ['x = "\\"{}"', "x = '{}'", 'x = """\n"\n{}""""', "x = '''\n''\n{}'''", "# it's {}"])
def test_dots_in_strings_and_comments_are_free(form):
    text = form.format("a." * (PARTS + 1))
    assert documents.parse(text.encode(), ".toml") == tomllib.loads(text)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("*a" * 40 + "*b", "a" * 200 + "b", "a" * 200),
        ("*?" * 40 + "[b]", "a" * 200 + "b", "a" * 200),
        ("**/a/" * 30 + "b*", "a/" * 200 + "b", "a/" * 200 + "c"),
        ("**/*a*/" * 30 + "b*", "aaa/" * 200 + "b", "aaa/" * 200 + "c"),
    ],
    ids=range(4),
)
def test_many_stars_do_not_backtrack(text, inside, outside):
    """With backtracking, none of these would ever end."""
    assert patterns.select(patterns.compile_all([text], "."), sorted([inside, outside])) == [inside]


def test_a_pattern_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="1,000 characters"):
        patterns.compile_all(["{," * 100_000], ".")


@given(st.lists(st.sampled_from(["a", "b", "*", "?", "[ab]"]), min_size=1, max_size=7), st.text("ab", min_size=1))
def test_a_name_matches_as_it_does_for_the_shell(tokens, name):
    glob = "".join(tokens)
    assert bool(patterns.select(patterns.compile_all([glob], "."), [name])) is fnmatch.fnmatchcase(name, glob)
