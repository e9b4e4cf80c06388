"""Named scripts, as package.json has them. Makefiles and justfiles are read into the same shape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .project import Package, dig

LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
MANAGERS = set(LOCK_FILES.values())


@dataclass(frozen=True)
class Script:
    lines: tuple[str, ...]  # each runs in a shell of its own
    before: tuple[str, ...] = ()  # names of other scripts
    after: tuple[str, ...] = ()
    exact: bool = True  # calling it by name runs these lines and nothing else


@dataclass(frozen=True)
class Scripts:
    file: str = ""
    call: str = ""  # the command that takes a script's name
    by_name: dict[str, Script] = field(default_factory=dict)
    env: tuple[str, ...] = ()


def package_scripts(package: Package) -> Scripts:
    table = package.expect("package.json", "scripts", package.data("package.json").get("scripts"), dict)
    lines = {name: package.expect("package.json", f"scripts.{name}", line, str) for name, line in table.items()}

    def hook(name: str) -> tuple[str, ...]:
        return (name,) if name in lines else ()

    scripts = {name: Script((line,), hook(f"pre{name}"), hook(f"post{name}")) for name, line in lines.items()}
    return Scripts("package.json", f"{manager(package)} run", scripts)


def manager(package: Package) -> str:
    for folder in package.lineage():
        declared = str(folder.data("package.json").get("packageManager")).partition("@")[0]
        if declared in MANAGERS:
            return declared
        if lock := folder.first(*LOCK_FILES):
            return LOCK_FILES[lock]
    return "npm"


def lacks_node_modules(package: Package) -> bool:
    return bool(_node_dependencies(package)) and not any(each.exists("node_modules") for each in package.lineage())


def local_dependencies(package: Package) -> list[Package]:
    """The repository's other packages that this one uses, directly or not."""
    by_name = {name: other for other in package.project.packages for name in _names(other)}
    reached = [package]
    for user in reached:
        wanted = (by_name.get(name) for name in (*_node_dependencies(user), *_python_dependencies(user)))
        reached += [other for other in dict.fromkeys(wanted) if other and other not in reached]
    return reached[1:]


def _names(package: Package) -> Iterator[str]:
    if name := package.data("package.json").get("name"):
        yield str(name)
    if name := (dig(package.data("pyproject.toml"), "project") or {}).get("name"):
        yield _python_name(name)


def _node_dependencies(package: Package) -> list[str]:
    manifest = package.data("package.json")
    return [name for key in ("dependencies", "devDependencies") for name in dig(manifest, key) or ()]


def _python_dependencies(package: Package) -> list[str]:
    wanted = (dig(package.data("pyproject.toml"), "project") or {}).get("dependencies")
    return [_python_name(each) for each in wanted] if isinstance(wanted, list) else []


def _python_name(requirement: object) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", str(requirement))[0]).lower()
