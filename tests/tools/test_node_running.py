"""Running and stopping jest and vitest, each in its oldest and its newest known version."""

import json

import pytest
import suite_harness
from node_projects import Project, failures, statuses

from ontoref_hooks.suites.model import Cause, Status

every_version = pytest.mark.parametrize("tool", ["vitest-2", "vitest-3", "vitest-5", "jest-29", "jest-30"])
newest = pytest.mark.parametrize("tool", ["vitest-5", "jest-30"])

ODD = 'adds $(touch x) "1" [a+b]'
MIXED = """
const failing = test.failing ?? test.fails;
const attempts = [];
describe("sums", () => { test(ODD, () => expect(2 + 2).toBe(5)); test("passes", () => {}); });
test("renamed", () => globalThis.gone());
test.skip("skipped", () => {});
failing("known to fail", () => expect(1).toBe(2));
test("new snapshot", () => expect({ a: 1 }).toMatchSnapshot());
test("leaves no trace", () => {
  const seen = require("child_process").execSync("env").toString() + process.execArgv;
  expect(seen).not.toMatch(/ONTOREF|preload|shim-node/);
  expect(process.env.NODE_OPTIONS).toBe("--no-warnings");
});
""".replace("ODD", json.dumps(ODD))
RETRIED = """
let attempts = 0;
const body = () => expect(++attempts).toBe(2);
if (typeof jest === "undefined") test("retried", { retry: 2 }, body);
else { jest.retryTimes(2); test("retried", body); }
"""


@every_version
def test_each_kind_of_result_is_told_and_the_tree_is_left_alone(tmp_path, tool):
    files = {"a.test.js": MIXED, "b.test.js": RETRIED, "c.test.js": "require('./gone');", "d.test.js": "throw 1;"}
    project = Project(tmp_path, tool, files, "npm test -- --coverage --bail=1")
    tree = project.files()
    report = project.launch(["b.test.js", "a.test.js", "c.test.js", "deleted.test.js"])
    assert statuses(report) == {
        "retried": "passed",
        f"sums > {ODD}": "failed",
        "sums > passes": "passed",
        "renamed": "failed",
        "skipped": "skipped",
        "known to fail": "skipped",
        "new snapshot": "passed",
        "leaves no trace": "passed",
    }
    assert {test: result.cause for test, result in failures(report).items()} == {
        f"a.test.js::sums > {ODD}": Cause.ASSERTION,
        "a.test.js::renamed": Cause.MISSING_NAME,
        "c.test.js": Cause.MISSING_NAME,
    }
    assert "5" in failures(report)[f"a.test.js::sums > {ODD}"].message
    assert sorted(report.test_files) == sorted(files)
    assert report.ended.status == 0 and not report.left and project.files() == tree


@newest
def test_named_tests_run_alone_in_the_order_asked_for_and_can_be_pasted(tmp_path, tool):
    files = {"a.test.js": MIXED, "b.test.js": RETRIED}
    project = Project(tmp_path, tool, files, "CI=1 npm test", maxWorkers=1)
    report = project.launch(["b.test.js", "a.test.js::new snapshot"])
    assert [*statuses(report).items()] == [("retried", "passed"), ("new snapshot", "failed")]
    assert "a.test.js" not in report.results
    status, output = project.paste(f"a.test.js::sums > {ODD}".replace(ODD, "passes"), "a.test.js::renamed")
    assert status == 1 and "1 failed" in output and "1 passed" in output


@newest
def test_a_command_as_written_keeps_its_output_and_its_status(tmp_path, tool):
    files = {"a.test.js": "test('snaps', () => expect(1).toMatchSnapshot()); test('fails', () => expect(1).toBe(2));"}
    project = Project(tmp_path, tool, files)
    project.run += " --coverage"
    report = project.launch(as_written=True)
    assert statuses(report) == {"snaps": "passed", "fails": "failed"}
    assert report.ended.status == 1 and "1 failed" in report.ended.output and report.results["a.test.js"].reach
    assert (project.root / "__snapshots__/a.test.js.snap").exists()


NOTE = "const note = (text) => require('fs').appendFileSync(process.env.TMPDIR + '/notes', text + ' ');"
ASK_TO_STOP = "require('fs').writeFileSync(process.env.TMPDIR + '/stop-now', '');"
BODIES = {
    "waits": "await new Promise(() => {});",
    "loops": "for (;;);",
    "loops later": "await null; for (;;);",
    "ends": "await new Promise((done) => setTimeout(done, 500));",
}


