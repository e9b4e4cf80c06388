"""The checks that a package's config files and layout imply, where no script spells them out."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from .candidates import read_lines
from .model import LAYOUT, FoundCommand, Origin
from .project import Package, Table, find_table, is_support_folder, strings
from .tools import UNITTEST_SCRIPT, python_config, script_runner


class _Implied(NamedTuple):
    command: str
    file: str  # the one that implies it
    section: str = ""


class _Convention(NamedTuple):
    command: str
    files: str  # globs, separated by spaces; a file that matches one implies the command
    content: str = ""  # a regex that must be found in that file


_GRADLE_FILES = "build.gradle build.gradle.kts settings.gradle settings.gradle.kts"
_IN_ANY_PACKAGE = (
    _Convention("eslint .", "eslint.config.*"),
    _Convention("biome lint", "biome.json biome.jsonc"),
    _Convention("vitest", "vitest.config.*"),
    _Convention("jest", "jest.config.*"),
    _Convention("gofmt", "go.mod"),
    _Convention("go vet ./...", "go.mod"),
    _Convention("go test ./...", "go.mod"),
    _Convention("golangci-lint run", ".golangci.*"),
    _Convention("rubocop", ".rubocop.yml"),
    _Convention("standardrb", ".standard.yml"),
    _Convention("rspec", ".rspec"),
    _Convention("rake test", "Rakefile", "TestTask"),
    _Convention("phpstan", "phpstan.neon* phpstan.dist.neon"),
    _Convention("psalm", "psalm.xml*"),
    _Convention("phpcs", "phpcs.xml* .phpcs.xml*"),
    _Convention("php-cs-fixer fix", ".php-cs-fixer*.php"),
    _Convention("pint", "pint.json"),
    _Convention("pest", "composer.json", '"pestphp/pest"'),
    _Convention("phpunit", "phpunit*.xml*"),
)
# These builds include the modules below them, so only the topmost file counts.
_IN_TOPMOST_PACKAGE = (
    _Convention("gradle spotlessCheck", _GRADLE_FILES, "spotless"),
    _Convention("gradle ktlintCheck", _GRADLE_FILES, "ktlint-gradle|gradle.ktlint"),
    _Convention("gradle detekt", _GRADLE_FILES, "detekt"),
    _Convention("gradle checkstyleMain", _GRADLE_FILES, "checkstyle"),
    _Convention("gradle test", _GRADLE_FILES),
    _Convention("mvn spotless:check", "pom.xml", "spotless-maven-plugin"),
    _Convention("mvn checkstyle:check", "pom.xml", "maven-checkstyle-plugin"),
    _Convention("mvn test", "pom.xml"),
    _Convention("dotnet format", "*.sln *.slnx *.csproj"),
    _Convention("dotnet test", "*.sln *.slnx *.csproj *.fsproj"),
)


def implied_candidates(package: Package) -> Iterator[FoundCommand]:
    for source in (_python_linters, _python_tests, _django_migrations, _typescript, _rust, _by_convention):
        for implied in source(package):
            origin = Origin(package, package.path(implied.file), implied.section, allows_tests=True, implied=True)
            yield from read_lines([implied.command], origin)


def _by_convention(package: Package) -> Iterator[_Implied]:
    _, *above = package.self_and_parents()
    conventions = list(_IN_ANY_PACKAGE)
    for convention in _IN_TOPMOST_PACKAGE:
        if not any(folder.first_file(*convention.files.split()) for folder in above):
            conventions.append(convention)
    for convention in conventions:
        file = package.first_file(*convention.files.split())
        if file and re.search(convention.content, package.text(file)):
            yield _Implied(convention.command, file)
    if package.exists("bin/rails") and package.exists("test/test_helper.rb"):
        yield _Implied("rails test", "test/test_helper.rb")


def _python_linters(package: Package) -> Iterator[_Implied]:
    for name in ("ruff", "flake8", "black", "isort", "mypy", "pyright"):
        config = python_config(package, name)
        if config is None:
            continue
        arguments = _linter_arguments(package, name, config.settings)
        yield _Implied(shlex.join([name, *arguments]), config.file, config.section)
        # Many projects lint with ruff and format with something else, or not at all.
        if name == "ruff" and ("format" in config.settings or "ruff-format" in package.text(".pre-commit-config.yaml")):
            yield _Implied("ruff format .", config.file, config.section)


def _linter_arguments(package: Package, name: str, settings: Table) -> list[str]:
    if name == "mypy":
        return _mypy_targets(package, settings)
    if name == "flake8":
        return _flake8_excludes(package, settings)
    if name == "pyright":
        return []
    return ["."]


def _mypy_targets(package: Package, settings: Table) -> list[str]:
    """Name the project's own code, because `mypy .` stops at the first two scripts or fixtures that share a name."""
    if not {"files", "packages", "modules"}.isdisjoint(settings):
        return []
    if any(re.fullmatch(r"src/.*\.py", name) for name in package.own_files):
        return ["src"]
    modules = [name.partition("/")[0] for name in package.own_files if re.fullmatch(r"[^/]+/__init__\.py", name)]
    return [module for module in modules if not is_support_folder(module)] or ["."]


