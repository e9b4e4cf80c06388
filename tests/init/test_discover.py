"""Finding a project's checks, and the form that each is given."""

import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sample_projects import PYTEST, RUFF, scripts

from ontoref_hooks.init import entries
from ontoref_hooks.init.discover import Found
from ontoref_hooks.terms.model import Settings


def test_a_project_with_no_checks_gives_nothing(sample):
    assert sample.find() == Found([], [], [], [])


@pytest.mark.parametrize(
    ("file", "text", "run"),
    [
        ("pyproject.toml", "[tool.ruff]\nfix-only = true", f"{RUFF} ."),
        ("pyproject.toml", "\ufeff[tool.black]\r\n", "black --check ."),
        (".ruff.toml", "", f"{RUFF} ."),
        ("mypy.ini", "[mypy]", "mypy src"),
        ("setup.cfg", "[mypy]\nfiles = src", "mypy"),
        ("pyrightconfig.json", "{ // strict\n}", "pyright"),
        ("tox.ini", "[flake8]\nextend-exclude = gen", "flake8 --extend-exclude=gen,.venv"),
        (".isort.cfg", "[settings]", "isort --check-only ."),
        ("setup.cfg", "[tool:pytest]\naddopts = -ra", PYTEST),
        ("pytest.ini", "[pytest]\naddopts = -x -ra --cov=app --cov-report html", f"{PYTEST} -o addopts=-ra"),
        ("pyproject.toml", '[tool.pytest]\naddopts = ["--snapshot-update"]', f"{PYTEST} -o addopts="),
        ("tests/test_a.py", "", f"{PYTEST} tests"),
    ],
)
def test_a_python_tools_config_gives_its_checking_form(python, file, text, run):
    assert python.runs({file: text}) == [run]
    assert python.found.path == [".venv/bin"]


def test_formatting_is_checked_only_where_ruff_is_the_formatter(python):
    assert python.runs({"ruff.toml": "[format]"}) == [f"{RUFF} .", "ruff format --check ."]


def test_tests_fall_back_on_unittest(sample):
    sample.install("python3")
    runs = sample.runs({"tests/test_a.py": "import unittest", ".gitignore": ""})
    assert runs == ["PYTHONDONTWRITEBYTECODE=1 python3 -m unittest discover -s tests"]


def test_a_missing_tool_is_named_once(sample):
    sample.find({"mypy.ini": "[mypy]", "a.py": ""})
    assert sample.told.startswith("mypy (mypy.ini): mypy is not installed")
    assert len(sample.find({"Makefile": "lint:\n\tmypy .\n"}).skipped) == 1


def test_another_environments_pytest_is_not_used(sample):
    sample.install("python", ".venv/bin")
    sample.install("pytest")
    assert sample.runs({"pytest.ini": "", "a.py": ""}) == []
    assert "not installed in .venv/bin" in sample.told


def test_a_tool_with_nothing_to_judge_is_left_out(node):
    node.install("ruff")
    assert node.runs({"ruff.toml": ""}) == []


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("eslint .", ["eslint ."]),
        ("eslint --fix --fix-type layout --cache 'src/**'", ["eslint 'src/**'"]),
        ("npx -y eslint .", ["eslint ."]),
        ("eslint . || true", ["eslint ."]),
        ("prettier -w .", ["prettier --check ."]),
        ("biome check --write --unsafe", ["biome check --max-diagnostics=none"]),
        ("tsc -w --outDir dist", ["tsc --noEmit"]),
        ("vitest", ["CI=true vitest run"]),
        ("vitest watch --coverage -u", ["CI=true vitest run"]),
        ("jest --watchAll --updateSnapshot", ["CI=true jest"]),
        ("node --expose-gc ./node_modules/.bin/jest --watch", ["CI=true node --expose-gc ./node_modules/.bin/jest"]),
        ("node --inspect-brk node_modules/jest/bin/jest.js -u", ["CI=true node node_modules/jest/bin/jest.js"]),
        ("react-scripts test", ["CI=true react-scripts test"]),
        ("cross-env TZ=UTC UPDATE_SNAPSHOTS=1 nyc --reporter lcov mocha -w", ["CI=true TZ=UTC mocha"]),
        ("node --import tsx --test --watch", ["CI=true node --test --import tsx"]),
        ("xo && ava && tsd", ["xo", "CI=true ava", "tsd"]),
        ("npm ci && rimraf coverage && jest", ["CI=true jest"]),
        ("sh -c 'eslint --fix .'", ["eslint ."]),
        ("custom --strict", ["CI=true custom --strict"]),
        ("dotenv -e .env.test -- vitest --watch", ["CI=true dotenv -e .env.test -- vitest run"]),
        ('echo "Error: no test specified" && exit 1', []),
        ("turbo run test", []),
        ("npm test", []),
    ],
)
def test_a_script_is_given_its_checking_form(node, line, runs):
    assert node.runs(scripts(test=line)) == runs
    assert not node.told


