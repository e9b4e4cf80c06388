""".pre-commit-hooks.yaml, under the real pre-commit and prek. They build the package from local wheels, offline."""

import json
import os
import shlex
import shutil
import sys

import pytest
from harness import SOURCE

PEERS, WHEELS = SOURCE / "build/peers/bin", str(SOURCE / "build/wheels")
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": (SOURCE / "build/wheels").as_uri(),
    "UV_OFFLINE": "1",
    "UV_FIND_LINKS": WHEELS,
    "UV_PYTHON_DOWNLOADS": "never",
    "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
}
NO_NETWORK = "unshare -n" if os.geteuid() == 0 else "unshare -rn"


def published(project):
    """This checkout as it is now, in a repository that a manager can clone."""
    repository = project.scratch / "ontoref-hooks"
    shutil.copytree(SOURCE / "ontoref_hooks", repository / "ontoref_hooks", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(SOURCE / name, repository)
    project.sh("git init -q && git add -A && git commit -qm all", cwd=repository)
    return {"repo": str(repository), "rev": project.sh("git rev-parse HEAD", cwd=repository).stdout.strip()}


@pytest.mark.parametrize("manager", ["pre-commit", "prek"])
def test_a_manager_installs_the_hook_and_it_runs_checks_with_the_projects_own_python(project, manager):
    own = project.scratch / "own"
    project.sh(shlex.join([sys.executable, "-m", "venv", "--without-pip", str(own)]))
    project.env |= OFFLINE | {"PATH": f"{own}/bin:{PEERS}:/usr/bin:/bin"}
    whose = "python -c 'import sys; print(sys.prefix)' > ../python; ! grep -rn BUG src"
    project.sow("job", project.contract("no-bug", whose, pay_at="Commit"))
    configuration = {"repos": [published(project) | {"hooks": [{"id": "ontoref-hook"}]}]}
    project.write(".pre-commit-config.yaml", json.dumps(configuration, indent=2))
    project.commit()
    project.sh(f"{NO_NETWORK} {manager} install")

    def commit(change, status):
        return project.sh(f"{change} && {NO_NETWORK} git commit -qam change", status=status).text

    assert "src/app.py:1:BUG" in commit("echo BUG > src/app.py", status=1)
    assert project.read("../python") == f"{own}\n"
    assert "1 passed" in commit("echo better > src/app.py", status=0)
    assert "1 passed" in commit("git rm -q src/lib.py", status=0)
    configuration["repos"][0]["hooks"][0]["args"] = ["--all"]
    assert "1 passed" in commit(f"echo {shlex.quote(json.dumps(configuration))} > .pre-commit-config.yaml", status=0)
    assert "Already installed" in project.run("install", "--host", "git").stdout
