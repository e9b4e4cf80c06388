"""The tools that `init` knows: the files that each one judges, its settings, and the flags that make it only check."""

import re
from collections.abc import Sequence

from msgspec import Struct

from ... import shell
from .project import Package, Table, find_table, table_at

HARMFUL_FLAG = re.compile(
    r"--?((auto-?)?fix|fix-(?!able).*|write|apply(-unsafe)?|in-?place|watch.*|update.*|.*-update(-snapshots)?|bless)",
    re.IGNORECASE,
)
# The tools that do the same job as another, each with the name of that other.
_KINDS = {
    "unittest": "pytest",
    "django-test": "pytest",
    "runtests": "pytest",
    "cargo-check": "clippy",
    "vue-tsc": "tsc",
    "biome-lint": "biome",
    "pest": "phpunit",
    "artisan-test": "phpunit",
    "rails-test": "rake-test",
}


class Language(Struct, frozen=True):
    suffixes: str  # like every list of names in this module, these are separated by spaces
    manifests: str = ""  # globs
    lock: str = ""  # set if its tools share a build folder, and so cannot run side by side


PYTHON = Language(
    "py pyi", "pyproject.toml setup.cfg tox.ini uv.lock poetry.lock pdm.lock Pipfile.lock requirements*.txt"
)
JS = Language(
    "js jsx mjs cjs ts tsx mts cts vue svelte astro",
    "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb tsconfig*.json",
)
CSS = Language("css scss sass less vue", JS.manifests)
RUST = Language("rs", "Cargo.toml Cargo.lock rust-toolchain*", lock="cargo")
GO = Language("go", "go.mod go.sum go.work")
RUBY = Language("rb rake gemspec", "Gemfile Gemfile.lock")
PHP = Language("php", "composer.json composer.lock")
JVM = Language("java kt kts groovy scala", "pom.xml *.gradle *.gradle.kts gradle.properties", lock="jvm")
DOTNET = Language("cs fs vb csproj fsproj", "*.sln *.slnx Directory.*.props global.json .editorconfig", lock="dotnet")
ANY = Language("", " ".join(each.manifests for each in (PYTHON, JS, RUST, GO, RUBY, PHP, JVM, DOTNET)))


class Tool(Struct, frozen=True):
    """A linter or a test runner, and how to call it so that it only checks."""

    name: str
    command: str  # the words that start it
    language: Language = ANY
    configs: str = ""  # globs for its config files
    add: str = ""  # the flags that make it only check, run once, and print every finding
    drop: str = ""  # a regex of the flags that work against that
    drop_valued: str = ""  # the same, for flags that take a value
    env: str = ""  # the assignments that it needs
    also: str = ""  # the suffixes that it judges beside those of its language
    files: str = ""  # the arguments that give it {files}, if it can take them
    tests: bool = False  # it is a test runner
    select: str = ""  # the contract's `select`, if a turn can run only some of its tests

    @property
    def kind(self) -> str:
        """The name of the tool's job. A package needs only one tool of each kind."""
        return _KINDS.get(self.name, self.name)

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(f".{suffix}" for suffix in f"{self.language.suffixes} {self.also}".split())

    def without_harmful_flags(self, args: Sequence[str]) -> list[str]:
        """Return the arguments without those that write files, keep the tool running or hide findings."""
        kept = []
        remaining = iter(args)
        for arg in remaining:
            flag, equals, _ = arg.partition("=")
            if self.drop_valued and re.fullmatch(self.drop_valued, flag):
                if not equals:
                    next(remaining, None)
            elif not HARMFUL_FLAG.fullmatch(flag) and not (self.drop and re.fullmatch(self.drop, flag)):
                kept.append(arg)
        return kept


def _js_runner(
    name: str, command: str, configs: str = "", drop: str = "", drop_valued: str = "", select: str = "name"
) -> Tool:
    drop = "|".join(filter(None, ["-u|--coverage.*|--fail-fast|--bail", drop]))
    # With CI set, these runners neither watch nor write new snapshots.
    return Tool(
        name, command, JS, configs, drop=drop, drop_valued=drop_valued, env="CI=true", tests=True, select=select
    )


