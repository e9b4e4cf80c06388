"""What is started, when and for how long: the queue, and one budget for all the hook calls of a turn."""

import signal
import time

import pytest
from faults import Hang, Switch, ledger, once_broken, store_of, tampered
from harness import NO_BUG, Session, eventually

from ontoref_hooks.base import clock
from ontoref_hooks.engine.planning import costs, plan
from ontoref_hooks.engine.planning.cache import Cache
from ontoref_hooks.engine.planning.checks import Check
from ontoref_hooks.engine.running import executor, pool
from ontoref_hooks.engine.running.executor import Executor, Job
from ontoref_hooks.engine.turn import session_lock
from ontoref_hooks.state import tables
from ontoref_hooks.state.locks import Locks
from ontoref_hooks.state.records.checks import Cost
from ontoref_hooks.state.records.results import Outcome, Result
from ontoref_hooks.suites import Choice
from ontoref_hooks.terms import loading
from ontoref_hooks.terms.planner import Planner
from ontoref_hooks.terms.trust import Trust


def runs(project, role):
    return [entry for entry in ledger(project, "run") if entry["role"] == role]


def pending(project):
    return [debt["contract"] for debt in project.json("status")["debt"]]


def spend(project, agent, seconds):
    """As if the earlier calls of the open turn had taken that long."""
    with store_of(project) as store:
        turn = store.get(tables.TURN, agent.id)
        turn.charges.busy, turn.charges.idle = seconds, 0
        store.put(tables.TURN, agent.id, turn)
        store.commit()


def stop_after(project, agent, content="changed\n"):
    """The reply to a turn, and what its Stop ran."""
    agent.prompt()
    agent.edit("src/app.py", content)
    project.ran()
    return agent.stop(), project.ran()


# Each contract's declared `cost` and what has been learnt of it, the oldest debt, `jobs`, and the order with 10s left.
QUEUES = {
    "cheapest first": ({"a": (3, {}), "b": (0.1, {}), "c": (2, {})}, "", 2, "bca"),
    "an unknown cost counts as a second": ({"a": (2, {}), "b": (None, {}), "c": (0.5, {})}, "", 2, "cba"),
    "a measure outranks an estimate": ({"a": (0.1, {"measured": 5}), "b": (9, {"measured": 1})}, "", 2, "ba"),
    "one that was cut off is that costly": ({"a": (0.1, {"at_least": 5}), "b": (2, {})}, "", 2, "ba"),
    "one that must run alone goes last": ({"a": (0.1, {"alone": True}), "b": (2, {})}, "", 2, "ba"),
    "the oldest debt leads": ({"a": (1, {}), "b": (2, {}), "c": (8, {})}, "c", 2, "cab"),
    "in single file it lets the cheapest by": ({"a": (1, {}), "b": (2, {}), "c": (8, {})}, "c", 1, "acb"),
    "but not if that would cost it its place": ({"a": (3, {}), "b": (4, {}), "c": (8, {})}, "c", 1, "cab"),
    "nor if it is the cheapest": ({"a": (1, {}), "b": (2, {})}, "a", 1, "ab"),
}


@pytest.mark.parametrize("case", QUEUES)
def test_the_order_of_the_queue(project, case):
    contracts, oldest, jobs, order = QUEUES[case]
    project.sow("job", *(project.contract(id, cost=cost) for id, (cost, _) in contracts.items()))
    project.settings(jobs=jobs)
    with store_of(project) as store:
        terms = loading.current(store, "command")
        for contract in terms.contracts:
            costs.note(store, contract, **contracts[contract.id][1])
        cache = Cache(store, Planner(store.worktree, terms, Trust(store), now=clock.now(), probe_limit=1))
        present = store.snapshot(clock.Deadline())
        tasks = [plan.plain_task(cache, Check(contract=contract), present) for contract in terms.contracts]
        queue = executor.order(list(pool.jobs_for(store, tasks)), jobs, 10, f"job/{oldest}")
    assert "".join(job.names[0][-1] for job in queue) == order


def test_contracts_run_side_by_side(project, agent):
    here = [Switch(project, f"here-{n}") for n in range(3)]
    meeting = "; ".join(switch.awaited for switch in here)
    project.gate(*(project.contract(f"c{n}", f"touch {here[n]}; {meeting}") for n in range(3)), jobs=3)
    assert agent.turn("src/app.py", "changed\n").silent


@pytest.mark.parametrize(("lock", "jobs"), [("cargo", 3), (None, 1)])
def test_a_shared_lock_or_one_job_keeps_contracts_apart(project, agent, lock, jobs):
    room = Switch(project, "room")
    visit = f"mkdir {room} && sleep 0.05 && rmdir {room}"
    project.gate(*(project.contract(f"c{n}", visit, lock=lock) for n in range(3)), jobs=jobs)
    assert agent.turn("src/app.py", "changed\n").silent


