"""The form in which a known tool only checks, given the project's arguments, its settings and what is installed."""

import posixpath
import re
import shlex
from collections.abc import Callable

from msgspec.structs import replace

from ... import shell
from .invocations import Invocation
from .model import UNRESOLVED, Candidate
from .project import Package, strings
from .scopes import is_named
from .scripts import lacks_node_modules, local_dependencies, manager
from .settings import settings_of, tsconfig, tsconfig_named, tsconfig_references
from .tools import JS, PHP, RUBY, Tool

Fitted = tuple[list[str], list[str]]  # variables, words

# gofmt exits 0 whatever it finds, and prints bare names.
_GOFMT = "! gofmt -l . | sed 's/$/:1: not formatted as gofmt would/' | grep -Ev '(^|/)(vendor|testdata)/'"
_HARMFUL_VARIABLE = re.compile(r"(\b|_)(UPDATE|SNAPSHOTS?|BLESS|FIX|(OVER)?WRITE|REGEN[A-Z]*)(_\w*)?=|=overwrite\b")
# Flags whose value may be a path, which is then not one that the tool is to judge.
_VALUED = re.compile(
    r"-[cro]|--[\w-]*(config|ignore|exclude|file|dir|path|require|import|loader|deselect|bootstrap)[\w-]*"
)
_OTHER_INDENT = re.compile(r"useTabs\W+true|indent_style\W+tab|(tabWidth|indent_size)\W+[13-9]")
_OWN_TARGETS = ("mypy", "pyright")  # whose settings may say what they judge
_OLDEST_TO_SELECT = {"vitest": 3, "jest": 29}
_FILES = shell.unquoted("{files}")


def checking_form(command: Invocation, tool: Tool, args: list[str]) -> Candidate:
    origin, package = command.origin, command.origin.package
    tool, args = replace(tool, select="") if _is_too_old(package, tool) else tool, tool.without_harm(args)
    operands = _operands(package, args)
    options = [arg for arg in args if arg not in operands and arg != _FILES]

    def form(rest: list[str]) -> Fitted:
        words = [*tool.command.split(), *(flag for flag in tool.add.split() if flag not in rest), *rest]
        env, words = _FITTERS.get(tool.name, _fitted_by_language)(package, tool, words)
        return env, [*(word for word in command.wrappers if word not in words[:2]), *words]

    added, words = form(args)
    named = operands or _own_targets(package, tool)
    paths = tuple(package.path(shell.shown(operand).replace("...", "**")) for operand in named)
    is_part = tool.tests and _is_part(package, tool, paths, options)
    narrowing = "{tests}" if tool.select == "name" and not is_part else tool.files
    if _FILES not in args and _would_overreach(package, tool, named, options):
        narrowing = ""
    extra = [shell.unquoted(word) for word in narrowing.split() if word not in options]
    narrowed = shell.spelled(form([*options, *extra])[1]) if narrowing else ""
    env = [each for each in (*tool.env.split(), *added, *origin.env) if not _HARMFUL_VARIABLE.search(each)]
    told = {each.partition("=")[0]: each for each in env if UNRESOLVED not in each}
    text = _GOFMT if tool.name == "gofmt" else narrowed if _FILES in args and narrowed else shell.spelled(words)
    found = Candidate(
        replace(origin, env=tuple(told.values()), bash=origin.bash and bool(re.search(r"\{[^{}]*(,|\.\.)", text))),
        text,
        tool,
        homes=tuple(filter(None, map(package.home_of, (words[0], tool.command.split()[0])))),
        operands=paths,
        options=tuple(options),
        narrowed=narrowed,
        partial=is_part,
        lack=lack_of(package, words[0], tool) or _lack_of_parts(package, tool, args),
    )
    # Tests that lack their variables might be turned on somebody's real database.
    lacks_variables = tool.tests and any(UNRESOLVED in each for each in env)
    is_unknown = any(UNRESOLVED in word or not shell.is_known(word) for word in words)
    if lacks_variables or is_unknown:
        doubt = "it depends on a value that only running it would tell"
        plain = replace(origin, env=(), bash=False)
        return replace(found, origin=plain, command=origin.call, narrowed="", doubt=doubt, partial=lacks_variables)
    return found


