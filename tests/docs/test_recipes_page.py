"""The commands of docs/recipes.md do what the page says."""

import re

from harness import SOURCE

PAGE = (SOURCE / "docs/recipes.md").read_text()


def test_the_walk_from_draft_to_archive_prints_what_its_comments_say(project):
    project.sh("mkdir ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519")
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL):
        printed = project.sh(f"set -e\n{block}").text
        for promised in re.findall(r"  # (.*)", block):
            assert promised in printed
    assert project.states() == {"checkout": "closed"}
    assert (project.root / ".ontoref/sows/archive/checkout.toml.sig").exists()


def test_the_ci_job_fails_a_branch_for_what_it_broke(project):
    project.sow("job", project.contract("turn", "true"), project.contract("commit", pay_at="Commit"))
    project.commit()
    project.sh("git clone -q . ../ci && cd ../ci && echo BUG > src/app.py && git commit -qam broken")
    steps = re.findall(r"- run: (ontoref-hook .*)", PAGE)
    job = {"cwd": project.scratch / "ci", "env": {"GITHUB_BASE_REF": "main"}, "status": None}
    assert [project.sh(step, **job).returncode for step in steps] == [0, 1]
    assert sorted(project.ran()) == ["commit", "turn"]