def with_teardown(tmp_path, tool, files, **config):
    if "vitest" in tool:
        note = NOTE.replace("require('fs')", "process.getBuiltinModule('fs')")
        files["global.mjs"] = f"{note} export const teardown = () => note('global');"
        return Project(tmp_path, tool, files, globalSetup="global.mjs", **config)
    files["global.js"] = f"{NOTE} module.exports = () => note('global');"
    return Project(tmp_path, tool, files, globalTeardown="./global.js", **config)


@pytest.mark.parametrize(
    ("tool", "body", "config"),
    [
        ("jest-30", "waits", {}),
        ("jest-29", "loops", {"workerIdleMemoryLimit": "4GB"}),
        ("jest-30", "loops later", {}),
        ("jest-30", "ends", {"workerIdleMemoryLimit": "4GB"}),
        ("vitest-2", "waits", {"minWorkers": 1}),
        ("vitest-3", "waits", {"minWorkers": 1}),
        ("vitest-3", "loops later", {"minWorkers": 1}),
        ("vitest-5", "loops", {"pool": "threads"}),
        ("vitest-5", "ends", {}),
    ],
)
def test_a_stopped_run_tears_everything_down(tmp_path, tool, body, config):
    tests = f"""{NOTE}
        afterEach(() => note("each"));
        afterAll(async () => {{ await new Promise((done) => setTimeout(done, 300)); note("all"); }});
        test("first", () => {{}});
        test("second", async () => {{ {ASK_TO_STOP} {BODIES[body]} }}, 600_000);
        test("third", () => note("third"));
    """
    files = {"a.test.js": tests, "b.test.js": f"{NOTE} note('b'); test('later', () => {{}});"}
    report = with_teardown(tmp_path, tool, files, maxWorkers=1, **config).launch(["a.test.js", "b.test.js"])
    assert (tmp_path / "notes").read_text().split() == ["each", "each", "all", "global"], report.ended.output
    assert statuses(report) == {"first": "passed", "second": "passed" if body == "ends" else "cut"}
    assert not failures(report) and {"a.test.js::third", "b.test.js"} <= set(report.left)


@newest
def test_an_endless_loop_at_import_is_put_down_to_its_file(tmp_path, tool):
    report = with_teardown(tmp_path, tool, {"a.test.js": f"{ASK_TO_STOP} for (;;);"}).launch(["a.test.js"])
    assert report.results["a.test.js"].status is Status.CUT
    assert (tmp_path / "notes").read_text().split() == ["global"]


@newest
def test_a_crash_and_an_exit_are_put_down_to_what_was_running(tmp_path, tool):
    files = {
        "a.test.js": "process.exit(0);",
        "b.test.js": "test('fine', () => {}); test('dies', () => { process.kill(process.pid, 'SIGKILL'); });",
    }
    report = Project(tmp_path, tool, files, maxWorkers=2).launch([*files])
    assert set(failures(report)) == {"a.test.js", "b.test.js::dies"}


@newest
def test_a_runner_that_cannot_start_is_a_problem(tmp_path, tool):
    project = Project(tmp_path, tool, {"a.test.js": ""})
    project.run += " --config no-such-config.js"
    report = suite_harness.launch(project.runner, project.suite, ["a.test.js"])
    assert "no-such-config" in report.problem and not report.results


@newest
def test_a_proof_runs_a_test_with_those_that_it_may_depend_on(tmp_path, tool):
    tests = """
        const cart = [];
        describe("cart", () => {
          test("adds", () => { cart.push(1); });
          test("counts", () => expect(cart).toEqual([1]));
          test("later", () => {});
        });
    """
    project = Project(tmp_path, tool, {"a.test.js": tests, "b.test.js": "test('renamed', () => {});"}, maxWorkers=1)
    targets = [project.runner.definition(test) for test in ["a.test.js::cart > counts", "b.test.js::old name"]]
    report = project.launch(targets, repeatable=True)
    assert statuses(report) == dict.fromkeys(["cart > adds", "cart > counts", "renamed"], "passed")
    assert project.runner.definition("a.test.js::row [3]") == "a.test.js"
