"""The ways in which a runner is configured and started."""

import pytest
from python_suites import Tree, name, proofs

from ontoref_hooks.selection import runners

SHOP = '''
    def total(n):
        """
        >>> total(2)
        4
        """
        return n * 2
'''
TEST = "from shop import total\n\ndef test_total():\n    assert total(2) == 4\n"


def broken(tmp_path, files, run=None, runner="pytest"):
    tree = Tree(tmp_path, runner, {"shop.py": SHOP, **files}, run)
    tree.replace("shop.py", "n * 2", "n * 3")
    return tree


def test_it_attaches_behind_make_and_to_each_run_of_a_command(tmp_path):
    recipe = "test:\n\tpython -m pytest -x a\n\tpython -m pytest b -k total\n"
    files = {
        "Makefile": recipe,
        "a/test_a.py": TEST,
        "b/test_b.py": TEST + "def test_no(): total(x)",
        "c/test_c.py": TEST,
    }
    outcome = broken(tmp_path, files, "make test").inquire(only=["a/test_a.py", "b/test_b.py", "c/test_c.py"])
    assert [(f.file, f.blocks) for f in outcome.failures] == [("a/test_a.py", True), ("b/test_b.py", True)]
    assert "6 == 4" in outcome.failures[0].message and not outcome.left


def test_a_file_with_no_chosen_test_is_not_imported(tmp_path):
    tree = broken(tmp_path, {"test_shop.py": TEST, "test_far.py": "open('imported', 'w')"})
    assert proofs(tree.inquire()) == {"test_total": "broken"}
    assert not (tree.root / "imported").exists()


def test_a_conftest_that_no_longer_loads_fails_the_tests(tmp_path):
    tree = Tree(tmp_path, "pytest", {"shop.py": SHOP, "conftest.py": "from shop import total", "test_shop.py": TEST})
    tree.replace("shop.py", "def total", "def amount")
    outcome = tree.inquire()
    assert proofs(outcome) == {"test_shop.py": "broken"} and "cannot import name" in outcome.failures[0].message


def test_a_whole_run_keeps_its_order_and_its_status(tmp_path):
    tree = broken(tmp_path, {"test_a.py": TEST, "test_b.py": TEST}, "python -m pytest -x")
    outcome = tree.whole()
    assert (outcome.ended.status, outcome.failures[0].file, outcome.left) == (
        1,
        "test_a.py",
        ("test_b.py::test_total",),
    )


def test_an_unknown_option_is_a_problem(tmp_path):
    outcome = broken(tmp_path, {"test_shop.py": TEST}, "python -m pytest --nonsense").inquire()
    assert "unrecognized arguments: --nonsense" in outcome.problem and "test_shop.py" in outcome.left


def test_unittest_runs_the_doctests_that_a_file_supplies(tmp_path):
    loader = "import doctest, shop\n\ndef load_tests(loader, tests, pattern):\n    return doctest.DocTestSuite(shop)\n"
    tree = broken(tmp_path, {"checks/test_docs.py": loader}, "python -m unittest discover -s checks", "unittest")
    outcome = tree.inquire()
    assert [*map(name, proofs(outcome))] == ["shop.total"] and outcome.failures[0].blocks
    assert "Got:" in outcome.failures[0].message and tree.shell(outcome.command).returncode == 1


@pytest.mark.parametrize(
    ("runner", "run", "command"),
    [
        ("pytest", "uv run pytest -q a --cov a > log", "uv run pytest -q --cov a --no-cov a/test_a.py::A::test_b"),
        ("pytest", 'cd a && X="$PWD" python -m pytest', 'cd a && X="$PWD" python -m pytest test_a.py::A::test_b'),
        ("pytest", "make test", "python -m pytest a/test_a.py::A::test_b"),
        ("unittest", "python -m unittest -v", "python -m unittest a.test_a.A.test_b"),
        ("unittest", "./manage.py test a --settings s", "./manage.py test --settings s a.test_a.A.test_b"),
    ],
)
def test_the_command_for_a_failure_starts_the_runner_as_the_user_does(tmp_path, runner, run, command):
    suite = Tree(tmp_path, runner, {"a/test_a.py": ""}, run).suite
    assert runners.named(runner).command(suite, ["a/test_a.py::A::test_b"]) == command


def test_a_test_that_pauses_profiling_passes_and_is_still_reached(tmp_path):
    pausing = """
        import sys, shop

        def test_timed():
            found = sys.getprofile()
            sys.setprofile(None)
            total = shop.total()
            sys.setprofile(found)
            assert abs(total) == 1
    """
    tree = Tree(tmp_path, "pytest", {"shop.py": "def total():\n    return 1\n", "test_timed.py": pausing})
    assert not tree.whole().failures
    tree.replace("shop.py", "1", "2")
    assert [failure.blocks for failure in tree.inquire().failures] == [True]
