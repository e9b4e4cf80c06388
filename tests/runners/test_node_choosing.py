"""What a change to JavaScript or TypeScript reaches, and the narrowed command. No Node.js is needed."""

import json

import pytest
import suite_harness

from ontoref_hooks import runners
from ontoref_hooks.runners.node import reach
from ontoref_hooks.suites.model import Earlier, Edit
from ontoref_hooks.suites.record import UNSEEN, Record, RecordEntry, key, pack

JEST = runners.named("jest")
SHOP = """\
import { rate } from "./rate";
export function total(n: number) {
  return [n].map((each) => each * rate);
}
export const label = (name: string) => `a

${name}`;
"""


def suite_with(tmp_path, files, run="jest"):
    for path, text in files.items():
        file = tmp_path / "project" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    return suite_harness.suite_in(tmp_path / "project", run, {})


def record_of(reaches, stale=()):
    return Record(entries={file: [RecordEntry(file, 1.0, pack(keys), file in stale)] for file, keys in reaches.items()})


def reached(suite, path, record=None, before=Earlier.UNKNOWN):
    candidates = JEST.reached(suite, [Edit(path, before)], record or Record())
    return [each.target for each in sorted(candidates, key=lambda each: (-each.odds, each.target))]


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("import", "// A note.\n\nimport", []),
        ("\n", "\r\n", []),
        ("import", "\ufeffimport", []),
        ("each * rate", "each + rate", ["/total#1/#1"]),
        ("[n]", "[n, n]", ["/total#1"]),
        ("a\n\n", "a\n", ["/label#1"]),
        ("n: number", "n: string", [""]),
        ("import", "// @ts-nocheck\nimport", [""]),
    ],
)
def test_a_checksum_changes_only_with_the_functions_own_code(old, new, changed):
    before = JEST.outline("shop.ts", SHOP.encode())
    after = JEST.outline("shop.ts", SHOP.replace(old, new).encode())
    differing = {each for each in before if before[each] != after[each]} - {reach.whole_file_key("shop.ts")}
    assert differing == {key("shop.ts", name) for name in changed}


@pytest.mark.parametrize("after", [SHOP.replace("rate);", "rate;"), SHOP.replace("export function", "function")])
def test_a_syntax_error_or_a_change_outside_functions_reaches_every_file_that_loads_it(tmp_path, after):
    suite = suite_with(tmp_path, {"shop.ts": after, "a.test.ts": "", "b.test.ts": "", "c.test.ts": ""})
    record = record_of({"a.test.ts": [key("shop.ts")], "b.test.ts": [key("shop.ts")], "c.test.ts": []})
    assert reached(suite, "shop.ts", record, SHOP.encode()) == ["a.test.ts", "b.test.ts"]


def test_a_file_whose_reach_may_have_grown_is_judged_by_its_imports(tmp_path):
    loaded = [key("shop.ts")]
    reaches = {
        "entered.test.ts": [*loaded, key("shop.ts", "/total#1")],
        "loaded.test.ts": loaded,
        "stale.test.ts": loaded,
        "skipped.test.ts": [*loaded, reach.INCOMPLETE],
        "spawned.test.ts": [UNSEEN],
    }
    files = dict.fromkeys([*reaches, "unrecorded.test.ts"], "import './shop';")
    suite = suite_with(tmp_path, {**files, "shop.ts": SHOP.replace("[n]", "[]"), "rate.ts": "", "other.test.ts": ""})
    found = reached(suite, "shop.ts", record_of(reaches, stale=["stale.test.ts"]), SHOP.encode())
    assert found[0] == "entered.test.ts" and set(found) == set(files) - {"loaded.test.ts"}


