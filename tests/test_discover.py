"""Finding a project's checks: real files, with stand-ins for the tools."""

import json
import os
import subprocess

import pytest
from pathspec import GitIgnoreSpec

from ontoref_hooks.commands.init.discover import Found, discover

RUFF = "ruff check --no-fix --no-fix-only"
NODE_TOOLS = "eslint prettier tsc jest vitest mocha ava xo tsd biome react-scripts custom"


class Project:
    def __init__(self, tmp_path):
        self.root = tmp_path / "my project"
        self.system = tmp_path / "bin"
        self.root.mkdir()
        self.write({".gitignore": "__pycache__\n", "README.md": ""})

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(text.encode())
            path.chmod(0o755 if text.startswith("#!") else 0o644)

    def install(self, programs, folder=None):
        """Each stand-in prints where it lives and what it was given."""
        home = self.root / folder if folder else self.system
        home.mkdir(parents=True, exist_ok=True)
        for program in programs.split():
            (home / program).write_text(f'#!/bin/sh\necho "{folder or "system"}: {program}" "$@"\n')
            (home / program).chmod(0o755)

    def find(self, files=()):
        self.write(dict(files))
        paths = [path.relative_to(self.root) for path in self.root.rglob("*") if not path.is_dir()]
        tracked = [str(path) for path in paths if not {".venv", "node_modules"} & set(path.parts)]
        self.found = discover(str(self.root), tracked, str(self.system))
        return self.found

    def runs(self, files=()):
        return [check.run for check in self.find(files).checks]

    def check(self, id):
        return next(check for check in self.found.checks if check.id == id)

    def due(self, path):
        return {check.id for check in self.found.checks if GitIgnoreSpec.from_lines(check.scope).match_file(path)}

    def pay(self, id):
        path = [*(str(self.root / folder) for folder in self.found.path), str(self.system), os.defpath]
        command = ["/bin/sh", "-c", self.check(id).run]
        return subprocess.run(command, cwd=self.root, env={"PATH": ":".join(path)}, capture_output=True, text=True)

    @property
    def told(self):
        return "\n".join(f"{each.what}: {each.why}" for each in self.found.skipped)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def python(project):
    project.install("python ruff mypy pyright flake8 black isort pytest", ".venv/bin")
    project.install("make just grep")
    project.write({"src/app/__init__.py": ""})
    return project


@pytest.fixture
def node(project):
    project.install("node npm")
    project.install(NODE_TOOLS, "node_modules/.bin")
    project.write({"src/a.ts": ""})
    return project


def scripts(**by_name):
    return {"package.json": {"scripts": {name.replace("_", ":"): line for name, line in by_name.items()}}}


def test_a_project_with_no_checks_gives_nothing(project):
    assert project.find() == Found([], [], [])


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
        ("setup.cfg", "[tool:pytest]\naddopts = -ra", "python -m pytest"),
        ("pytest.ini", "[pytest]\naddopts = -x -ra --cov=app --cov-report html", "python -m pytest -o addopts=-ra"),
        ("pyproject.toml", '[tool.pytest]\naddopts = ["--snapshot-update"]', "python -m pytest -o addopts="),
        ("tests/test_a.py", "", "python -m pytest tests"),
    ],
)
def test_a_python_tools_config_gives_its_checking_form(python, file, text, run):
    assert python.runs({file: text}) == [run]
    assert python.found.path == [".venv/bin"]


def test_formatting_is_checked_only_where_ruff_is_the_formatter(python):
    assert python.runs({"ruff.toml": "[format]"}) == [f"{RUFF} .", "ruff format --check ."]


def test_tests_fall_back_on_unittest(project):
    project.install("python3")
    runs = project.runs({"tests/test_a.py": "import unittest", ".gitignore": ""})
    assert runs == ["PYTHONPATH=. PYTHONDONTWRITEBYTECODE=1 python3 -m unittest discover -s tests"]


def test_a_missing_tool_is_named_once(project):
    project.find({"mypy.ini": "[mypy]", "a.py": ""})
    assert project.told.startswith("mypy (mypy.ini): mypy is not installed")
    assert len(project.find({"Makefile": "lint:\n\tmypy .\n"}).skipped) == 1


