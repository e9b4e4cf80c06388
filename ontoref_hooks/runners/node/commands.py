"""Finds the runner in the user's command, and narrows that command to some tests."""

import json
import os
import re
import shlex
from collections.abc import Collection, Sequence
from itertools import dropwhile
from pathlib import Path

from ... import shell
from ...suites.model import Suite, file_of
from .imports import text_of

_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn")
_LAUNCHERS = ("node", "pnpm", "yarn")  # each starts the program that it is given
_NAME_OPTION = re.compile(r"\s(-t|--test-?name-?pattern)\b", re.IGNORECASE)
_SPECIAL_IN_A_PATTERN = re.compile(r"[][\\^$.*+?(){}|]")
_MOST_NAMES = 5  # with more failed tests than this, the command names only their files


def starts(command: str, programs: Collection[str]) -> bool:
    """Tell whether shell text plainly starts one of the programs."""
    if not any(program in command for program in programs):
        return False
    return any(_is_runner(each.argv, programs) for each in shell.read_pattern(command).commands)


def narrowed(suite: Suite, tests: Sequence[str], programs: Collection[str], file_options: Sequence[str]) -> str:
    """Return the user's command with the tests as further arguments, or unchanged if it cannot pass any on."""
    run = suite.run.strip()
    last = _last_command(run, suite.folder)
    if not tests or last is None or last.folder is None:
        return run
    script = ""
    if not _is_runner(last.argv, programs):
        script = _package_script(last.argv, Path(last.folder))
        inner = _last_command(script, Path(last.folder))
        if inner is None or inner.folder != last.folder or not _is_runner(inner.argv, programs):
            return run

    arguments = []
    if last.program == "npm" and "--" not in last.argv:
        arguments.append("--")
    if not _NAME_OPTION.search(f"{run} {script}"):
        arguments += _name_filter(suite, tests)
    arguments += file_options
    for file in dict.fromkeys(map(file_of, tests)):
        path = os.path.relpath(suite.root / file, last.folder)
        arguments.append(f"./{path}" if path.startswith("-") else path)
    return f"{run} {shlex.join(arguments)}"


def _is_runner(argv: Sequence[str], programs: Collection[str]) -> bool:
    first, *others = (os.path.basename(word) for word in argv if not word.startswith("-"))
    if first in _LAUNCHERS:
        return any(word in programs for word in others)
    return first in programs


def _last_command(text: str, folder: Path) -> shell.Command | None:
    """Return the command that would receive words added to the end of shell text."""
    statements = shell.parse_text(text)
    commands = shell.read(text, str(folder)).commands
    if not statements or not commands or "#" in text or text.endswith((";", "&")):
        return None
    if statements[-1].form is not shell.Form.SIMPLE or statements[-1].stdin is not None:
        return None
    words = list(dropwhile(shell.is_assignment, statements[-1].words))
    if not words:
        return None
    # The reader also follows `sh -c`, whose further arguments do not go to the command inside.
    layers, _, _ = shell.unwrap(words, str(folder))
    if os.path.basename(layers[-1][0]) != commands[-1].program:
        return None
    return commands[-1]


def _package_script(argv: Sequence[str], folder: Path) -> str:
    """Return the text of the script in package.json that a command such as `npm test` runs, or an empty string."""
    manager, *arguments = argv
    if "--" in arguments:
        arguments = arguments[: arguments.index("--")]
    names = [word for word in arguments if word not in ("run", "run-script", "--silent", "-s")]
    if os.path.basename(manager) not in _PACKAGE_MANAGERS or len(names) != 1:
        return ""
    try:
        return str(json.loads(text_of(folder / "package.json"))["scripts"][names[0]]).strip()
    except (ValueError, LookupError, TypeError):
        return ""


def _name_filter(suite: Suite, tests: Sequence[str]) -> list[str]:
    """Return the option that picks these tests by name, or nothing if a name is not written out in its file.

    Such a name was computed, and may differ in the next run.
    """
    if len(tests) > _MOST_NAMES:
        return []
    patterns = []
    for test in tests:
        file, _, name = test.partition("::")
        own_name = name.rpartition(" > ")[2]
        if not own_name or own_name not in text_of(suite.root / file):
            return []
        patterns.append(_SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", own_name))
    return ["-t", f"({'|'.join(dict.fromkeys(patterns))})$"]
