"""The readers against what real tools printed. Run this file to print the table in docs/findings.md."""

import json
from pathlib import Path

import pytest

from ontoref_hooks.findings import new_findings, read

FIXTURES = Path(__file__).parent / "fixtures/findings"
TOOLS = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in sorted(FIXTURES.glob("*.json"))}
CASES = TOOLS.pop("cases")
HARMLESS = ("shifted", "fixed", "moved", "reordered")
BREAKING = ("more", "same")
KNOWN_MISSES = {"cargo test, build broken"}


def reading(run, command=""):
    return read("\n".join(run["output"]), "/project", command)


def judge(runs, edit="after"):
    baseline, after = reading(runs["before"]), runs[edit]
    stored = json.loads(json.dumps([found[:3] for found in baseline.findings]))
    moves = {"deleted": after.get("deleted", ()), "added": after.get("added", ())}
    return new_findings(stored, baseline.complete, reading(after, runs["command"]), **moves)


def table():
    rows = []
    for name, runs in TOOLS.items():
        blocks = {edit: bool(judge(runs, edit)) for edit in HARMLESS + BREAKING}
        label = "{} | `{}`".format(name, runs["command"].replace("|", r"\|"))
        rows.append((label, [blocks[edit] for edit in HARMLESS], [not blocks[edit] for edit in BREAKING]))
    cases = [(bool(case["new"]), bool(judge(case))) for case in CASES.values()]
    false_blocks = [blocks for breaks, blocks in cases if not breaks]
    rows.append(("single cases | various", false_blocks, [not blocks for breaks, blocks in cases if breaks]))
    rows.append(("**all** |", [x for row in rows for x in row[1]], [x for row in rows for x in row[2]]))
    lines = ["| tool | command | false blocks | misses |", "| --- | --- | --- | --- |"]
    lines += [f"| {label} | {sum(a)} of {len(a)} | {sum(b)} of {len(b)} |" for label, a, b in rows]
    return "\n".join(lines)


@pytest.mark.parametrize("tool", TOOLS)
def test_the_three_findings_of_each_sample_are_read_once_each(tool):
    findings = [found for found in reading(TOOLS[tool]["before"]).findings if "docstring" not in found.message]
    assert len(findings) == 3
    assert not any(found.path.startswith(("/", ".")) for found in findings)
    if tool != "grep-one-file":
        assert sorted("first" in found.path for found in findings) == [False, True, True]


@pytest.mark.parametrize("edit", HARMLESS)
@pytest.mark.parametrize("tool", TOOLS)
def test_a_harmless_edit_has_no_new_finding(tool, edit):
    assert judge(TOOLS[tool], edit) == []


@pytest.mark.parametrize("edit", BREAKING)
@pytest.mark.parametrize("tool", TOOLS)
def test_one_more_finding_is_told_without_the_old_ones(tool, edit):
    (found,) = judge(TOOLS[tool], edit)
    assert "cherry" not in found.text
    if edit == "more":
        assert "damson" in found.text or "third" in found.text
        assert "berry" not in found.text or tool.startswith(("mypy", "pyright"))


@pytest.mark.parametrize("title", [title for title, case in CASES.items() if not case["new"]])
def test_a_harmless_case_has_no_new_finding(title):
    case = CASES[title]
    assert reading(case["before"]).findings, "unread output would pass for the wrong reason"
    assert judge(case) == []


@pytest.mark.parametrize("title", [title for title, case in CASES.items() if case["new"] and title not in KNOWN_MISSES])
def test_a_breaking_case_has_new_findings(title):
    case = CASES[title]
    new = judge(case)
    assert new and all(case["new"] in found.text for found in new)


def test_the_table_in_the_docs_is_true():
    assert table() in (Path(__file__).parents[1] / "docs/findings.md").read_text(encoding="utf-8")


if __name__ == "__main__":
    print(table())
