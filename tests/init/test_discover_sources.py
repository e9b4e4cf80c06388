"""CI files, tox and the further languages, and one contract for one check among them all."""

import pytest
from sample_projects import PYTEST, RUFF, scripts

WORKFLOW = """
on: push
jobs:
  lint:
    steps:
      - uses: actions/checkout@v4
      - run: |
          pip install -e .
          mypy --version
          uv run ruff check --output-format=github src
          mypy --python-version ${{ matrix.python }} src
      - {run: flake8, working-directory: src, env: {A: 1, TOKEN: "${{ secrets.TOKEN }}"}}
      - {run: black ., shell: pwsh}
      - {name: Check the schema, run: suite schema}
      - {name: Test, run: pytest -m live}
      - {name: Publish, run: suite upload}
  benchmarks:
    steps: [{run: isort .}]
"""


def test_github_actions(python):
    python.install("suite")
    assert python.runs({".github/workflows/ci.yml": WORKFLOW}) == [f"{RUFF} src", "cd src && A=1 flake8"]
    assert python.offered == ["bash -c 'suite schema'", f"{PYTEST} -m live"]


def test_gitlab_ci(python):
    config = "stages: [a]\nlint:\n  before_script: !reference [.setup, script]\n  script: [cd src, [mypy app]]\n"
    assert python.runs({".gitlab-ci.yml": config}) == ["cd src && mypy app"] and not python.told


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": "[testenv]\ncommands = pytest {posargs}\n[testenv:types]\ncommands =\n  py3: - mypy {posargs:src}"},
        {"tox.toml": "env_run_base.commands = [['pytest', '{posargs}']]\nenv.types.commands = [['mypy', 'src']]"},
    ],
)
def test_tox(python, files):
    assert python.runs(files) == ["mypy src"] and python.offered == [PYTEST]
    assert python.runs({"pytest.ini": ""}) == ["mypy src", PYTEST] and not python.offered


@pytest.mark.parametrize(
    ("programs", "files", "runs"),
    [
        ("bundle", "Gemfile .rubocop.yml .rspec a.rb", ["bundle exec rubocop", "bundle exec rspec"]),
        (
            "phpunit phpstan",
            "phpunit.xml phpstan.neon a.php",
            ["phpstan analyse --no-progress --error-format=raw", "phpunit"],
        ),
        ("gradle", "build.gradle.kts app/build.gradle.kts app/A.kt", ["gradle test --offline --continue"]),
        ("mvn", "pom.xml a/pom.xml a/A.java", ["mvn test --offline --batch-mode --fail-at-end"]),
        ("dotnet", "a.sln a/A.cs", ["dotnet format --verify-no-changes --no-restore", "dotnet test --no-restore"]),
    ],
)
def test_a_languages_usual_checkers(sample, programs, files, runs):
    sample.install(programs)
    assert sample.runs(dict.fromkeys(files.split(), "")) == runs


def test_composer_scripts_are_followed(sample):
    sample.install("phpunit php-cs-fixer", "vendor/bin")
    table = {"test": ["@putenv A=1", "@cs", "@php vendor/bin/phpunit --stop-on-failure"], "cs": "php-cs-fixer fix"}
    runs = sample.runs({"composer.json": {"scripts": table}, "a.php": ""})
    assert runs == ["A=1 php-cs-fixer fix --dry-run --using-cache=no", "A=1 phpunit"]
    assert sample.found.path == ["vendor/bin"]


def test_django(python):
    assert python.runs({"site/manage.py": "import django", "site/shop/tests.py": ""}) == [
        "cd site && python manage.py test"
    ]
    assert python.check("site-django-test").select == "unittest"


DJANGO = {"manage.py": "import django", "shop/tests.py": "", "shop/migrations/__init__.py": ""}
TEST_SETTINGS = "DJANGO_SETTINGS_MODULE=shop.settings.test"


def test_a_check_that_runs_unasked_does_not_get_the_database_of_ci(python):
    env = {"DATABASE_URL": "postgres://db/shop", "STRICT": "1"}
    steps = [{"run": "./manage.py makemigrations --check", "env": env}]
    python.find(DJANGO | {".github/workflows/ci.yml": {"jobs": {"test": {"steps": steps}}}})
    run = python.check("django-migrations").run
    assert "STRICT=1" in run and "postgres" not in run


