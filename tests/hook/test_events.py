"""Whatever `handle` is sent, and wherever it is started, it prints one JSON object and exits 0."""

import json
import os
import shutil
import subprocess

import pytest
from faults import STATE, ledger, tampered, with_clock_off_by
from harness import HOOK, Project, Session

from ontoref_hooks import hosts
from ontoref_hooks.hook import event_input

DAY = 24 * 3600


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gated"))
    project.gate()
    return project


def answer_to(agent, data):
    return agent.finish(agent.start(data))


UNREADABLE = {
    "nothing": (b"", "is not JSON"),
    "cut short": (b'{"hook_event_name": "Stop", "cwd": {}', "is not JSON"),
    "bytes": (b"\xff\xfe\x00{", "is not JSON"),
    "deep": (b'{"a":' + b"[" * 200_000 + b"]" * 200_000 + b"}", "nested deeper"),
    "huge": (b'{"a":"' + b"x" * event_input.LARGEST + b'"}', "limit of 64 MiB"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_unreadable_event_in_a_gated_repository_is_let_through_and_told(gated, case):
    data, cause = UNREADABLE[case]
    answer = answer_to(Session(gated), data)
    assert list(answer.json) == ["systemMessage"]
    assert answer.to_user.startswith("[internal-error]") and cause in answer.to_user


def test_an_unreadable_event_elsewhere_is_none_of_our_business(agent):
    assert answer_to(agent, b"{oops").silent


def test_an_oversized_event_is_taken_to_its_end_so_that_the_host_can_finish_writing(gated):
    agent = Session(gated)
    agent.command = tampered(
        "from ontoref_hooks.hook import event_input\nevent_input.LARGEST, event_input._PAUSE = 1 << 20, 2"
    )
    hook = agent.start(b"")
    hook.stdin.write(b" " * (4 << 20))
    assert "limit of 1 MiB" in agent.finish(hook).to_user


@pytest.mark.parametrize(
    "changes",
    [
        {"hook_event_name": "SomethingNew"},
        {"hook_event_name": ["Stop"]},
        {"session_id": 7},
        {"cwd": None},
        {"cwd": "/tmp/\0"},
        {"hook_event_name": "PreToolUse", "tool_name": {"a": 1}},
        {"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": "text"},
        {"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": "a\0b"}},
        {"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": "a\ud800"}},
        {"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": "/a" * 200_000}},
        {"background_tasks": [None, 3, {"type": []}], "last_assistant_message": {"text": "x"}},
    ],
    ids=lambda changes: ascii(changes)[-50:],
)
def test_an_event_in_a_shape_that_is_not_understood_gets_an_empty_reply(gated, changes):
    agent = Session(gated, ascii(changes)[-50:])
    assert answer_to(agent, json.dumps(json.loads(agent.event("Stop")) | changes).encode()).silent


@pytest.mark.parametrize("host", hosts.NAMES)
@pytest.mark.parametrize("payload", [None, [], "Stop", {}, {"hookName": "stop", "workspace_roots": ["/"]}], ids=repr)
def test_no_host_makes_anything_of_another_products_payload(host, payload):
    assert hosts.named(host).parse(payload) is None


def test_a_wrong_flag_is_told_and_is_no_exit_2(gated):
    agent = Session(gated)
    agent.command += ["--host", "unheard-of"]
    assert "--host claude|codex|gemini" in answer_to(agent, b"").to_user


def test_a_write_of_20_mb_is_judged_like_any_other(project, agent):
    project.gate()
    agent.before("Write", file_path="src/app.py", content='{"é": {}}\n' * 1_200_000)
    project.write("src/app.py", "BUG\n")
    assert agent.stop().blocked


@pytest.mark.parametrize("after", [b"", b"\n", b"\0", b'\n{"next":'], ids=repr)
def test_a_host_that_never_closes_stdin_is_answered(gated, after):
    agent = Session(gated, "ontoref-hook doctor")
    agent.command = tampered("from ontoref_hooks.hook import event_input\nevent_input.PATIENCE = 600")
    hook = agent.start(agent.event("Stop") + after)
    hook.wait(60)
    assert agent.finish(hook).to_user.startswith("ontoref-hooks ")


def test_an_event_that_arrives_in_pieces_is_read_whole(gated):
    agent = Session(gated, "ontoref-hook doctor")
    event = agent.event("Stop", inner={}, more=1)
    cut = event.index(b"}") + 1
    pieces = 'printf %s "$1"; sleep 0.5; printf %s "$2"'
    agent.command = ["/bin/sh", "-c", f'({pieces}) | "$0" handle', HOOK, event[:cut], event[cut:]]
    assert answer_to(agent, b"").to_user.startswith("ontoref-hooks ")


def test_a_host_that_falls_silent_in_mid_event_is_given_up_on(gated):
    agent = Session(gated)
    agent.command = tampered("from ontoref_hooks.hook import event_input\nevent_input.PATIENCE = 0.2")
    hook = agent.start(b'{"cwd":')
    hook.wait(60)
    assert "is not JSON" in agent.finish(hook).to_user


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", ">&- 2>&-"])
def test_a_closed_standard_stream_harms_nothing(project, agent, closed):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    project.sh(f"'{HOOK}' handle {closed}", stdin=agent.event("Stop").decode())
    answer = agent.stop()
    assert "[regression]" in answer.reason + answer.to_user
    assert (project.root / STATE / "locks").read_bytes() == b""


