"""What holds alike under pytest and unittest."""

import os
import sys

import pytest
from runners.python_project import MARKS, PythonProject, reach_of, result_of, statuses

from ontoref_hooks.suites.record import UNSEEN, key, unpack

SHOP = """
    import os

    def total(n):
        return n * 2

    def label(name):
        return name.title()

    def greeting():
        with open("data/greeting.txt") as file:
            return file.read() * len(os.listdir("data"))

    def rate():
        return 2

    RATE = rate()
"""
TESTS = """
    import subprocess, unittest
    import shop

    class Base:
        def test_inherited(self):
            assert self.name

    class TestShop(Base, unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.name = shop.label("ann")

        def test_total(self):
            self.assertEqual(shop.total(2), 4)

        def test_greeting(self):
            self.assertEqual(shop.greeting(), "hello")

        def test_process(self):
            subprocess.run(["true"])

        @unittest.skip("later")
        def test_skipped(self):
            pass

        @unittest.expectedFailure
        def test_expected(self):
            assert False
"""
FILES = {
    "shop.py": SHOP,
    "marks.py": MARKS,
    "data/greeting.txt": "hello",
    "tests/__init__.py": "",
    "tests/test_shop.py": TESTS,
}
IN_SHOP = "tests/test_shop.py::TestShop::"


def case(**bodies):
    methods = "".join(f"    def {name}(self):\n        {line}\n" for name, line in bodies.items())
    return f"import os, sys, unittest, shop\nfrom marks import *\n\nclass TestMore(unittest.TestCase):\n{methods}"


@pytest.fixture(params=["pytest", "unittest"])
def project(request, tmp_path):
    return PythonProject(tmp_path, request.param, FILES)


def test_a_whole_run_tells_each_result_with_its_reach(project):
    report = project.launch(record_seconds=None)

    assert statuses(report) == {
        **dict.fromkeys(["test_total", "test_greeting", "test_process", "test_inherited"], "passed"),
        **dict.fromkeys(["test_skipped", "test_expected"], "skipped"),
    }
    assert report.test_files == ["tests/test_shop.py"]
    assert sorted(report.listed["tests/test_shop.py"]) == sorted(report.results)
    total, greeting = reach_of(report, "test_total"), reach_of(report, "test_greeting")
    assert {key("shop.py"), key("shop.py", "total"), key("shop.py", "label")} <= total
    assert {key("data/greeting.txt"), key("data"), key("shop.py", "label")} <= greeting
    assert key("shop.py", "total") not in greeting and UNSEEN not in total
    assert UNSEEN in reach_of(report, "test_process")
    assert result_of(report, "test_skipped").reach is None
    startup = set(unpack(report.startup_reach))
    assert key("shop.py", "rate") in startup
    assert startup.isdisjoint([key("shop.py", "total"), key("tests"), key(""), UNSEEN])


def test_targets_run_in_their_order_and_no_other_file_is_imported(project):
    project.write(
        {"tests/test_far.py": "import marks\nmarks.mark('imported')", "tests/test_more.py": case(test_a="1/0")}
    )
    in_shop = [IN_SHOP + "test_total", "tests/test_shop.py::Base::test_inherited", IN_SHOP + "test_greeting"]
    project.run += " && touch $OUTSIDE/went-on"

    report = project.launch([*in_shop, "tests/test_more.py", "tests/test_gone.py"], skip={IN_SHOP + "test_greeting"})

    in_order = [("test_total", "passed"), ("test_inherited", "passed"), ("test_a", "failed")]
    assert list(statuses(report).items()) == in_order
    assert project.marks() == {"went-on"} and not report.left and report.test_files is None


def test_as_written_keeps_the_users_options_and_exit_status(project):
    project.write({"tests/test_more.py": case(test_a="assert 1 == 2", test_b="pass")})
    project.run += {"pytest": " -x", "unittest": " -f"}[project.runner.name]

    report = project.launch(as_written=True)

    assert statuses(report) == {"test_a": "failed"} and report.ended.status == 1
    assert statuses(project.launch(["tests/test_more.py"])) == {"test_a": "failed", "test_b": "passed"}