@pytest.mark.parametrize(
    "line",
    [
        "npm run a:js -- --fix && npm run a:style",
        "yarn a:js --fix; pnpm run a:style",
        "run-p a:*",
        "concurrently 'npm:a:*'",
    ],
)
def test_scripts_are_followed_into_other_scripts(node, line):
    runs = node.runs(scripts(lint=line, a_js="eslint --fix src", a_style="prettier --write ."))
    assert runs == ["eslint src", "prettier --check ."]


def test_prettier_is_kept_off_a_hosts_settings_where_it_would_indent_them_otherwise(node):
    runs = node.runs(scripts(lint="prettier --check .") | {".prettierrc": "tabWidth: 4"})
    assert runs == ["prettier --check . '!.*/*.json'"]


def test_aggregates_and_variants_add_nothing(node):
    variants = {"lint_fix": "eslint --fix src", "test_watch": "jest --watch", "test_unit": "jest unit"}
    found = scripts(check="npm run lint && npm test", **variants, lint="eslint .", test="jest", build="tsc")
    assert node.runs(found) == ["CI=true jest", "eslint ."]
    assert not node.offered


@pytest.mark.parametrize(
    ("files", "manager"),
    [
        ({"pnpm-lock.yaml": ""}, "pnpm"),
        ({"yarn.lock": ""}, "yarn"),
        ({"package.json": {"packageManager": "bun@1.2.0", "scripts": {"lint": "a; b"}}, "yarn.lock": ""}, "bun"),
    ],
)
def test_a_script_is_offered_through_the_projects_own_package_manager(node, files, manager):
    node.install(manager)
    node.find(scripts(lint="custom a && custom b") | files)
    assert node.offered == [f"{manager} run lint"]


def test_missing_node_modules_are_named(sample):
    sample.install("npm node eslint")
    manifest = {"scripts": {"lint": "eslint ."}, "devDependencies": {"eslint": "9"}}
    assert sample.runs({"package.json": manifest, "yarn.lock": "", "a.js": ""}) == []
    assert "`yarn install`" in sample.told


def test_a_python_tool_does_not_wait_for_node_modules(sample):
    sample.find({"package.json": {"devDependencies": {"eslint": "9"}}, ".isort.cfg": "[settings]", "a.py": ""})
    assert "isort is not installed" in sample.told and "node_modules" not in sample.told


def test_typescript_waits_for_the_declarations_of_a_workspace_to_be_built(node):
    files = {f"packages/{name}/{file}": "{}" for name in ("core", "web") for file in ("tsconfig.json", "a.ts")}
    files["packages/core/package.json"] = {"name": "core", "types": "dist/a.d.ts"}
    files["packages/web/package.json"] = {"name": "web", "dependencies": {"core": "*"}}
    assert node.runs(files) == ["cd packages/core && tsc --noEmit"]
    assert "packages/core/dist/a.d.ts" in node.told
    assert len(node.runs({"packages/core/dist/a.d.ts": ""})) == 2


def test_typescript_leaves_no_build_info_and_follows_references(node):
    files = {
        **scripts(typecheck="tsc -b"),
        "tsconfig.json": '{"files": [], /* why */ "references": [{"path": "./tsconfig.app.json"},]}',
        "tsconfig.app.json": '{"extends": "./base"}',
        "base.json": '{"compilerOptions": {"composite": true}}',
    }
    (run,) = node.runs(files)
    assert run == "tsc --noEmit -p tsconfig.app.json --incremental false --composite false --tsBuildInfoFile null"
    (run,) = node.runs({".gitignore": "node_modules/\r\n"})
    assert run.startswith("tsc --noEmit -p tsconfig.app.json --incremental --tsBuildInfoFile node_modules/")
    assert not node.told


def test_each_package_has_its_own_tools_and_scope(sample):
    sample.install("python ruff", ".venv/bin")
    sample.install("python pytest", "my api/.venv/bin")
    sample.install("jest", "apps/web/node_modules/.bin")
    manifest = {"scripts": {"test": "jest --watch"}, "dependencies": {"lib": "*"}}
    sample.find(
        {
            "ruff.toml": "",
            "my api/pyproject.toml": "[tool.pytest]",
            "my api/a.py": "",
            "yarn.lock": "",
            "apps/web/package.json": manifest,
            "apps/web/a.js": "",
            "lib/package.json": {"name": "lib"},
            "lib/a.js": "",
            "examples/one/package.json": manifest,
            "examples/one/a.js": "",
        }
    )
    assert sample.found.path == [".venv/bin"] and not sample.told
    assert sample.run("my-api-pytest").stdout == "my api/.venv/bin: python -m pytest\n"
    assert sample.run("web-jest").stdout == "apps/web/node_modules/.bin: jest\n"
    assert sample.due("my api/a.py") == {"ruff", "my-api-pytest"}
    assert sample.due("lib/a.js") == {"web-jest"}
    assert sample.due("examples/one/a.js") == set()
    assert sample.check("web-jest").inputs == ("/apps/web/package.json", "/yarn.lock")


