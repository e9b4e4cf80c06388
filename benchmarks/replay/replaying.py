"""The replay of one project: what has to be run first, and then a day of turns in each mode."""

import os
import shutil
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from .. import stage
from . import cases, edits, peers, play
from .agent import Agent
from .cases import Case
from .projects import Project, prepare
from .results import RELEASED_MODES, Results, Turn

SLOW_MODES = ("ahead", "check", "tests", "peer")
_NEED_A_RECORD = ("recorded", "released")
_UNTIMED_SUITE = 60.0  # the seconds that limits allow for a suite whose time is not known
_CHECKS_FILE = ".ontoref/sows/checks.toml"
_DJANGO_TERMS = """\
[validity]
in_force = true

[[contracts]]
id = "tests"
run = ".venv/bin/python tests/runtests.py --parallel 1"
select = "unittest"
pay_at = "Turn"
scope = ["django/**", "tests/**"]
"""
_NEW_TESTS = {
    "pytest": "\n\ndef test_added_by_the_turn():\n    assert sorted([2, 1]) == [1, 2]\n",
    "django": (
        "\n\nimport unittest\n\n\nclass AddedByTheTurn(unittest.TestCase):\n"
        "    def test_sorted(self):\n        self.assertEqual(sorted([2, 1]), [1, 2])\n"
    ),
    "jest": '\ntest("added by the turn", () => {\n  expect([2, 1].sort()).toEqual([1, 2]);\n});\n',
    "vitest": (
        '\nimport * as added from "vitest";\n\n'
        'added.test("added by the turn", () => {\n  added.expect([2, 1].sort()).toEqual([1, 2]);\n});\n'
    ),
}


