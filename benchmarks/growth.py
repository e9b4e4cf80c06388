"""`make bench-growth`: the same events on larger trees, with ten times the terms, after 10,000 events and a long
transcript.
"""

import argparse
import itertools
import time
from collections.abc import Iterator
from contextlib import closing

from . import figures, processes, spend, stage
from .figures import Row, Samples
from .incident import Agent, Repository, Size, insist, interleaved

_BASE, _USED = "the incident", "after the events"
_FLAT = {"idle stop": "idle Stop", "repeat edit": "repeat edit"}
_READING = {"opening edit": "the opening edit", "checking stop": "a Stop that runs a check"}
_NOISE = 1.1  # what counts as flat
_EDITS = 7  # in a turn of the history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--files", type=int, default=100_000, help="in the largest tree")
    stage.add_cache_option(parser)
    arguments = parser.parse_args()
    rounds = max(arguments.rounds, 2)
    product, sizes = stage.install_product(arguments.cache), _sizes(arguments.files)
    with processes.scratch() as scratch:
        used = Repository.incident(scratch / "used", sizes[_USED], product, way="plugin")
        with closing(Agent(used)) as agent:
            rows = _wear(agent, arguments.events)
        used.install("local")
        made = {_USED: used}
        for n, (name, size) in enumerate(sizes.items()):
            if name != _USED:
                made[name] = Repository.incident(scratch / str(n), size, product)
        samples = _measure(made, rounds)
    rows += [row for name, size in sizes.items() if name != _BASE for row in _rows(samples, name, size)]
    statuses = {name: round(1e3 * samples.median(f"git status, {name}"), 1) for name in sizes}
    figures.publish("growth", rows, rounds=rounds, events=arguments.events, git_status_ms=statuses)
    spend.measure(product, 2 * rounds)


def _sizes(most_files: int) -> dict[str, Size]:
    trees = {f"{files:,} files": Size(tracked=files) for files in (most_files // 10, most_files)}
    return {_BASE: Size(), **trees, "10 x terms and paths": Size(contracts=1330, untracked=1360), _USED: Size()}


def _wear(agent: Agent, events: int) -> list[Row]:
    """Send the events to one resident through the plugin, and see what they leave in it and in the state."""
    agent.prove_the_gate()
    turns, scratch = _turns(agent), agent.repository.scratch
    next(turns)
    watched = {"the resident": processes.residents(scratch)[0], "the MCP server": agent.server.process}
    before = {name: processes.held_by(process.pid) for name, process in watched.items()}
    sent = next(total for total in itertools.accumulate(turns) if total >= events)
    insist(processes.residents(scratch)[0] == watched["the resident"], "the resident was replaced on the way")
    rows = []
    for name, process in watched.items():
        (then, open_then), (now, open_now) = before[name], processes.held_by(process.pid)
        rows.append(Row(f"after {sent:,} events: memory of {name}", "MB", now, goal=50))
        rows.append(Row("  of which it has gained", "MB", now - then, goal=0.5))
        rows.append(Row("  descriptors that it has gained", "", open_now - open_then, goal=0))
    state = sum(file.stat().st_size for file in (agent.repository.root / ".git/ontoref-hooks").rglob("*"))
    return [*rows, Row(f"after {sent:,} events: state and logs", "MB", state / 1e6, goal=50)]


def _turns(agent: Agent) -> Iterator[int]:
    """Play a turn, and give its number of events. One in ten is blocked and repaired, and a session has a hundred."""
    for turn in itertools.count():
        agent.session = f"history-{turn // 100}"
        if turn % 10 == 9:
            agent.prove_the_gate()
            yield 5
            continue
        agent.prompt()
        for _ in range(_EDITS):
            agent.edit()
            agent.after()
        agent.stop()
        yield 2 + 2 * _EDITS


def _measure(repositories: dict[str, Repository], rounds: int) -> Samples:
    agents, samples = {name: Agent(repository) for name, repository in repositories.items()}, Samples()
    time.sleep(1)
    for agent in agents.values():
        agent.repository.run("git", "status")  # git distrusts an index that is no older than its files, until this
        agent.prove_the_gate()
    for round in range(rounds):
        for times in interleaved(agents, round):
            samples.add(times)
        samples.add({f"git status, {name}": repository.status() for name, repository in repositories.items()})
    return samples


def _rows(samples: Samples, name: str, size: Size) -> list[Row]:
    def against_base(event: str, what: str, goal: float) -> Row:
        return samples.ratio(f"{name}: {what}", f"{event}, {name}", f"{event}, {_BASE}", goal, _BASE)

    rows = [against_base(event, what, _NOISE) for event, what in _FLAT.items()]
    for event, what in _READING.items():
        if size.tracked:
            status = f"git status, {name}"
            rows.append(samples.added(f"{name}: added to {what}", f"{event}, {name}", f"{event}, {_BASE}", status, 1.5))
        else:
            rows.append(against_base(event, what, max(_NOISE, size.contracts / Size().contracts)))
    return rows


if __name__ == "__main__":
    main()
