"""Real repositories, the real command, and a scripted agent. Nothing here sees the real home folder or environment."""

import atexit
import contextlib
import functools
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil

from ontoref_hooks.commands import trust
from ontoref_hooks.workspace import Workspace

SOURCE = Path(__file__).resolve().parent.parent
BIN = Path(sysconfig.get_path("scripts"))
HOOK = str(BIN / "ontoref-hook")
LAUNCHER = [sys.executable, "-ESP", str(SOURCE / "ontoref_hooks/launch.py")]  # as `install` has a host run it
NO_BUG = "! grep -rn BUG src"  # a check whose findings can be read


def toml(fields):
    """A document of inline values. None leaves a key out."""

    def value(item):
        if isinstance(item, dict):
            return "{ " + ", ".join(pairs(item)) + " }"
        if isinstance(item, list | tuple):
            return f"[{', '.join(map(value, item))}]"
        return json.dumps(item, ensure_ascii=False)

    def pairs(table):
        return [f"{key} = {value(item)}" for key, item in table.items() if item is not None]

    return "\n".join(pairs(fields)) + "\n"


def eventually(condition, seconds=30):
    """Wait for something that another process brings about, and return it."""
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return found


def loops(project):
    """The processes that work in the background of the project. One outlives a test whose session does not end."""
    found = psutil.process_iter(["cmdline", "cwd"])
    return [p for p in found if (p.info["cmdline"] or [""])[-1] == "--ahead" and p.info["cwd"] == str(project.root)]


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@functools.cache
def runtime_folder():
    """One for all of this process's tests, so that they share a resident. That ends when the folder is removed."""
    folder = tempfile.mkdtemp(prefix="ontoref-", dir="/tmp")  # a socket's path has to be short
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class Project:
    """A repository with src/app.py, src/lib.py and notes.md in one commit. `scratch` is the folder around it."""

    def __init__(self, scratch, name="the project"):
        self.scratch = Path(scratch).resolve()
        self.root, self.home = self.scratch / name, self.scratch / "home"
        self.tally = self.scratch / "tally"
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid\n")
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([str(BIN), "/usr/local/bin", "/usr/bin", "/bin"]),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_RUNTIME_DIR": runtime_folder(),
            "ONTOREF_HOOK_RESIDENT": os.environ.get("ONTOREF_HOOK_RESIDENT", "1"),
        }
        for path in ("src/app.py", "src/lib.py", "notes.md"):
            self.write(path, "fine\n")
        self.sh("git init -q -b main && git add -A && git commit -q -m first")

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def read(self, path):
        return (self.root / path).read_text()

    def sh(self, command, *, status=0, cwd=None, env=None, stdin=""):
        """`status` None accepts any. The result's `text` is all that was printed."""
        done = subprocess.run(
            ["/bin/sh", "-c", command],
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
        )
        done.text = done.stdout + done.stderr
        assert status in (None, done.returncode), f"exit {done.returncode}: {done.text}"
        return done

    def commit(self):
        self.sh("git add -A && git commit -q --allow-empty -m more")

    def run(self, *arguments, **options):
        """`ontoref-hook` with these arguments."""
        done = self.sh(shlex.join([HOOK, *map(str, arguments)]), **options)
        assert "Traceback" not in done.stderr and "has a fault" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        answer = json.loads(self.run(*arguments, "--json", **options).stdout)
        assert answer["version"] == 1
        return answer

    def contract(self, id, run=NO_BUG, **keys):
        """A Turn contract whose runs `ran` will tell of."""
        return {"id": id, "run": f"echo {id} >> {shlex.quote(str(self.tally))}; {run}", "pay_at": "Turn"} | keys

    def ran(self):
        """The contracts that have started since the last call, in order."""
        ids = self.tally.read_text().split() if self.tally.exists() else []
        self.tally.write_text("")
        return ids

    def sow(self, id, *contracts, at=".ontoref/sows", **keys):
        usual = {"id": id, "scope": "src/**", "validity": {"in_force": True}, "contracts": contracts}
        return self.write(f"{at}/{id}.toml", toml(usual | keys))

    def directive(self, id, text, **keys):
        usual = {"id": id, "text": text, "validity": {"in_force": True}}
        return self.write(f".ontoref/directives/{id}.toml", toml(usual | keys))

    def settings(self, **keys):
        self.write(".ontoref/hooks.toml", toml(keys))

    def trust(self):
        """Commit the terms, and approve them: in this process, which spares each test a start of the command."""
        self.commit()
        with contextlib.chdir(self.root), mock.patch.dict(os.environ, self.env, clear=True):
            space = Workspace()
            with contextlib.closing(space.store):
                trust.approve(space, trust.new_commands(space))

    def gate(self, *contracts, **settings):
        """Trust one SOW, `job`, over src/; by default with the contract `no-bug`."""
        self.sow("job", *(contracts or [self.contract("no-bug")]))
        if settings:
            self.settings(**settings)
        self.trust()

    def states(self, kind="sow"):
        return {order["id"]: order["state"] for order in self.json(kind, "list")[f"{kind}s"]}

    def due(self, *arguments):
        return sorted(f"{due['sow']}/{due['contract']}" for due in self.json("dry-run", *arguments)["due"])

    def key(self, name, *, allowed=True):
        file = self.scratch / f"{name}-key"
        self.sh(shlex.join(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(file)]))
        if allowed:
            (self.root / ".ontoref").mkdir(exist_ok=True)
            with (self.root / ".ontoref/allowed_signers").open("a") as signers:
                signers.write(f"{name} {Path(f'{file}.pub').read_text()}")
        return file


