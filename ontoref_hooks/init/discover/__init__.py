"""Find the checks that a project already has, each in a form that changes no file. Nothing is run.

Each source hands its shell code to `rule`, which makes candidates of it. `choosing` keeps one for each thing that is
checked, and `checks` spells that out.
"""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from . import ci, git_hooks, rule
from .checks import as_check, fault_in, ids_for, is_shared
from .choosing import choose
from .conventions import conventional
from .makefiles import just_recipes, make_targets
from .model import Candidate, Check, Found, Origin, Skipped
from .project import Package, Project
from .scripts import composer_scripts, package_scripts
from .tools import UNKNOWN

__all__ = ["Check", "Found", "Project", "Skipped", "discover", "recognise"]


def discover(project: Project, runs: Sequence[str] = (), ids: Collection[str] = ()) -> Found:
    """The checks that none of `runs` makes already, under other names than `ids`."""
    root, packages = project.at(""), project.packages
    # A script knows the project's own arguments, so it wins over a convention. A git hook often sees only some files.
    candidates = [
        *(found for package in packages for found in _scripted(package)),
        *(found for package in packages for found in ci.tox_commands(package)),
        *ci.github_steps(root),
        *ci.gitlab_jobs(root),
        *(found for package in packages for found in conventional(package)),
        *git_hooks.pre_commit_hooks(root),
        *git_hooks.lefthook_jobs(root),
    ]
    present = [found for run in runs for found in _read(project, run)]
    checks: dict[str, Check] = {}
    homes: list[str] = []
    skipped = [Skipped(path, f"{why}; mend the file to have it read") for path, why in project.unreadable.items()]
    for found in choose(candidates, present):
        check = as_check(found, next(id for id in ids_for(found) if id not in ids and id not in checks))
        # A contract that cannot be recognised is taken for the check whose name it has.
        is_recognised = found.tool is not UNKNOWN and any(other.tool.kind == found.tool.kind for other in present)
        if (
            not check.scope
            or any(run.endswith(check.run) for run in runs)
            or (next(ids_for(found)) in ids and not is_recognised)
        ):
            continue
        if not (lack := found.lack or fault_in(check)):
            checks[check.id] = check
            homes += filter(is_shared, found.homes)
        elif found.tool is not UNKNOWN or not found.doubt:
            skipped.append(Skipped(f"{found.tool.name or found.origin.name} ({check.source})", lack))
    sure, offers = ([check for check in checks.values() if bool(check.doubt) == doubted] for doubted in (False, True))
    return Found(sure, offers, skipped, list(dict.fromkeys(homes)))


def recognise(project: Project, id: str, run: str) -> Check | None:
    """What is known of a contract's command, if all that it runs is one known tool."""
    match _read(project, run):
        case [found] if found.tool.name and not found.without and not found.lack:
            return replace(as_check(found, id), run=run)
    return None


def _read(project: Project, run: str) -> list[Candidate]:
    origin = Origin(project.at(""), "the terms", call=run, promising=True, runs_tests=True, runs_one_step=True)
    return [replace(found, doubt="") for found in rule.read_lines([run], origin)]


def _scripted(package: Package) -> Iterator[Candidate]:
    for scripts in (package_scripts(package), composer_scripts(package), make_targets(package), just_recipes(package)):
        names = filter(rule.may_hold_a_check, scripts.by_name)
        for name in sorted(
            names, key=lambda name: (name != "test", not rule.promises_a_check(name), not name.isalpha())
        ):
            yield from rule.read_script(scripts, name, rule.allowed_by(name, Origin(package, "")))
