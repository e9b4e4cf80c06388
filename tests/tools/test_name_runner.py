"""`select = "name"`, with shell scripts for tests."""

import pytest
from tool_projects import Project, failures, statuses

ODD = "test/$(touch x) price_test.sh"
FILES = {
    "lib/user_list.sh": "users=2\n",
    "lib/other.sh": "",
    "test/user-list.test.sh": '. lib/user_list.sh; [ $users = 2 ] || { echo "got $users"; exit 1; }\n',
    "test/UserListTest.sh": "",
    ODD: "",
    "test/test_helper.sh": "exit 1\n",
}
ALL = {"test/user-list.test.sh", "test/UserListTest.sh", ODD}


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path, "name", 'for test in {tests}; do sh "$test" || exit; done', FILES)


@pytest.mark.parametrize(
    ("changed", "reached"),
    [("lib/user_list.sh", ALL - {ODD}), (ODD, {ODD}), ("lib/other.sh", ALL), ("test/fixtures/user_list.csv", ALL)],
)
def test_a_change_reaches_the_tests_named_like_it_or_else_all(shop, changed, reached):
    shop.edit(changed, "users=2 # again\n")
    assert statuses(shop.search()) == dict.fromkeys(reached, "passed")
    assert "x" not in shop.files()


def test_the_file_that_failed_is_picked_out_of_its_batch(shop):
    shop.edit("lib/user_list.sh", "users=3\n")
    report = shop.search([ODD, "test/user-list.test.sh", "test/UserListTest.sh"], most_failures=1)
    assert failures(report) == {"test/user-list.test.sh": "got 3"} and report.left == ("test/UserListTest.sh",)
    assert shop.paste(ODD, "test/user-list.test.sh") == (1, "got 3\n")
    assert shop.prove("test/user-list.test.sh").left == ("test/user-list.test.sh",)


def test_a_missing_runner_is_a_problem_and_no_failure(shop):
    shop.run = "no-such-runner {tests}"
    report = shop.search([ODD])
    assert "status 127" in report.problem and not report.results and report.left == (ODD,)


def test_an_interrupted_file_is_left(shop):
    shop.cut_when = shop.outside / "hanging"
    shop.edit(ODD, f"trap 'exit 0' INT; touch {shop.cut_when}; sleep 60\n")
    report = shop.search(["test/UserListTest.sh", ODD])
    assert statuses(report) == {"test/UserListTest.sh": "passed"} and report.left == (ODD,)
