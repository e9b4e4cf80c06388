"""Django under `manage.py test`, a script of its own and pytest-django, on SQLite and on a real PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from runners.python_project import MARKS, PythonProject, reach_of, result_of, statuses

from ontoref_hooks.suites.record import key, unpack

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"
RUNS = {"unittest": "python manage.py test --keepdb", "pytest": "pytest -p pytest_django.plugin --reuse-db"}
FILES = {
    "marks.py": MARKS,
    "manage.py": """
        import os, sys
        from django.core.management import execute_from_command_line

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "conf")
        if __name__ == "__main__":
            execute_from_command_line(sys.argv)
    """,
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = conf\npythonpath = .\npython_files = test*.py\n",
    "shop/__init__.py": "",
    "shop/apps.py": """
        from django.apps import AppConfig

        class Shop(AppConfig):
            name = "shop"

            def ready(self):
                pass
    """,
    "shop/models.py": """
        from django.db import models

        class Bill(models.Model):
            net = models.IntegerField()

            def gross(self):
                return self.net * 2
    """,
    "shop/seed.py": """
        import marks

        def first_bill(apps, editor):
            marks.mark("migrated")
            apps.get_model("shop", "Bill").objects.create(net=1)
    """,
    "shop/migrations/__init__.py": "",
    "shop/migrations/0001_first.py": """
        from django.db import migrations, models
        from shop.seed import first_bill

        class Migration(migrations.Migration):
            operations = [
                migrations.CreateModel(
                    "Bill", [("id", models.AutoField(primary_key=True)), ("net", models.IntegerField())]
                ),
                migrations.RunPython(first_bill),
            ]
    """,
    "shop/tests.py": """
        from django.test import TestCase, TransactionTestCase
        from marks import *
        from shop.models import Bill

        class Flushes(TransactionTestCase):
            def test_flushes(self):
                Bill.objects.create(net=5)

        class Bills(TestCase):
            def test_gross(self):
                self.assertEqual(Bill.objects.get().gross(), 2)
    """,
}
FLUSHES, GROSS = "shop/tests.py::Flushes::test_flushes", "shop/tests.py::Bills::test_gross"
BOTH_PASS = {"test_gross": "passed", "test_flushes": "passed"}
SLOW = """
    from django.test import TestCase
    from marks import *

    class Base:
        @classmethod
        def tearDownClass(cls):
            super().tearDownClass()
            mark(cls.__name__ + "-down")

        def test_slow(self):
            wait(type(self).__name__)

    class A(Base, TestCase): pass
    class B(Base, TestCase): pass
    class C(Base, TestCase): pass
