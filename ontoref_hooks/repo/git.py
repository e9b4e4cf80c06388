"""Every question that is put to git. None of them writes, needs a lock or uses the network."""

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

# Of git's variables only these are passed on: they say where its programs and its settings are.
_KEPT_VARIABLES = ("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_ATTR_NOSYSTEM", "GIT_LFS_")
# A partial clone fetches any object that it is asked for and lacks. A git too old for the first obeys the second.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# What no flag overrules. The first two reach the git that `status` starts in each submodule.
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


class Status(Struct, kw_only=True):
    head: str  # empty before the first commit
    dirty: dict[str, TreeEntry]  # what may differ from HEAD, and HEAD's entry for it
    untracked: list[str] = []
    submodules: list[str] = []
    conflicts: list[str] = []


def _only(paths: Collection[str]) -> list[str]:
    """Arguments that hold a command to some files and folders, whatever their names."""
    return ["--", *(f":(literal){path or '.'}" for path in paths)]


def _environment(index: str) -> dict[str, str]:
    inherited = process.environment().items()
    kept = {name: value for name, value in inherited if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)}
    return kept | _OFFLINE | ({"GIT_INDEX_FILE": index} if index else {})


class Git:
    def __init__(self, root: str, deadline: clock.Deadline | None = None) -> None:
        self.root, self.deadline = root, deadline or clock.Deadline()

    def ask(self, *args: str, stdin: bytes = b"", fine: Sequence[int] = (0,), index: str = "") -> str:
        env = _environment(index)
        argv = ["git", "--no-optional-locks", *(word for setting in _SETTINGS for word in ("-c", setting)), *args]
        done = process.run(argv, self.root, env, self.deadline, stdin, kept=1 << 30, tame=True)
        if done.status is None:
            raise clock.OutOfTime
        if done.status == 127:
            raise Problem(f"git cannot be started ({done.complaint})", "Install git, or put it on PATH.")
        if done.status not in fine:
            raise Problem(f"git {args[0]} failed in {self.root}: {done.complaint}")
        return os.fsdecode(done.out)

    def _names(self, command: str, *args: str, index: str = "") -> list[str]:
        return self.ask(command, "-z", *args, index=index).split("\0")[:-1]

    def too_old(self) -> str:
        """A sentence that says so, or "" if this git will do."""
        # Not by `ask`, whose options an old git refuses.
        said = os.fsdecode(process.run(["git", "version"], self.root, _environment(""), self.deadline).out)
        version = re.search(r"(\d+)\.(\d+)", said)
        if version and (int(version[1]), int(version[2])) < OLDEST:
            return f"git {version[0]} is too old; {OLDEST[0]}.{OLDEST[1]} or later is needed."
        return ""

    def status(self) -> Status:
        # Each flag overrules a setting that would hide a change or add work.
        flags = "--porcelain=v2 --branch --no-ahead-behind --no-renames -uall --ignore-submodules=none"
        # The untracked come last, and may be very many. A folder among them is a repository of its own.
        tracked, *untracked = self.ask("status", "-z", *flags.split()).removesuffix("\0").split("\0? ")
        status = Status(head="", dirty={}, untracked=[path for path in untracked if path[-1] != "/"])
        for line in tracked.split("\0"):
            if line.startswith("# branch.oid ") and not line.endswith("(initial)"):
                status.head = line.split()[2]
            elif line[0] in "1u":
                fields = line.split(" ", 8 if line[0] == "1" else 10)
                mode, blob = (fields[3], fields[6]) if line[0] == "1" else (fields[4], fields[8])
                status.dirty[fields[-1]] = TreeEntry(mode=mode, blob=blob)
                if fields[2][0] == "S":
                    status.submodules.append(fields[-1])
                if line[0] == "u":
                    status.conflicts.append(fields[-1])
        return status

    def between(self, old: str, new: str) -> dict[str, tuple[TreeEntry, TreeEntry]]:
        """The paths that differ between two commits, where "" is the commit with no files."""
        if old == new:
            return {}
        rows = self._names("diff-tree", "-r", *_EVERY_CHANGE, old or self._empty(), new or self._empty(), "--")
        found = {}
        for header, path in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = header[1:].split()
            found[path] = TreeEntry(mode=old_mode, blob=old_blob), TreeEntry(mode=new_mode, blob=new_blob)
        return found

    def _empty(self) -> str:
        return self.ask("hash-object", "-t", "tree", os.devnull).strip()

    def moves(self, since: str) -> list[tuple[str, str, str]]:
        """How HEAD got here from `since`, by its reflog: (action, from, to), newest first."""
        rows = [row.split(" ", 1) for row in self._names("log", "-g", "-200", "--no-show-signature", "--format=%H %gs")]
        moves = []
        for (commit, subject), (previous, _) in zip(rows, [*rows[1:], (since, "")], strict=False):
            if commit == since:
                break
            moves.append((subject.partition(":")[0], previous, commit))
        return moves

    def objects(self, names: Sequence[str]) -> list[str]:
        """The id of what each name stands for; empty where git has no such object."""
        listed = os.fsencode("".join(f"{name}\n" for name in names))
        # Exit 128 is for a name such as stash@{9} or @{upstream} that leads nowhere, and ends the answers.
        rows = self.ask("cat-file", "--batch-check=%(objectname)", stdin=listed, fine=(0, 128)).split("\n")[:-1]
        return ["" if " " in row else row for row in rows]

    def stored(self, blobs: Sequence[str]) -> set[str]:
        """Those of these ids that the repository holds. Unlike `cat-file`, this tries to fetch none of the others."""
        flags = "--objects --no-walk --missing=allow-any --ignore-missing --stdin"
        return set(self.ask("rev-list", *flags.split(), stdin="".join(f"{blob}\n" for blob in blobs).encode()).split())

    def blobs(self, paths: Sequence[str]) -> list[str]:
        """The id that each regular file would be stored under, after its filters and the change of its line ends."""
        batches = (paths[first : first + _BATCH] for first in range(0, len(paths), _BATCH))
        return [blob for batch in batches for blob in self.ask("hash-object", "--", *batch).split()]

    def entries(self, commit: str, paths: Sequence[str]) -> dict[str, TreeEntry]:
        """Return the entry that a commit has for each of these paths that it holds. A submodule is not entered."""
        found = {}
        for first in range(0, len(paths), _BATCH):
            for row in self._names("ls-tree", commit, *_only(paths[first : first + _BATCH])):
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
        self.ask("checkout-index", "--all", "--force", f"--prefix={folder}/", index=index, fine=(0, 1, 128))

    def on_other_branches(self, commits: Sequence[str]) -> list[str]:
        """Return those of some commits that a branch holds, and HEAD does not."""
        if not commits:
            return []
        elsewhere = set(self.ask("rev-list", "--branches", "--not", "HEAD", "--", fine=(0, 128)).split())
        return [commit for commit in commits if commit in elsewhere]

    def paths(self, *folders: str) -> list[str]:
        """Every path that is tracked, or untracked and not ignored, in submodules too; or those in `folders`."""
        within = _only(folders)
        untracked = [path for path in self._names("ls-files", "-o", "--exclude-standard", *within) if path[-1] != "/"]
        return sorted({*self._names("ls-files", "--recurse-submodules", *within), *untracked})

    def ignored(self, paths: Collection[str]) -> set[str]:
        # Exit 128 is for a path behind a symlink or in a submodule, and what came before it is still right.
        listed = os.fsencode("".join(f"./{path}\0" for path in paths))
        answer = self.ask("check-ignore", "-z", "--stdin", stdin=listed, fine=(0, 1, 128))
        return {path.removeprefix("./") for path in answer.split("\0")[:-1]}

    def unwatched(self, paths: Collection[str]) -> list[str]:
        """Those of `paths` that git was told not to look at: assume-unchanged and skip-worktree."""
        rows = self._names("ls-files", "-v", *_only(paths))
        return [row[2:] for row in rows if row[0] == "S" or row[0].islower()]

    def staged(self, index: str = "") -> list[str]:
        # Unlike `diff`, this reads none of the settings that reorder, narrow or hide its answer.
        flags = "--cached", "--name-only", "--ita-invisible-in-index", *_EVERY_CHANGE
        return self._names("diff-index", *flags, self.head() or self._empty(), "--", index=index)

    def unstaged(self, index: str = "") -> list[str]:
        rows = self._names("status", "--porcelain", "-uall", *_EVERY_CHANGE, index=index)
        return [row[3:] for row in rows if row[1] != " "]

    def committed(self, path: str) -> bytes:
        """A file of HEAD's, as a checkout would write it."""
        return os.fsencode(self.ask("cat-file", "--filters", f"HEAD:{path}"))

    def stashes(self) -> list[str]:
        """Their commits, newest first."""
        return self.ask("rev-list", "-g", "--ignore-missing", "refs/stash", "--").split()

    def head(self) -> str:
        return self.ask("rev-parse", "-q", "--verify", "HEAD", fine=(0, 1)).strip()

    def fork_point(self, ref: str) -> str:
        """The commit at which HEAD left `ref`; empty if there is no such ref, or no history in common."""
        return self.ask("merge-base", "--", ref, "HEAD", fine=(0, 1, 128)).strip()

    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository").strip() == "true"

    def hooks_folder(self) -> str:
        return os.path.join(self.root, self.ask("rev-parse", "--git-path", "hooks").removesuffix("\n"))

    def worktrees(self) -> list[str]:
        rows = self.ask("worktree", "list", "--porcelain").split("\n")
        return [row.removeprefix("worktree ") for row in rows if row.startswith("worktree ")]
