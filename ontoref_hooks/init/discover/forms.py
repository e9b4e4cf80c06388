"""The command in which a known tool only checks, given the project's arguments, its settings and what is installed."""

import posixpath
import re
import shlex
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from ... import shell
from .invocations import Invocation
from .model import UNRESOLVED, FoundCommand
from .project import Package, strings, tsconfig_file
from .scopes import is_named
from .scripts import package_manager
from .tools import JS, PHP, RUBY, Tool, python_settings

UNKNOWN_VALUE = "it depends on a value that only running it would tell"

# gofmt exits 0 whatever it finds, and prints bare names.
_GOFMT = "! gofmt -l . | sed 's/$/:1: not formatted as gofmt would/' | grep -Ev '(^|/)(vendor|testdata)/'"
_HARMFUL_VARIABLE = re.compile(r"(\b|_)(UPDATE|SNAPSHOTS?|BLESS|FIX|(OVER)?WRITE|REGEN[A-Z]*)(_\w*)?=|=overwrite\b")
_DATABASE_SERVER = re.compile(r"\b(postg(res(ql)?|is)|mysql|mariadb|mssql|oracle|mongodb|rediss?)(\+\w+)?://")
# The value of these flags may be a path, and is then not one that the tool is to judge.
_FLAG_WITH_PATH = re.compile(
    r"-[cro]|--[\w-]*(config|ignore|exclude|file|dir|path|require|import|loader|deselect|bootstrap)[\w-]*"
)
_LIMITS_ITS_FILES = re.compile(r"-*(extend.)?exclude.*|-[pm]|--package|--module")
_BRACE_EXPANSION = re.compile(r"\{[^{}]*(,|\.\.)")
_NOT_TWO_SPACES = re.compile(r"useTabs\W+true|indent_style\W+tab|(tabWidth|indent_size)\W+[13-9]")
_COVERAGE_ENABLED = re.compile(r"(collectCoverage|coverage\W+\{[^}]*enabled)\W+true")
_TARGETS_IN_SETTINGS = ("mypy", "pyright")
# The name of the file, after those of any folders that are joined to it: "data" / "db.sqlite3".
_SQLITE_FILE = re.compile(r"""(?:["'][\w.-]+["'] *[,/] *){0,3}["'][\w.-]+\.(?:sqlite3?|db)["']""")
_OLDEST_TO_SELECT = {"vitest": (2, 1), "jest": (29, 0)}
_OLDEST_INCREMENTAL_TSC = (4, 0)  # before it, --incremental could not be used with --noEmit
_FILES = shell.unquoted("{files}")


class _Form(Struct, frozen=True):
    """A command's words, and the variables that it needs."""

    words: list[str]
    env: list[str] = []


def checking_form(command: Invocation, tool: Tool, args: list[str]) -> FoundCommand:
    """Return the candidate that runs a known tool so that it checks once, changes nothing and prints every finding."""
    origin, package = command.origin, command.origin.package
    if tool.name in _OLDEST_TO_SELECT and _is_older(package, tool.name, _OLDEST_TO_SELECT[tool.name]):
        tool = replace(tool, select="")
    args = tool.without_harmful_flags(args)
    operands = _operands(package, args)
    options = [arg for arg in args if arg not in operands and arg != _FILES]
    targets = operands or _targets_in_settings(package, tool)
    paths = tuple(package.path(shell.shown(target).replace("...", "**")) for target in targets)
    partial = tool.tests and _runs_some_tests_only(package, tool, paths, options)

    whole = _form(command, tool, args)
    narrowed = ""
    if _FILES in args or not _would_overreach(package, tool, targets, options):
        narrowed = _narrowed(command, tool, options, partial)
    text = _text_of(tool, args, whole, narrowed)

    env = [each for each in (*tool.env.split(), *whole.env, *origin.env) if not _HARMFUL_VARIABLE.search(each)]
    if origin.in_ci and not tool.tests:  # these run unasked, and here that address may be somebody else's database
        env = [each for each in env if not _DATABASE_SERVER.search(each)]
    needs_bash = origin.bash and bool(_BRACE_EXPANSION.search(text))
    programs = (whole.words[0], tool.command.split()[0])
    candidate = FoundCommand(
        replace(origin, env=_known_variables(env), bash=needs_bash),
        text,
        tool,
        program_folders=tuple(filter(None, map(package.folder_of, programs))),
        operands=paths,
        options=tuple(options),
        narrowed=narrowed,
        partial=partial,
        doubt=_database_left_behind(package, tool),
        obstacle=missing_program(package, whole.words[0], tool) or _missing_part(package, tool, args),
    )
    # Tests that lack their variables might run against somebody's real database.
    lacks_variables = tool.tests and any(UNRESOLVED in each for each in env)
    if lacks_variables or _has_unknown_word(whole):
        plain = replace(origin, env=(), bash=False)
        return replace(
            candidate, origin=plain, command=origin.call, narrowed="", doubt=UNKNOWN_VALUE, partial=lacks_variables
        )
    return candidate