def test_a_cargo_workspace_is_checked_once(sample):
    sample.install("cargo cargo-fmt cargo-clippy")
    files = {"Cargo.toml": "[workspace]", "Cargo.lock": "", "a/Cargo.toml": "[package]", "a/src/lib.rs": ""}
    assert sample.runs(files) == [
        "cargo fmt --check --all",
        "cargo clippy --locked --offline --workspace",
        "cargo test --locked --offline --no-fail-fast --workspace",
    ]
    assert sample.check("clippy").lock == sample.check("cargo-test").lock == "cargo"
    assert "clippy" in sample.due("a/Cargo.toml")
    assert sample.check("cargo-test").select == "cargo"


@pytest.mark.parametrize(("listed", "fails"), [("a.go", True), ("vendor/b/b.go", False)])
def test_gofmt_fails_when_it_lists_a_file_of_the_project(sample, listed, fails):
    sample.install("go gofmt")
    (sample.system / "gofmt").write_text(f"#!/bin/sh\necho {listed}\n")
    runs = sample.runs({"go.mod": "", "a.go": "", "Makefile": "fmt:\n\tgofmt -w .\n"})
    assert runs[1:] == ["GOPROXY=off go vet ./...", "GOPROXY=off go test ./..."] and not sample.told
    done = sample.run("gofmt")
    assert bool(done.returncode) == ("a.go:1:" in done.stdout) == fails


@pytest.mark.parametrize(
    ("makefile", "runs"),
    [
        ("lint:\n\t@mypy src\n", ["mypy src"]),
        ("lint:\r\n\tmypy \\\r\n\t  src\r\n", ["mypy src"]),
        ("FLAGS ?= --fix\nRUN := uv run --group test\nlint:\n\t$(RUN) ruff check ${FLAGS} src\n", [f"{RUFF} src"]),
        ("lint: tidy\n\tmypy src\ntidy:\n\tblack src\n", ["mypy src", "black --check src"]),
        ("lint: ; $(MAKE) tidy\ntidy:\n\tblack src\n", ["black --check src"]),
        ("test: setup\n\tpytest -x\nsetup:\n\tpip install -e .\n", [PYTEST]),
        ("export TZ = UTC\nexport UPDATE_GOLDEN = 1\nlint:\n\tmypy src\n", ["TZ=UTC mypy src"]),
        ("STAMP := $(shell date > stamp)\nlint:\n\tmypy src\n", ["mypy src"]),
        ("lint: MODE = --strict\nlint: export A = 1\nlint:\n\tmypy $(MODE) src\n", ["A=1 mypy --strict src"]),
        ("lint:\n\t(cd src && mypy app) | tee log\n", ["cd src && mypy app"]),
        ("A = $(A)\nlint: lint\n\tmypy $(A)\n", []),
        ("lint:\n\t-@mypy src\n", ["mypy src"]),
        ("lint:\n\tmypy src; echo done\n", ["mypy src"]),
        ("Makefile: Makefile.in\n\t./configure\nlint:\n\tmypy src\n", ["mypy src"]),
        ("release:\n\tmypy src\n", []),
    ],
)
def test_make_targets(python, makefile, runs):
    assert python.runs({"Makefile": makefile}) == runs


def test_a_guard_or_a_look_at_uncommitted_work_is_no_check(python):
    lines = ["which mypy || echo missing", "git diff --exit-code", "ls src", "mypy src"]
    assert python.runs({"Makefile": "\n\t".join(["lint:", *lines])}) == ["mypy src"]


def test_a_tool_that_a_target_runs_is_not_offered_again(python):
    assert python.runs({"Makefile": "lint:\n\truff check src\n", "ruff.toml": ""}) == [f"{RUFF} src"]
    assert python.check("ruff").inputs == ("/ruff.toml",)


@pytest.mark.parametrize(
    ("justfile", "runs"),
    [
        ("# types\nlint *args:\n    @mypy src {{args}}\n", ["mypy src"]),
        (
            'dir := "src"\nlint mode="--fix": && tidy\n  ruff check {{ mode }}\ntidy:\n  black {{dir}}\n',
            [RUFF, "black --check src"],
        ),
        ("lint file:\n  mypy {{file}}\n", []),
        ("lint:\n  #!/usr/bin/env python\n  mypy\n", []),
    ],
)
def test_just_recipes(python, justfile, runs):
    assert python.runs({"justfile": justfile}) == runs


