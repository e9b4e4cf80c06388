"""The cases that need a repository of their own: checks that hang, a check that prints 1 GB, and `watch`."""

import statistics
import subprocess
import time
from pathlib import Path

from . import stage
from .figures import Row, Samples
from .incident import Agent, Repository, Size, insist

_ALONE = Size(untracked=0)
_REPEATS = 3


def hanging(scratch: Path) -> Row:
    """Green as a baseline, then hanging with a child that ignores SIGTERM. Each repeat gets new terms and state."""
    run = "! grep -q HANG part0/main.txt || { (trap '' TERM; sleep 600) & sleep 600; } # "
    waits = []
    for repeat in range(_REPEATS):
        (scratch / str(repeat)).mkdir(parents=True)
        agent = Agent(
            Repository(scratch / str(repeat), {f"part{n}": f"{run}{n}" for n in range(4)}, _ALONE, "budget = 2")
        )
        agent.prompt()
        wait = agent.before("Bash", command="sed -i s/main/HANG/ part*/main.txt")
        agent.repository.run("sh", "-c", "sed -i s/main/HANG/ part*/main.txt")
        waits.append(wait + agent.after() + agent.stop(expect="[over-budget]"))
    return Row("a turn with a budget of 2 s and checks that hang", "s", statistics.median(waits), max(waits), 2.25)


def loud(scratch: Path) -> Row:
    run = (
        "! grep -q BUG part0/main.txt || { yes 'part0/main.txt:1: error: much too loud' | head -c 1000000000; false; }"
    )
    agent = Agent(Repository(scratch, {"part0": run}, _ALONE, "budget = 120"))
    agent.edit("BUG\n")
    return Row("peak memory of a Stop whose check prints 1 GB", "MB", agent.peak_mb("Stop", '"block"'), goal=60)


def watched(scratch: Path) -> Row:
    """A person edits, and prompts some seconds later. The check takes 3 s."""
    repository = Repository(scratch, {"part0": "sleep 3; ! grep -rn BUG part0"}, _ALONE)
    agent, samples = Agent(repository), Samples()

    def open_a_turn_after_a_hand_edit(name: str, thinking: float) -> None:
        repository.write(repository.edited, f"by hand at {time.time()}\n")
        time.sleep(thinking)
        agent.prompt()
        samples.add({name: agent.before("Write", file_path=str(repository.root / repository.edited))})
        agent.stop()

    for _ in range(2):
        open_a_turn_after_a_hand_edit("without watch", thinking=0)
    with subprocess.Popen(
        [stage.HOOK, "watch"], cwd=repository.root, env=repository.env, stdout=subprocess.PIPE
    ) as watch:
        try:
            insist(watch.stdout.readline(), "watch did not start")
            for _ in range(2):
                open_a_turn_after_a_hand_edit("with watch", thinking=5)
        finally:
            watch.terminate()
    return samples.ratio("the opening edit after a hand edit, with watch", "with watch", "without watch", 0.1)