def test_a_failure_has_its_message_and_its_cause(project):
    project.replace("shop.py", "name.title()", "name.tidy()")
    tests = case(
        test_unmet="self.assertEqual(shop.total(1), 3)",
        test_renamed="shop.amount(1)",
        test_signature="shop.total(1, 2)",
        test_inside="shop.label('a')",
        test_parts="for n in range(3):\n            with self.subTest(n=n): assert n != 1",
    )
    project.write({"tests/test_more.py": tests})

    report = project.launch(["tests/test_more.py", IN_SHOP + "test_total", IN_SHOP + "test_greeting"])

    assert set(statuses(report).values()) == {"failed"}
    assert {name: result_of(report, name).cause for name in statuses(report)} == {
        **dict.fromkeys(["test_unmet", "test_parts"], "assertion"),
        **dict.fromkeys(["test_renamed", "test_signature"], "missing-name"),
        **dict.fromkeys(["test_inside", "test_total", "test_greeting"], "other"),
    }
    assert result_of(report, "test_unmet").message.startswith("AssertionError: 2 != 3")
    assert "tidy" in result_of(report, "test_greeting").message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def total(:", "SyntaxError"),
        ("import sys\nsys.exit(2)", "sys.exit(2)"),
        ("import os\nos._exit(9)", "status 9"),
    ],
    ids=["syntax", "exit", "crash"],
)
def test_a_file_that_does_not_load_fails_alone(project, text, message):
    project.write({"shop.py": text, "tests/test_a.py": case(test_a="pass").replace(", shop", "")})

    report = project.launch(["tests/test_a.py", "tests/test_shop.py"])

    failed = {test: result.message for test, result in report.results.items() if result.status == "failed"}
    assert list(failed) == ["tests/test_shop.py"] and message in failed["tests/test_shop.py"]


def test_a_package_that_does_not_load_fails_its_files(project):
    project.write({"tests/__init__.py": "from shop import amount"})
    result = project.launch(["tests/test_shop.py"]).results["tests/test_shop.py"]
    assert (result.status, result.cause) == ("failed", "missing-name") and "amount" in result.message


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "raise KeyboardInterrupt"])
def test_a_test_that_ends_the_run_fails_and_the_rest_are_left(project, ending):
    project.write({"tests/test_more.py": case(test_a="pass", test_b=ending, test_c="pass")})
    report = project.launch(["tests/test_more.py"])
    assert statuses(report) == {"test_a": "passed", "test_b": "failed"}
    assert report.left == ["tests/test_more.py::TestMore::test_c"]


def test_a_wrong_option_is_a_problem(project):
    project.run += " --nonsense"
    report = project.launch(["tests/test_shop.py"])
    assert "unrecognized arguments: --nonsense" in report.problem
    assert not report.results and report.left == ["tests/test_shop.py"]


def test_a_command_that_hides_the_environment_is_not_attached_to(project):
    project.run = project.run.replace("python", "python -E")
    assert not project.launch(["tests/test_shop.py"]).attached


def test_tests_see_only_the_users_own_environment(project):
    clean = "assert not [v for v in [*os.environ, *sys.path] if 'probe/' in v + '/' and 'runners' in v or 'ONTO' in v]"
    variables = (
        "assert [os.getenv(v) for v in ('PYTHONPATH', 'PYTHONHASHSEED', 'COVERAGE_FILE')] == ['site', None, None]"
    )
    project.write({"site/sitecustomize.py": "import sys\nsys.marked = True\n"})
    project.write(
        {"tests/test_more.py": case(test_clean=clean, test_variables=variables, test_site="assert sys.marked")}
    )
    project.run = f"PYTHONPATH=site {project.run}"

    assert list(statuses(project.launch(["tests/test_more.py"], repeatable=True)).values()) == ["passed"] * 3


def test_odd_tests_cause_no_fault(project):
    tests = """
        import json, os, sys, tempfile, unittest, shop
        from unittest import mock

        class TestOdd(unittest.TestCase):
            def test_a_deletes_its_folder(self):
                with tempfile.TemporaryDirectory() as folder:
                    os.chdir(folder)
                    open("out", "w").close()

            def test_b_closes_descriptors(self):
                os.closerange(30, 200)

            def test_c_forks(self):
                if os.fork() == 0:
                    os._exit(0)
                os.wait()

            def test_d_pauses_profiling(self):
                found = sys.getprofile()
                sys.setprofile(None)
                shop.total(1)
                sys.setprofile(found)

        class TestPatched(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                for name in "os.write os.open os.lstat os.getpid json.dumps time.monotonic builtins.open".split():
                    patch = mock.patch(name)
                    patch.start()
                    cls.addClassCleanup(patch.stop)

            def test_e(self):
                shop.total(1)

            def test_f(self):
                pass
    """
    project.write({"tests/test_odd.py": tests})

    report = project.launch(["tests/test_odd.py"], record_seconds=None)

    assert list(statuses(report).values()) == ["passed"] * 6
    assert UNSEEN in reach_of(report, "test_c_forks")
    assert key("shop.py", "total") in reach_of(report, "test_e")
    paused = result_of(report, "test_d_pauses_profiling").reach
    assert paused is None or key("shop.py", "total") in unpack(paused)


