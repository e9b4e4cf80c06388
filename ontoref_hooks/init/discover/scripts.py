"""Named scripts, as package.json and composer.json have them. Makefiles and justfiles are read into the same shape."""

import re
from collections.abc import Iterator

from msgspec import Struct

from .project import Package, dig, strings

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
MANAGERS = set(_LOCK_FILES.values())


class Recipe(Struct, frozen=True):
    lines: tuple[str, ...]  # each runs in a shell of its own
    along: tuple[str, ...] = ()  # the scripts that its runner would run before or after it
    env: tuple[str, ...] = ()
    bash: bool = False


class Recipes(Struct, frozen=True):
    file: str = ""
    call: str = ""  # the command that takes a script's name
    by_name: dict[str, Recipe] = {}


def package_scripts(package: Package) -> Recipes:
    table = package.expect("package.json", "scripts", package.data("package.json").get("scripts"), dict)
    lines = {name: package.expect("package.json", f"scripts.{name}", line, str) for name, line in table.items()}
    scripts = {name: Recipe((line,), (f"pre{name}", f"post{name}")) for name, line in lines.items()}
    return Recipes("package.json", f"{manager(package)} run", scripts)


def composer_scripts(package: Package) -> Recipes:
    def in_shell(line: str) -> str:
        line = re.sub(r"^@(?=php |composer )", "", line)
        return re.sub(r"^@", "composer run ", re.sub(r"^@putenv ", "export ", line))

    table = package.expect("composer.json", "scripts", package.data("composer.json").get("scripts"), dict)
    lines = {name: [in_shell(line) for line in strings(value) if "::" not in line] for name, value in table.items()}
    return Recipes(
        "composer.json", "composer run", {name: Recipe((" && ".join(each),)) for name, each in lines.items()}
    )


def manager(package: Package) -> str:
    for folder in package.lineage():
        declared = str(folder.data("package.json").get("packageManager")).partition("@")[0]
        if declared in MANAGERS:
            return declared
        if lock := folder.first(*_LOCK_FILES):
            return _LOCK_FILES[lock]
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
