"""The repository that is measured, and an agent that sends it events as Claude Code does."""

import itertools
import json
import random
import sqlite3
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from . import stage, ways

_DIRECTIVES = {
    "DIR-17": 'text = "Roll payments back."\ncommands = ["kubectl rollout undo *"]\n',
    "DIR-18": 'text = "The rollback is lifted."\nsupersedes = ["DIR-17"]\n',
}
_MODE = 'id = "triage"\nsteps = [{ id = "read", actor = "Agent" }, { id = "close", actor = "Human", cmd = "gh issue close" }]\n'  # noqa: E501
_IN_FORCE = "[validity]\nin_force = true\n"
_FILES_IN_A_FOLDER = 50


class Wrong(Exception):
    """What was about to be timed did not do its job."""


def insist(condition: object, complaint: str) -> None:
    if not condition:
        raise Wrong(complaint)


class Size(Struct, frozen=True):
    contracts: int = 133
    untracked: int = 136
    tracked: int = 0  # beyond one for each contract
    litter: int = 0  # further untracked files, which no contract reads


class Repository:
    def __init__(
        self,
        scratch: Path,
        checks: dict[str, str],
        size: Size,
        product: stage.Product,
        settings: str = "",
        way: ways.Way = "local",
    ) -> None:
        """`checks` gives the command for each folder."""
        self.scratch, self.root, self.checks = scratch, scratch / "repository", checks
        self.product, self.way = product, way
        self.env = {
            "HOME": str(scratch),
            "PATH": f"{product.hook.parent}:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "XDG_RUNTIME_DIR": str(scratch),
            "CLAUDE_PROJECT_DIR": str(self.root),
        }
        folders = list(checks)
        self.edited = f"{folders[0]}/main.txt"
        self.untracked = [f"{folders[n % len(folders)]}/draft-{n}.txt" for n in range(size.untracked)]
        for folder in folders:
            self.write(f"{folder}/main.txt", f"{folder}/main.txt\n")
        self._fill("bulk", size.tracked)
        self._write_terms(settings)
        self.write(".gitignore", ".claude/\n")
        (scratch / ".gitconfig").write_text("[user]\nname = bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n")
        self.run("git", "init", "-q")
        self.commit()
        self._fill("litter", size.litter)
        for path in self.untracked:
            self.write(path, f"{path}\n")
        self.run(product.hook, "trust", "--yes")
        if way in ("local", "project"):
            self.install(way)

    @classmethod
    def incident(cls, scratch: Path, size: Size, product: stage.Product, way: ways.Way = "local") -> "Repository":
        folders = (f"part{n:04}" for n in range(size.contracts))
        return cls(scratch, {folder: f"! grep -rn BUG {folder}" for folder in folders}, size, product, way=way)

    def _fill(self, top: str, count: int) -> None:
        """The files of a folder are links to one, or making and removing them would take longer than all the rest."""
        for first in range(0, count, _FILES_IN_A_FOLDER):
            self.write(original := f"{top}/{first}/{first}.txt", "filler\n")
            for n in range(first + 1, min(count, first + _FILES_IN_A_FOLDER)):
                (self.root / f"{top}/{first}/{n}.txt").hardlink_to(self.root / original)

    def _write_terms(self, settings: str) -> None:
        contracts = (
            f'[[contracts]]\nid = "{folder}"\nrun = {json.dumps(run)}\npay_at = "Turn"\nscope = ["{folder}/**"]\n'
            for folder, run in self.checks.items()
        )
        self.write(".ontoref/sows/work.toml", _IN_FORCE + "".join(contracts))
        self.write(".ontoref/hooks.toml", settings)
        self.write(".ontoref/modes/triage.toml", _MODE)
        for id, text in _DIRECTIVES.items():
            self.write(f".ontoref/directives/{id}.toml", text + _IN_FORCE)

    def install(self, scope: ways.Way) -> None:
        self.run(self.product.hook, "install", "--scope", scope)
        self.way = scope

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def run(self, *argv: str | Path) -> str:
        return subprocess.check_output(argv, cwd=self.root, env=self.env, text=True)

    def commit(self, *paths: str) -> None:
        self.run("git", "add", *(paths or ["-A"]))
        self.run("git", "commit", "-qm", "work")

    def timed(self, *argv: str | Path, status: int = 0) -> float:
        done = stage.timed(argv, self.root, self.env)
        insist(done.status == status, f"{argv[:3]} exited with {done.status}: {done.printed[:500]}")
        return done.seconds

    def status(self) -> float:
        """The seconds of a `git status` that lists each untracked file."""
        return self.timed("/usr/bin/env", "git", "status", "--porcelain", "--untracked-files=all")

    def runs(self) -> int:
        """Return how many checks have been run here, by the product's own ledger."""
        with closing(sqlite3.connect(self.root / ".git/ontoref-hooks/state.db")) as state:
            return state.execute("SELECT COUNT(*) FROM ledger WHERE kind = 'run'").fetchone()[0]


