"""A project's named scripts: those of package.json and composer.json, make's targets and just's recipes.

Each kind of file is read only as far as it takes to know the shell lines that a script runs.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from .model import UNREAD_VARIABLES, UNRESOLVED
from .project import Package, strings

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
PACKAGE_MANAGERS = set(_LOCK_FILES.values())

_MAKE_ASSIGNMENT = re.compile(r"(?:export\s+|override\s+)?([\w.-]+)\s*([:?+!]*)=\s*(.*)")
_MAKE_RULE = re.compile(r"([^:=]+?)\s*::?\s*([^;]*)(?:;(.*))?")
_MAKE_REFERENCE = re.compile(r"\$(?:[({]((?:[^(){}]|[({][^(){}]*[)}])*)[)}]|(.))")
_MAKE_BUILT_IN = {"MAKE": "make", "CURDIR": "$$PWD", "PWD": "$$PWD", "HOME": "$$HOME", "PATH": "$$PATH", "RM": "rm -f"}

_JUST_ASSIGNMENT = re.compile(r"(export\s+)?([\w-]+)\s*:=\s*(.*)")
_JUST_RECIPE = re.compile(r"""@?([\w-]+)((?:\s+[*+$]*[\w-]+(?:=(?:"[^"]*"|'[^']*'|[\w-]+))?)*)\s*:(?!=)([^#]*).*""")
_JUST_PARAMETER = re.compile(r"""([*+$]*)([\w-]+)(?:=("[^"]*"|'[^']*'|[\w-]+))?""")


class Recipe(Struct, frozen=True):
    """What one named script runs."""

    lines: tuple[str, ...]  # each runs in a shell of its own
    also_runs: tuple[str, ...] = ()  # the scripts that its runner would run before or after it
    env: tuple[str, ...] = ()
    bash: bool = False


class Recipes(Struct, frozen=True):
    """The named scripts of one file."""

    file: str = ""
    call: str = ""  # the command that takes a script's name
    by_name: dict[str, Recipe] = {}


def package_manager(package: Package) -> str:
    """Return the program that installs this package's node_modules."""
    for folder in package.self_and_parents():
        declared = str(folder.data("package.json").get("packageManager")).partition("@")[0]
        if declared in PACKAGE_MANAGERS:
            return declared
        if lock_file := folder.first_file(*_LOCK_FILES):
            return _LOCK_FILES[lock_file]
    return "npm"


def package_scripts(package: Package) -> Recipes:
    table = package.expect("package.json", "scripts", package.data("package.json").get("scripts"), dict)
    recipes = {}
    for name, value in table.items():
        line = package.expect("package.json", f"scripts.{name}", value, str)
        recipes[name] = Recipe((line,), also_runs=(f"pre{name}", f"post{name}"))
    return Recipes("package.json", f"{package_manager(package)} run", recipes)


def composer_scripts(package: Package) -> Recipes:
    table = package.expect("composer.json", "scripts", package.data("composer.json").get("scripts"), dict)
    recipes = {}
    for name, value in table.items():
        # A step with `::` calls a PHP method, and is no shell command.
        steps = [_composer_step(step) for step in strings(value) if "::" not in step]
        recipes[name] = Recipe((" && ".join(steps),))
    return Recipes("composer.json", "composer run", recipes)


def _composer_step(step: str) -> str:
    """Turn a step that starts with composer's `@` into shell code."""
    if step.startswith(("@php ", "@composer ")):
        return step.removeprefix("@")
    if step.startswith("@putenv "):
        return step.replace("@putenv", "export", 1)
    if step.startswith("@"):
        return step.replace("@", "composer run ", 1)
    return step


def make_targets(package: Package) -> Recipes:
    file = package.first_file("GNUmakefile", "makefile", "Makefile")
    makefile = _Makefile()
    for line in _make_lines(package, file, including=()):
        makefile.read(line)
    return Recipes(file, "make", {target: makefile.recipe(target) for target in makefile.prerequisites})


class _Makefile:
    """The variables and rules of a Makefile, built up line by line."""

    def __init__(self) -> None:
        self.prerequisites: dict[str, list[str]] = defaultdict(list)
        self._variables = dict(_MAKE_BUILT_IN)
        self._global_settings: list[str] = []  # the lines that set or export variables
        self._target_settings: dict[str, list[str]] = defaultdict(list)
        self._commands: dict[str, list[str]] = defaultdict(list)
        self._current_targets: list[str] = []

    def read(self, line: str) -> None:
        if line.startswith("\t"):
            for target in self._current_targets:
                self._commands[target].append(line)
        elif _MAKE_ASSIGNMENT.fullmatch(line) or re.match(r"export\b|\.EXPORT_ALL_VARIABLES", line):
            _assign(self._variables, line)
            self._global_settings.append(line)
        elif rule := _MAKE_RULE.fullmatch(line):
            self._read_rule(*rule.groups())

    def _read_rule(self, targets: str, after_colon: str, command: str | None) -> None:
        self._current_targets = _expand(targets, self._variables).split()
        for target in self._current_targets:
            if "=" in after_colon:
                self._target_settings[target].append(after_colon)
                continue
            self.prerequisites[target] += _expand(after_colon, self._variables).replace("|", " ").split()
            if command:
                self._commands[target] = [command]

    def recipe(self, target: str) -> Recipe:
        variables = self._variables | {"@": target}
        for line in self._target_settings[target]:
            _assign(variables, line)
        lines = [_expand(line, variables).lstrip("@+- \t") for line in self._commands[target]]
        if ".ONESHELL" in self.prerequisites:
            lines = ["\n".join(lines)]
        env = _exports([*self._global_settings, *self._target_settings[target]], variables)
        return Recipe(tuple(lines), tuple(self.prerequisites[target]), env, bash="bash" in variables.get("SHELL", ""))


def _make_lines(package: Package, file: str, including: tuple[str, ...]) -> Iterator[str]:
    """Yield the lines of a Makefile and of those that it includes. Both sides of a conditional are read."""
    text = join_continued_lines(package.text(file))
    text = re.sub(r"(?ms)^define\s+([\w.-]+).*?^endef", rf"\1 = ${UNRESOLVED}", text)
    for line in text.splitlines():
        if line.startswith("\t"):
            yield line
        elif include := re.match(r"\s*-?include\s+([^#]*)", line):
            for name in include[1].split():
                yield from _included_lines(package, name, including)
        elif not re.match(r"\s*(ifn?eq|ifn?def|else|endif)\b", line):
            yield line.partition("#")[0].strip()


def _included_lines(package: Package, name: str, including: tuple[str, ...]) -> Iterator[str]:
    if package.path(name) in package.project.files:
        if name not in including:
            yield from _make_lines(package, name, (*including, name))
    elif package.exists(name):  # git ignores it, so it may hold secrets
        yield f"export ENV = ${UNRESOLVED}"


def _assign(variables: dict[str, str], line: str) -> None:
    """Apply a Makefile's line to the variables, if it is an assignment."""
    assignment = _MAKE_ASSIGNMENT.fullmatch(line)
    if not assignment:
        return
    name, operator, value = assignment.groups()
    if operator == "":
        variables[name] = value
    elif operator == "?":
        variables.setdefault(name, value)
    elif operator == "+":
        variables[name] = f"{variables.get(name, '')} {value}"
    elif operator == "!":
        variables[name] = f"${UNRESOLVED}"
    else:  # `:=` expands its value now, and must not expand it again
        variables[name] = _expand(value, variables).replace("$", "$$")


def _exports(lines: list[str], variables: dict[str, str]) -> tuple[str, ...]:
    """Return the assignments, in shell code, of the variables that these lines of a Makefile export."""
    names: list[str] = []
    for line in lines:
        if line.startswith("export "):
            names += re.split(r"[:?+!=]", line)[0].split()[1:]
    if any(line == "export" or line.startswith(".EXPORT_ALL") for line in lines):
        names += [name for name in variables if name.isidentifier() and name not in (*_MAKE_BUILT_IN, "SHELL")]
    return tuple(_shell_assignment(name, _expand(variables[name], variables)) for name in names if name in variables)


def _expand(text: str, variables: dict[str, str], expanding: tuple[str, ...] = ()) -> str:
    """Replace make's variables by their values. A function call or a circular reference is left unresolved."""

    def value(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2] or ""
        if name == "$":
            return "$"
        is_variable = name in variables or re.fullmatch(r"[\w.-]+", name)
        if name in expanding or not is_variable:
            return UNRESOLVED
        return _expand(variables.get(name, ""), variables, (*expanding, name))

    return _MAKE_REFERENCE.sub(value, text)


def just_recipes(package: Package) -> Recipes:
    file = package.first_file("justfile", "Justfile", ".justfile")
    text = join_continued_lines(package.text(file))
    # A block is a line that is not indented, and the indented lines after it.
    blocks = [block.splitlines() for block in re.split(r"(?m)^(?=\S)", text) if block.strip()]

    variables = {}
    env = []
    for head, *_ in blocks:
        if assignment := _JUST_ASSIGNMENT.fullmatch(head):
            exported, name, expression = assignment.groups()
            variables[name] = _just_value(expression)
            if exported:
                env.append(_shell_assignment(name, variables[name]))
    if re.search(r"(?m)^set\s+dotenv-(?!load\s*:=\s*false)", text):
        env.append(UNREAD_VARIABLES)
    bash = bool(re.search(r"(?m)^set\s+shell\b.*bash", text))

    recipes = {}
    for head, *body in blocks:
        if recipe := _JUST_RECIPE.fullmatch(head):
            name, parameters, dependencies = recipe.groups()
            values = variables | _just_defaults(parameters)
            recipes[name] = _just_recipe(body, dependencies, values, tuple(env), bash)
    return Recipes(file, "just", recipes)


def _just_recipe(
    body: list[str], dependencies: str, values: dict[str, str], env: tuple[str, ...], bash: bool
) -> Recipe:
    lines = []
    for line in filter(None, map(str.strip, body)):
        filled = re.sub(r"\{\{\s*(.*?)\s*\}\}", lambda match: values.get(match[1], UNRESOLVED), line)
        lines.append(filled.lstrip("@-"))
    if lines and lines[0].startswith("#!"):
        shebang, *script = lines
        bash = "bash" in shebang
        lines = [UNRESOLVED]
        if re.search(r"\b(ba)?sh\b", shebang):
            lines = ["\n".join(script)]
    without_arguments = re.sub(r"\(\s*([\w-]+)[^)]*\)", r"\1", dependencies)
    return Recipe(tuple(lines), tuple(without_arguments.replace("&&", " ").split()), env, bash)


def _just_defaults(parameters: str) -> dict[str, str]:
    """Return the values that a recipe's parameters have when it is called with no arguments."""
    values = {}
    for marks, name, default in _JUST_PARAMETER.findall(parameters):
        if default:
            values[name] = _just_value(default)
        elif "*" in marks:
            values[name] = ""
        else:
            values[name] = UNRESOLVED
    return values


def _just_value(expression: str) -> str:
    if literal := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1\s*(#.*)?""", expression):
        return literal[2]
    return UNRESOLVED


def join_continued_lines(text: str) -> str:
    return re.sub(r"\\\n\s*", " ", text)


def _shell_assignment(name: str, value: str) -> str:
    only_names_variables = "$" in value and not re.search(r'["`]|\$\(', value)
    if only_names_variables:
        return f'{name}="{value}"'
    return f"{name}={shlex.quote(value)}"
