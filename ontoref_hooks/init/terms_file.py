"""The two files that `init` writes: the checks, and the settings that they need."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

import tomlkit
from msgspec.structs import replace
from tomlkit.exceptions import TOMLKitError

from ..base import clock, files
from ..base.errors import Problem
from ..repo.worktree import TERMS
from ..system import process
from ..terms.compiler import SETTINGS
from ..terms.model import Settings
from ..workspace import Workspace
from . import entries
from .discover import Found, FoundCheck, Project, discover
from .entries import ContractEntry

CHECKS_FILE = f"{TERMS}/sows/checks.toml"
HEADER = """\
# The project's own checks, as `ontoref-hook init` found them. After a change here, run `ontoref-hook trust`.
# Each [[contracts]] is one check. Its `pay_at` says when it runs, if a file in its `scope` or `inputs` has changed:
# "Turn" is at the end of an agent's turn, and "Commit" is in git's pre-commit hook or in CI.
format = 1
id = "checks"

[validity]
in_force = true
"""
_EXAMPLE = """
# No check was found. Write one like this:
# [[contracts]]
# id = "test"
# run = "make test"   # it passes if it exits 0
# pay_at = "Turn"
# scope = ["src/**"]  # gitignore patterns
"""

# The settings that `init` switches on, and what each is for.
SWITCHES = {
    "ahead": "run checks in the background while the agent is still writing",
    "summary": "end each turn with one line that says what was checked",
}

# Each row has a file, the text in it that shows the use of a tool, and the command that asks for the environment.
_VENV_QUERIES = (
    ("poetry.lock", "", "poetry env info --path"),
    ("pyproject.toml", "[tool.poetry", "poetry env info --path"),
    ("Pipfile", "", "pipenv --venv"),
)
_VENV_QUERY_SECONDS = 10.0
_ACTIVE_VENV_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX")


def has_terms(space: Workspace) -> bool:
    """Say whether the project has terms. The untouched example of an earlier `init` does not count."""
    if space.terms.settings.planner:
        return True
    return any(sow.path != CHECKS_FILE or not _holds_only_the_example(space) for sow in space.terms.sows)


def _holds_only_the_example(space: Workspace) -> bool:
    """Say whether the file of checks is the example that `init` writes when it finds none.

    The comments at the ends of lines and above the first key are not compared, since their wording varies by release.
    """

    def without_comments(text: str) -> str:
        return re.sub(r"\A(#.*\n)+| +#.*", "", text)

    return without_comments(read(space, CHECKS_FILE)) == without_comments(HEADER + _EXAMPLE)


def exists(space: Workspace, path: str) -> bool:
    return os.path.lexists(space.worktree.path(path))


def is_signed(space: Workspace, path: str) -> bool:
    return exists(space, f"{path}.sig")


def read(space: Workspace, path: str) -> str:
    """Return a file's text with its own line endings, or "" if there is no such file."""
    file = Path(space.worktree.path(path))
    if not file.is_file():
        return ""
    return file.read_bytes().decode("utf-8-sig", "replace")


