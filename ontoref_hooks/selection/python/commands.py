"""The user's command, cut down to the part that starts the runner."""

import os
import posixpath
import shlex
from collections.abc import Collection

from ontoref_hooks.selection.model import Suite


def split_at(suite: Suite, programs: Collection[str]) -> tuple[list[str], list[str]] | None:
    """The words up to and after the runner, if the command is a simple one that names it."""
    if any(sign in suite.run for sign in ";&|<>$`\n"):
        return None
    try:
        words = shlex.split(suite.run)
    except ValueError:
        return None
    places = [place for place, word in enumerate(words) if posixpath.basename(word) in programs]
    return (words[: places[-1] + 1], words[places[-1] + 1 :]) if places else None


def from_folder(suite: Suite, path: str) -> str:
    return os.path.relpath(suite.root / path, suite.folder)


def pasteable(suite: Suite, words: list[str]) -> str:
    folder = os.path.relpath(suite.folder, suite.root)
    return shlex.join(words) if folder == "." else f"cd {shlex.quote(folder)} && {shlex.join(words)}"