def _biome(name: str, verb: str) -> Tool:
    return Tool(
        name,
        f"biome {verb}",
        JS,
        "biome.json*",
        add="--max-diagnostics=none",
        drop="--unsafe|--staged|--changed",
        drop_valued="--max-diagnostics|--reporter",
        also="json jsonc css",
        files="--no-errors-on-unmatched {files}",
    )


def _typescript(name: str) -> Tool:
    outputs = "--outDir|--outFile|--declarationDir|--tsBuildInfoFile"
    drop = "-w|-i|--incremental|--emitDeclarationOnly"
    return Tool(name, name, JS, add="--noEmit", drop=drop, drop_valued=outputs, also="json")


def _php_runner(name: str, command: str) -> Tool:
    drop = "--stop-on-.*|--bail|--coverage(-text)?"
    reports = "--coverage-(html|clover|xml|cobertura)|--log-junit"
    return Tool(name, command, PHP, "phpunit*.xml*", drop=drop, drop_valued=reports, tests=True, select="name")


def _gradle_linter(name: str, task: str) -> Tool:
    return Tool(name, f"gradle {task}", JVM, add="--offline --continue", drop="-t|--scan")


def _maven_linter(name: str) -> Tool:
    return Tool(name, f"mvn {name}:check", JVM, add="--offline --batch-mode", drop="-B|-U")


def _test_script(name: str, select: str) -> Tool:
    drop = r"-v+\d?|--verbose|--failfast|--pdb|--force-colors"
    return Tool(name, "python", PYTHON, drop=drop, drop_valued="--verbosity|--split", tests=True, select=select)


UNKNOWN = Tool("", "")
# These two are Python scripts of the project's own, so they are known by their text and not by a command.
UNITTEST_SCRIPT = _test_script("runtests", select="unittest")
OTHER_TEST_SCRIPT = _test_script("test-script", select="")

_RUFF_CONFIGS = "ruff.toml .ruff.toml"
_ESLINT_CONFIGS = "eslint.config.* .eslintrc* .eslintignore"
_JEST_FLAGS = "-b|-o|--collectCoverage|--onlyChanged"
_CARGO_FIX_FLAGS = "--allow-(dirty|staged|no-vcs)"
_RUBOCOP_FLAGS = "-[aAxF]|--(safe-)?auto-?correct.*|--auto-gen.*|--regenerate-todo|--generate-todo|--fail-fast"

