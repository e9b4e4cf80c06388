"""Where a copy lies, who may use it, and when it goes."""

import os
import subprocess
from pathlib import Path

import pytest

from ontoref_hooks.base import clock
from ontoref_hooks.private_copy import CopyError, PrivateCopy, remove_all, remove_unused, storage


@pytest.fixture(autouse=True)
def _no_shared_temp_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "_LAST_RESORT", str(tmp_path / "tmp"))


def test_it_lies_in_the_cache_where_only_the_user_can_enter(project):
    assert not (project.home / ".cache").exists()
    copy = project.update()
    copies = project.home / ".cache/ontoref-hooks/copies"
    assert copy.is_relative_to(copies) and copy.name == project.root.name
    assert copies.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("cache", ["the project/cache", "the project/notes.md/../../home/.gitconfig", "it's"])
def test_a_cache_folder_that_cannot_serve_gives_way_to_the_temp_folder(project, monkeypatch, cache):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.scratch / cache))
    assert project.update().is_relative_to(project.temp)
    assert not (project.root / "cache").exists()


def test_a_link_in_the_place_of_the_private_folder_is_not_used(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root))
    monkeypatch.setattr(storage, "_LAST_RESORT", str(project.temp))
    (project.temp / f"ontoref-hooks-copies-{os.getuid()}").symlink_to(project.home)
    with pytest.raises(CopyError, match=r"no usable folder.*XDG_CACHE_HOME"):
        project.update()


def test_a_process_that_inherits_the_lock_keeps_it_until_it_ends(project):
    project.copy.lock(clock.Deadline())
    other = PrivateCopy(project.worktree)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[project.copy.lock_fd]):
        storage.empty(storage.make_home(project.worktree))
        project.copy.unlock()
        with pytest.raises(clock.OutOfTime):
            other.lock(clock.Deadline(0.03))
    other.lock(clock.Deadline(30))
    other.unlock()


def test_copies_go_when_unused_or_orphaned_unless_they_are_locked(project):
    main, copies = project.root, {}
    for name in ("used", "old", "gone", "locked"):
        project.sh(f"git worktree add -q ../{name}", cwd=main)
        project.use(project.scratch / name)
        copies[name] = project.update()
        if name in ("old", "locked"):
            os.utime(Path(storage.make_home(project.worktree), storage.LOCK), (0, clock.now() - 8 * clock.DAY))
    project.copy.lock(clock.Deadline())
    project.sh("git worktree remove ../gone", cwd=main)
    remove_unused()
    assert [name for name, root in copies.items() if root.exists()] == ["used", "locked"]
    project.copy.unlock()

    worktree = project.worktree
    project.sh("git clone -q . ../unrelated")
    project.use(project.scratch / "unrelated")
    unrelated = project.update()
    remove_all(worktree)
    assert not any(root.exists() for root in copies.values())
    assert unrelated.exists()
