"""Takes the user's command apart at the runner, to make one that runs given tests."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from ... import shell
from ...suites.model import Suite

# It is given a command without its wrappers, and returns how many of the words start the runner, or 0.
RunnerWords = Callable[[Sequence[str]], int]

_END_OF_WORD = re.compile(r"(?<=[^\s;&|()])(?=[\s;&|)]|$)")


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

    def options(self, valued: Collection[str], names_tests: Callable[[str], bool]) -> list[str]:
        """Return the arguments less those that name tests. The options in `valued` take the next word."""
        kept = []
        for before, word in pairwise(["", *self.arguments]):
            if word == "--":
                continue
            if before in valued or word.startswith("-") or not names_tests(shell.shown(word)):
                kept.append(word)
        return kept

    def text(self, options: Sequence[str], *, before: Sequence[str] = (), after: Sequence[str] = ()) -> str:
        """Return the command with some of its own arguments, and with new words before and after them."""
        parts = [self.start, shlex.join(before), shell.spelled(options), shlex.join(after)]
        return " ".join(filter(None, parts)) + self.end


def starts(command: str, runner_words: RunnerWords) -> bool:
    """Tell whether shell text plainly starts a runner."""
    return any(runner_words(found.argv) for found in shell.read_pattern(command).commands)


def invocation(suite: Suite, runner_words: RunnerWords, otherwise: str) -> RunnerInvocation:
    """Return the first start of the runner in the suite's command. `otherwise` serves if a script hides it."""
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
    return RunnerInvocation(otherwise, otherwise.split(), [], suite.folder)


def _first_words(rest: str, in_subshell: bool) -> list[str]:
    """Return the words with which shell text goes on, up to the end of the simple command."""
    statement = shell.parse_text("(" * in_subshell + "runner" + rest)[0]
    if statement.body:
        statement = statement.body[0]
    return statement.words[1:]