"""


class Postgres:
    def __init__(self, programs, port):
        self.psql = [programs / "psql", "-h", "127.0.0.1", "-p", str(port), "-U", "shop", "-Atq", "postgres", "-c"]
        self.settings = {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": "shop" + "_long" * 11,
            "USER": "shop",
            "HOST": "127.0.0.1",
            "PORT": port,
        }

    def sql(self, statement):
        return subprocess.run([*self.psql, statement], check=True, capture_output=True, text=True).stdout.split()

    def databases(self):
        return self.sql("SELECT datname FROM pg_database WHERE NOT datistemplate AND datname != 'postgres'")


@pytest.fixture(scope="module")
def server():
    programs = [*Path("/usr/lib/postgresql").glob("*/bin"), TOOLS / "postgresql/bin"][0]
    folder = tempfile.mkdtemp()
    options = {"cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        shutil.chown(folder, "nobody")
        options["user"] = "nobody"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    subprocess.run([programs / "initdb", "-D", "data", "-U", "shop", "-A", "trust", "--no-sync"], **options)
    flags = f"-h 127.0.0.1 -p {port} -k {folder} -F"
    subprocess.run([programs / "pg_ctl", "-D", "data", "-l", "log", "-o", flags, "start"], **options)
    yield Postgres(programs, port)
    subprocess.run([programs / "pg_ctl", "-D", "data", "-m", "immediate", "stop"], **options)
    shutil.rmtree(folder)


@pytest.fixture
def postgres(server):
    yield server
    for name in server.databases():
        server.sql(f"DROP DATABASE {name} WITH (FORCE)")


def django_project(tmp_path, runner="unittest", database=None, files=None, run=None):
    database = database or {"ENGINE": "django.db.backends.sqlite3", "NAME": "dev.sqlite3"}
    replica = {**database, "TEST": {"MIRROR": "default"}}
    settings = f"""
        SECRET_KEY = "x"
        INSTALLED_APPS = ["shop"]
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
        DATABASES = {{"default": {database!r}, "replica": {replica!r}}}
    """
    files = {**FILES, "conf.py": settings, **(files or {})}
    return PythonProject(tmp_path, runner, files, run or RUNS[runner], TOOLS / "python/bin/python")


def migrates(project, **fields):
    """Run both tests, the one that flushes first in rank, and tell whether the migrations were applied."""
    (project.outside / "migrated").unlink(missing_ok=True)
    report = project.launch([FLUSHES, GROSS], **fields)
    assert list(statuses(report).items()) == list(BOTH_PASS.items()), report.results
    return "migrated" in project.marks()


@pytest.mark.parametrize("runner", RUNS)
def test_the_users_database_is_left_alone_and_the_hooks_is_kept_until_the_cleanup(tmp_path, postgres, runner):
    project = django_project(tmp_path, runner, {**postgres.settings, "TEST": {"NAME": "users"}})
    postgres.sql("CREATE DATABASE users")
    identity = postgres.sql("SELECT oid FROM pg_database WHERE datname = 'users'")

    assert migrates(project)
    assert not migrates(project, as_written=True)
    (kept,) = set(postgres.databases()) - {"users"}
    assert "0a1b2c3d" in kept

    project.replace("shop/seed.py", "net=1", "net=3")
    report = project.launch([GROSS])
    assert "6 != 2" in result_of(report, "test_gross").message
    assert report.connections == [f"127.0.0.1:{postgres.settings['PORT']}"]

    suite = project.suite()
    suite.launcher.run([project.runner.cleanup(suite)], lambda: False)
    assert postgres.databases() == ["users"] and project.runner.cleanup(suite) is None
    assert postgres.sql("SELECT oid FROM pg_database WHERE datname = 'users'") == identity


def test_the_database_of_a_run_that_crashed_is_replaced(tmp_path, postgres):
    project = django_project(tmp_path, database=postgres.settings, run="python manage.py test")
    project.replace("shop/models.py", "return self.net * 2", "__import__('os')._exit(9)")
    assert statuses(project.launch([GROSS])) == {"test_gross": "failed"}
    assert len(postgres.databases()) == 2

    project.replace("shop/models.py", "__import__('os')._exit(9)", "return self.net * 2")
    assert not migrates(project)
    assert len(postgres.databases()) == 1


@pytest.mark.parametrize("runner", RUNS)
def test_a_stop_while_the_database_is_made_leaves_none(tmp_path, postgres, runner):
    project = django_project(tmp_path, runner, postgres.settings)
    project.replace("shop/seed.py", 'marks.mark("migrated")', "marks.wait()")

    report = project.launch_and_stop([GROSS])

    assert "failed" not in statuses(report).values() and report.left == [GROSS]
    assert postgres.databases() == []


def test_parallel_workers_tear_down_after_a_stop(tmp_path, postgres):
    run = "python manage.py test shop.test_slow --parallel 2"
    project = django_project(tmp_path, database=postgres.settings, files={"shop/test_slow.py": SLOW}, run=run)

    report = project.launch_and_stop(marks=["A", "B"], as_written=True)

    assert project.marks() == {"migrated", "A", "B", "A-down", "B-down"}
    assert [result.status for result in report.results.values()] == ["cut", "cut"] and len(report.left) == 3
    assert [name for name in postgres.databases() if not name.endswith("_kept")] == []


@pytest.mark.parametrize(("as_written", "method"), [(False, "fork"), (True, "fork"), (True, "spawn")])
def test_a_parallel_command_gives_results_with_true_reach(tmp_path, as_written, method):
    project = django_project(tmp_path, run="python manage.py test --parallel 2")
    project.replace("conf.py", ", 'TEST': {'MIRROR': 'default'}", "")
    project.replace("conf.py", '"replica"', '"unused"')
    project.replace("shop/tests.py", "(TransactionTestCase)", "(TestCase)")
    starts = f"__import__('multiprocessing').set_start_method({method!r}); execute_from_command_line(sys.argv)"
    project.replace("manage.py", "execute_from_command_line(sys.argv)", starts)

    report = project.launch(as_written=as_written, record_seconds=None)

    assert statuses(report) == BOTH_PASS and report.parallel and report.ended.status == 0
    gross = {key("shop/models.py", "Bill.gross"), key("shop/models.py", "gross")}
    assert gross & reach_of(report, "test_gross") and not gross & reach_of(report, "test_flushes")
    assert {key("conf.py"), key("shop/apps.py"), key("shop/seed.py", "first_bill")} <= set(unpack(report.startup_reach))


@pytest.mark.parametrize("test_name", [None, "kept.sqlite3"])
def test_sqlite_leaves_no_file_and_keeps_its_migrations(tmp_path, test_name):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "dev.sqlite3", "TEST": {"NAME": test_name}}
    project = django_project(tmp_path, database=database, files={"kept.sqlite3": "the user's"})
    files = project.files()

    assert migrates(project) and not migrates(project)

    assert project.files() == files and (project.root / "kept.sqlite3").read_text() == "the user's"
    report = project.launch([GROSS], record_seconds=None)
    assert key("shop/seed.py", "first_bill") in unpack(report.startup_reach)
    project.replace("shop/migrations/0001_first.py", "IntegerField()", "IntegerField(null=True)")
    assert migrates(project)
    project.replace("shop/migrations/0001_first.py", "IntegerField(null=True)", "IntegerField()")
    assert not migrates(project)


@pytest.mark.parametrize("runner", RUNS)
def test_a_test_that_does_not_ask_for_a_database_never_gets_the_real_one(tmp_path, runner):
    plain = """
        import unittest
        from shop.models import Bill

        class Plain(unittest.TestCase):
            def test_plain(self):
                assert Bill.objects.count() == 1
    """
    conftest = """
        import pytest

        @pytest.fixture(autouse=True)
        def everywhere(django_db_setup, django_db_blocker):
            with django_db_blocker.unblock():
                yield
    """
    project = django_project(tmp_path, runner, files={"shop/test_plain.py": plain, "conftest.py": conftest})
    assert statuses(project.launch(["shop/test_plain.py"])) == {"test_plain": "passed"}
    assert "dev.sqlite3" not in project.files()


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        ("conf.py", '"x"', "missing", "NameError"),
        ("shop/models.py", "models.IntegerField()", "models.DecimalField()", "max_digits"),
        ("shop/seed.py", "net=1", "tip=1", "tip"),
    ],
    ids=["settings", "check", "migration"],
)
def test_an_error_before_the_tests_fails_their_file(tmp_path, path, old, new, message):
    project = django_project(tmp_path)
    project.replace(path, old, new)
    report = project.launch([GROSS])
    assert statuses(report) == {"shop/tests.py": "failed"} and message in report.results["shop/tests.py"].message


RUNTESTS = """
    import argparse, os, sys
    import django
    from django.conf import settings
    from django.test.utils import get_runner

    parser = argparse.ArgumentParser()
    parser.add_argument("labels", nargs="*")
    labels = parser.parse_args().labels
    with open(os.environ["OUTSIDE"] + "/launches", "a") as log:
        print(*labels, file=log)
    if "refused" in labels:
        sys.exit("that app needs another database")
    own = [name for name in sorted(os.listdir(os.path.dirname(__file__))) if name.startswith("app")]
    settings.configure(INSTALLED_APPS=[name for name in own if name in labels or not labels])
    django.setup()
    sys.exit(get_runner(settings)().run_tests(labels or own))
"""


def test_a_script_that_finds_its_apps_gets_labels_and_no_more_tests(tmp_path):
    apps = ["app5", "refused", "app4", "samples", "app3", "app2", "app1", "app0"]
    test = "import unittest\n\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
    files = {f"tests/{app}/{name}": text for app in apps for name, text in [("__init__.py", ""), ("tests.py", test)]}
    project = django_project(tmp_path, files={"tests/runtests.py": RUNTESTS, **files}, run="python tests/runtests.py")
    targets = [f"tests/{app}/tests.py::T::test_it" for app in apps[:-1]]
    own_targets = [target for target in targets if "/app" in target]
    launches = tmp_path / "launches"

    report = project.launch(targets)

    assert list(report.results) == own_targets and set(statuses(report).values()) == {"passed"} and not report.left
    launches.unlink()
    assert list(project.launch(targets).results) == own_targets
    assert launches.read_text().splitlines() == ["app5 app4 app3 app2 app1"]

    assert "Ran 1 test" in project.shell(project.runner.command(project.suite(), targets[:1])).stderr
    project.run += " app4"
    assert list(project.launch(targets).results) == ["tests/app4/tests.py::T::test_it"]
