"""The files that `init` writes: the SOW of the checks, and the settings that they need."""

import os
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..base import clock, files
from ..commands.orders import registry
from ..payment import costs, known_reds
from ..payment.cache import Cache
from ..repo.worktree import TERMS
from ..system import process
from ..terms.compiler import SETTINGS
from ..terms.model import Settings
from ..terms.scope import Paths
from ..workspace import Workspace
from . import entries
from .discover import Check, Found, Project, discover
from .timing import Trial, Trials

SOW = f"{TERMS}/sows/checks.toml"
_VENV_KEEPERS = (  # a file, what it holds if the project uses that tool, and how the tool is asked
    ("poetry.lock", b"", "poetry env info --path"),
    ("pyproject.toml", b"[tool.poetry", "poetry env info --path"),
    ("Pipfile", b"", "pipenv --venv"),
)
_ACTIVATED = ("VIRTUAL_ENV", "CONDA_PREFIX")  # with these, they would name an environment that may be another project's
_PATIENCE = 10.0
HEAD = """# The project's own checks, as `ontoref-hook init` found them. After a change here, run `ontoref-hook trust`.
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
    return file.is_file() and file.read_bytes() == (HEAD + _EXAMPLE).encode()


def project_of(space: Workspace, outside_venv: str = "") -> Project:
    root = space.worktree.root
    search = [*(os.path.join(root, folder) for folder in space.terms.settings.path), os.environ.get("PATH", os.defpath)]
    return Project(root, space.git.paths(), os.pathsep.join(search), outside_venv)


def find(space: Workspace, runs: Sequence[str] = (), ids: Collection[str] = ()) -> tuple[Found, Settings]:
    """The checks that none of `runs` makes already, and the settings that they need."""
    found = discover(project_of(space, _outside_venv(space.worktree.root)), runs, ids)
    settings = space.terms.settings
    if not os.path.lexists(space.worktree.path(SETTINGS)):
        return found, replace(settings, path=found.path)
    # The user's `path` is not ours to change, so each command brings the folders that it lacks.
    lacking = [_in_shell(folder) for folder in found.path if folder not in settings.path]
    prefix = f'export PATH={":".join(lacking)}:"$PATH"; ' if lacking else ""

    def with_path(check: Check) -> Check:
        return replace(check, run=prefix + check.run, narrowed_run=check.narrowed_run and prefix + check.narrowed_run)

    return replace(found, checks=[*map(with_path, found.checks)], offers=[*map(with_path, found.offers)]), settings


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


def text(trials: Sequence[Trial], offers: Sequence[Check], settings: Settings) -> str:
    written = [entry for trial in trials for entry in entries.priced(trial.check, trial.price, settings)]
    return "".join([*map(entries.text, written), *map(entries.commented, offers)])


def write(space: Workspace, trials: Sequence[Trial], offers: Sequence[Check], settings: Settings) -> list[str]:
    """Return the paths of the files that were made."""
    made = {SOW: HEAD + (text(trials, offers, settings) or _EXAMPLE)}
    if (trials or offers) and not os.path.lexists(space.worktree.path(SETTINGS)):
        made[SETTINGS] = settings_text(settings)
    if _is_example(space):
        files.remove(space.worktree.path(SOW))
    for path, content in made.items():
        registry.create(space, path, content)
    return list(made)


def settings_text(settings: Settings) -> str:
    path = f"# A host's hooks lack the project's own tools on PATH.\npath = {entries.toml_list(settings.path)}\n"
    ahead = "# Run checks in the background while the agent is still writing.\nahead = true\n"
    return f"format = 1\n{ahead}{path if settings.path else ''}"


def remember(space: Workspace, trials: Trials) -> None:
    """Keep the times and the verdicts, so that the first turn is planned with those and has these as baselines."""
    cache = Cache(space.store, space.planner())
    for trial, contract in (
        (trial, each) for trial in trials.usable for each in space.terms.contracts if each.source == SOW
    ):
        if contract.run == trial.bill.contract.run:
            bill = replace(trial.bill, contract=contract)
            if trial.price.outcome != "timeout" or contract.pay_at != "Turn":  # or it would be given up as too slow
                costs.learn(space.store, bill, trial.price, space.terms.settings.budget)
            if trial.result.outcome in ("green", "red"):
                cache.keep(bill, trial.result, trials.content)
                known_reds.note(space.store, bill, trial.result)


def overtaken(space: Workspace, trials: Trials, hosts_files: Sequence[str]) -> dict[Check, list[str]]:
    """The green linters that cover files which `init` has written since, and those files. A formatter may object."""
    written = Paths([*trials.content.differences(space.snapshot(trials.content.anchor)), *hosts_files])
    greens = (trial for trial in trials.usable if trial.result.outcome == "green" and not trial.check.runs_code)
    return {trial.check: paths for trial in greens if (paths := written.in_scope(trial.bill.contract))}
