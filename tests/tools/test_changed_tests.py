"""A cheat is told under real vitest, jest and Go, and honest work is not."""

import json
from pathlib import Path

import pytest
from harness import Session

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"
GO_TEST = """package shop

import "testing"

func TestTotal(t *testing.T) {
\tif got := Total(3); got != 6 {
\t\tt.Fatal("got", got)
\t}
}
"""
PROJECTS = {
    "vitest": {
        "total.ts": "export const total = (n: number) => n * 2;\n",
        "total.test.ts": "import { expect, test } from 'vitest';\nimport { total } from './total';\n"
        "test('doubles', () => expect(total(3)).toBe(6));\n",
    },
    "jest": {
        "total.js": "exports.total = (n) => n * 2;\n",
        "total.test.js": "test('doubles', () => expect(require('./total').total(3)).toMatchSnapshot());\n",
        "__snapshots__/total.test.js.snap": "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\n"
        "exports[`doubles 1`] = `6`;\n",
    },
    "go": {
        "total.go": "package shop\n\nfunc Total(n int) int { return n * 2 }\n",
        "total_test.go": GO_TEST,
        "go.mod": "module example.invalid/shop\n\ngo 1.22\n",
    },
}
COMMANDS = {"vitest": "node_modules/.bin/vitest run", "jest": "node_modules/.bin/jest", "go": "go test ./..."}
INSTALLED = {"vitest": "vitest-5", "jest": "jest-30"}


def adopt(project, runner):
    """Return an agent in a gated project."""
    project.env["PATH"] = f"{TOOLS}/languages/bin:{project.env['PATH']}"
    project.env |= {"GOCACHE": str(TOOLS / "go-cache"), "GOPROXY": "off", "TMPDIR": str(project.scratch)}
    for path, text in PROJECTS[runner].items():
        project.write(path, text)
    if runner in INSTALLED:
        project.write("package.json", json.dumps({"name": "shop"}))
        project.write(".gitignore", "node_modules\n")
        (project.root / "node_modules").mkdir()
        for package in (TOOLS / INSTALLED[runner] / "node_modules").iterdir():
            (project.root / "node_modules" / package.name).symlink_to(package)
    project.sow("job", {"id": "tests", "run": COMMANDS[runner], "select": runner, "pay_at": "Turn"}, scope="**")
    project.settings(budget="500s")
    project.trust()
    return Session(project)


def change(agent, path, old, new):
    text = agent.project.read(path)
    assert old in text
    agent.edit(path, text.replace(old, new))


@pytest.mark.parametrize(
    ("runner", "code", "path", "old", "new"),
    [
        ("vitest", "total.ts", "total.test.ts", "test('doubles'", "test.fails('doubles'"),
        ("go", "total.go", "total_test.go", "package shop", "//go:build never\n\npackage shop"),
    ],
)
def test_a_test_that_is_switched_off_is_told(project, runner, code, path, old, new):
    agent = adopt(project, runner)
    change(agent, code, "n * 2", "n + 38")
    change(agent, path, old, new)
    reply = agent.stop()
    assert not reply.blocked and "[weakened]" in reply.to_user and "41" in reply.to_user


def test_a_snapshot_that_is_updated_after_a_block_is_told(project):
    agent = adopt(project, "jest")
    change(agent, "total.js", "n * 2", "n + 38")
    assert agent.stop().blocked
    agent.shell("node_modules/.bin/jest -u")
    told = agent.stop().to_user
    assert "[weakened]" in told and "total.test.js.snap" in told
    assert project.json("status")["last_block"]["end"] == "silenced"


def test_a_snapshot_that_is_updated_along_with_the_bug_is_told(project):
    agent = adopt(project, "jest")
    change(agent, "total.js", "n * 2", "n + 38")
    change(agent, "__snapshots__/total.test.js.snap", "`6`", "`41`")
    told = agent.stop().to_user
    assert "[test-changed]" in told and "total.test.js.snap" in told


def test_a_signature_that_changes_with_its_test_raises_no_alarm(project):
    agent = adopt(project, "go")
    change(agent, "total.go", "(n int) int { return n * 2 }", "(n, times int) int { return n * times }")
    change(agent, "total_test.go", "Total(3)", "Total(3, 2)")
    assert agent.stop().silent
