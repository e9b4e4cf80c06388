"""The tools that `init` knows: the files that each judges, and the form in which it only checks."""

import re
from collections.abc import Sequence

from msgspec import Struct

from ... import shell


class Language(Struct, frozen=True):
    suffixes: str  # like every list of names here, separated by spaces
    manifests: str = ""  # globs
    lock: str = ""  # its tools share a build folder


PYTHON = Language(
    "py pyi", "pyproject.toml setup.cfg tox.ini uv.lock poetry.lock pdm.lock Pipfile.lock requirements*.txt"
)
JS = Language(
    "js jsx mjs cjs ts tsx mts cts vue svelte astro",
    "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb tsconfig*.json",
)
RUST = Language("rs", "Cargo.toml Cargo.lock rust-toolchain*", "cargo")
GO = Language("go", "go.mod go.sum go.work")
RUBY = Language("rb rake gemspec", "Gemfile Gemfile.lock")
PHP = Language("php", "composer.json composer.lock")
JVM = Language("java kt kts groovy scala", "pom.xml *.gradle *.gradle.kts gradle.properties", "jvm")
DOTNET = Language("cs fs vb csproj fsproj", "*.sln *.slnx Directory.*.props global.json .editorconfig", "dotnet")
ANY = Language("", " ".join(each.manifests for each in (PYTHON, JS, RUST, GO, RUBY, PHP, JVM, DOTNET)))


class Tool(Struct, frozen=True):
    name: str
    command: str  # the words that start it
    language: Language = ANY
    configs: str = ""  # globs
    add: str = ""  # flags that make it only check, once, and tell every finding
    drop: str = ""  # a regex of the flags that work against that
    drop_valued: str = ""  # likewise, for flags that take a value
    env: str = ""
    also: str = ""  # suffixes that it judges beside its language's
    files: str = ""  # how it is given {files}, if it can be
    tests: bool = False
    select: str = ""

    @property
    def kind(self) -> str:
        """Tools of one kind stand in for each other."""
        return _KINDS.get(self.name, self.name)

    def without_harm(self, args: Sequence[str]) -> list[str]:
        kept = []
        rest = iter(args)
        for arg in rest:
            flag, equals, _ = arg.partition("=")
            if self.drop_valued and re.fullmatch(self.drop_valued, flag):
                if not equals:
                    next(rest, None)
            elif not HARMFUL_FLAG.fullmatch(flag) and not (self.drop and re.fullmatch(self.drop, flag)):
                kept.append(arg)
        return kept


HARMFUL_FLAG = re.compile(
    r"--?((auto-?)?fix|fix-(?!able).*|write|apply(-unsafe)?|in-?place|watch.*|update.*|.*-update(-snapshots)?|bless)",
    re.IGNORECASE,
)
_KINDS = {"unittest": "pytest", "django-test": "pytest", "cargo-check": "clippy", "vue-tsc": "tsc"}
_KINDS |= {"biome-lint": "biome", "pest": "phpunit", "artisan-test": "phpunit", "rails-test": "rake-test"}
UNKNOWN = Tool("", "")
F = "{files}"


def _js_tests(name: str, command: str, configs: str = "", drop: str = "", select: str = "name") -> Tool:
    # With CI set, these runners neither watch nor write new snapshots.
    drop = "|".join(filter(None, ["-u|--coverage.*|--fail-fast|--bail", drop]))
    valued = "--bail" if name == "vitest" else ""
    return Tool(name, command, JS, configs, "", drop, valued, "CI=true", tests=True, select=select)


_ESLINT = "eslint.config.* .eslintrc* .eslintignore"
_JEST = "-b|-o|--collectCoverage|--onlyChanged"
_CLIPPY = "--allow-(dirty|staged|no-vcs)"
_RUBOCOP = "-[aAxF]|--(safe-)?auto-?correct.*|--auto-gen.*|--regenerate-todo|--generate-todo|--fail-fast"

