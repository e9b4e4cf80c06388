"""Reading and judging against what real tools printed. Run this file to print the manual's table."""

import json
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from ontoref_hooks.findings import new_findings, read

FIXTURES = Path(__file__).parents[1] / "fixtures/findings"
sys.path.append(str(FIXTURES))

from cases import CASES  # noqa: E402
from samples import OTHERS, TOOLS, edits  # noqa: E402

RECORDED = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in FIXTURES.glob("*.json")}
HARMLESS = ("shifted", "fixed", "moved", "reordered")
BREAKING = ("more", "same")
MISSED = {"cargo test, build broken", "eslint-json more", "eslint-json same"}


def reading(command, files, run):
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text, encoding="utf-8")
        return read("\n".join(run["output"]).replace("/project", root), root, command)


def new(earlier, now, before, after):
    own = [path for path in before | after if before.get(path) != after.get(path)]
    moves = {"deleted": before.keys() - after.keys(), "added": after.keys() - before.keys()}
    return new_findings(json.loads(json.dumps(earlier.keys)), earlier.complete, now, own=own, **moves)


@cache
def of_tool(tool, edit):
    """The reading after an edit, and its new findings."""
    command, sample = (TOOLS | OTHERS)[tool]
    projects = edits(sample)
    now = reading(command, projects[edit], RECORDED[tool][edit])
    earlier = now if edit == "before" else of_tool(tool, "before")[0]
    return now, new(earlier, now, projects["before"], projects[edit])


@cache
def of_case(title):
    """The reading of the earlier run, and the new findings."""
    case, runs = CASES[title], RECORDED["cases"][title]
    after = case.before | case.change
    earlier = reading(case.command, case.before, runs["before"])
    return earlier, new(earlier, reading(case.command, after, runs["after"]), case.before, after)


def table():
    def of_tools(label, tools):
        blocks = [bool(of_tool(tool, edit)[1]) for tool in tools for edit in HARMLESS]
        misses = [not of_tool(tool, edit)[1] for tool in tools for edit in BREAKING]
        return f"{label}: {', '.join(sorted(tools))}", blocks, misses

    blocks = [bool(of_case(title)[1]) for title, case in CASES.items() if not case.new]
    misses = [not of_case(title)[1] for title, case in CASES.items() if case.new]
    rows = [
        of_tools(f"{len(TOOLS)} that the readers were written for", TOOLS),
        of_tools(f"{len(OTHERS)} that no reader was written for", OTHERS),
        ("single cases", blocks, misses),
    ]
    rows.append(("**all**", [x for row in rows for x in row[1]], [x for row in rows for x in row[2]]))
    lines = ["| set-ups | false blocks | misses |", "| --- | --: | --: |"]
    return "\n".join(lines + [f"| {label} | {sum(a)} of {len(a)} | {sum(b)} of {len(b)} |" for label, a, b in rows])


@pytest.mark.parametrize("tool", TOOLS)
def test_the_three_findings_of_each_sample_are_read_once_each(tool):
    findings = [found for found in of_tool(tool, "before")[0].findings if "docstring" not in found.message]
    assert len(findings) == 3
    assert not any(found.path.startswith(("/", ".")) for found in findings)
    if tool != "grep-one-file":
        assert sorted("first" in found.path for found in findings) == [False, True, True]


@pytest.mark.parametrize("edit", HARMLESS)
@pytest.mark.parametrize("tool", TOOLS | OTHERS)
def test_a_harmless_edit_has_no_new_finding(tool, edit):
    assert of_tool(tool, edit)[1] == []


@pytest.mark.parametrize(
    ("tool", "edit"), [(tool, edit) for tool in TOOLS | OTHERS for edit in BREAKING if f"{tool} {edit}" not in MISSED]
)
def test_one_more_finding_is_told_without_the_old_ones(tool, edit):
    (found,) = of_tool(tool, edit)[1]
    assert "cherry" not in found.text
    if edit == "more":
        assert "damson" in found.text or "third" in found.text
        assert "berry" not in found.text or tool.startswith(("mypy", "pyright"))


@pytest.mark.parametrize("title", [title for title, case in CASES.items() if not case.new])
def test_a_harmless_case_has_no_new_finding(title):
    earlier, found = of_case(title)
    assert earlier.findings, "unread output would pass for the wrong reason"
    assert found == []


@pytest.mark.parametrize("title", [title for title, case in CASES.items() if case.new and title not in MISSED])
def test_a_breaking_case_has_new_findings(title):
    _, found = of_case(title)
    assert found and all(CASES[title].new in finding.text for finding in found)


def test_oxlints_findings_are_the_same_for_an_agent_as_in_a_terminal():
    terminal, agent = (sorted(of_tool(tool, "before")[0].keys) for tool in ("oxlint", "oxlint-agent"))
    assert terminal == agent


def test_the_table_in_the_docs_is_true():
    assert table() in (Path(__file__).parents[2] / "docs/reference/findings.md").read_text(encoding="utf-8")


if __name__ == "__main__":
    print(table())
