"""The demo's second repository, as text: 133 checks, 136 untracked files, two directives and a mode."""

import datetime

from ...base import codec
from .library import BUDGET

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