@pytest.mark.parametrize("record_seconds", [600, None])
def test_busy_threads_are_let_go_only_in_a_hurry_and_no_test_gets_too_small_a_reach(project, record_seconds):
    is_followed = record_seconds is None and sys.version_info < (3, 12)
    tests = f"""
        import sys, unittest, shop
        from concurrent.futures import ThreadPoolExecutor

        POOL = ThreadPoolExecutor(1)

        class TestThreads(unittest.TestCase):
            def test_a_quiet(self):
                POOL.submit(shop.total, 1).result()

            def test_b_busy(self):
                POOL.submit(lambda: sum(map(shop.total, range(600_000)))).result()
                assert bool(POOL.submit(sys.getprofile).result()) == {is_followed}

            def test_c_beside_that_thread(self):
                POOL.submit(shop.label, "ann").result()
                POOL.shutdown()

            def test_d_after_its_end(self):
                with ThreadPoolExecutor(1) as pool:
                    pool.submit(shop.label, "ann").result()
    """
    project.write({"tests/test_threads.py": tests})

    report = project.launch(["tests/test_threads.py"], record_seconds=record_seconds)

    assert list(statuses(report).values()) == ["passed"] * 4
    assert key("shop.py", "total") in reach_of(report, "test_a_quiet")
    beside = result_of(report, "test_c_beside_that_thread").reach
    assert beside is None or key("shop.py", "label") in unpack(beside)
    assert key("shop.py", "label") in reach_of(report, "test_d_after_its_end")


def test_only_a_connection_to_somebody_elses_server_is_told(project):
    own = (
        "import socket; server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname())"
    )
    other = "import socket; socket.socket(socket.AF_UNIX).connect_ex(os.environ['OUTSIDE'] + '/db')"
    project.write({"tests/test_more.py": case(test_own=own, test_other=other)})
    assert project.launch(["tests/test_more.py"]).connections == [f"{project.outside}/db"]


def test_an_edit_of_the_same_size_and_time_is_not_hidden_by_bytecode(project):
    source = project.root / "shop.py"
    os.utime(source, (1e9, 1e9))
    assert statuses(project.launch([IN_SHOP + "test_total"])) == {"test_total": "passed"}
    assert list(project.root.glob("__pycache__/shop.*"))

    project.replace("shop.py", "n * 2", "n - 2")
    os.utime(source, (1e9, 1e9))

    assert statuses(project.launch([IN_SHOP + "test_total"], changed=["shop.py"])) == {"test_total": "failed"}
    assert not list(project.root.glob("__pycache__/shop.*"))


def test_no_bytecode_is_written_where_git_would_show_it(project):
    project.write({".gitignore": ""})
    assert statuses(project.launch([IN_SHOP + "test_total"])) == {"test_total": "passed"}
    assert not list(project.root.rglob("*.pyc*"))


TEARS_DOWN = """
    import unittest
    from marks import *

    def tearDownModule():
        mark("module")

    class TestSlow(unittest.TestCase):
        @classmethod
        def tearDownClass(cls):
            mark("class")

        def tearDown(self):
            time.sleep(0.2)
            mark("test")

        def test_a(self):
            self.addCleanup(mark, "cleanup")
            BODY

        def test_b(self):
            mark("started another")
"""
ENDLESS = {
    "sleep": "wait()",
    "loop": "mark('waiting')\n            while True:\n                with self.subTest(): sum(range(10**5))",
}


@pytest.mark.parametrize("form", ENDLESS)
def test_an_endless_test_is_broken_off_and_torn_down(project, form):
    project.write({"tests/test_slow.py": TEARS_DOWN.replace("BODY", ENDLESS[form])})

    report = project.launch_and_stop(["tests/test_slow.py"])

    assert statuses(report) == {"test_a": "cut"}
    assert project.marks() == {"waiting", "test", "cleanup", "class", "module"}
    assert [test.rpartition("::")[2] for test in report.left] == ["test_a", "test_b"]


def test_a_teardown_is_never_broken_off(project):
    until_stopped = (
        "mark('waiting'); import glob\n            while not glob.glob('../*/scratch/*/stop'): time.sleep(0.01)"
    )
    project.write({"tests/test_slow.py": TEARS_DOWN.replace("BODY", until_stopped).replace("0.2", "2.3")})

    project.launch_and_stop(["tests/test_slow.py"])

    assert project.marks() == {"waiting", "test", "cleanup", "class", "module"}


def test_a_stop_while_a_file_loads_is_no_failure(project):
    project.write({"tests/test_a.py": "import marks\nmarks.wait()"})
    report = project.launch_and_stop(["tests/test_a.py", "tests/test_shop.py"])
    assert statuses(report) == {"tests/test_a.py": "cut"}
    assert report.left == ["tests/test_a.py", "tests/test_shop.py"]


def test_the_command_for_a_failure_runs_just_that_test(project):
    project.replace("shop.py", "n * 2", "n + 3")
    pasted = project.shell(project.runner.command(project.suite(), [IN_SHOP + "test_total"]))
    assert pasted.returncode == 1
    assert "1 failed in" in pasted.stdout or "Ran 1 test" in pasted.stderr
