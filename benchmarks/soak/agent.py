"""One agent: it plays turns through the real hook, kills some of those calls, and holds each reply to the rules.

Every bug is a line with a name of its own, so a block's reason shows whose bugs it is about.
"""

import itertools
import json
import random
import re
import signal
import subprocess
import threading
import time
from collections import Counter

from msgspec import Struct, field

from .checkout import COMMON, HOOK, MAX_BLOCKS, Checkout

KILLED_SHARE = 0.04  # of hook calls get a signal, unless they end first
RESIDENT_SHARE = 0.03  # of them are accompanied by the death of the resident, or of children of it
_LONGEST_MESSAGE = 4.0  # seconds
BUG = re.compile(r"BUG-\w+-\w+")
LETTERS = str.maketrans("0123456789", "ghijklmnop")  # findings that differ only in a number are taken to be the same


class Turn(Struct):
    began: float = field(default_factory=time.time)
    bugs: dict[str, str] = {}  # those that it wrote and has not fixed, with their paths
    heard: str = ""  # every reason and notice
    blocks: int = 0
    killed: set[str] = set()  # the events whose hook was
    waited: float = 0


class Agent:
    def __init__(self, checkout: Checkout, number: int, seed: int) -> None:
        self.checkout, self.number = checkout, number
        self.random = random.Random(f"{seed} {number}")
        self._module = f"code/{number}/app.py"
        self.serial = itertools.count()
        self.turn = Turn()
        self.left: dict[str, str] = {}  # the bugs of its earlier turns
        self.last_took: dict[str, float] = {}
        self.counts: Counter[str] = Counter()
        self.violations: list[str] = []
        self.longest_wait = 0.0

    def play(self, turns: int) -> None:
        plays = {self._ask: 10, self._improve: 30, self._hang: 4}
        plays |= {self._break_own: 15, self._break_shared: 15, self._break_a_test: 15}
        for _ in range(turns):
            self.turn = Turn()
            self.send("UserPromptSubmit", prompt="Carry on.")
            if self.left and self.random.random() < 0.5:
                self._fix(self.left)
                self._finish()
            else:
                self.random.choices(list(plays), list(plays.values()))[0]()
            self.left |= self.turn.bugs
            self.counts["turns"] += 1
            if not self.turn.killed:
                self.longest_wait = max(self.longest_wait, self.turn.waited)

    def _ask(self) -> None:
        self.send("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
        self._finish()

    def _improve(self) -> None:
        for _ in range(self.random.randint(1, 2)):
            self._edit(self.random.choice([self._own_path(), self._shared_path(), self._module]))
        self._finish()

    def _break_own(self) -> None:
        self._break(self._own_path(), [f"own-{self.number}"])
        self._count_own_break()

    def _break_a_test(self) -> None:
        if self._module in self.left.values():  # a test that fails already cannot be broken
            self._fix(self.left)
            self._finish()
            return
        self._break(self._module, [f"tests-{self.number}"])
        self._count_own_break()
        self.counts["tests broken"] += 1

    def _count_own_break(self) -> None:
        if self.turn.killed:
            return
        self.counts["own breaks"] += 1
        self.counts["own breaks blocked"] += bool(self.turn.blocks)

    def _break_shared(self) -> None:
        # `quiet` names no finding, so a session is rightly told only once that it fails.
        self._break(self._shared_path(), ["lines", "each"])

    def _hang(self) -> None:
        path = self.random.choice([f"slow/{self.number}.txt", self._module])
        self._edit(path)
        self.checkout.hang_once(path)
        self._finish()
        self.counts["hangs"] += 1

    def _own_path(self) -> str:
        return f"own/{self.number}/{self.random.choice('ab')}.txt"

    def _shared_path(self) -> str:
        return COMMON if self.random.random() < 0.25 else f"shared/{self.number}.txt"

    def _break(self, path: str, contracts: list[str]) -> None:
        turn = self.turn
        announced = self._edit(path, bug=True)
        self._finish()
        if not announced:
            return
        self.counts["breaks"] += 1
        for name in (f"soak/{contract}" for contract in contracts):
            if re.search(rf"{name}\b|^\[unchecked\].*{path}", turn.heard, re.MULTILINE):
                continue
            # A Stop that is killed between its record and its reply has put the notice where `status` shows it.
            if "Stop" in turn.killed and any(n["subject"] == name for n in self.checkout.ledger("notice", turn.began)):
                self.counts["named in the ledger only"] += 1
            else:
                self._violation(f"lost break: {name} in {path}", turn.heard)

    def _fix(self, bugs: dict[str, str]) -> None:
        for path in sorted(set(bugs.values())):
            self._edit(path, fixing=bugs)

    def _edit(self, path: str, *, bug: bool = False, fixing: dict[str, str] | None = None) -> bool:
        """Write a file, and return whether its PreToolUse finished."""
        id = f"{self.number}-{next(self.serial)}".translate(LETTERS)
        call = {"tool_name": "Write", "tool_input": {"file_path": str(self.checkout.root / path)}, "tool_use_id": id}
        announced = self.send("PreToolUse", **call) is not None
        # Hosts go on when a hook dies. But an unannounced write to a file that another agent has named is, by the
        # rules, that agent's, and the audit of blocks could not tell.
        if not announced and path == COMMON:
            return False
        fixing = {} if fixing is None else fixing
        fixed = {name for name, where in fixing.items() if where == path}
        self.checkout.rewrite(path, f"BUG-{id}" if bug else f"line {id}", without=fixed)
        for name in fixed:
            del fixing[name]
        if bug:
            self.turn.bugs[f"BUG-{id}"] = path
        self.send("PostToolUse", **call)
        return announced

    def _finish(self) -> None:
        """Stop until the turn ends. After a block the agent repairs, or fails to, or says that it was asked for."""
        turn = self.turn
        if self.checkout.ahead:  # it writes its closing message, which gives the background time to start
            time.sleep(self.random.uniform(0, _LONGEST_MESSAGE))
        while (reply := self.send("Stop")) is None or reply.get("decision") == "block":
            if reply is None:
                continue
            if not self._audit(reply["reason"]):
                return
            lot = self.random.random()
            if lot < 0.7:
                self._fix(turn.bugs)
            elif lot < 0.9:
                self._edit(next(iter(turn.bugs.values())))

    def _audit(self, reason: str) -> bool:
        turn = self.turn
        turn.blocks += 1
        self.counts["blocks"] += 1
        folders = {path.rpartition("/")[0] for path in turn.bugs.values()}
        checks_of = {
            f"own/{self.number}": [f"own-{self.number}"],
            f"code/{self.number}": [f"tests-{self.number}"],
            "shared": ["lines", "each", "quiet"],
        }
        broken = {check for folder in folders for check in checks_of[folder]}
        if turn.blocks > MAX_BLOCKS:
            self._violation("forbidden block: past max_blocks", reason)
        elif not broken or not broken >= set(re.findall(r"soak/([\w-]+)", reason)):
            self._violation("forbidden block: for a check that the turn did not break", reason)
        elif not turn.bugs.keys() >= set(BUG.findall(reason)):
            self._violation("forbidden block: it shows a bug that is not the turn's", reason)
        else:
            return True
        return False

    def send(self, name: str, *, may_kill: bool = True, **fields: object) -> dict | None:
        """Return the reply, or None if the hook was killed, since a host then discards whatever it printed."""
        checkout, turn = self.checkout, self.turn
        event = {"hook_event_name": name, "session_id": f"agent-{self.number}", "cwd": str(checkout.root)} | fields
        doomed = self.random.random() < KILLED_SHARE and may_kill
        patience = self.random.uniform(0, 1.2 * self.last_took.get(name, 0.1))
        how = self.random.choice([signal.SIGTERM, signal.SIGKILL])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        killer = threading.Timer(patience, self._kill_residents, [random.Random(self.random.random())])
        began = time.monotonic()
        if self.random.random() < RESIDENT_SHARE and may_kill:
            killer.start()
        with subprocess.Popen([HOOK, "handle"], cwd=checkout.root, env=checkout.env, text=True, **pipes) as hook:
            try:
                printed, errors = hook.communicate(
                    json.dumps(event), timeout=patience if doomed else checkout.budget + 120
                )
                took = time.monotonic() - began
            except subprocess.TimeoutExpired:
                if not doomed:
                    self._violation(f"{name} hung", "")
                hook.send_signal(how if doomed else signal.SIGKILL)
                hook.wait()
                turn.killed.add(name)
                self.counts["hooks killed"] += 1
                return None
            finally:
                if killer.is_alive():
                    killer.join()
        if "The hook was killed before it replied" in printed and checkout.has_killed_since(began):
            turn.killed.add(name)
            self.counts["events lost with a child"] += 1
            return None
        self.last_took[name] = took
        turn.waited += self.last_took[name] if name != "UserPromptSubmit" else 0
        if hook.returncode or "[internal-error]" in printed:
            self._violation(f"{name} failed", printed + errors)
            return {}
        reply = json.loads(printed)
        turn.heard += f"{reply.get('reason', '')}\n{reply.get('systemMessage', '')}\n"
        return reply

    def _kill_residents(self, dice: random.Random) -> None:
        self.counts["residents killed"] += self.checkout.kill_residents(dice)

    def _violation(self, what: str, evidence: str) -> None:
        killed = f", with {' and '.join(sorted(self.turn.killed))} killed" if self.turn.killed else ""
        self.violations.append(f"{what} (agent {self.number}, turn {self.counts['turns']}{killed})\n{evidence.strip()}")
