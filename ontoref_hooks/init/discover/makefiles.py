"""Makefiles and justfiles, read as far as it takes to know the shell lines that a target runs."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from .model import UNRESOLVED, UNTOLD
from .project import Package
from .scripts import Recipe, Recipes

_ASSIGNMENT = re.compile(r"(export\s+|override\s+)?([\w.-]+)\s*([:?+!]*)=\s*(.*)")
_RULE = re.compile(r"([^:=]+?)\s*::?\s*([^;]*)(?:;(.*))?")
_REFERENCE = re.compile(r"\$(?:[({]((?:[^(){}]|[({][^(){}]*[)}])*)[)}]|(.))")
_BUILT_IN = {"MAKE": "make", "CURDIR": "$$PWD", "PWD": "$$PWD", "HOME": "$$HOME", "PATH": "$$PATH", "RM": "rm -f"}

_JUST_ASSIGNMENT = re.compile(r"(export\s+)?([\w-]+)\s*:=\s*(.*)")
_JUST_RECIPE = re.compile(r"""@?([\w-]+)((?:\s+[*+$]*[\w-]+(?:=(?:"[^"]*"|'[^']*'|[\w-]+))?)*)\s*:(?!=)([^#]*).*""")
_JUST_PARAMETER = re.compile(r"""([*+$]*)([\w-]+)(?:=("[^"]*"|'[^']*'|[\w-]+))?""")


def make_targets(package: Package) -> Recipes:
    file = package.first("GNUmakefile", "makefile", "Makefile")
    settings: dict[str, list[str]] = defaultdict(list)  # the lines that set variables, for a target or for "", all
    needs: dict[str, list[str]] = defaultdict(list)
    recipes: dict[str, list[str]] = defaultdict(list)
    variables, targets = dict(_BUILT_IN), list[str]()
    for line in _make_lines(package, file, ()):
        if line.startswith("\t"):
            for target in targets:
                recipes[target].append(line)
        elif _assign(variables, line) or re.match(r"export\b|\.EXPORT_ALL_VARIABLES", line):
            settings[""].append(line)
        elif rule := _RULE.fullmatch(line):
            targets = _substitute(rule[1], variables).split()
            for target in targets:
                if "=" in rule[2]:
                    settings[target].append(rule[2])
                else:
                    needs[target] += _substitute(rule[2], variables).replace("|", " ").split()
                    recipes[target] = [rule[3]] if rule[3] else recipes[target]

    def script(target: str) -> Recipe:
        values = variables | {"@": target}
        for line in settings[target]:
            _assign(values, line)
        lines = [_substitute(line, values).lstrip("@+- \t") for line in recipes[target]]
        env = _exports([*settings[""], *settings[target]], values)
        whole = ["\n".join(lines)] if ".ONESHELL" in needs else lines
        return Recipe(tuple(whole), tuple(needs[target]), env, bash="bash" in values.get("SHELL", ""))

    return Recipes(file, "make", {target: script(target) for target in list(needs)})


def just_recipes(package: Package) -> Recipes:
    file = package.first("justfile", "Justfile", ".justfile")
    text = re.sub(r"\\\n\s*", " ", package.text(file))
    blocks = [block.splitlines() for block in re.split(r"(?m)^(?=\S)", text) if block.strip()]
    assignments = [found for head, *_ in blocks if (found := _JUST_ASSIGNMENT.fullmatch(head))]
    variables = {found[2]: _just_value(found[3]) for found in assignments}
    env = tuple(_export(found[2], variables[found[2]]) for found in assignments if found[1])
    env += (UNTOLD,) if re.search(r"(?m)^set\s+dotenv-(?!load\s*:=\s*false)", text) else ()
    recipes = {}
    for head, *body in blocks:
        if not (recipe := _JUST_RECIPE.fullmatch(head)):
            continue
        values = variables | {
            name: _just_value(default) if default else "" if "*" in marks else UNRESOLVED
            for marks, name, default in _JUST_PARAMETER.findall(recipe[2])
        }
        lines = [_interpolate(line.strip(), values).lstrip("@-") for line in body if line.strip()]
        bash = bool(re.search(r"(?m)^set\s+shell\b.*bash", text))
        if lines and lines[0].startswith("#!"):
            lines, bash = (
                ["\n".join(lines[1:]) if re.search(r"\b(ba)?sh\b", lines[0]) else UNRESOLVED],
                "bash" in lines[0],
            )
        along = re.sub(r"\(\s*([\w-]+)[^)]*\)", r"\1", recipe[3]).replace("&&", " ").split()
        recipes[recipe[1]] = Recipe(tuple(lines), tuple(along), env, bash)
    return Recipes(file, "just", recipes)


def _make_lines(package: Package, file: str, including: tuple[str, ...]) -> Iterator[str]:
    text = re.sub(r"\\\n\s*", " ", package.text(file))
    text = re.sub(r"(?ms)^define\s+([\w.-]+).*?^endef", rf"\1 = ${UNRESOLVED}", text)
    for line in text.splitlines():
        if line.startswith("\t"):
            yield line
        elif include := re.match(r"\s*-?include\s+([^#]*)", line):
            for name in include[1].split():
                if package.path(name) not in package.project.files:
                    yield f"export ENV = ${UNRESOLVED}" if package.exists(name) else ""
                elif name not in including:
                    yield from _make_lines(package, name, (*including, name))
        elif not re.match(r"\s*(ifn?eq|ifn?def|else|endif)\b", line):
            yield line.partition("#")[0].strip()


def _assign(variables: dict[str, str], line: str) -> bool:
    """Obey the line if it sets a variable, and say whether it does."""
    if not (assignment := _ASSIGNMENT.fullmatch(line)):
        return False
    _, name, operator, value = assignment.groups()
    if operator == "?":
        variables.setdefault(name, value)
    elif operator == "+":
        variables[name] = f"{variables.get(name, '')} {value}"
    elif operator == "!":
        variables[name] = f"${UNRESOLVED}"
    else:
        variables[name] = _substitute(value, variables).replace("$", "$$") if operator else value
    return True


def _exports(lines: list[str], variables: dict[str, str]) -> tuple[str, ...]:
    names = [name for line in lines if line.startswith("export ") for name in re.split(r"[:?+!=]", line)[0].split()[1:]]
    if any(line == "export" or line.startswith(".EXPORT_ALL") for line in lines):
        names += (name for name in variables if name.isidentifier() and name not in (*_BUILT_IN, "SHELL"))
    return tuple(_export(name, _substitute(variables[name], variables)) for name in names if name in variables)


def _substitute(text: str, variables: dict[str, str], outer: tuple[str, ...] = ()) -> str:
    def value(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2] or ""
        if name == "$":
            return "$"
        if name in outer or not (name in variables or re.fullmatch(r"[\w.-]+", name)):
            return UNRESOLVED
        return _substitute(variables.get(name, ""), variables, (*outer, name))

    return _REFERENCE.sub(value, text)


def _just_value(expression: str) -> str:
    literal = re.fullmatch(r"""(["'])((?:(?!\1).)*)\1\s*(#.*)?""", expression)
    return literal[2] if literal else UNRESOLVED


def _interpolate(line: str, values: dict[str, str]) -> str:
    return re.sub(r"\{\{\s*(.*?)\s*\}\}", lambda found: values.get(found[1], UNRESOLVED), line)


def _export(name: str, value: str) -> str:
    is_plain_expansion = "$" in value and not re.search(r'["`]|\$\(', value)
    return f'{name}="{value}"' if is_plain_expansion else f"{name}={shlex.quote(value)}"
