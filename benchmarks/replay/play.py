"""A day of work: one session, in which each edit is a turn.

The hook keeps its state, its private copy and its background runs from one turn to the next. A blocked edit is repaired
in its own turn. Any other is undone by a turn that follows it, which is not timed and must not be blocked either.
"""

import json
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil

from .agent import Agent
from .cases import Case
from .results import Turn

PAUSE = 10.0  # seconds between the edit and the Stop, in the mode `ahead`
_STATE = (".ontoref", ".git/ontoref-hooks")
_RUNNER = re.compile(r"pytest|unittest|runtests|vitest|jest")
_QUIET_LOOKS = 3  # in a row, that show the background to have finished and not to be between two runs


def set_up(agent: Agent, *command: str, may_fail: bool = False) -> float:
    """Run a person's command, and return its time. With `may_fail`, tests that failed to begin with are no error."""
    began = time.monotonic()
    done = agent.command(*command)
    if done.returncode and not (may_fail and done.returncode == 1):
        sys.exit(f"ontoref-hook {' '.join(command)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return time.monotonic() - began


def copy_state(source: Path, target: Path) -> None:
    for part in _STATE:
        shutil.rmtree(target / part, ignore_errors=True)
        if (source / part).exists():
            shutil.copytree(source / part, target / part)


@contextmanager
def session(agent: Agent, state: Path) -> Iterator[None]:
    """Start a session from a kept state and with no private copy. At its end, wait until nothing of it runs."""
    copies = Path(agent.env["HOME"], ".cache/ontoref-hooks")
    shutil.rmtree(copies, ignore_errors=True)
    copy_state(state, agent.root)
    agent.send("SessionStart", source="startup")
    try:
        yield
    finally:
        agent.send("SessionEnd", reason="other")
        if not _until(lambda: not _commands_in(agent.root, copies), 70, every=0.1):
            print(f"  still running after the session's end: {_commands_in(agent.root, copies)}", flush=True)


def turn(agent: Agent, played: Turn, texts: Mapping[str, str], patience: float) -> None:
    """Play the turn that gives these files these texts, and fill in what came of it.

    After a bug that is not blocked, the background has `patience` seconds to find it.
    """
    before = {path: (agent.root / path).read_text(encoding="utf-8") for path in texts}
    try:
        if played.mode == "check":
            played.idle_stop = _idle_stop(agent)
        _edit_and_stop(agent, played, texts)
        if not played.blocked:
            played.told_later = _open_next_turn(agent, patience if played.bug else 0)
        for path, text in before.items():
            agent.edit(path, text)
        played.repair_blocked = agent.stop(after_block=played.blocked).blocked
    except BaseException:
        for path, text in before.items():
            (agent.root / path).write_text(text, encoding="utf-8")
        raise


def _idle_stop(agent: Agent) -> float:
    agent.prompt()
    agent.waited = 0
    agent.stop()
    return agent.waited


def _edit_and_stop(agent: Agent, played: Turn, texts: Mapping[str, str]) -> None:
    agent.waited = 0
    agent.prompt()
    played.opening = min(agent.edit(path, text) for path, text in texts.items())
    if played.mode == "ahead":
        time.sleep(PAUSE)
    if played.mode == "check":
        waited_before, done = agent.waited, agent.check()
        played.check_seconds = agent.waited - waited_before
        played.check_failed, played.check_said = done.returncode != 0, done.stdout + done.stderr

    waited_before, began = agent.waited, time.time()
    reply = agent.stop()
    ended = time.time()
    played.waited, played.stop = agent.waited, agent.waited - waited_before
    played.blocked, played.said = reply.blocked, reply.reason or reply.told

    # The review comes last in a Stop. So it is within the time from the last check's answer to the reply.
    runs = agent.runs_since(began)
    checked = max((run.entered for run in runs if run.role == "stop"), default=began)
    played.stop_runs = len(runs)
    played.after_checks = ended - checked
    played.review_runs = sum(run.entered - run.seconds >= checked for run in runs if run.role == "proof")


def _open_next_turn(agent: Agent, patience: float) -> bool | None:
    """Return whether its prompt tells of a regression, or None if the background was still at work."""
    quiet_looks = 0

    def has_finished() -> bool:
        nonlocal quiet_looks
        status = json.loads(agent.command("status", "--json").stdout)
        quiet_looks = 0 if status["debt"] or status["running"] else quiet_looks + 1
        return quiet_looks >= _QUIET_LOOKS or any(failure["regression"] for failure in status["red"])

    finished = patience > 0 and _until(has_finished, patience, every=2)
    if "[regression]" in agent.prompt().told:
        return True
    return False if finished else None


def tests_before_edit(agent: Agent, state: Path, case: Case) -> bool:
    """Return whether a test runner is ever seen while a turn opens, in a tree that a person has changed."""
    file, seen = agent.root / case.path, False

    def open_turn() -> None:
        agent.prompt()
        agent.announce("Write", file_path=str(file), content=case.before)

    file.write_text(case.after, encoding="utf-8")
    try:
        with session(agent, state), ThreadPoolExecutor() as pool:
            opening = pool.submit(open_turn)
            while not opening.done():
                seen = seen or any(map(_RUNNER.search, _commands_in(agent.root, Path(agent.env["HOME"]))))
                time.sleep(0.02)
            opening.result()
    finally:
        file.write_text(case.before, encoding="utf-8")
    return seen


def _commands_in(*folders: Path) -> list[str]:
    commands = []
    for process in psutil.process_iter(["cwd", "cmdline"]):
        if any(map(Path(process.info["cwd"] or "/").is_relative_to, folders)):
            commands.append(" ".join(process.info["cmdline"] or ()))
    return commands


def _until(holds: Callable[[], bool], seconds: float, every: float) -> bool:
    end = time.monotonic() + seconds
    while not (held := holds()) and time.monotonic() < end:
        time.sleep(every)
    return held
