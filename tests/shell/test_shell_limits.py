"""No text makes the reader raise, and what it has read can be spelled again."""

import os
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ontoref_hooks.shell import matches, parse_text, read, reader, spelled, words
from ontoref_hooks.shell import script as limits

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=400)

WORDS = st.one_of(
    st.sampled_from(["status", "-rf", "2", "src/*.py", "~/a", "HEAD~1", "a=b", "--x=y", "''", "-", "é", '"a\\|b"']),
    st.text("ab1-_./:=,+@%^*?~", min_size=1, max_size=4),
    st.text('ab $"`\\;|>#*\n', max_size=4).map("'{}'".format),
    st.text("ab ';|>#*(", max_size=4).map('a"{}"'.format),
    st.sampled_from(["2>&1", "2>/dev/null", "> out", ">>log", "&>both", "< in", ">&2"]),
)
PIECES = [
    *"()'\"`{}[]<>|&;\\\n$*~=#\0\1\ud800\U0010ffff",
    *sorted(
        words.names("$( <<E E <<< $x ${ for in do done if then fi case esac f() x= -c -i -C -m -- -exec {} {1..3} a/b")
    ),
    *sorted(
        words.names(
            "cd rm cp mv ln sh eval env xargs find git sed awk tar curl python perl uv run trap popd ruff format"
        )
    ),
]
NOISE = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " ", " "])).map("".join), max_size=14)


@pytest.fixture(autouse=True, scope="module")
def untimed():
    with mock.patch.object(reader, "MAX_SECONDS", 600):
        yield


@seeded
@given(st.lists(WORDS.filter(lambda word: not {"<", ">"} & set(word[:2])), max_size=4))
def test_words_that_are_spelled_again_mean_the_same(arguments):
    (statement,) = parse_text(" ".join(["tool", *arguments]))[:1]
    assert parse_text(spelled(statement.words))[0].words == statement.words


@seeded
@given(NOISE.map("".join))
def test_any_text_is_read_without_a_fault(text):
    script = read(text, "/repo")
    assert script.limit in ("", limits.TOO_DEEP)
    for path in script.writes + script.scripts() + script.folders():
        assert os.path.isabs(path) and path == os.path.normpath(path) and path == words.cleaned(path)
    matches(script, text)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a" * (limits.MAX_TEXT + 1), limits.TOO_LONG),
        ("a=xx; " + "a=$a$a; " * 40, limits.TOO_LONG),
        ("( " * 10_000 + "a" + " )" * 10_000, limits.TOO_DEEP),
        ("a " + "$(a " * 1_000 + ")" * 1_000, limits.TOO_DEEP),
        ("eval " * 100 + "a", limits.TOO_DEEP),
        ("env " * 100 + "a", limits.TOO_DEEP),
        ("rm " + "a " * limits.MAX_WORDS, limits.TOO_WIDE),
        ("a |\n" * 10_000, limits.TOO_PIPED),
        ("f() { f; }; f", limits.TOO_DEEP),
        ("ls;" * limits.MAX_COMMANDS + "ls", limits.TOO_MANY),
    ],
    ids=lambda value: value[:20],
)
def test_past_a_limit_the_script_is_opaque_and_says_why(text, limit):
    script = read(text, "/repo")
    assert script.opaque and script.limit == limit


@pytest.mark.parametrize("text", ["ls", "(ls)"])
def test_reading_stops_at_its_deadline(monkeypatch, text):
    monkeypatch.setattr(reader, "MAX_SECONDS", -1)
    assert read(text, "/repo").limit == limits.TOO_SLOW


def test_a_long_chain_is_not_deep():
    script = read(" && ".join(f"echo $x > {number}" for number in range(200)), "/repo")
    assert len(script.writes) == 200 and not script.limit


def test_high_code_points_do_not_crash_the_parser():
    for point in range(0x10000, 0x110000, 0x4000):
        assert read(f"(é {{{chr(point)})", "/repo").commands[0].argv == ["é", "{" + chr(point)]
