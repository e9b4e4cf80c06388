"""Which worktrees an event concerns."""

import os
from collections.abc import Sequence

from msgspec import Struct

from .. import shell
from ..hosts.events import Event
from ..repo import worktree
from ..repo.worktree import Worktree
from . import open_turns

_MOST_FOLDERS = 64  # that one command is followed into


class Concern(Struct, kw_only=True):
    worktree: Worktree
    here: bool  # the event is about this worktree, and not only about a session with a turn open in it
    script: shell.Script | None  # the event's command


def concerns(event: Event) -> list[Concern]:
    edited = _holding(event.paths)
    at_hand = edited or _holding([event.cwd])
    noted, script = open_turns.roots(event.session), None
    if event.kind == "before-tool" and event.command:
        script = shell.read(event.command, event.cwd)
        folders = [*script.folders(), *dict.fromkeys(map(os.path.dirname, script.writes))]
        at_hand += _holding([os.path.realpath(folder) for folder in folders[:_MOST_FOLDERS] if folder != event.cwd])
    found = {each.root: (each, True) for each in at_hand if each.root in noted or each.has_terms}
    for root in (root for root in noted if root not in found and not edited):
        if elsewhere := worktree.at(root):
            found[root] = elsewhere, False
        else:
            open_turns.drop(event.session, root)
    return [Concern(worktree=each, here=here, script=script) for each, here in found.values()]


def is_gated(folder: str) -> bool:
    return any(found.has_terms for found in _holding([folder]))


def _holding(paths: Sequence[str]) -> list[Worktree]:
    return [found for path in paths if (found := worktree.holding(path))]
