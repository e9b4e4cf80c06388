"""pytest, by the functions that each test enters."""

from collections.abc import Sequence
from itertools import pairwise

from ..model import Suite, file_of
from ..python import commands
from ..python.choosing import choose, test_files, unrecorded
from ..python.launching import run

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
    call = commands.invocation(suite, r"py\.?test", "python -m pytest")
    options = [
        word
        for before, word in pairwise(["", *call.arguments])
        if before in _TAKE_A_PATH or word.startswith("-") or not ("*" in word or (call.folder / file_of(word)).exists())
    ]
    if any(word.startswith("--cov") for word in options):
        options.append("--no-cov")
    return call.text(
        [*options, *(call.path(suite, file_of(test)) + test.removeprefix(file_of(test)) for test in tests)]
    )
