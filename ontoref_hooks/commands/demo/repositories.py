"""The demo's two repositories, as text.

The library has a dozen modules, a slow suite of tests, and a limit on spend. The shop has 133 checks, 136 untracked
files, two directives and a mode.
"""

import datetime
import shlex
import sys

from ...base import codec

SUITE = f"{shlex.quote(sys.executable)} -B -m unittest"
TOKEN_LIMIT = 50_000
BUDGET = 240  # seconds; far more than is used, so that a busy machine gives the same results
SHIPPING = "fees/shipping.py"
SHIPPING_TESTS = "tests/test_shipping.py"

_FEES = "booking card customs delivery express handling insurance packing refund returns shipping storage".split()  # noqa: SIM905
_CASES = {"a_small_order": (10, 5), "just_under_50": (49, 5), "exactly_50": (50, 0), "a_large_order": (900, 0)}
_SET_UP_SECONDS = 0.25  # of sleep, in place of a database
TEST_COUNT = len(_FEES) * len(_CASES)


TIMEOUT = 3  # seconds, for the check that hangs
CLEAN = "def total(items):\n    return sum(items)\n"
BROKEN = "def total(items):\n    breakpoint()\n    return sum(items)\n"
ORDERS = (".ontoref/sows/shop.json", ".ontoref/directives/DIR-17.json", ".ontoref/directives/DIR-18.json")
ISSUER = "lead"

_AREAS = "auth billing cart catalog legacy mail orders payments reviews search shipping stock".split()  # noqa: SIM905
_PARTS = "api cache cli events forms jobs models rules store totals views".split()  # noqa: SIM905
_MODULES = {f"{area}-{part}": f"src/{area}/{part}.py" for area in _AREAS for part in _PARTS}

CHECKS = {id: f"sleep 0.1; ! grep -Hn breakpoint {path}" for id, path in _MODULES.items()}
UNTRACKED = {f"src/{_AREAS[number % len(_AREAS)]}/notes-{number}.txt": "An old note.\n" for number in range(136)}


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
    settings = f'budget = {BUDGET}\nsummary = true\n[spend]\ntokens = {TOKEN_LIMIT}\non_over = "Stop"\n'
    return {
        **dict.fromkeys(("fees/__init__.py", "tests/__init__.py"), ""),
        **{f"fees/{fee}.py": module(fee) for fee in _FEES},
        **{f"tests/test_{fee}.py": tests_of(fee) for fee in _FEES},
        ".ontoref/sows/checks.json": codec.dumps({"validity": {"in_force": True}, "contracts": [contract]}),
        ".ontoref/hooks.toml": settings,
    }


def shop_files() -> dict[str, str]:
    files = {"src/gateway.py": CLEAN, ".ontoref/hooks.toml": f"budget = {BUDGET}\n"}
    for id, path in _MODULES.items():
        files[path] = BROKEN if id.startswith("legacy-") else CLEAN
    documents = dict(zip(ORDERS, (_sow(), *_directives()), strict=True))
    documents[".ontoref/modes/release.json"] = {"id": "release", "steps": [{"id": "approve", "actor": "Human"}]}
    for path, document in documents.items():
        files[path] = codec.indented(document)
    return files


def _sow() -> dict[str, object]:
    quick = [{"id": id, "run": run, "scope": _MODULES[id], "pay_at": "Turn"} for id, run in CHECKS.items()]
    hanging = {"id": "end-to-end", "run": "sleep 600", "scope": "src/gateway.py", "pay_at": "Turn", "timeout": TIMEOUT}
    return {"id": "shop", "scope": "src/**", "validity": {"in_force": True}, "contracts": [*quick, hanging]}


def _directives() -> tuple[dict[str, object], dict[str, object]]:
    yesterday = datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(days=1)
    return (
        {
            "id": "DIR-17",
            "issuer": ISSUER,
            "text": "Roll payments back.",
            "commands": "kubectl rollout undo *",
            "validity": {"effective_from": f"{yesterday}T20:00Z"},
        },
        {
            "id": "DIR-18",
            "issuer": ISSUER,
            "text": "The rollback is lifted.",
            "supersedes": "DIR-17",
            "validity": {"effective_from": f"{yesterday}T21:30Z"},
        },
    )
