"""The checks that a package's config files and layout imply, where no script spells them out."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from .model import LAYOUT, Candidate, Origin
from .project import Package, Table, dig, is_specimen, strings
from .rule import read_lines
from .settings import python_settings, tsconfig, tsconfig_references

Implied = Iterator[tuple[str, str, str]]  # a file, its section, and the command

_GRADLE = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
# A command, the files that imply it, and a regex of what one of those must say.
_BY_FILE = (
    ("eslint .", "eslint.config.*", ""),
    ("biome lint", "biome.json biome.jsonc", ""),
    ("vitest", "vitest.config.*", ""),
    ("jest", "jest.config.*", ""),
    ("gofmt", "go.mod", ""),
    ("go vet ./...", "go.mod", ""),
    ("go test ./...", "go.mod", ""),
    ("golangci-lint run", ".golangci.*", ""),
    ("rubocop", ".rubocop.yml", ""),
    ("standardrb", ".standard.yml", ""),
    ("rspec", ".rspec", ""),
    ("rake test", "Rakefile", "TestTask"),
    ("phpstan", "phpstan.neon* phpstan.dist.neon", ""),
    ("psalm", "psalm.xml*", ""),
    ("phpcs", "phpcs.xml* .phpcs.xml*", ""),
    ("php-cs-fixer fix", ".php-cs-fixer*.php", ""),
    ("pint", "pint.json", ""),
    ("pest", "composer.json", '"pestphp/pest"'),
    ("phpunit", "phpunit*.xml*", ""),
)
# Likewise, for builds that take in the modules below them.
_BY_TOP_FILE = (
    ("gradle spotlessCheck", _GRADLE, "spotless"),
    ("gradle ktlintCheck", _GRADLE, "ktlint-gradle|gradle.ktlint"),
    ("gradle detekt", _GRADLE, "detekt"),
    ("gradle checkstyleMain", _GRADLE, "checkstyle"),
    ("gradle test", _GRADLE, ""),
    ("mvn spotless:check", "pom.xml", "spotless-maven-plugin"),
    ("mvn checkstyle:check", "pom.xml", "maven-checkstyle-plugin"),
    ("mvn test", "pom.xml", ""),
    ("dotnet format", "*.sln *.slnx *.csproj", ""),
    ("dotnet test", "*.sln *.slnx *.csproj *.fsproj", ""),
)


def conventional(package: Package) -> Iterator[Candidate]:
    sources = (_python_linters, _python_tests, _typescript, _rust, _by_file)
    for file, section, line in (implied for source in sources for implied in source(package)):
        yield from read_lines([line], Origin(package, package.path(file), section, runs_tests=True, implied=True))


def _by_file(package: Package) -> Implied:
    above = list(package.lineage())[1:]
    tops = (row for row in _BY_TOP_FILE if not any(folder.first(*row[1].split()) for folder in above))
    for line, globs, says in (*_BY_FILE, *tops):
        if (file := package.first(*globs.split())) and re.search(says, package.text(file)):
            yield file, "", line
    if package.exists("bin/rails") and package.exists("test/test_helper.rb"):
        yield "test/test_helper.rb", "", "rails test"


def _python_linters(package: Package) -> Implied:
    for name in ("ruff", "flake8", "black", "isort", "mypy", "pyright"):
        if not (found := python_settings(package, name)):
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


def _python_tests(package: Package) -> Implied:
    def is_ours(name: str) -> bool:
        return all(folder in ("test", "tests") or not is_specimen(folder) for folder in name.split("/")[:-1])

    tests = [name for name in package.test_files if name.endswith(".py") and is_ours(name)]
    sites = [name for name in package.own_files if re.fullmatch(r"([^/]+/)?manage\.py", name) and is_ours(name)]
    if found := python_settings(package, "pytest"):
        yield found[0], found[1], "pytest"
    elif tests and sites and "django" in package.text(sites[0]).lower():
        yield sites[0], "", f"cd {shlex.quote(posixpath.dirname(sites[0]) or '.')} && python manage.py test"
    elif tests:
        folder = tests[0].partition("/")[0] if "/" in tests[0] else ""
        together = [folder] if folder and all(name.startswith(f"{folder}/") for name in tests) else []
        if package.home_of("pytest") == package.venv or not any("unittest" in package.text(name) for name in tests):
            # pytest does not collect a file named tests.py by itself.
            words = ["pytest", *(tests if any(posixpath.basename(name) == "tests.py" for name in tests) else together)]
        else:
            start = ["-s", folder] if together and not package.exists(f"{folder}/__init__.py") else []
            pattern = ["-p", "*test*.py"] if any(name.endswith("_test.py") for name in tests) else []
            words = ["python", "-m", "unittest", "discover", *start, *pattern]
        yield (together or tests)[0], LAYOUT, shlex.join(words)


def _typescript(package: Package) -> Implied:
    if not package.first("tsconfig.json"):
        return
    tsc, text = "vue-tsc" if package.home_of("vue-tsc") else "tsc", tsconfig(package)
    if re.search(r'"(files|include)"\s*:\s*\[\s*\]', text):
        # It holds no code itself and only points at the configs that do.
        own = [config for config in tsconfig_references(package) if config in package.own_files]
        yield "tsconfig.json", "", " && ".join(f"{tsc} -p {shlex.quote(config)}" for config in own)
    elif any(name.endswith((".ts", ".tsx", ".mts", ".vue")) for name in package.own_files) or '"checkJs"' in text:
        yield "tsconfig.json", "", tsc


def _rust(package: Package) -> Implied:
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
