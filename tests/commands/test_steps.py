"""Modes, what the terms may ask on a mismatch, and the record of steps."""

import json
import shutil
import subprocess

import pytest
from harness import HOOK, SOURCE, toml

RECORD = ".ontoref/runs/steps.jsonl"
STEPS = [{"id": "approve", "actor": "Human"}, {"id": "build", "actor": "Agent"}, {"id": "discuss", "actor": "Both"}]
APPROVE = "ontoref step report release approve"


@pytest.fixture
def release(project):
    project.write(".ontoref/modes/release.toml", toml({"steps": STEPS}))
    project.trust()


def report(project, step="approve", *options, **settings):
    return project.run("step", "report", "release", step, "--status", "pass", *options, **settings)


def listed(project, *keys):
    return [tuple(entry[key] for key in keys) for entry in project.json("step", "list")["steps"]]


@pytest.mark.parametrize(
    ("setting", "mode", "permission"),
    [(None, None, None), ("Ask", None, "ask"), ("Deny", None, "deny"), (None, "Deny", "deny"), ("Deny", "Warn", None)],
)
def test_a_modes_policy_comes_before_the_settings(project, agent, setting, mode, permission):
    project.settings(on_mismatch=setting)
    project.write(".ontoref/modes/release.toml", toml({"steps": STEPS, "on_mismatch": mode}))
    project.trust()
    answer = agent.before("Bash", command=APPROVE)
    assert answer.permission == permission
    assert "[actor-mismatch]" in answer.to_user and "[actor-mismatch]" in (answer.reason or answer.to_agent)


def test_a_refusal_is_repeated_and_spares_the_agents_own_steps(project, agent, release):
    project.settings(on_mismatch="Deny")
    assert [agent.before("Bash", command=APPROVE).permission for _ in range(2)] == ["deny", "deny"]
    assert agent.before("Bash", command="ontoref step report release build").silent


def test_the_strictest_policy_in_a_command_line_holds(project, agent, release):
    project.write(".ontoref/modes/ship.toml", toml({"steps": STEPS, "on_mismatch": "Deny"}))
    assert agent.before("Bash", command=f"{APPROVE}; ontoref step report ship approve").permission == "deny"


def test_the_hook_takes_no_claim_to_be_a_person(agent, release):
    agent.env["ONTOREF_ACTOR"] = "developer"
    assert "[actor-mismatch]" in agent.before("Bash", command=APPROVE).to_agent


@pytest.mark.parametrize("folder", [".ontoref/modes", ".ontoref/reflection/modes", "reflection/modes"])
def test_a_nickel_mode_is_read_with_its_imports_and_foreign_keys(project, agent, folder):
    pytest.importorskip("nickel", reason="py-nickel has no wheel for this Python")
    project.write(".ontoref/lib/step.ncl", "{ actor | [| 'Human, 'Agent, 'Both |] | default = 'Both, .. }")
    up = "../" * (folder.count("/") + 1)
    project.write(
        f"{folder}/signal.ncl",
        f"""let Step = import "{up}.ontoref/lib/step.ncl" in
        {{ id = "assess", trigger = "manual", steps | Array Step = [
            {{ id = "read", cmd = "gh issue view" }},
            {{ id = "close", actor = 'Human, cmd = "gh issue close {{id}}", on_error.strategy = 'Stop }} ] }}""",
    )
    project.run("sow", "check")  # a command gives Nickel more time than a hook does, and the result is kept
    project.trust()
    assert agent.before("Bash", command="gh issue view 7").silent
    assert "The step assess/close" in agent.before("Bash", command="gh issue close 7").to_agent


def test_a_broken_mode_is_named_and_the_others_still_warn(project, agent, release):
    project.write(".ontoref/modes/ship.toml", toml({"steps": [{"id": "go", "actor": "Humane"}]}))
    told = agent.before("Bash", command=APPROVE).to_user
    assert "[invalid] .ontoref/modes/ship.toml" in told and "[actor-mismatch]" in told


@pytest.mark.parametrize(
    ("step", "env", "recorded"),
    [
        ("approve", {}, ("Human", None, "human", False, "none")),
        ("approve", {"ONTOREF_ACTOR": "developer"}, ("Human", "developer", "developer", False, "claim")),
        ("approve", {"ONTOREF_ACTOR": "Agent"}, ("Human", "Agent", "agent", True, "claim")),
        ("approve", {"CLAUDECODE": "1"}, ("Human", None, "agent", True, "host")),
        ("approve", {"GEMINI_CLI": "1", "ONTOREF_ACTOR": "human"}, ("Human", "human", "agent", True, "host")),
        ("build", {"CLAUDECODE": "1"}, ("Agent", None, "agent", False, "host")),
        ("discuss", {"CLAUDECODE": "1"}, ("Both", None, "agent", False, "host")),
        ("build", {}, ("Agent", None, "human", False, "none")),
    ],
)
def test_the_record_says_who_reported_and_how_that_is_known(project, release, step, env, recorded):
    done = report(project, step, env=env, cwd=project.root / "src")
    assert listed(project, "declared_actor", "claimed_actor", "actor", "actor_usurped", "evidence") == [recorded]
    assert ("[actor-mismatch]" in done.text) == recorded[3]