class Replay:
    """Each generator adds to the results, and yields a line for each step."""

    def __init__(self, project: Project, options: Namespace, results: Results, scratch: Path) -> None:
        self._project, self._options, self._results, self._scratch = project, options, results, scratch
        self._root = prepare(project, options.cache)
        self._kept = options.cache / "kept" / project.name
        self._kept.mkdir(parents=True, exist_ok=True)
        self._cases = cases.load(project, options.cache)
        self._may_run_whole = options.whole == "always" or (options.whole == "quick" and not project.has_slow_suite)
        self._ready: set[Path] = set()  # the states that this run has made

    def run(self) -> Iterator[str]:
        yield from self._time_the_suite()
        for mode in self._options.modes:
            if mode == "peer":
                yield from self._with_peer()
            else:
                yield from self._with_hook(mode)

    def _time_the_suite(self) -> Iterator[str]:
        name, known = self._project.name, self._results.suite_seconds
        if name in self._options.suite_seconds:
            known[name] = self._options.suite_seconds[name]
            yield f"the whole suite is taken to need {known[name]:.0f} s, as given; it was not timed in this run"
        elif name in known:
            yield f"the whole suite took {known[name]:.0f} s in an earlier run"
        elif self._may_run_whole:
            known[name] = peers.whole_suite(self._project, self._root, self._environment("peer"))
            yield f"the whole suite takes {known[name]:.0f} s"
        else:
            yield "the whole suite is not timed; --whole always times it, and --suite-seconds gives its time"

    @property
    def _suite_seconds(self) -> float:
        return self._results.suite_seconds.get(self._project.name, _UNTIMED_SUITE)

    def _environment(self, user: str) -> dict[str, str]:
        """No linter is on the PATH, so only a test can block. A resident ends when its home is removed."""
        home = self._scratch / user
        home.mkdir(mode=0o700, exist_ok=True)
        node = os.path.dirname(shutil.which("node") or "/usr/bin/node")
        path = os.pathsep.join([f"{self._root}/.venv/bin", node, "/usr/bin", "/bin"])
        return {"PATH": path, "HOME": str(home), "XDG_RUNTIME_DIR": str(home), "LANG": "C.UTF-8"}

    def _chosen(self, mode: str) -> list[Case]:
        """Return the edits that this mode has still to play. A slow mode plays as many harmless ones as bugs."""
        bugs = [case for case in self._cases if case.fails and mode != "tests"]
        harmless = [case for case in self._cases if not case.fails]
        most_bugs, most_harmless = self._options.bugs, self._options.harmless
        if mode in SLOW_MODES and self._options.slow_edits is not None:
            most_bugs = most_harmless = self._options.slow_edits
        chosen = sorted(bugs[:most_bugs] + harmless[:most_harmless], key=lambda case: case.number)
        turns = [turn for turn in self._results.turns if (turn.project, turn.mode) == (self._project.name, mode)]
        return [case for case in chosen if all(turn.number != case.number for turn in turns)]

    def _first_run(self, what: str, seconds: float) -> str:
        self._results.first_run_seconds[f"{self._project.name}: {what}"] = seconds
        return f"{what} took {seconds:.0f} s"

    def _note(self, turn: Turn, case: Case) -> str:
        self._results.turns.append(turn)
        return f"{turn.mode:13} {case.number:2} {_outcome(turn):26} {turn.waited:5.1f} s  {case.path}"

    # The hook

    def _with_hook(self, mode: str) -> Iterator[str]:
        if not (chosen := self._chosen(mode)):
            return
        is_released = mode in RELEASED_MODES
        version = "released" if is_released else "current"
        hook = stage.install_release(self._options.cache).hook if is_released else self._options.hook
        agent = Agent(hook, self._root, self._environment(version))
        cold, recorded = self._kept / f"{version}-cold", self._kept / f"{version}-recorded"

        wants_record = not mode.endswith("cold")
        has_record = wants_record and (self._is_ready(recorded) or self._may_run_whole)
        if mode in _NEED_A_RECORD and not has_record:
            yield f"{mode} is skipped: a record of reach takes a whole run, which --whole always allows"
            return
        if not self._is_ready(cold):
            yield from self._init(agent, cold, version)
        if has_record and not self._is_ready(recorded):
            yield self._record(agent, cold, recorded, version)
        if wants_record and not has_record:
            yield f"{mode} starts with no record of reach"

        if not is_released and self._project.name not in self._results.tests_before_edit:
            self._results.tests_before_edit[self._project.name] = play.tests_before_edit(agent, cold, chosen[0])
        with play.session(agent, recorded if has_record else cold):
            for case in chosen:
                turn = Turn(project=self._project.name, mode=mode, number=case.number, bug=bool(case.fails))
                texts = {case.path: case.after}
                if mode == "tests":
                    texts |= self._with_new_test(case)
                play.turn(agent, turn, texts, patience=0 if is_released else self._patience())
                yield self._note(turn, case)

    def _is_ready(self, state: Path) -> bool:
        return state in self._ready or ("states" in self._options.keep and (state / _CHECKS_FILE).exists())

    def _keep(self, state: Path) -> None:
        play.copy_state(self._root, state)
        self._ready.add(state)

    def _init(self, agent: Agent, cold: Path, version: str) -> Iterator[str]:
        play.copy_state(self._scratch, self._root)  # which holds none
        if version == "released" and self._project.runner == "django":
            yield "the release's init does not know tests/runtests.py, so its terms are written for it"
            (self._root / _CHECKS_FILE).parent.mkdir(parents=True)
            (self._root / _CHECKS_FILE).write_text(_DJANGO_TERMS)
            (self._root / ".ontoref/hooks.toml").write_text("ahead = true\n")
            play.set_up(agent, "trust", "--yes")
        else:
            yield self._first_run(f"init, {version}", play.set_up(agent, "init", "--yes"))
        self._keep(cold)

    def _record(self, agent: Agent, cold: Path, recorded: Path, version: str) -> str:
        play.copy_state(cold, self._root)
        seconds = play.set_up(agent, "pay", "--at", "Turn", "--all", may_fail=self._project.has_old_failures)
        self._keep(recorded)
        return self._first_run(f"recording, {version}", seconds)

    def _patience(self) -> float:
        if self._options.patience is not None:
            return self._options.patience
        return 60 + 3 * self._suite_seconds

    def _with_new_test(self, case: Case) -> dict[str, str]:
        """Return a test file with one more test. It is the file that catches the nearest bug in the labels."""
        bugs = sorted((bug for bug in self._cases if bug.fails), key=lambda bug: abs(bug.number - case.number))
        for bug in bugs:
            path = bug.fails.partition("::")[0]
            if self._project.runner == "django":
                path = f"tests/{'/'.join(bug.fails.split('.')[:-2])}.py"
            if (self._root / path).is_file():
                return {path: (self._root / path).read_text(encoding="utf-8") + _NEW_TESTS[self._project.runner]}
        raise SystemExit(f"No label of {self._project.name} names a test file.")

    # The peer

    def _with_peer(self) -> Iterator[str]:
        project, root, env = self._project, self._root, self._environment("peer")
        if project.runner not in peers.RUNNERS or not (chosen := self._chosen("peer")):
            return
        if project.runner == "pytest":
            if not (self._may_run_whole or (self._kept / "testmon-seconds").exists()):
                yield "peer is skipped: testmon's database takes a whole run, which --whole always allows"
                return
            yield self._first_run("testmon's first run", peers.testmon_database(project, root, env, self._kept))
        for case in chosen:
            turn = Turn(project=project.name, mode="peer", number=case.number, bug=bool(case.fails))
            with edits.written(root / case.path, case.after):
                turn.blocked, turn.waited = peers.run(project, root, case.path, env, self._kept, self._suite_seconds)
            yield self._note(turn, case)


def _outcome(turn: Turn) -> str:
    if turn.repair_blocked:
        return "UNDOING BLOCKED"
    if turn.blocked:
        return "bug, blocked" if turn.bug else "FALSE BLOCK"
    if not turn.bug:
        return "harmless, passed"
    return {True: "BUG, told later", False: "BUG, NEVER TOLD", None: "BUG, not blocked"}[turn.told_later]
