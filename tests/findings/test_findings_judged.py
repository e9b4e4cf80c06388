"""From a run's output and the files on disk to a judgement: old code, unknown tools, and the environment."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from ontoref_hooks.engine.proving import judge as judging
from ontoref_hooks.engine.proving.judge import JudgeInputs
from ontoref_hooks.engine.running import results
from ontoref_hooks.findings import read
from ontoref_hooks.state.records.results import Blame, Outcome, Result

PASSED = Result(outcome=Outcome.PASSED)
CODES = {Blame.NEW: "regression", Blame.OUTAGE: "cannot-run", Blame.FOREIGN: "foreign", Blame.OLD: "inherited"}


def judge(earlier, reading, inputs):
    """Return the notice code for the most serious blame, and the failures that are new."""
    failures = judging.blame(failed(reading), earlier, inputs)
    code = next(code for blame, code in CODES.items() if any(failure.blame is blame for failure in failures))
    return SimpleNamespace(code=code, new=[failure for failure in failures if failure.blame is Blame.NEW])


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def failed(reading):
    return Result(outcome=Outcome.FAILED, reading=reading)


def lint(root, files):
    """Write the files, and read a linter's complaint about each line that ends in `!`. The `!` is not written."""
    write(root, {name: text.replace("!", "") for name, text in files.items()})
    lines = [(name, number, line) for name, text in files.items() for number, line in enumerate(text.split("\n"), 1)]
    output = "".join(f"{name}:{at}:1: E101 bad\n" for name, at, line in lines if line.endswith("!"))
    return read(output, str(root), "lint")


LOAD = "def load(path)\n  try\n    open(path)\n  except!\n    pass\n"
PAY = "def pay(sum)\n  try\n    send(sum)\n  except!\n    pass\n"
SHIP = "def ship(box)\n  label(box)\n  post(box)\n"
FIXED = LOAD.replace("except!", "except OSError")
FILLER = "".join(f"    step_{n}()\n" for n in range(9))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LOAD + SHIP, SHIP + LOAD),
        (LOAD + SHIP, LOAD.replace("load", "fetch").replace("path", "file") + SHIP),
        (LOAD + SHIP, LOAD.replace("  except!\n", f"{FILLER}  except :!\n{FILLER}") + SHIP),
        (LOAD + SHIP, LOAD.replace("  ", "\t\t") + SHIP),
        (
            SHIP + "x = total(a, b)!\n" + FIXED,
            SHIP + "x = helper(a)\n" + FIXED + "def helper(a)\n return total(a, b)!",
        ),
        ("use a\nuse z!\nuse c\nuse b\n" + FILLER, "use a\nuse b\nuse c\n" + FILLER + "use z!\n"),
        (SHIP + "the end!", SHIP + "the end\n" + FILLER + "another last line!"),
    ],
    ids=["reordered", "renamed", "grown", "indented", "extracted", "sorted", "the finding moved"],
)
def test_old_code_keeps_its_finding_within_a_file(tmp_path, before, after):
    earlier = failed(lint(tmp_path, {"a.py": before}))
    assert judge(earlier, lint(tmp_path, {"a.py": after}), JudgeInputs(own=["a.py"])).code == "inherited"


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        (LOAD, FIXED + PAY, 9),
        (LOAD, PAY + FIXED, 4),
        (LOAD, PAY + LOAD, 4),
        ("print(a)!\n" + SHIP + FILLER, SHIP + FILLER + "print(b)!\n", 13),
        (SHIP + "if a == None!\n" + FIXED, SHIP + "if a is None\n" + FIXED + "if b == None!\n", 10),
        ("def f()\n  return a == None!\n", "def f()\n  return a is None\n\ndef g()\n  go()\n  return b == None!\n", 6),
    ],
)
def test_the_same_message_about_other_code_is_new(tmp_path, before, after, line):
    earlier = failed(lint(tmp_path, {"a.py": before}))
    judgement = judge(earlier, lint(tmp_path, {"a.py": after}), JudgeInputs(own=["a.py"]))
    assert [int(found.message.split(":")[1]) for found in judgement.new] == [line]


