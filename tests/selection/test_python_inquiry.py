"""What holds alike under pytest and unittest."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from python_suites import Tree, name, proofs

from ontoref_hooks import selection
from ontoref_hooks.selection import Earlier, Edit, Ended

SHOP = """
    RATE = 2

    def total(n):
        return n * RATE

    def label(name):
        return name.title()

    def greeting():
        with open("greeting.txt") as file:
            return file.read()
"""
TESTS = """
    import os
    import unittest

    from shop import RATE, greeting, label, total

    class TestShop(unittest.TestCase):
        def test_total(self):
            self.assertEqual(total(2), 4)

        def test_label(self):
            assert not os.path.exists(os.environ["OUTSIDE"] + "/outage")
            self.assertEqual(label("ann"), "Ann")

        def test_rate(self):
            self.assertLess(RATE, 3)

        def test_greeting(self):
            self.assertEqual(greeting(), "hello")
"""
FILES = {"shop.py": SHOP, "greeting.txt": "hello", "tests/__init__.py": "", "tests/test_shop.py": TESTS}


def case(body, imports="os"):
    methods = "".join(f"    def test_{name}(self):\n        {line}\n" for name, line in body.items())
    return f"import unittest, shop, {imports}\n\nclass TestMore(unittest.TestCase):\n{methods}"


@pytest.fixture(params=["pytest", "unittest"])
def cold(request, tmp_path):
    return Tree(tmp_path, request.param, FILES)


@pytest.fixture
def tree(cold):
    assert len(cold.whole().passed) == 4
    return cold


def test_only_the_tests_that_entered_the_function_are_run(tree):
    tree.replace("shop.py", "n * RATE", "RATE * n")
    outcome = tree.inquire()
    assert outcome == selection.Outcome(passed=("tests/test_shop.py::TestShop::test_total",))
    assert selection.unrecorded(tree.suite) == []


def test_a_break_is_proven_with_no_record_and_its_command_fails(cold):
    cold.replace("shop.py", "n * RATE", "n + RATE + 1")
    assert cold.reached()[0] == "test_total"
    outcome = cold.inquire()
    assert proofs(outcome) == {"test_total": "broken"} and "5 != 4" in outcome.failures[0].message
    pasted = cold.shell(outcome.command)
    assert pasted.returncode == 1 and ("1 failed in" in pasted.stdout or "Ran 1 test" in pasted.stderr)
    assert sorted(map(name, outcome.left)) == ["test_greeting", "test_label", "test_rate"]
    assert len(cold.inquire(only=outcome.left).passed) == 3


def test_an_outage_blames_nobody(tree):
    (tree.outside / "outage").touch()
    tree.replace("shop.py", "name.title()", "str(name).title()")
    assert proofs(tree.inquire()) == {"test_label": "inherited"}


def test_a_constant_and_a_data_file_reach_their_tests(tree):
    tree.write({"greeting.txt": "bye"})
    tree.replace("shop.py", "RATE = 2", "RATE = 3")
    found = proofs(tree.inquire(only=selection.reached(tree.suite, tree.edits).targets))
    assert found == {"test_greeting": "broken", "test_rate": "broken", "test_total": "broken"}


@pytest.mark.parametrize("text", ["def total(:\n", None], ids=["syntax", "deleted"])
def test_a_module_that_no_longer_loads_fails_its_tests(cold, text):
    cold.write({"shop.py": text})
    assert proofs(cold.inquire()) == {"tests/test_shop.py": "broken"}


def test_a_new_test_that_fails_is_new_and_runs_alone(tree):
    tree.replace(
        "tests/test_shop.py", "    def test_rate", "    def test_free(self):\n        1 / 0\n\n    def test_rate"
    )
    outcome = tree.inquire()
    assert proofs(outcome) == {"test_free": "new"} and not outcome.passed


def test_a_new_test_that_needs_the_one_before_it_does_not_block(cold):
    cold.write({"tests/test_more.py": case({"a_first": "shop.ready = True"})})
    cold.whole()
    cold.write({"tests/test_more.py": case({"a_first": "shop.ready = True", "b_second": "assert shop.ready"})})
    assert proofs(cold.inquire()) == {"test_b_second": "flaky"}


def test_old_failures_do_not_hide_a_new_one(cold):
    cold.write({"tests/test_a.py": case({f"total_rate_{n}": "assert shop.total(RATE)" for n in range(5)})})
    cold.new_turn()
    cold.replace("shop.py", "n * RATE", "n + RATE + 1")
    found = proofs(cold.inquire(first=[f"tests/test_a.py::TestMore::test_total_rate_{n}" for n in range(5)]))
    assert found.pop("test_total") == "broken" and list(found.values()) == ["inherited"] * 5


def test_neither_text_reaches_the_bytecode_cache(cold):
    cold.replace("shop.py", "n * RATE", "n - RATE")
    cold.replace("tests/test_shop.py", "total(2), 4", "total(3), 6")
    assert proofs(cold.inquire()) == {"test_total": "broken"}
    assert [file.name.partition(".")[0] for file in cold.root.rglob("*.pyc")] == ["__init__"]


def test_a_whole_run_sees_an_edit_of_the_same_size_in_the_second_of_the_cache(tree):
    source = tree.root / "shop.py"
    second = int(source.stat().st_mtime)
    for cache in tree.root.rglob("shop.*.pyc"):
        os.utime(cache, (second, second + 0.2))
    tree.replace("shop.py", "n * RATE", "n - RATE")
    os.utime(source, (second, second + 0.7))
    assert list(proofs(tree.whole())) == ["test_total"]


def test_a_break_seen_only_by_a_subprocess_is_proven_by_the_pass_on_record(cold):
    line = "subprocess.run(['python', '-B', '-c', 'import shop; assert shop.total(1) == 2'], check=True)"
    cold.write({"tests/test_more.py": case({"command": line}, "subprocess")})
    cold.whole()
    cold.replace("shop.py", "n * RATE", "(n + RATE)")
    assert proofs(cold.inquire()) == {"test_command": "broken"}


def test_a_file_that_somebody_else_changed_too_proves_nothing(tree):
    tree.replace("shop.py", "n * RATE", "n - RATE")
    assert proofs(tree.inquire([Edit("shop.py", tree.before["shop.py"], foreign=True)])) == {"test_total": "unproven"}
    assert proofs(tree.inquire([Edit("shop.py", Earlier.UNKNOWN)]))["test_total"] == "broken"


@pytest.mark.parametrize(
    ("how", "text"),
    [
        ("skipped", TESTS.replace("def test_total", "@unittest.skip('later')\n        def test_total")),
        ("deleted", TESTS.replace("def test_total", "def total").replace("def test_rate", "def rate")),
        ("deleted", None),
    ],
    ids=["skip", "function", "file"],
)
def test_silencing_a_test_that_would_have_failed_is_found(cold, how, text):
    cold.write({"tests/test_more.py": case({"other": "pass"})})
    cold.new_turn()
    cold.replace("shop.py", "n * RATE", "n - RATE")
    cold.write({"tests/test_shop.py": text})
    outcome = cold.inquire()
    assert not outcome.failures and [(name(found.id), found.how) for found in outcome.silenced] == [("test_total", how)]


def test_tests_see_the_users_own_environment(cold):
    line = "assert not [v for v in [*os.environ.items(), *sys.path] if 'probe' in str(v).lower()]"
    cold.write({"tests/test_more.py": case({"clean": line, "site": "assert sys.marked"}, "os, sys")})
    cold.write({"site/sitecustomize.py": "import sys\nsys.marked = True\n"})
    cold.run = f"PYTHONPATH=site {cold.run}"
    outcome = cold.whole()
    assert proofs(outcome) == {} and len(outcome.passed) == 6


def test_subtests_and_shared_set_up(cold):
    text = """
        import unittest, shop

        class TestParts(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.name = shop.label("bo")

            def test_one(self):
                for n in range(3):
                    with self.subTest(n=n):
                        assert shop.total(n) < 5

            def test_two(self):
                assert self.name
    """
    cold.write({"tests/test_parts.py": text, "tests/test_shop.py": None})
    cold.whole()
    cold.replace("shop.py", "n * RATE", "n * RATE * 2")
    assert proofs(cold.inquire()) == {"test_one": "broken"}
    cold.new_turn()
    cold.replace("shop.py", "name.title()", "name.tidy()")
    assert sorted(cold.reached()) == ["test_one", "test_two"]
    assert proofs(cold.inquire(only=["tests/test_parts.py::TestParts::test_two"])) == {"test_two": "broken"}


def test_a_killed_run_still_tells_what_passed(cold):
    cold.write({"tests/test_more.py": case({"a": "pass", "b": "os._exit(9)", "c": "pass"})})
    outcome = cold.inquire(only=["tests/test_more.py"])
    assert "crashed in tests/test_more.py::TestMore::test_b with status 9" in outcome.problem
    assert [*map(name, outcome.passed)] == ["test_a"] and [*map(name, outcome.left)] == ["test_b", "test_c"]


def test_with_no_time_everything_is_left(cold):
    cold.replace("shop.py", "n * RATE", "RATE * n")
    steps = cold.steps(seconds=1)
    next(steps)
    with pytest.raises(StopIteration) as stop:
        steps.send(Ended(None, 0.0))
    assert stop.value.value == selection.Outcome(left=("tests/test_shop.py",))


def test_a_command_that_hides_the_environment_cannot_be_attached_to(cold):
    cold.run = cold.run.replace("python", "python -E")
    cold.replace("shop.py", "n * RATE", "RATE * n")
    outcome = cold.inquire()
    assert not outcome.attached and "could not attach" in outcome.problem and outcome.left == ("tests/test_shop.py",)


def test_a_suite_with_no_tests_is_a_problem_each_time(cold):
    cold.write({"tests/test_shop.py": ""})
    assert "collected no tests" in cold.whole().problem
    cold.replace("shop.py", "n * RATE", "RATE * n")
    assert "collected no tests" in cold.inquire().problem


def test_an_endless_test_is_put_off_until_the_others_have_run(cold):
    body = {"a_total": "while shop.total(2) != 4: time.sleep(0.01)"}
    cold.write({"tests/test_more.py": case(body, "time")})
    cold.new_turn()
    cold.replace("shop.py", "n * RATE", "n - RATE")
    outcome = cold.inquire(seconds=25, first=["tests/test_more.py::TestMore::test_a_total"])
    assert proofs(outcome) == {"test_total": "broken"}
    assert "tests/test_more.py::TestMore::test_a_total" in outcome.left


@pytest.mark.parametrize("reaction", ["raise", "pass", "self.fail()"])
def test_an_interrupted_test_is_left_whatever_it_makes_of_the_interrupt(cold, reaction):
    wait = "open('waiting', 'w').close(); time.sleep(60)"
    cold.write(
        {"tests/test_more.py": case({"slow": f"try: {wait}\n        except KeyboardInterrupt: {reaction}"}, "time")}
    )
    slow = "tests/test_more.py::TestMore::test_slow"
    steps = cold.steps([], seconds=None, only=[slow])
    launch, began = next(steps), time.monotonic()
    with subprocess.Popen(launch.argv, cwd=cold.root, env=launch.env, start_new_session=True) as process:
        while not (cold.root / "waiting").exists():
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        time.sleep(0.5)
        ended = Ended(None, time.monotonic() - began)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    with pytest.raises(StopIteration) as stop:
        steps.send(ended)
    assert stop.value.value == selection.Outcome(left=(slow,))
