"""The checks that a package's config files and layout imply, where no script spells them out."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from .project import Package, Table, dig, is_specimen, strings
from .settings import python_settings, tsconfig, tsconfig_named
from .steps import Origin, Outcome, Step
from .tools import TOOLS
from .vetting import vet_line

_TOOLS = {tool.name: tool for tool in TOOLS}
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_NOT_OURS = "vendor|testdata"

# gofmt exits 0 whatever it finds, and prints bare names.
_GOFMT = f"! gofmt -l . | sed 's/$/:1: not formatted as gofmt would/' | grep -Ev '(^|/)({_NOT_OURS})/'"


def conventional(package: Package) -> Iterator[list[Outcome]]:
    for file, section, line in (*_python(package), *_typescript(package), *_rust(package), *_go(package)):
        yield vet_line(line, Origin(package, package.path(file), section))
    if package.first("go.mod") and package.home_of("gofmt") is not None:
        yield [Step(Origin(package, package.path("go.mod"), ""), _GOFMT, _TOOLS["gofmt"])]


def _python(package: Package) -> Iterator[tuple[str, str, str]]:
    for name in ("ruff", "flake8", "black", "isort", "mypy", "pyright"):
        if not (found := python_settings(package, name, _TOOLS[name].configs)):
            continue
        file, section, settings = found
        if name == "mypy":
            yield file, section, f"mypy {_mypy_targets(package, settings)}"
        elif name == "flake8":
            yield file, section, f"flake8 {_flake8_excludes(package, settings)}"
        else:
            yield file, section, "pyright" if name == "pyright" else f"{name} ."
        # Many projects lint with ruff and format with something else, or not at all.
        if name == "ruff" and ("format" in settings or "ruff-format" in package.text(".pre-commit-config.yaml")):
            yield file, section, "ruff format ."
    if found := python_settings(package, "pytest", _TOOLS["pytest"].configs):
        yield found[0], found[1], "pytest"
    else:
        yield from _unconfigured_tests(package)


def _mypy_targets(package: Package, settings: Table) -> str:
    if {"files", "packages", "modules"} & set(settings):
        return ""
    # `mypy .` stops at the first two scripts or fixtures that share a name.
    if any(re.fullmatch(r"src/.*\.py", name) for name in package.own_files):
        return "src"
    modules = [name.partition("/")[0] for name in package.own_files if re.fullmatch(r"[^/]+/__init__\.py", name)]
    return shlex.join(module for module in modules if not is_specimen(module)) or "."


def _flake8_excludes(package: Package, settings: Table) -> str:
    """flake8 does not read .gitignore, so it would walk the whole virtual environment."""
    venv = "" if package.venv == package.project.outside_venv else package.venv.split("/")[-2]
    excluded = re.split(r"[,\s]+", " ".join(strings(settings.get("extend-exclude") or settings.get("extend_exclude"))))
    return shlex.quote(f"--extend-exclude={','.join(filter(None, [*excluded, venv]))}") if venv else ""


def _unconfigured_tests(package: Package) -> Iterator[tuple[str, str, str]]:
    def is_ours(name: str) -> bool:
        return all(folder in ("test", "tests") or not is_specimen(folder) for folder in name.split("/")[:-1])

    tests = [name for name in package.own_files if _PYTHON_TEST.search(name) and is_ours(name)]
    if not tests:
        return
    folder = tests[0].partition("/")[0] if "/" in tests[0] else ""
    together = bool(folder) and all(name.startswith(f"{folder}/") for name in tests)
    source = folder if together else tests[0]
    if package.home_of("pytest") == package.venv or not any("unittest" in package.text(name) for name in tests):
        # pytest does not collect a file named tests.py by itself.
        named = [name for name in tests if name.rpartition("/")[2] == "tests.py"]
        yield source, "", shlex.join(["pytest", *(tests if named else [folder] if together else [])])
    else:
        start = ["-s", folder] if together and not package.exists(f"{folder}/__init__.py") else []
        pattern = ["-p", "*test*.py"] if any(name.endswith("_test.py") for name in tests) else []
        yield source, "", shlex.join(["python", "-m", "unittest", "discover", *start, *pattern])


def _typescript(package: Package) -> Iterator[tuple[str, str, str]]:
    if not package.first("tsconfig.json"):
        return
    tsc = "vue-tsc" if package.home_of("vue-tsc") else "tsc"
    text = tsconfig(package, "tsconfig.json")
    if re.search(r'"(files|include)"\s*:\s*\[\s*\]', text):
        # It holds no code itself and only points at the configs that do.
        configs = [tsconfig_named(path) for path in re.findall(r'"path"\s*:\s*"([^"]*)"', text)]
        own = [config for config in configs if config in package.own_files]
        yield "tsconfig.json", "", " && ".join(f"{tsc} -p {shlex.quote(config)}" for config in own)
    elif any(name.endswith((".ts", ".tsx", ".mts", ".vue")) for name in package.own_files) or '"checkJs"' in text:
        yield "tsconfig.json", "", tsc


def _rust(package: Package) -> Iterator[tuple[str, str, str]]:
    manifest = package.data("Cargo.toml")
    if not {"package", "workspace"} & set(manifest) or ("workspace" not in manifest and _in_workspace(package)):
        return
    every = "--workspace" if "workspace" in manifest else ""
    linter = "check" if package.home_of("cargo-clippy") is None else "clippy"
    yield "Cargo.toml", "", f"cargo fmt {every and '--all'}"
    yield "Cargo.toml", "", f"cargo {linter} {every}"
    yield "Cargo.toml", "", f"cargo test {every}"


def _in_workspace(package: Package) -> bool:
    for above in package.lineage():
        if (workspace := dig(above.data("Cargo.toml"), "workspace")) is not None:
            excluded = (above.path(name) for name in strings(workspace.get("exclude")))
            return not any(fnmatchcase(f"{package.folder}/", f"{folder}/*") for folder in excluded)
    return False


def _go(package: Package) -> Iterator[tuple[str, str, str]]:
    if not package.first("go.mod"):
        return
    yield "go.mod", "", "go vet ./..."
    yield "go.mod", "", "go test ./..."
    if config := package.first(".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"):
        yield config, "", "golangci-lint run"