def test_the_cheapest_is_started_first(project, agent):
    project.gate(*(project.contract(id, cost=cost) for id, cost in [("costly", 3), ("cheap", 0.1), ("mid", 2)]), jobs=1)
    agent.turn("src/app.py", "changed\n")
    assert project.ran() == ["cheap", "mid", "costly"]


def test_the_same_command_runs_once_and_answers_for_each_contract(project, agent):
    one = project.contract("shared")
    project.sow("other", one | {"timeout": "1m"})
    project.gate(one)
    assert stop_after(project, agent)[1] == ["shared"]
    reason = agent.turn("src/app.py", "BUG\n").reason
    assert "job/shared" in reason and "other/shared" in reason


def test_each_contract_of_a_shared_run_keeps_its_own_timeout(project, agent):
    one = project.contract("shared", "sleep 0.2")
    project.gate(one, one | {"id": "hasty", "timeout": "50ms"})
    answer, ran = stop_after(project, agent)
    assert ran == ["shared"] and "job/hasty ran into its timeout" in answer.to_user
    assert pending(project) == ["job/hasty"]


def test_a_contract_known_to_cost_more_than_the_budget_is_named_and_never_started(project, agent):
    project.gate(project.contract("e2e", cost="48s"))
    told = agent.turn("src/app.py", "changed\n").to_user
    assert "[over-budget] job/e2e needs about 48s and the turn has 30s" in told and 'pay_at = "Commit"' in told
    assert project.ran() == [] and pending(project) == ["job/e2e"]


def test_a_time_that_pay_has_measured_replaces_the_estimate(project, agent):
    project.gate(project.contract("e2e", cost="48s"))
    project.run("pay", "--at", "Turn", "--all")
    assert agent.turn("src/app.py", "BUG\n").blocked


def test_a_hang_is_cut_off_in_the_budget_retired_and_brought_back_by_pay(project, agent):
    hang = Hang(project, "true")
    project.gate(project.contract("slow", hang.run), budget="3s")
    hang.switch.on()
    # On a busy machine a check can get less than four fifths of the budget.
    agent.command = tampered("from ontoref_hooks.engine.planning import costs\ncosts.TOO_SLOW_SHARE = 0.2")
    told = agent.turn("src/app.py", "one\n").to_user
    (at_stop,) = runs(project, "stop")
    assert at_stop["s"] < 4
    assert "is no longer started" in told and 'pay_at = "Commit"' in told

    hang.switch.off()
    assert stop_after(project, agent, "three\n")[1] == [] and pending(project) == ["job/slow"]
    project.run("pay", "--at", "Turn", "--all")
    assert stop_after(project, agent, "four\n")[1] == ["slow"]


@pytest.mark.parametrize(
    ("before", "elapsed", "finished", "barred"),
    [
        ({}, 8.0, False, True),
        ({}, 7.5, False, False),
        ({"measured": 1}, 10, False, False),
        ({"retired": "slow", "budget": 10}, 9, True, False),
        ({"retired": "slow", "budget": 10}, 11, True, True),
        ({"retired": "rewrites"}, 1, True, True),
    ],
)
def test_what_a_run_teaches_about_starting_the_next_in_a_budget_of_10s(before, elapsed, finished, barred):
    result = Result(outcome=Outcome.PASSED if finished else Outcome.CUT_OFF, seconds=elapsed)
    assert costs.after(Cost(**before), result, 0, 10).is_switched_off(10) == barred


def test_a_larger_budget_gives_a_slow_contract_another_chance():
    assert not costs.after(Cost(), Result(outcome=Outcome.CUT_OFF, seconds=9), 0, 10).is_switched_off(11)


def test_a_proven_block_leaves_half_of_the_time_to_check_the_repair(project, agent):
    project.gate(project.contract("no-bug"), project.contract("stuck", once_broken("sleep 120")), budget="6s")
    answer = agent.turn("src/app.py", "BUG\n")
    assert answer.blocked and "[over-budget] job/stuck" in answer.to_user
    assert next(run["s"] for run in runs(project, "stop") if run["contract"] == "job/stuck") < 4.5
    agent.edit("src/app.py", "repaired\n")
    assert agent.stop().silent and pending(project) == []


def test_pending_work_is_run_by_the_next_turn_that_changes_anything_and_the_oldest_goes_first(project, agent):
    project.gate(project.contract("cheap", cost="1ms", scope="*.txt"), project.contract("costly", cost="20s"), jobs=1)
    project.sow("more", project.contract("a", cost="2ms"), project.contract("b", cost="3ms"), scope="notes.md")
    project.trust()
    agent.edit("src/app.py", "changed\n")
    spend(project, agent, 30)
    assert "job/costly was not started" in agent.stop().to_user
    agent.prompt()
    assert agent.stop().silent and project.ran() == []
    agent.edit("notes.md", "changed\n")
    project.ran()
    assert agent.stop().silent
    assert project.ran()[1] == "costly" and pending(project) == []