@pytest.mark.parametrize(
    ("after", "code"),
    [
        ({"a.py": "", "b.py": SHIP + LOAD}, "inherited"),
        ({"a.py": LOAD, "b.py": SHIP + LOAD}, "regression"),
        ({"a.py": FIXED, "b.py": SHIP + PAY}, "regression"),
    ],
    ids=["moved", "copied", "other code"],
)
def test_old_code_keeps_its_finding_in_another_file(tmp_path, after, code):
    earlier = failed(lint(tmp_path, {"a.py": LOAD, "b.py": SHIP}))
    assert judge(earlier, lint(tmp_path, after), JudgeInputs(own=after)).code == code


def test_a_union_that_is_cut_short_elsewhere_is_the_same_finding(tmp_path):
    write(tmp_path, {"a.ts": "const x: Fruit = 1\n"})
    error = "a.ts(1,1): error TS2322: Type '1' is not assignable to type '{} | ... 9 more ... | {}'."
    before, now = (read(error.format(*members), str(tmp_path)) for members in (('"a"', '"z"'), ('"k"', '"y"')))
    assert judge(failed(before), now, JudgeInputs(own=["b.ts"])).code == "inherited"


def judge_unknown_tool(root, before, after):
    write(root, dict.fromkeys(["old.js", "new.js", "other.js"], "one()\ntwo()\nthree()\n"))
    return judge(failed(read(before, str(root))), read(after, str(root)), JudgeInputs(own=["new.js"]))


OLD_FAILURES = pytest.mark.parametrize("old", ["FAIL the totals differ\n", "BAD at old.js:2\n", "nope\n"])


@OLD_FAILURES
@pytest.mark.parametrize(
    "line",
    [
        "BAD at new.js:3",
        "new.js:3: tabs are not allowed",
        "[E] ./new.js(3,1) no good",
        'File "new.js", line 3: no good',
        "no good on line 3 of new.js",
        "PASS old.js\nboom new.js#L3",
        "error: unused, see the note (new.js:3)",
    ],
)
def test_a_new_line_that_points_into_the_turns_file_blocks(tmp_path, old, line):
    (found,) = judge_unknown_tool(tmp_path, old, f"{line}\n{old}").new
    assert "new.js" in found.message and old.strip() not in found.message


@OLD_FAILURES
@pytest.mark.parametrize(
    "line",
    [
        "PASS new.js",
        "checked new.js in 3 ms",
        "ok new.js:3",
        "new.js:3: ok",
        "  ✓ adds up (new.js:3)",
        "WARN new.js:3 too long",
        "new.js:3:1 warning too long",
        "(node) DeprecationWarning: old\n    at fail (new.js:3:1)",
        "Warnings:\nnew.js:3 too long",
        "BAD at other.js:3",
        "BAD at gone/new.js:3",
    ],
)
def test_any_other_new_line_does_not_block(tmp_path, old, line):
    assert judge_unknown_tool(tmp_path, old, f"{line}\n{old}").code == "inherited"


@OLD_FAILURES
def test_a_line_that_a_fix_may_have_uncovered_does_not_block(tmp_path, old):
    assert judge_unknown_tool(tmp_path, old, "BAD at new.js:3\n").code == "inherited"


@pytest.mark.parametrize(
    "trace", ["boom\n{}    at test (old.js:2:1)\n", 'Traceback\n  File "old.js", line 2\n    two()\n{}Error: boom\n']
)
def test_a_new_frame_in_an_old_trace_does_not_block(tmp_path, trace):
    frame = '  File "new.js", line 1\n    one()\n' if "File" in trace else "    at helper (new.js:1:1)\n"
    assert judge_unknown_tool(tmp_path, trace.format(""), trace.format(frame)).code == "inherited"


