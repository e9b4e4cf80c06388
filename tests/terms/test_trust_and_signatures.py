"""What the hook may run: approval by `trust`, and signatures by the real ssh-keygen."""

import shutil

import pytest


def actions(project, **options):
    return {due["contract"]: due["action"] for due in project.json("dry-run", "--all", **options)["due"]}


def sign(project, key, *ids, namespace="ontoref"):
    project.sh(f"ssh-keygen -Y sign -n {namespace} -f {key} " + " ".join(f".ontoref/sows/{id}.toml" for id in ids))


def test_trust_shows_all_that_the_hook_would_run_and_needs_consent(project):
    project.settings(planner=["./plan"], path="tools")
    project.sow("job", {"id": "c", "run": "lint\x1b[2K --all"}, validity={"probe": "./probe", "on_unknown": "Skip"})
    project.sow("old", {"id": "c", "run": "retired"}, at=".ontoref/sows/archive")

    done = project.run("trust", status=1)

    assert all(text in done.stdout for text in ("./plan", "tools", "./probe", r"lint\x1b[2K --all"))
    assert "retired" not in done.stdout and "--yes" in done.stderr
    assert "4 new commands" in project.run("trust", "--yes").stdout
    assert project.run("trust").stdout == "Trusted, with 0 new commands.\n"


def test_approval_is_of_a_commands_text_and_folder(project):
    project.gate({"id": "c", "run": "true", "pay_at": "Commit"})
    project.settings(levels="src")
    turn = {"run": "true", "pay_at": "Turn"}
    project.sow("job", turn | {"id": "renamed"}, turn | {"id": "edited", "run": "true "})
    project.sow("inner", turn | {"id": "moved"}, at="src/.ontoref/sows", scope=None)
    assert actions(project) == {"renamed": "run", "edited": "untrusted", "moved": "untrusted"}


def test_a_worktree_shares_trust_and_a_clone_does_not(project):
    project.gate()
    project.sh("git worktree add -q ../linked && git clone -q . ../clone")
    assert actions(project, cwd=project.scratch / "linked") == {"no-bug": "run"}
    assert actions(project, cwd=project.scratch / "clone") == {"no-bug": "untrusted"}


def test_an_untrusted_path_is_not_searched(project):
    project.sow("job", validity={"probe": "own-tool", "on_unknown": "Skip"})
    project.trust()
    project.write("tools/own-tool", "#!/bin/sh\n").chmod(0o755)
    project.settings(path="tools")
    assert project.states() == {"job": "unknown"}
    project.trust()
    assert project.states() == {"job": "in-force"}


def test_only_a_good_signature_of_an_allowed_signer_counts_and_each_flaw_is_named(project):
    lead, stranger = project.key("lead"), project.key("stranger", allowed=False)
    flaws = {
        "edited": "does not match its bytes",
        "garbled": "does not match its bytes",
        "for-git": "does not match its bytes",
        "alien": "allowed_signers does not allow",
        "nameless": "must state their `id`",
    }
    for id in ("good", "bare", *flaws):
        project.sow(id)
    project.write(".ontoref/sows/nameless.toml", "validity.in_force = true")
    project.run("sow", "sign", "good", "--key", lead)
    sign(project, lead, "edited", "nameless")
    sign(project, lead, "for-git", namespace="git")
    sign(project, stranger, "alien")
    project.sh("echo >> .ontoref/sows/edited.toml; echo nonsense > .ontoref/sows/garbled.toml.sig")

    assert project.states() == {"good": "in-force"} | dict.fromkeys(["bare", *flaws], "unsigned")
    said = project.run("sow", "check", status=1).stdout.splitlines()
    for line, id in zip(said, sorted(flaws), strict=True):
        assert f"/{id}.toml: " in line and flaws[id] in line


@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("\ufefflead {key}\r\n", "in-force"),
        ('odd ssh-rsa AAAA___A\n\nlead,ops namespaces="git,ontoref" {key}\n', "in-force"),
        ("*@example.invalid {key}", "in-force"),
        ('lead namespaces="git" {key}\n', "unsigned"),
        ("# lead {key}\n", "unsigned"),
    ],
)
def test_allowed_signers_is_read_as_openssh_has_it(project, line, state):
    key = project.key("lead")
    project.write(".ontoref/allowed_signers", line.format(key=key.with_suffix(".pub").read_text().strip()))
    project.sow("job")
    sign(project, key, "job")
    assert project.states() == {"job": state}


def test_a_level_takes_the_roots_signers_unless_it_has_its_own(project):
    key = project.key("lead")
    project.settings(levels=["api", "web"])
    project.write("web/.ontoref/allowed_signers", "")
    for level in ("api", "web"):
        project.sow(level, at=f"{level}/.ontoref/sows")
    project.sh(f"ssh-keygen -Y sign -n ontoref -f {key} */.ontoref/sows/*.toml")
    assert project.states() == {"api": "in-force", "web": "unsigned"}


def test_sign_refuses_terms_that_do_not_state_their_id(project):
    project.write(".ontoref/sows/job.toml", "")
    assert 'Add id = "job"' in project.run("sow", "sign", "job", "--key", project.key("lead"), status=1).stderr


def test_a_signer_known_at_the_last_trust_needs_no_approval_and_a_waiver_waives_none(project):
    lead = project.key("lead")
    project.trust()
    project.sow("known", project.contract("known"), amendments_need_signature=False)
    project.sow("waived", project.contract("waived"), amends="known")
    project.sow("smuggled", project.contract("smuggled"))
    sign(project, lead, "known")
    sign(project, project.key("newcomer"), "smuggled")
    assert actions(project) == {"known": "run", "waived": "untrusted", "smuggled": "untrusted"}


def test_a_receipt_needs_an_allowed_signature_where_terms_do(project):
    lead, stranger = project.key("lead"), project.key("stranger", allowed=False)
    project.sow("job")
    sign(project, lead, "job")
    assert "Pass --key" in project.run("sow", "receipt", "job", status=1).stderr
    assert "does not allow" in project.run("sow", "receipt", "job", "--key", stranger, status=1).stderr
    assert not (project.root / ".ontoref/receipts").exists()
    project.run("sow", "receipt", "job", "--key", lead)
    assert project.states() == {"job": "closed"}
    project.sh("rm .ontoref/receipts/job.json.sig")
    assert project.states() == {"job": "in-force"}


def test_the_hook_starts_no_ssh_keygen_for_bytes_that_were_verified(project, agent):
    key = project.key("lead")
    file = project.sow("job", project.contract("c"))
    sign(project, key, "job")
    project.trust()
    spy = f'#!/bin/sh\necho ssh-keygen >> {project.tally}\nexec {shutil.which("ssh-keygen")} "$@"\n'
    project.write(project.scratch / "spy/ssh-keygen", spy).chmod(0o755)
    agent.env["PATH"] = f"{project.scratch}/spy:{agent.env['PATH']}"

    file.touch()
    agent.turn("src/app.py", "changed\n")
    assert set(project.ran()) == {"c"}

    file.write_text(file.read_text() + "# more\n")
    agent.turn("src/app.py", "changed again\n")
    assert set(project.ran()) == {"ssh-keygen"} and "[invalid]" in agent.told


def test_a_signature_that_could_not_be_verified_is_tried_again(project):
    project.sow("job")
    sign(project, project.key("lead"), "job")
    project.sh(f"mkdir ../bin && ln -s {shutil.which('git')} ../bin/")
    without = {"PATH": str(project.scratch / "bin")}
    assert "ssh-keygen is not on PATH" in project.run("sow", "check", env=without, status=1).stdout
    assert project.states() == {"job": "in-force"}
