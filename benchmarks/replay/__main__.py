"""`make replay`: how many real bugs does the installed hook block after `init --yes`, and how long does a turn wait?

It exits 1 for a false block, a bug that is never told, or a test before the first edit. The other goals depend on the
machine, so a miss is only marked.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from .. import stage
from . import edits, label, peers, play
from .agent import Agent
from .projects import CACHE, PROJECTS, Project, prepare
from .results import MODES, Results, Turn, goals, table

_SLOW_MODES = ("ahead", "testmon")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    add = parser.add_argument
    add("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    add("--modes", nargs="*", choices=MODES, default=list(MODES), help="; ".join(map(": ".join, MODES.items())))
    add("--edits", type=int, help="play only so many of each project's edits")
    add("--slow-edits", type=int, help=f"the same, for the modes {' and '.join(_SLOW_MODES)} alone")
    add("--sample", action="store_true", help="three edits of more-itertools, with no record: about a minute")
    add(
        "--keep",
        nargs="+",
        choices=["suite", "record", "turns"],
        default=[],
        help="take from the last run the whole suite's time, the record of reach, or the turns that it played",
    )
    add("--hook", type=Path, help="an ontoref-hook to use; by default this checkout is installed under build/bench")
    add("--cache", type=Path, default=CACHE, help="where the projects are installed")
    add("--output", type=Path, default=stage.BUILD / "replay.json")
    options = parser.parse_args()
    if options.sample:
        options.projects, options.modes, options.edits = ["more-itertools"], ["cold"], 3
    options.cache = options.cache.resolve()
    return options


def _environment(root: Path, scratch: str) -> dict[str, str]:
    """No linter is on the PATH, so only a test can block. The resident ends when `scratch` is removed."""
    node = os.path.dirname(shutil.which("node") or "/usr/bin/node")
    path = os.pathsep.join([f"{root}/.venv/bin", node, "/usr/bin", "/bin"])
    return {"PATH": path, "HOME": scratch, "XDG_RUNTIME_DIR": scratch, "LANG": "C.UTF-8"}


def _measure(project: Project, options: argparse.Namespace, results: Results, scratch: str) -> Iterator[str]:
    """Adds to the results, and gives a line for each step."""
    name, root, kept = project.name, prepare(project, options.cache), options.cache / "kept" / project.name
    kept.mkdir(parents=True, exist_ok=True)
    agent = Agent(options.hook, root, _environment(root, scratch))
    cases = label.cases(project)[: options.edits]
    modes = [mode for mode in options.modes if mode != "testmon" or project.runner == "pytest"]

    def first_run(what: str, seconds: float) -> str:
        results.first_run_seconds[f"{name}: {what}"] = seconds
        return f"{what} took {seconds:.0f} s"

    if name not in results.suite_seconds:
        results.suite_seconds[name] = peers.whole_suite(project, root, agent.env)
    suite = results.suite_seconds[name]
    yield f"the whole suite takes {suite:.0f} s"
    if {*modes} - {"testmon"}:
        play.copy_state(Path(scratch), root)
        yield first_run("init", play.set_up(agent, kept / "cold", "init", "--yes"))
        if {*modes} & {"recorded", "ahead"} and not ("record" in options.keep and (kept / "recorded").exists()):
            yield first_run("recording", play.set_up(agent, kept / "recorded", "pay", "--at", "Turn", "--all"))
        if cases:
            play.copy_state(kept / "cold", root)
            texts = edits.texts(cases[0], project, options.cache)
            results.tests_before_edit[name] = play.tests_before_edit(agent, cases[0], texts)
    if "testmon" in modes:
        yield first_run("testmon's first run", peers.testmon_database(project, root, agent.env, kept))

    played = {(turn.mode, turn.number) for turn in results.turns if turn.project == name}
    for mode in modes:
        for number, case in enumerate(cases[: options.slow_edits if mode in _SLOW_MODES else None]):
            if (mode, number) in played:
                continue
            texts = edits.texts(case, project, options.cache)
            turn = Turn(name, mode, number, bug=bool(case.fails), blocked=False, waited=0)
            if mode == "testmon":
                with edits.written(root / case.path, texts[1]):
                    failed, seconds = peers.testmon(project, root, agent.env, kept, most=suite)
                turn = msgspec.structs.replace(turn, blocked=failed, waited=seconds)
            else:
                play.copy_state(kept / ("cold" if mode == "cold" else "recorded"), root)
                turn = play.turn(agent, turn, case, texts, patience=60 + 3 * suite)
            results.turns.append(turn)
            yield f"{mode:8} {number:2} {_outcome(turn):22} {turn.waited:5.1f} s  {case.path}:{case.start + 1}"


def _outcome(turn: Turn) -> str:
    if turn.repair_blocked:
        return "REPAIR BLOCKED"
    if turn.blocked:
        return "bug, blocked" if turn.bug else "FALSE BLOCK"
    return "harmless, passed" if not turn.bug else "BUG, told later" if turn.told_later else "BUG, MISSED"


def _kept(options: argparse.Namespace) -> Results:
    if not (options.keep and options.output.exists()):
        return Results()
    last = msgspec.json.decode(options.output.read_bytes(), type=Results)
    if "turns" in options.keep:
        return last
    return Results(
        suite_seconds=last.suite_seconds if "suite" in options.keep else {}, first_run_seconds=last.first_run_seconds
    )


def main() -> int:
    options = _options()
    if not options.hook:
        stage.install_product()
    options.hook = (options.hook or stage.HOOK).absolute()
    options.output.parent.mkdir(parents=True, exist_ok=True)
    results = _kept(options)
    results.machine = stage.machine()
    for name in options.projects:
        with tempfile.TemporaryDirectory() as scratch:
            for line in _measure(PROJECTS[name], options, results, scratch):
                print(f"{name}: {line}", flush=True)
                written = msgspec.structs.asdict(results) | {"goals": goals(results, list(results.suite_seconds))}
                options.output.write_bytes(msgspec.json.format(msgspec.json.encode(written), indent=1))
        print(f"\n{table(name, goals(results, [name]))}\n", flush=True)
    rows = goals(results, options.projects)
    if len(options.projects) > 1:
        print(table("all projects", rows), end="\n\n")
    print(f"Wrote {options.output}.")
    return any(row.holds is False and not row.timed for row in rows)


sys.exit(main())
