"""The copy holds the worktree's content, whatever happens on either side."""

import os
import random
import shutil
import sys
from pathlib import Path

import pytest
from copies import contents

from ontoref_hooks.base import clock
from ontoref_hooks.private_copy import CopyError, PrivateCopy, mirror, rules, stamps

NAMES = ("a", "b", "a.b", "é\n", os.fsdecode(b"\xff"))


def files_of(root):
    return contents(root, without=[".git"])


def random_path(generator):
    return "/".join(generator.choices(NAMES, k=generator.randint(1, 3)))


def clear(root, path):
    """Make room for a file, whatever lies at its path or in the place of a folder above it."""
    for above in reversed(Path(path).parents[:-1]):
        if (root / above).is_symlink() or (root / above).is_file():
            (root / above).unlink()
    file = root / path
    if file.is_dir() and not file.is_symlink():
        shutil.rmtree(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    return file


def change_at_random(root, generator):
    regular = sorted(path for path, content in files_of(root).items() if isinstance(content, tuple))
    action = generator.choice(["create", "create", "overwrite", "chmod", "delete", "link"])
    if action == "overwrite" and regular:
        (root / generator.choice(regular)).write_text(str(generator.randint(10, 99)))
    elif action == "chmod" and regular:
        (root / generator.choice(regular)).chmod(0o755)
    elif action == "link":
        clear(root, random_path(generator)).symlink_to(generator.choice(NAMES))
    elif action == "delete":
        clear(root, random_path(generator))
    else:
        clear(root, random_path(generator)).write_text(str(generator.randint(10, 99)))


@pytest.mark.parametrize("stamps_in_git", [False, True])
def test_it_follows_random_changes_by_the_user_and_by_runs(project, monkeypatch, stamps_in_git):
    if stamps_in_git:
        monkeypatch.setattr(stamps, "MANY", 1)
    generator = random.Random(7)
    project.write(".gitignore", "b\n")
    copy = project.update()
    for step in range(60):
        for _ in range(3):
            change_at_random(generator.choice([project.root, copy]), generator)
        if stamps_in_git:
            for path, content in files_of(project.root).items():  # Only old files' stamps are handed to git.
                if isinstance(content, tuple) and (project.root / path).stat().st_mtime > 1e9:
                    os.utime(project.root / path, (1000 + step, 1000 + step))
        if generator.random() < 0.4:
            path = random_path(generator)
            model = project.scratch / f"model-{step}"
            shutil.copytree(project.root, model, symlinks=True, ignore=shutil.ignore_patterns(".git"))
            clear(model, path).write_text("earlier")
            project.update({path: "earlier"})
            assert (copy / path).read_text() == "earlier"
            assert files_of(copy).keys() == files_of(model).keys()
        else:
            project.update()
            assert files_of(copy) == files_of(project.root)
    assert bool(list(project.home.rglob("origin-stamps/index"))) == stamps_in_git


def test_stamps_that_git_keeps_show_a_change_on_either_side(project, monkeypatch):
    monkeypatch.setattr(stamps, "MANY", 1)
    project.sh("git config core.ignoreStat true && git update-index --assume-unchanged src/app.py")
    project.sh("touch -t 202001010000 src/* notes.md && sleep 0.02")
    copy = project.update()
    assert len(list(project.home.rglob("*-stamps/index"))) == 2
    project.write("src/app.py", "mine\n")
    project.in_copy("echo runs > src/lib.py && git commit -qam hidden")
    assert files_of(project.update()) == files_of(project.root)
    (copy / "notes.md").unlink()
    assert not project.copy.is_intact()


def test_replacements_come_and_go_and_other_files_are_not_touched(project):
    project.add({"new/deep/file.py": "new", "new/__pycache__/file.pyc": "", "was_file/now.py": "", "was_folder": ""})
    copy = project.update()
    untouched = (copy / "notes.md").stat()
    project.in_copy("mkdir new/deep/__pycache__ && touch new/deep/__pycache__/file.pyc")
    replaced = {"new/deep/file.py": None, "was_file/now.py": None, "was_folder": None}
    project.update(replaced | {"was_file": "file", "was_folder/x": "x", "src/app.py": "old"})
    assert project.in_copy("cat was_file was_folder/x src/app.py; test ! -e new") == "filexold"
    assert files_of(project.update()) == contents(project.root, without=[".git", "__pycache__"])
    assert (copy / "notes.md").stat().st_ctime_ns == untouched.st_ctime_ns
    assert untouched.st_nlink == 1


def test_a_replacement_brings_its_link_or_executable_bit_and_a_secret_keeps_its_mode(project):
    project.write(".env", "now").chmod(0o600)
    script, link = project.earlier("#!/bin/sh\n"), project.scratch / "link"
    os.chmod(script, 0o700)
    link.symlink_to("app.py")
    project.copy.update({"notes.md": script, "src/lib.py": str(link), ".env": project.earlier("x")}, clock.Deadline())
    found = files_of(project.copy.root)
    assert (found["notes.md"][1] & 0o100, found["src/lib.py"], found[".env"]) == (0o100, "app.py", (b"x", 0o600))


def test_nothing_is_written_through_a_link_that_a_run_left(project):
    copy = project.update()
    shutil.rmtree(copy / "src")
    (copy / "src").symlink_to(project.root / "src")
    (copy / "notes.md").unlink()
    (copy / "notes.md").hardlink_to(project.root / "notes.md")
    before = contents(project.root)
    project.update({"src/app.py": "old", "src/lib.py": None})
    assert contents(project.root) == before
    project.in_copy("echo more >> notes.md")


def test_links_that_lead_into_the_project_lead_into_the_copy(project):
    (project.scratch / "alias").symlink_to(project.root)
    (project.scratch / "data").write_text("outside")
    targets = [project.root / "notes.md", "../the project/notes.md", project.scratch / "alias/notes.md", "notes.md"]
    for number, target in enumerate([*targets, "../data"]):
        (project.root / f"link{number}").symlink_to(target)
    project.update({"notes.md": ""})
    assert project.in_copy("for n in 0 1 2 3; do printf $n >> link$n; done; cat notes.md link4") == "0123outside"


def test_small_ignored_files_follow_and_large_ones_and_caches_do_not(project, monkeypatch):
    monkeypatch.setattr(rules, "LARGE_FILE", 100_000)
    monkeypatch.setattr(rules, "LARGE_FOLDER_FILES", 5)
    project.write(".gitignore", ".env\ndist/\n*.bin\ndata/\n/target/\nout/\n")
    project.add({"dist/a.js": "1", "big.bin": "x" * 100_001, "target/theirs": "", "out/CMakeCache.txt": ""})
    project.add({f"data/{number}": "" for number in range(6)} | {"src/target/code.py": "", "big": "x" * 100_001})
    project.sh("git worktree add -q nested")
    project.update()
    assert project.in_copy("echo * src/target/*") == "big dist notes.md src src/target/code.py"
    project.in_copy("mkdir target src/__pycache__ && touch target/ours src/__pycache__/x.pyc dist/stray junk")
    project.add({"dist/a.js": "2", "big.bin": "3", ".env": f"DB=sqlite:///{project.root}/db\n"})
    copy = project.update()
    assert project.in_copy("cat dist/* big.bin; ls target/* src/__pycache__; test ! -e junk") == (
        "23target/ours\n\nsrc/__pycache__:\nx.pyc"
    )
    assert (copy / ".env").read_text() == f"DB=sqlite:///{copy}/db\n"
    project.add({f"dist/{number}.js": "" for number in range(6)})
    project.write(".gitignore", "dist/\n")
    project.update()
    project.in_copy("test -e data/5 && test ! -e dist")


def test_bytecode_never_hides_a_change_of_the_same_size(project):
    project.write("src/app.py", "print(1)")
    for text in ("print(2)", None, "print(3)", "print(44)", "print(5)", None):
        project.update({"src/app.py": text} if text else {})
        if text != "print(44)":
            printed = project.in_copy(f"cd src && {sys.executable} -Sc 'import app'")
            assert f"print({printed})" == (text or "print(1)")


def test_what_the_user_built_never_hides_a_replacement_from_make(project):
    project.add({".gitignore": "out\n", "in": "present"})
    build = "if [ in -nt out ] || [ ! -e out ]; then cp in out; fi; cat out"
    for rebuilt in ("once", "twice"):
        project.write("out", f"present, built {rebuilt}")
        for _ in range(2):
            project.update({"in": "earlier"})
            assert project.in_copy(f"sleep 0.02; {build}") == "earlier"
    project.update()
    assert project.in_copy(build) in ("present", "present, built twice")


class FewSteps(clock.Deadline):
    """A deadline that passes after the work has looked at it thirty times."""

    steps = 30

    def check(self):
        self.steps -= 1
        if self.steps < 0:
            raise clock.OutOfTime


def test_a_tree_that_is_too_big_for_one_try_is_done_in_several(project):
    project.add({f"many/{number % 7}/{number}": "x" for number in range(100)})
    for tries in range(1, 30):
        project.write("notes.md", str(tries))
        copy = PrivateCopy(project.worktree)
        try:
            copy.update({}, FewSteps())
            break
        except clock.OutOfTime:
            assert not copy.is_intact()
    assert tries > 3
    assert files_of(copy.root) == files_of(project.root)


def test_a_tree_past_the_limit_is_refused_with_the_limit(project, monkeypatch):
    monkeypatch.setattr(mirror, "MAX_FILES", 2)
    with pytest.raises(CopyError, match=r"too large.*2 files and 4 GB"):
        project.update()


def test_a_full_disk_is_named_and_the_next_update_recovers(project, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(shutil, "copyfileobj", fail)
        with pytest.raises(CopyError, match=r"disk .* is full.*Free some space"):
            project.update()
    assert files_of(project.update()) == files_of(project.root)


@pytest.mark.parametrize(
    "damage", ["rm -rf ~/.cache", 'rm -rf "$PWD"', "rm -r src", "rm -rf .git", "echo { > ../../../../ledger-1.json"]
)
def test_damage_is_noticed_and_repaired(project, damage):
    project.add({".gitignore": "dist/\n", "dist/a.js": ""})
    project.update()
    project.in_copy("rm -r dist && echo more >> notes.md && git commit -qam more")
    assert project.copy.is_intact()
    project.in_copy(damage)
    assert not project.copy.is_intact()
    assert files_of(project.update()) == files_of(project.root)
    assert project.copy.is_intact()
    assert project.in_copy("git log --format=%s") == "first"
