"""A workspace of many packages gets terms that a person can review, and that still gate each package."""

import json
import subprocess
import tomllib

import pytest
from adopting import SOW, contracts, init, node
from sample_projects import covers

from ontoref_hooks.init import entries, terms_file
from ontoref_hooks.terms.model import Settings

SCRIPTS = {"lint": "eslint --fix src", "typecheck": "tsc", "test": "vitest", "test:live": "vitest --mode live"}


def packages(count, scripts=SCRIPTS):
    """Each package depends on the one before it."""
    files = {}
    for number in range(count):
        manifest = {"name": f"p{number:02}", "scripts": scripts, "dependencies": {f"p{number - 1:02}": "*"}}
        files[f"packages/p{number:02}/package.json"] = json.dumps(manifest)
        files[f"packages/p{number:02}/src/index.ts"] = "fine\n"
    return files


def test_the_terms_for_many_packages_are_short(node):
    found = node.find(packages(55) | {".gitignore": "node_modules\n"})
    written = entries.for_checks([entries.TimedCheck(check) for check in found.checks], Settings())
    text = terms_file.contracts_text(written, found.offers)
    assert [contract["run"] for contract in tomllib.loads(text)["contracts"]] == [entry.run for entry in written]
    assert len(text) < 40_000 and max(map(len, text.splitlines())) < 200
    counts = {tool: sum(tool in entry.run for entry in written) for tool in ("eslint", "tsc", "vitest")}
    assert counts == {"eslint": 1, "tsc": 10, "vitest": 56} and len(found.offers) == 1


def test_a_change_makes_only_the_type_checks_of_affected_packages_due(node):
    files = packages(20, {"typecheck": "tsc"})
    for number in range(2, 20):
        files[f"packages/p{number:02}/package.json"] = {"scripts": {"typecheck": "tsc"}, "dependencies": {"p00": "*"}}
    node.find(files)
    assert len(node.due("packages/p00/src/index.ts")) == 10
    (due,) = node.due("packages/p07/src/new.ts")
    assert "packages/p07" in node.check(due).run


@pytest.mark.parametrize(
    ("projects", "suites"), [("'./packages/*'", 1), ("'packages/p00/vitest.config.ts'", 3), ("'packages/*', '!x'", 4)]
)
def test_a_runner_at_the_top_stands_for_its_projects(node, projects, suites):
    config = {"vitest.config.ts": f"export default {{ test: {{ projects: [{projects}] }} }}"}
    assert len(node.runs(packages(3, {"test": "vitest"}) | config)) == suites


def test_a_slow_linter_runs_in_the_packages_of_a_turns_files_only(node):
    (check,) = node.find(packages(5, {"lint": "eslint src"})).checks
    (node.root / "node_modules/.bin/eslint").write_text('#!/bin/sh\nprintf "<%s>" "$@"; exit 3\n')
    files = ["./packages/p01/src/a b.ts", "./packages/p03/src/$c.ts", "./packages/p01/src/d.ts"]
    command = ["/bin/sh", "-c", check.narrowed_run.replace("{files}", '"$@"'), "sh", *files]
    env = {"PATH": f"{node.root}/node_modules/.bin:/usr/bin:/bin"}
    done = subprocess.run(command, cwd=node.root, env=env, capture_output=True, text=True)
    assert done.returncode == 3
    assert [line for line in done.stdout.splitlines() if "<" in line] == [
        "[packages/p01] <./src/a b.ts><./src/d.ts>",
        "[packages/p03] <./src/$c.ts>",
    ]
    assert covers(check.narrowed_scope, "packages/p04/src/new.tsx")
    assert not covers(check.narrowed_scope, "packages/p04/tools/new.ts")


def test_a_shared_contract_blocks_for_a_new_finding_behind_an_old_one(project, agent):
    for path, text in packages(5, {"lint": "eslint src", "test:live": "mocha"}).items():
        project.write(path, text)
    project.write("packages/p00/src/index.ts", "BUG\n")
    node(project, {}, eslint="! grep -rn BUG src", mocha="")
    init(project)
    assert list(contracts(project)) == ["eslint-packages"] and project.read(SOW).count("# Not run") == 1
    assert "nothing to update" in init(project, "--update")
    assert not agent.turn("packages/p00/src/other.ts", "fine\n").blocked
    reason = agent.turn("packages/p03/src/index.ts", "BUG\n").reason
    assert "[packages/p03] src/index.ts" in reason and "[packages/p00]" not in reason