def test_an_unknown_tools_error_counts_beside_a_known_tools(tmp_path):
    known = "old.js:1:1: E101 bad\n"
    assert judge_unknown_tool(tmp_path, known, f"{known}ERROR at new.js:3\n").code == "regression"
    assert judge_unknown_tool(tmp_path, known, f"{known}Included from new.js:3\n").code == "inherited"


@pytest.mark.parametrize(
    "prefix",
    ["@shop/web:lint: ", "apps/web lint: ", ". lint:js: ", "web: ", "[0] ", "[web]: ", "web-1  | ", "a:b: [c] "],
)
def test_a_task_runners_prefix_is_no_part_of_a_finding(tmp_path, prefix):
    printed = [f"{prefix}a.js", "[other] busy", f"{prefix}  1:1  error  bad  rule", "[other] done"]
    assert [(found.path, found.message) for found in read("\n".join(printed), "/r").findings] == [("a.js", "bad rule")]


def test_a_task_that_the_runner_had_ended_before_it_printed_is_not_new(tmp_path):
    api, web = (f"{name}:check: > tsc\n{name}:check: {name}.ts(1,1): error TS2304: no\n" for name in ("api", "web"))
    end = " ERROR  run failed: command  exited (2)\n"
    earlier, now = failed(read(api + end, "/r")), read(api + web + end, "/r")
    assert judge(earlier, now, JudgeInputs(own=["web.ts"])).code == "inherited"
    assert judge(earlier, now, JudgeInputs(own=["web.ts"], added=["web.ts"])).code == "regression"


@pytest.mark.parametrize(
    ("command", "rest", "fails"),
    [
        ("lint", "", True),
        ("make lint", "0 errors, 1 warning\nmake: *** [Makefile:2: lint] Error 1", True),
        ("lint --max-warnings 0", "b.py:1:1: E101 bad", True),
        ("lint", "b.py:1:1: E101 bad", False),
        ("lint", "fatal: cannot link", False),
        ("make lint", "", False),
        ("lint && test -f built", "0 errors, 1 warning", False),
    ],
)
def test_a_warning_is_a_finding_only_where_it_fails_the_check(command, rest, fails):
    findings = read(f"a.py:1:1: warning: unused\n{rest}", "/r", command).findings
    assert any(found.path == "a.py" for found in findings) is fails


def test_warnings_that_fail_one_task_do_not_count_in_another():
    api, web = (f"{name}: {name}.js\n{name}:   1:1  warning  odd  rule\n" for name in ("api", "web"))
    failing = f"{api}api: ESLint found too many warnings\n"
    assert (
        judge(failed(read(failing, "/r")), read(failing + web, "/r"), JudgeInputs(own=["web.js"])).code == "inherited"
    )


@pytest.mark.parametrize("cause", ["a.py:1:1: E1 the cause", "FAILED: the cause"])
def test_a_block_shows_the_cause_and_not_the_log(cause):
    log = "".join(f"test_error_{n} passed\ncompiling part {n}\n" for n in range(100))
    now = failed(read(f"{log}{cause}\n{log}", "/r"))
    shown = judging.evidence(now, judging.blame(now, PASSED, JudgeInputs()))
    assert shown.startswith(cause) and len(shown) < 100


def test_what_lies_in_a_nested_worktree_is_not_this_ones(project):
    project.sh("git worktree add -q trees/side")
    ours, theirs = "app.py:1:1: E101 bad\n", "../trees/side/src/app.py:1:1: E101 bad\n"

    def judged(earlier, output):
        judgement = judge(earlier, read(output, str(project.root), folder="src"), JudgeInputs(own=["src/app.py"]))
        return judgement.code, [found.id for found in judgement.new]

    assert judged(PASSED, theirs) == ("foreign", [])
    assert judged(PASSED, f"error: duplicate module, also at {project.root}/trees/side/a.py") == ("foreign", [])
    assert judged(PASSED, ours + theirs) == ("regression", ["app.py"])
    assert judged(failed(read(theirs, str(project.root))), ours + theirs) == ("regression", ["app.py"])


