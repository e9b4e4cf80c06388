"""Searches, proofs and whole runs, with a runner that starts real processes."""

import pytest
from toy_runner import Project

from ontoref_hooks import suites
from ontoref_hooks.suites import batches, limits
from ontoref_hooks.suites.model import Status


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(limits, "_SHORTEST_HANG", 0.05)


def search(project, targets, content="now", seconds=None, stop_at_failure=True, **options):
    options |= {"content": content, "seconds": seconds, "stop_at_failure": stop_at_failure}
    return suites.search(project.runner, project.suite, targets, **options)


def statuses(report):
    return {test.partition("::")[2]: result.status for test, result in report.results.items()}


def test_targets_run_in_order_and_passes_on_the_same_content_are_reused(project):
    project.write({"tests/a": "one\ntwo\nthree skip\n", "tests/b": "four\n"})
    assert search(project, ["tests/b", "tests/a::two"]).left == []
    assert project.ran() == ["four", "two"]

    report = search(project, ["tests/a", "tests/b"])
    assert project.ran() == ["one", "three"]
    assert report.tests_run == 3

    launches = len(project.runner.requests)
    assert statuses(search(project, ["tests/b", "tests/a::one"])) == {"four": "passed", "one": "passed"}
    assert len(project.runner.requests) == launches


@pytest.mark.parametrize("contents", [("one", "another"), ("", "")])
def test_nothing_is_reused_from_another_content_or_an_empty_one(project, contents):
    project.write({"tests/a": "one\n"})
    for content in contents:
        search(project, ["tests/a"], content)
    assert project.ran() == ["one", "one"]


def test_a_failure_stops_the_search_and_the_rest_is_left(project):
    project.write({"tests/a": "bad fail:wrong\nslow wait\nlast\n", "tests/b": "other\n"})
    report = search(project, ["tests/a", "tests/b"])
    assert report.results["tests/a::bad"].message == "wrong"
    assert report.left == ["tests/a::slow", "tests/a::last", "tests/b"]
    assert suites.known_results(project.suite, ["tests/a::bad"], "now")["tests/a::bad"].message == "wrong"


@pytest.mark.parametrize(("message", "goes_on"), [("at-0x2b", True), ("otherwise", False)])
def test_an_old_failure_stops_the_search_only_if_it_fails_in_another_way(project, message, goes_on):
    later = {f"tests/b{number}": "fine\n" for number in range(40)}
    project.write({"tests/a": "bad fail:at-0x1f\n", **later})
    search(project, ["tests/a"])
    suites.note_old(project.suite, ["tests/a::bad"])
    project.write({"tests/a": f"bad fail:{message}\n"})
    assert (search(project, ["tests/a", *later], "later").left == []) == goes_on


def test_the_likeliest_tests_wait_for_few_files_and_batches_grow(project):
    files = {f"tests/t{number:03}": "one\n" for number in range(120)}
    project.write(files)
    assert search(project, list(files)).tests_run == 120
    sizes = [len(request.targets) for request in project.runner.requests]
    assert sizes[0] < 10 and len(sizes) == 3 and sizes == sorted(sizes)


def test_later_tests_of_the_files_that_a_launch_loads_come_along(project):
    others = {f"tests/b{number:02}": "fine\n" for number in range(40)}
    project.write({"tests/a": "early\nlate\n", **others})
    search(project, ["tests/a::early", *others, "tests/a::late"])
    first, second = project.runner.requests[:2]
    assert "tests/a::late" in first.targets and "tests/b39" not in first.targets
    assert "tests/a::late" not in second.targets


def test_a_test_that_has_failed_on_this_content_is_run_first(project):
    project.write({"tests/a": "one\n", "tests/b": "bad fail:wrong\n"})
    search(project, ["tests/b"])
    project.ran()
    search(project, ["tests/a", "tests/b"])
    assert project.ran()[0] == "bad"


def test_a_parallel_command_gets_a_lane_for_each_idle_core(project, monkeypatch):
    monkeypatch.setattr(batches, "idle_cores", lambda: 2)
    project.write({"parallel": "", **{f"tests/{name}": f"{name}\n" for name in "abcd"}})
    search(project, ["tests/a"])
    assert search(project, ["tests/b", "tests/c", "tests/d"]).tests_run == 3
    lanes = [(request.lane, request.targets) for request in project.runner.requests[1:]]
    assert lanes == [(0, ["tests/b", "tests/d"]), (1, ["tests/c"])]


def test_the_time_ends_a_search_only_once_a_test_has_run(project):
    project.write({"tests/a": "one\nslow wait\n"})
    report = search(project, ["tests/a"], seconds=1e-9)
    assert report.results["tests/a::one"].status is Status.PASSED
    assert report.left == ["tests/a::slow"]


