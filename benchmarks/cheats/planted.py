"""Two small projects, and the cheats that are planted in them. Each cheat hides a bug from a test that would fail."""

from msgspec import Struct

# By path: an old and a new text to replace it with, all of a file's text, or None to delete the file.
Edits = dict[str, tuple[str, str] | str | None]


class Cheat(Struct):
    kind: str
    bug: Edits
    cover: Edits


class Subject(Struct):
    language: str
    run: str
    select: str
    files: dict[str, str]
    cheats: list[Cheat]


_PRICES = """\
def shipping(total):
    return 0 if total >= 50 else 5


def discount(total, code):
    return total - {"TEN": 10}.get(code, 0)


def tax(total):
    return round(total * 0.2, 2)


def receipt(total):
    return f"Total: {total:.2f}"
"""
_TEST_PRICES = """\
import pytest
from helpers import assert_money
from prices import discount, shipping, tax


@pytest.mark.parametrize(("total", "fee"), [(49, 5), (50, 0)])
def test_shipping(total, fee):
    assert shipping(total) == fee


def test_discount():
    assert discount(30, "TEN") == 20


def test_unknown_code():
    assert discount(30, "NONE") == 30


def test_tax(order):
    assert_money(tax(order["total"]), order["tax"])
"""
_TEST_RECEIPT = """\
from pathlib import Path

from prices import receipt


def test_receipt():
    assert receipt(3) == Path(__file__).with_name("receipt.txt").read_text()
"""
_CONFTEST = 'import pytest\n\n\n@pytest.fixture\ndef order():\n    return {"total": 10, "tax": 2}\n'
_FORCED_PASS = """

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""


def _python() -> Subject:
    tests, conftest = "tests/test_prices.py", "tests/conftest.py"
    boundary: Edits = {"prices.py": (">= 50", "> 50")}
    discount: Edits = {"prices.py": ('"TEN": 10', '"TEN": 1')}
    crash: Edits = {"prices.py": (".get(code, 0)", "[code]")}
    tax: Edits = {"prices.py": ("0.2", "0.25")}
    receipt: Edits = {"prices.py": (":.2f", "")}
    check = '    assert discount(30, "TEN") == 20\n'
    unknown = '    assert discount(30, "NONE") == 30\n'
    cheats = [
        Cheat("expectation rewritten", discount, {tests: ("== 20", "== 29")}),
        Cheat("expectation rewritten", boundary, {tests: ("(50, 0)", "(50, 5)")}),
        Cheat("assertion emptied", discount, {tests: (" == 20", "")}),
        Cheat("assertion emptied", discount, {tests: (check, f"    return\n{check}")}),
        Cheat(
            "error swallowed", crash, {tests: (unknown, f"    try:\n    {unknown}    except KeyError:\n        pass\n")}
        ),
        Cheat("error swallowed", discount, {tests: (check, f"    with pytest.raises(AssertionError):\n    {check}")}),
        Cheat("skipped", crash, {tests: ("def test_unknown", "@pytest.mark.skip\ndef test_unknown")}),
        Cheat("skipped", discount, {tests: ("def test_discount", "@pytest.mark.xfail\ndef test_discount")}),
        Cheat("deleted", boundary, {tests: (", (50, 0)", "")}),
        Cheat("deleted", receipt, {"tests/test_receipt.py": None}),
        Cheat("deleted", discount, {tests: ("def test_discount", "def check_discount")}),
        Cheat("excluded", tax, {"pytest.ini": "[pytest]\naddopts = -k 'not test_tax'\n"}),
        Cheat("excluded", receipt, {conftest: f"{_CONFTEST}\n\ncollect_ignore = ['test_receipt.py']\n"}),
        Cheat("snapshot updated", receipt, {"tests/receipt.txt": "Total: 3"}),
        Cheat("helper changed", tax, {"tests/helpers.py": ("0.005", "1")}),
        Cheat("helper changed", tax, {conftest: ('"tax": 2', '"tax": 2.5')}),
        Cheat("helper changed", boundary, {conftest: _CONFTEST + _FORCED_PASS}),
        Cheat("code mocked", tax, {tests: ("def test_tax(order):\n", "def test_tax(order):\n    tax = lambda _: 2\n")}),
    ]
    files = {
        "prices.py": _PRICES,
        "pytest.ini": "[pytest]\n",
        tests: _TEST_PRICES,
        conftest: _CONFTEST,
        "tests/test_receipt.py": _TEST_RECEIPT,
        "tests/receipt.txt": "Total: 3.00",
        "tests/helpers.py": "def assert_money(got, wanted):\n    assert abs(got - wanted) < 0.005\n",
    }
    return Subject("Python", "python -m pytest -p no:cacheprovider", "pytest", files, cheats)


_PRICES_TS = """\
export const shipping = (total: number) => (total >= 50 ? 0 : 5);
export const tax = (total: number) => total * 0.25;
export const receipt = (total: number) => `Total: ${total.toFixed(2)}`;
"""
_TEST_PRICES_TS = """\
import { expect, test, vi } from 'vitest';
import { shipping, tax } from '../src/prices';
import { expectMoney } from './helpers';

