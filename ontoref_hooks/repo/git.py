"""Every question that is put to git. None of them changes the repository, needs a lock or uses the network."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from ..base import clock
from ..base.errors import Problem
from ..system import process

ABSENT = "000000"  # the mode of a path that is not there
SUBMODULE = "160000"
OLDEST = (2, 20)  # the oldest git that has been tried
_BATCH = 200  # paths on one command line
_MAX_MOVES = 200  # entries of the reflog that are read
_MAX_OUTPUT = 1 << 30  # bytes

# Of git's variables only these are passed on: they say where its programs and its settings are.
_KEPT_VARIABLES = ("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_ATTR_NOSYSTEM", "GIT_LFS_")
# A partial clone fetches any object that it is asked for and lacks. The first variable forbids that. An older git does
# not know it, so the second forbids every protocol.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# The user's values for these settings would change an answer, and no flag overrules them. The first two also reach the
# git that `status` starts in each submodule.
_SETTINGS = (
    "diff.ignoreSubmodules=none",
    "status.showUntrackedFiles=all",
    "i18n.logOutputEncoding=UTF-8",
    f"diff.orderFile={os.devnull}",
)
_EVERY_CHANGE = ("--no-renames", "--ignore-submodules=none")


class TreeEntry(Struct, kw_only=True):
    """A path as a commit holds it."""

    mode: str = ABSENT
    blob: str = ""


class GitStatus(Struct, kw_only=True):
    """What `git status` says of a worktree."""

    head: str  # empty before the first commit
    dirty: dict[str, TreeEntry]  # what may differ from HEAD, and HEAD's entry for it
    untracked: list[str] = []
    submodules: list[str] = []
    conflicts: list[str] = []


def _literal_pathspecs(paths: Collection[str]) -> list[str]:
    """Return the arguments that limit a command to some files and folders, whatever their names."""
    return ["--", *(f":(literal){path or '.'}" for path in paths)]


def _environment(index: str) -> dict[str, str]:
    """Return the variables for git: ours, less those that could point it at another repository."""
    env = {}
    for name, value in process.environment().items():
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES):
            env[name] = value
    env |= _OFFLINE
    if index:
        env["GIT_INDEX_FILE"] = index
    return env


def _batches(paths: Sequence[str]) -> list[Sequence[str]]:
    return [paths[first : first + _BATCH] for first in range(0, len(paths), _BATCH)]


def _add_changed_entry(status: GitStatus, line: str) -> None:
    """Add one line of `git status --porcelain=v2` to a status: "1" starts an ordinary change, and "u" a conflict."""
    if line[0] == "u":
        # A conflict has a mode and a blob for each of three stages. The second stage is HEAD's.
        _, _, submodule_state, _, mode, _, _, _, blob, _, path = line.split(" ", 10)
        status.conflicts.append(path)
    else:
        _, _, submodule_state, mode, _, _, blob, _, path = line.split(" ", 8)
    status.dirty[path] = TreeEntry(mode=mode, blob=blob)
    if submodule_state.startswith("S"):
        status.submodules.append(path)


class Git:
    """Runs git in one folder. Each method raises OutOfTime at the deadline, and a Problem if git fails."""

    def __init__(self, root: str, deadline: clock.Deadline | None = None) -> None:
        self.root = root
        self.deadline = deadline or clock.Deadline()

    def ask(self, *args: str, stdin: bytes = b"", accepted: Sequence[int] = (0,), index: str = "") -> str:
        """Run git and return its output.

        An exit status that is not among those `accepted` is an error. `index` names an index file to use.
        """
        env = _environment(index)
        argv = ["git", "--no-optional-locks"]
        for setting in _SETTINGS:
            argv += ["-c", setting]
        argv += args
        done = process.run(argv, self.root, env, self.deadline, stdin, kept=_MAX_OUTPUT, marked=False)
        if done.status is None:
            raise clock.OutOfTime
        if done.status == 127:
            raise Problem(f"git cannot be started ({done.complaint})", "Install git, or put it on PATH.")
        if done.status not in accepted:
            raise Problem(f"git {args[0]} failed in {self.root}: {done.complaint}")
        return os.fsdecode(done.out)

    def _ask_list(self, command: str, *args: str, index: str = "") -> list[str]:
        return self.ask(command, "-z", *args, index=index).split("\0")[:-1]

    def version_complaint(self) -> str:
        """Return a sentence that says that git is too old, or "" if it is not."""
        # This does not use `ask`, whose options an old git refuses.
        said = os.fsdecode(process.run(["git", "version"], self.root, _environment(""), self.deadline).out)
        version = re.search(r"(\d+)\.(\d+)", said)
        if version and (int(version[1]), int(version[2])) < OLDEST:
            return f"git {version[0]} is too old; {OLDEST[0]}.{OLDEST[1]} or later is needed."
        return ""

    def status(self) -> GitStatus:
        """Return HEAD and every path that may differ from it."""
        # Each flag overrules a setting that would hide a change or add work.
        flags = "--porcelain=v2 --branch --no-ahead-behind --no-renames -uall --ignore-submodules=none"
        # The untracked come last, and may be very many. A folder among them is a repository of its own.
        tracked, *untracked = self.ask("status", "-z", *flags.split()).removesuffix("\0").split("\0? ")
        status = GitStatus(head="", dirty={}, untracked=[path for path in untracked if path[-1] != "/"])
        for line in tracked.split("\0"):
            if line.startswith("# branch.oid ") and not line.endswith("(initial)"):
                status.head = line.split()[2]
            elif line[0] in "1u":
                _add_changed_entry(status, line)
        return status

    def between(self, old: str, new: str) -> dict[str, tuple[TreeEntry, TreeEntry]]:
        """Return the old and new entry of each path that differs between two commits. "" is a commit with no files."""
        if old == new:
            return {}
        rows = self._ask_list(
            "diff-tree", "-r", *_EVERY_CHANGE, old or self._empty_tree(), new or self._empty_tree(), "--"
        )
        found = {}
        for header, path in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = header[1:].split()
            found[path] = TreeEntry(mode=old_mode, blob=old_blob), TreeEntry(mode=new_mode, blob=new_blob)
        return found

    def _empty_tree(self) -> str:
        return self.ask("hash-object", "-t", "tree", os.devnull).strip()

    def moves(self, since: str) -> list[tuple[str, str, str]]:
        """Return the moves of HEAD since it was at a commit, by its reflog: (action, from, to), newest first."""
        log = self._ask_list("log", "-g", f"-{_MAX_MOVES}", "--no-show-signature", "--format=%H %gs")
        rows = [row.split(" ", 1) for row in log]
        moves = []
        for (commit, subject), (previous, _) in zip(rows, [*rows[1:], (since, "")], strict=False):
            if commit == since:
                break
            moves.append((subject.partition(":")[0], previous, commit))
        return moves

    def objects(self, names: Sequence[str]) -> list[str]:
        """Return the id of the object that each name stands for, or "" where git has no such object."""
        listed = os.fsencode("".join(f"{name}\n" for name in names))
        # Exit 128 is for a name such as stash@{9} or @{upstream} that leads nowhere, and ends the answers.
        rows = self.ask("cat-file", "--batch-check=%(objectname)", stdin=listed, accepted=(0, 128)).split("\n")[:-1]
        return ["" if " " in row else row for row in rows]

    def stored(self, blobs: Sequence[str]) -> set[str]:
        """Return those of the ids that the repository holds. Unlike `cat-file`, this fetches none of the others."""
        flags = "--objects --no-walk --missing=allow-any --ignore-missing --stdin"
        return set(self.ask("rev-list", *flags.split(), stdin="".join(f"{blob}\n" for blob in blobs).encode()).split())

    def blobs(self, paths: Sequence[str]) -> list[str]:
        """Return the id that each regular file would be stored under, after filters and conversion of line ends."""
        ids = []
        for batch in _batches(paths):
            ids += self.ask("hash-object", "--", *batch).split()
        return ids

    def entries(self, commit: str, paths: Sequence[str]) -> dict[str, TreeEntry]:
        """Return the entry that a commit has for each of these paths that it holds. A submodule is not entered."""
        found = {}
        for batch in _batches(paths):
            for row in self._ask_list("ls-tree", commit, *_literal_pathspecs(batch)):
                header, _, path = row.partition("\t")
                mode, _, blob = header.split()
                found[path] = TreeEntry(mode=mode, blob=blob)
        return found

    def write_out(self, entries: Mapping[str, TreeEntry], folder: str) -> None:
        """Write files into a folder as a checkout would, with their filters and line ends, by a scratch index."""
        index = f"{folder}.index"
        listed = os.fsencode("".join(f"{entry.mode} {entry.blob}\t{path}\0" for path, entry in entries.items()))
        self.ask("update-index", "--no-split-index", "-z", "--index-info", stdin=listed, index=index)
        # It fails for a file whose content a partial clone lacks, and writes the rest.
        self.ask("checkout-index", "--all", "--force", f"--prefix={folder}/", index=index, accepted=(0, 1, 128))

    def on_other_branches(self, commits: Sequence[str]) -> list[str]:
        """Return those of some commits that a branch holds, and HEAD does not."""
        if not commits:
            return []
        elsewhere = set(self.ask("rev-list", "--branches", "--not", "HEAD", "--", accepted=(0, 128)).split())
        return [commit for commit in commits if commit in elsewhere]

    def paths(self, *folders: str) -> list[str]:
        """Return every path that is tracked or not ignored, in submodules too; or only those in `folders`."""
        within = _literal_pathspecs(folders)
        tracked = self._ask_list("ls-files", "--recurse-submodules", *within)
        untracked = self._ask_list("ls-files", "-o", "--exclude-standard", *within)
        untracked_files = [path for path in untracked if not path.endswith("/")]  # A folder is another repository.
        return sorted({*tracked, *untracked_files})

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Return those of the paths that git ignores."""
        # Exit 128 is for a path behind a symlink or in a submodule, and what came before it is still right.
        listed = os.fsencode("".join(f"./{path}\0" for path in paths))
        answer = self.ask("check-ignore", "-z", "--stdin", stdin=listed, accepted=(0, 1, 128))
        return {path.removeprefix("./") for path in answer.split("\0")[:-1]}

    def unwatched(self, paths: Collection[str]) -> list[str]:
        """Return those of the paths that git was told not to look at: assume-unchanged and skip-worktree."""
        rows = self._ask_list("ls-files", "-v", *_literal_pathspecs(paths))
        return [row[2:] for row in rows if row[0] == "S" or row[0].islower()]

    def staged(self, index: str = "") -> list[str]:
        """Return the paths that differ between HEAD and the index."""
        # Unlike `diff`, this reads none of the settings that reorder, narrow or hide its answer.
        flags = "--cached", "--name-only", "--ita-invisible-in-index", *_EVERY_CHANGE
        return self._ask_list("diff-index", *flags, self.head() or self._empty_tree(), "--", index=index)

    def unstaged(self, index: str = "") -> list[str]:
        """Return the paths that differ between the index and the working tree, untracked ones included."""
        rows = self._ask_list("status", "--porcelain", "-uall", *_EVERY_CHANGE, index=index)
        return [row[3:] for row in rows if row[1] != " "]

    def committed(self, path: str) -> bytes:
        """Return HEAD's version of a file, as a checkout would write it."""
        return os.fsencode(self.ask("cat-file", "--filters", f"HEAD:{path}"))

    def stashes(self) -> list[str]:
        """Return the commits of the stashes, newest first."""
        return self.ask("rev-list", "-g", "--ignore-missing", "refs/stash", "--").split()

    def head(self) -> str:
        """Return the commit of HEAD, or "" before the first commit."""
        return self.ask("rev-parse", "-q", "--verify", "HEAD", accepted=(0, 1)).strip()

    def fork_point(self, ref: str) -> str:
        """Return the commit at which HEAD left `ref`, or "" if there is no such ref or no history in common."""
        return self.ask("merge-base", "--", ref, "HEAD", accepted=(0, 1, 128)).strip()

    def is_shallow(self) -> bool:
        """Tell whether the clone lacks the older part of its history."""
        return self.ask("rev-parse", "--is-shallow-repository").strip() == "true"

    def hooks_folder(self) -> str:
        """Return the folder in which git looks for its own hooks."""
        return os.path.join(self.root, self.ask("rev-parse", "--git-path", "hooks").removesuffix("\n"))

    def worktrees(self) -> list[str]:
        """Return the roots of all of the repository's worktrees."""
        rows = self.ask("worktree", "list", "--porcelain").split("\n")
        return [row.removeprefix("worktree ") for row in rows if row.startswith("worktree ")]