def parse(path: str, text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        advice = "Write each contract under its own [[contracts]]."
        raise Problem(f"{path} cannot be updated: {error}", advice) from None


def appended(text: str, more: str = "") -> str:
    """Add lines to a file's text, and give all of them the line endings that the file had."""
    joined = text.removesuffix("\n") + "\n" + more
    if "\r\n" in text:
        return re.sub(r"\r?\n", "\r\n", joined)
    return joined


def project_of(space: Workspace, outside_venv: str = "") -> Project:
    root = space.worktree.root
    search_path = [os.path.join(root, folder) for folder in space.terms.settings.path]
    search_path.append(os.environ.get("PATH", os.defpath))
    return Project(root, space.git.paths(), os.pathsep.join(search_path), outside_venv)


def find_checks(space: Workspace, runs: Sequence[str] = (), ids: Collection[str] = ()) -> tuple[Found, Settings]:
    """Return the checks that the terms lack, and the settings that they need.

    `runs` and `ids` are the commands and the ids of the contracts that exist.
    """
    found = discover(project_of(space, _outside_venv(space)), runs, ids)
    settings = space.terms.settings
    if not exists(space, SETTINGS):
        return found, replace(settings, path=found.path)
    # The user's `path` applies to the user's own checks too, so it stays, and each command adds what it lacks.
    missing = [_shell_folder(folder) for folder in found.path if folder not in settings.path]
    if missing:
        prefix = f'export PATH={":".join(missing)}:"$PATH"; '
        checks = [_with_prefix(check, prefix) for check in found.checks]
        offers = [_with_prefix(offer, prefix) for offer in found.offers]
        found = replace(found, checks=checks, offers=offers)
    return found, settings


def _with_prefix(check: FoundCheck, prefix: str) -> FoundCheck:
    if check.narrowed_run:
        check = replace(check, narrowed_run=prefix + check.narrowed_run)
    return replace(check, run=prefix + check.run, path_prefix=prefix)


def _shell_folder(folder: str) -> str:
    if os.path.isabs(folder):
        return shlex.quote(folder)
    return f'"$PWD"/{shlex.quote(folder)}'


def _outside_venv(space: Workspace) -> str:
    """Return the `bin` folder of an environment that Poetry or pipenv keeps in the home folder, or ""."""
    root = Project(space.worktree.root, [], "").at("")
    # With an environment active, they would name that one, and it may be another project's.
    env = {name: value for name, value in process.environment().items() if name not in _ACTIVE_VENV_VARIABLES}
    for file, mark, query in _VENV_QUERIES:
        if root.exists(file) and mark in root.text(file):
            done = process.run(query.split(), space.worktree.root, env, clock.Deadline(_VENV_QUERY_SECONDS))
            folder = os.path.join(os.fsdecode(done.out).strip(), "bin")
            if done.status == 0 and os.path.isabs(folder) and os.path.isdir(folder):
                return folder
    return ""


def contracts_text(contracts: Sequence[ContractEntry], switched_off: Sequence[FoundCheck]) -> str:
    return "".join([*map(entries.text, contracts), *map(entries.commented_out, switched_off)])


def create(space: Workspace, contracts: str, settings: Settings) -> list[str]:
    """Write the first terms, with this text for their contracts. Return the paths of the files that were made."""
    if _holds_only_the_example(space):
        files.remove(space.worktree.path(CHECKS_FILE))
    space.create(CHECKS_FILE, HEADER + (contracts or _EXAMPLE))
    if not contracts or exists(space, SETTINGS):
        return [CHECKS_FILE]
    space.create(SETTINGS, new_settings_text(settings))
    return [CHECKS_FILE, SETTINGS]


def new_settings_text(settings: Settings) -> str:
    lines = ["format = 1"]
    for key, purpose in SWITCHES.items():
        lines += [f"# {purpose.capitalize()}.", f"{key} = true"]
    if settings.path:
        lines += ["# The project's own tools, which an agent's hooks do not have on PATH."]
        lines += [entries.toml_list("path", settings.path)]
    return "\n".join(lines) + "\n"


def unset_switches(space: Workspace) -> list[str]:
    """Return those of `SWITCHES` to which the user has given no value."""
    document = parse(SETTINGS, read(space, SETTINGS))
    return [key for key in SWITCHES if key not in document]


def settings_text_with(space: Workspace, switches: Sequence[str]) -> str:
    """Return the text of the user's settings, with these keys set to true."""
    document = parse(SETTINGS, read(space, SETTINGS))
    for key in switches:
        document[key] = True
    return appended(document.as_string())


def switch_summary_on(space: Workspace) -> bool:
    """Set `summary` in settings that the user wrote, if they can be edited and say nothing of it. Say if it was set."""
    is_invalid = any(fault.path == SETTINGS for fault in space.terms.faults)
    if not exists(space, SETTINGS) or is_invalid or is_signed(space, SETTINGS):
        return False
    if "summary" not in unset_switches(space):
        return False
    files.write(space.worktree.path(SETTINGS), settings_text_with(space, ["summary"]).encode())
    space.reload()
    return True