def _text_of(tool: Tool, args: list[str], whole: _Form, narrowed: str) -> str:
    """Return the command to write down. If the project passes it file names, as a git hook does, it keeps {files}."""
    if tool.name == "gofmt":
        return _GOFMT
    if _FILES in args and narrowed:
        return narrowed
    return shell.spelled(whole.words)


def _known_variables(assignments: list[str]) -> tuple[str, ...]:
    """Return the last assignment to each variable, of those whose value is known."""
    by_name = {each.partition("=")[0]: each for each in assignments if UNRESOLVED not in each}
    return tuple(by_name.values())


def _has_unknown_word(form: _Form) -> bool:
    return any(UNRESOLVED in word or not shell.is_known(word) for word in form.words)


def _form(command: Invocation, tool: Tool, args: list[str]) -> _Form:
    program, *verbs = tool.command.split()
    added = [flag for flag in tool.add.split() if flag not in args]
    words = [*(command.launcher or [program]), *verbs, *added, *args]
    adapt = _ADAPTERS.get(tool.name, _adapt_to_language)
    form = adapt(command.origin.package, tool, words)
    wrappers = [word for word in command.wrappers if word not in form.words[:2]]
    return _Form([*wrappers, *form.words], form.env)


def _narrowed(command: Invocation, tool: Tool, options: list[str], partial: bool) -> str:
    """Return the command with {files} or {tests} in place of its operands, or "" if the tool takes neither."""
    placeholder = tool.files
    if tool.select == "name" and not partial:
        placeholder = "{tests}"
    if not placeholder:
        return ""
    added = [shell.unquoted(word) for word in placeholder.split() if word not in options]
    return shell.spelled(_form(command, tool, [*options, *added]).words)


def _is_older(package: Package, node_module: str, oldest: tuple[int, int]) -> bool:
    """Tell whether the installed version of a module is known to come before a major and minor version."""
    for folder in package.self_and_parents():
        if manifest := folder.data(f"node_modules/{node_module}/package.json"):
            version = re.match(r"(\d+)\.(\d+)", str(manifest.get("version")))
            return version is not None and (int(version[1]), int(version[2])) < oldest
    return False


def _operands(package: Package, args: list[str]) -> list[str]:
    """Return the arguments that are paths or globs for the tool to judge."""
    operands = []
    for previous, arg in zip(["", *args], args, strict=False):
        if arg.startswith("-") or arg == _FILES or _FLAG_WITH_PATH.fullmatch(previous):
            continue
        path, *glob = re.split(r"[*?{[]|\.\.\.", shell.shown(arg), maxsplit=1)
        if glob:
            path = posixpath.dirname(path)
        if package.exists(path):
            operands.append(arg)
    return operands


def _targets_in_settings(package: Package, tool: Tool) -> list[str]:
    if tool.name not in _TARGETS_IN_SETTINGS:
        return []
    settings = python_settings(package, tool.name)
    listed = strings(settings.get("files") or settings.get("include"))
    return " ".join(listed).replace(",", " ").split()


def _would_overreach(package: Package, tool: Tool, targets: list[str], options: list[str]) -> bool:
    """Say whether the tool, given {files}, would judge files that the project keeps from it."""
    if tool.name in (*_TARGETS_IN_SETTINGS, "black"):
        keys_and_flags = [*python_settings(package, tool.name), *options]
        return not targets or any(map(_LIMITS_ITS_FILES.fullmatch, keys_and_flags))
    return tool.language is PHP and not tool.tests and not targets


def _runs_some_tests_only(package: Package, tool: Tool, operands: tuple[str, ...], options: list[str]) -> bool:
    if tool.name == "pytest" and "-m" in options:
        return True
    tests = [package.path(name) for name in package.test_files if name.endswith(tool.suffixes)]
    named = [path for path in tests if is_named(path, operands)]
    return 0 < len(named) < len(tests)