def _flake8_excludes(package: Package, settings: Table) -> list[str]:
    """Exclude the virtual environment, because flake8 does not read .gitignore."""
    if package.venv == package.project.outside_venv:
        return []
    configured = strings(settings.get("extend-exclude") or settings.get("extend_exclude"))
    excluded = " ".join(configured).replace(",", " ").split()
    venv_name = posixpath.basename(posixpath.dirname(package.venv))
    return [f"--extend-exclude={','.join([*excluded, venv_name])}"]


def _python_tests(package: Package) -> Iterator[_Implied]:
    tests = [name for name in package.test_files if name.endswith(".py") and _is_own_code_or_test(name)]
    if config := python_config(package, "pytest"):
        yield _Implied("pytest", config.file, config.section)
    elif tests and (manage_py := _manage_py(package)):
        yield _management_command(manage_py, "test")
    elif tests and (script := _runtests_py(package)):
        yield _Implied(f"python {script}", script)
    elif tests:
        yield _guess_from_layout(package, tests)


def _runtests_py(package: Package) -> str:
    """Return the script with which Django and many of its libraries set their tests up, or "" if there is none."""
    for name in ("runtests.py", "tests/runtests.py"):
        if name in package.own_files and script_runner(package.text(name)) is UNITTEST_SCRIPT:
            return name
    return ""


def _guess_from_layout(package: Package, tests: list[str]) -> _Implied:
    """Choose between pytest and unittest for tests that no config describes."""
    first_folder = tests[0].partition("/")[0]
    folders = []
    if all(name.startswith(f"{first_folder}/") for name in tests):
        folders.append(first_folder)

    if package.folder_of("pytest") == package.venv or not any("unittest" in package.text(name) for name in tests):
        words = ["pytest", *folders]
        if any(posixpath.basename(name) == "tests.py" for name in tests):  # pytest does not collect it unless named
            words = ["pytest", *tests]
    else:
        words = ["python", "-m", "unittest", "discover"]
        if folders and not package.exists(f"{first_folder}/__init__.py"):
            words += ["-s", first_folder]
        if any(name.endswith("_test.py") for name in tests):
            words += ["-p", "*test*.py"]
    return _Implied(shlex.join(words), (folders or tests)[0], LAYOUT)


def _django_migrations(package: Package) -> Iterator[_Implied]:
    """Yield the check that models and migrations agree.

    A model that changes without a migration passes the tests that do not touch it, and fails in production.
    """
    has_migrations = any(name.endswith("/migrations/__init__.py") for name in package.own_files)
    if has_migrations and (manage_py := _manage_py(package)):
        yield _management_command(manage_py, "makemigrations")


def _manage_py(package: Package) -> str:
    """Return Django's manage.py, in the package's folder or one level down, or "" if there is none."""
    for name in package.own_files:
        is_manage_py = re.fullmatch(r"([^/]+/)?manage\.py", name) and _is_own_code_or_test(name)
        if is_manage_py and "django" in package.text(name).lower():
            return name
    return ""


def _management_command(manage_py: str, name: str) -> _Implied:
    folder = posixpath.dirname(manage_py) or "."
    return _Implied(f"cd {shlex.quote(folder)} && python manage.py {name}", manage_py)


def _is_own_code_or_test(name: str) -> bool:
    *folders, _ = name.split("/")
    return all(folder in ("test", "tests") or not is_support_folder(folder) for folder in folders)


def _typescript(package: Package) -> Iterator[_Implied]:
    if not package.first_file("tsconfig.json"):
        return
    tsc = "tsc"
    if package.folder_of("vue-tsc") and any(name.endswith(".vue") for name in package.own_files):
        tsc = "vue-tsc"
    text = package.tsconfig()
    only_has_references = re.search(r'"(files|include)"\s*:\s*\[\s*\]', text)
    if only_has_references:
        own_configs = [config for config in package.tsconfig_references() if config in package.own_files]
        yield _Implied(" && ".join(f"{tsc} -p {shlex.quote(config)}" for config in own_configs), "tsconfig.json")
    elif any(name.endswith((".ts", ".tsx", ".mts", ".vue")) for name in package.own_files) or '"checkJs"' in text:
        yield _Implied(tsc, "tsconfig.json")


def _rust(package: Package) -> Iterator[_Implied]:
    manifest = package.data("Cargo.toml")
    linter = "check"
    if package.has_program("cargo-clippy"):
        linter = "clippy"
    if "workspace" in manifest:
        commands = ["cargo fmt --all", f"cargo {linter} --workspace", "cargo test --workspace"]
    elif "package" in manifest and not _is_in_cargo_workspace(package):
        commands = ["cargo fmt", f"cargo {linter}", "cargo test"]
    else:
        commands = []
    for command in commands:
        yield _Implied(command, "Cargo.toml")


def _is_in_cargo_workspace(package: Package) -> bool:
    for above in package.self_and_parents():
        workspace = find_table(above.data("Cargo.toml"), "workspace")
        if workspace is not None:
            excluded = [above.path(name) for name in strings(workspace.get("exclude"))]
            return not any(fnmatchcase(f"{package.folder}/", f"{folder}/*") for folder in excluded)
    return False
