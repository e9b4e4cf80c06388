"""The copy's own git folder, in which a check's git commands work and change nothing of the user's.

It reads the user's objects as alternates, and has copies of the refs, the index and the settings.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from glob import escape, glob

from ..base import clock, codec, files
from ..repo.git import Git
from ..repo.worktree import Worktree
from . import rules, storage

# These settings lead back to the user's files, start programs there, or describe another layout of the git folder.
_DROPPED_SETTINGS = (
    *("core.worktree", "core.bare", "core.hookspath", "core.fsmonitor", "lfs.storage"),
    *("extensions.worktreeconfig", "extensions.refstorage", "extensions.relativeworktrees"),
    *("include.", "includeif.", "maintenance."),
)
_OWN_SETTINGS = (
    ("core.bare", "false"),
    ("core.hookspath", os.devnull),
    ("core.fsmonitor", ""),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
)
_COMMON_FILES = ("shallow", "info/exclude", "info/attributes")
_PRIVATE_FILES = ("info/sparse-checkout",)


class Repository:
    """The git folder in the copy of the worktree or of one of its submodules."""

    def __init__(self, original: Worktree, root: str, deadline: clock.Deadline) -> None:
        self._original = original
        self._root = root
        self._folder = f"{root}/.git"
        self._deadline = deadline

    def update(self, known: list[str], removed: Collection[str], restored: Collection[str]) -> list[str]:
        """Bring the git folder up to date, and return the stamps to pass as `known` next time.

        The files that the copy lacks (`removed`) are taken out of its index, and those that only the copy has
        (`restored`) are added to it, because checks take their lists of files from `git ls-files`.
        """
        original = self._original
        refs = _refs_stamp(original.common, original.private)
        index = codec.digest(files.stamp(f"{original.private}/index"), sorted(removed), sorted(restored))
        known_refs, known_indexes = known[:2], known[2:]  # Each is a pair: the user's stamp, and the copy's.
        refs_are_current = known_refs == [refs, _refs_stamp(self._folder, self._folder)]
        if not refs_are_current:
            self._create()
        if not refs_are_current or known_indexes != [index, files.stamp(f"{self._folder}/index")]:
            self._copy_index(removed, restored)
        return [refs, _refs_stamp(self._folder, self._folder), index, files.stamp(f"{self._folder}/index")]

    def _create(self) -> None:
        original = self._original
        git = Git(original.root, self._deadline)
        refs = git.ask("for-each-ref", "--format=%(objectname) %(refname) %(HEAD)%(symref)").splitlines()
        settings = git.ask("config", "--local", "--includes", "--list", "-z")
        if os.path.exists(f"{original.private}/config.worktree"):
            settings += git.ask("config", "--file", f"{original.private}/config.worktree", "--list", "-z")

        storage.delete(self._folder)
        for name in ("objects/info", "refs/heads", "refs/tags", "info"):
            os.makedirs(f"{self._folder}/{name}")
        self._write("objects/info/alternates", f"{original.common}/objects\n")
        self._write("config", _config(settings))
        self._write_refs(refs, git)
        for folder, names in ((original.common, _COMMON_FILES), (original.private, _PRIVATE_FILES)):
            for name in names:
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{folder}/{name}", f"{self._folder}/{name}")

    def _write_refs(self, rows: list[str], git: Git) -> None:
        packed = []
        head = ""
        for row in rows:
            commit, name, marks = row.split(" ", 2)
            is_head, leads_to = marks[0] == "*", marks[1:]
            if is_head:
                head = f"ref: {name}"
            if leads_to:
                self._write(name, f"ref: {leads_to}\n")
            elif name != "refs/stash":
                packed.append(f"{commit} {name}\n")
        self._write("packed-refs", "".join(packed))
        if not head:
            head = git.head()
        if not head:  # The branch has no commit yet.
            head = f"ref: {git.ask('symbolic-ref', 'HEAD').strip()}"
        self._write("HEAD", f"{head}\n")

    def _copy_index(self, removed: Collection[str], restored: Collection[str]) -> None:
        private = self._original.private
        files.remove(f"{self._folder}/index.lock")  # A run that was killed may have left it.
        files.remove(f"{self._folder}/index")
        for path in (f"{private}/index", *glob(f"{escape(private)}/sharedindex.*")):
            with suppress(FileNotFoundError):
                shutil.copyfile(path, f"{self._folder}/{os.path.basename(path)}")
        git = Git(self._root, self._deadline)
        accepted = (0, 1, 128)  # A path that git refuses, as in a sparse checkout, is no reason to have no copy.
        if removed:
            git.ask("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(removed), accepted=accepted)
        if restored:
            git.ask("update-index", "--add", "--replace", "-z", "--stdin", stdin=_listed(restored), accepted=accepted)

    def _write(self, name: str, text: str) -> None:
        files.write(f"{self._folder}/{name}", os.fsencode(text), durably=False)


def _listed(paths: Collection[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _refs_stamp(common: str, private: str) -> str:
    """Return a digest that changes with the refs and the settings. Git changes a ref by a rename in its folder."""
    paths = [f"{common}/{name}" for name in ("config", "packed-refs", "reftable", *_COMMON_FILES)]
    paths += [f"{private}/{name}" for name in ("HEAD", "logs/HEAD", "reftable", "config.worktree", *_PRIVATE_FILES)]
    paths.append(f"{common}/objects/info/alternates")
    waiting = [f"{common}/refs"]
    while waiting:
        folder = waiting.pop()
        paths.append(folder)
        waiting += [entry.path for entry in rules.entries(folder) if entry.is_dir(follow_symlinks=False)]
    return codec.digest([files.stamp(path) for path in sorted(paths)])


def _config(listed: str) -> str:
    """Turn the output of `git config --list -z` into the text of the copy's config file."""
    settings = []
    for row in listed.split("\0")[:-1]:
        key, has_value, value = row.partition("\n")
        if key.startswith(_DROPPED_SETTINGS) or key.endswith(".pushurl"):
            continue
        settings.append((key, value if has_value else "true"))
        if key.startswith("remote.") and key.endswith(".url"):
            settings.append((f"{key.removesuffix('.url')}.pushurl", os.devnull))
    return "".join(_setting(key, value) for key, value in (*settings, *_OWN_SETTINGS))


def _setting(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    if subsection:
        section += f" {_quoted(subsection)}"
    return f"[{section}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
