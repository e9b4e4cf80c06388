"""Scopes are gitignore patterns. Their fast paths are held to pathspec, and their meaning to git."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from ontoref_hooks.terms import patterns

NAMES = ["a", "b", "ab", "a.py", "x y", ".a", "A"]
PATHS = sorted("/".join(parts) for depth in (1, 2, 3) for parts in itertools.product(NAMES, repeat=depth))
SEGMENTS = [*NAMES, "*", "**", "*.py", "a*", "?", "[ab]", "[!a]", "?.py"]

shapes = st.builds(
    lambda lead, parts, tail: lead + "/".join(parts) + (tail if parts[-1] != "**" else ""),
    st.sampled_from(["", "/"]),
    st.lists(st.sampled_from(SEGMENTS), min_size=1, max_size=3),
    st.sampled_from(["", "/"]),
)


def select(texts, paths=PATHS, level="."):
    return patterns.select(patterns.compile_all(texts, level), sorted(paths))


def test_a_pattern_matches_what_git_ignores_for_it(project):
    draw = random.Random(1)
    texts = [*SEGMENTS, "**/", "a/**/", "a/**/b"]
    for _ in range(120):
        parts = draw.choices(SEGMENTS, k=draw.randint(1, 3))
        texts.append(draw.choice(["", "/"]) + "/".join(parts) + draw.choice(["", "/"]))
    for number, text in enumerate(texts):
        project.write(f"level{number}/.gitignore", f"{text}\n")
    paths = [f"level{number}/{path}" for number in range(len(texts)) for path in PATHS]

    ignored = sorted(project.sh("git check-ignore --no-index --stdin", stdin="\n".join(paths)).stdout.splitlines())

    for number, text in enumerate(texts):
        level = f"level{number}"
        assert select([text], paths, level) == [path for path in ignored if path.startswith(f"{level}/")], text


@given(shapes, st.lists(st.tuples(st.booleans(), shapes), max_size=3))
def test_the_last_pattern_that_pathspec_matches_decides(first, rest):
    rules = [(True, first), *rest]
    expected = set()
    for include, text in rules:
        matched = set(filter(GitIgnoreSpecPattern(text).match_file, PATHS))
        expected = expected | matched if include else expected - matched
    assert select([text if include else f"!{text}" for include, text in rules]) == sorted(expected)


@pytest.mark.parametrize(
    ("texts", "level", "inside", "outside"),
    [
        (["src/**", "!src/gen/**"], ".", "src/a.py", "src/gen/a.py"),
        (["!docs/"], "web", "web/a.py", "web/docs/a.md"),
        (["!docs/"], "web", "web/a.py", "api/a.py"),
        (["./src"], ".", "src/a.py", "lib/src/a.py"),
        (["."], "web", "web/a.py", "website/a.py"),
        (["*.py"], "web", "web/deep/a.py", "a.py"),
        (["//lib/*.py"], "web", "lib/a.py", "web/lib/a.py"),
        (["//", "!//web"], "web", "lib/a.py", "web/a.py"),
        (["a?c"], "[w].b", "[w].b/abc", "w.b/abc"),
        ([r"app/\[user-id]/**"], ".", "app/[user-id]/page.js", "app/u/page.js"),
        (["src/*.py"], ".", "src/a\nb.py", "src/a.py\n"),
        (["#notes"], ".", "#notes", "notes"),
    ],
)
def test_what_a_scope_takes_in(texts, level, inside, outside):
    assert select(texts, [inside, outside], level) == [inside]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("../lib/**", "start with //"),
        (r"src\lib", "separate folders with /"),
        ("*.{js,ts}", "one pattern for each"),
        ("src/**, tests/**", "write them as a list"),
        ("src\ntests", "write them as a list"),
        ("[[:alpha:]]*", "a range such as"),
        ("app/[user-id]/**", "a literal [ is written"),
        ("src/[", "not a pattern that can match"),
        ("!", "not a pattern that can match"),
    ],
)
def test_a_pattern_that_would_quietly_match_nothing_is_refused(text, advice):
    with pytest.raises(ValueError) as raised:
        patterns.compile_all([text], ".")
    assert advice in str(raised.value)


@given(st.text("ab/*?[]!^-\\ .&|~", min_size=1, max_size=8))
def test_whatever_is_accepted_can_be_matched(text):
    try:
        compiled = patterns.compile_all([text], ".")
    except ValueError as error:
        assert text in str(error)
    else:
        assert set(patterns.select(compiled, PATHS)) <= set(PATHS)
