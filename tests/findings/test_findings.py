"""The rules of reading and comparing, on output written for each rule."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_findings_recorded import RECORDED as RECORDINGS

from ontoref_hooks.findings import lies_in, new_findings, read
from ontoref_hooks.findings.page import MAX_TEXT, excerpt

OLD = "a.py:1:1: F401 `os` imported but unused\n"
RUNS = [runs for name, runs in sorted(RECORDINGS.items()) if name != "cases"] + list(RECORDINGS["cases"].values())
RECORDED = [runs["before"]["output"] for runs in RUNS]


def found(output):
    return [(finding.path, finding.message) for finding in read(output, "/repo").findings]


def new(before, after, command="", **moves):
    earlier = read(before, "/repo")
    now = read(after, "/repo", command)
    return [finding.text for finding in new_findings(earlier.keys, earlier.complete, now, **moves)]


def summary(*tests):
    return "=== short test summary info ===\n" + "".join(f"FAILED {test}\n" for test in tests)


@pytest.mark.parametrize(
    "line",
    [
        "12:30:45 started",
        "[12:30:45] started",
        "2026-01-02T12:30:45: started",
        "2026/01/02 12:30:45 main.go:12: started",
        "http://localhost:8080: refused",
        "localhost:8080: refused",
        "db.example.com:5432: refused",
        "127.0.0.1:5432: refused",
        "1: first step",
        "12:5  Warning: unused",
        "    at run (src/a.js:1:2)",
        "lib/a.rb:5:in `run'",
        "test/a.c:5:test_sum:PASS",
        "a.py:3: DeprecationWarning: old",
        "a.py:3: INFO started",
        "a.py:3: note: see here",
        "a.c:3:1: warning: unused",
        "a.cc:3:1:   required from here",
        "  /repo/a.py:3:1 - warning: unused",
        "a.py:1:0: R0801: Similar lines in 2 files",
        "/tmp/x8f2/a.py:1:1: F401 unused",
        "warning: unused\n --> src/a.rs:1:1",
        "[warn] Code style issues found in 2 files. Run Prettier with --write to fix.",
        "src/a.py",
        "not ok 1 - later # TODO",
        "7:b\n3:a",
    ],
)
def test_what_only_looks_like_a_finding_is_none(line):
    assert found(line) == []


@pytest.mark.parametrize(
    ("printed", "path"),
    [
        ("./src/a.py", "src/a.py"),
        ("/repo/src/a.py", "src/a.py"),
        ("/repository/a.py", "/repository/a.py"),
        ("my docs/línea 2.md", "my docs/línea 2.md"),
        ("app/(auth)/[id].tsx", "app/(auth)/[id].tsx"),
        ("bin/run", "bin/run"),
        ("Makefile", "Makefile"),
    ],
)
def test_a_path_is_kept_as_printed_but_relative(printed, path):
    assert found(f"{printed}:3:BROKEN") == [(path, "BROKEN")]


@pytest.mark.parametrize(
    ("printed", "path", "expected"),
    [
        ("src/a.py", "src/a.py", True),
        ("src/a.py", "web/src/a.py", True),
        ("../lib/a.py", "lib/a.py", True),
        ("a.py", "src/data.py", False),
        ("web/src/a.py", "src/a.py", False),
        ("/src/a.py", "src/a.py", False),
        ("", "a.py", False),
    ],
)
def test_lies_in(printed, path, expected):
    assert lies_in(printed, path) is expected


@pytest.mark.parametrize(
    ("one", "two"),
    [
        ("already defined on line 7", "already defined on line 90"),
        ("took 1.5s", "took 20ms"),
        ("object at 0x7f12ab", "object at 0x55cdef"),
        ("cannot read /tmp/abc/x", "cannot read /tmp/xyz/x"),
        ('no attribute "x"', 'no attribute "x"; maybe "xs"?'),
    ],
)
def test_what_varies_in_a_message_is_not_its_identity(one, two):
    assert new(f"a.py:1: error: {one}  [misc]", f"a.py:9: error: {two}  [misc]") == []


def test_a_code_is_part_of_the_identity():
    assert new("a.py:1:1: E301 blank lines", "a.py:1:1: E302 blank lines")


def test_of_equal_findings_the_last_is_told():
    assert new("a.py:1:BROKEN", "a.py:1:BROKEN\na.py:5:BROKEN") == ["a.py:5:BROKEN"]


def test_editing_a_matched_line_is_harmless_but_another_match_is_not():
    before = "a.py:1:BROKEN\nb.py:1:x = BROKEN\n"
    assert new(before, "a.py:1:BROKEN\nb.py:1:    y = BROKEN") == []
    assert new(before, "a.py:1:BROKEN\nc.py:1:x = BROKEN") == ["c.py:1:x = BROKEN"]


def test_an_unlike_match_in_the_place_of_a_fixed_one_is_new():
    before, search = "a.py:1:x = 1  # BROKEN", "! grep -rn BROKEN ."
    assert new(before, "a.py:7:print(BROKEN, it, too)", search) == ["a.py:7:print(BROKEN, it, too)"]
    assert new(before, "a.py:7:y = 1  # BROKEN", search) == []


@pytest.mark.parametrize(
    ("one", "two", "is_new"),
    [
        ("1-2", "3-4", True),
        ("empty", "full", True),
        ("row0", "row1", False),
        ("2026-01-02 09:30:45.123", "2026-01-03 10:00:01.5", False),
        ("1767225600", "1767225693", False),
        ("0b1e5f3a-9c1d-4e0f-8a7b-1c2d3e4f5a6b", "f47ac10b-58cc-4372-a567-0e02b2c3d479", False),
        ("<Shop at 0x7f12ab>", "<Shop at 0x55cdef>", False),
    ],
)
def test_a_parameter_is_part_of_a_pytest_id_unless_it_is_made_up_for_each_run(one, two, is_new):
    assert bool(new(summary(f"t.py::a[{one}]"), summary(f"t.py::a[{two}]"))) is is_new


@pytest.mark.parametrize(
    ("command", "is_new"),
    [
        ("ruff check .", True),
        ("cd src && ../.venv/bin/ruff check {files}", True),
        ("uv run ruff check .", True),
        ("ruff check a.py && ruff check b.py", False),
        ("make lint", False),
        ("npm run lint", False),
        ("./lint.sh", False),
        ("python tools/lint.py", False),
        ("tsc --build", False),
        ("lint --fail-fast", False),
    ],
)
def test_a_finding_that_follows_the_last_old_one_is_new_if_one_pass_would_have_shown_it(command, is_new):
    assert bool(new(OLD, "b.py:1:1: F821 Undefined name `x`", command)) is is_new


def test_a_conftest_that_no_longer_loads_is_new_in_a_failing_suite():
    broken = "ImportError while loading conftest '/repo/tests/conftest.py'.\nE   NameError: name 'x' is not defined\n"
    assert new(summary("tests/t.py::a"), broken) == [broken.strip()]
    assert new(broken, summary("tests/t.py::a")) == []


def test_a_move_excuses_only_as_many_findings_as_there_were():
    moves = {"deleted": ["web/b.py"], "added": ["web/c.py"]}
    before, moved = OLD + OLD.replace("a.py", "b.py"), OLD + OLD.replace("a.py", "c.py")
    assert new(before, moved, **moves) == []
    assert len(new(before, moved)) == 1
    assert len(new(before, moved + OLD.replace("a.py:1", "c.py:2"), **moves)) == 1


def test_a_message_may_name_the_module_that_moved():
    error = 'b.py:1: error: Module "{}" has no attribute "x"  [attr-defined]'
    before, after = error.format("pkg.old"), error.format("pkg.sub.new")
    assert new(before, after, deleted=["pkg/old.py"], added=["pkg/sub/new.py"]) == []
    assert new(before, after)


def test_nothing_is_new_after_an_earlier_run_that_was_unread_or_stopped():
    assert new("something failed", OLD) == []
    stop = "!!! stopping after 2 failures !!!"
    assert new(summary("t.py::a") + stop, summary("t.py::a", "t.py::b") + stop) == []
    assert new(summary("t.py::a"), summary("t.py::a", "t.py::b")) == ["FAILED t.py::b"]


def test_ruffs_grouped_format_is_read():
    output = (
        "a.py:\n   1:8  F401 [*] `os` imported but unused\n  13:12 undefined-name: Undefined name `x`\n\n"
        "my notes.ipynb:\n  cell 2:1:8 F401 [*] `re` imported but unused\n\n"
        "b.py:\n  1:8 invalid-syntax: Expected `)`, found newline\n\nFound 4 errors.\n"
    )
    assert found(output) == [
        ("a.py", "F401 `os` imported but unused"),
        ("a.py", "undefined-name: Undefined name `x`"),
        ("my notes.ipynb", "F401 `re` imported but unused"),
        ("b.py", "invalid-syntax: Expected `)`, found newline"),
    ]
    assert not read(output, "/repo").complete


@pytest.mark.parametrize(
    ("before", "after", "source", "changed", "is_new"),
    [
        ("test_sum", "test_total", "def test_total(): ...", ["t.py"], False),
        ("test_sum", "test_sum_again", "def test_sum_again(): ...", ["t.py"], False),
        ("TestA::test_sum", "TestB::test_sum", "class TestB:\n def test_sum(): ...", ["t.py"], False),
        ("test_sum[empty]", "test_sum[none]", "def test_sum(x): ...", ["t.py"], False),
        ("test_sum[empty]", "test_sum[none]", "def test_sum(x): ...", ["app.py"], True),
        ("test_sum", "test_total", "def test_sum(): ...\ndef test_total(): ...", ["t.py"], True),
        ("test_sum[a]", "test_total[a]", "def test_sum(x): ...\ndef test_total(x): ...", ["t.py"], True),
    ],
)
def test_a_renamed_test_is_not_new_but_one_that_fails_in_place_of_a_fixed_one_is(
    tmp_path, before, after, source, changed, is_new
):
    (tmp_path / "t.py").write_text(source)
    earlier = read(summary(f"t.py::{before}"), str(tmp_path))
    now = read(summary(f"t.py::{after}"), str(tmp_path), "pytest")
    assert bool(new_findings(earlier.keys, earlier.complete, now, own=changed)) is is_new


def test_a_rename_excuses_only_one_failed_test(tmp_path):
    (tmp_path / "t.js").write_text("test('adds up', f)\ntest('rounds', g)")
    earlier = read("FAIL t.js\n  ● sums\n", str(tmp_path))
    now = read("FAIL t.js\n  ● adds up\n  ● rounds\n", str(tmp_path), "jest")
    assert [finding.message for finding in new_findings(earlier.keys, True, now, own=["t.js"])] == ["rounds"]


@pytest.mark.parametrize(("source", "is_new"), [("fn total() {}", False), ("fn price() {}", True)])
def test_a_rust_test_is_renamed_only_in_the_file_that_defines_it(tmp_path, source, is_new):
    output = (
        "running 2 tests\nfailures:\n---- {0} stdout ----\nthread '{0}' panicked at lib.rs:1:1:\n"
        "failures:\n    {0}\ntest result: FAILED.\nerror: 1 target failed\n"
    )
    (tmp_path / "lib.rs").write_text(source)
    earlier = read(output.format("sum"), str(tmp_path))
    now = read(output.format("total"), str(tmp_path), "cargo test --no-fail-fast")
    assert bool(new_findings(earlier.keys, earlier.complete, now, own=["lib.rs"])) is is_new


def test_a_quoted_name_is_no_syntax_error():
    assert read("a.py:1:1: N802 Function name `syntaxError` should be lowercase", "/repo").complete
    assert not read("a.py:1:1: E999 SyntaxError: invalid syntax", "/repo").complete


def test_a_compiler_is_compared_only_if_it_got_equally_far():
    a, b, stop = "a.c:1:1: error: bad\n", "b.c:1:1: error: bad\n", "make: *** [Makefile:2: {}.o] Error 1\n"
    assert new(a, a + b) == [b.strip()]
    assert new(a + stop.format("a"), a + b + stop.format("a") + stop.format("b")) == []
    syntax = "a.c:1:1: error: expected ';' before 'int'\n"
    assert new(syntax, syntax + b) == []


def test_what_a_test_prints_is_no_finding():
    output = "job.py:3: started\n=== FAILURES ===\n___ test_a ___\na.py:1:1: F401 x\n" + summary("t.py::test_a - no")
    assert found(output) == [("t.py", "test_a")]


def test_a_long_text_keeps_both_ends():
    output = "=== FAILURES ===\n___ test_a ___\n" + f"{'x' * 99}\n" * 999 + "E  cause\n" + summary("t.py::test_a")
    (finding,) = read(output, "/repo").findings
    assert len(finding.text) <= 1500 and "test_a" in finding.text and finding.text.endswith("E  cause")


def test_a_huge_line_gives_a_small_finding():
    (finding,) = read("a.py:1:1: E501 " + "1 a(" * 2_500_000, "/repo").findings
    assert len(finding.message) <= 400 and len(finding.text) <= 1500


def test_many_findings_are_compared_at_once():
    count = 5000
    before = "".join(f"old/f{n}.py:1:BROKEN\n" for n in range(count))
    moves = {"deleted": [f"old/f{n}.py" for n in range(count)], "added": [f"new/f{n}.py" for n in range(count)]}
    assert new(before, before.replace("old/", "new/") + "a.py:1:BROKEN", **moves) == ["a.py:1:BROKEN"]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.tuples(st.sampled_from(RECORDED), st.slices(60), st.text(max_size=8)), max_size=4))
def test_any_jumble_of_output_is_read_and_is_not_new_against_itself(pieces):
    output = "\n".join("\n".join(lines[part]) + noise for lines, part, noise in pieces)
    assert all(len(finding.text) <= 1500 for finding in read(output, "/repo").findings)
    assert new(output, output) == []


@pytest.mark.parametrize("wrapped", ["bad\ncall  [misc]", "bad call\n[misc]", "bad call\n [misc]"])
def test_a_message_is_the_same_wherever_it_is_wrapped(wrapped):
    assert found(f"a.py:1: error: {wrapped}\n    f()\n    ^~~") == [("a.py", "error: bad call [misc]")]


@given(st.lists(st.integers(1, 2000), min_size=1, max_size=120))
def test_an_excerpt_keeps_the_start_of_each_line_that_it_shows_and_shows_the_first_and_the_last(lengths):
    text = excerpt([f"<{number}>" + "x" * length for number, length in enumerate(lengths)])
    lines = text.split("\n")
    assert len(text) <= MAX_TEXT and all(line.startswith(("<", "...")) for line in lines)
    assert lines[0].startswith("<0>") and lines[-1].startswith(f"<{len(lengths) - 1}>")
