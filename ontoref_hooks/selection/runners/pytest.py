"""pytest, by the functions that each test enters."""

from collections.abc import Sequence
from itertools import pairwise

from ontoref_hooks.selection.model import Suite
from ontoref_hooks.selection.python import commands
from ontoref_hooks.selection.python.choosing import choose, test_files, unrecorded
from ontoref_hooks.selection.python.launching import run

__all__ = ["choose", "command", "run", "test_files", "unrecorded"]

_TAKE_A_PATH = {
    "-c",
    "-k",
    "-m",
    "-o",
    "-p",
    "--config-file",
    "--rootdir",
    "--ignore",
    "--deselect",
    "--cov",
    "--cov-config",
}


def command(suite: Suite, tests: Sequence[str]) -> str:
    start, rest = commands.split_at(suite, ["pytest", "py.test"]) or (["python", "-m", "pytest"], [])
    options = [
        word
        for before, word in pairwise(["", *rest])
        if before in _TAKE_A_PATH
        or word.startswith("-")
        or not ("*" in word or (suite.folder / word.partition("::")[0]).exists())
    ]
    if any(word.startswith("--cov") for word in options):
        options.append("--no-cov")
    parts = (test.partition("::") for test in tests)
    ids = [commands.from_folder(suite, file) + colons + name for file, colons, name in parts]
    return commands.pasteable(suite, [*start, *options, *ids])
