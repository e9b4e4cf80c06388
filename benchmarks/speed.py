"""`make bench`: each kind of event on the incident's repository, by each way in, beside the release and prek."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from . import chart, extremes, figures, prek, processes, stage
from .figures import Row, Samples
from .incident import Agent, Repository, Size, insist, interleaved

_LITTER = 20_000
_FULL_RUN = 10  # rounds. With fewer, the loud check prints less, since its Stop reads all of that twice.
_WAYS = {"local": "installed command", "plugin": "plugin", "script": "console script", "project": "project scope"}
_ALONE = ("alone", "released alone")  # these have no resident
_BROKEN = ("local", "released local", "plugin", "released plugin")  # these play blocked turns too
_EVENTS = {
    "idle stop": "idle Stop",
    "prompt": "prompt",
    "opening edit": "opening edit",
    "repeat edit": "repeat edit",
    "after edit": "event after a tool",
    "checking stop": "Stop that runs a check",
    "blocked stop": "Stop that blocks",
    "repaired stop": "Stop after the repair",
    "turn": "prompt, opening edit and Stop",
}
_FEW_EVENTS = ("idle stop", "repeat edit", "turn")  # for the ways that differ only in how the command starts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--events-only", action="store_true", help="leave out the checks that hang or print 1 GB")
    stage.add_cache_option(parser)
    arguments = parser.parse_args()
    rounds = max(arguments.rounds, 2)
    with ThreadPoolExecutor() as pool:
        installs = (stage.install_product, stage.install_release, stage.install_prek)
        current, release, prek_program = pool.map(lambda install: install(arguments.cache), installs)
    with processes.scratch() as scratch, ExitStack() as stack:
        repositories = _repositories(scratch, current, release)
        agents = {name: stack.enter_context(closing(Agent(each))) for name, each in repositories.items()}
        samples = _measure(agents, prek_program, rounds)
        rows = _against_the_release(samples) + _litter(samples) + _against_prek(samples) + _memory(agents["plugin"])
        rows += extremes.slow(scratch / "slow", current, release)
        if not arguments.events_only:
            megabytes = 1000 if rounds >= _FULL_RUN else 50
            rows += [extremes.loud(scratch / "loud", current, megabytes), extremes.hanging(scratch / "hangs", current)]
        version = repositories["local"].run(prek_program, "--version").split()[1]
    python_ms = round(1e3 * samples.median("python"), 2)
    figures.publish("speed", rows, rounds=rounds, python_ms=python_ms, release=stage.RELEASED, prek=version)
    _draw(samples, stage.BUILD / "speed.svg")


def _repositories(scratch: Path, current: stage.Product, release: stage.Product) -> dict[str, Repository]:
    cases = {"littered": (Size(litter=_LITTER), current, "local")}
    for prefix, product in {"": current, "released ": release}.items():
        cases |= {f"{prefix}{way}": (Size(), product, way) for way in _WAYS}
        cases[f"{prefix}alone"] = (Size(), product, "local")
    with ThreadPoolExecutor(2) as pool:
        # The folders' names are of one length, and need no quoting, so that no case is treated differently.
        made = pool.map(lambda n, case: Repository.incident(scratch / f"{n:02}", *case), count(), cases.values())
        repositories = dict(zip(cases, made, strict=True))
    for name in _ALONE:
        repositories[name].env["ONTOREF_HOOK_RESIDENT"] = "0"
    return repositories


def _measure(agents: dict[str, Agent], prek_program: Path, rounds: int) -> Samples:
    samples, repository = Samples(), agents["local"].repository
    playing = {name: agent for name, agent in agents.items() if name not in _ALONE}
    prek.configure(repository)
    prek.prove(prek_program, repository)
    for agent in agents.values():
        agent.prove_the_gate()
    runs = {name: agent.repository.runs() for name, agent in playing.items()}
    for round in range(rounds):
        for times in interleaved(playing, round):
            samples.add(times)
        samples.add({f"idle stop, {name}": agents[name].stop() for name in _ALONE})
        samples.add(
            {
                "git status": agents["littered"].repository.status(),
                "python": repository.timed(repository.product.python, "-c", "pass"),
                "prek, dirty paths": prek.timed(prek_program, repository, [repository.edited, *repository.untracked]),
                "prek, one path": prek.timed(prek_program, repository, [repository.edited]),
            }
        )
    for name, agent in playing.items():
        insist(agent.repository.runs() - runs[name] == rounds, f"{name}: each turn should run one check, once")
    for round in range(rounds):
        for times in interleaved({name: agents[name] for name in _BROKEN}, round, Agent.play_a_break):
            samples.add(times)
    for name in _ALONE:
        insist(not processes.residents(agents[name].repository.scratch), "a resident was started where none should be")
    return samples


def _against_the_release(samples: Samples) -> list[Row]:
    """The goal is that no event is slower than it was."""

    def row(what: str, case: str, event: str) -> Row:
        now, then = f"{event}, {case}", f"{event}, released {case}"
        return samples.ratio(f"{what}: {_EVENTS[event]}", now, then, goal=1, unit="the release")

    rows = []
    for way, what in _WAYS.items():
        events = _EVENTS if way in _BROKEN else _FEW_EVENTS
        rows += [row(what, way, event) for event in events]
    return [*rows, row("no resident", "alone", "idle stop")]


def _litter(samples: Samples) -> list[Row]:
    what = f"{_LITTER:,} untracked files: added to the"
    return [
        samples.added(f"{what} {_EVENTS[event]}", f"{event}, littered", f"{event}, local", "git status", goal=3)
        for event in ("opening edit", "checking stop")
    ]


def _against_prek(samples: Samples) -> list[Row]:
    return [
        samples.ratio("installed command: a whole turn", "turn, local", "prek, dirty paths", 0.7),
        samples.ratio("the same with its event after the tool", "turn and after edit, local", "prek, dirty paths"),
        samples.ratio("installed command: a whole turn", "turn, local", "prek, one path"),
        samples.ratio("plugin: a whole turn", "turn, plugin", "prek, dirty paths"),
        samples.ratio("plugin: a whole turn", "turn, plugin", "prek, one path"),
    ]


def _memory(agent: Agent) -> list[Row]:
    server = processes.held_by(agent.server.process.pid)[0]
    resident, *_, waiting = processes.residents(agent.repository.scratch)
    return [
        Row("memory of the resident", "MB", resident.memory_info().rss / 1e6, goal=50),
        Row("what its waiting child adds", "MB", waiting.memory_full_info().uss / 1e6),
        Row("memory of the MCP server", "MB", server),
    ]


def _draw(samples: Samples, file: Path) -> None:
    ours = {"a whole turn, plugin": "turn, plugin", "a whole turn, installed command": "turn, local"}
    others = {name: samples.median(name) for name in ("prek, one path", "prek, dirty paths")}
    file.write_text(chart.bars({label: samples.median(name) for label, name in ours.items()}, others))


if __name__ == "__main__":
    main()
