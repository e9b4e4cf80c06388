"""The demo's first repository, as text: a dozen modules, a slow suite of tests, and a limit on spend."""

import shlex
import sys

from ...base import codec

SUITE = f"{shlex.quote(sys.executable)} -B -m unittest"
LIMIT = 50_000  # tokens
BUDGET = 240  # seconds; far more than is used, so that a busy machine tells the same story
SHIPPING = "fees/shipping.py"
SHIPPING_TESTS = "tests/test_shipping.py"

_FEES = "booking card customs delivery express handling insurance packing refund returns shipping storage".split()  # noqa: SIM905
_CASES = {"a_small_order": (10, 5), "just_under_50": (49, 5), "exactly_50": (50, 0), "a_large_order": (900, 0)}
_SET_UP_SECONDS = 0.25  # of sleep, in place of a database
TESTS = len(_FEES) * len(_CASES)


def module(fee: str, free_if: str = "total >= 50") -> str:
    return f"def {fee}_fee(total):\n    return 0 if {free_if} else 5\n"


def tests_of(fee: str) -> str:
    head = f"import time\nimport unittest\n\nfrom fees.{fee} import {fee}_fee\n\n\nclass Fee(unittest.TestCase):\n"
    cases = (
        f"\n    def test_{name}(self):\n        self.assertEqual({fee}_fee({total}), {due})\n"
        for name, (total, due) in _CASES.items()
    )
    return f"{head}    def setUp(self):\n        time.sleep({_SET_UP_SECONDS})\n{''.join(cases)}"


def library_files() -> dict[str, str]:
    contract = {"id": "tests", "run": SUITE, "pay_at": "Turn", "select": "unittest"}
    return {
        **dict.fromkeys(("fees/__init__.py", "tests/__init__.py"), ""),
        **{f"fees/{fee}.py": module(fee) for fee in _FEES},
        **{f"tests/test_{fee}.py": tests_of(fee) for fee in _FEES},
        ".ontoref/sows/checks.json": codec.dumps({"validity": {"in_force": True}, "contracts": [contract]}),
        ".ontoref/hooks.toml": f'budget = {BUDGET}\nsummary = true\n[spend]\ntokens = {LIMIT}\non_over = "Stop"\n',
    }
