"""Means to bring faults about: checks that obey the test, and a hook that is tampered with as it starts."""

import shlex
import sys
from contextlib import closing

from harness import NO_BUG, eventually
from msgspec.structs import asdict

from ontoref_hooks.repo import worktree
from ontoref_hooks.state.ledger import Entry
from ontoref_hooks.state.store import Store

STATE = ".git/ontoref-hooks"


def tampered(code):
    """A command for `Session.command`: the hook, after some Python, and so with no resident."""
    return [
        "env",
        "ONTOREF_HOOK_RESIDENT=0",
        sys.executable,
        "-c",
        f"{code}\nfrom ontoref_hooks.entry import main\nmain()",
        "handle",
    ]


def with_clock_off_by(seconds):
    return tampered(
        f"import time\nreal = time.time_ns\ntime.time_ns = lambda: real() + {seconds} * 10**9\n"
        "time.time = lambda: time.time_ns() / 1e9"
    )


def store_of(project):
    return closing(Store.open(worktree.at(str(project.root))))


def ledger(project, *kinds):
    """The entries of these kinds, oldest first."""
    with store_of(project) as store:
        found = [entry for kind in Entry.__subclasses__() if kind.kind in kinds for entry in store.entries(kind)]
    return [asdict(entry) | {"kind": entry.kind} for entry in sorted(found, key=lambda entry: entry.at)]


def once_broken(script):
    """A check that passes until src/ has a bug, and then does this."""
    return f"grep -rq BUG src || exit 0; {script}"


class Switch:
    """A file outside the repository, through which a check and a test speak to each other."""

    def __init__(self, project, name):
        self.file = project.scratch / name
        self.path = shlex.quote(str(self.file))

    def __str__(self):
        return self.path

    def on(self):
        self.file.touch()

    def off(self):
        self.file.unlink()

    def words(self):
        return self.file.read_text().split() if self.file.exists() else []

    def wait_for(self, count=1):
        return eventually(lambda: len(words := self.words()) >= count and words)

    @property
    def awaited(self):
        """Shell that waits until it is on."""
        return f"until test -e {self}; do sleep 0.02; done"


class Hang:
    """A check that hangs while its switch is on, and notes its process id when it does."""

    def __init__(self, project, then=NO_BUG):
        self.switch, self.pids = Switch(project, "hang"), Switch(project, "pids")
        self.run = f"if test -e {self.switch}; then echo $$ >> {self.pids}; exec sleep 120; fi; {then}"
