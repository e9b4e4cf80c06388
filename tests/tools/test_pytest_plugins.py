"""pytest with the plugins that write files, choose tests, or move the clock."""

from pathlib import Path

import pytest
from runners.python_project import PythonProject, statuses

PYTHON = Path(__file__).resolve().parents[2] / "build/tools/python/bin/python"
TESTS = """
    import freezegun, pytest

    @pytest.fixture(scope="module", autouse=True)
    def long_ago():
        with freezegun.freeze_time("2020-02-02"):
            yield

    @pytest.mark.parametrize("n", range(5))
    def test_order(n): pass

    def test_syrupy(snapshot):
        assert snapshot == 1

    def test_regressions(data_regression):
        data_regression.check({"n": 1})
"""
OPTIONS = "--cov . --cov-report html --snapshot-update --force-regen"


def project_with(tmp_path, run):
    project = PythonProject(tmp_path, "pytest", {"test_all.py": TESTS}, run, PYTHON)
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    return project


@pytest.mark.parametrize("run", [f"pytest {OPTIONS}", "coverage run -m pytest --testmon"])
def test_plugins_write_nothing_and_keep_the_order(tmp_path, run):
    project = project_with(tmp_path, run)
    files = project.files()

    report = project.launch(["test_all.py"], record_seconds=None)

    in_order = [(f"test_order[{n}]", "passed") for n in range(5)]
    assert list(statuses(report).items()) == [*in_order, ("test_syrupy", "failed"), ("test_regressions", "failed")]
    assert all(0 <= result.seconds < 60 and result.reach for result in report.results.values())
    assert project.files() == files


def test_as_written_they_do_all_that_they_do_for_the_user(tmp_path):
    project = project_with(tmp_path, f"pytest {OPTIONS}")

    report = project.launch(as_written=True)

    assert statuses(report)["test_syrupy"] == "passed"
    written = {"htmlcov/index.html", "__snapshots__/test_all.ambr", "test_all/test_regressions.yml"}
    assert written <= project.files()