def test_another_environments_pytest_is_not_used(project):
    project.install("python", ".venv/bin")
    project.install("pytest")
    assert project.runs({"pytest.ini": "", "a.py": ""}) == []
    assert "not installed in .venv/bin" in project.told


def test_tests_are_due_for_code_and_its_data_but_not_for_prose(python):
    files = {"src/app/page.html": "", "src/app/README.md": "", "tests/case.md": "", "docs/logo.svg": "", "uv.lock": ""}
    python.find({"pyproject.toml": "[tool.ruff]\n[tool.pytest.ini_options]", **files})
    assert python.due("src/app/new.py") == {"ruff", "pytest"}
    assert python.due("src/app/page.html") == python.due("tests/case.md") == {"pytest"}
    assert python.due("README.md") == python.due("src/app/README.md") == python.due("docs/logo.svg") == set()
    assert python.check("ruff").inputs == ("/pyproject.toml", "/uv.lock")


def test_a_tool_with_nothing_to_judge_is_left_out(node):
    node.install("ruff")
    assert node.runs({"ruff.toml": ""}) == []


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("eslint .", ["npm run test"]),
        ("eslint --fix --fix-type layout --cache 'src/**'", ["eslint 'src/**'"]),
        ("npx -y eslint .", ["eslint ."]),
        ("eslint . || true", ["eslint ."]),
        ("prettier -w .", ["prettier --check ."]),
        ("biome check --write --unsafe", ["biome check"]),
        ("tsc -w --outDir dist", ["tsc --noEmit"]),
        ("vitest", ["CI=true vitest run"]),
        ("vitest watch --coverage -u", ["CI=true vitest run"]),
        ("jest --watchAll --updateSnapshot", ["CI=true jest"]),
        ("react-scripts test", ["CI=true npm run test"]),
        ("cross-env TZ=UTC UPDATE_SNAPSHOTS=1 nyc --reporter lcov mocha -w", ["CI=true TZ=UTC mocha"]),
        ("node --import tsx --test --watch", ["CI=true node --test --import tsx"]),
        ("xo && ava && tsd", ["xo", "CI=true ava", "tsd"]),
        ("npm ci && rimraf coverage && jest", ["CI=true jest"]),
        ("sh -c 'eslint --fix .'", ["eslint ."]),
        ("custom --strict", ["CI=true npm run test"]),
        ('echo "Error: no test specified" && exit 1', []),
        ("turbo run test", []),
        ("npm test", []),
    ],
)
def test_a_script_is_given_its_checking_form(node, line, runs):
    assert node.runs(scripts(test=line)) == runs
    assert not node.told


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("custom --fix", "changes files"),
        ("custom fix", "changes files"),
        ("node tidy.js", "changes files"),
        ("eslint ${MODE:---fix} .", "depends on a value"),
        ("nodemon --exec mocha", "keeps running"),
        ("npm publish", "network"),
        ("playwright test", "browser"),
        ("npx absent", "not installed"),
        ("rollup -c && mocha", "needs an earlier command"),
        ("cd /elsewhere && jest", "no folder"),
    ],
)
def test_a_script_with_no_checking_form_is_skipped(node, line, why):
    assert node.runs({**scripts(test=line), "tidy.js": "fs.writeFileSync(name, text)"}) == []
    assert why in node.told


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


def test_pre_and_post_scripts_are_never_run_along(node):
    runs = node.runs(scripts(pretest="eslint --fix .", test="jest", posttest="custom"))
    assert runs == ["eslint .", "CI=true jest"]
    assert "posttest" in node.told


def test_tests_of_compiled_output_are_not_run_without_the_compiler(node):
    assert node.runs(scripts(test="tsc && mocha dist")) == ["tsc --noEmit"]


def test_aggregates_and_variants_add_nothing(node):
    variants = {"lint_fix": "eslint --fix src", "test_watch": "jest --watch", "test_unit": "jest unit"}
    found = scripts(check="npm run lint && npm test", **variants, lint="eslint .", test="jest", build="tsc")
    assert node.runs(found) == ["npm run lint", "CI=true npm run test"]


