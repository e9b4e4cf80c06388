"""What is peculiar to pytest: fixtures, parameters, plugins, and the ways in which it is started."""

import pytest
from runners.python_project import MARKS, PythonProject, reach_of, result_of, statuses

from ontoref_hooks.runners.pytest import RUNNER
from ontoref_hooks.suites.model import Status
from ontoref_hooks.suites.record import key, unpack

SHOP = '''
    def total(n):
        """
        >>> total(2)
        5
        """
        return n * 2

    def connect():
        pass

    def create_app():
        pass
'''
TEST = "from shop import total\n\ndef test_total():\n    assert total(2) == 4\n"


def project_with(tmp_path, files, run=None):
    return PythonProject(tmp_path, "pytest", {"shop.py": SHOP, "marks.py": MARKS, **files}, run)


def test_shared_fixtures_count_for_each_test_that_uses_them(tmp_path):
    conftest = """
        import pytest, shop
        shop.create_app()

        @pytest.fixture(scope="session")
        def server():
            shop.connect()
    """
    tests = """
        def test_first(server): pass
        def test_by_name(request): request.getfixturevalue("server")
        def test_without(): pass
    """
    report = project_with(tmp_path, {"conftest.py": conftest, "test_shop.py": tests}).launch(record_seconds=None)

    users = [name for name in statuses(report) if key("shop.py", "connect") in reach_of(report, name)]
    assert users == ["test_first", "test_by_name"]
    assert key("shop.py", "create_app") in unpack(report.startup_reach)


def test_a_definition_covers_its_parameters_and_its_doctest(tmp_path):
    tests = """
        import pytest

        @pytest.mark.parametrize("n", ["a::b", "[", "c"])
        def test_each(n): pass

        def test_each_other(): pass
    """
    project = project_with(tmp_path, {"test_shop.py": tests}, "python -m pytest --doctest-modules -k 'not c]'")

    report = project.launch(["test_shop.py::test_each", "shop.py::total"])

    assert list(report.results) == [
        "test_shop.py::test_each[a::b]",
        "test_shop.py::test_each[[]",
        "shop.py::shop.total",
    ]
    assert "test_shop.py::test_each[c]" not in report.listed["test_shop.py"]
    doctest = result_of(report, "shop.total")
    assert doctest.cause == "assertion" and "Got:" in doctest.message


def test_it_attaches_behind_make_and_to_each_run_of_a_command(tmp_path):
    recipe = "test:\n\tpython -m pytest -x a/test_a.py a/test_far.py\n\tpython -m pytest b/test_b.py::test_total\n"
    files = {"a/test_a.py": TEST.replace("4", "5"), "b/test_b.py": TEST + "def test_no(): pass", "c/test_c.py": TEST}
    project = project_with(tmp_path, {"Makefile": recipe, "a/test_far.py": "import marks; marks.mark('far')", **files})
    project.run = "make test"

    report = project.launch(list(files))

    assert {test: result.status for test, result in report.results.items()} == {
        "a/test_a.py::test_total": "failed",
        "b/test_b.py::test_total": "passed",
    }
    assert not project.marks()


@pytest.mark.parametrize("conftest", ["conftest.py", "deep/er/conftest.py"])
@pytest.mark.parametrize(
    ("text", "message"), [("from shop import amount", "amount"), ("raise SystemExit(3)", "exit(3)")]
)
def test_a_conftest_that_does_not_load_fails_the_files_under_it(tmp_path, conftest, text, message):
    report = project_with(tmp_path, {conftest: text, "deep/er/test_shop.py": TEST}).launch()
    assert statuses(report) == {"deep/er/test_shop.py": "failed"}
    assert message in report.results["deep/er/test_shop.py"].message


def test_the_first_targets_run_before_the_last_files_are_imported(tmp_path):
    conftest = """
        import pytest

        @pytest.fixture(scope="session")
        def log():
            yield []

        def pytest_collection_modifyitems(items):
            items[:] = [item for item in items if item.name != "test_dropped"]
    """
    tests = """
        import os, marks
        TESTS_HAD_RUN = os.path.exists(os.environ["OUTSIDE"] + "/ran")

        def test_a(log):
            marks.mark("ran")
            assert len(log) == NUMBER and TESTS_HAD_RUN == (NUMBER >= 6)
            log.append(NUMBER)

        def test_b(): pass
        def test_dropped(): pass
    """
    files = [f"tests/test_{letter}.py" for letter in "ponmlkjihgfedcba"]
    texts = {file: tests.replace("NUMBER", str(number)) for number, file in enumerate(files)}
    project = project_with(tmp_path, {"tests/conftest.py": conftest, **texts})
    targets = [f"{file}::test_a" for file in files] + [f"{files[0]}::test_b"]

    report = project.launch([*targets, f"{files[-1]}::test_dropped"])

    assert list(report.results) == targets
    assert not report.with_status(Status.FAILED) and report.ended.status == 0