# fmt: off
TOOLS = (
    Tool("ruff", "ruff check", PYTHON, _RUFF_CONFIGS, add="--no-fix --no-fix-only", files="--force-exclude {files}",
         drop="-w|-e|--exit-zero|--add-noqa|--add-ignore|--diff|--unsafe-fixes",
         drop_valued="-o|--output-(file|format)"),
    Tool("ruff-format", "ruff format", PYTHON, _RUFF_CONFIGS, add="--check", files="--force-exclude {files}"),
    Tool("black", "black", PYTHON, add="--check", files="{files}"),
    Tool("isort", "isort", PYTHON, ".isort.cfg", add="--check-only", drop="-c|--check|--interactive",
         files="--filter-files {files}"),
    Tool("flake8", "flake8", PYTHON, ".flake8", drop="--exit-zero", drop_valued="--output-file", files="{files}"),
    Tool("pylint", "pylint", PYTHON, ".pylintrc pylintrc", drop="--exit-zero", drop_valued="--output", files="{files}"),
    Tool("mypy", "mypy", PYTHON, "mypy.ini .mypy.ini", drop="--install-types|--non-interactive",
         drop_valued="--.*-report|--junit-xml", files="{files}"),
    Tool("pyright", "pyright", PYTHON, "pyrightconfig.json", drop="-w", files="{files}"),
    Tool("basedpyright", "basedpyright", PYTHON, "pyrightconfig.json", drop="-w|--writebaseline"),
    Tool("ty", "ty check", PYTHON, "ty.toml", drop="-W|--add-ignore"),
    Tool("pytest", "pytest", PYTHON, "pytest.ini .pytest.ini pytest.toml .pytest.toml", tests=True, select="pytest",
         drop="-x|-f|--exitfirst|--looponfail|--lf|--last-failed|--sw|--stepwise|--pdb|--cov.*|--.*regen.*|--accept"
              "|--self-contained-html",
         drop_valued="--maxfail|--cov-(report|config|fail-under|context)|--junit-?xml|--html|--inline-snapshot"),
    Tool("unittest", "unittest", PYTHON, drop="-f|--failfast", tests=True, select="unittest"),
    Tool("django-test", "manage.py test", PYTHON, drop="--failfast|--pdb", tests=True, select="unittest"),
    Tool("django-migrations", "manage.py makemigrations", PYTHON, add="--check --dry-run --noinput",
         drop="--merge|--empty|--no-input", drop_valued="-n|--name"),

    Tool("eslint", "eslint", JS, _ESLINT_CONFIGS, drop="--cache|--suppress-all|--prune-suppressions", files="{files}",
         drop_valued="--fix-type|--cache-(location|strategy|file)|-o|--output-file|--suppress-rule|-f|--format"),
    Tool("next-lint", "next lint", JS, _ESLINT_CONFIGS),
    Tool("vue-lint", "vue-cli-service lint", JS, _ESLINT_CONFIGS, add="--no-fix"),
    Tool("xo", "xo", JS, "xo.config.* .xo-config*", drop="--open", files="{files}"),
    Tool("standard", "standard", JS, files="{files}"),
    Tool("oxlint", "oxlint", JS, ".oxlintrc.json", files="{files}"),
    _biome("biome", "check"),
    _biome("biome", "ci"),
    _biome("biome-lint", "lint"),
    _biome("biome-format", "format"),
    Tool("prettier", "prettier", JS, ".prettierrc* prettier.config.* .prettierignore .editorconfig", add="--check",
         drop="-[lcw]+|--list-different", also="json css scss less html md mdx yaml yml",
         files="--ignore-unknown {files}"),
    Tool("dprint", "dprint check", JS, "dprint.json* .dprint.json*", also="json md toml"),
    Tool("stylelint", "stylelint", CSS, ".stylelintrc* stylelint.config.*", drop="--cache",
         files="--allow-empty-input {files}"),
    _typescript("tsc"),
    _typescript("vue-tsc"),
    Tool("svelte-check", "svelte-check", JS, "svelte.config.*"),
    Tool("tsd", "tsd", JS),
    _js_runner("jest", "jest", "jest.config.* babel.config.* .babelrc*", drop=_JEST_FLAGS, select="jest"),
    _js_runner("jest", "react-scripts test", drop=_JEST_FLAGS, select=""),
    _js_runner("vitest", "vitest run", "vitest.* vite.config.*", drop="-w|--run|--ui|--open", drop_valued="--bail",
               select="vitest"),
    _js_runner("bun-test", "bun test", "bunfig.toml"),
    _js_runner("mocha", "mocha", ".mocharc*", drop="-w|-b"),
    _js_runner("ava", "ava", "ava.config.*", drop="-w"),
    _js_runner("tap", "tap", ".taprc", drop="-b|--snapshot"),
    _js_runner("node-test", "node --test", drop="--experimental-test-coverage"),
    _js_runner("node-test", "tsx --test", drop="--experimental-test-coverage"),
    _js_runner("tape", "tape"),
    _js_runner("jasmine", "jasmine"),
    _js_runner("uvu", "uvu", select=""),

    Tool("cargo-fmt", "cargo fmt", RUST, "rustfmt.toml .rustfmt.toml", add="--check"),
    Tool("clippy", "cargo clippy", RUST, "clippy.toml .clippy.toml", add="--offline", drop=_CARGO_FIX_FLAGS),
    Tool("cargo-check", "cargo check", RUST, add="--offline", drop=_CARGO_FIX_FLAGS),
    Tool("cargo-test", "cargo test", RUST, add="--offline --no-fail-fast", tests=True, select="cargo"),
    Tool("cargo-test", "cargo nextest run", RUST, add="--offline --no-fail-fast", drop="--fail-fast", tests=True,
         select="cargo"),

    Tool("gofmt", "gofmt", GO),
    Tool("go-vet", "go vet", GO, env="GOPROXY=off"),
    Tool("go-test", "go test", GO, drop="-failfast", drop_valued="--?(cover|cpu|mem)profile", env="GOPROXY=off",
         tests=True, select="go"),
    Tool("golangci-lint", "golangci-lint run", GO, ".golangci.*", env="GOPROXY=off",
         add="--fix=false --max-issues-per-linter=0 --max-same-issues=0 --allow-parallel-runners",
         drop_valued="--max-(issues-per-linter|same-issues)"),
    Tool("staticcheck", "staticcheck", GO, "staticcheck.conf", env="GOPROXY=off"),

    Tool("rubocop", "rubocop", RUBY, ".rubocop*.yml", drop=_RUBOCOP_FLAGS, files="--force-exclusion {files}"),
    Tool("standardrb", "standardrb", RUBY, ".standard.yml", add="--no-fix", drop=_RUBOCOP_FLAGS,
         files="--force-exclusion {files}"),
    Tool("rspec", "rspec", RUBY, ".rspec", drop="--fail-fast|--only-failures", tests=True, select="name"),
    Tool("rails-test", "rails test", RUBY, drop="-f|--fail-fast", tests=True, select="name"),
    Tool("rake-test", "rake test", RUBY, "Rakefile", tests=True),

    Tool("phpstan", "phpstan analyse", PHP, "phpstan*.neon*", add="--no-progress --error-format=raw",
         drop="-b|--generate-baseline|--pro", drop_valued="--error-format", files="{files}"),
    Tool("psalm", "psalm", PHP, "psalm.xml*", add="--no-progress", drop="--alter|--set-baseline", files="{files}"),
    Tool("phpcs", "phpcs", PHP, "phpcs.xml* .phpcs.xml*", files="{files}"),
    Tool("php-cs-fixer", "php-cs-fixer fix", PHP, ".php-cs-fixer*.php", add="--dry-run --using-cache=no"),
    Tool("pint", "pint", PHP, "pint.json", add="--test", drop="--repair|--dirty|--bail", files="{files}"),
    _php_runner("phpunit", "phpunit"),
    _php_runner("pest", "pest"),
    _php_runner("artisan-test", "artisan test"),

    Tool("gradle-test", "gradle test", JVM, add="--offline --continue", drop="--fail-fast|-t|--scan", tests=True),
    _gradle_linter("spotless", "spotlessCheck"),
    _gradle_linter("ktlint", "ktlintCheck"),
    _gradle_linter("detekt", "detekt"),
    _gradle_linter("checkstyle", "checkstyleMain"),
    Tool("maven-test", "mvn test", JVM, add="--offline --batch-mode --fail-at-end", drop="-B|-U", tests=True),
    _maven_linter("spotless"),
    _maven_linter("checkstyle"),
    _maven_linter("pmd"),
    _maven_linter("ktlint"),
    Tool("ktlint", "ktlint", Language("kt kts"), ".editorconfig", drop="-F|--format", drop_valued="--limit",
         files="{files}"),

    Tool("dotnet-format", "dotnet format", DOTNET, add="--verify-no-changes --no-restore"),
    Tool("dotnet-test", "dotnet test", DOTNET, add="--no-restore", drop="--no-build", tests=True),

    Tool("shellcheck", "shellcheck", Language("sh bash"), ".shellcheckrc", files="{files}"),
    Tool("yamllint", "yamllint", Language("yaml yml"), ".yamllint*", files="{files}"),
    Tool("markdownlint", "markdownlint", Language("md markdown"), ".markdownlint*", drop="-f", files="{files}"),
    Tool("markdownlint", "markdownlint-cli2", Language("md markdown"), ".markdownlint*", drop="-f", files="{files}"),
)
# fmt: on

