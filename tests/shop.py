"""A project with a unittest suite, one of whose tests can be made slow."""

SHOP = """\
RATE = 2


def total(n):
    return n * RATE


def label(name):
    return name.title()


def archive():
    return "kept"
"""
TESTS = """\
import os
import time
import unittest

from src import shop


class Shop(unittest.TestCase):
    def setUp(self):
        with open({tally!r}, "a") as tally:
            print(self._testMethodName, file=tally)

    def test_archive(self):
        while os.path.exists({slow!r}):
            time.sleep(0.05)
        self.assertEqual(shop.archive(), "kept")

    def test_total(self):
        self.assertEqual(shop.total(2), 4)

    def test_label(self):
        self.assertFalse(os.path.exists({outage!r}))
        self.assertEqual(shop.label("ann"), "Ann")
"""
WRONG_TOTAL = SHOP.replace("n * RATE", "n + RATE + 1")
LOST = SHOP.replace('"kept"', '"lost"')


def adopt(project, run="python -m unittest -q", select="unittest", **settings):
    """With its reach on record. The files `slow` and `outage` in the scratch folder sway two of the tests."""
    places = {name: str(project.scratch / name) for name in ("tally", "slow", "outage")}
    project.sh("git rm -q src/app.py src/lib.py")
    project.write(".gitignore", "__pycache__\n")
    project.write("src/shop.py", SHOP)
    project.write("test_shop.py", TESTS.format(**places))
    project.sow("job", {"id": "tests", "run": run, "pay_at": "Turn", "select": select}, scope="*.py")
    project.settings(**{"budget": "2m"} | settings)
    project.trust()
    project.run("pay", "--at", "Turn", "--all")
    assert len(project.ran()) == 3
