"""The record of a suite, when it is old, damaged, shared or cannot be written."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from toy_runner import Project

from ontoref_hooks import suites
from ontoref_hooks.base import clock
from ontoref_hooks.suites import database, history

TESTS = ["tests/a::one", "tests/a::two"]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    project.write({"tests/a": "one use:src/x\ntwo use:src/y\n", "src/x": "a private text", "src/y": "y"})
    return project


def run(project, content="now"):
    return suites.run_as_written(project.runner, project.suite, content=content)


def stale(project):
    return [entry.id for entry in history.load(project.runner, project.suite).all_entries() if entry.stale]


def test_reach_is_stale_while_a_file_that_it_used_differs(project):
    run(project)
    assert stale(project) == []
    project.write({"src/y": "other"})
    assert stale(project) == ["tests/a::two"]
    run(project)
    assert stale(project) == []


def test_a_file_that_is_written_during_the_first_run_leaves_its_reach_stale(project):
    suite = project.suite
    suite.launcher.stop_when = lambda: project.write({"src/y": "other"})
    suites.run_as_written(project.runner, suite, content="now")
    assert stale(project) == ["tests/a::two"]


def test_the_record_forgets_tests_and_files_that_are_gone(project):
    project.write({"tests/b": "three\n"})
    run(project, "before")
    assert suites.count(project.suite) == 3
    (project.root / "tests/b").unlink()
    project.write({"tests/a": "one\n"})
    run(project)
    assert suites.tests_in(project.suite, ["tests/a", "tests/b"]) == ["tests/a::one"]
    assert list(suites.known_results(project.suite, TESTS, "before")) == TESTS


def test_results_last_for_a_few_contents_and_eight_hours(project, monkeypatch):
    for number in range(10):
        run(project, str(number))
    kept = [number for number in range(10) if suites.known_results(project.suite, TESTS, str(number))]
    assert kept == list(range(2, 10))
    suites.forget(project.suite, "8")
    assert suites.known_results(project.suite, TESTS, "8") == {}
    later = clock.now() + 8 * clock.HOUR
    monkeypatch.setattr(clock, "now", lambda: later)
    assert suites.known_results(project.suite, TESTS, "9") == {}


@pytest.mark.parametrize("damage", ["garbage", "cut short", "a bad row", "the first format"])
def test_a_record_that_cannot_be_read_is_begun_afresh(project, damage):
    run(project)
    record = project.suite.record
    if damage == "garbage":
        record.write_bytes(b"not a database" * 100)
    elif damage == "cut short":
        record.write_bytes(record.read_bytes()[:5000])
    else:
        scripts = {
            "a bad row": "UPDATE items SET data = x'00'",
            "the first format": "PRAGMA user_version = 0; CREATE TABLE sources_1 AS SELECT 'a private text' AS text",
        }
        with closing(sqlite3.connect(record)) as db:
            db.executescript(scripts[damage])
    assert suites.known_results(project.suite, TESTS, "now") == {}
    run(project)
    assert list(suites.known_results(project.suite, TESTS, "now")) == TESTS
    assert b"a private text" not in record.read_bytes()


def test_a_record_that_cannot_be_written_is_still_read(project, monkeypatch):
    run(project)
    before = project.suite.record.read_bytes()
    connect = database._connect  # root may write any file, so SQLite is told not to
    monkeypatch.setattr(database, "_connect", lambda path, mode: connect(path, "ro"))
    project.write({"src/x": "other"})
    assert run(project, "later").tests_run == 2
    assert stale(project) == ["tests/a::one"]
    assert project.suite.record.read_bytes() == before


def test_runs_side_by_side_lose_nothing(project):
    files = {f"tests/t{number}": "one use:src/x\n" for number in range(6)}
    project.write(files)

    def search(file):
        suites.search(project.runner, project.suite, [file], content="now", seconds=None, stop_at_failure=False)

    with ThreadPoolExecutor(len(files)) as threads:
        list(threads.map(search, files))
    assert suites.not_yet_run(project.runner, project.suite, "now") == ["tests/a"]