@pytest.mark.parametrize(
    ("files", "manager"),
    [
        ({"pnpm-lock.yaml": ""}, "pnpm"),
        ({"yarn.lock": ""}, "yarn"),
        ({"package.json": {"packageManager": "bun@1.2.0", "scripts": {"lint": "eslint ."}}, "yarn.lock": ""}, "bun"),
    ],
)
def test_the_projects_own_package_manager_runs_its_scripts(node, files, manager):
    assert node.runs(scripts(lint="eslint .") | files) == ["eslint ."]
    node.install(manager)
    node.find()
    assert node.pay("eslint").stdout == f"system: {manager} run lint\n"


def test_missing_node_modules_are_named(project):
    project.install("npm node eslint")
    manifest = {"scripts": {"lint": "eslint ."}, "devDependencies": {"eslint": "9"}}
    assert project.runs({"package.json": manifest, "yarn.lock": "", "a.js": ""}) == []
    assert "`yarn install`" in project.told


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
    assert run.startswith("tsc --noEmit -p tsconfig.app.json --tsBuildInfoFile node_modules/")
    assert not node.told


def test_each_package_has_its_own_tools_and_scope(project):
    project.install("python ruff", ".venv/bin")
    project.install("python pytest", "my api/.venv/bin")
    project.install("jest", "apps/web/node_modules/.bin")
    manifest = {"scripts": {"test": "jest --watch"}, "dependencies": {"lib": "*"}}
    project.find(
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
    assert project.found.path == [".venv/bin"] and not project.told
    assert project.pay("my-api-pytest").stdout == "my api/.venv/bin: python -m pytest\n"
    assert project.pay("web-jest").stdout == "apps/web/node_modules/.bin: jest\n"
    assert project.due("my api/a.py") == {"ruff", "my-api-pytest"}
    assert project.due("lib/a.js") == {"web-jest"}
    assert project.due("examples/one/a.js") == set()
    assert project.check("web-jest").inputs == ("/apps/web/package.json", "/yarn.lock")


def test_a_cargo_workspace_is_checked_once(project):
    project.install("cargo cargo-fmt cargo-clippy")
    files = {"Cargo.toml": "[workspace]", "Cargo.lock": "", "a/Cargo.toml": "[package]", "a/src/lib.rs": ""}
    assert project.runs(files) == [
        "cargo fmt --check --all",
        "cargo clippy --locked --offline --workspace",
        "cargo test --locked --offline --no-fail-fast --workspace",
    ]
    assert project.check("clippy").lock == project.check("cargo-test").lock == "cargo"
    assert "clippy" in project.due("a/Cargo.toml")


@pytest.mark.parametrize(("listed", "red"), [("a.go", True), ("vendor/b/b.go", False)])
def test_gofmt_is_red_when_it_lists_a_file_of_the_project(project, listed, red):
    project.install("go gofmt")
    (project.system / "gofmt").write_text(f"#!/bin/sh\necho {listed}\n")
    runs = project.runs({"go.mod": "", "a.go": "", "Makefile": "fmt:\n\tgofmt -w .\n"})
    assert runs[:2] == ["GOPROXY=off go vet ./...", "GOPROXY=off go test ./..."] and not project.told
    paid = project.pay("gofmt")
    assert bool(paid.returncode) == ("a.go:1:" in paid.stdout) == red


@pytest.mark.parametrize(
    ("makefile", "runs"),
    [
        ("lint:\n\t@mypy src\n", ["make lint"]),
        ("lint:\r\n\tmypy \\\r\n\t  src\r\n", ["make lint"]),
        ("FLAGS ?= --fix\nRUN := uv run --group test\nlint:\n\t$(RUN) ruff check ${FLAGS} src\n", [f"{RUFF} src"]),
        ("lint: tidy\n\tmypy src\ntidy:\n\tblack src\n", ["black --check src", "mypy src"]),
        ("lint: ; $(MAKE) tidy\ntidy:\n\tblack src\n", ["black --check src"]),
        ("test: setup\n\tpytest -x\nsetup:\n\tpip install -e .\n", ["python -m pytest"]),
        ("export TZ = UTC\nexport UPDATE_GOLDEN = 1\nlint:\n\tmypy src\n", ["TZ=UTC mypy src"]),
        ("STAMP := $(shell date > stamp)\nlint:\n\tmypy src\n", ["mypy src"]),
        ("lint: MODE = --fix\nlint:\n\tmypy $(MODE) src\n", ["mypy src"]),
        ("A = $(A)\nlint: lint\n\tmypy $(A)\n", []),
        ("lint:\n\t-@mypy src\n", ["mypy src"]),
        ("lint:\n\tmypy src; echo done\n", ["mypy src"]),
        ("lint:\n\tgit diff --exit-code\n", []),
        ("Makefile: Makefile.in\n\t./configure\nlint:\n\tmypy src\n", ["mypy src"]),
        ("release:\n\tmypy src\n", []),
    ],
)
def test_make_targets(python, makefile, runs):
    assert python.runs({"Makefile": makefile}) == runs


@pytest.mark.parametrize(
    "line",
    [
        "! grep -rn TODO src",
        "git ls-files | xargs grep -L Copyright",
        "for d in src; do mypy $$d || exit 1; done",
        "test -f README.md",
        "sleep 60",
        "echo checking\n\tmypy src",
        "mkdir -p .cache\n\tmypy src > .cache/mypy.log",
        "date >> ../runs.log\n\tmypy src",
    ],
)
def test_shell_code_that_only_checks_is_run_as_it_is(python, line):
    assert python.runs({"Makefile": f"lint:\n\t{line}\n"}) == ["make lint"]


@pytest.mark.parametrize(
    "code",
    [
        "mypy src > README.md",
        "rm -rf dist; mypy src",
        "if true; then black src; fi",
        "find src -name '*.py' | xargs sed -i s/a/b/",
        "uv run mypy src | cat",
        "UPDATE_GOLDEN=1 mypy src | cat",
        "curl example.invalid | grep ok",
        "${PREFIX}ruff check .",
        "make tidy | cat",
        "./check.sh",
    ],
)
def test_a_shell_script_that_might_do_more_is_skipped(python, code):
    makefile = "lint:\n\t./check.sh\ntidy:\n\tblack src\n"
    assert python.runs({"Makefile": makefile, "check.sh": "#!/bin/sh\nmypy src | cat\n"}) == ["make lint"]
    assert python.runs({"check.sh": f"#!/bin/sh\n{code}\n"}) == []
    assert "Makefile" in python.told


def test_a_guard_or_a_look_at_uncommitted_work_is_no_check(python):
    lines = ["which mypy || echo missing", "git diff --exit-code", "ls src", "mypy src"]
    assert python.runs({"Makefile": "\n\t".join(["lint:", *lines])}) == ["mypy src"]


def test_a_tool_that_a_target_runs_is_not_offered_again(python):
    assert python.runs({"Makefile": "lint:\n\truff check src\n", "ruff.toml": ""}) == [f"{RUFF} src"]
    assert python.check("ruff").inputs == ("/ruff.toml", "/Makefile")


@pytest.mark.parametrize(
    ("justfile", "runs"),
    [
        ("# types\nlint *args:\n    @mypy src {{args}}\n", ["just lint"]),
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
    assert python.runs({".pre-commit-config.yaml": config, **files}) == [f"{RUFF} {{files}}", "tools/sql.py {files}"]
    assert python.check("sql").scope == ("/db/new/**/*.sql",)
    assert "headers" in python.told and "other repositories" in python.told


@pytest.mark.parametrize("entry", ["bash -c 'cd web && npm run lint'", "yarn --cwd web lint", "make lint"])
def test_a_hook_that_calls_a_script_adds_nothing(node, entry):
    config = {"repos": [{"repo": "local", "hooks": [{"id": "lint", "entry": entry}]}]}
    files = {"web/package.json": {"scripts": {"lint": "eslint ."}}, "Makefile": "lint:\n\tnpm -C web run lint"}
    assert node.runs({".pre-commit-config.yaml": config, "web/a.js": "", **files}) == ["cd web && npm run lint"]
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
    assert runs == ["eslint {files}", "cd src && prettier --check ."]
    assert node.check("eslint").scope == ("*.ts",)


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
