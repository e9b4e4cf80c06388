"""One edit as one turn. Each starts from the same state, so none is helped or hindered by those before it."""

import json
import re
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from .agent import Agent
from .label import Case
from .results import Turn

_STATE = (".ontoref", ".git/ontoref-hooks")
_RUNNER = re.compile(r"pytest|unittest|vitest")
PAUSE = 10.0


def set_up(agent: Agent, kept: Path, *command: str) -> float:
    """Runs a person's command and keeps the state that it leaves. Gives its time."""
    began = time.monotonic()
    done = agent.command(*command)
    seconds = time.monotonic() - began
    if done.returncode:
        sys.exit(f"ontoref-hook {' '.join(command)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    copy_state(agent.root, kept)
    return seconds


def copy_state(source: Path, target: Path) -> None:
    for part in _STATE:
        shutil.rmtree(target / part, ignore_errors=True)
        if (source / part).exists():
            shutil.copytree(source / part, target / part)


def turn(agent: Agent, blank: Turn, case: Case, texts: tuple[str, str], patience: float) -> Turn:
    before, after = texts
    agent.send("SessionStart", source="startup")
    try:
        agent.waited = 0
        agent.prompt()
        opening = agent.edit(case.path, after)
        time.sleep(PAUSE if blank.mode == "ahead" else 0)
        reply, waited = agent.stop(), agent.waited
        told_later = blank.bug and not reply.blocked and _told_later(agent, patience)
        if reply.blocked:
            agent.edit(case.path, before)
        repair_blocked = reply.blocked and agent.stop().blocked
    finally:
        _end(agent, case.path, before)
    said = reply.reason or reply.told
    return Turn(
        blank.project,
        blank.mode,
        blank.number,
        blank.bug,
        reply.blocked,
        waited,
        opening,
        told_later,
        repair_blocked,
        said,
    )


def tests_before_edit(agent: Agent, case: Case, texts: tuple[str, str]) -> bool:
    """Whether a test runner is ever seen while a turn opens, in a tree that a person has changed."""
    before, after = texts
    (agent.root / case.path).write_text(after, encoding="utf-8")
    agent.send("SessionStart", source="startup")
    seen = False
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(lambda: (agent.prompt(), agent.announce(case.path, before)))
        while not opening.done():
            seen = seen or any(_RUNNER.search(command) for command in _commands_in(agent.root))
            time.sleep(0.02)
        opening.result()
    _end(agent, case.path, before)
    return seen


def _told_later(agent: Agent, patience: float) -> bool:
    def settled() -> bool:
        status = json.loads(agent.command("status", "--json").stdout)
        return not status["debt"] or any(red["regression"] for red in status["red"])

    _until(settled, patience, every=2)
    return "[regression]" in agent.prompt().told


def _end(agent: Agent, path: str, text: str) -> None:
    agent.send("SessionEnd", reason="other")
    if not _until(lambda: not _commands_in(agent.root), 30, every=0.1):
        print(f"  still running after the session's end: {_commands_in(agent.root)}", flush=True)
    (agent.root / path).write_text(text, encoding="utf-8")


def _commands_in(root: Path) -> list[str]:
    seen = (process.info for process in psutil.process_iter(["cwd", "cmdline"]))
    return [" ".join(info["cmdline"] or ()) for info in seen if Path(info["cwd"] or "/").is_relative_to(root)]


def _until(holds: Callable[[], bool], seconds: float, every: float) -> bool:
    end = time.monotonic() + seconds
    while not (held := holds()) and time.monotonic() < end:
        time.sleep(every)
    return held
