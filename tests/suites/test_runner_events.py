"""What a runner's events come to, when its run is stopped or ends oddly."""

import json

import pytest

from ontoref_hooks.suites.events import Listener
from ontoref_hooks.suites.model import Ended

START = [{"event": "attached"}, {"event": "listed", "id": "a", "tests": ["a::one", "a::two"]}]
END = {"event": "ended"}


def write(folder, *events):
    with (folder / "events").open("a") as file:
        file.writelines(json.dumps(event) + "\n" for event in events)


@pytest.mark.parametrize(
    ("listens", "seconds", "status"),
    [(True, 0.5, "failed"), (True, 2.5, "cut"), (False, 0.5, "cut")],
    ids=["it finished", "it was broken off", "it was interrupted"],
)
def test_a_result_after_a_stop_counts_only_if_the_test_was_left_to_finish(tmp_path, listens, seconds, status):
    listener = Listener(tmp_path / "events", ["a"])
    if listens:
        (tmp_path / "listening").touch()
    write(tmp_path, *START, {"event": "result", "id": "a::one"}, {"event": "started", "id": "a::two"})
    listener.catch_up()
    listener.expect_stop()
    late = {"event": "result", "id": "a::two", "status": "failed", "seconds": seconds}
    write(tmp_path, late, {"event": "finished", "id": "a"}, END)
    report = listener.conclude(Ended(status=None))
    assert report.results["a::two"].status == status
    assert ("a::two" in report.left) == (status == "cut")


def test_a_command_that_stops_at_its_first_failure_leaves_the_rest_of_its_own_files(tmp_path):
    failure = {"event": "result", "id": "a::one", "status": "failed"}
    write(tmp_path, *START, {"event": "files", "files": ["a", "b"]}, failure, END)
    report = Listener(tmp_path / "events", ["a", "b", "not its own"]).conclude(Ended(status=1))
    assert report.left == ["a::two", "b"]


def test_half_a_surrogate_pair_is_read_and_a_torn_line_is_a_problem(tmp_path):
    write(tmp_path, *START, {"event": "result", "id": "a::one", "status": "failed", "message": "got \ud83d"})
    with (tmp_path / "events").open("a") as file:
        file.write('{"event": "res\n')
    report = Listener(tmp_path / "events", ["a"]).conclude(Ended(status=0))
    assert report.results["a::one"].message == "got ?"
    assert "damaged" in report.problem and report.left == ["a::two"]
