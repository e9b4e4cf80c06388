"""The user's command, taken apart at the runner, to make one that runs given tests."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from ... import shell
from ..model import Suite


class Invocation(Struct, frozen=True):
    start: str  # shell text, up to and with the runner
    arguments: list[str]
    folder: Path

    def path(self, suite: Suite, file: str) -> str:
        return os.path.relpath(suite.root / file, self.folder)

    def text(self, arguments: Iterable[str]) -> str:
        return f"{self.start} {shlex.join(arguments)}"


def invocation(suite: Suite, runner: str, otherwise: str) -> Invocation:
    """`runner` is a pattern for the words that start it. `otherwise` serves if a script or a Makefile has them."""
    inside = os.path.relpath(suite.folder, suite.root)
    enter = "" if inside == "." else f"cd {shlex.quote(inside)} && "
    found = re.search(rf"(?<![^\s/;&(])(?:{runner})(?![^\s;&|)])", suite.run)
    before = shell.read(suite.run[: found.end()], str(suite.folder)).commands if found else []
    if not found or not before or before[-1].folder is None:
        return Invocation(enter + otherwise, [], suite.folder)
    after = shell.read("runner" + suite.run[found.end() :], before[-1].folder).commands
    return Invocation(enter + suite.run[: found.end()], after[0].argv[1:] if after else [], Path(before[-1].folder))
