"""What is known of each tool: the files that it judges, and the form in which it only checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    suffixes: str  # like every list of names here, separated by spaces
    manifests: str = ""  # globs


PYTHON = Language(
    "py pyi", "pyproject.toml setup.cfg tox.ini uv.lock poetry.lock pdm.lock Pipfile.lock requirements*.txt"
)
JS = Language(
    "js jsx mjs cjs ts tsx mts cts vue svelte astro",
    "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb tsconfig*.json",
)
RUST = Language("rs", "Cargo.toml Cargo.lock rust-toolchain*")
GO = Language("go", "go.mod go.sum go.work")
ANY = Language("")


@dataclass(frozen=True)
class Tool:
    name: str
    command: str  # the words that start it
    language: Language = ANY
    configs: str = ""  # globs
    add: str = ""  # flags that make it only check, once, and tell every failure
    drop: str = ""  # a regex of the flags that work against that
    drop_valued: str = ""  # likewise, for flags that take a value
    env: str = ""
    also: str = ""  # suffixes that it judges beside its language's
    tests: bool = False  # it runs the code, so the data beside the code counts too
    needs_build: bool = False  # it may be aimed at what an earlier command built

    def checking_form(self, args: Sequence[str]) -> list[str]:
        kept = self.without_harm(args)
        return [*self.command.split(), *(flag for flag in self.add.split() if flag not in kept), *kept]

    def without_harm(self, args: Sequence[str]) -> list[str]:
        kept = []
        rest = iter(args)
        for arg in rest:
            flag, equals, _ = arg.strip("'\"").partition("=")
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
UNKNOWN = Tool("", "", tests=True, needs_build=True)


def _js_tests(name: str, configs: str = "", drop: str = "", command: str = "") -> Tool:
    # With CI set, these runners neither watch nor write new snapshots.
    drop = "|".join(filter(None, ["-u|--coverage.*|--fail-fast", drop]))
    return Tool(name, command or name, JS, configs, drop=drop, env="CI=true", tests=True, needs_build=True)


_ESLINT_FILES = "eslint.config.* .eslintrc* .eslintignore"
_JEST_FLAGS = "-u|-b|-o|--bail|--coverage|--collectCoverage|--onlyChanged"
_TSC_OUTPUTS = "--outDir|--outFile|--declarationDir"
_CLIPPY_FIXES = "--allow-(dirty|staged|no-vcs)"

# fmt: off
TOOLS = (
    Tool("ruff", "ruff check", PYTHON, "ruff.toml .ruff.toml", "--no-fix --no-fix-only",
         "-w|-e|--exit-zero|--add-noqa|--add-ignore|--diff|--unsafe-fixes", "-o|--output-file"),
    Tool("ruff-format", "ruff format", PYTHON, "ruff.toml .ruff.toml", "--check"),
    Tool("black", "black", PYTHON, add="--check"),
    Tool("isort", "isort", PYTHON, ".isort.cfg", "--check-only", "-c|--check|--interactive"),
    Tool("flake8", "flake8", PYTHON, ".flake8", drop="--exit-zero", drop_valued="--output-file"),
    Tool("pylint", "pylint", PYTHON, ".pylintrc pylintrc", drop="--exit-zero"),
    Tool("mypy", "mypy", PYTHON, "mypy.ini .mypy.ini", drop="--install-types|--non-interactive",
         drop_valued="--.*-report|--junit-xml"),
    Tool("pyright", "pyright", PYTHON, "pyrightconfig.json", drop="-w"),
    Tool("basedpyright", "basedpyright", PYTHON, "pyrightconfig.json", drop="-w|--writebaseline"),
    Tool("ty", "ty check", PYTHON, "ty.toml", drop="-W|--add-ignore"),
    Tool("pytest", "pytest", PYTHON, "pytest.ini .pytest.ini pytest.toml .pytest.toml", tests=True,
         drop="-x|-f|--exitfirst|--looponfail|--lf|--last-failed|--sw|--stepwise|--pdb|--cov.*|--.*regen.*|--accept"
              "|--self-contained-html",
         drop_valued="--maxfail|--cov-(report|config|fail-under|context)|--junit-?xml|--html|--inline-snapshot"),
    Tool("unittest", "python -m unittest", PYTHON, drop="-f|--failfast", tests=True),

    Tool("eslint", "eslint", JS, _ESLINT_FILES, drop="--cache|--suppress-all|--prune-suppressions",
         drop_valued="--fix-type|--cache-(location|strategy|file)|-o|--output-file|--suppress-rule"),
    Tool("next-lint", "next lint", JS, _ESLINT_FILES),
    Tool("vue-lint", "vue-cli-service lint", JS, _ESLINT_FILES, "--no-fix"),
    Tool("xo", "xo", JS, "xo.config.* .xo-config*", drop="--open"),
    Tool("standard", "standard", JS),
    Tool("oxlint", "oxlint", JS, ".oxlintrc.json"),
    *(Tool(name, command, JS, "biome.json*", drop="--unsafe", also="json css") for name, command in (
        ("biome", "biome check"), ("biome", "biome ci"), ("biome-lint", "biome lint"), ("biome-format", "biome format"),
    )),
    Tool("prettier", "prettier", JS, ".prettierrc* prettier.config.* .prettierignore .editorconfig", "--check",
         "-[lcw]+|--list-different", also="json css scss less html md yaml yml"),
    Tool("dprint", "dprint check", JS, "dprint.json* .dprint.json*", also="json md toml"),
    Tool("stylelint", "stylelint", Language("css scss sass less vue", JS.manifests), ".stylelintrc* stylelint.config.*",
         drop="--cache"),
    *(Tool(name, name, JS, add="--noEmit", drop="-w|--emitDeclarationOnly", drop_valued=_TSC_OUTPUTS)
      for name in ("tsc", "vue-tsc")),
    Tool("svelte-check", "svelte-check", JS, "svelte.config.*"),
    Tool("tsd", "tsd", JS, needs_build=True),
    Tool("jest", "jest", JS, "jest.config.* babel.config.* .babelrc*", drop=_JEST_FLAGS, env="CI=true", tests=True),
    Tool("jest", "react-scripts test", JS, drop=_JEST_FLAGS, env="CI=true", tests=True),
    Tool("vitest", "vitest run", JS, "vitest.* vite.config.*", drop="-u|-w|--run|--ui|--open|--coverage.*",
         drop_valued="--bail", env="CI=true", tests=True),
    Tool("bun-test", "bun test", JS, "bunfig.toml", drop="-u|--bail|--coverage.*", env="CI=true", tests=True),
    _js_tests("mocha", ".mocharc*", "-w|-b|--bail"),
    _js_tests("ava", "ava.config.*", "-w"),
    _js_tests("tap", ".taprc", "-b|--bail|--snapshot"),
    *(_js_tests("node-test", drop="--experimental-test-coverage", command=f"{run} --test") for run in ("node", "tsx")),
    *map(_js_tests, ("tape", "uvu", "jasmine")),

    Tool("cargo-fmt", "cargo fmt", RUST, "rustfmt.toml .rustfmt.toml", "--check"),
    Tool("clippy", "cargo clippy", RUST, "clippy.toml .clippy.toml", "--offline", _CLIPPY_FIXES),
    Tool("cargo-check", "cargo check", RUST, add="--offline", drop=_CLIPPY_FIXES),
    Tool("cargo-test", "cargo test", RUST, add="--offline --no-fail-fast", tests=True),
    Tool("cargo-test", "cargo nextest run", RUST, add="--offline --no-fail-fast", drop="--fail-fast", tests=True),

    Tool("gofmt", "gofmt", GO, add="-l", drop="-w"),
    Tool("go-vet", "go vet", GO, env="GOPROXY=off"),
    Tool("go-test", "go test", GO, drop="-failfast", drop_valued="--?(cover|cpu|mem)profile", env="GOPROXY=off",
         tests=True),
    Tool("golangci-lint", "golangci-lint run", GO, ".golangci.*", "--fix=false", env="GOPROXY=off"),
    Tool("staticcheck", "staticcheck", GO, "staticcheck.conf", env="GOPROXY=off"),

    Tool("shellcheck", "shellcheck", Language("sh bash"), ".shellcheckrc"),
    Tool("yamllint", "yamllint", Language("yaml yml"), ".yamllint*"),
    Tool("markdownlint", "markdownlint", Language("md"), ".markdownlint*", drop="-f"),
)

ALIASES = {
    "ruff": "ruff check", "py.test": "pytest", "ptw": "pytest", "pytest-watch": "pytest",
    "python3 -m unittest": "python -m unittest",
    "vitest": "vitest run", "vitest watch": "vitest run", "vitest dev": "vitest run",
    "_mocha": "mocha", "dprint fmt": "dprint check",
    "cargo fix": "cargo check", "go fmt": "gofmt",
}

# Commands that surround a check and on which its verdict does not rest. They are left out without a word.
CHORES = (
    "echo", "printf", "true", ":", "set", "source", ".", "exit", "clear", "sleep",
    "rm", "rimraf", "del", "del-cli", "mkdir", "mkdirp", "touch", "open", "coverage", "codecov", "coveralls",
    "pip", "pip3", "python -m pip", "python3 -m pip", "python -m venv", "python3 -m venv", "virtualenv", "uv", "poetry",
    "pdm", "pipenv", "ruff clean", "go mod", "go get", "go install", "go tool cover", "go build", "go clean", "rustup",
    "cargo install", "cargo build", "cargo clean", "cargo fetch",
    # As checks, these would be red for any uncommitted work.
    "git diff", "git status", "git ls-files", "git rev-parse",
    # These only call what is found in its own right.
    "turbo", "lerna", "nx", "lint-staged", "pre-commit", "prek", "lefthook", "husky",
)

REFUSED = {
    "rewrites files": (
        "autopep8", "autoflake", "yapf", "pyupgrade", "docformatter", "rustfmt", "goimports", "gofumpt", "shfmt",
        "clang-format", "taplo", "mdformat", "rubocop", "terraform", "deno fmt", "sort-package-json", "prettier-eslint",
        "pretty-quick", "go generate", "go fix", "golangci-lint", "biome", "cargo", "cp", "mv", "ln", "tee", "patch",
        "chmod", "cpy", "shx", "git",
    ),
    "is a build, which writes files": (
        "cc", "gcc", "g++", "c++", "clang", "cmake", "ninja", "meson", "tsup", "tsdown", "tshy", "unbuild", "rollup",
        "webpack", "esbuild", "babel", "swc", "vite", "microbundle", "parcel", "gulp", "grunt", "sphinx-build",
        "mkdocs", "maturin", "python setup.py", "python3 setup.py", "python -m build",
    ),
    "may install or use the network": (
        "tox", "nox", "hatch", "uvx", "pipx", "docker", "docker-compose", "podman", "curl", "wget", "ssh", "twine",
        "gh", "kubectl", "sudo", "brew", "apt-get", "pip-audit", "safety", "snyk", "govulncheck", "go run", "mvn",
        "gradle", "gradlew", "mvnw",
    ),
    "keeps running": ("nodemon", "watchexec", "chokidar", "onchange", "entr", "watch", "tsc-watch", "cargo watch"),
    "needs a browser or a server": ("playwright", "cypress", "karma", "wdio", "ng", "start-server-and-test"),
}
# fmt: on

_BY_COMMAND = {tool.command: tool for tool in TOOLS}
_MEANINGS: dict[str, Tool | str] = {
    **{command: why for why, commands in REFUSED.items() for command in commands},
    **dict.fromkeys(CHORES, ""),
    "git grep": UNKNOWN,
    **_BY_COMMAND,
    **{alias: _BY_COMMAND[command] for alias, command in ALIASES.items()},
}
PROGRAMS = {command.split()[0] for command in (*_BY_COMMAND, *ALIASES)}


def identify(words: Sequence[str]) -> tuple[Tool | str, list[str]]:
    """A command's tool and its arguments. In place of the tool: why it is refused, or "" for a chore."""
    if words[0] in ("node", "tsx") and "--test" in words[2:]:
        words = [words[0], "--test", *(word for word in words[1:] if word != "--test")]
    plain = [words[0].rpartition("/")[2] if re.search(r"bin/|w$", words[0]) else words[0], *words[1:]]
    for length in (3, 2, 1):
        if len(plain) >= length and (command := " ".join(plain[:length])) in _MEANINGS:
            return _MEANINGS[command], list(words[length:])
    return UNKNOWN, list(words[1:])