def test_a_passed_retry_is_a_pass_and_a_timeout_a_failure(tmp_path):
    tests = """
        import time, pytest
        tries = []

        @pytest.mark.flaky(reruns=1)
        def test_retried():
            tries.append(1)
            assert len(tries) == 2

        @pytest.mark.timeout(0.1)
        def test_slow(): time.sleep(100)

        @pytest.mark.xfail
        def test_expected(): assert False

        def test_fixture(gone): pass
    """
    project = project_with(tmp_path, {"test_shop.py": tests}, "python -m pytest -p rerunfailures -p timeout")

    report = project.launch()

    assert list(statuses(report).values()) == ["passed", "failed", "skipped", "failed"]
    assert result_of(report, "test_slow").cause == "other"
    assert result_of(report, "test_fixture").cause == "missing-name"
    assert result_of(report, "test_fixture").message.startswith("fixture 'gone' not found")


def test_only_a_run_as_written_leaves_reports_and_remembers_failures(tmp_path):
    project = project_with(
        tmp_path, {"test_shop.py": TEST.replace("4", "5")}, "python -m pytest --junitxml=out.xml --lf"
    )
    traces = [project.root / "out.xml", project.root / ".pytest_cache/v/cache/lastfailed"]

    assert statuses(project.launch()) == {"test_total": "failed"}
    assert not any(trace.exists() for trace in traces)
    assert project.launch(as_written=True).ended.status == 1
    assert all(trace.exists() for trace in traces)


XDIST = "python -m pytest -p xdist -n 2"


@pytest.mark.parametrize("as_written", [False, True])
def test_xdist_gives_results_with_true_reach(tmp_path, as_written):
    other = f"""
        import os, shop

        def test_other():
            shop.connect()
            assert ("PYTEST_XDIST_WORKER" in os.environ) == {as_written}
            assert not [name for name in os.environ if "ONTOREF" in name or name == "PYTHONPATH"]
    """
    project = project_with(tmp_path, {"test_shop.py": TEST, "test_other.py": other}, XDIST)

    report = project.launch(as_written=as_written, record_seconds=None)

    assert statuses(report) == {"test_total": "passed", "test_other": "passed"} and report.parallel
    assert sorted(report.test_files) == ["test_other.py", "test_shop.py"]
    assert reach_of(report, "test_total") & {key("shop.py", "total"), key("shop.py", "connect")} == {
        key("shop.py", "total")
    }


def test_each_worker_of_xdist_tears_down_after_a_stop(tmp_path):
    tests = """
        import pytest
        from marks import *

        @pytest.fixture(scope="session")
        def server(worker_id):
            yield worker_id
            mark(f"{worker_id}-down")

        @pytest.mark.parametrize("n", range(6))
        def test_slow(server, n):
            wait(server)
    """
    project = project_with(tmp_path, {"test_slow.py": tests}, XDIST)

    report = project.launch_and_stop(marks=["gw0", "gw1"], as_written=True)

    assert project.marks() == {"gw0", "gw1", "gw0-down", "gw1-down"}
    assert list(statuses(report).values()) == ["cut", "cut"] and len(report.left) == 6


def test_a_stop_while_the_conftest_loads_fails_nothing(tmp_path):
    project = project_with(tmp_path, {"conftest.py": "import marks\nmarks.wait()", "test_shop.py": TEST})
    report = project.launch_and_stop(["test_shop.py"])
    assert statuses(report) == {} and report.left == ["test_shop.py"]


@pytest.mark.parametrize(
    ("run", "command"),
    [
        ("uv run pytest -q a --cov a > log", "uv run pytest -q --cov a --no-cov a/test_a.py::test_b"),
        ('cd a && X="$PWD" python -m pytest -m "$M"', 'cd a && X="$PWD" python -m pytest -m "$M" test_a.py::test_b'),
        ("(cd a; pytest -x test_a.py) | cat", "(cd a; pytest -x test_a.py::test_b)"),
        ("echo pytest && coverage run -m pytest a/*.py", "echo pytest && coverage run -m pytest a/test_a.py::test_b"),
        ("make test", "python -m pytest a/test_a.py::test_b"),
    ],
)
def test_the_command_for_a_failure_is_the_users_own(tmp_path, run, command):
    suite = project_with(tmp_path, {"a/test_a.py": ""}, run).suite()
    assert RUNNER.command(suite, ["a/test_a.py::test_b"]) == command
    assert RUNNER.is_in(run) == (run != "make test")
