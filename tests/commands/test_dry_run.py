"""`dry-run`: which paths it is about, what it forecasts, and which probes it runs."""

import pytest


def actions(plan):
    return {due["contract"]: due["action"] for due in plan["due"]}


def paths(project, *arguments):
    return [path for due in project.json("dry-run", *arguments)["due"] for path in due["paths"]]


def test_the_plan_says_what_is_due_and_why_the_rest_is_not_and_runs_nothing(project):
    lint = project.contract("lint", cost="2s")
    project.gate(lint, project.contract("docs", scope="*.md"), project.contract("full", pay_at="Commit"))
    project.write("src/app.py", "changed\n")

    due = {"sow": "job", "contract": "lint", "run": lint["run"], "dir": ".", "paths": ["src/app.py"], "action": "run"}
    assert project.json("dry-run", cwd=project.root / "src") == {
        "version": 1,
        "at": "Turn",
        "budget_s": 30.0,
        "estimated_s": 2.0,
        "due": [due | {"estimated_s": 2.0, "tests": None}],
        "unseen_at_commit": ["job/full"],
        "not_due": [
            {"sow": "job", "contract": "docs", "why": "scope"},
            {"sow": "job", "contract": "full", "why": "pay-at"},
        ],
    }
    assert project.ran() == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--at Turn", "staged untracked"),
        ("--at Commit", "staged"),
        ("--at Receipt", "app.py committed lib.py staged untracked"),
        ("--at Commit --all", "app.py committed lib.py staged untracked"),
        ("--at Receipt src/lib.py", "lib.py"),
        ("--at Commit --since main", "committed staged untracked"),
    ],
)
def test_which_paths_each_moment_means(project, arguments, expected):
    project.sow("job", *(project.contract(at, pay_at=at) for at in ("Turn", "Commit", "Receipt")))
    project.commit()
    project.sh("git branch work && echo > src/on-main && git add -A && git commit -qm main && git checkout -q work")
    project.sh("cd src && touch committed staged untracked && git add committed && git commit -qm work")
    project.sh("git add src/staged")
    assert paths(project, *arguments.split()) == [f"src/{name}" for name in expected.split()]


def test_a_staged_submodule_stands_for_its_files(project):
    project.sow("job", project.contract("c", pay_at="Commit"), scope="vendor/**")
    project.sh("git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ../library vendor")
    assert "vendor/src/app.py" in paths(project, "--at", "Commit")


@pytest.mark.parametrize(
    ("argument", "error"), [("--since=nowhere", "knows no commit"), ("..", "is outside the repository")]
)
def test_paths_that_cannot_be_told_are_an_error(project, argument, error):
    project.sow("job")
    assert error in project.run("dry-run", argument, status=1).stderr


def test_what_the_queue_cannot_fit_in_the_budget_is_deferred(project):
    costs = {"a": 16, "b": 17, "c": 18, "costly": 31}
    project.gate(*(project.contract(id, cost=cost) for id, cost in costs.items()), jobs=2)
    plan = project.json("dry-run", "--all")
    assert (actions(plan), plan["estimated_s"]) == ({"a": "run", "b": "run", "c": "defer", "costly": "defer"}, 17)


def test_a_shared_lock_adds_costs_up_and_the_same_command_counts_once(project):
    runs = {"a": "one", "b": "other", "twin": "other"}
    project.gate(*({"id": id, "run": run, "cost": 10, "lock": "cargo"} for id, run in runs.items()), jobs=4)
    assert project.json("dry-run", "--at", "Receipt")["estimated_s"] == 20


def test_a_probe_is_true_false_or_unknown(project):
    probes = {
        "yes": "echo noise >&2",
        "no": "echo noise; exit 1",
        "broken": "echo no cluster >&2; exit 1",
        "odd": "exit 2",
    }
    for id, probe in probes.items():
        project.sow(id, project.contract(id), validity={"probe": probe, "on_unknown": "Skip"})
    project.trust()
    assert project.states() == {"yes": "in-force", "no": "not-in-force", "broken": "unknown", "odd": "unknown"}
    assert 'exited with 1 and said "no cluster"' in project.run("dry-run", "--all").stderr


def test_only_trusted_probes_of_the_orders_concerned_are_run(project):
    def probed(id, scope):
        project.sow(id, scope=scope, validity={"probe": project.contract(id, "true")["run"], "on_unknown": "Stop"})

    probed("near", "src/**")
    probed("far", "docs/**")
    project.trust()
    probed("new", "src/**")

    assert "[untrusted] The probe of new" in project.run("dry-run", "src/app.py").stderr
    assert project.ran() == ["near"]
    assert project.states()["new"] == "unknown"
    assert "new" not in project.ran()


def test_a_file_that_is_loaded_and_holds_no_test_is_not_listed_as_reached(project):
    case = "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self): pass\n"
    project.write(".gitignore", "__pycache__\n")
    project.write("src/__init__.py", "")
    project.write("src/test_settings.py", "DEBUG = False\n")
    project.write("src/test_cart.py", case)
    project.gate(project.contract("tests", "python -m unittest", select="unittest"))
    project.run("pay", "--at", "Turn", "--all")
    project.write("src/page.html", "changed\n")
    assert project.json("dry-run")["due"][0]["tests"] == ["src/test_cart.py"]
    assert project.json("status")["uncommitted"]["reach"][0]["count"] == 1
    project.write("src/test_settings.py", case)
    assert any("test_settings.py" in test for test in project.json("dry-run")["due"][0]["tests"])
