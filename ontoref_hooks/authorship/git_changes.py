"""The changes that git itself made between two snapshots: by a checkout, pull, merge, rebase, stash and the like."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Sequence
from itertools import groupby

from msgspec import Struct

from .. import shell
from ..repo.git import ABSENT, Git
from ..repo.snapshot import Snapshot, content_id
from ..state.records.turns import Author, Call

_COMMIT_ACTIONS = ("commit", "commit (amend)", "commit (initial)")
_FROM_A_STASH = frozenset(("pop", "apply"))
_FROM_A_COMMIT = frozenset(("checkout", "restore", "--squash", "--no-commit"))
# Subcommands of `git stash`. Any other word, or none, pushes a stash.
_APPLYING_VERBS = ("pop", "apply", "branch")
_DROPPING_VERBS = ("pop", "drop", "branch")
_NEUTRAL_VERBS = ("list", "show", "clear", "create", "store")


class _GitActivity(Struct, kw_only=True):
    """What git did between two snapshots."""

    committed: set[str] = set()  # the paths that were committed
    arrived: dict[str, str] = {}  # by path: the content id that HEAD got by any other move, such as a pull
    reset: set[str] = set()  # those of the arrived paths that first came by a reset, which may touch no file
    unpacked: set[str] = set()  # the paths that git may have written without moving HEAD

    def may_have_written(self, path: str) -> bool:
        """Tell whether git had content for a path, from a move of HEAD or from another commit."""
        return path in self.unpacked or path in self.arrived


def sources(git: Git, script: shell.Script) -> list[str]:
    """Return the commits whose content a script may write into the tree with no trace in the reflog.

    Call this before the script runs, because it may drop a stash.
    """
    names = []
    for command in script.commands:
        if command.program != "git":
            continue
        words = command.argv[1:]
        operands = [word.removeprefix("--source=") for word in words if word.isprintable()]
        if "stash" in words and _FROM_A_STASH.intersection(words):
            stash = next((word for word in operands if word.startswith("stash@")), "stash")
            names += [stash, f"{stash}^3"]  # the third parent holds its untracked files
        elif _FROM_A_COMMIT.intersection(words) or {"cherry-pick", "-n"}.issubset(words):
            names += operands
    if not names:
        return []
    commits = git.objects([f"{name}^{{commit}}" for name in names])
    return [commit for commit in commits if commit]


def find(
    git: Git, before: Snapshot, after: Snapshot, git_calls: Collection[Call], named: Collection[str]
) -> dict[str, Author]:
    """Return the changed paths that git wrote: "other" if only git did, and "both" if somebody may have written too.

    `git_calls` are the turn's commands in which git updates files. `named` holds the paths that the turn's tools
    named between the two snapshots.
    """
    activity = _read_reflog(git, before.head, after.head)
    activity.unpacked = _unpacked_paths(git, before, after, git_calls)
    in_head = _new_contents(git, after.anchor, after.head)
    found: dict[str, Author] = {}
    presumed = []  # the paths that are put down to git only because a git command ran
    for path in before.differences(after):
        also_written = path in activity.committed or path in named
        arrived = activity.arrived.get(path)
        is_as_it_arrived = arrived is not None and after.changes.get(path, arrived) == arrived
        if is_as_it_arrived:
            found[path] = "both" if also_written else "other"
        elif not activity.may_have_written(path) and after.changes.get(path) == in_head.get(path):
            continue  # Uncommitted work was discarded or stashed, which is the act of whoever had git do it.
        elif git_calls and not also_written:  # a stash, a restore, a conflict
            found[path] = "other"
            presumed.append(path)
        elif path in activity.unpacked or (arrived is not None and (git_calls or path not in activity.reset)):
            found[path] = "both"
    if any(call.opaque for call in git_calls):
        _doubt_presumed(found, presumed, _never_stored(git, after, presumed), activity)
    return found


def _doubt_presumed(
    found: dict[str, Author], presumed: Sequence[str], never_stored: Collection[str], activity: _GitActivity
) -> None:
    """Correct `found` for the presumed paths, given that another program ran beside git and may have written them."""
    for path in presumed:
        from_git = activity.may_have_written(path)
        if path in never_stored and not from_git:
            del found[path]
        elif path in never_stored or not from_git:
            found[path] = "both"


def _unpacked_paths(git: Git, before: Snapshot, after: Snapshot, git_calls: Collection[Call]) -> set[str]:
    """Return the paths with new conflicts, and those that the calls may have taken from a stash or another commit."""
    unpacked = set(after.conflicts).difference(before.conflicts)
    for source in {source for call in git_calls for source in call.sources}:
        for path, (_, entry) in git.between(before.head, source).items():
            if entry.mode != ABSENT:
                unpacked.add(path)
    return unpacked


def _new_contents(git: Git, old: str, new: str) -> dict[str, str]:
    """Return the content id in the commit `new` of each path that differs from the commit `old`."""
    return {path: content_id(entry) for path, (_, entry) in git.between(old, new).items()}


def _read_reflog(git: Git, old_head: str, new_head: str) -> _GitActivity:
    """Return what happened to each path as HEAD moved from one commit to another."""
    activity = _GitActivity()
    if old_head == new_head or not new_head:
        return activity
    moves = git.moves(old_head)[::-1]
    if not moves:  # With no reflog, a commit cannot be told from a pull.
        arrived = _new_contents(git, old_head, new_head)
        return _GitActivity(committed=set(arrived), arrived=arrived)
    # A rebase is many moves, which take the turn's own commit away and put it back. Only their sum counts.
    for are_commits, group in groupby(moves, key=lambda move: move[0] in _COMMIT_ACTIONS):
        actions, starts, ends = zip(*group, strict=True)
        contents = _new_contents(git, starts[0], ends[-1])
        if are_commits:
            activity.committed.update(contents)
            continue
        if all(action == "reset" for action in actions):
            activity.reset.update(contents.keys() - activity.arrived.keys())
        activity.arrived |= contents
    return activity


def _never_stored(git: Git, snapshot: Snapshot, paths: Sequence[str]) -> set[str]:
    """Return the regular files among `paths` whose content git does not have, and so cannot have written."""
    repositories: dict[str, list[str]] = {}
    for path in paths:
        if snapshot.changes.get(path, "").startswith(("100644:", "100755:")):
            folder = os.path.dirname(path)
            while folder and not os.path.lexists(f"{git.root}/{folder}/.git"):  # a submodule has objects of its own
                folder = os.path.dirname(folder)
            repositories.setdefault(folder, []).append(path)
    never_stored = set()
    for folder, held in repositories.items():
        repository = Git(f"{git.root}/{folder}", git.deadline)
        blobs = repository.blobs([os.path.relpath(f"/{path}", f"/{folder}") for path in held])
        stored = repository.stored(blobs)
        never_stored |= {path for path, blob in zip(held, blobs, strict=True) if blob not in stored}
    return never_stored


def uses_stash(script: shell.Script) -> bool:
    """Tell whether a script runs `git stash`."""
    return any(command.program == "git" and "stash" in command.argv for command in script.commands)


def stashes_left_by(script: shell.Script, listed: list[str], own: Collection[str]) -> int | None:
    """Return how many stashes a script should leave, or None if git may write anything but the turn's own stashes.

    `listed` holds the stashes that exist now, and `own` those that the turn made. A push with nothing to save makes no
    stash, so the caller has to compare this count with the real one afterwards.
    """
    is_own = [stash in own for stash in listed]  # the stack of stashes, newest first
    for command in script.commands:
        if command.program != "git" or "stash" not in command.argv:
            if shell.read_pattern(shlex.join(command.argv)).git_updates_files:
                return None
            continue
        verb, number = _stash_verb_and_number(command.argv)
        if verb in _NEUTRAL_VERBS:
            continue
        if verb not in _APPLYING_VERBS and verb not in _DROPPING_VERBS:
            is_own.insert(0, True)
            continue
        if not number.isdecimal() or int(number) >= len(is_own):
            return None
        if verb in _APPLYING_VERBS and not is_own[int(number)]:
            return None
        if verb in _DROPPING_VERBS:
            del is_own[int(number)]
    return len(is_own)


def _stash_verb_and_number(argv: Sequence[str]) -> tuple[str, str]:
    """Return the subcommand of a `git stash` and the stash that it names: ("pop", "2") for `pop stash@{2}`."""
    after_stash = argv[argv.index("stash") + 1 :]
    operands = [word for word in after_stash if not word.startswith("-")]
    if not operands:
        return "", "0"
    if len(operands) == 1:
        return operands[0], "0"
    return operands[0], operands[1].removeprefix("stash@{").removesuffix("}")
