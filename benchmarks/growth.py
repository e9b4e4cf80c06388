"""`make bench-growth`: the same events on larger trees, with ten times the terms, and after 10,000 turns."""

import argparse
import tempfile
import time
from pathlib import Path

from . import figures, stage
from .figures import Row, Samples
from .incident import Agent, Repository, Size
from .speed import PYTHON

_BASE = "the incident"
_SIZES = {
    _BASE: Size(),
    "1,000 files": Size(tracked=1_000),
    "10,000 files": Size(tracked=10_000),
    "100,000 files": Size(tracked=100_000),
    "10 x terms and paths": Size(contracts=1330, untracked=1360),
}
_FLAT = {"idle stop": "Stop after a question", "repeat edit": "a repeat edit"}
_READING = {"opening edit": "the opening edit", "paying stop": "a paying Stop"}
_NOISE = 1.1  # what counts as flat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--turns", type=int, default=10_000)
    arguments = parser.parse_args()
    history = f"after {arguments.turns:,} turns"
    stage.install_product()
    with tempfile.TemporaryDirectory() as folder:
        sizes = _SIZES | {history: Size()}
        made = {
            name: Repository.incident(Path(folder).resolve() / str(n), size)
            for n, (name, size) in enumerate(sizes.items())
        }
        made[history].run(
            stage.PYTHON, Path(__file__).with_name("history.py"), made[history].edited, str(arguments.turns)
        )
        state_mb = sum(file.stat().st_size for file in (made[history].root / ".git/ontoref-hooks").rglob("*")) / 1e6
        samples = _measure(made, arguments.rounds)
    rows = [row for name, size in sizes.items() if name != _BASE for row in _rows(samples, name, size)]
    rows.append(Row(f"{history}: state and logs", "MB", state_mb, goal=50))
    statuses = {name: round(1e3 * samples.median(f"git status, {name}"), 1) for name in sizes}
    figures.publish(
        "growth",
        rows,
        rounds=arguments.rounds,
        python_ms=round(1e3 * samples.median(PYTHON), 2),
        git_status_ms=statuses,
    )


def _measure(repositories: dict[str, Repository], rounds: int) -> Samples:
    agents, samples = {name: Agent(repository) for name, repository in repositories.items()}, Samples()
    time.sleep(1)
    for agent in agents.values():
        agent.repository.run("git", "status")  # git distrusts an index that is no older than its files, until this
        agent.prove_the_gate()
    for _ in range(rounds):
        for name, agent in agents.items():
            times = agent.question() | agent.editing_turn()
            times["git status"] = agent.repository.timed("/usr/bin/env", "git", "status", "--porcelain")
            samples.add({f"{event}, {name}": seconds for event, seconds in times.items()})
            samples.add({PYTHON: agent.repository.timed(stage.PYTHON, "-c", "pass")})
    return samples


def _rows(samples: Samples, name: str, size: Size) -> list[Row]:
    def against_base(event: str, what: str, goal: float) -> Row:
        return samples.ratio(f"{name}: {what}", f"{event}, {name}", f"{event}, {_BASE}", goal)._replace(
            unit=f"x {_BASE}"
        )

    rows = [against_base(event, what, _NOISE) for event, what in _FLAT.items()]
    for event, what in _READING.items():
        if size.tracked:
            seconds = samples.median(f"{event}, {name}")
            added = (seconds - samples.median(f"{event}, {_BASE}")) / samples.median(f"git status, {name}")
            rows.append(Row(f"{name}: what {what} adds", "x git status", added, goal=1.5, ms=1e3 * seconds))
        else:
            rows.append(against_base(event, what, max(_NOISE, size.contracts / Size().contracts)))
    return rows


if __name__ == "__main__":
    main()