def _is_too_old(package: Package, tool: Tool) -> bool:
    if tool.name not in _OLDEST_TO_SELECT:
        return False
    manifests = (folder.data(f"node_modules/{tool.name}/package.json") for folder in package.lineage())
    major = str(next(filter(None, manifests), {}).get("version")).partition(".")[0]
    return major.isdecimal() and int(major) < _OLDEST_TO_SELECT[tool.name]


def _operands(package: Package, args: list[str]) -> list[str]:
    def is_path(arg: str) -> bool:
        start, *glob = re.split(r"[*?{[]|\.\.\.", shell.shown(arg), maxsplit=1)
        return not arg.startswith("-") and arg != _FILES and package.exists(posixpath.dirname(start) if glob else start)

    return [arg for flag, arg in zip(["", *args], args, strict=False) if not _VALUED.fullmatch(flag) and is_path(arg)]


def _own_targets(package: Package, tool: Tool) -> list[str]:
    settings = settings_of(package, tool.name) if tool.name in _OWN_TARGETS else {}
    return " ".join(strings(settings.get("files") or settings.get("include"))).replace(",", " ").split()


def _would_overreach(package: Package, tool: Tool, named: list[str], options: list[str]) -> bool:
    """Whether, given {files}, it would judge files that the project keeps from it."""
    if tool.name not in (*_OWN_TARGETS, "black"):
        return tool.language is PHP and not tool.tests and not named
    said = [*settings_of(package, tool.name), *options]
    return not named or any(re.fullmatch(r"-*(extend.)?exclude.*|-[pm]|--package|--module", word) for word in said)


def _is_part(package: Package, tool: Tool, operands: tuple[str, ...], options: list[str]) -> bool:
    """Whether it runs some of the package's tests, and leaves others."""
    suffixes = tuple(f".{suffix}" for suffix in tool.language.suffixes.split())
    named = {is_named(package.path(name), operands) for name in package.test_files if name.endswith(suffixes)}
    return named == {True, False} or (tool.name == "pytest" and "-m" in options)


def lack_of(package: Package, program: str, tool: Tool) -> str:
    """What must be installed before the program can run."""
    home = package.home_of(program)
    if (tool.language is JS or program == "node" or home is None) and lacks_node_modules(package):
        return f"node_modules is missing; run `{manager(package)} install` first"
    return f"{program} is not installed in the project or on PATH; install it first" if home is None else ""


def _lack_of_parts(package: Package, tool: Tool, args: list[str]) -> str:
    if tool.name == "pytest" and package.venv and package.home_of("pytest") != package.venv:
        # Another environment's pytest would not see the project's dependencies.
        return f"pytest is not installed in {package.venv}; install it there first"
    program, _, verb = tool.command.partition(" ")
    if program == "cargo" and verb not in ("check", "test") and package.home_of(f"cargo-{verb.split()[0]}") is None:
        return f"cargo-{verb.split()[0]} is not installed; install it first"
    if program not in ("tsc", "vue-tsc"):
        return ""
    if {"-b", "--build"} & set(args):
        return "with --build it has no form that only checks"
    # Unless `paths` leads it to their sources, tsc knows a workspace's other packages by their built declarations.
    referenced = (package.enter(posixpath.dirname(config)) for config in tsconfig_references(package))
    for other in () if '"paths"' in tsconfig(package) else (*local_dependencies(package), *filter(None, referenced)):
        types = other.data("package.json").get("types")
        if other is not package and isinstance(types, str) and not other.exists(types):
            return f"it reads {other.path(types)}, which has not been built; build the workspace first"
    return ""


def _fitted_by_language(package: Package, tool: Tool, words: list[str]) -> Fitted:
    if tool.language is RUBY and package.first("Gemfile") and package.home_of("bundle") is not None:
        return [], ["bundle", "exec", *words]
    wrapper = {"gradle": "./gradlew", "mvn": "./mvnw"}.get(words[0])
    if wrapper and package.exists(wrapper):
        return [], [wrapper, *words[1:]]
    return [], ["php", *words] if words[0] == "artisan" else words


