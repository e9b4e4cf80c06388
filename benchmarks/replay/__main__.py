"""`make replay`: how many real bugs does the installed hook block after `init --yes`, and how long does a turn wait?

It exits 1 for a false block, a bug that is never told, a test before the first edit, or a review in a turn that edits
no test. The other goals depend on the machine, so a miss is only marked.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import msgspec

from .. import stage
from .projects import PROJECTS
from .replaying import SLOW_MODES, Replay
from .results import MODES, Results, goals, table


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    add = parser.add_argument
    add("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    add("--modes", nargs="*", choices=MODES, default=list(MODES), help="; ".join(map(": ".join, MODES.items())))
    add("--bugs", type=int, help="play only so many of each project's bugs")
    add("--harmless", type=int, help="and only so many of its harmless edits")
    add("--slow-edits", type=int, help=f"so many bugs and so many harmless edits in the modes {', '.join(SLOW_MODES)}")
    add("--sample", action="store_true", help="three edits of more-itertools, straight after init: about a minute")
    add(
        "--whole",
        choices=["always", "quick", "never"],
        default="quick",
        help="which suites may be run whole, to time them and to record reach; quick leaves out Django's and sympy's",
    )
    add(
        "--suite-seconds", nargs="+", type=_named_seconds, default=[], metavar="PROJECT=SECONDS", help="as timed before"
    )
    add("--patience", type=float, help="seconds for the background to find a missed bug; by default three suites")
    add(
        "--keep",
        nargs="+",
        choices=["suite", "states", "turns"],
        default=[],
        help="take from the last run the suite's time, the states after init and recording, or all that it measured",
    )
    add("--hook", type=Path, help="an ontoref-hook to use; by default this checkout is installed")
    stage.add_cache_option(parser)
    add("--output", type=Path, default=stage.BUILD / "replay.json")
    options = parser.parse_args()
    if options.sample:
        options.projects, options.modes, options.whole = ["more-itertools"], ["cold"], "never"
        options.bugs, options.harmless = 2, 1
    options.suite_seconds = dict(options.suite_seconds)
    return options


def _named_seconds(text: str) -> tuple[str, float]:
    name, _, seconds = text.partition("=")
    if name not in PROJECTS or not seconds.replace(".", "", 1).isdigit() or not float(seconds):
        raise argparse.ArgumentTypeError(f"{text} should be a project and its seconds, such as Django=600")
    return name, float(seconds)


def _kept(options: argparse.Namespace) -> Results:
    if not (options.keep and options.output.exists()):
        return Results()
    last = msgspec.json.decode(options.output.read_bytes(), type=Results)
    if "turns" in options.keep:
        return last
    kept = Results()
    if "suite" in options.keep:
        kept.suite_seconds = last.suite_seconds
    if "states" in options.keep:
        kept.first_run_seconds = last.first_run_seconds
    return kept


def _write(results: Results, file: Path) -> None:
    document = msgspec.structs.asdict(results) | {"goals": goals(results, list(PROJECTS))}
    file.write_bytes(msgspec.json.format(msgspec.json.encode(document), indent=1))


def main() -> int:
    options = _options()
    options.hook = (options.hook or stage.install_product(options.cache).hook).absolute()
    options.output.parent.mkdir(parents=True, exist_ok=True)
    results = _kept(options)
    results.machine = stage.machine()
    for name in options.projects:
        with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # a socket's path has to be short
            for line in Replay(PROJECTS[name], options, results, Path(scratch)).run():
                print(f"{name}: {line}", flush=True)
                _write(results, options.output)
        print(f"\n{table(name, goals(results, [name]))}\n", flush=True)
    rows = goals(results, options.projects)
    if len(options.projects) > 1:
        print(table("all projects", rows), end="\n\n")
    print(f"Wrote {options.output}.")
    return any(row.holds is False and not row.timed for row in rows)


sys.exit(main())
