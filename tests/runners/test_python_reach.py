"""Which tests each kind of change reaches, by the record of one real run of pytest."""

import os
import shutil
import sys
import textwrap

import pytest
from suite_harness import suite_in

from ontoref_hooks import runners, suites
from ontoref_hooks.suites.model import Earlier, Edit
from ontoref_hooks.suites.record import Record, RecordEntry, key, pack

PYTEST = runners.named("pytest")
PRICES = "src/shop/prices.py"
FILES = {
    "pytest.ini": "[pytest]\npythonpath = src\naddopts = --doctest-modules\n",
    "src/shop/__init__.py": "",
    PRICES: '''
        import functools
        from fractions import Fraction

        def build():
            return {"a": 1}

        TABLE = build()
        _SEEN = {}

        class Cart:
            limit = 3

            def size(self, spare=False):
                """How much it holds."""
                return 0

        def load():
            return 5

        def fetch():
            return load()

        @functools.lru_cache
        def rate():
            return fetch()

        def count():
            return 13

        stock = functools.cache(count)

        def weigh(name):
            return 9

        def weight(name):
            if name not in _SEEN:
                _SEEN[name] = weigh(name)
            return _SEEN[name]

        def double(n):
            """
            >>> double(2)
            4
            """
            return 2 * n

        def tax():
            return 11

        def shout():
            return "loud"

        def unused():
            return None
    ''',
    "src/shop/routes.py": "from .prices import shout, unused\n\nROUTES = {'/': shout}\n",
    "src/shop/other.py": "def other():\n    return 1\n",
    "src/shop/fees/__init__.py": "",
    "tests/conftest.py": "",
    "tests/sums.json": "[1]\n",
    "tests/test_prices.py": """
        import pytest
        from shop import prices

        def test_table(): assert prices.TABLE
        def test_limit(): assert prices.Cart.limit == 3
        def test_size(): assert prices.Cart().size() == 0
        def test_rate(): assert prices.rate()
        def test_rate_again(): assert prices.rate()
        def test_stock(): assert prices.stock()
        def test_weight(): assert prices.weight("a")
        def test_weight_again(): assert prices.weight("a")

        @pytest.mark.parametrize("n", [0, 1])
        def test_tax(n): assert not n or prices.tax()
    """,
    "tests/test_routes.py": "from shop.routes import ROUTES\n\ndef test_route():\n    assert ROUTES['/']()\n",
    "tests/test_other.py": """
        import pytest
        from shop.other import other

        def test_other(): assert other()
        def test_sums(): assert open("tests/sums.json").read()

        @pytest.mark.skip
        def test_skipped(): pass
    """,
    "tests/test_fees.py": """
        import pkgutil
        from shop import fees

        def test_fees(): assert not list(pkgutil.iter_modules(fees.__path__))
    """,
}
TEST_FILES = {path for path in FILES if "/test_" in path}
LOAD_PRICES = {"tests/test_prices.py", "tests/test_routes.py", "tests/test_fees.py"}


class Shop:
    def __init__(self, root):
        self.root = root
        self.edits = []
        for path, text in FILES.items():
            self.write(path, textwrap.dedent(text))
        self.edits = []

    @property
    def suite(self):
        env = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return suite_in(self.root, f"{sys.executable} -m pytest -q -p no:cacheprovider", env)

    def write(self, path, text):
        file = self.root / path
        self.edits.append(Edit(path, file.read_bytes() if file.exists() else Earlier.ABSENT))
        file.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            file.unlink()
        else:
            file.write_bytes(os.fsencode(text))

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new))

    def targets(self):
        return suites.choose(PYTEST, self.suite, self.edits).targets

    def tests(self):
        return [target.rpartition("::")[2] for target in self.targets()]

    def files(self):
        return TEST_FILES.intersection(self.targets())


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    suite = Shop(tmp_path_factory.mktemp("recorded") / "shop").suite
    report = suites.run_as_written(PYTEST, suite, content="first")
    assert (report.ended.status, report.tests_run) == (0, 15)
    return suite.record


@pytest.fixture
def unrecorded(tmp_path):
    return Shop(tmp_path / "shop")


@pytest.fixture
def shop(unrecorded, record):
    """The same files under another root, as in a private copy."""
    shutil.copy(record, unrecorded.suite.record)
    return unrecorded


@pytest.mark.parametrize(
    ("old", "new", "tests"),
    [
        ("return 0", "return 1", {"test_size"}),
        ("return 0", "return (0)  # empty\n", set()),
        ("\n", "\r\n", set()),
        ("\nimport functools", "\ufeffimport functools", set()),
        ("2 * n", "3 * n", {"shop.prices.double"}),
        ("return 11", "return 12", {"test_tax[1]", "test_tax"}),
        ("return 9", "return 8", {"test_weight", "test_weight_again"}),
    ],
    ids=["body", "layout", "CRLF", "BOM", "doctest", "all parameters", "hand-made cache"],
)
def test_a_change_in_a_body_reaches_just_the_tests_that_use_it(shop, old, new, tests):
    shop.replace(PRICES, old, new)
    assert set(shop.tests()) == tests


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("limit = 3", "limit = 4"),
        ("spare=False", "spare=True"),
        ("How much", "What"),
        ("def tax", "@staticmethod\ndef tax"),
        ("return 11", "yield 11"),
        ("from fractions import Fraction", "if False:\n    from fractions import Fraction"),
        ("TABLE = build()\n_SEEN = {}", "_SEEN = {}\nTABLE = build()"),
        ('{"a": 1}', "{}"),
        ("return 5", "return 6"),
        ("return 13", "return 14"),
        ("return None", "return ("),
        ("return None", "await None"),
        ("return None", "return '\udcff'"),
    ],
    ids=[
        *("constant", "signature", "docstring", "decorator", "generator", "nesting", "order"),
        *("run at start-up", "behind a cache", "passed to a cache", "syntax error", "does not compile", "not UTF-8"),
    ],
)
def test_any_other_change_reaches_the_files_that_may_load_the_module(shop, old, new):
    shop.replace(PRICES, old, new)
    assert shop.files() == LOAD_PRICES