@pytest.mark.parametrize(
    ("mode", "step", "says"), [("relase", "approve", "did you mean `release`"), ("release", "x", "approve, build")]
)
def test_an_unknown_step_is_refused_and_not_recorded(project, release, mode, step, says):
    assert says in project.run("step", "report", mode, step, "--status", "pass", status=1).stderr
    assert listed(project) == []


def test_reports_from_many_processes_at_once_are_all_kept(project, release):
    project.write(RECORD, '{"mode": "release", "st')
    command = [HOOK, "step", "report", "release", "build", "--status", "pass"]
    claims = [f"{number:02}" + "x" * 20_000 for number in range(16)]  # each line is longer than a write buffer
    reporters = [subprocess.Popen(command, cwd=project.root, env=project.env | {"ONTOREF_ACTOR": c}) for c in claims]
    assert [reporter.wait() for reporter in reporters] == [0] * 16
    assert sorted(listed(project, "claimed_actor")) == [(claim,) for claim in claims]
    assert len(project.read(RECORD).splitlines()) == 17


def test_a_line_that_is_no_report_is_named_and_hides_no_other(project, release):
    report(project)
    good = project.read(RECORD).encode()
    bad = [b"null", b"[]", b'{"mode": "m"}', b'{"mode": "m", "step": NaN}', b"[" * 100_000, b"<<<<<<< HEAD", b"\0\0"]
    newer, torn = b'{"format": 2, "mode": "m", "step": "s"}', b'{"mode": "caf\xc3'
    before = b"\n".join([*bad, newer, good, torn])
    project.write(RECORD, before)
    report(project, "build")
    assert listed(project, "step") == [("approve",), ("build",)]
    complaints = project.run("step", "list").stderr.splitlines()
    assert len(complaints) == len(bad) + 2 and "upgrade" in complaints[-2].lower() and "line 11" in complaints[-1]
    assert (project.root / RECORD).read_bytes().startswith(before)


def test_a_signed_report_is_verified(project, release):
    report(project, "approve", "--key", project.key("lead"))
    assert listed(project, "evidence", "verified", "signer") == [("signature", True, "lead")]
    assert "signed by lead" in project.run("step", "list").stdout


def test_a_signature_does_not_hide_that_an_agent_used_the_key(project, release):
    report(project, "approve", "--key", project.key("lead"), env={"CLAUDECODE": "1"})
    assert listed(project, "actor", "actor_usurped", "evidence") == [("agent", True, "signature")]


@pytest.mark.parametrize(
    "change", [{"status": "fail"}, {"step": "build"}, {"extra": 1}, {"signature": "made up"}, {"signature": None}]
)
def test_a_report_that_was_changed_is_no_evidence(project, release, change):
    report(project, "approve", "--key", project.key("lead"))
    project.write(RECORD, json.dumps(json.loads(project.read(RECORD)) | change))
    assert listed(project, "evidence", "verified", "signer") == [("none", False, None)]
    assert "its signature does not match" in project.run("step", "list").stdout


def test_a_strangers_signature_is_no_evidence_and_the_stranger_is_told(project, release):
    project.key("lead")
    done = report(project, "approve", "--key", project.key("stranger", allowed=False))
    assert "allowed_signers does not list the key" in done.stderr
    assert listed(project, "evidence", "verified") == [("none", False)]


def test_a_key_that_cannot_sign_records_nothing(project, release):
    assert "could not sign" in report(project, "approve", "--key", "notes.md", status=1).stderr
    assert listed(project) == []


def test_a_record_in_format_1_is_still_read_and_verified(project):
    kept = SOURCE / "tests/fixtures/formats/steps-1"
    shutil.copytree(kept, project.root / ".ontoref")
    assert listed(project, "step", "status", "actor", "actor_usurped", "evidence", "signer") == [
        ("build", "pass", "agent", False, "host", None),
        ("approve", "skip", "agent", True, "claim", None),
        ("discuss", "fail", "human", False, "none", None),
        ("approve", "pass", "human", False, "signature", "lead"),
    ]