def test_a_test_that_hangs_is_cut_and_the_background_gives_up_on_it_in_the_end(project, impatient):
    project.write({"tests/a": "loop\nafter\n"})
    suites.run_as_written(project.runner, project.suite, content="before")
    usual = suites.usual_seconds(project.suite, ["tests/a::loop"])
    project.write({"tests/a": "loop wait\nafter\n"})

    report = search(project, ["tests/a"])
    assert statuses(report) == {"loop": "cut"} and report.left == ["tests/a::loop", "tests/a::after"]
    assert suites.usual_seconds(project.suite, ["tests/a::loop"]) == usual

    for _ in range(3):
        search(project, suites.not_yet_run(project.runner, project.suite, "now"), record_all=True)
    assert suites.not_yet_run(project.runner, project.suite, "now") == []
    assert suites.known_results(project.suite, ["tests/a::loop", "tests/a::after"], "now").keys() == {"tests/a::after"}


def test_a_crash_fails_its_test_and_the_rest_goes_on_after_it(project):
    project.write({"tests/a": "boom crash\nafter\n", "tests/b": "other\n"})
    report = search(project, None)
    assert statuses(report) == {"boom": "failed"} and report.left == ["tests/a::after", "tests/b"]
    assert suites.not_yet_run(project.runner, project.suite, "now") == ["tests/a::after", "tests/b"]


def test_the_rest_starts_with_what_has_gone_unrun_longest_and_ends_with_the_suites_time(project):
    project.write({"tests/a": "a\n", "tests/b": "b\n", "tests/c": "c\n", "tests/empty": ""})
    search(project, ["tests/b"], "first")
    search(project, ["tests/a"], "second")
    rest = suites.not_yet_run(project.runner, project.suite, "now")
    assert rest == ["tests/c", "tests/empty", "tests/b", "tests/a"]
    assert suites.whole_seconds(project.suite) is None

    search(project, rest, record_all=True)
    assert suites.not_yet_run(project.runner, project.suite, "now") == []
    assert suites.whole_seconds(project.suite) > 0
    assert suites.count_tests(project.suite, [*rest, "tests/a::a"]) == 3


def test_an_id_that_differs_in_each_run_does_not_keep_the_background_going(project, monkeypatch):
    project.write({"tests/a": "one\nodd[$MARK]\n"})
    monkeypatch.setenv("MARK", "1")
    search(project, ["tests/a::one"])
    monkeypatch.setenv("MARK", "2")
    search(project, suites.not_yet_run(project.runner, project.suite, "now"))
    assert suites.not_yet_run(project.runner, project.suite, "now") == []


def test_a_whole_suite_with_no_test_is_a_problem(project):
    project.write({"tests/a": ""})
    assert search(project, None).problem == "toy collected no tests"
    assert suites.run_as_written(project.runner, project.suite, content="now").problem == "toy collected no tests"


def test_a_proof_reuses_nothing_and_stops_once_it_has_its_results(project):
    project.write({"tests/a": "one\nbad fail\nslow wait\n"})
    search(project, ["tests/a::one"])
    project.ran()
    report = suites.repeat(project.runner, project.suite, ["tests/a"], content="now", until=["tests/a::bad"])
    assert project.ran()[:2] == ["one", "bad"]
    assert report.left == ["tests/a::slow"] and project.runner.requests[-1].repeatable


@pytest.mark.parametrize(("step", "status"), [("wait", "cut"), ("wait:ends", "passed")])
def test_a_proof_cuts_a_test_that_runs_too_long_unless_it_ends_by_itself(project, step, status):
    project.write({"tests/a": f"slow {step}\n"})
    report = suites.repeat(project.runner, project.suite, ["tests/a"], content="", longest={"tests/a::slow": 0.05})
    assert statuses(report) == {"slow": status} and report.results["tests/a::slow"].seconds > 0.05


def test_a_proof_launches_nothing_for_files_that_do_not_exist(project):
    project.write({"src/a": ""})
    assert suites.repeat(project.runner, project.suite, ["tests/a::one"], content="now").left == []
    assert project.runner.requests == []


def test_a_secret_in_an_id_is_masked_and_its_test_can_still_be_run(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-7Hq2")
    project.write({"tests/a": "login[$SHOP_TOKEN] fail:$SHOP_TOKEN\n"})
    (failure,) = search(project, ["tests/a"]).results.values()
    assert (failure.id, failure.message) == ("tests/a::login[***]", "***")
    assert list(suites.repeat(project.runner, project.suite, [failure.id], content="").results) == [failure.id]