def django_job(settings, **keys):
    env = {"DJANGO_SETTINGS_MODULE": settings, "SECRET_KEY": "abc", "DATABASE_URL": "postgres://db/shop"}
    steps = [{"run": "flake8"}, {"run": "./manage.py makemigrations --check"}, {"run": "./manage.py test"}]
    return {"env": env, "steps": steps, **keys}


@pytest.mark.parametrize(
    "files",
    [
        {".github/workflows/ci.yml": {"jobs": {"test": django_job("shop.settings.test")}}},
        {
            ".github/workflows/ci.yml": {
                "env": {"DJANGO_SETTINGS_MODULE": "shop.settings.test"},
                "jobs": {"test": django_job("", env={})},
            }
        },
        {
            ".gitlab-ci.yml": {
                "variables": django_job("shop.settings.test")["env"],
                "test": {"script": ["flake8", "./manage.py makemigrations --check", "./manage.py test"]},
            }
        },
    ],
)
def test_django_runs_under_the_test_settings_of_ci_and_gets_no_other_variable(python, files):
    python.find(DJANGO | files)
    assert python.check("django-test").run == f"PYTHONPATH=src {TEST_SETTINGS} python manage.py test"
    assert python.check("django-migrations").run.startswith(f"PYTHONPATH=src {TEST_SETTINGS} python ")
    assert python.check("flake8").run == "flake8" and not python.offered


@pytest.mark.parametrize(
    "jobs",
    [
        {"test": django_job("shop.settings.production")},
        {"test": django_job("shop.settings.${{ matrix.settings }}")},
        {"test": django_job("shop.settings.test", services={"db": {"image": "postgres"}})},
        {"one": django_job("shop.settings.test"), "other": django_job("shop.settings.ci")},
    ],
)
def test_settings_that_may_need_a_server_or_are_in_doubt_are_not_taken_from_ci(python, jobs):
    python.find(DJANGO | {".github/workflows/ci.yml": {"jobs": jobs}})
    assert python.check("django-test").run == "PYTHONPATH=src python manage.py test"


def test_djangos_migrations_are_checked_unless_that_would_leave_a_database_in_the_tree(python):
    settings = "ENGINE = 'django.db.backends.sqlite3'\nNAME = BASE_DIR / 'db.sqlite3'"
    files = {"manage.py": "import django", "shop/migrations/__init__.py": "", "shop/settings.py": settings}
    command = "PYTHONPATH=src python manage.py makemigrations --check --dry-run --noinput"
    assert python.runs(files) == [] and python.offered == [command]
    assert python.runs({".gitignore": "*.pyc\n*.sqlite3\n"}) == [command]


def test_a_database_in_an_ignored_folder_is_no_reason_to_leave_the_migrations_unchecked(python):
    settings = "NAME = os.path.join(BASE_DIR, 'data', 'db.sqlite3')"
    files = {"manage.py": "import django", "shop/migrations/__init__.py": "", "shop/settings.py": settings}
    (command,) = python.runs(files | {".gitignore": "*.pyc\n/data/\n"})
    assert "makemigrations" in command


RUNTESTS = {"tests/runtests.py": "import django\nHERE = __file__", "tests/shop/tests.py": "import unittest"}


def workflow(command):
    return {".github/workflows/ci.yml": {"jobs": {"test": {"steps": [{"run": command}]}}}}


@pytest.mark.parametrize(
    "files",
    [
        {"tox.ini": "[testenv]\nchangedir = tests\ncommands = {envpython} runtests.py {posargs}"},
        workflow("python -Wall tests/runtests.py -v2"),
        {},
    ],
)
def test_a_test_script_replaces_the_guess_from_the_layout(python, files):
    assert python.runs(RUNTESTS | files) == ["PYTHONPATH=src:. python tests/runtests.py"] and not python.offered
    assert python.check("runtests").select == "unittest" and python.due("src/app/new.py") == {"runtests"}


@pytest.mark.parametrize("command", ["python tests/runtests.py --settings=live", "LIVE=1 python tests/runtests.py"])
def test_a_test_script_with_settings_of_its_own_does_not_run_unasked(python, command):
    assert not any("live" in run.lower() for run in python.runs(RUNTESTS | workflow(command)))


