"""What git brought into the tree between two snapshots: by a checkout, pull, merge, rebase, stash and the like."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Sequence
from itertools import groupby

from .. import shell
from ..repo.git import ABSENT, Git
from ..repo.snapshot import Snapshot, content_id
from ..shell import Script
from ..state.records.turns import Author, Call

_COMMITS = ("commit", "commit (amend)", "commit (initial)")
_FROM_A_STASH = frozenset(("pop", "apply"))
_FROM_A_COMMIT = frozenset(("checkout", "restore", "--squash", "--no-commit"))
_UNPACKING = ("pop", "apply", "branch")
_DROPPING = ("pop", "drop", "branch")
_OTHER_VERBS = ("list", "show", "clear", "create", "store")


def sources(git: Git, script: Script) -> list[str]:
    """The commits whose content a command may unpack with no trace in the reflog. Ask before it drops a stash."""
    names = []
    for words in (command.argv[1:] for command in script.commands if command.program == "git"):
        operands = [word.removeprefix("--source=") for word in words if word.isprintable()]
        if "stash" in words and _FROM_A_STASH.intersection(words):
            stash = next((word for word in operands if word.startswith("stash@")), "stash")
            names += [stash, f"{stash}^3"]  # the third parent holds its untracked files
        elif _FROM_A_COMMIT.intersection(words) or {"cherry-pick", "-n"}.issubset(words):
            names += operands
    return list(filter(None, git.objects([f"{name}^{{commit}}" for name in names]))) if names else []


def find(
    git: Git, before: Snapshot, after: Snapshot, bringers: Collection[Call], named: Collection[str]
) -> dict[str, Author]:
    """The changed paths in which git had a hand: "other" if it alone did, and "both" if somebody may have written too.

    `named` holds the paths that the turn's tools named meanwhile.
    """
    committed, arrived, reset = _moves(git, before.head, after.head)
    unpacked = set(after.conflicts).difference(before.conflicts)
    for source in {source for call in bringers for source in call.sources}:
        unpacked.update(path for path, (_, entry) in git.between(before.head, source).items() if entry.mode != ABSENT)

    in_head = {path: content_id(entry) for path, (_, entry) in git.between(after.anchor, after.head).items()}
    found: dict[str, Author] = {}
    presumed = []
    for path in before.differences(after):
        written = path in committed or path in named
        if path in arrived and after.changes.get(path, arrived[path]) == arrived[path]:
            found[path] = "both" if written else "other"
        elif path not in arrived and path not in unpacked and after.changes.get(path) == in_head.get(path):
            continue  # uncommitted work was discarded or stashed, which is the act of whoever had git do it
        elif bringers and not written:  # a stash, a restore, a conflict
            found[path] = "other"
            presumed.append(path)
        elif path in unpacked or (path in arrived and (bringers or path not in reset)):  # a reset may touch no file
            found[path] = "both"
    if any(call.opaque for call in bringers):  # another program ran beside git
        novel = _never_stored(git, after, presumed)
        for path in presumed:
            from_git = path in unpacked or path in arrived
            if path in novel and not from_git:
                del found[path]
            elif path in novel or not from_git:
                found[path] = "both"
    return found


def _moves(git: Git, old: str, new: str) -> tuple[set[str], dict[str, str], set[str]]:
    """As HEAD moved: the paths that were committed, the content that came otherwise, and the paths of mere resets."""
    committed: set[str] = set()
    arrived: dict[str, str] = {}
    reset: set[str] = set()
    if old == new or not new:
        return committed, arrived, reset
    moves = git.moves(old)[::-1]
    if not moves:  # with no reflog, a commit cannot be told from a pull
        arrived = {path: content_id(entry) for path, (_, entry) in git.between(old, new).items()}
        return set(arrived), arrived, reset
    # A rebase is many moves, which take the turn's own commit away and put it back. Only their sum counts.
    for commits, group in groupby(moves, key=lambda move: move[0] in _COMMITS):
        stretch = list(group)
        difference = git.between(stretch[0][1], stretch[-1][2])
        if commits:
            committed.update(difference)
            continue
        if all(action == "reset" for action, _, _ in stretch):
            reset.update(difference.keys() - arrived.keys())
        arrived |= {path: content_id(entry) for path, (_, entry) in difference.items()}
    return committed, arrived, reset


def _never_stored(git: Git, snapshot: Snapshot, paths: Sequence[str]) -> set[str]:
    """Those of `paths` that are regular files, with content that git does not have and so cannot have brought."""
    repositories: dict[str, list[str]] = {}
    for path in paths:
        if snapshot.changes.get(path, "").startswith(("100644:", "100755:")):
            folder = os.path.dirname(path)
            while folder and not os.path.lexists(f"{git.root}/{folder}/.git"):  # a submodule has objects of its own
                folder = os.path.dirname(folder)
            repositories.setdefault(folder, []).append(path)
    novel = set()
    for folder, held in repositories.items():
        there = Git(f"{git.root}/{folder}", git.deadline)
        blobs = there.blobs([os.path.relpath(f"/{path}", f"/{folder}") for path in held])
        stored = there.stored(blobs)
        novel |= {path for path, blob in zip(held, blobs, strict=True) if blob not in stored}
    return novel


def uses_stash(script: shell.Script) -> bool:
    return any(command.program == "git" and "stash" in command.argv for command in script.commands)


def stashes_left_by(script: shell.Script, listed: list[str], own: Collection[str]) -> int | None:
    """How many stashes there are after a command in which git unpacks none but the turn's; None after any other.

    `listed` holds those there are now. A push with nothing to save makes none, so the count has to be checked.
    """
    is_own = [stash in own for stash in listed]
    for command in script.commands:
        if command.program != "git" or "stash" not in command.argv:
            if shell.read_pattern(shlex.join(command.argv)).brings:
                return None
            continue
        verb, *rest = [word for word in command.argv[command.argv.index("stash") + 1 :] if word[:1] != "-"] or [""]
        number = rest[0].removeprefix("stash@{").removesuffix("}") if rest else "0"
        if verb not in (*_UNPACKING, *_DROPPING, *_OTHER_VERBS):
            is_own.insert(0, True)
        elif verb not in _OTHER_VERBS:
            if not number.isdecimal() or int(number) >= len(is_own) or (verb in _UNPACKING and not is_own[int(number)]):
                return None
            if verb in _DROPPING:
                del is_own[int(number)]
    return len(is_own)
