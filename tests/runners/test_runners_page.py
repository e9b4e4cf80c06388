"""The example in docs/contributing/runners.md is a working runner, and does what the page says."""

import re
import shutil
import subprocess
import sys

import pytest
from harness import SOURCE
from msgspec.structs import replace
from suite_harness import PlainLauncher, launch, suite_in

from ontoref_hooks import runners
from ontoref_hooks.suites.model import Cause, Earlier, Edit, Status
from ontoref_hooks.suites.record import Record

PAGE = (SOURCE / "docs/contributing/runners.md").read_text()
*MODULES, TRIAL = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
RUN = re.search(r'^run = "(.*)"', PAGE, re.MULTILINE)[1]
ENV = {"PATH": "/usr/bin:/bin"}
CART, TAX = "web/cart.test.sh", "web/tax.test.sh"


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    """The page's modules are written into a copy of the package, which the driver's process imports too."""
    copy = tmp_path_factory.mktemp("package")
    shutil.copytree(SOURCE / "ontoref_hooks", copy / "ontoref_hooks")
    for code in MODULES:
        file = copy / code.splitlines()[0].removeprefix("# ")
        file.parent.mkdir(exist_ok=True)
        file.write_text(code)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(copy)
        patch.setattr(runners, "__path__", [*runners.__path__, str(copy / "ontoref_hooks/runners")])
        yield runners.named("shtest")
    del sys.modules["ontoref_hooks.runners.shtest"], runners.shtest


@pytest.fixture
def suite(tmp_path):
    """A suite whose contract has `dir = "web"`, in which the tax test fails."""
    web = tmp_path.resolve() / "shop/web"
    web.mkdir(parents=True)
    (web / "lib.sh").write_text("rate=20\n")
    (web / "cart.test.sh").write_text(". ./lib.sh\n")
    (web / "tax.test.sh").write_text('. ./lib.sh; echo "got $rate"; [ $rate = 19 ]\n')
    return replace(suite_in(web.parent, RUN, ENV), folder=web, launcher=PlainLauncher(web))


def test_every_change_reaches_every_test_file(runner, suite):
    reached = runner.reached(suite, [Edit("web/lib.sh", Earlier.UNKNOWN)], Record())
    assert [candidate.target for candidate in reached] == [CART, TAX]


def test_chosen_tests_run_in_order_and_a_failure_can_be_repeated(runner, suite):
    report = launch(runner, suite, [TAX, CART])
    assert [(test.id, test.status) for test in report.results.values()] == [(TAX, "failed"), (CART, "passed")]
    assert (report.results[TAX].message, report.results[TAX].cause) == ("got 20", Cause.ASSERTION)
    assert report.ended.status == 0 and not report.left

    command = runner.command(suite, [TAX])
    pasted = subprocess.run(command, shell=True, cwd=suite.folder, env=ENV, capture_output=True, text=True)
    assert (pasted.returncode, pasted.stdout) == (1, "got 20\n")


def test_as_written_it_keeps_the_status_and_the_output(runner, suite):
    ended = launch(runner, suite, as_written=True).ended
    assert (ended.status, ended.output) == (1, "got 20\n")


def test_a_file_that_is_skipped_or_missing_is_neither_run_nor_left(runner, suite):
    (suite.root / CART).unlink()
    report = launch(runner, suite, [CART, TAX], skip=frozenset({TAX}))
    assert not (report.results or report.left or report.problem)


def test_a_missing_command_is_a_problem_and_no_failure(runner, suite):
    report = launch(runner, replace(suite, run="no-such-shell"), [CART, TAX])
    assert "no-such-shell" in report.problem and report.lacks_command
    assert not report.results and report.left == [CART, TAX]


def test_no_test_starts_after_a_request_to_stop(runner, suite):
    (suite.root / CART).write_text(f"touch began; until [ -e '{suite.scratch}'/*/stop ]; do sleep 0.05; done\n")
    launcher = PlainLauncher(suite.folder, stop_when=(suite.folder / "began").exists)
    report = launch(runner, replace(suite, launcher=launcher), [CART, TAX])
    assert TAX not in report.results and TAX in report.left


def test_the_lines_for_trying_it_work(runner, suite):
    exec(TRIAL, {"RUNNER": runner, "Status": Status, "folder": suite.folder})
