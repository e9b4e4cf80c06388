"""What is peculiar to unittest: its loader, shared set-ups, and the ways in which it is started."""

import pytest
from runners.python_project import PythonProject, result_of, statuses

from ontoref_hooks.runners.unittest import RUNNER

TEST = "import unittest\n\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"


def test_a_doctest_belongs_to_the_file_that_supplies_it(tmp_path):
    files = {
        "shop.py": 'def total(n):\n    """\n    >>> total(2)\n    5\n    """\n    return n * 2\n',
        "checks/test_docs.py": "import doctest, shop\n\ndef load_tests(*_):\n    return doctest.DocTestSuite(shop)\n",
    }
    project = PythonProject(tmp_path, "unittest", files, "python -m unittest discover -s checks")

    report = project.launch(["shop.py::total"])

    assert list(report.results) == ["checks/test_docs.py::shop.total"]
    assert result_of(report, "shop.total").message.startswith("Failed example:")
    assert project.shell(RUNNER.command(project.suite(), list(report.results))).returncode == 1


def test_a_shared_set_up_or_teardown_decides_for_its_tests(tmp_path):
    tests = """
        import unittest

        class A(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest
            def test_a1(self): pass
            def test_a2(self): pass

        class B(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): raise ValueError("left open")
            def test_b(self): pass

        class C(unittest.TestCase):
            def test_c(self): pass
    """
    files = {
        "test_classes.py": tests,
        "test_module.py": TEST + "    def test_too(self): pass\n\ndef setUpModule(): 1 / 0\n",
        "test_skipped.py": "import unittest\nraise unittest.SkipTest",
    }
    report = PythonProject(tmp_path, "unittest", files).launch()

    assert statuses(report) == {
        **dict.fromkeys(["test_skipped.py", "test_a1", "test_a2"], "skipped"),
        **dict.fromkeys(["test_b", "test_it", "test_too"], "failed"),
        "test_c": "passed",
    }


def test_only_the_tests_that_the_command_names_are_run(tmp_path):
    files = {"test_a.py": TEST + "    def test_other(self): pass\n", "test_b.py": "1 / 0", "test_c.py": TEST}
    project = PythonProject(tmp_path, "unittest", files, "python -m unittest test_b test_a.T.test_it")

    report = project.launch(list(files))

    assert statuses(report) == {"test_b.py": "failed", "test_it": "passed"}
    assert report.results["test_b.py"].message == "ZeroDivisionError: division by zero"


def test_tests_that_a_test_runs_are_not_the_suites(tmp_path):
    outer = """
        import unittest

        class T(unittest.TestCase):
            def test_outer(self):
                result = unittest.TestResult()
                unittest.TestLoader().discover(".", "inner.py")(result)
                assert len(result.errors) == 1
    """
    project = PythonProject(tmp_path, "unittest", {"test_outer.py": outer, "inner.py": TEST.replace("pass", "1 / 0")})
    assert statuses(project.launch(["test_outer.py"])) == {"test_outer": "passed"}


@pytest.mark.parametrize(
    ("run", "command"),
    [
        ("python -m unittest -v a.test_a", "python -m unittest a.test_a.A.test_b -v"),
        ("python -m unittest discover a -k x", "python -m unittest discover a -k '*test_a.A.test_b'"),
        ("./manage.py test a --settings a.s --keepdb", "./manage.py test a.test_a.A.test_b --settings a.s --keepdb"),
        ("uv run python manage.py test --parallel", "uv run python manage.py test a.test_a.A.test_b --parallel"),
        ("coverage run manage.py test -v 2", "coverage run manage.py test a.test_a.A.test_b -v 2"),
        ("python -Wa a/runtests.py --parallel 1", "python -Wa a/runtests.py test_a.A.test_b --parallel 1"),
        ("make test", "python -m unittest a.test_a.A.test_b"),
    ],
)
def test_the_command_for_a_failure_is_the_users_own(tmp_path, run, command):
    suite = PythonProject(tmp_path, "unittest", {"a/test_a.py": ""}, run).suite()
    assert RUNNER.command(suite, ["a/test_a.py::A::test_b"]) == command
    assert RUNNER.is_in(run) == (run != "make test")


def test_other_commands_of_django_are_not_the_runner():
    assert not RUNNER.is_in("python manage.py migrate test")
