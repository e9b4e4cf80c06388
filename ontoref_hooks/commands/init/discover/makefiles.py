"""Makefiles and justfiles, read as far as it takes to know the shell lines that a target runs."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from .project import Package
from .scripts import Script, Scripts

# Stands where a value cannot be worked out. No command that holds a variable is ever offered.
UNRESOLVED = "$UNRESOLVED"

_ASSIGNMENT = re.compile(r"(export\s+|override\s+)?([\w.-]+)\s*([:?+!]*)=\s*(.*)")
_RULE = re.compile(r"([^:=]+?)\s*::?\s*([^;]*)(?:;(.*))?")
_REFERENCE = re.compile(r"\$(?:[({]((?:[^(){}]|[({][^(){}]*[)}])*)[)}]|(.))")
_BUILT_IN = {"MAKE": "make", "CURDIR": "$$PWD", "PWD": "$$PWD", "HOME": "$$HOME", "PATH": "$$PATH", "CC": "cc"}
_BUILT_IN |= {"CXX": "c++", "RM": "rm -f"}

_JUST_ASSIGNMENT = re.compile(r"(export\s+)?([\w-]+)\s*:=\s*(.*)")
_JUST_RECIPE = re.compile(r"""@?([\w-]+)((?:\s+[*+$]*[\w-]+(?:=(?:"[^"]*"|'[^']*'|[\w-]+))?)*)\s*:(?!=)([^#]*).*""")
_JUST_PARAMETER = re.compile(r"""([*+$]*)([\w-]+)(?:=("[^"]*"|'[^']*'|[\w-]+))?""")


def make_targets(package: Package) -> Scripts:
    file = package.first("GNUmakefile", "makefile", "Makefile")
    variables = dict(_BUILT_IN)
    exported: list[str] = []
    needs: dict[str, list[str]] = defaultdict(list)
    recipes: dict[str, list[str]] = defaultdict(list)
    targets: list[str] = []
    # These decide, as make starts, things that reading cannot tell; the lines are then run without make.
    exact = not re.search(r"(?m)^\s*(-?include|ifn?eq|ifn?def|define)\b|\$[({](shell|eval)|!=", package.text(file))
    for line in _make_lines(package, file, ()):
        if line.startswith("\t"):
            for target in targets:
                recipes[target].append(line)
        elif assignment := _ASSIGNMENT.fullmatch(line):
            keyword, name, operator, value = assignment.groups()
            _assign(variables, name, operator, value)
            exported += [name] if keyword and keyword.startswith("export") else []
        elif line.startswith("export "):
            exported += line.split()[1:]
        elif rule := _RULE.fullmatch(line):
            targets = _substitute(rule[1], variables).split()
            if "=" in rule[2]:
                exact = False  # a variable for this target only
                continue
            for target in targets:
                needs[target] += _substitute(rule[2], variables).replace("|", " ").split()
                recipes[target] = [rule[3]] if rule[3] else recipes[target]

    def script(target: str) -> Script:
        lines = [_substitute(line, variables | {"@": target}).lstrip("@+- \t") for line in recipes[target]]
        before = [need for need in needs[target] if need in needs or not package.exists(need)]
        whole = ["\n".join(lines)] if ".ONESHELL" in needs else lines
        # make would first remake itself and the prerequisites, and would do nothing for a file that is there.
        is_direct = not (file in needs or needs[target] or package.exists(target))
        return Script(tuple(whole), tuple(before), exact=exact and is_direct and not _ignores_errors(recipes[target]))

    env = tuple(_export(name, _substitute(variables.get(name, ""), variables)) for name in exported)
    return Scripts(file, "make", {target: script(target) for target in list(needs)}, env)


def just_recipes(package: Package) -> Scripts:
    file = package.first("justfile", "Justfile", ".justfile")
    text = re.sub(r"\\\n\s*", " ", package.text(file))
    blocks = [block.splitlines() for block in re.split(r"(?m)^(?=\S)", text) if block.strip()]
    assignments = [found for head, *_ in blocks if (found := _JUST_ASSIGNMENT.fullmatch(head))]
    variables = {found[2]: _just_value(found[3]) for found in assignments}
    exact = not re.search(r"(?m)^(\[|set\s|import\s|mod\s)|^\S.*(`|shell\()", text)
    recipes = {}
    for head, *body in blocks:
        if not (recipe := _JUST_RECIPE.fullmatch(head)):
            continue
        values = variables | {
            name: _just_value(default) if default else "" if "*" in marks else UNRESOLVED
            for marks, name, default in _JUST_PARAMETER.findall(recipe[2])
        }
        lines = [_interpolate(line.strip(), values).lstrip("@-") for line in body if line.strip()]
        if lines and lines[0].startswith("#!"):
            lines = ["\n".join(lines[1:]) if re.search(r"\b(ba)?sh\b", lines[0]) else UNRESOLVED]
        before, _, after = re.sub(r"\(\s*([\w-]+)[^)]*\)", r"\1", recipe[3]).partition("&&")
        is_exact = exact and not _ignores_errors(body)
        recipes[recipe[1]] = Script(tuple(lines), tuple(before.split()), tuple(after.split()), is_exact)
    env = tuple(_export(found[2], variables[found[2]]) for found in assignments if found[1])
    return Scripts(file, "just", recipes, env)


def _ignores_errors(lines: list[str]) -> bool:
    return any(re.match(r"[\s@+]*-", line) for line in lines)


def _make_lines(package: Package, file: str, including: tuple[str, ...]) -> Iterator[str]:
    text = re.sub(r"\\\n\s*", " ", package.text(file))
    text = re.sub(r"(?ms)^define\s+([\w.-]+).*?^endef", rf"\1 = ${UNRESOLVED}", text)
    for line in text.splitlines():
        if line.startswith("\t"):
            yield line
        elif include := re.match(r"-?include\s+([^#]*)", line):
            for name in include[1].split():
                if name not in including:
                    yield from _make_lines(package, name, (*including, name))
        elif not re.match(r"\s*(ifn?eq|ifn?def|else|endif)\b", line):
            yield line.partition("#")[0].strip()


def _assign(variables: dict[str, str], name: str, operator: str, value: str) -> None:
    if operator == "?":
        variables.setdefault(name, value)
    elif operator == "+":
        variables[name] = f"{variables.get(name, '')} {value}"
    elif operator == "!":
        variables[name] = f"$(shell {value})"
    else:
        variables[name] = _substitute(value, variables).replace("$", "$$") if operator else value


def _substitute(text: str, variables: dict[str, str], outer: tuple[str, ...] = ()) -> str:
    def value(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2] or ""
        if name == "$":
            return "$"
        if name.startswith("shell "):
            return f"$({_substitute(name.removeprefix('shell '), variables, outer)})"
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
    return f'{name}="{value}"' if "$" in value else f"{name}={shlex.quote(value)}"