def run_failing(command, cwd):
    done = subprocess.run(command, shell=True, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode
    return [done.returncode], read(done.stdout, str(cwd), command)


BINDS_TWICE = "import socket\nheld = socket.create_server(('127.0.0.1', 0))\nsocket.create_server(held.getsockname())\n"


@pytest.mark.parametrize(
    ("command", "cannot_run"),
    [
        ("make tool", True),
        ("make shell", True),
        ("make module", True),
        ("sh script.sh", True),
        ("echo a | xargs absent || exit 1", True),
        (f"{sys.executable} -c 'import subprocess; subprocess.run(\"absent\")'", True),
        ("echo \"  error: 'listen EADDRINUSE'\"; false", True),
        ("echo 'OSError: [Errno 98] Add...'; false", True),
        (f"{sys.executable} twice.py", True),
        (f"{sys.executable} -m absent.tool", True),
        ("echo 'Error: parallel golangci-lint is running'; false", True),
        ("echo 'could not acquire the lock on .cache'; false", True),
        (f"{sys.executable} -c 'import absent'", False),
        ("make failing", False),
        ("echo '    # the port is in use by then'; false", False),
        ("echo 'ok - survives connection refused'; false", False),
        ("echo 'expected \"address already in use\"'; false", False),
        ("sh script.sh; echo 'a.py:1:1: E101 bad'; false", False),
    ],
    ids=range(18),
)
def test_a_run_that_lacked_something_is_told_from_a_real_failure(tmp_path, command, cannot_run):
    targets = {"tool": "absent", "shell": "cd . && absent", "module": f"{sys.executable} -m absent", "failing": "false"}
    makefile = "".join(f"{target}:\n\t{recipe}\n" for target, recipe in targets.items())
    write(tmp_path, {"Makefile": makefile, "script.sh": "absent || exit 1\n", "twice.py": BINDS_TWICE})
    assert bool(results.find_obstacle(*run_failing(command, tmp_path))) is cannot_run


def test_a_test_that_fails_for_a_held_port_is_not_new():
    held, old, new = "t.py::port - OSError: Address already in use", "t.py::old - no", "t.py::new - no"

    def run(*tests):
        return read("=== short test summary info ===\n" + "".join(f"FAILED {test}\n" for test in tests), "/r")

    assert judge(PASSED, run(held), JudgeInputs()).code == "cannot-run"
    assert judge(failed(run(old)), run(old, held), JudgeInputs()).code == "cannot-run"
    for earlier in (PASSED, failed(run(held))):
        (found,) = judge(earlier, run(held, new), JudgeInputs()).new
        assert "t.py::new" in found.message


@pytest.mark.parametrize(
    ("command", "output", "nothing"),
    [
        ("pytest {files}", "no tests run_failing in 0.01s", True),
        ("vitest run {files}", "No test files found, exiting with code 1", True),
        ("mocha {files}", 'Error: No test files found: "a.js"', True),
        ("eslint {files}", "a.js\n  0:0  warning  File ignored\n\n✖ 1 problem (0 errors, 1 warning)", True),
        ("pytest", "no tests run_failing in 0.01s", False),
        ("pytest {files} && lint", "no tests run_failing in 0.01s", False),
        ("suite {files}", "a.py: no tests found\nFAIL b.py", False),
        ("suite {files}", "", False),
        ("sh has_test.sh {files}", "ERROR: no test file found for a.py", False),
    ],
)
def test_files_with_nothing_to_check_are_no_failure(command, output, nothing):
    assert results.had_nothing_to_check(read(output, "/r", command)) is nothing
