"""`go test`, by packages and their dependants. A package's folder stands where other runners have a test file."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence

import msgspec

from ..model import Choice, Edit, Job, Report, Steps, Suite, file_of
from .attach import journal, ranking


def test_files(suite: Suite) -> list[str]:
    return [file for file in suite.files if file.endswith("_test.go") and not _is_data(file)]


def choose(suite: Suite, edits: Sequence[Edit]) -> Choice:
    """Imports depend on the command's own build tags, so the run itself drops the packages that are not reached."""
    changed = _packages(edit.path for edit in edits)
    ranked = _packages(ranking.best_first(suite, test_files(suite), edits) if edits else ())
    return Choice(tuple(sorted(ranked, key=lambda package: package not in changed)))


def run(suite: Suite, job: Job) -> Steps[Report]:
    packages = _packages(test_files(suite))
    widened = any(edit.input or _is_data(edit.path) for edit in job.edits)
    job = msgspec.structs.replace(job, served={**job.served, **dict.fromkeys(_new_packages(suite, job))})
    orders = journal.orders_for(suite, job, packages, packages if widened else ())
    shim = shlex.join([sys.executable, "-I", "-S", str(journal.SCRIPTS / "go_shim.py")])
    script = f'[ "$1" = test ] && [ "$ONTOREF_HOOK_ORDERS" ] && shift && exec {shim} "$real" "$@"; exec "$real" "$@"'
    files = {path: copy for path, copy in orders.served.items() if not os.path.isdir(path)}
    env = journal.shadowing("go", script, suite.env, job.folder)
    return journal.follow(suite, job, msgspec.structs.replace(orders, served=files), env)


def command(suite: Suite, tests: Sequence[str]) -> str:
    cd, folder = journal.start_of(suite)
    packages = dict.fromkeys(f"./{os.path.relpath(suite.root / file_of(test), folder)}" for test in tests)
    names = journal.names_of(tests)
    return cd + shlex.join(["go", "test", *packages, *(["-run", f"^({'|'.join(names)})$"] if names else [])])


def _is_data(path: str) -> bool:
    return not path.endswith(".go") or "testdata" in path.split("/")


def _packages(files: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(os.path.dirname(file) or "." for file in files))


def _new_packages(suite: Suite, job: Job) -> set[str]:
    """Those that have no test under the served text."""
    files = {*test_files(suite), *(file for file in job.served if file.endswith("_test.go"))}
    return {*_packages(files)} - {*_packages(file for file in files if job.served.get(file, b"") is not None)}