# Each of these commands stands for the tool that is listed under the other.
_ALIASES = {
    "ruff": "ruff check",
    "py.test": "pytest",
    "ptw": "pytest",
    "pytest-watch": "pytest",
    "vitest": "vitest run",
    "vitest watch": "vitest run",
    "vitest dev": "vitest run",
    "_mocha": "mocha",
    "dprint fmt": "dprint check",
    "cargo fix": "cargo check",
    "go fmt": "gofmt",
    "phpstan": "phpstan analyse",
    "phpstan analyze": "phpstan analyse",
    "php-cs-fixer check": "php-cs-fixer fix",
    "phpcbf": "phpcs",
}
BY_COMMAND = {tool.command: tool for tool in TOOLS}
BY_COMMAND |= {alias: BY_COMMAND[command] for alias, command in _ALIASES.items()}

_NOT_A_CHECK = re.compile(
    r"ruff (clean|config|rule|server|version)\b|vitest (bench|init|list)\b|.* (--version|--help|--init|-bench)\b"
)
_PROJECT_PROGRAMS = {
    "gradlew": "gradle",
    "mvnw": "mvn",
    "manage.py": "manage.py",
    "artisan": "artisan",
    "bin/rails": "rails",
    "bin/rake": "rake",
    "bin/rspec": "rspec",
    "bin/rubocop": "rubocop",
}
_TASK_RUNNERS = ("gradle", "mvn", "rake")
_SHARED_INI_FILES = ("setup.cfg", "tox.ini")


