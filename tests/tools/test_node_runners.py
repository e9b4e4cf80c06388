"""vitest and jest, each in its oldest and its newest known version. tests/tools/prepare.sh installs them."""

import json
import re

import pytest
from tool_projects import Project, failures, install, statuses

ODD = 'adds $(touch x) "1" (a+b)'
TOTAL = f"test/total.test.js::total > {ODD}"
LABEL = "test/label.test.js::labels"
SOURCES = {
    "src/rate.js": ([], "const rate = 2;", "rate"),
    "src/total.js": (["./rate"], "const total = (n) => n * rate;", "total"),
    "src/label.js": ([], "const label = (name) => name.toUpperCase();", "label"),
    "test/total.test.js": (
        ["../src/total"],
        f"describe('total', () => {{ test('{ODD}', () => expect(total(2)).toBe(4)); test('other', () => {{}}); }});",
        "",
    ),
    "test/label.test.js": (["../src/label"], "test('labels', () => expect(label('a')).toBe('A'));", ""),
    "test/excluded.test.js": (["../src/total"], "test('excluded', () => expect(total(1)).toBe(0));", ""),
}
VITEST_CONFIG = """export default { test: {
  globals: true, maxWorkers: 1, minWorkers: 1, exclude: ["**/excluded.*", "**/node_modules/**"],
  reporters: ["default", ["json", { outputFile: "../theirs.json" }]],
  coverage: { include: ["src/**"], reporter: "text", reportsDirectory: "../coverage", thresholds: { lines: 100 } },
} };"""
JEST_CONFIG = {
    "maxWorkers": 1,
    "testPathIgnorePatterns": ["excluded"],
    "reporters": ["default", ["<rootDir>/reporter.cjs", {"file": "../theirs.json"}]],
    "coverageReporters": ["text"],
    "collectCoverageFrom": ["src/**"],
    "coverageThreshold": {"global": {"lines": 100}},
}
JEST_REPORTER = "module.exports = class { constructor(_, { file }) { require('fs').writeFileSync(file, '{}'); } };"

every_version = pytest.mark.parametrize("shop", ["vitest-3", "vitest-5", "jest-29", "jest-30"], indirect=True)
newest = pytest.mark.parametrize("shop", ["vitest-5", "jest-30"], indirect=True)


def module(runner, imports, body, export):
    names = {path: path.rpartition("/")[2] for path in imports}
    if runner == "vitest":
        lines = [f"import {{ {name} }} from '{path}';" for path, name in names.items()]
        return "\n".join([*lines, body, f"export {{ {export} }};"])
    lines = [f"const {{ {name} }} = require('{path}');" for path, name in names.items()]
    return "\n".join([*lines, body, f"module.exports = {{ {export} }};"])


@pytest.fixture
def shop(request, tmp_path):
    runner = request.param.partition("-")[0]
    files = {path: module(runner, *parts) for path, parts in SOURCES.items()}
    manifest = {"scripts": {"test": f"NODE_OPTIONS=--no-warnings {runner} --coverage"}}
    if runner == "vitest":
        files["vitest.config.mjs"] = VITEST_CONFIG
    else:
        files["reporter.cjs"] = JEST_REPORTER
        manifest["jest"] = JEST_CONFIG | {"cacheDirectory": str(tmp_path / "cache")}
    project = Project(tmp_path, runner, "npm test", files | {"package.json": json.dumps(manifest)})
    install(request.param, project.root)
    return project


@every_version
def test_a_bug_is_found_through_imports_and_proved(shop):
    shop.replace("src/rate.js", "2", "3")
    shop.edit("test/new.test.js", "test('new', () => expect({ a: 1 }).toMatchSnapshot());")
    shop.replace("test/total.test.js", "test('other'", "test('added', () => expect(1).toBe(2)); test('other'")
    added, tree = "test/total.test.js::total > added", shop.files()

    found = shop.search()
    assert statuses(found) == {
        TOTAL: "failed",
        added: "failed",
        "test/total.test.js::total > other": "passed",
        "test/new.test.js::new": "skipped",
    }
    assert "6" in failures(found)[TOTAL] and not found.left

    proof = shop.prove(TOTAL, added, "test/new.test.js::new")
    assert statuses(proof) == {TOTAL: "passed"} and not proof.left and proof.undone == set(shop.edits)
    assert statuses(shop.repeat(TOTAL)) == {TOTAL: "failed"}
    assert shop.files() == tree


@every_version
def test_a_whole_run_keeps_the_projects_reporters_and_its_status(shop):
    shop.write("src/unused.js", module(shop.select, [], "const unused = () => 1;", "unused"))
    report = shop.whole()
    assert [*statuses(report).values()] == ["passed"] * 3 and not report.left
    assert shop.ended.status == 1 and "threshold" in shop.ended.output
    assert (shop.outside / "theirs.json").exists()


@every_version
def test_a_deleted_module_fails_its_importers_and_is_served_again(shop):
    shop.run = f"npx {shop.select}"
    shop.edit("src/rate.js", None)
    assert [*failures(shop.search())] == ["test/total.test.js"]
    assert [*statuses(shop.prove("test/total.test.js")).values()] == ["passed"] * 2


@newest
def test_data_reaches_every_file_in_order_until_one_fails(shop):
    shop.write("Makefile", f"check:\n\tnode_modules/.bin/{shop.select}\n")
    shop.write("test/data.test.js", "test('data', () => expect(1).toBe(2));")
    shop.run = "make check"
    shop.edit("rates.csv", "1,2\n")
    report = shop.search(["test/label.test.js", "test/data.test.js", "test/total.test.js"], most_failures=1)
    assert [*statuses(report).items()] == [(LABEL, "passed"), ("test/data.test.js::data", "failed")]
    assert report.left == ("test/total.test.js",)


@every_version
def test_a_cut_run_tells_what_ran(shop):
    shop.cut_when = shop.outside / "hanging"
    hang = f"process.getBuiltinModule('child_process').execSync('touch {shop.cut_when}; sleep 60');"
    shop.write("test/hang.test.js", f"test('hangs', () => {{ {hang} }});")
    report = shop.search(["test/label.test.js", "test/hang.test.js"])
    assert statuses(report) == {LABEL: "passed"} and report.left == ("test/hang.test.js",)


@newest
def test_the_pasted_command_runs_just_the_failed_test(shop):
    shop.replace("src/rate.js", "2", "3")
    shop.root, shop.run = shop.outside, f"cd 'my project' && {shop.run}"
    status, output = shop.paste(f"my project/{TOTAL}")
    assert status == 1 and "1 failed" in output and "1 skipped" in output


@newest
def test_a_run_that_tells_nothing_is_a_problem(shop):
    shop.replace("src/rate.js", "2", "3")
    shop.run = f"node_modules/.bin/{shop.select} no-such-file"
    assert "found no test file" in shop.search().problem
    shop.run = f"node_modules/.bin/{shop.select} --config no-such-config.js"
    report = shop.search()
    assert report.attached and re.search("crashed: .*no-such-config", report.problem)
    shop.run = "node --version"
    report = shop.search()
    assert not report.attached and "started no" in report.problem and "test/total.test.js" in report.left


def test_an_unknown_version_runs_as_it_is(tmp_path):
    files = {"node_modules/vitest/package.json": '{"version": "9.0.0"}', "a.test.js": ""}
    files["node_modules/vitest/vitest.mjs"] = "console.log('its own run');"
    project = Project(tmp_path, "vitest", "node node_modules/vitest/vitest.mjs", files)
    assert "vitest 9.0.0 is unknown" in project.whole().problem
    assert project.ended.output == "its own run\n"
