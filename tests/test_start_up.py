"""What each kind of event imports and starts. That is most of its cost, and unlike a time it can be tested."""

import os
import sys
import time

import pytest
from harness import SOURCE, Project, Session

LAUNCHER = str(SOURCE / "ontoref_hooks/launch.py")
SPY = """
import posix, sys
log = posix.open(sys.argv.pop(1), posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC)

def note(event, details):
    if event == "import":
        posix.write(log, f"import {details[0]}\\n".encode())
    elif event in ("os.posix_spawn", "subprocess.Popen", "os.fork", "os.exec", "os.system"):
        posix.write(log, f"start {details[0] if details else event}\\n".encode())

sys.addaudithook(note)
__file__ = sys.argv[0] = sys.argv.pop(1)
exec(open(__file__).read())
"""
# Each costs as much as several of our own modules together.
DEAR = {"collections", "contextlib", "dataclasses", "datetime", "enum", "functools", "hashlib", "json", "pathlib", "re"}
DEAR |= {"site", "subprocess", "typing"}

# For each event: the programs that it starts, and the parts of the package that it must do without.
EVENTS = {
    "a prompt": ([], ["process", "shell", "payment"]),
    "a Stop after a question": ([], ["process", "shell", "payment", "turn", "terms.model"]),
    "an opening edit": (["git"], ["shell", "payment.runner", "terms.compiler"]),
    "the end of an edit": ([], ["process", "shell", "payment", "terms"]),
    "a repeat edit": ([], ["process", "shell", "payment", "terms"]),
    "ls": ([], ["process", "payment", "shell.parse"]),
    "the end of ls": ([], ["process", "shell", "payment", "terms"]),
    "a paying Stop": (["git", "sh", "git"], ["shell", "payment.findings", "terms.compiler"]),
    "a Stop after ls": ([], ["shell", "payment", "terms.model"]),
    "an event in a repository with no terms": ([], ["store", "process", "terms"]),
}


@pytest.fixture(scope="module")
def spied(tmp_path_factory):
    """For each event, what it imported and what it started, with signed terms, a directive and a mode."""
    project = Project(tmp_path_factory.mktemp("start-up"))
    key = project.key("lead")
    project.sow("job", project.contract("no-bug"), project.contract("slow", "make all", pay_at="Commit"))
    project.directive("DIR-1", "Do not deploy.", commands=["kubectl apply *"])
    project.write(".ontoref/modes/ship.toml", 'steps = [{ id = "tag", actor = "Human", cmd = "git tag *" }]')
    project.run("sow", "sign", "job", "--key", key)
    project.trust()
    time.sleep(0.05)  # a file younger than the kernel's clock tick is read again at each event
    agent, log, seen = Session(project), project.scratch / "spy", {}
    agent.turn("src/app.py", "first\n")
    agent.command = [sys.executable, "-ESP", "-c", SPY, str(log), LAUNCHER, "handle"]

    def note(name, answer):
        assert answer.silent, answer
        rows = [line.split(" ", 1) for line in log.read_text().splitlines()]
        seen[name] = {what for kind, what in rows if kind == "import"}, [what for kind, what in rows if kind == "start"]

    app = str(project.root / "src/app.py")
    note("a prompt", agent.prompt())
    note("a Stop after a question", agent.stop())
    note("an opening edit", agent.before("Write", file_path=app))
    project.write(app, "second\n")
    note("the end of an edit", agent.after())
    note("a repeat edit", agent.before("Write", file_path=app))
    note("ls", agent.before("Bash", command="ls -la src | head"))
    note("the end of ls", agent.after())
    note("a paying Stop", agent.stop())
    agent.shell("ls")
    note("a Stop after ls", agent.stop())
    agent.cwd = Project(project.scratch, "ungated").root
    note("an event in a repository with no terms", agent.before("Bash", command="make"))
    return seen


@pytest.mark.parametrize("event", EVENTS)
def test_an_event_starts_only_the_programs_that_it_needs(spied, event):
    assert [os.path.basename(program) for program in spied[event][1]] == EVENTS[event][0]


@pytest.mark.parametrize("event", EVENTS)
def test_an_event_imports_nothing_dear_and_nothing_from_a_third_party(spied, event):
    packages = {name.partition(".")[0] for name in spied[event][0]}
    assert packages - sys.stdlib_module_names == {"ontoref_hooks"}
    assert packages & DEAR == set()


@pytest.mark.parametrize("event", EVENTS)
def test_an_event_loads_only_the_parts_that_it_needs(spied, event):
    assert spied[event][0] & {f"ontoref_hooks.{part}" for part in EVENTS[event][1]} == set()


def test_the_launcher_finds_third_party_packages_when_an_event_needs_them(project, agent):
    project.gate()
    project.sow("job", project.contract("no-bug"), scope="src/[ab]*.py")  # compiling this takes pathspec
    agent.command = [sys.executable, "-ESP", LAUNCHER, "handle"]
    agent.shell("for f in src/app.py; do echo BUG > $f; done")  # and reading this, tree-sitter
    assert agent.stop().blocked, agent.told
