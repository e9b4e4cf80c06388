"""The commands in a line of shell code, without their wrappers, and the named scripts that such a command calls."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ... import shell
from ...shell import Form, ShellStatement
from .model import UNREAD_VARIABLES, Origin
from .project import Package, table_at
from .scripts import PACKAGE_MANAGERS, Recipes, composer_scripts, just_recipes, make_targets, package_scripts

# These wrappers choose the environment or measure coverage, and may install things, so a tool is started without them.
_DROPPED_WRAPPERS = {
    *("env", "cross-env", "time", "timeout", "nice", "exec", "command", "python", "coverage", "c8", "nyc"),
    *("npx", "bunx", "npm", "pnpm", "yarn", "uv", "uvx", "pipx", "poetry", "pdm", "pipenv", "rye"),
}
_KEPT_WRAPPERS = {"dotenv", "dotenvx", "bundle"}
_DO_NOTHING = {"echo", "printf", "true", ":", "set", "exit", "clear"}
_RUNNER_FILE = re.compile(r"(.*/)?node_modules/(\.bin|[\w-]+|[\w-]+/bin)/(?P<runner>jest|vitest|_?mocha)(\.[cm]?js)?")

_PRETEND_FOLDER = "/root"  # `shell.unwrap` needs an absolute folder, from which to follow a wrapper that changes it

_RUN_ALL = ("npm-run-all", "npm-run-all2", "run-s", "run-p")
_WORKSPACE_RUNNERS = ("turbo", "lerna", "nx")
SCRIPT_RUNNERS = {*PACKAGE_MANAGERS, *_RUN_ALL, *_WORKSPACE_RUNNERS, "composer", "concurrently", "make", "just"}

_EACH_PACKAGE_FLAG = re.compile(r"-r|-F|-w|-ws|--recursive|--filter.*|(--)?workspaces?(=.*)?")
_FOLDER_FLAGS = {"-C", "--prefix", "--dir", "--cwd", "--directory", "--working-dir"}
_RUN_VERBS = {"run", "run-script"}


class Invocation(Struct, frozen=True):
    """One command, with the folder and the variables that it runs with in its origin."""

    origin: Origin
    words: list[str]  # as `shell` marks them, without wrappers; empty for a loop or a branch
    wrappers: list[str] = []  # the words that must stay in front
    text: str = ""  # as it was written
    launcher: list[str] = []  # the words that stand for the first, as `node node_modules/jest/bin/jest.js` for `jest`


class ScriptCall(Struct, frozen=True):
    """A command that only runs scripts by name."""

    package: Package
    scripts: Recipes = Recipes()
    names: list[str] = []  # empty if it visits each package, which discovery does anyway
    args: tuple[str, ...] = ()


def invocations_in(line: str, origin: Origin) -> Iterator[Invocation]:
    """Yield the commands of a line. Of a pipeline or of `a || b`, only the first command counts."""
    statements = shell.parse_text(line)
    # After a syntax error, the words of the other statements would be a guess.
    unreadable = [statement for statement in statements if statement.form is Form.UNREADABLE]
    return _walk(unreadable or statements, origin)


def _walk(statements: list[ShellStatement], origin: Origin) -> Iterator[Invocation]:
    for previous, statement in zip([ShellStatement(), *statements], statements, strict=False):
        words = [word for word in statement.words if shell.shown(word) not in ("$@", "$*")]
        program = next(iter(words), "")
        if previous.joint in ("|", "||") or (program in _DO_NOTHING and statement.joint != "|"):
            continue
        if statement.form in (Form.GROUP, Form.SUBSHELL):
            yield from _walk(statement.body, origin)
        elif statement.form is not Form.SIMPLE:
            yield Invocation(origin, [])
        elif program == "cd":
            package = origin.package.enter(words[-1])
            if package is None:
                yield Invocation(origin, [])
                return
            origin = replace(origin, package=package)
        elif program == "export" or all(map(shell.is_assignment, words)):
            origin = _with_variables(origin, words)
        elif program in ("source", "."):
            origin = _after_sourcing(origin, words[-1])
        else:
            yield from _unwrap(words, origin)


def _after_sourcing(origin: Origin, file: str) -> Origin:
    if file.endswith("/activate"):
        return origin
    return replace(origin, env=(*origin.env, UNREAD_VARIABLES))


def _with_variables(origin: Origin, words: list[str]) -> Origin:
    """Add the assignments among the words. A value that a command would have to print is marked as unread."""
    env = list(origin.env)
    for word in filter(shell.is_assignment, words):
        assignment = shell.spelled([word])
        if re.search(r"\$\(|`", assignment):
            assignment = UNREAD_VARIABLES
        env.append(assignment)
    return replace(origin, env=tuple(env))


def _unwrap(written: list[str], origin: Origin) -> Iterator[Invocation]:
    """Yield what a simple command runs behind wrappers such as `npx`: one command, or those inside `sh -c`."""
    start = next(at for at, word in enumerate(written) if not shell.is_assignment(word))
    origin = _with_variables(origin, written[:start])
    words = _without_package_manager(written[start:], origin.package)

    kept: list[str] = []
    layers, folder, _ = shell.unwrap(words, _PRETEND_FOLDER)
    for inner in layers[1:]:
        name = shell.known_as(words[0])
        wrapper = words[: len(words) - len(inner)]
        if any(re.match(r"--(env-file|filter)|-F$", word) for word in wrapper):
            break
        if name in _KEPT_WRAPPERS:
            kept += wrapper
        elif name in _DROPPED_WRAPPERS:
            origin = _with_variables(origin, wrapper)
        else:
            break
        words = inner
    if package := origin.package.enter(folder.replace(_PRETEND_FOLDER, ".", 1)):
        origin = replace(origin, package=package)

    runs_shell_code = words[0] in ("sh", "bash") and len(words) > 2 and re.fullmatch(r"-\w*c", words[1])
    if runs_shell_code and not kept:
        yield from invocations_in(shell.shown(words[2]), replace(origin, bash=words[0] == "bash"))
    else:
        launcher, words = _split_launcher(words)
        yield Invocation(origin, words, kept, shell.spelled(written[start:]), launcher)


def _without_package_manager(words: list[str], package: Package) -> list[str]:
    """Turn `yarn eslint` into `eslint`, if that names a program in node_modules and not a script."""
    if words[0] not in ("yarn", "pnpm", "bun") or len(words) == 1:
        return words
    rest = words[1:]
    if rest[0] == "run" and len(rest) > 1:
        rest = rest[1:]
    if rest[0] in table_at(package.data("package.json"), "scripts") or not package.folder_of(rest[0]):
        return words
    return rest


def _split_launcher(words: list[str]) -> tuple[list[str], list[str]]:
    """Split `node --flag node_modules/jest/bin/jest.js -i` into the words up to the file, and `jest -i`."""
    if words[0] != "node":
        return [], words
    for at, word in enumerate(words):
        if file := _RUNNER_FILE.fullmatch(shell.shown(word)):
            # With --inspect-brk, node would wait for a debugger.
            launcher = [each for each in words[: at + 1] if not each.startswith(("--inspect", "--watch"))]
            return launcher, [file["runner"], *words[at + 1 :]]
    return [], words


def read_call(words: list[str], package: Package) -> ScriptCall | None:
    """Return the scripts that a command calls, or None if it does anything else or cannot be followed."""
    if words[:2] == ["node", "--run"]:
        words = ["npm", "run", *words[2:]]
    program = words[0]
    if program not in SCRIPT_RUNNERS or words[:2] == ["bun", "test"]:
        return None
    if program in _WORKSPACE_RUNNERS:
        return ScriptCall(package)
    if program in ("make", "just"):
        return _call_of_targets(words, package)
    if program in _RUN_ALL:
        globs = [shell.shown(word).partition(" ")[0] for word in words[1:] if not word.startswith("-")]
        return _call_of_globs(globs, package)
    if program == "concurrently":
        globs = re.findall(r"\b(?:p?npm|yarn|bun)(?::| run | )([\w:*.-]+)", shell.shown("\n".join(words)))
        return _call_of_globs([glob.replace("*", "**") for glob in globs], package)
    return _call_of_package_manager(words, package)


def _call_of_package_manager(words: list[str], package: Package) -> ScriptCall | None:
    manager = words[0]
    before_dashes = words
    if "--" in words:
        before_dashes = words[: words.index("--")]
    if any(map(_EACH_PACKAGE_FLAG.fullmatch, before_dashes)):
        return ScriptCall(package)

    package, rest = _change_folder(words[1:], package)
    while rest and (rest[0].startswith("-") or rest[0] in _RUN_VERBS):
        rest = rest[1:]
    name = next(iter(rest), "")
    if name == "t":
        name = "test"
    args = [arg for arg in rest[1:] if arg != "--"]
    if manager == "npm":
        if name != "test" and _RUN_VERBS.isdisjoint(before_dashes):
            return None  # it is one of npm's own commands
        args = words[len(before_dashes) + 1 :]  # npm keeps for itself the flags that come before `--`

    scripts = package_scripts(package)
    if manager == "composer":
        scripts = composer_scripts(package)
    if name not in scripts.by_name:
        return None
    return ScriptCall(package, scripts, [name], tuple(args))


def _call_of_globs(globs: list[str], package: Package) -> ScriptCall | None:
    """Match the names of scripts as npm-run-all does: `*` stops at a colon, and `**` does not."""
    scripts = package_scripts(package)
    names = []
    for glob in globs:
        regex = re.escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^:]*")
        names += [name for name in scripts.by_name if re.fullmatch(regex, name)]
    if not names:
        return None
    return ScriptCall(package, scripts, names)


def _call_of_targets(words: list[str], package: Package) -> ScriptCall | None:
    package, rest = _change_folder(words[1:], package)
    read_scripts = {"make": make_targets, "just": just_recipes}[words[0]]
    scripts = read_scripts(package)
    names = [word for word in rest if word in scripts.by_name]
    changes_the_recipes = "-f" in rest or any("=" in word for word in rest)
    if not names or changes_the_recipes:
        return None
    return ScriptCall(package, scripts, names)


def _change_folder(args: list[str], package: Package) -> tuple[Package, list[str]]:
    """Follow a flag such as `-C web`, and return that folder and the other arguments."""
    for at, flag in enumerate(args[:-1]):
        if flag in _FOLDER_FLAGS and (entered := package.enter(args[at + 1])):
            return entered, args[:at] + args[at + 2 :]
    return package, args
