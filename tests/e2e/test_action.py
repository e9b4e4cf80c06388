"""action.yml: actionlint accepts it, and its steps do their work when they are run as a runner would run them."""

import re
import shlex
import sys

import yaml
from harness import SOURCE

ACTION = yaml.safe_load((SOURCE / "action.yml").read_text())
INSTALL, CHECK = ACTION["runs"]["steps"]


def test_actionlint_accepts_the_action_its_steps_and_the_workflows_of_the_manual(project):
    project.write("action.yml", (SOURCE / "action.yml").read_text())
    # It does not look into the steps of an action, so it is given those as a workflow too.
    steps = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": [INSTALL, CHECK]}},
    }
    project.write(".github/workflows/steps.yml", yaml.safe_dump(steps))
    (workflow,) = re.findall(r"```yaml\n(on:.*?)```", (SOURCE / "docs/recipes.md").read_text(), re.DOTALL)
    project.write(".github/workflows/recipe.yml", re.sub(r"OWNER/ontoref-hooks@\S+", "./", workflow))
    actionlint = shlex.quote(str(SOURCE / "build/actionlint/bin/actionlint"))
    assert "Found 0 errors in 2 files" in project.sh(f"{actionlint} -verbose").stderr


def run_step(project, step, inputs, status, **variables):
    assert "${{" not in step["run"]
    given = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
    for name, expression in step["env"].items():
        variables[name] = given[re.fullmatch(r"\$\{\{ inputs\.(\S+) \}\}", expression)[1]]
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return project.sh(shlex.join(command), env=variables, status=status).text


def test_its_steps_fail_a_pull_request_for_what_it_broke_and_keep_all_input_as_text(project):
    project.write("src/lib.py", "BUG of old\n")
    project.sow("job", project.contract("no-bug"))
    project.commit()
    project.sh("git clone -q . ../ci")
    project.root = project.scratch / "ci"
    summary, outputs = project.scratch / "summary", project.scratch / "outputs"
    project.env |= {
        "PATH": "/usr/bin:/bin",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": (SOURCE / "build/wheels").as_uri(),
        "RUNNER_TEMP": str(project.home),
        "GITHUB_ACTION_PATH": str(SOURCE),
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_OUTPUT": str(outputs),
    }
    assert "needs Python 3.11" in run_step(project, INSTALL, {"python": "false"}, 1)
    run_step(project, INSTALL, {"python": sys.executable}, 0)

    assert "Name a ref in the input 'since'" in run_step(project, CHECK, {}, 1)
    hostile = '"; touch ran; $(touch ran)'
    assert "git knows no commit" in run_step(project, CHECK, {"since": hostile}, 1)
    assert not (project.root / "ran").exists()

    project.write("src/app.py", "better\n")
    project.commit()
    run_step(project, CHECK, {"budget": "2m", "working-directory": "src"}, 0, GITHUB_BASE_REF="main")
    assert "1 old failure" in summary.read_text()

    project.write("src/app.py", "BUG ##[error]\n")
    project.commit()
    first, *log, last = run_step(project, CHECK, {}, 1, GITHUB_BASE_REF="main").splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    report = project.read(outputs.read_text().splitlines()[-1].removeprefix("report="))
    assert log == report.splitlines() and summary.read_text().endswith(report)
    assert "1 new failure in `job/no-bug`" in report and "##[" not in report
