"""Find the checks that a project already has, each in a form that changes no file. Nothing is run."""

from collections.abc import Iterator, Sequence

from .conventions import conventional
from .git_hooks import lefthook_jobs, pre_commit_hooks
from .makefiles import just_recipes, make_targets
from .model import Check, Found, Skipped
from .offers import offer
from .project import Package, Project
from .scripts import package_scripts
from .steps import Origin, Outcome, may_hold_a_check, promises_a_check
from .vetting import vet_script, without_stale_builds

__all__ = ["Check", "Found", "Skipped", "discover"]


def discover(root: str, files: Sequence[str], search_path: str, outside_venv: str = "") -> Found:
    """`files` are the root-relative paths that git tracks or would; tools are sought in the project, then the path.

    `outside_venv` is the folder of programs of a virtual environment that is the project's but lies elsewhere.
    """
    project = Project(root, files, search_path, outside_venv)
    # A script knows the project's own arguments, so it wins over a convention. A git hook often sees only some files.
    groups = [
        *(group for package in project.packages for group in _scripted(package)),
        *(group for package in project.packages for group in conventional(package)),
        *pre_commit_hooks(project.at("")),
        *lefthook_jobs(project.at("")),
    ]
    found = offer(map(without_stale_builds, groups))
    return Found(found.checks, [*project.unreadable.values(), *found.skipped], found.path)


def _scripted(package: Package) -> Iterator[list[Outcome]]:
    for scripts in (package_scripts(package), make_targets(package), just_recipes(package)):
        names = [name for name in scripts.by_name if may_hold_a_check(name)]
        for name in sorted(names, key=lambda name: (not promises_a_check(name), not name.isalpha())):
            yield vet_script(scripts, name, Origin(package, package.path(scripts.file), name))