class Agent:
    """Each method gives the seconds that its event took. A reply that is not `{}` is an error, unless `expect`ed."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.server: ways.Server | None = None  # the plugin's, from the first event that needs it
        self.session, self._prompt = "bench", ""
        self.last_reply = ""
        self._handlers = ways.handlers(repository.way, repository.product, repository.root)
        self._serial = itertools.count()
        self._call: dict[str, object] = {}

    def close(self) -> None:
        if self.server:
            self.server.close()

    def event(self, name: str, **fields: object) -> dict[str, object]:
        usual = {"session_id": self.session, "prompt_id": self._prompt, "cwd": str(self.repository.root)}
        return {"hook_event_name": name, **usual, **fields}

    def _deliver(self, argv: list[str], event: dict[str, object]) -> stage.Timed:
        return stage.timed(argv, self.repository.root, self.repository.env, json.dumps(event).encode())

    def send(self, name: str, expect: str = "", **fields: object) -> float:
        handler, event, repository = self._handlers[name], self.event(name, **fields), self.repository
        if "argv" in handler:
            done = self._deliver(handler["argv"], event)
        else:
            self.server = self.server or ways.Server.start(repository.product, repository.root, repository.env)
            done = self.server.call(handler, event)
        self.last_reply = done.printed
        is_as_expected = expect in done.printed if expect else done.printed == "{}\n"
        insist(is_as_expected, f"{name} was answered {done.printed[:500]}")
        return done.seconds

    def peak_mb(self, name: str, expect: str) -> float:
        """Of the command and its children, of which a resident's is none."""
        argv = stage.with_peak(self.repository.product.python, self._handlers[name]["argv"])
        reply, peak = self._deliver(argv, self.event(name)).printed.splitlines()
        insist(expect in reply, f"{name} was answered {reply[:500]}")
        return int(peak) * 1024 / 1e6

    def prompt(self) -> float:
        self._prompt = f"prompt-{next(self._serial)}"
        return self.send("UserPromptSubmit", prompt="Why is the total in the cart off by one? See if you can fix it.")

    def before(self, tool: str, **arguments: str) -> float:
        self._call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call-{next(self._serial)}"}
        return self.send("PreToolUse", **self._call)

    def after(self) -> float:
        return self.send("PostToolUse", **self._call)

    def edit(self, text: str = "") -> float:
        """By default with content that is new, so that no result for it is known. Gives the time of PreToolUse."""
        path, text = self.repository.edited, text or f"edit {next(self._serial)}\n"
        seconds = self.before("Write", file_path=str(self.repository.root / path), content=text)
        self.repository.write(path, text)
        return seconds

    def stop(self, expect: str = "") -> float:
        return self.send("Stop", expect, last_assistant_message="The total is right now.", background_tasks=[])

    def prove_the_gate(self) -> None:
        """Insist that a break is blocked and that its repair passes. That also makes the private copy."""
        for _ in self.play_a_break():
            pass

    def play_a_break(self) -> Iterator[tuple[str, float]]:
        """Play a turn that is blocked and repaired, one Stop at a time."""
        self.prompt()
        self.edit(f"BUG {next(self._serial)}\n")
        yield "blocked stop", self.stop(expect='"decision":"block"')
        self.edit()
        yield "repaired stop", self.stop()

    def play(self) -> Iterator[tuple[str, float]]:
        """Play a question and a turn that edits, one event at a time."""
        yield "question", self.prompt()
        yield "idle stop", self.stop()
        yield "prompt", (prompt := self.prompt())
        yield "opening edit", (opening := self.edit())
        yield "after edit", self.after()
        yield "repeat edit", self.edit()
        yield "after edit", (after := self.after())
        yield "checking stop", (stop := self.stop())
        yield "opening", prompt + opening
        yield "turn", prompt + opening + stop
        yield "turn and after edit", prompt + opening + after + stop


def interleaved(
    agents: Mapping[str, Agent], round: int, play: Callable[[Agent], Iterator[tuple[str, float]]] = Agent.play
) -> Iterator[dict[str, float]]:
    """Yield the times of each event of `play`. The agents take it in a changing order, so that drift favours none."""
    names = random.Random(round).sample(list(agents), len(agents))
    for events in zip(*(play(agents[name]) for name in names), strict=True):
        yield {f"{event}, {name}": seconds for name, (event, seconds) in zip(names, events, strict=True)}