def test_the_users_of_a_changed_name_come_first(shop):
    shop.replace(PRICES, "limit = 3", "limit = 4")
    assert shop.tests()[0] == "test_limit"


def test_a_name_that_is_no_longer_exported_has_changed(unrecorded):
    unrecorded.write("src/shop/other.py", "__all__ = ['tax', 'rate', 'stock']\n")
    unrecorded.edits.clear()
    unrecorded.write("src/shop/other.py", "__all__ = ['stock', 'rate']\n")
    assert PYTEST.changed_names(unrecorded.suite, unrecorded.edits).keys() == {"__all__", "tax"}


def test_with_no_record_imports_decide_and_words_give_the_order(unrecorded):
    unrecorded.replace(PRICES, "return 0", "return 1")
    assert unrecorded.files() == LOAD_PRICES and unrecorded.tests()[0] == "test_size"


@pytest.mark.parametrize(
    ("path", "text", "first"),
    [
        ("tests/sums.json", "[2]\n", "test_sums"),
        ("src/shop/fees/gift.py", "AMOUNT = 1\n", "test_fees"),
        ("tests/conftest.py", None, None),
        ("src/shop/migrations/0002_more.py", "STEPS = []\n", None),
    ],
    ids=["data", "a new plugin", "a deleted conftest", "a migration"],
)
def test_a_file_that_no_import_names_reaches_every_test(shop, path, text, first):
    shop.write(path, text)
    assert shop.files() == TEST_FILES
    assert first in (None, shop.tests()[0])


def test_a_deleted_module_reaches_its_importers(shop):
    shop.write("src/shop/routes.py", None)
    assert shop.files() == {"tests/test_routes.py", "tests/test_fees.py"}


def test_a_new_test_comes_first_and_reaches_no_other_file(shop):
    shop.replace("tests/test_other.py", "def test_sums", "def test_new(): pass\ndef test_sums")
    assert shop.tests()[0] == "test_new" and shop.files() == {"tests/test_other.py"}


def test_a_skipped_test_is_reached_by_what_its_file_loads(shop):
    shop.replace("src/shop/other.py", "return 1", "return 2")
    assert shop.tests() == ["test_other", "test_skipped"]


def test_a_function_that_no_test_enters_is_named_and_its_module_must_still_load(shop):
    shop.replace(PRICES, "return None", "return 1")
    assert len(shop.targets()) == 1
    assert suites.untested(PYTEST, shop.suite, shop.edits) == [(PRICES, "unused")]


@pytest.mark.parametrize(
    ("path", "old", "new", "target"),
    [
        (PRICES, "return 0", "return unused() or 0", "tests/test_prices.py::test_size"),
        ("src/shop/routes.py", ": shout", ": unused", "tests/test_routes.py"),
        ("tests/test_prices.py", "def test_table", "def test_new(): pass\ndef test_table", "tests/test_prices.py"),
    ],
    ids=["a new call", "a table", "a new test"],
)
def test_what_has_changed_since_the_record_is_not_narrowed_away(shop, path, old, new, target):
    shop.replace(path, old, new)
    shop.edits.clear()
    shop.replace(PRICES, "return None", "return 1")
    assert target in shop.targets()


def test_an_edit_that_is_taken_back_leaves_nothing_stale(shop):
    shop.replace(PRICES, "return 0", "return 1")
    suites.search(PYTEST, shop.suite, ["tests/test_other.py"], content="", seconds=None, stop_at_failure=True)
    shop.replace(PRICES, "return 1\n", "return 0\n")
    shop.edits.clear()
    shop.replace(PRICES, '"loud"', '"quiet"')
    assert shop.tests() == ["test_route"]


@pytest.mark.parametrize(
    ("text", "loads"),
    [
        ("import shop.other as o, os", True),
        ("try: from shop import (  # (both)\n    fees,\n    other)\nfinally: pass", True),
        ("from shop \\\n    import other", True),
        ("x = 1; import shop.other", True),
        ("patch('shop.other.other')", True),
        ("import django", True),
        ("__import__(name)", True),
        ("import os, shop.prices\n# from here, import nothing", False),
    ],
)
def test_an_import_that_cannot_be_followed_may_lead_anywhere(unrecorded, text, loads):
    unrecorded.write("tests/test_new.py", text)
    unrecorded.edits.clear()
    unrecorded.replace("src/shop/other.py", "1", "2")
    assert ("tests/test_new.py" in unrecorded.targets()) == loads


def test_a_test_with_no_record_is_likelier_the_more_of_the_others_entered_the_change(unrecorded):
    def odds_of_unrecorded(entering):
        reaches = [pack([key(PRICES), key(PRICES, "Cart.size")])] * entering + [pack([key(PRICES)])] * (100 - entering)
        file = min(TEST_FILES)
        entries = [RecordEntry(f"{file}::test_{number}", 0.01, reach) for number, reach in enumerate(reaches)]
        record = Record(entries={file: [*entries, RecordEntry(f"{file}::test_unrecorded")]})
        candidates = PYTEST.reached(unrecorded.suite, [Edit(PRICES, before)], record)
        return next(each.odds for each in candidates if each.target.endswith("test_unrecorded"))

    before = (unrecorded.suite.root / PRICES).read_bytes()
    unrecorded.replace(PRICES, "return 0", "return 1")
    assert odds_of_unrecorded(entering=90) > 5 * odds_of_unrecorded(entering=1)
