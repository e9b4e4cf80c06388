"""The state of each format that has been released still opens, with all that it holds.

Run as a script, this records the present format in fixtures/formats/. Never record a released format again.
"""

import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from faults import STATE, ledger, store_of
from harness import NO_BUG, Project, Session

from ontoref_hooks.state.schema import FORMAT

FIXTURES = Path(__file__).parents[1] / "fixtures/formats"
CONTRACTS = [
    {"id": "no-bug", "run": NO_BUG, "pay_at": "Turn"},
    {"id": "dear", "run": "true", "pay_at": "Turn", "cost": "5m"},
]


def repository(scratch):
    """The same commit each time, since a snapshot names it."""
    project = Project(scratch)
    project.sow("job", *CONTRACTS)
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00Z")
    project.sh("git add -A && git commit -q --amend --reset-author -m first", env=dates)
    return project


def record(project):
    """A turn that passes and leaves pending work, a pause, and a turn that has been blocked and is still open."""
    project.run("trust", "--yes")
    agent = Session(project)
    agent.turn("src/lib.py", "changed\n")
    project.run("pause")
    project.run("resume")
    assert agent.turn("src/app.py", "BUG\n").blocked
    with closing(sqlite3.connect(project.root / STATE / "state.db")) as db:
        with db:
            db.execute("DELETE FROM docs WHERE shelf = 'sources'")  # a cache that holds absolute paths
        text = "\n".join([*db.iterdump(), f"PRAGMA user_version = {FORMAT};\n"])
    assert str(project.scratch) not in text
    return text


def move(db, place):
    """Format 1 names a worktree by its folder."""
    with db:
        for table in ("docs", "ledger"):
            db.execute(f"UPDATE {table} SET place = ? WHERE LENGTH(place)", (place,))


@pytest.fixture(params=range(1, FORMAT + 1))
def project(tmp_path, request):
    project = repository(tmp_path)
    project.write("src/lib.py", "changed\n")
    project.write("src/app.py", "BUG\n")
    (project.root / STATE).mkdir()
    with closing(sqlite3.connect(project.root / STATE / "state.db")) as db:
        db.executescript((FIXTURES / f"state-{request.param}.sql").read_text())
        if request.param == 1:
            move(db, bytes(project.root))
    return project


def test_trust_the_books_the_open_turn_and_the_ledger_are_all_there(project):
    with store_of(project) as store:
        store.verify()
    facts = project.json("status")
    assert facts["trusted"] and facts["last_block"]["contracts"] == ["job/no-bug"]
    assert [(red["contract"], red["regression"]) for red in facts["red"]] == [("job/no-bug", True)]
    assert [(debt["contract"], debt["why"]) for debt in facts["debt"]] == [("job/dear", "over-budget")]
    assert [(turn["session"], turn["blocks"]) for turn in facts["open_turns"]] == [("one", 1)]
    counts = {"trust": 1, "run": 4, "notice": 2, "turn": 1, "pause": 1, "resume": 1, "block": 1}
    assert Counter(entry["kind"] for entry in ledger(project, *counts)) == counts
    assert "0 new commands" in project.run("trust", "--yes").stdout


def test_the_open_turn_is_settled_by_its_own_opening_and_block(project, agent):
    answer = agent.stop()
    assert "[regression] job/no-bug was broken by this turn" in answer.to_user
    assert "nothing has changed since the last block" in answer.to_user
    assert project.json("status")["open_turns"] == []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (FIXTURES / f"state-{FORMAT}.sql").write_text(record(repository(folder)))