def _database_left_behind(package: Package, tool: Tool) -> str:
    """Return a doubt if makemigrations, which opens the database, would create a SQLite file that git then sees."""
    if tool.name != "django-migrations":
        return ""
    settings = "".join(package.text(name) for name in package.own_files if re.search(r"settings.*\.py$", name))
    for spelling in _SQLITE_FILE.findall(settings):
        path = "/".join(re.findall(r"[\w.-]+", spelling))
        if not (path.startswith("django.") or package.exists(path) or package.is_ignored(path)):
            return f"it would create {path}, which git does not ignore"
    return ""


def missing_program(package: Package, program: str, tool: Tool) -> str:
    """Return what must be installed before the program can run, or "" if nothing is missing."""
    is_installed = package.has_program(program)
    # An unknown program may come from npm. So may a known one for another language, such as stylelint.
    may_come_from_npm = "package.json" in tool.language.manifests or program in package.node_dependencies
    needs_node_modules = tool.language is JS or program == "node" or (may_come_from_npm and not is_installed)
    has_node_modules = any(folder.exists("node_modules") for folder in package.self_and_parents())
    if needs_node_modules and package.node_dependencies and not has_node_modules:
        return f"node_modules is missing; run `{package_manager(package)} install` first"
    if not is_installed:
        return f"{program} is not installed in the project or on PATH; install it first"
    return ""


def _missing_part(package: Package, tool: Tool, args: list[str]) -> str:
    """Return what else keeps an installed program from running as a check, or "" if nothing does."""
    program, *verbs = tool.command.split()
    if program == "pytest" and package.venv and package.folder_of("pytest") != package.venv:
        # Another environment's pytest would not see the project's dependencies.
        return f"pytest is not installed in {package.venv}; install it there first"
    if program == "cargo" and verbs[0] not in ("check", "test") and not package.has_program(f"cargo-{verbs[0]}"):
        return f"cargo-{verbs[0]} is not installed; install it first"
    if tool.kind == "tsc" and ("-b" in args or "--build" in args):
        return "with --build it has no form that only checks"
    if tool.kind == "tsc":
        return _missing_declarations(package)
    return ""


def _missing_declarations(package: Package) -> str:
    """Return which declarations must be built before tsc can run, or "".

    tsc knows a workspace's other packages by their built declarations, unless `paths` leads it to their sources.
    """
    if '"paths"' in package.tsconfig():
        return ""
    referenced = [package.enter(posixpath.dirname(config)) for config in package.tsconfig_references()]
    for other in (*package.local_dependencies, *filter(None, referenced)):
        types = other.data("package.json").get("types")
        if other is not package and isinstance(types, str) and not other.exists(types):
            return f"it reads {other.path(types)}, which has not been built; build the workspace first"
    return ""


def _adapt_to_language(package: Package, tool: Tool, words: list[str]) -> _Form:
    """Start the tool in the way that its language's projects do."""
    if tool.language is RUBY and package.first_file("Gemfile") and package.has_program("bundle"):
        return _Form(["bundle", "exec", *words])
    wrapper = {"gradle": "./gradlew", "mvn": "./mvnw"}.get(words[0])
    if wrapper and package.exists(wrapper):
        return _Form([wrapper, *words[1:]])
    if words[0] == "artisan":
        return _Form(["php", *words])
    return _Form(words)


def _adapt_pytest(package: Package, tool: Tool, words: list[str]) -> _Form:
    """Override `addopts` if it has harmful flags, and use the virtual environment's Python."""
    settings = python_settings(package, "pytest")
    addopts = settings.get("addopts")
    options = strings(addopts)
    if isinstance(addopts, str):
        try:
            options = shlex.split(addopts)
        except ValueError:
            options = ["-x"]  # a harmful flag, so that an `addopts` that cannot be read is replaced by an empty one
    kept = tool.without_harmful_flags(options)
    if kept != options:
        words = [words[0], "-o", f"addopts={shlex.join(kept)}", *words[1:]]
    if package.venv and package.folder_of("python") == package.venv:
        return _adapt_module(package, tool, words)
    return _Form(words, _python_env(package, add_own_folder="pythonpath" not in settings))


def _adapt_module(package: Package, tool: Tool, words: list[str]) -> _Form:
    return _Form([_python(package), "-m", *words], _python_env(package, add_own_folder=False))


def _adapt_manage_py(package: Package, tool: Tool, words: list[str]) -> _Form:
    return _Form([_python(package), *words], _python_env(package, add_own_folder=False))


def _adapt_test_script(package: Package, tool: Tool, words: list[str]) -> _Form:
    """Python puts the script's folder on the path, so a script in tests/ needs the package's folder added."""
    script = posixpath.normpath(words[1])
    return _Form([_python(package), *words[1:]], _python_env(package, add_own_folder="/" in script))


