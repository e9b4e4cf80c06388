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


def test_the_ci_job_fails_a_branch_only_for_what_it_broke(project):
    project.write("src/lib.py", "BUG of old\n")
    project.sow("job", project.contract("turn", "true"), project.contract("commit", pay_at="Commit"))
    project.commit()
    project.sh("git clone -q . ../ci")
    job = re.search(r"```bash\n(.*?)```", PAGE.partition("## CI")[2], re.DOTALL)[1]
    for content, status in (("better", 0), ("BUG", 1)):
        commit = f"echo {content} > src/app.py && git commit -qam change"
        project.sh(f"set -e\n{commit}\n{job}", cwd=project.scratch / "ci", status=status)
        assert set(project.ran()) == {"commit", "turn"}