# fmt: off
TOOLS = (
    Tool("ruff", "ruff check", PYTHON, "ruff.toml .ruff.toml", "--no-fix --no-fix-only",
         "-w|-e|--exit-zero|--add-noqa|--add-ignore|--diff|--unsafe-fixes", "-o|--output-(file|format)",
         files=f"--force-exclude {F}"),
    Tool("ruff-format", "ruff format", PYTHON, "ruff.toml .ruff.toml", "--check", files=f"--force-exclude {F}"),
    Tool("black", "black", PYTHON, add="--check", files=F),
    Tool("isort", "isort", PYTHON, ".isort.cfg", "--check-only", "-c|--check|--interactive",
         files=f"--filter-files {F}"),
    Tool("flake8", "flake8", PYTHON, ".flake8", drop="--exit-zero", drop_valued="--output-file", files=F),
    Tool("pylint", "pylint", PYTHON, ".pylintrc pylintrc", drop="--exit-zero", drop_valued="--output", files=F),
    Tool("mypy", "mypy", PYTHON, "mypy.ini .mypy.ini", drop="--install-types|--non-interactive",
         drop_valued="--.*-report|--junit-xml", files=F),
    Tool("pyright", "pyright", PYTHON, "pyrightconfig.json", drop="-w", files=F),
    Tool("basedpyright", "basedpyright", PYTHON, "pyrightconfig.json", drop="-w|--writebaseline"),
    Tool("ty", "ty check", PYTHON, "ty.toml", drop="-W|--add-ignore"),
    Tool("pytest", "pytest", PYTHON, "pytest.ini .pytest.ini pytest.toml .pytest.toml", tests=True, select="pytest",
         drop="-x|-f|--exitfirst|--looponfail|--lf|--last-failed|--sw|--stepwise|--pdb|--cov.*|--.*regen.*|--accept"
              "|--self-contained-html",
         drop_valued="--maxfail|--cov-(report|config|fail-under|context)|--junit-?xml|--html|--inline-snapshot"),
    Tool("unittest", "unittest", PYTHON, drop="-f|--failfast", tests=True, select="unittest"),
    Tool("django-test", "manage.py test", PYTHON, drop="--failfast|--pdb", tests=True, select="unittest"),

    Tool("eslint", "eslint", JS, _ESLINT, drop="--cache|--suppress-all|--prune-suppressions", files=F,
         drop_valued="--fix-type|--cache-(location|strategy|file)|-o|--output-file|--suppress-rule|-f|--format"),
    Tool("next-lint", "next lint", JS, _ESLINT),
    Tool("vue-lint", "vue-cli-service lint", JS, _ESLINT, "--no-fix"),
    Tool("xo", "xo", JS, "xo.config.* .xo-config*", drop="--open", files=F),
    Tool("standard", "standard", JS, files=F),
    Tool("oxlint", "oxlint", JS, ".oxlintrc.json", files=F),
    *(Tool(name, f"biome {verb}", JS, "biome.json*", "--max-diagnostics=none", "--unsafe|--staged|--changed",
           "--max-diagnostics|--reporter", also="json jsonc css", files=f"--no-errors-on-unmatched {F}")
      for name, verb in (("biome", "check"), ("biome", "ci"), ("biome-lint", "lint"), ("biome-format", "format"))),
    Tool("prettier", "prettier", JS, ".prettierrc* prettier.config.* .prettierignore .editorconfig", "--check",
         "-[lcw]+|--list-different", also="json css scss less html md mdx yaml yml", files=f"--ignore-unknown {F}"),
    Tool("dprint", "dprint check", JS, "dprint.json* .dprint.json*", also="json md toml"),
    Tool("stylelint", "stylelint", Language("css scss sass less vue", JS.manifests), ".stylelintrc* stylelint.config.*",
         drop="--cache", files=f"--allow-empty-input {F}"),
    *(Tool(name, name, JS, add="--noEmit", drop="-w|--emitDeclarationOnly", also="json",
           drop_valued="--outDir|--outFile|--declarationDir") for name in ("tsc", "vue-tsc")),
    Tool("svelte-check", "svelte-check", JS, "svelte.config.*"),
    Tool("tsd", "tsd", JS),
    _js_tests("jest", "jest", "jest.config.* babel.config.* .babelrc*", _JEST, "jest"),
    _js_tests("jest", "react-scripts test", "", _JEST, ""),
    _js_tests("vitest", "vitest run", "vitest.* vite.config.*", "-w|--run|--ui|--open", "vitest"),
    _js_tests("bun-test", "bun test", "bunfig.toml"),
    _js_tests("mocha", "mocha", ".mocharc*", "-w|-b"),
    _js_tests("ava", "ava", "ava.config.*", "-w"),
    _js_tests("tap", "tap", ".taprc", "-b|--snapshot"),
    *(_js_tests("node-test", f"{run} --test", drop="--experimental-test-coverage") for run in ("node", "tsx")),
    *(_js_tests(name, name) for name in ("tape", "jasmine")),
    _js_tests("uvu", "uvu", select=""),

    Tool("cargo-fmt", "cargo fmt", RUST, "rustfmt.toml .rustfmt.toml", "--check"),
    Tool("clippy", "cargo clippy", RUST, "clippy.toml .clippy.toml", "--offline", _CLIPPY),
    Tool("cargo-check", "cargo check", RUST, add="--offline", drop=_CLIPPY),
    Tool("cargo-test", "cargo test", RUST, add="--offline --no-fail-fast", tests=True),
    Tool("cargo-test", "cargo nextest run", RUST, add="--offline --no-fail-fast", drop="--fail-fast", tests=True),

    Tool("gofmt", "gofmt", GO),
    Tool("go-vet", "go vet", GO, env="GOPROXY=off"),
    Tool("go-test", "go test", GO, drop="-failfast", drop_valued="--?(cover|cpu|mem)profile", env="GOPROXY=off",
         tests=True, select="go"),
    Tool("golangci-lint", "golangci-lint run", GO, ".golangci.*", env="GOPROXY=off",
         add="--fix=false --max-issues-per-linter=0 --max-same-issues=0 --allow-parallel-runners",
         drop_valued="--max-(issues-per-linter|same-issues)"),
    Tool("staticcheck", "staticcheck", GO, "staticcheck.conf", env="GOPROXY=off"),

    Tool("rubocop", "rubocop", RUBY, ".rubocop*.yml", drop=_RUBOCOP, files=f"--force-exclusion {F}"),
    Tool("standardrb", "standardrb", RUBY, ".standard.yml", "--no-fix", _RUBOCOP, files=f"--force-exclusion {F}"),
    Tool("rspec", "rspec", RUBY, ".rspec", drop="--fail-fast|--only-failures", tests=True, select="name"),
    Tool("rails-test", "rails test", RUBY, drop="-f|--fail-fast", tests=True, select="name"),
    Tool("rake-test", "rake test", RUBY, "Rakefile", tests=True),

    Tool("phpstan", "phpstan analyse", PHP, "phpstan*.neon*", "--no-progress --error-format=raw",
         "-b|--generate-baseline|--pro", "--error-format", files=F),
    Tool("psalm", "psalm", PHP, "psalm.xml*", "--no-progress", "--alter|--set-baseline", files=F),
    Tool("phpcs", "phpcs", PHP, "phpcs.xml* .phpcs.xml*", files=F),
    Tool("php-cs-fixer", "php-cs-fixer fix", PHP, ".php-cs-fixer*.php", "--dry-run --using-cache=no"),
    Tool("pint", "pint", PHP, "pint.json", "--test", "--repair|--dirty|--bail", files=F),
    *(Tool(command.replace(" ", "-"), command, PHP, "phpunit*.xml*", drop="--stop-on-.*|--bail|--coverage(-text)?",
           drop_valued="--coverage-(html|clover|xml|cobertura)|--log-junit", tests=True, select="name")
      for command in ("phpunit", "pest", "artisan test")),

    Tool("gradle-test", "gradle test", JVM, add="--offline --continue", drop="--fail-fast|-t|--scan", tests=True),
    *(Tool(name, f"gradle {task}", JVM, add="--offline --continue", drop="-t|--scan") for name, task in (
        ("spotless", "spotlessCheck"), ("ktlint", "ktlintCheck"), ("detekt", "detekt"),
        ("checkstyle", "checkstyleMain"),
    )),
    Tool("maven-test", "mvn test", JVM, add="--offline --batch-mode --fail-at-end", drop="-B|-U", tests=True),
    *(Tool(name, f"mvn {name}:check", JVM, add="--offline --batch-mode", drop="-B|-U")
      for name in ("spotless", "checkstyle", "pmd", "ktlint")),
    Tool("ktlint", "ktlint", Language("kt kts"), ".editorconfig", drop="-F|--format", drop_valued="--limit", files=F),

    Tool("dotnet-format", "dotnet format", DOTNET, add="--verify-no-changes --no-restore"),
    Tool("dotnet-test", "dotnet test", DOTNET, add="--no-restore", drop="--no-build", tests=True),

    Tool("shellcheck", "shellcheck", Language("sh bash"), ".shellcheckrc", files=F),
    Tool("yamllint", "yamllint", Language("yaml yml"), ".yamllint*", files=F),
    *(Tool("markdownlint", name, Language("md markdown"), ".markdownlint*", drop="-f", files=F)
      for name in ("markdownlint", "markdownlint-cli2")),
)

