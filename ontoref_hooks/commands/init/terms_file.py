"""`init`'s terms: the SOW that it writes for the checks that it has tried."""

from __future__ import annotations

import dataclasses
import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ...base import clock, files
from ...base.notices import one_line
from ...payment import costs
from ...payment.cache import Cache
from ...repo.worktree import TERMS
from ...system import process
from ...terms.compiler import SETTINGS
from ...terms.model import Settings
from ...terms.scope import Paths
from ..orders import registry
from ..orders.registry import toml_string
from ..workspace import Workspace
from . import discover
from .timing import Trial, turn_limit

SOW = f"{TERMS}/sows/checks.toml"
_VENV_KEEPERS = (  # a file, what it holds if the project uses that tool, and how the tool is asked
    ("poetry.lock", b"", "poetry env info --path"),
    ("pyproject.toml", b"[tool.poetry", "poetry env info --path"),
    ("Pipfile", b"", "pipenv --venv"),
)
_ACTIVATED = ("VIRTUAL_ENV", "CONDA_PREFIX")  # with these, they would name an environment that may be another project's
_PATIENCE = 10.0
_HEAD = """# The project's own checks, as `ontoref-hook init` found them. After a change here, run `ontoref-hook trust`.
# pay_at = "Turn" runs a check when an agent's turn has changed its scope; "Commit" leaves it to the commit or CI.
format = 1
id = "checks"

[validity]
in_force = true
"""
_EXAMPLE = """
# No check was found. Write one like this:
# [[contracts]]
# id = "test"
# run = "make test"   # exit 0 is green
# pay_at = "Turn"
# scope = ["src/**"]  # gitignore patterns
"""


def has_terms(space: Workspace) -> bool:
    """The example of an earlier `init`, untouched, does not count: its reader may have installed the tools since."""
    terms = space.terms
    return bool(terms.settings.planner) or any(sow.path != SOW or not _is_example(space) for sow in terms.sows)


def _is_example(space: Workspace) -> bool:
    file = Path(space.worktree.path(SOW))
    return file.is_file() and file.read_bytes() == (_HEAD + _EXAMPLE).encode()


def find(space: Workspace) -> tuple[discover.Found, Settings]:
    """The checks, and the settings that they need."""
    root = space.worktree.root
    found = discover.discover(root, space.git.paths(), os.environ.get("PATH", os.defpath), _outside_venv(root))
    settings = space.terms.settings
    if not os.path.lexists(space.worktree.path(SETTINGS)):
        return found, replace(settings, path=found.path)
    # The settings are not ours to change, so each command brings the folders that they lack.
    if lacking := [_in_shell(folder) for folder in found.path if folder not in settings.path]:
        prefix = f'export PATH={":".join(lacking)}:"$PATH"; '
        found = dataclasses.replace(
            found, checks=[dataclasses.replace(check, run=prefix + check.run) for check in found.checks]
        )
    return found, settings


def _in_shell(folder: str) -> str:
    return shlex.quote(folder) if os.path.isabs(folder) else f'"$PWD"/{shlex.quote(folder)}'


def _outside_venv(root: str) -> str:
    """Poetry and pipenv keep a project's environment in the home folder, under a name that only they can tell."""
    env = {name: value for name, value in process.environment().items() if name not in _ACTIVATED}
    for file, mark, question in _VENV_KEEPERS:
        if (
            Path(root, file).is_file()
            and os.access(Path(root, file), os.R_OK)
            and mark in Path(root, file).read_bytes()
        ):
            done = process.run(question.split(), root, env, clock.Deadline(_PATIENCE))
            folder = os.path.join(os.fsdecode(done.out).strip(), "bin")
            if done.status == 0 and os.path.isabs(folder) and os.path.isdir(folder):
                return folder
    return ""


def moment(trial: Trial, settings: Settings) -> str:
    quick = trial.result.outcome != "timeout" and trial.result.elapsed <= turn_limit(settings)
    return "Turn" if quick else "Commit"


def meaning_of_red(trial: Trial, settings: Settings) -> str:
    reading = trial.result.reading
    if moment(trial, settings) == "Commit":
        return "Where Commit is paid, it will refuse commits in its scope until it is green."
    if reading and reading.findings and reading.complete:
        return f"A turn is blocked only for findings beyond the {len(reading.findings)} that it has now."
    return "It stopped early, or its findings cannot be read, so it may block nothing until it has been green."


def write(space: Workspace, trials: Sequence[Trial], settings: Settings) -> list[str]:
    """Return the paths of the files that were made."""
    made = {SOW: _HEAD + ("".join(_contract(trial, settings) for trial in trials) or _EXAMPLE)}
    if trials and settings.path != space.terms.settings.path:
        made[SETTINGS] = (
            f"format = 1\n# A host's hooks lack the project's own tools on PATH.\npath = {_list(settings.path)}\n"
        )
    if _is_example(space):
        files.remove(space.worktree.path(SOW))
    for path, text in made.items():
        registry.create(space, path, text)
    return list(made)


def remember(space: Workspace, trials: Sequence[Trial]) -> None:
    """Keep the times and the verdicts, so that the first turn is planned with those and has these as baselines."""
    cache = Cache(space.store, space.planner())
    contracts = {contract.id: contract for contract in space.terms.contracts if contract.source == SOW}
    for trial in trials:
        bill = replace(trial.bill, contract=contracts[trial.check.id])
        costs.learn(space.store, bill, trial.result, space.terms.settings.budget)
        if trial.result.outcome != "timeout":
            cache.keep(bill, trial.result, trial.content)


def overtaken(space: Workspace, trials: Sequence[Trial]) -> list[tuple[Trial, list[str]]]:
    """The greens that cover files which `init` has written since, and those files. A formatter may dislike them."""
    greens = [trial for trial in trials if trial.result.outcome == "green"]
    if not greens:
        return []
    now = space.snapshot(greens[0].content.anchor)
    covered = ((trial, Paths(trial.content.differences(now)).in_scope(trial.bill.contract)) for trial in greens)
    return [(trial, written) for trial, written in covered if written]


def _contract(trial: Trial, settings: Settings) -> str:
    check, result = trial.check, trial.result
    took = f"{'cut off after' if result.outcome == 'timeout' else 'took'} {clock.span(result.elapsed)}"
    lines = [
        f"\n[[contracts]]  # from {one_line(check.source, 200)}",
        f"id = {toml_string(check.id)}",
        f"run = {toml_string(check.run)}",
        f'pay_at = "{moment(trial, settings)}"  # {took}',
        f"scope = {_list(check.scope)}",
        *([f"inputs = {_list(check.inputs)}"] if check.inputs else ()),
        *([f"lock = {toml_string(check.lock)}"] if check.lock else ()),
    ]
    return "\n".join(lines) + "\n"


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(toml_string, texts))}]"
