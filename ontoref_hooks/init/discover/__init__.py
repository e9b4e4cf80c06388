"""Finding the checks that a project already has, each in a form that changes no file. Nothing is run.

1. `scripts`, `automation` and `conventions` collect shell code from the project's files.
2. `candidates` finds the commands in it that may be checks, with `invocations` to take the code apart and `forms`
   to make each tool only check. `django_settings` gives them the test settings that CI uses.
3. `choosing` keeps one candidate for each thing that is checked, and makes it a check, with a scope from `scopes`.
4. `workspaces` joins the checks that many packages have in common.
"""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from . import automation, workspaces
from .candidates import is_named_like_a_check, may_hold_a_check, read_lines, read_script
from .choosing import as_check, choose, ids_for, is_shared_folder, why_invalid
from .conventions import implied_candidates
from .django_settings import with_settings_of_ci
from .model import Found, FoundCheck, FoundCommand, Origin, Skipped
from .project import Package, Project
from .scripts import composer_scripts, just_recipes, make_targets, package_scripts
from .tools import UNKNOWN

__all__ = ["Found", "FoundCheck", "Project", "Skipped", "discover", "recognise"]


def discover(project: Project, runs: Sequence[str] = (), ids: Collection[str] = ()) -> Found:
    """Return the project's checks, except those that the terms have already.

    `runs` and `ids` are the commands and the ids of the contracts that exist.
    """
    runs = [command for run in runs for command in workspaces.commands_in(run)]
    in_terms = [candidate for run in runs for candidate in _read_contract(project, run)]
    kinds_in_terms = {candidate.tool.kind for candidate in in_terms if candidate.tool is not UNKNOWN}
    chosen = choose(with_settings_of_ci(list(_candidates(project))), in_terms)

    checks: dict[str, FoundCheck] = {}
    path: list[str] = []
    skipped = [Skipped(file, f"{why}; fix the file to have it read") for file, why in project.unreadable.items()]
    for candidate in chosen:
        free_id = next(id for id in ids_for(candidate) if id not in ids and id not in checks)
        check = as_check(candidate, free_id)
        # A contract whose command cannot be recognised is taken for the check whose name it has.
        has_namesake = next(ids_for(candidate)) in ids and candidate.tool.kind not in kinds_in_terms
        is_in_terms = has_namesake or any(run.endswith(check.run) for run in runs)
        if is_in_terms or not check.scope:
            continue
        obstacle = candidate.obstacle or why_invalid(check)
        if not obstacle:
            checks[check.id] = check
            path += filter(is_shared_folder, candidate.program_folders)
        elif candidate.tool is not UNKNOWN or not candidate.doubt:  # a mere guess at a check is dropped in silence
            skipped.append(Skipped(f"{candidate.tool.name or candidate.origin.name} ({check.source})", obstacle))

    shared = workspaces.share_contracts(list(checks.values()), ids)
    return Found(
        checks=[check for check in shared if not check.doubt],
        offers=[check for check in shared if check.doubt],
        skipped=skipped,
        path=list(dict.fromkeys(path)),
    )


def recognise(project: Project, id: str, run: str) -> FoundCheck | None:
    """Return what is known of a contract's command, if all that it runs is one known tool."""
    match _read_contract(project, run):
        case [candidate] if candidate.tool is not UNKNOWN and not candidate.omitted_steps and not candidate.obstacle:
            return replace(as_check(candidate, id), run=run)
    return None


def _candidates(project: Project) -> Iterator[FoundCommand]:
    """Yield every candidate, the best sources first.

    A script knows the project's own arguments, so it comes before a convention. A git hook often sees only some files,
    so it comes last.
    """
    root = project.at("")
    for package in project.packages:
        yield from _script_candidates(package)
    for package in project.packages:
        yield from automation.tox_commands(package)
    yield from automation.github_steps(root)
    yield from automation.gitlab_jobs(root)
    for package in project.packages:
        yield from implied_candidates(package)
    yield from automation.pre_commit_hooks(root)
    yield from automation.lefthook_jobs(root)


def _script_candidates(package: Package) -> Iterator[FoundCommand]:
    def plainest_first(name: str) -> tuple[bool, bool, bool]:
        return name != "test", not is_named_like_a_check(name), not name.isalpha()

    for scripts in (package_scripts(package), composer_scripts(package), make_targets(package), just_recipes(package)):
        for name in sorted(filter(may_hold_a_check, scripts.by_name), key=plainest_first):
            yield from read_script(scripts, name, Origin(package, ""))


def _read_contract(project: Project, run: str) -> list[FoundCommand]:
    origin = Origin(
        project.at(""), "", call=run, named_like_a_check=True, allows_tests=True, allows_one_step=True, in_ci=True
    )
    return [replace(candidate, doubt="") for candidate in read_lines([run], origin)]
