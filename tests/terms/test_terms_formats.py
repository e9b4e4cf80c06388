"""Files that an earlier release wrote, or read, must open in every later one.

fixtures/formats/1/ is a .ontoref/ folder in format 1. It is signed, and the private key was thrown away, so it cannot
be edited to suit a change. A new format gets a folder beside it.
"""

import shutil

import pytest
from harness import SOURCE


@pytest.fixture
def format_1(project):
    shutil.copytree(SOURCE / "tests/fixtures/formats/1", project.root / ".ontoref")
    project.trust()
    return project


def test_sows_and_a_receipt_in_format_1_keep_their_meaning(format_1):
    format_1.run("sow", "check")
    assert format_1.states() == {"checkout-v1": "superseded", "checkout-v2": "in-force", "done": "closed"}
    (due,) = format_1.json("dry-run", "src/app.py", "src/gen/made.py", "src/notes.md")["due"]
    assert (due["contract"], due["run"], due["paths"], due["estimated_s"]) == ("lint", "ls {files}", ["src/app.py"], 1)


def test_a_directive_in_format_1_keeps_its_meaning(format_1):
    facts = format_1.json("directive", "check", "DIR-1")
    assert (facts["authentic"], facts["authorized"], facts["in_force"]) == (True, True, True)
