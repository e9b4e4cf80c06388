"""The cases that need a repository of their own: checks that hang, and a check that prints 1 GB."""

import statistics
from pathlib import Path

from .figures import Row
from .incident import Agent, Repository, Size

_ALONE = Size(untracked=0)
_REPEATS = 2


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
    agent.repository.env["ONTOREF_HOOK_RESIDENT"] = "0"  # so that the engine is in the process that is measured
    agent.edit("BUG\n")
    return Row("peak memory of a Stop whose check prints 1 GB", "MB", agent.peak_mb("Stop", '"block"'), goal=60)