@pytest.mark.parametrize(
    ("files", "is_reached"),
    [
        ({"a.test.ts": "import { x } from './src/rate.js';"}, True),
        ({"a.test.ts": "import type { X } from './src';", "src/index.ts": "export * from './rate';"}, True),
        ({"a.test.ts": "import x from '@/rate';"}, True),
        ({"a.test.ts": "import x from 'an-alias';"}, True),
        ({"a.test.ts": "const x = await import(`./src/${name}`);"}, True),
        ({"a.test.ts": "import { execSync } from 'node:child_process';"}, True),
        ({"a.test.ts": "import x from '@shop/rates';", "src/package.json": '{"name": "@shop/rates"}'}, True),
        ({"jest.config.js": "x = {setupFiles: ['<rootDir>/setup']}", "setup.ts": "import './src/rate';"}, True),
        ({"jest.config.js": "x = {setupFiles: ['./setup']}", "setup.ts": "require(process.env.X);"}, True),
        ({"babel.config.js": "require('./src/rate');"}, True),
        ({"a.test.ts": "import x from 'left-pad'; import 'path';", "node_modules/left-pad/index.js": ""}, False),
        ({"a.test.ts": "import x from './src/other';", "src/other.ts": ""}, False),
    ],
)
def test_with_no_record_a_file_is_reached_unless_its_imports_lead_elsewhere(tmp_path, files, is_reached):
    suite = suite_with(tmp_path, {"a.test.ts": "", "src/rate.ts": "", **files})
    assert reached(suite, "src/rate.ts") == ["a.test.ts"] * is_reached


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("tsconfig.json", "ab"),
        ("fixtures/rates.csv", "ab"),
        ("jest.config.js", "ab"),
        ("__mocks__/left-pad.js", "ab"),
        ("__snapshots__/b.test.ts.snap", "b"),
        ("rates/src/index.ts", "a"),
        ("types.ts", "b"),
        ("README.md", ""),
        ("scripts/release.ts", ""),
    ],
)
def test_files_that_no_test_is_seen_to_load(tmp_path, path, expected):
    suite = suite_with(tmp_path, {"a.test.ts": "", "b.test.ts": "import type { T } from './types';", path: ""})
    record = record_of({"a.test.ts": [reach.build_key("rates")], "b.test.ts": []})
    assert reached(suite, path, record) == [f"{name}.test.ts" for name in expected]


def test_a_changed_function_is_untested_only_by_a_record_that_holds(tmp_path):
    suite = suite_with(tmp_path, {"shop.ts": SHOP + "function refund() { return () => 1; }", "a.test.ts": ""})
    edits = [Edit("shop.ts", SHOP.replace("[n]", "[]").encode())]
    reaches = {"a.test.ts": [key("shop.ts"), key("shop.ts", "/total#1")]}
    assert JEST.untested(suite, edits, record_of(reaches)) == [("shop.ts", "refund")]
    assert JEST.untested(suite, edits, record_of(reaches, stale=reaches)) == []


@pytest.mark.parametrize(
    ("run", "added"),
    [
        ("TZ=UTC npx jest --ci", " -t '(adds \\$1)$' --runTestsByPath web/a.test.js"),
        ("node --no-warnings node_modules/jest/bin/jest.js -t unit", " --runTestsByPath web/a.test.js"),
        ("cd web && npm test", " -- -t '(adds \\$1)$' --runTestsByPath a.test.js"),
        ("cd web && pnpm run test", " -t '(adds \\$1)$' --runTestsByPath a.test.js"),
        ("cd web && npm run all", ""),
        ("sh -c 'jest'", ""),
        ("jest | tee log", ""),
        ("make test", ""),
    ],
)
def test_the_command_is_narrowed_only_where_arguments_come_to_the_runner(tmp_path, run, added):
    manifest = json.dumps({"scripts": {"test": "cross-env A=1 jest", "all": "jest && eslint ."}})
    suite = suite_with(tmp_path, {"web/package.json": manifest, "web/a.test.js": "test('adds $1')"}, run)
    assert JEST.command(suite, ["web/a.test.js::sums > adds $1"]) == run + added


def test_the_runner_is_found_only_where_it_is_started():
    assert all(map(JEST.is_in, ["npx jest", "yarn jest --ci", "node node_modules/jest/bin/jest.js"]))
    assert not any(map(JEST.is_in, ["eslint jest.config.js", "echo jest", "vitest run"]))