def test_a_test_script_with_an_unknown_runner_runs_whole(python):
    files = {"bin/test": "#!/usr/bin/env python\n"} | workflow("bin/test --force-colors --split=${{ matrix.part }}/2")
    assert python.runs(files) == ["PYTHONPATH=src:. python bin/test"] and not python.check("test-script").select


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "SHELL := /bin/bash\nlint:\n\tmypy src/{a,b}.py\n"},
        {"Makefile": "SHELL = /usr/bin/env bash\nlint:\n\t[[ -d src ]] || mypy x; mypy src/{a,b}.py\n"},
        {"justfile": 'set shell := ["bash", "-c"]\nlint:\n  mypy src/{a,b}.py\n'},
        {"justfile": "lint:\n  #!/usr/bin/env bash\n  mypy src/{a,b}.py\n"},
        scripts(lint="bash -c 'mypy src/{a,b}.py'"),
    ],
)
def test_a_recipe_for_bash_runs_in_bash(python, files):
    python.find(files)
    assert python.run("mypy").stdout == ".venv/bin: mypy src/a.py src/b.py\n"


@pytest.mark.parametrize(
    "elsewhere",
    [
        {"Makefile": "lint:\n\tmypy api/app\n"},
        {
            "Makefile": "lint:\n\tcd api && mypy app\n",
            ".github/workflows/a.yml": "jobs: {a: {steps: [run: make lint]}}",
        },
        {"lefthook.yml": "pre-commit: {jobs: [{run: mypy api}]}"},
        {"api/tox.ini": "[testenv:types]\ncommands = mypy --strict .", "api/justfile": "lint:\n  mypy app"},
    ],
)
def test_one_check_gets_one_contract(python, elsewhere):
    assert len(python.runs({"api/pyproject.toml": "[tool.mypy]", "api/app/__init__.py": "", **elsewhere})) == 1
    assert not python.offered


def test_one_tool_with_two_targets_gets_two(node):
    files = scripts(typecheck="tsc && tsc -p tsconfig.node.json") | {"tsconfig.json": "{}", "tsconfig.node.json": "{}"}
    assert node.runs(files) == ["tsc --noEmit", "tsc --noEmit -p tsconfig.node.json"]


def test_benchmarks_and_examples_get_none(python):
    files = {"benchmarks/pyproject.toml": "[tool.mypy]", "benchmarks/test_speed.py": "", "examples/a.py": ""}
    assert python.runs({"Makefile": "lint:\n\tmypy examples\ntest:\n\tpytest benchmarks\n", **files}) == []


@pytest.mark.parametrize(
    ("line", "lifted"),
    [
        ("biome lint --max-diagnostics=50 src", "biome lint --max-diagnostics=none src"),
        (
            "golangci-lint run --max-same-issues 3",
            "--max-issues-per-linter=0 --max-same-issues=0 --allow-parallel-runners",
        ),
    ],
)
def test_a_cap_on_findings_is_lifted(node, line, lifted):
    node.install("golangci-lint")
    assert node.runs(scripts(lint=line) | {"a.go": ""})[0].endswith(lifted)


@pytest.mark.parametrize(
    ("line", "select", "narrowed"),
    [
        ("vitest", "vitest", ""),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", "jest", ""),
        ("react-scripts test", "", ""),
        (
            "mocha --require test/hooks.cjs --recursive test",
            "name",
            "CI=true mocha --require test/hooks.cjs --recursive {tests}",
        ),
        ("mocha test/unit", "", ""),
    ],
)
def test_a_suite_is_selected_from_where_it_can_be(node, line, select, narrowed):
    (check,) = node.find(scripts(test=line) | {"test/unit/a.js": "", "test/b.js": "", "test/hooks.cjs": ""}).checks
    assert (check.select, check.narrowed_run) == (select, narrowed)


def test_the_quick_part_of_a_suite_is_kept_only_if_the_whole_cannot_be_selected_from(node):
    assert len(node.runs(scripts(test="jest", test_unit="jest src"))) == 1
    assert len(node.runs({"node_modules/jest/package.json": {"version": "27.5.1"}})) == 2