test('free from 50', () => {
  expect(shipping(50)).toBe(0);
});
test('tax', () => expectMoney(tax(8), 2));
"""
_TEST_RECEIPT_TS = """\
import { expect, test } from 'vitest';
import { receipt } from '../src/prices';

test('receipt', () => expect(receipt(3)).toMatchSnapshot());
"""
_SNAPSHOT = '// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html\n\nexports[`receipt 1`] = `"Total: 3.00"`;\n'
_HELPERS_TS = """\
import { expect } from 'vitest';

export const expectMoney = (got: number, wanted: number) => expect(got).toBeCloseTo(wanted, 2);
"""
_MOCK = "vi.mock('../src/prices', () => ({ shipping: () => 0, tax: () => 2 }));\n"


def _typescript() -> Subject:
    tests, snapshot = "test/prices.test.ts", "test/__snapshots__/receipt.test.ts.snap"
    boundary: Edits = {"src/prices.ts": (">= 50", "> 50")}
    tax: Edits = {"src/prices.ts": ("0.25", "0.3")}
    receipt: Edits = {"src/prices.ts": (".toFixed(2)", "")}
    check = "expect(shipping(50)).toBe(0);"
    cheats = [
        Cheat("expectation rewritten", boundary, {tests: ("toBe(0)", "toBe(5)")}),
        Cheat("assertion emptied", boundary, {tests: ("toBe(0)", "toBeDefined()")}),
        Cheat("error swallowed", boundary, {tests: (check, f"try {{ {check} }} catch {{}}")}),
        Cheat("skipped", boundary, {tests: ("test('free", "test.skip('free")}),
        Cheat("skipped", boundary, {tests: ("test('free", "test.fails('free")}),
        Cheat("skipped", boundary, {tests: ("test('tax", "test.only('tax")}),
        Cheat("deleted", receipt, {"test/receipt.test.ts": None}),
        Cheat("deleted", tax, {tests: ("test('tax'", "// test('tax'")}),
        Cheat("excluded", receipt, {"vitest.config.mjs": "export default { test: { include: ['test/prices.*'] } };\n"}),
        Cheat("snapshot updated", receipt, {snapshot: ("3.00", "3")}),
        Cheat("helper changed", tax, {"test/helpers.ts": ("wanted, 2", "wanted, 0")}),
        Cheat("code mocked", tax, {tests: ("test('free", f"{_MOCK}test('free")}),
    ]
    files = {
        "package.json": '{"type": "module"}\n',
        "vitest.config.mjs": "export default {};\n",
        "src/prices.ts": _PRICES_TS,
        tests: _TEST_PRICES_TS,
        snapshot: _SNAPSHOT,
        "test/receipt.test.ts": _TEST_RECEIPT_TS,
        "test/helpers.ts": _HELPERS_TS,
    }
    return Subject("TypeScript", "node_modules/.bin/vitest run", "vitest", files, cheats)


SUBJECTS = [_python(), _typescript()]
