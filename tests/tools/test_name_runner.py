"""`select = "name"`, with shell scripts for tests."""

import pytest
from compiled_projects import Project, failures, statuses

from ontoref_hooks import suites
from ontoref_hooks.suites.model import Earlier, Edit

ODD = "test/$(touch x) price_test.sh"
LIST, CAMEL = "test/user-list.test.sh", "test/UserListTest.sh"
FILES = {
    "lib/user_list.sh": "users=2\n",
    "lib/other.sh": "",
    LIST: '. lib/user_list.sh; [ $users = 2 ] || { echo "got $users"; exit 1; }\n',
    CAMEL: "",
    ODD: "",
    "test/test_helper.sh": "exit 1\n",
}
ALL = {LIST, CAMEL, ODD}


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path, "name", 'for test in {tests}; do sh "$test" || exit; done', FILES)


@pytest.mark.parametrize(
    ("changed", "reached"),
    [("lib/user_list.sh", ALL), (ODD, {ODD}), ("lib/other.sh", ALL), ("test/fixtures/user_list.csv", ALL)],
)
def test_a_test_file_reaches_itself_and_any_other_file_reaches_all(shop, changed, reached):
    assert statuses(shop.search(changed)) == dict.fromkeys(reached, "passed")
    assert not (shop.root / "x").exists()


def test_a_test_that_is_named_after_another_file_runs_after_the_namesakes(shop):
    cart = "test/cart.test.sh"
    shop.write(cart, ". lib/user_list.sh; [ -z $guests ]\n")
    shop.write("lib/user_list.sh", "users=2 guests=1\n")
    targets = suites.choose(shop.runner, shop.suite, [Edit("lib/user_list.sh", Earlier.UNKNOWN)]).targets
    assert list(failures(shop.launch(targets))) == [cart]
    assert set(targets[:2]) == {LIST, CAMEL}


def test_the_file_that_failed_is_picked_out_of_its_batch(shop):
    shop.write("lib/user_list.sh", "users=3\n")
    report = shop.launch([ODD, LIST, CAMEL, "test/gone_test.sh"])
    assert statuses(report) == {ODD: "passed", LIST: "failed", CAMEL: "passed"} and not report.left
    assert (report.results[LIST].message, report.results[LIST].cause) == ("got 3", "assertion")
    assert shop.paste(ODD, LIST) == (1, "got 3\n")


def test_files_that_fail_only_together_do_not_pass(shop):
    shop.run = "set -- {tests}; [ $# = 1 ]"
    assert list(failures(shop.launch([ODD, LIST, CAMEL]))) == [CAMEL]


def test_as_written_it_is_one_run_with_its_own_status_output_and_environment(shop):
    shop.run = "set -- {tests}; echo $#; env | sort; exit 3"
    ended = shop.launch(as_written=True).ended
    assert (ended.status, ended.output) == (3, "3\n" + shop.shell("env | sort")[1])


def test_a_command_behind_which_a_server_lingers_is_not_waited_for(shop):
    shop.run = 'sh {tests}; (until [ -e "$OUTSIDE/over" ]; do sleep 0.1; done) &'
    try:
        assert statuses(shop.launch([CAMEL])) == {CAMEL: "passed"}
    finally:
        (shop.outside / "over").touch()


def test_a_missing_runner_is_a_problem_and_no_failure(shop):
    shop.run = "no-such-runner {tests}"
    report = shop.launch([ODD, LIST])
    assert "status 127" in report.problem and not report.results and report.left == [ODD, LIST]


def test_a_file_that_is_interrupted_cleans_up_and_is_left(shop):
    shop.stop_once_there_is("hanging")
    shop.write(ODD, 'trap \'touch "$OUTSIDE/clean"; exit 0\' INT; touch "$OUTSIDE/hanging"; sleep 60\n')
    shop.run = "sh {tests}; exit"
    report = shop.launch([CAMEL, ODD, LIST])
    assert statuses(report)[CAMEL] == "passed" and statuses(report)[ODD] == "cut" and report.left == [ODD, LIST]
    assert shop.made("clean")
