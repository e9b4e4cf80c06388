"""After `init` alone, the hook blocks a logic bug and lets its repair pass."""

import json

import pytest
from harness import Session
from node_projects import TOOLS, install

ENV = {
    "PATH": f"{TOOLS}/languages/bin:/usr/bin:/bin",
    "GOCACHE": str(TOOLS / "go-cache"),
    "GOPROXY": "off",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}


def manifest(runner, script):
    return json.dumps({"scripts": {"test": script}, "devDependencies": {runner: "*"}})


PROJECTS = {
    "vitest-5": {
        "src/total.ts": "export const total = (n: number) => n * 2;\n",
        "src/total.test.ts": "import { expect, test } from 'vitest';\nimport { total } from './total';\n"
        "test('doubles', () => expect(total(3)).toBe(6));\n",
        "package.json": manifest("vitest", "vitest"),
    },
    "jest-30": {
        "src/total.js": "exports.total = (n) => n * 2;\n",
        "src/total.test.js": "test('doubles', () => expect(require('./total').total(3)).toBe(6));\n",
        "package.json": manifest("jest", "jest"),
    },
    "go": {
        "src/total.go": "package shop\n\nfunc Total(n int) int { return n * 2 }\n",
        "src/total_test.go": 'package shop\n\nimport "testing"\n\n'
        'func Test_doubles(t *testing.T) {\n\tif got := Total(3); got != 6 {\n\t\tt.Fatal("got", got)\n\t}\n}\n',
        "go.mod": "module example.invalid/shop\n\ngo 1.22\n",
    },
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_logic_bug_is_blocked_and_its_repair_passes(project, tool):
    project.env |= ENV | {"TMPDIR": str(project.scratch)}
    for path, text in {**PROJECTS[tool], ".gitignore": "node_modules\n"}.items():
        project.write(path, text)
    if tool != "go":
        install(tool, project.root)
    project.commit()
    project.run("init", "--yes")
    project.settings(budget="50s", path=["node_modules/.bin"])  # so that a busy machine has the time
    project.trust()
    path, text = next(iter(PROJECTS[tool].items()))

    agent = Session(project)
    blocked = agent.turn(path, text.replace("n * 2", "n + 38"))
    assert blocked.blocked and "doubles" in blocked.reason and "41" in blocked.reason, blocked
    agent.edit(path, text.replace("n * 2", "2 * n"))
    assert agent.stop().silent
    assert project.sh("git status --porcelain").stdout == f" M {path}\n"
