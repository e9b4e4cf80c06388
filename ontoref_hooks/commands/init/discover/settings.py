"""The tools' own settings, and the words and variables that keep those from doing harm."""

import configparser
import posixpath
import re
import shlex
from collections.abc import Callable

from .project import Package, Table, dig, strings
from .tools import Tool
from .words import unquote

Form = tuple[list[str], list[str]]  # variables, words

_INI_FILES = ("setup.cfg", "tox.ini")
_CACHE = "node_modules/.cache"
_OTHER_INDENT = re.compile(r"useTabs\W+true|indent_style\W+tab|(tabWidth|indent_size)\W+[13-9]")


def python_settings(package: Package, name: str, own_files: str) -> tuple[str, str, Table] | None:
    """The file and section that configure a Python tool, and what they say."""
    for file in (*own_files.split(), "pyproject.toml", *_INI_FILES):
        if not package.first(file):
            continue
        if file == "pyproject.toml":
            if (table := dig(package.data(file), "tool", name)) is not None:
                return file, f"[tool.{name}]", dig(table, "ini_options") or table
        elif file.endswith((".toml", ".json")):
            table = package.data(file) if file.endswith(".toml") else {}  # the JSON may have comments
            return file, "", dig(table, name) or table
        else:
            sections = _ini(package, file)
            section = next((each for each in (name, f"tool:{name}") if each in sections), "")
            if section or file not in _INI_FILES:
                return file, f"[{section}]" if file in _INI_FILES else "", sections.get(section, {})
    return None


def tsconfig(package: Package, name: str, extending: tuple[str, ...] = ()) -> str:
    """The text of a tsconfig and of those that it extends, without comments."""
    text = re.sub(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/', lambda found: found[1] or "", package.text(name))
    extends = re.search(r'"extends"\s*:\s*(\[[^]]*|"[^"]*")', text)
    for base in re.findall(r'"(\.[^"]*)"', extends[1]) if extends else ():
        path = posixpath.normpath(posixpath.join(posixpath.dirname(name), base.removesuffix(".json") + ".json"))
        if path not in extending:
            text += tsconfig(package, path, (*extending, path))
    return text


def tsconfig_named(path: str) -> str:
    return posixpath.normpath(path if path.endswith(".json") else f"{path}/tsconfig.json")


def fit(package: Package, tool: Tool, words: list[str]) -> Form:
    """Complete a tool's checking form with what this package's settings call for."""
    fitter = _FITTERS.get(tool.name)
    env, words = fitter(package, tool, words) if fitter else ([], words)
    return [*tool.env.split(), *env], words


def _pytest(package: Package, tool: Tool, words: list[str]) -> Form:
    _, _, settings = python_settings(package, "pytest", tool.configs) or ("", "", {})
    addopts = settings.get("addopts")
    try:
        options = shlex.split(addopts) if isinstance(addopts, str) else strings(addopts)
    except ValueError:
        options = ["-x"]  # unreadable, so none of it is kept
    if (kept := tool.without_harm(options)) != options:
        words = [words[0], "-o", shlex.quote(f"addopts={shlex.join(kept)}"), *words[1:]]
    if package.venv and package.home_of("python") == package.venv:
        return _python_env(package, importable=True), ["python", "-m", *words]
    return _python_env(package, importable="pythonpath" in settings), words


def _unittest(package: Package, tool: Tool, words: list[str]) -> Form:
    python = "python" if package.home_of("python") else "python3"
    return _python_env(package, importable=False), [python, *words[1:]]


def _python_env(package: Package, importable: bool) -> list[str]:
    in_src = any(re.fullmatch(r"src/.*\.py", name) for name in package.files)
    ignores = "".join(folder.text(".gitignore") for folder in package.lineage())
    return [
        *([] if importable else ["PYTHONPATH=src:." if in_src else "PYTHONPATH=."]),
        *([] if re.search(r"__pycache__|\*\.py[c\[]", ignores) else ["PYTHONDONTWRITEBYTECODE=1"]),
    ]


def _tsc(package: Package, tool: Tool, words: list[str]) -> Form:
    named = [unquote(words[at + 1]) for at, word in enumerate(words[:-1]) if word in ("-p", "--project")]
    config = tsconfig_named(named[0] if named else ".")
    text = tsconfig(package, config)
    incremental = "--incremental" in words or re.search(r'"(incremental|composite)"\s*:\s*true', text)
    if incremental and "--tsBuildInfoFile" not in words:
        # Even with --noEmit, this file is written, by default beside the sources.
        words = [*words, "--tsBuildInfoFile", shlex.quote(f"{_CACHE}/{config.replace('/', '-')}.tsbuildinfo")]
    return [], words


def _prettier(package: Package, tool: Tool, words: list[str]) -> Form:
    """A host's settings are JSON in a dot folder, indented by two spaces. Installing must not turn this check red."""
    configs = (name for name in package.top_files if re.search(r"prettier|^package\.json$|^\.editorconfig$", name))
    differs = any(_OTHER_INDENT.search(package.text(name)) for name in configs)
    reaches = not package.folder and any(re.fullmatch(r"\./?|\*\*(/\*)?|\*\*/.*json.*", unquote(w)) for w in words)
    return [], [*words, "'!.*/*.json'"] if differs and reaches else words


def _coverage_off(setting: str, flag: str) -> Callable[[Package, Tool, list[str]], Form]:
    def fitter(package: Package, tool: Tool, words: list[str]) -> Form:
        configs = [name for name in package.top_files if name.startswith(("package.json", "jest.", "vite"))]
        enabled = any(re.search(setting, package.text(name)) for name in configs)
        return [], [*words, flag] if enabled else words

    return fitter


def _cargo(package: Package, tool: Tool, words: list[str]) -> Form:
    home = next((folder for folder in package.lineage() if folder.first("Cargo.lock")), None)
    if home and not {"--locked", "--frozen"} & set(words):
        at = words.index("--offline")
        words = [*words[:at], "--locked", *words[at:]]
    return ["INSTA_UPDATE=no"] if tool.tests and home and '"insta"' in home.text("Cargo.lock") else [], words


def _ini(package: Package, file: str) -> dict[str, Table]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(package.text(file), file)
    except (configparser.Error, AttributeError) as error:  # the latter for an indented line after a bare key
        package.complain(file, str(error).partition("\n")[0].rstrip(".:"))
    return {name: dict(parser[name]) for name in parser.sections()}


_FITTERS = {
    "pytest": _pytest,
    "unittest": _unittest,
    "prettier": _prettier,
    "jest": _coverage_off(r"collectCoverage\W+true", "--coverage=false"),
    "vitest": _coverage_off(r"coverage\W+\{[^}]*enabled\W+true", "--coverage.enabled=false"),
    **dict.fromkeys(("tsc", "vue-tsc"), _tsc),
    **dict.fromkeys(("clippy", "cargo-check", "cargo-test"), _cargo),
}