def test_a_host_that_has_stopped_listening_still_gets_exit_0(gated):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([HOOK, "handle"], input=b"{}", stdout=writing, stderr=subprocess.PIPE, env=gated.env)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_turn_is_settled_from_a_folder_that_has_been_deleted(project, agent):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    agent.cwd = project.root / "build"
    agent.command = ["/bin/sh", "-c", 'rmdir "$PWD" && exec "$0" handle', HOOK]
    agent.cwd.mkdir()
    assert answer_to(agent, b"{oops").silent
    agent.cwd.mkdir()
    assert agent.stop().blocked


def test_a_worktree_that_is_deleted_in_mid_turn_is_forgotten(project, agent):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    shutil.rmtree(project.root)
    agent.cwd = project.scratch
    assert agent.stop().silent
    assert list(project.home.glob(".local/state/ontoref-hooks/*/*")) == []


@pytest.mark.parametrize("home", ["{file}/home", "relative"])
def test_with_no_home_to_write_in_the_gate_works_says_so_once_and_leaves_the_tree_alone(project, agent, home):
    project.gate()
    agent.env |= {"HOME": home.format(file=project.home / ".gitconfig"), "XDG_STATE_HOME": "state"}
    assert agent.turn("src/app.py", "changed\n").silent
    assert agent.turn("src/app.py", "BUG\n").blocked
    assert agent.told.count("[internal-error]") == agent.told.count("XDG_STATE_HOME") == 1
    assert project.sh("git status --porcelain").stdout == " M src/app.py\n"


def test_a_missing_git_is_told_once_and_recorded(project, agent):
    project.gate()
    agent.env["PATH"] = str(project.scratch)
    agent.edit("src/app.py", "changed\n")
    agent.edit("src/app.py", "BUG\n")
    assert not agent.stop().blocked
    assert agent.told.count("git cannot be started") == 1
    assert "internal-error" in {entry["code"] for entry in ledger(project, "notice")}


def test_a_git_that_goes_missing_in_mid_turn_leaves_the_work_due(project, agent):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    path, agent.env["PATH"] = agent.env["PATH"], str(project.scratch)
    assert "git cannot be started" in agent.stop().to_user
    agent.env["PATH"] = path
    assert "job/no-bug" in agent.turn("notes.md", "changed\n").to_user


def test_a_bug_of_ours_lets_the_agent_go_and_leaves_a_log_and_the_turn(project, agent):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    agent.env |= {"API_KEY": "sk-0123456789", "HARMLESS": "not-for-logs"}
    agent.command = tampered(
        "import os\nfrom ontoref_hooks.hook import session\nsession.stop = lambda *_, **__: {}[os.environ['API_KEY']]"
    )
    for _ in range(2):
        hook = agent.start(agent.event("Stop"))
        reply = json.loads(hook.communicate()[0])
        assert hook.returncode == 0 and list(reply) == ["systemMessage"]
    told, _, path = reply["systemMessage"].partition(". Details: ")
    assert told == "[internal-error] ontoref-hooks failed, and let the event through: KeyError: '***'"
    log = project.read(path)
    assert "Traceback" in log and "sk-0123456789" not in log and "not-for-logs" not in log
    agent.command = [HOOK, "handle"]
    assert agent.stop().blocked


@pytest.mark.parametrize("jump", [-400 * DAY, 400 * DAY])
def test_a_clock_that_jumps_before_stop_changes_no_result(project, agent, jump):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    agent.command = with_clock_off_by(jump)
    assert agent.stop().blocked
    agent.edit("src/app.py", "fine again\n")
    assert agent.stop().silent


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_clock_that_jumps_during_a_command_hides_no_break(project, agent, jump):
    project.gate()
    agent.before("Bash", command="echo BUG > src/app.py")
    project.write("src/app.py", "BUG\n")
    agent.command = with_clock_off_by(jump)
    agent.after()
    assert agent.stop().blocked


@pytest.mark.parametrize("events", [["UserPromptSubmit"], ["SessionEnd", "SessionStart"]], ids=", then ".join)
def test_a_turn_that_seems_days_old_becomes_pending_work_and_is_told_where_the_user_can_see_it(project, agent, events):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    agent.command = with_clock_off_by(3 * DAY)
    assert "[unchecked]" in [agent.send(event) for event in events][-1].to_user
    assert "[regression] job/no-bug" in agent.turn("notes.md", "changed\n").to_user


def test_an_event_that_concerns_no_terms_writes_nothing(project, agent):
    before = sorted(project.scratch.rglob("*"))
    agent.send("SessionStart", source="startup")
    agent.turn("src/app.py", "BUG\n")
    agent.send("SessionEnd")
    assert not (agent.told + agent.heard).strip()
    assert sorted(project.scratch.rglob("*")) == before


def test_the_hook_writes_nothing_of_gits_nor_of_the_tree_and_needs_no_index_lock(project, agent):
    def everything():
        files = (file for file in project.root.rglob("*") if file.is_file() and STATE not in str(file))
        return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files if file.name != "app.py"}

    project.gate()
    project.sh("echo a > notes.md; git stash -q; echo b > notes.md; git add notes.md; echo c > notes.md; echo d > new")
    project.sh("touch -d yesterday src/lib.py; touch .git/index.lock")  # `git status` would like to refresh the index
    before = everything()
    agent.send("SessionStart", source="startup")
    assert agent.turn("src/app.py", "BUG\n").blocked
    agent.shell("echo fine > src/app.py")
    assert agent.stop().silent
    (project.root / ".git/index.lock").rename(project.scratch / "lock")
    assert agent.turn("src/app.py", "changed\n").silent
    (project.scratch / "lock").rename(project.root / ".git/index.lock")
    assert everything() == before
