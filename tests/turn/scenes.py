"""The words that these tests share."""

import base64
import contextlib
import functools
import re
import shlex
import time

from harness import Project, Session, eventually

from ontoref_hooks.base import files
from ontoref_hooks.repo import worktree
from ontoref_hooks.state.store import Store

UNREADABLE = "! grep -rq BUG src"  # a check that fails without saying where


def tick():
    """Let the clock that stamps files move on, as it has by the time that a real hook has started."""
    time.sleep(1.2 * files.TICK_NS / files.SECOND_NS)


def opaque(command):
    """The same command, in a form that no reader of shell text can see into."""
    return f"echo {base64.b64encode(command.encode()).decode()} | base64 -d | sh"


def codes(answer):
    """The codes of the notices that the user is given, or "block"."""
    return ["block"] * answer.blocked + re.findall(r"^\[([a-z-]+)\]", answer.to_user, re.MULTILINE)


class Repo(Project):
    def branch(self, name, changes):
        """Commit these files on a new branch, and come back."""
        self.sh(f"git checkout -q -b {name}")
        for path, content in changes.items():
            self.write(path, content)
        self.sh("git add -A && git commit -q -m theirs && git checkout -q -")

    def age(self, table, field, seconds):
        """Take seconds off a field of the stored state, such as "charges.busy", in place of waiting."""
        *path, name = field.split(".")
        with contextlib.closing(Store.open(worktree.at(str(self.root)))) as store:
            for key, doc in store.all(table).items():
                holder = functools.reduce(getattr, path, doc)
                setattr(holder, name, getattr(holder, name) - seconds)
                store.put(table, key, doc)
            store.commit()


class Agent(Session):
    def send(self, name, **fields):
        tick()
        answer = super().send(name, **fields)
        assert "[internal-error]" not in answer.to_user, answer
        return answer

    def edit_unheard(self, path, content):
        """An edit with no after-tool event."""
        self.before("Write", file_path=str(self.cwd / path))
        self.project.write(self.cwd / path, content)


class Barrier:
    """A place in a check at which its next run waits, once it is armed, until the test lets it go on."""

    def __init__(self, project, name="barrier"):
        self.armed, self.reached = project.scratch / f"{name}-armed", project.scratch / f"{name}-reached"
        armed, reached = shlex.quote(str(self.armed)), shlex.quote(str(self.reached))
        self.command = f"if mv {armed} {reached} 2>/dev/null; then while [ -e {reached} ]; do sleep 0.02; done; fi"

    def arm(self):
        self.armed.touch()

    def wait(self):
        eventually(self.reached.exists)

    def release(self):
        self.reached.unlink()
