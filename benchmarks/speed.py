"""`make bench`: each kind of event on the incident's repository, beside a bare interpreter and three hook runners."""

import argparse
import tempfile
from pathlib import Path

from . import chart, extremes, figures, peers, stage
from .figures import Row, Samples
from .incident import Agent, Repository, Size, insist

PYTHON = "python -c pass"
_WARM_UP = 2
_PEERS_EVERY = 4  # rounds; the slowest takes as long as all the rest of one
_EVENTS = [
    ("Stop after a question", "idle stop", 1.7),
    ("a repeat edit (PreToolUse)", "repeat edit", 2.0),
    ("the edit that opens a turn, baseline known", "opening edit", 3.0),
    ("a Stop that pays one contract", "paying stop", 4.0),
    ("PreToolUse and PostToolUse around `ls`, in an open turn", "ls", 4.5),
    ("the same where `ls` opens the turn", "opening ls", 4.5),
    ("Stop after a turn that only ran `ls`", "stop after ls", None),
    ("a prompt", "prompt", None),
    ("PostToolUse after an edit", "after edit", None),
    ("`dry-run`", "dry-run", 10.0),
]


def measure(repository: Repository, rounds: int) -> Samples:
    agent, samples = Agent(repository), Samples()
    selections = {"dirty paths": [repository.edited, *repository.untracked], "one path": [repository.edited]}
    agent.prove_the_gate()
    _prove_the_peers(repository)
    for _ in range(_WARM_UP):
        agent.editing_turn()
    runs = repository.runs()
    for round in range(rounds):
        for part in (agent.question, agent.editing_turn, agent.looking_turn):
            samples.add({PYTHON: repository.timed(stage.PYTHON, "-c", "pass")})
            samples.add(part())
        samples.add({"dry-run": repository.timed(stage.HOOK, "dry-run")})
        for name in peers.NAMES if round % _PEERS_EVERY == 0 else ["prek"]:
            for which, paths in selections.items():
                samples.add({f"{name}, {which}": repository.timed(*peers.command(name, paths))})
    insist(repository.runs() - runs == rounds, "each editing turn should have run one contract, and no baseline")
    return samples


def _prove_the_peers(repository: Repository) -> None:
    """Each fails for a break in a path that it is given, and for none in a folder that it is not."""
    broken = repository.untracked[-4]
    repository.write(broken, "BUG\n")
    for name in peers.NAMES:
        repository.timed(*peers.command(name, repository.untracked), status=1)
        repository.timed(*peers.command(name, [repository.edited]))
    repository.write(broken, "mended\n")


def table(samples: Samples) -> list[Row]:
    rows = [samples.ratio(what, name, PYTHON, goal) for what, name, goal in _EVENTS]
    rows.append(samples.ratio("a whole turn (prompt, opening edit, paying Stop)", "turn", "prek, dirty paths", 0.7))
    rows.append(samples.ratio("the same with its PostToolUse", "turn and after edit", "prek, dirty paths"))
    runners = [f"{name}, {which}" for which in ("dirty paths", "one path") for name in peers.NAMES]
    return rows + [samples.ratio("a whole turn", "turn", runner) for runner in runners[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--events-only", action="store_true", help="leave out the budget, memory and watch")
    arguments = parser.parse_args()
    stage.install_product()
    stage.install_peers()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        repository = Repository.incident(scratch / "incident", Size())
        peers.configure(repository)
        samples = measure(repository, max(arguments.rounds, 2 * _PEERS_EVERY))
        rows = table(samples)
        if not arguments.events_only:
            rows.append(Row("peak memory of an idle event", "MB", Agent(repository).peak_mb("Stop", "{}"), goal=25))
            rows += [case(scratch / case.__name__) for case in (extremes.loud, extremes.hanging, extremes.watched)]
    versions = {name: peers.version(name) for name in peers.NAMES}
    figures.publish(
        "speed", rows, rounds=arguments.rounds, python_ms=round(1e3 * samples.median(PYTHON), 2), peers=versions
    )
    runs = [f"{name}, {which}" for which in ("one path", "dirty paths") for name in peers.NAMES]
    bars = {"ontoref-hooks, a whole turn": samples.median("turn")} | {run: samples.median(run) for run in runs}
    (stage.BUILD / "speed.svg").write_text(chart.bars(bars))


if __name__ == "__main__":
    main()
