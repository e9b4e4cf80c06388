"""The user's command: narrowing it to some tests, and starting it so that its Python loads the probe."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp
from zlib import crc32

import msgspec
from msgspec import Struct

from ... import shell
from ...suites.model import Launch, Request, Suite
from ...suites.runner import Runner

# A function that is given a command without its wrappers, and returns how many of its words start the runner, or 0.
RunnerWords = Callable[[Sequence[str]], int]

_END_OF_WORD = re.compile(r"(?<=[^\s;&|()])(?=[\s;&|)]|$)")

PROBE = str(Path(__file__).with_name("probe"))

_SETS_PYTHONPATH = re.compile(r"(?<![^\s;&(])PYTHONPATH=")
_IGNORES_BYTECODE = re.compile(rb"__pycache__|\*\.py[c\[]")


class RunnerInvocation(Struct, frozen=True):
    """The place in a command where the runner is started."""

    start: str  # shell text, up to and with the runner
    runner: Sequence[str]  # the words that start the runner, without wrappers
    arguments: Sequence[str]  # as the shell's parser gives them, so that variables are still variables
    folder: Path
    end: str = ""  # shell text that closes a subshell

    def path(self, suite: Suite, file: str) -> str:
        """Return one of the suite's files as a path from the runner's folder."""
        return os.path.relpath(suite.root / file, self.folder)

    def options(self, with_a_value: Collection[str], names_tests: Callable[[str], bool]) -> list[str]:
        """Return the arguments less those that name tests. The options in `with_a_value` take the next word."""
        kept = []
        for before, word in pairwise(["", *self.arguments]):
            if word == "--":
                continue
            if before in with_a_value or word.startswith("-") or not names_tests(shell.shown(word)):
                kept.append(word)
        return kept

    def text(self, options: Sequence[str], *, before: Sequence[str] = (), after: Sequence[str] = ()) -> str:
        """Return the command with some of its own arguments, and with new words before and after them."""
        parts = [self.start, shlex.join(before), shell.spelled(options), shlex.join(after)]
        return " ".join(filter(None, parts)) + self.end


def starts(command: str, runner_words: RunnerWords) -> bool:
    """Tell whether shell text plainly starts a runner."""
    return any(runner_words(found.argv) for found in shell.read_pattern(command).commands)


def invocation(suite: Suite, runner_words: RunnerWords, fallback: str) -> RunnerInvocation:
    """Return the first place where the suite's command starts the runner; or `fallback`, if a script hides it.

    The parser gives no offsets, so this tries ever longer beginnings of the command, until one ends with the runner.
    """
    for word_end in _END_OF_WORD.finditer(suite.run):
        start, rest = suite.run[: word_end.start()], suite.run[word_end.start() :]
        end = ")" * (start.count("(") - start.count(")"))
        if any(statement.form is shell.Form.UNREADABLE for statement in shell.parse_text(start + end)):
            continue
        commands = shell.read(start + end, str(suite.folder)).commands
        if not commands:
            continue
        last = commands[-1]
        if last.folder is not None and runner_words(last.argv) == len(last.argv):
            return RunnerInvocation(start, last.argv, _first_words(rest, bool(end)), Path(last.folder), end)
    return RunnerInvocation(fallback, fallback.split(), [], suite.folder)


def _first_words(rest: str, in_subshell: bool) -> list[str]:
    """Return the words with which shell text goes on, up to the end of the simple command."""
    stand_in = "(runner" if in_subshell else "runner"  # for what came before, so that the text can be parsed
    statement = shell.parse_text(stand_in + rest)[0]
    if statement.body:
        statement = statement.body[0]
    return statement.words[1:]


def launch(runner: Runner, suite: Suite, request: Request, *, drops_databases: bool = False) -> Launch:
    """Return the user's command with the probe on its PYTHONPATH. `probe/ontoref_probe/plan.py` reads the plan."""
    variables = _variables(suite, request)
    test_files = []
    if request.targets is None:
        test_files = runner.test_files(suite)
    plan = {
        "runner": runner.name,
        "root": str(suite.root),
        "folder": str(request.folder),
        "notes": str(suite.notes),
        "targets": request.targets,
        "skip": request.skip,
        "test_files": test_files,
        "changed": request.changed,
        "as_written": request.as_written,
        "repeatable": request.repeatable,
        "record_seconds": request.record_seconds,
        "recorded": request.recorded,
        "lane": request.lane,
        "database_tag": _database_tag(suite),
        "drops_databases": drops_databases,
        "writes_bytecode": request.as_written or _ignores_bytecode(suite),
        "users_variables": {name: suite.env.get(name) for name in variables},
    }
    plan_file = request.folder / "plan"
    plan_file.write_bytes(msgspec.json.encode(plan))

    env = {**suite.env, **variables, "ONTOREF_PROBE_PLAN": str(plan_file), "ONTOREF_PROBE": PROBE}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [PROBE, env.get("PYTHONPATH")]))
    # A command that sets PYTHONPATH itself, as `PYTHONPATH=src pytest` does, gets the probe put in front there too.
    command = _SETS_PYTHONPATH.sub('PYTHONPATH="$ONTOREF_PROBE":', suite.run)
    return Launch(argv=["/bin/sh", "-c", command], env=env, folder=request.folder)


def cleanup(runner: Runner, suite: Suite) -> Launch | None:
    """Return a launch that runs no test and drops the hook's databases, if a server may have any.

    It is the user's command, since only the project's settings know how to reach the server.
    """
    if not any(suite.notes.glob("databases/*.server")):
        return None
    request = Request(folder=Path(mkdtemp(dir=suite.scratch)), targets=[])
    return launch(runner, suite, request, drops_databases=True)


def _variables(suite: Suite, request: Request) -> dict[str, str]:
    """Return the variables that must be set before the runner starts. The probe hides them from the tests."""
    variables = {}
    if not request.as_written:
        variables["COVERAGE_FILE"] = str(request.folder / "coverage")  # for `coverage run`
    if request.repeatable and "PYTHONHASHSEED" not in suite.env:
        variables["PYTHONHASHSEED"] = "1"
    return variables


def _database_tag(suite: Suite) -> str:
    """Return the part of a test database's name that tells this worktree and check from all others."""
    check = f"{suite.notes.name} {os.path.relpath(suite.folder, suite.root)}"
    digest = f"{crc32(os.fsencode(check)):08x}"
    return f"hook_{suite.worktree_id}_{digest[-6:]}"


def _ignores_bytecode(suite: Suite) -> bool:
    """Tell whether git plainly ignores Python's caches, so that a run may write them."""
    for folder in (suite.root, suite.folder):
        ignore_file = folder / ".gitignore"
        if ignore_file.is_file() and _IGNORES_BYTECODE.search(ignore_file.read_bytes()):
            return True
    return False
