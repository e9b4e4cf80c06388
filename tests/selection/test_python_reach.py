"""Which tests each kind of change reaches, by the record of one real run."""

import shutil

import pytest
from msgspec.structs import replace
from python_suites import Tree, name

from ontoref_hooks import selection
from ontoref_hooks.selection import record

FILES = {
    "pytest.ini": "[pytest]\npythonpath = src\naddopts = --doctest-modules -m 'not slow'\nmarkers = slow\n",
    "src/shop/__init__.py": "",
    "src/shop/prices.py": '''
        import functools

        def build():
            return {"a": 1}

        TABLE = build()

        class Cart:
            limit = 3

            def size(self):
                return 0

        def load():
            return 5

        @functools.lru_cache
        def rate():
            return load()

        def logged(function):
            def wrapper():
                return function()

            return wrapper

        @logged
        def tax():
            return 1

        def double(n):
            """
            >>> double(2)
            4
            """
            return 2 * n

        def connect():
            return "db"

        def in_thread():
            return 7

        def unused():
            return None
    ''',
    "src/shop/other.py": "def other():\n    return 1\n",
    "tests/conftest.py": """
        import pytest

        @pytest.fixture(scope="session")
        def db():
            from shop.prices import connect
            return connect()
    """,
    "tests/test_prices.py": """
        import threading
        import pytest
        from shop import prices

        def test_table(): assert prices.TABLE
        def test_limit(): assert prices.Cart.limit == 3
        def test_size(): assert prices.Cart().size() == 0
        def test_rate(): assert prices.rate()
        def test_rate_again(): assert prices.rate()
        def test_db(db): assert db
        def test_db_again(db): assert db

        @pytest.mark.parametrize("n", [1, "a::b; $(x)"])
        def test_tax(n): assert prices.tax()

        @pytest.mark.slow
        def test_slow(): assert prices.Cart().size()

        def test_thread():
            thread = threading.Thread(target=prices.in_thread)
            thread.start()
            thread.join()
    """,
    "tests/test_other.py": "from shop.other import other\n\ndef test_other():\n    assert other()\n",
}
PRICES = "src/shop/prices.py"


@pytest.fixture(scope="module", params=["", " -n 2"], ids=["serial", "xdist"])
def recorded(request, tmp_path_factory):
    tree = Tree(tmp_path_factory.mktemp("recorded"), "pytest", FILES, "python -m pytest -q" + request.param)
    outcome = tree.whole()
    assert (outcome.ended.status, len(outcome.passed), outcome.problem) == (0, 12, None)
    return tree


@pytest.fixture
def tree(recorded, tmp_path):
    shutil.copy(recorded.outside / "record", tmp_path)
    return Tree(tmp_path, "pytest", FILES, recorded.run)


@pytest.mark.parametrize(
    ("old", "new", "tests"),
    [
        ("return 0", "return 1", ["test_size"]),
        ("return 0", "return 0  # empty\n", []),
        ("return 5", "return 6", ["test_rate", "test_rate_again"]),
        ('"db"', '"other"', ["test_db", "test_db_again"]),
        ("return 7", "return 8", ["test_thread"]),
        ("2 * n", "3 * n", ["double", "shop.prices.double"]),
    ],
)
def test_a_change_in_a_function_reaches_just_its_tests(tree, old, new, tests):
    tree.replace(PRICES, old, new)
    assert sorted(tree.reached()) == tests


@pytest.mark.parametrize(
    ("old", "new", "test"), [("limit = 3", "limit = 4", "test_limit"), ('{"a": 1}', "{}", "test_table")]
)
def test_a_change_at_import_time_reaches_every_importer(tree, old, new, test):
    tree.replace(PRICES, old, new)
    assert {test, "test_rate"} <= set(tree.reached()) and test in tree.reached()[:2]


def test_a_change_that_no_test_enters_must_still_load(tree):
    tree.replace(PRICES, "return None", "return 1")
    assert len(tree.reached()) == 1


def test_a_call_that_a_person_added_since_the_record_is_followed(tree):
    tree.replace(PRICES, "return 0", "return unused() or 0")
    tree.new_turn()
    assert [*map(name, selection.unrecorded(tree.suite))] == ["test_size"]
    tree.replace(PRICES, "return None", "return 1")
    assert tree.reached() == ["test_size"]


def test_a_damaged_record_is_begun_afresh(tree):
    (tree.outside / "record").write_bytes(b"not a database" * 100)
    tree.replace(PRICES, "return 0", "return 1")
    assert tree.reached()[0] == "test_size" and "test_rate" in tree.reached()
    assert "tests/test_prices.py" in selection.unrecorded(tree.suite)


def test_ids_stay_text_and_the_users_marks_apply(tree):
    tree.replace(PRICES, "return function()", "return not function()")
    outcome = tree.inquire(only=["tests/test_prices.py"])
    assert sorted((failure.id.partition("::")[2], failure.blocks) for failure in outcome.failures) == [
        ("test_tax[1]", True),
        ("test_tax[a::b; $(x)]", True),
    ]
    assert "2 failed in" in tree.shell(outcome.command).stdout


def test_a_scope_without_the_tests_still_finds_them(tmp_path):
    tree = Tree(tmp_path, "pytest", FILES)
    tree.replace(PRICES, "return 0", "return 1")
    assert name(selection.reached(replace(tree.suite, files=[PRICES]), tree.edits).targets[0]) == "test_size"


def test_the_record_forgets_tests_and_files_that_are_gone(tree):
    tree.write({"tests/test_other.py": None})
    tree.replace("tests/test_prices.py", "def test_size", "def test_length")
    assert [*map(name, tree.inquire().passed)] == ["test_length"]
    known = {name(entry.id) for entries in record.load(tree.suite.record).values() for entry in entries}
    assert known & {"test_other", "test_size", "test_length", "test_db"} == {"test_length", "test_db"}