def _pytest(package: Package, tool: Tool, words: list[str]) -> Fitted:
    settings = settings_of(package, "pytest")
    addopts = settings.get("addopts")
    try:
        options = shlex.split(addopts) if isinstance(addopts, str) else strings(addopts)
    except ValueError:
        options = ["-x"]  # unreadable, so none of it is kept
    if (kept := tool.without_harm(options)) != options:
        words = [words[0], "-o", f"addopts={shlex.join(kept)}", *words[1:]]
    if package.venv and package.home_of("python") == package.venv:
        return _python(package, tool, words)
    return _python_env(package, [] if "pythonpath" in settings else ["."]), words


def _python(package: Package, tool: Tool, words: list[str]) -> Fitted:
    python = "python" if package.home_of("python") else "python3"
    return _python_env(package, []), [python, *([] if words[0] == "manage.py" else ["-m"]), *words]


def _python_env(package: Package, folders: list[str]) -> list[str]:
    """With src/ first on the path, the tests see this worktree's code, whichever one has been installed."""
    in_src = any(re.fullmatch(r"src/.*\.py", name) for name in package.files) and not package.exists("src/__init__.py")
    path = ":".join(["src"] * in_src + folders)
    ignores = "".join(folder.text(".gitignore") for folder in package.lineage())
    return [
        *([f"PYTHONPATH={path}"] if path else []),
        *([] if re.search(r"__pycache__|\*\.py[c\[]", ignores) else ["PYTHONDONTWRITEBYTECODE=1"]),
    ]


def _tsc(package: Package, tool: Tool, words: list[str]) -> Fitted:
    config = tsconfig_named("".join(shell.Options(words, "-p --project").values("-p --project")[:1]) or ".")
    incremental = "--incremental" in words or re.search(
        r'"(incremental|composite)"\s*:\s*true', tsconfig(package, config)
    )
    if incremental and "--tsBuildInfoFile" not in words:
        # Even with --noEmit, this file is written, by default beside the sources.
        words = [*words, "--tsBuildInfoFile", f"node_modules/.cache/{config.replace('/', '-')}.tsbuildinfo"]
    return [], words


def _eslint(package: Package, tool: Tool, words: list[str]) -> Fitted:
    """It warns of an ignored file that it is given. The flag against that came with the flat config."""
    is_flat = any(folder.first("eslint.config.*") for folder in package.lineage())
    return [], [words[0], "--no-warn-ignored", *words[1:]] if is_flat and _FILES in words else words


def _prettier(package: Package, tool: Tool, words: list[str]) -> Fitted:
    """A host's settings are JSON in a dot folder, indented by two spaces. Installing must not turn this check red."""
    configs = (name for name in package.top_files if re.search(r"prettier|^package\.json$|^\.editorconfig$", name))
    differs = any(_OTHER_INDENT.search(package.text(name)) for name in configs)
    reaches = not package.folder and any(re.fullmatch(r"\./?|\*\*(/\*)?|\*\*/.*json.*", shell.shown(w)) for w in words)
    return [], [*words, "!.*/*.json"] if differs and reaches else words


def _without_coverage(package: Package, tool: Tool, words: list[str]) -> Fitted:
    configs = [name for name in package.top_files if name.startswith(("package.json", "jest.", "vite"))]
    enabled = any(
        re.search(r"(collectCoverage|coverage\W+\{[^}]*enabled)\W+true", package.text(name)) for name in configs
    )
    return [], [*words, "--coverage=false" if tool.name == "jest" else "--coverage.enabled=false"] if enabled else words


def _cargo(package: Package, tool: Tool, words: list[str]) -> Fitted:
    home = next((folder for folder in package.lineage() if folder.first("Cargo.lock")), None)
    if home and not {"--locked", "--frozen"} & set(words):
        at = words.index("--offline")
        words = [*words[:at], "--locked", *words[at:]]
    return ["INSTA_UPDATE=no"] if tool.tests and home and '"insta"' in home.text("Cargo.lock") else [], words


_FITTERS: dict[str, Callable[[Package, Tool, list[str]], Fitted]] = {
    "pytest": _pytest,
    "eslint": _eslint,
    "prettier": _prettier,
    **dict.fromkeys(("unittest", "django-test"), _python),
    **dict.fromkeys(("jest", "vitest"), _without_coverage),
    **dict.fromkeys(("tsc", "vue-tsc"), _tsc),
    **dict.fromkeys(("clippy", "cargo-check", "cargo-test"), _cargo),
}