class Answer:
    """What the hook printed, held to what every reply must be."""

    def __init__(self, printed):
        self.json = json.loads(printed)
        specific = self.json.get("hookSpecificOutput", {})
        self.blocked = self.json.get("decision") == "block"
        self.halted = self.json.get("continue") is False
        self.permission = specific.get("permissionDecision")
        self.reason = self.json.get("reason") or specific.get("permissionDecisionReason") or ""
        self.to_user = self.json.get("systemMessage", "")
        self.to_agent = specific.get("additionalContext", "")
        self.silent = self.json == {}
        assert self.permission in (None, "ask", "deny")
        for text in (self.reason, self.to_user, self.to_agent, self.json.get("stopReason", "")):
            assert len(text.encode().decode()) < 10_000 and "\x1b" not in text
        assert "ontoref-hooks failed" not in self.to_user, self.to_user

    def __repr__(self):
        return repr(self.json)


class Session:
    """An agent that speaks as Claude Code does. `told` is all that the user saw, and `heard` all that the agent did."""

    def __init__(self, project, id="one", cwd=None):
        self.project, self.id, self.cwd = project, id, Path(cwd or project.root)
        self.env = dict(project.env)
        self.command = [*LAUNCHER, "handle"]
        self.told = self.heard = ""
        self._calls = itertools.count()

    def event(self, name, **fields):
        return json.dumps({"hook_event_name": name, "session_id": self.id, "cwd": str(self.cwd)} | fields).encode()

    def start(self, data):
        """Send an event and do not wait. `finish` takes the process."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        hook = subprocess.Popen(self.command, cwd=self.cwd, env=self.env, **pipes)
        hook.unsent = data[60_000:]  # past what a pipe holds, `finish` sends the rest
        hook.stdin.write(data[:60_000])
        hook.stdin.flush()
        return hook

    def finish(self, hook):
        printed, errors = hook.communicate(hook.unsent, timeout=120)
        assert hook.returncode == 0, errors
        answer = Answer(printed)
        self.told += f"{answer.to_user}\n"
        self.heard += f"{answer.to_agent}\n{answer.reason}\n"
        return answer

    def send(self, name, **fields):
        return self.finish(self.start(self.event(name, **fields)))

    def prompt(self, text="Carry on."):
        return self.send("UserPromptSubmit", prompt=text)

    def before(self, tool, **arguments):
        """PreToolUse. `after` sends its pair."""
        self.call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"{self.id}-{next(self._calls)}"}
        return self.send("PreToolUse", **self.call)

    def after(self, *, failed=False):
        return self.send("PostToolUseFailure" if failed else "PostToolUse", **self.call)

    def edit(self, path, content):
        answer = self.before("Write", file_path=str(self.cwd / path))
        assert answer.permission is None, answer
        self.project.write(self.cwd / path, content)
        self.after()
        return answer

    def shell(self, command, *, status=0):
        answer = self.before("Bash", command=command)
        assert answer.permission is None, answer
        self.after(failed=self.project.sh(command, cwd=self.cwd, status=status).returncode != 0)
        return answer

    def stop(self, message="Done.", **fields):
        answer = self.send("Stop", last_assistant_message=message, **fields)
        assert not answer.to_agent
        return answer

    def turn(self, path, content):
        self.prompt()
        self.edit(path, content)
        return self.stop()