def identify(words: Sequence[str]) -> tuple[Tool, list[str]]:
    """Return the tool that a command without wrappers runs, and its arguments."""
    if len(words) > 1 and shell.known_as(words[0]) in ("python", "php"):
        words = words[1:]
    program = _PROJECT_PROGRAMS.get(words[0].removeprefix("./")) or shell.known_as(words[0])
    args = list(words[1:])
    if program in _TASK_RUNNERS:
        tasks = [arg for arg in args if not arg.startswith("-")]
        if len(tasks) > 1:  # the further task could be `publish`
            return UNKNOWN, args
        args = tasks + [arg for arg in args if arg.startswith("-")]
    elif program in ("node", "tsx") and "--test" in args:
        args = ["--test"] + [arg for arg in args if arg != "--test"]
    if _NOT_A_CHECK.match(" ".join([program, *args])):
        return UNKNOWN, args
    for length in (2, 1, 0):
        if tool := BY_COMMAND.get(" ".join([program, *args[:length]])):
            return tool, args[length:]
    return UNKNOWN, args


def script_runner(text: str) -> Tool | None:
    """Return the tool for a Python test script with this text. One that wraps pytest has none: pytest is run itself."""
    if re.search(r"(?m)^\s*import pytest\b", text):
        return None
    if re.search(r"\bunittest\b|\bdjango\b", text):
        return UNITTEST_SCRIPT
    return OTHER_TEST_SCRIPT


class PythonConfig(Struct, frozen=True):
    """The place where a Python tool is configured, and what it says."""

    file: str
    section: str
    settings: Table


def python_config(package: Package, tool_name: str) -> PythonConfig | None:
    """Return the configuration of a Python tool, from the first file that has any."""
    if file := package.first_file(*BY_COMMAND[tool_name].configs.split()):
        if file.endswith(".json"):  # it may have comments, and nothing in it is needed
            return PythonConfig(file, "", {})
        data = package.data(file)
        return PythonConfig(file, "", table_at(data, tool_name) or data)
    table = find_table(package.data(package.first_file("pyproject.toml")), "tool", tool_name)
    if table is not None:
        return PythonConfig("pyproject.toml", f"[tool.{tool_name}]", table_at(table, "ini_options") or table)
    for file in filter(package.first_file, _SHARED_INI_FILES):
        for section in (tool_name, f"tool:{tool_name}"):
            if section in package.data(file):
                return PythonConfig(file, f"[{section}]", package.data(file)[section])
    return None


def python_settings(package: Package, tool_name: str) -> Table:
    if config := python_config(package, tool_name):
        return config.settings
    return {}