_ALIASES = {
    "ruff": "ruff check", "py.test": "pytest", "ptw": "pytest", "pytest-watch": "pytest",
    "vitest": "vitest run", "vitest watch": "vitest run", "vitest dev": "vitest run",
    "_mocha": "mocha", "dprint fmt": "dprint check", "cargo fix": "cargo check", "go fmt": "gofmt",
    "phpstan": "phpstan analyse", "phpstan analyze": "phpstan analyse", "php-cs-fixer check": "php-cs-fixer fix",
    "phpcbf": "phpcs",
}
_OTHER_USE = re.compile(
    r"ruff (clean|config|rule|server|version)\b|vitest (bench|init|list)\b|.* (--version|--help|--init|-bench)\b"
)
_PROGRAMS = {
    "gradlew": "gradle", "mvnw": "mvn", "manage.py": "manage.py", "artisan": "artisan",
    **{f"bin/{name}": name for name in ("rails", "rake", "rspec", "rubocop")},
}
# fmt: on

BY_COMMAND = {tool.command: tool for tool in TOOLS}
BY_COMMAND |= {alias: BY_COMMAND[command] for alias, command in _ALIASES.items()}
_TAKE_TASKS = ("gradle", "mvn", "rake")  # any further word is one more task, and could be `publish`


def identify(words: Sequence[str]) -> tuple[Tool, list[str]]:
    """An unwrapped command's tool, and its arguments."""
    if len(words) > 1 and shell.known_as(words[0]) in ("python", "php"):
        words = words[1:]
    program, args = _PROGRAMS.get(words[0].removeprefix("./")) or shell.known_as(words[0]), list(words[1:])
    if program in _TAKE_TASKS:
        args.sort(key=lambda arg: arg.startswith("-"))
        if not all(arg.startswith("-") for arg in args[1:]):
            return UNKNOWN, args
    elif program in ("node", "tsx"):
        args.sort(key=lambda arg: arg != "--test")
    if not _OTHER_USE.match(" ".join([program, *args])):
        for length in (2, 1, 0):
            if tool := BY_COMMAND.get(" ".join([program, *args[:length]])):
                return tool, args[length:]
    return UNKNOWN, args