@pytest.mark.parametrize(
    ("prompt", "renews"),
    [("Go on.", True), ("<task-notification>done</task-notification>", False), ("Feedback:\n{reason}", False)],
)
def test_only_a_persons_prompt_renews_the_budget(project, agent, prompt, renews):
    project.gate()
    reason = agent.turn("src/app.py", "BUG\n").reason
    agent.edit("src/app.py", "repaired\n")
    spend(project, agent, 30)
    agent.prompt(prompt.format(reason=reason))
    project.ran()
    agent.stop()
    assert bool(project.ran()) == renews


def test_each_hook_call_is_charged_and_the_time_between_them_is_not(project, agent):
    project.gate(project.contract("nap", f"sleep 0.3; {NO_BUG}"))
    began = clock.ticks()
    agent.edit("src/app.py", "changed\n")
    project.sh("sleep 0.5")
    agent.stop()
    (turn,) = ledger(project, "turn")
    assert 0.3 < turn["s"] < clock.ticks() - began - 0.5
    assert (turn["outcome"], turn["runs"], turn["budget_s"]) == ("green", 1, 30)


def test_a_call_waits_for_the_one_ahead_by_the_turns_own_budget(project, agent):
    started = Switch(project, "started")
    project.gate(project.contract("nap", f"echo yes >> {started}; sleep 2"))
    agent.edit("src/app.py", "changed\n")
    # Once the Stop has closed the turn, it holds on to the session's lock for a while.
    agent.command = tampered(
        "import time\nfrom ontoref_hooks.hook import dispatch, session_notes\n"
        "dispatch._UNKNOWN_BUDGET = 0.1\nsession_notes.drop_open_turn = lambda *_: time.sleep(0.6)"
    )
    stop = agent.start(agent.event("Stop"))
    started.wait_for()
    assert agent.prompt().silent and agent.finish(stop).silent


def test_a_timeout_is_for_all_the_batches_of_a_check_together(project, agent):
    project.gate(project.contract("each", "sleep 0.4; : {files}", timeout="1s"))
    agent.shell("for n in $(seq 2000); do echo > src/$(printf '%0200d' $n).py; done")
    assert "job/each ran into its timeout" in agent.stop().to_user


def test_a_call_that_is_stuck_holds_up_its_own_session_for_one_budget_and_no_other(project, agent):
    project.gate(budget="1s")
    agent.edit("src/app.py", "changed\n")
    with store_of(project) as store:
        assert store.locks.take(session_lock(store.worktree, agent.id))
        assert Session(project, "another").prompt().silent
        assert "another hook call of this session has not ended" in agent.stop().to_user


def test_a_stop_that_began_before_the_block_is_a_duplicate_however_late_it_gets_the_cpu(project, agent):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    starved = Session(project, agent.id)
    starved.command = ["/bin/sh", "-c", 'echo >&2; kill -STOP $$; exec "$@"', "sh", *agent.command]
    duplicate = starved.start(starved.event("Stop"))
    duplicate.stderr.readline()
    assert agent.stop().blocked
    duplicate.send_signal(signal.SIGCONT)
    assert starved.finish(duplicate).silent
    assert project.json("status")["open_turns"][0]["blocks"] == 1


@pytest.mark.parametrize(("budget", "had", "barred"), [(2, 1.4, True), (2, 1, False), (1, 0.5, False), (30, 20, False)])
def test_the_hooks_own_time_does_not_keep_a_contract_from_being_retired(budget, had, barred):
    assert (
        costs.after(Cost(), Result(outcome=Outcome.CUT_OFF, seconds=had), 0, budget).is_switched_off(budget) == barred
    )


def test_a_search_that_runs_to_its_deadline_has_time_to_hand_in_its_results(tmp_path):
    def work(job, deadline):
        eventually(lambda: not deadline.left())
        time.sleep(1)  # longer than a job with nothing to wrap up is waited for
        return "results"

    job = Job(names=["tests"], wrap_up=60)
    finished = Executor(Locks(str(tmp_path / "locks")), 1, clock.Deadline(60.1)).run([job], work)
    assert [each for each in finished if each] == [(job, "results")]


@pytest.mark.parametrize(("reached_seconds", "search_seconds"), [(5, 7.5), (100, 10), (3600, 13.5)])
def test_a_search_gets_longer_where_the_reached_tests_take_minutes(reached_seconds, search_seconds):
    assert plan.time_to_search(Choice([], None, reached_seconds), 7.5) == search_seconds
