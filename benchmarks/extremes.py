"""The cases that need a repository of their own: a slow check, checks that hang, and a check that prints 1 GB."""

import statistics
from pathlib import Path

from .figures import Row, Samples
from .incident import Agent, Repository, Size
from .stage import Product

_ALONE = Size(untracked=0)
_REPEATS = 2
_SLOW = 0.3  # seconds


def slow(scratch: Path, current: Product, release: Product) -> list[Row]:
    """Time a turn's first edit after a person's, so that no result of the slow check is on record."""
    samples, runs = Samples(), {}
    for name, product in {"current": current, "the release": release}.items():
        agent = Agent(Repository(scratch / name.split()[-1], {"part0": f"sleep {_SLOW}"}, _ALONE, product))
        runs[name] = 0
        for repeat in range(_REPEATS + 1):
            agent.repository.write("part0/by-hand.txt", f"{repeat}\n")
            agent.prompt()
            before = agent.repository.runs()
            seconds = agent.edit()
            runs[name] += agent.repository.runs() - before
            agent.stop()
            if repeat:  # the first starts the resident
                samples.add({name: seconds})
    return [
        samples.ratio(f"an opening edit, with no result of a {_SLOW} s check on record", "current", "the release", 1),
        Row("  checks that it waits for", "", runs["current"] / (_REPEATS + 1), goal=0),
        Row("  checks that the release's waits for", "", runs["the release"] / (_REPEATS + 1)),
    ]


def hanging(scratch: Path, product: Product) -> Row:
    """Time a turn whose checks hang, each with a child that ignores SIGTERM. Each repeat gets new terms and state."""
    run = "! grep -q HANG part0/main.txt || { (trap '' TERM; sleep 600) & sleep 600; } # "
    checks, waits = {f"part{n}": f"{run}{n}" for n in range(4)}, []
    for repeat in range(_REPEATS):
        agent = Agent(Repository(scratch / str(repeat), checks, _ALONE, product, "budget = 2"))
        agent.prompt()
        wait = agent.before("Bash", command="sed -i s/main/HANG/ part*/main.txt")
        agent.repository.run("sh", "-c", "sed -i s/main/HANG/ part*/main.txt")
        waits.append(wait + agent.after() + agent.stop(expect="[over-budget]"))
    return Row("a turn with a budget of 2 s and checks that hang", "s", statistics.median(waits), max(waits), 2.25)


def loud(scratch: Path, product: Product, megabytes: int) -> Row:
    """Measure a Stop whose check fails with this much output. Its reply has to name the check, proven or not."""
    noise = f"yes 'part0/main.txt:1: error: much too loud' | head -c {megabytes * 1_000_000}"
    run = f"! grep -q BUG part0/main.txt || {{ {noise}; false; }}"
    agent = Agent(Repository(scratch, {"part0": run}, _ALONE, product, "budget = 120"))
    agent.repository.env["ONTOREF_HOOK_RESIDENT"] = "0"  # so that the engine is in the process that is measured
    agent.edit("BUG\n")
    what = f"peak memory of a Stop whose check prints {megabytes:,} MB"
    return Row(what, "MB", agent.peak_mb("Stop", "part0"), goal=60)