def test_local_pre_commit_hooks(python):
    config = r"""
    repos:
      - {repo: "https://example.invalid/hooks", hooks: [{id: black}]}
      - repo: local
        hooks:
          - {id: ruff, entry: uv run ruff check, args: [--fix], language: system, types: [python]}
          - {id: sql, entry: tools/sql.py, language: script, files: ^db/.*\.sql$, exclude: old}
          - {id: fix-headers, entry: tools/sql.py, language: script}
          - {id: mypy, entry: mypy, language: system, stages: [manual]}
    """
    files = {"tools/sql.py": "#!/usr/bin/python", "db/new/a.sql": "", "db/old/a.sql": "", "b.sql": ""}
    assert python.runs({".pre-commit-config.yaml": config, **files}) == [f"{RUFF} --force-exclude {{files}}"]
    assert python.offered == ["tools/sql.py {files}"]


@pytest.mark.parametrize("entry", ["bash -c 'cd web && npm run lint'", "yarn --cwd web lint", "make lint"])
def test_a_hook_that_calls_a_script_adds_nothing(node, entry):
    config = {"repos": [{"repo": "local", "hooks": [{"id": "lint", "entry": entry}]}]}
    files = {"web/package.json": {"scripts": {"lint": "eslint ."}}, "Makefile": "lint:\n\tnpm -C web run lint"}
    assert node.runs({".pre-commit-config.yaml": config, "web/a.js": "", **files}) == ["cd web && eslint ."]
    assert not node.told


def test_lefthook_jobs(node):
    config = """
    pre-commit:
      commands:
        lint: {glob: "*.{js,ts}", run: "npx eslint --fix {staged_files}", stage_fixed: true}
        check: {run: custom, stage_fixed: true}
    pre-push:
      jobs:
        - {root: src/, group: {jobs: [{run: "prettier --write {push_files}"}]}}
    """
    runs = node.runs({"lefthook.yml": config, "b.ts": ""})
    assert runs == [
        "eslint {files}",
        """cd src && bash -c 'prettier --check --ignore-unknown "${@/#/../}"' bash {files}""",
    ]
    assert node.check("eslint").scope == ("*.js", "*.ts")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", "[tool"),
        ("setup.cfg", "no section"),
        ("package.json", "[]"),
        ("package.json", '{"scripts": {"test": 1}}'),
        ("package.json", "[" * 5000),
        ("Cargo.toml", "\0"),
        (".pre-commit-config.yaml", "repos: [1]"),
        (".pre-commit-config.yaml", "repos: [{repo: local, hooks: [{id: lint, entry: mypy, files: '('}]}]"),
        ("lefthook.yml", "pre-commit: {commands: 3}"),
        ("lefthook.yml", "a: [\n"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_file_is_named_and_takes_no_other_down(python, file, text):
    assert python.runs({file: text, "ruff.toml": ""}) == [f"{RUFF} ."]
    assert file in python.told and len(python.told.splitlines()) == 1


PIECES = """
    mypy pytest eslint mocha tsc cargo test suite make npm yarn run lint src tests/a.py . .. cd env uv python
    -m dotenv --
    sh -c export A=1 && ; | || ( ) ' " $(shell x) $$X $(A) '$(wildcard x)' {files} {a,b} * > # \\
    -p --build bundle exec '{files}x'
"""
LINES = st.lists(st.sampled_from(PIECES.split()), max_size=7).map(" ".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck))
@given(LINES, LINES, st.text("a./*^$|,{} \\", max_size=6))
def test_whatever_the_files_say_what_is_found_makes_valid_terms(python, first, second, pattern):
    hook = {"id": "x", "entry": f"mypy {second}", "exclude": pattern}
    files = {
        "Makefile": f"test:\n\t{first}\nlint:\n\t{second}\n",
        "lefthook.yml": {"pre-push": {"jobs": [{"run": f"{first} {{all_files}}", "exclude": [pattern]}]}},
        ".pre-commit-config.yaml": {"repos": [{"repo": "local", "hooks": [hook]}]},
    }
    found = python.find({"tests/a.py": "", "src/a, {b,c}*.py": "", "requirements, old.txt": "", **files})
    assert "UNRESOLVED" not in repr(found)
    for check in (*found.checks, *found.offers):
        for entry in entries.for_check(entries.TimedCheck(check, seconds=60, finished=True), Settings()):
            assert tomllib.loads(entries.text(entry))["contracts"][0]["run"] == entry.run
            assert entries.compiled(entry).scopes