def _python(package: Package) -> str:
    if package.folder_of("python"):
        return "python"
    return "python3"


def _python_env(package: Package, add_own_folder: bool) -> list[str]:
    """Return the variables with which Python imports this worktree's code, and leaves no file that git would see."""
    path = []
    if any(re.fullmatch(r"src/.*\.py", name) for name in package.files) and not package.exists("src/__init__.py"):
        path.append("src")
    if add_own_folder:
        path.append(".")
    env = []
    if path:
        env.append(f"PYTHONPATH={':'.join(path)}")
    if not package.is_ignored("__pycache__/module.pyc"):
        env.append("PYTHONDONTWRITEBYTECODE=1")
    return env


def _adapt_tsc(package: Package, tool: Tool, words: list[str]) -> _Form:
    """Make the check incremental if git ignores the place for its cache. Otherwise make sure that it writes none."""
    projects = shell.Options(words, "-p --project").values("-p --project")
    config = tsconfig_file(next(iter(projects), "."))
    cache = f"node_modules/.cache/{config.replace('/', '-')}.tsbuildinfo"
    if package.is_ignored(cache) and not _is_older(package, "typescript", _OLDEST_INCREMENTAL_TSC):
        return _Form([*words, "--incremental", "--tsBuildInfoFile", cache])
    if re.search(r'"(incremental|composite)"\s*:\s*true', package.tsconfig(config)):
        # Even with --noEmit, such a project writes its cache, by default beside the sources.
        return _Form([*words, "--incremental", "false", "--composite", "false", "--tsBuildInfoFile", "null"])
    return _Form(words)


def _adapt_eslint(package: Package, tool: Tool, words: list[str]) -> _Form:
    """Keep eslint from warning of an ignored file that it is given. The flag for that came with the flat config."""
    has_flat_config = any(folder.first_file("eslint.config.*") for folder in package.self_and_parents())
    if has_flat_config and _FILES in words:
        return _Form([words[0], "--no-warn-ignored", *words[1:]])
    return _Form(words)


def _adapt_prettier(package: Package, tool: Tool, words: list[str]) -> _Form:
    """Keep prettier off a host's settings, since the indent that `init` gives them may not be the one it wants."""
    configs = [name for name in package.top_files if re.search(r"prettier|^package\.json$|^\.editorconfig$", name)]
    indents_otherwise = any(_NOT_TWO_SPACES.search(package.text(name)) for name in configs)
    takes_any_json = any(re.fullmatch(r"\./?|\*\*(/\*)?|\*\*/.*json.*", shell.shown(word)) for word in words)
    if indents_otherwise and takes_any_json and not package.folder:
        return _Form([*words, "!.*/*.json"])
    return _Form(words)


def _adapt_js_runner(package: Package, tool: Tool, words: list[str]) -> _Form:
    """Switch coverage off if the config switches it on, because it writes a report."""
    configs = [name for name in package.top_files if name.startswith(("package.json", "jest.", "vite"))]
    if any(_COVERAGE_ENABLED.search(package.text(name)) for name in configs):
        flag = {"jest": "--coverage=false", "vitest": "--coverage.enabled=false"}[tool.name]
        return _Form([*words, flag])
    return _Form(words)


def _adapt_cargo(package: Package, tool: Tool, words: list[str]) -> _Form:
    """Keep cargo from rewriting Cargo.lock, and insta from writing snapshots."""
    workspace = next((folder for folder in package.self_and_parents() if folder.first_file("Cargo.lock")), None)
    if workspace is None:
        return _Form(words)
    if "--locked" not in words and "--frozen" not in words:
        at = words.index("--offline")
        words = [*words[:at], "--locked", *words[at:]]
    if tool.tests and '"insta"' in workspace.text("Cargo.lock"):
        return _Form(words, ["INSTA_UPDATE=no"])
    return _Form(words)


_ADAPTERS: dict[str, Callable[[Package, Tool, list[str]], _Form]] = {
    "pytest": _adapt_pytest,
    "unittest": _adapt_module,
    "django-test": _adapt_manage_py,
    "django-migrations": _adapt_manage_py,
    "runtests": _adapt_test_script,
    "test-script": _adapt_test_script,
    "eslint": _adapt_eslint,
    "prettier": _adapt_prettier,
    "jest": _adapt_js_runner,
    "vitest": _adapt_js_runner,
    "tsc": _adapt_tsc,
    "vue-tsc": _adapt_tsc,
    "clippy": _adapt_cargo,
    "cargo-check": _adapt_cargo,
    "cargo-test": _adapt_cargo,
}
