"""The private state: damaged, newer, busy, deleted, and pruned."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from faults import STATE, Switch, once_broken, store_of, tampered
from harness import Session
from msgspec.structs import replace

from ontoref_hooks.base import clock
from ontoref_hooks.repo import worktree
from ontoref_hooks.state import ledger, logs, tables
from ontoref_hooks.state.records.checks import Pending, RecordedResult
from ontoref_hooks.state.records.terms import Trusted
from ontoref_hooks.state.schema import FORMAT
from ontoref_hooks.state.store import StateError, Store

FILE = f"{STATE}/state.db"


def damage(project, case):
    """Move the write-ahead log into the file, since its pages would hide the damage, and then damage the file."""
    with closing(sqlite3.connect(project.root / FILE)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    DAMAGE[case](project.root / FILE)


def sql(script):
    def run(file):
        with closing(sqlite3.connect(file)) as db:
            db.executescript(script)

    return run


def rewritten(change):
    return lambda file: file.write_bytes(change(file.read_bytes()))


DAMAGE = {
    "garbage": rewritten(lambda data: b"garbage" * 999),
    "truncated": rewritten(lambda data: data[:6000]),
    "pages of zeros": rewritten(lambda data: data[:4096].ljust(len(data), b"\0")),
}
PENDING = Pending(since=1, waiting_since=1, turn=1, why="over-budget")


@pytest.mark.parametrize("doc", ["'[1]'", "'{\"singers\": []}'", "CAST(x'ff' AS TEXT)"])
def test_a_damaged_record_is_told_of_and_costs_no_other(project, doc):
    with store_of(project) as store:
        store.put(tables.TRUST, "", Trusted(signers=[]))
        store.put(tables.PENDING, "job/slow", PENDING)
        store.put(tables.RESULT, "key", RecordedResult(passed=True))
        store.record(ledger.TrustEntry(commands=1))
        store.commit()
    sql(f"UPDATE docs SET doc = {doc} WHERE shelf != 'trust'; UPDATE ledger SET doc = {doc}")(project.root / FILE)
    with store_of(project) as store:
        assert store.get(tables.RESULT, "key") is None and store.entries(ledger.TrustEntry) == []
        with pytest.raises(StateError, match="a damaged `debt` record"):
            store.all(tables.PENDING)
        assert store.all(tables.PENDING) == {} and store.get(tables.TRUST)


def test_a_mistake_in_our_own_sql_sets_nothing_aside(project):
    project.gate()
    with store_of(project) as store, pytest.raises(StateError, match="no such column"):
        store._query("SELECT nonsense FROM docs")
    assert project.json("status")["trusted"] and not (project.root / f"{FILE}.corrupt").exists()


def test_updates_of_two_processes_are_merged(project):
    with store_of(project) as one, store_of(project) as other:
        for store, path in ((one, "a"), (other, "b")):
            store.update(tables.UNPLANNED, "", lambda paths, path=path: [*(paths or ()), path])
            assert store.get(tables.UNPLANNED) == [path]
        one.commit()
        other.commit()
        assert one.get(tables.UNPLANNED) == ["a", "b"]


def test_the_state_follows_a_repository_that_is_renamed(project, agent):
    project.gate(project.contract("costly", cost="5m"))
    agent.turn("src/app.py", "changed\n")
    project.root = project.root.rename(project.scratch / "renamed")
    assert [debt["contract"] for debt in project.json("status")["debt"]] == ["job/costly"]


@pytest.mark.parametrize("case", DAMAGE)
def test_damage_is_never_read_as_data_and_leaves_a_state_that_works(project, case):
    with store_of(project) as store:
        store.put(tables.TRUST, "", Trusted(signers=[]))
        store.record(ledger.TrustEntry(commands=1))
        store.commit()
    damage(project, case)
    with pytest.raises(StateError, match="was corrupt and has been set aside"), store_of(project) as store:
        store.get(tables.TRUST)
        store.entries(ledger.TrustEntry)
    assert (project.root / f"{FILE}.corrupt").exists()
    with store_of(project) as store:
        store.verify()
        assert store.get(tables.TRUST) is None


@pytest.mark.parametrize("case", ["garbage", "truncated"])
def test_the_hook_tells_of_damage_and_works_again_after_trust(project, agent, case):
    project.gate()
    agent.edit("src/app.py", "changed\n")
    damage(project, case)
    answer = agent.stop()
    assert not answer.blocked and "[internal-error]" in answer.to_user and "ontoref-hook trust" in answer.to_user
    assert "[untrusted]" in agent.prompt().to_user
    project.run("trust", "--yes")
    assert agent.turn("src/app.py", "more\n").silent
    assert agent.turn("src/app.py", "BUG\n").blocked


@pytest.mark.parametrize("case", ["truncated", "pages of zeros"])
def test_one_trust_repairs_damage_that_no_hook_has_met(project, agent, case):
    project.gate()
    damage(project, case)
    assert "set aside" in project.run("trust", "--yes").stderr
    assert agent.turn("src/app.py", "BUG\n").blocked
    assert project.json("status")["trusted"]


def test_the_second_to_meet_the_damage_spares_the_new_state(project):
    project.gate()
    with store_of(project) as slow:
        damage(project, "garbage")
        project.run("trust", "--yes")
        with pytest.raises(StateError):
            slow.get(tables.TRUST)
    assert project.json("status")["trusted"]


def test_state_from_a_newer_version_is_told_of_and_left_as_it_is(project, agent):
    project.gate()
    sql(f"PRAGMA user_version = {FORMAT + 1}")(project.root / FILE)
    before = (project.root / FILE).read_bytes()
    answer = agent.turn("src/app.py", "BUG\n")
    assert not answer.blocked and "[internal-error]" in answer.to_user and "Upgrade" in answer.to_user
    for command in (["status"], ["pause"], ["trust", "--yes"]):
        assert "newer version" in project.run(*command, status=1).stderr
    assert (project.root / FILE).read_bytes() == before


def test_a_file_in_place_of_the_state_folder_is_told_of(project, agent):
    project.sow("job", project.contract("no-bug"))
    project.write(STATE, "")
    assert "cannot be used" in agent.turn("src/app.py", "BUG\n").to_user


@pytest.fixture
def hold_state(project, agent):
    """Another program begins to write the database, and never finishes."""
    agent.command = tampered("from ontoref_hooks.state import store\nstore._BUSY_S = 0.01")
    project.gate()
    with closing(sqlite3.connect(project.root / FILE, isolation_level=None)) as db:
        yield lambda: db.execute("BEGIN IMMEDIATE")


def test_a_block_that_cannot_be_recorded_is_a_notice(hold_state, agent):
    agent.edit("src/app.py", "BUG\n")
    hold_state()
    answer = agent.stop()
    assert not answer.blocked
    assert "[regression] job/no-bug" in answer.to_user and "database is locked" in answer.to_user


def test_deleting_the_state_while_a_check_runs_is_safe(project, agent):
    started, go = Switch(project, "started"), Switch(project, "go")
    project.gate(project.contract("slow", once_broken(f"echo yes > {started}; {go.awaited}; exit 1")))
    agent.edit("src/app.py", "BUG\n")
    hook = agent.start(agent.event("Stop"))
    started.wait_for()
    shutil.rmtree(project.root / STATE)
    go.on()
    agent.finish(hook)
    answer = agent.stop()
    assert not answer.blocked and "[untrusted]" in answer.to_user


def test_hooks_that_find_no_state_can_all_make_it_at_once(project):
    project.sow("job", project.contract("no-bug"))
    agents = [Session(project, f"agent {n}") for n in range(6)]
    hooks = [agent.start(agent.event("UserPromptSubmit", prompt="Hello.")) for agent in agents]
    assert all(agent.finish(hook).to_user.startswith("[untrusted]") for agent, hook in zip(agents, hooks, strict=True))


def test_the_limits_add_up_to_less_than_60_mb():
    rooms = sum(table.room or 0 for table in tables.ALL) + ledger.ROOM + logs.ROOM
    assert rooms < 55_000_000  # the rest is for half-empty pages, and what comes between two prunings


def test_the_oldest_makes_room_and_the_file_stays_small(project):
    with store_of(project) as store:
        store.put(tables.TRUST, "", Trusted(signers=[]))
        store.put(tables.PENDING, "job/slow", PENDING)
        sizes = []
        for turn in range(400):
            store.put(tables.RESULT, str(turn), RecordedResult(passed=False, findings=[["v" * 50_000]]))
            store.record(ledger.NoticeEntry(code="flaky", subject=str(turn), text="n" * 50_000, repeat=False))
            store.commit()
            sizes.append((project.root / FILE).stat().st_size)
        assert max(sizes) < tables.RESULT.room + ledger.ROOM + 3_000_000
        assert store.get(tables.RESULT, "0") is None and store.get(tables.RESULT, "300")
        turns = [int(entry.subject) for entry in reversed(store.entries(ledger.NoticeEntry))]
        assert turns == list(range(399, turns[-1] - 1, -1)) and 200 < len(turns) < 300
        assert store.get(tables.TRUST) and store.get(tables.PENDING, "job/slow")


def test_time_takes_caches_and_the_books_of_removed_worktrees_but_no_trust_or_pending_work(project, monkeypatch):
    removed = replace(worktree.at(str(project.root)), private=f"{project.root}/.git/worktrees/removed")
    with store_of(project) as store, closing(Store.open(removed)) as other:
        for each in (store, other):
            each.put(tables.TRUST, "", Trusted(signers=[]))
            each.put(tables.PENDING, "job/slow", PENDING)
            each.put(tables.RESULT, "key", RecordedResult(passed=True))
            each.commit()
        for days, remembered in ((2, True), (400, False)):
            monkeypatch.setattr(clock, "now", lambda days=days: clock.now_ns() / 1e9 + days * clock.DAY)
            store.record(ledger.ResumeEntry())
            store.commit()
            assert bool(other.all(tables.PENDING)) == remembered
            assert store.get(tables.TRUST) and store.all(tables.PENDING) and not store.all(tables.RESULT)
