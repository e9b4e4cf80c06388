"""`make bench`: each kind of event on the incident's repository, by each way in, beside the release and prek."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from . import chart, extremes, figures, prek, processes, stage
from .figures import Row, Samples
from .incident import Agent, Repository, Size, insist, interleaved

_LITTER = 20_000
_CASES = {
    "local": (Size(), stage.CURRENT, "local"),
    "plugin": (Size(), stage.CURRENT, "plugin"),
    "project": (Size(), stage.CURRENT, "project"),
    "script": (Size(), stage.CURRENT, "script"),
    "released local": (Size(), stage.RELEASE, "local"),
    "released plugin": (Size(), stage.RELEASE, "plugin"),
    "released project": (Size(), stage.RELEASE, "project"),
    "released script": (Size(), stage.RELEASE, "script"),
    "littered": (Size(litter=_LITTER), stage.CURRENT, "local"),
    "alone": (Size(), stage.CURRENT, "local"),
}
_EVENTS = {
    "idle stop": "idle Stop",
    "prompt": "prompt",
    "opening edit": "opening edit",
    "repeat edit": "repeat edit",
    "after edit": "event after a tool",
    "paying stop": "paying Stop",
    "opening": "prompt and opening edit",
    "turn": "prompt, opening edit and paying Stop",
}
_COMMAND_GOALS = {"idle stop": 0.7, "repeat edit": 0.7, "turn": 0.7}
_COMMAND_PARTS = dict.fromkeys(["prompt", "opening edit", "after edit", "paying stop"])
# What is shown, its case, the release's case that it is held against, and the goal for each event.
_COMPARISONS = [
    ("installed command", "local", "local", _COMMAND_GOALS | _COMMAND_PARTS),
    ("MCP server", "plugin", "local", {"repeat edit": 0.2, "after edit": 0.2, "opening": 0.35}),
    ("no resident", "alone", "local", {"idle stop": 4}),
    ("console script", "script", "script", _COMMAND_GOALS),
    ("project scope", "project", "project", _COMMAND_GOALS),
    ("plugin", "plugin", "plugin", dict.fromkeys(["idle stop", "repeat edit", "turn"])),
]
_RELEASED = {"local": "command", "script": "script", "project": "project scope", "plugin": "plugin"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--events-only", action="store_true", help="leave out the checks that hang or print 1 GB")
    arguments = parser.parse_args()
    rounds = max(arguments.rounds, 2)
    stage.install_all()
    with processes.scratch() as scratch, ExitStack() as stack:
        with ThreadPoolExecutor(2) as pool:
            made = pool.map(lambda name: Repository.incident(scratch / name, *_CASES[name]), _CASES)
            agents = {name: stack.enter_context(closing(Agent(each))) for name, each in zip(_CASES, made, strict=True)}
        agents["alone"].repository.env["ONTOREF_HOOK_RESIDENT"] = "0"
        samples = _measure(agents, rounds)
        rows = _against_the_release(samples) + _litter(samples) + _against_prek(samples) + _memory(agents["plugin"])
        if not arguments.events_only:
            rows += [case(scratch / case.__name__) for case in (extremes.loud, extremes.hanging)]
        version = agents["local"].repository.run(stage.PREK, "--version").split()[1]
    python_ms = round(1e3 * samples.median("python"), 2)
    figures.publish("speed", rows, rounds=rounds, python_ms=python_ms, release=stage.RELEASED, prek=version)
    _draw(samples, stage.BUILD / "speed.svg")


def _measure(agents: dict[str, Agent], rounds: int) -> Samples:
    samples, alone, repository = Samples(), agents["alone"], agents["local"].repository
    playing = {name: agent for name, agent in agents.items() if agent is not alone}
    prek.configure(repository)
    prek.prove(repository)
    for agent in agents.values():
        agent.prove_the_gate()
    runs = {name: agent.repository.runs() for name, agent in playing.items()}
    for round in range(rounds):
        for times in interleaved(playing, round):
            samples.add(times)
        samples.add(
            {
                "idle stop, alone": alone.stop(),
                "git status": agents["littered"].repository.status(),
                "python": repository.timed(stage.PYTHON, "-c", "pass"),
                "prek, dirty paths": prek.timed(repository, [repository.edited, *repository.untracked]),
                "prek, one path": prek.timed(repository, [repository.edited]),
            }
        )
    for name, agent in playing.items():
        insist(agent.repository.runs() - runs[name] == rounds, f"{name}: each turn should run one contract, once")
    insist(not processes.residents(alone.repository.scratch), "a resident was started where none should be")
    return samples


def _against_the_release(samples: Samples) -> list[Row]:
    return [
        samples.ratio(
            f"{what}: {_EVENTS[event]}",
            f"{event}, {case}",
            f"{event}, released {released}",
            goal,
            f"the release's {_RELEASED[released]}",
        )
        for what, case, released, goals in _COMPARISONS
        for event, goal in goals.items()
    ]


def _litter(samples: Samples) -> list[Row]:
    what = f"{_LITTER:,} untracked files: added to the"
    return [
        samples.added(f"{what} {_EVENTS[event]}", f"{event}, littered", f"{event}, local", "git status", goal=3)
        for event in ("opening edit", "paying stop")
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
