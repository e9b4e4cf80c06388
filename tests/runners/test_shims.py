"""Shims, in front of a plain program and in front of a version manager's own shim."""

import subprocess

import pytest

from ontoref_hooks.runners import locating

# It has no version of its own, so it runs the first `tool` on PATH that is not itself, as mise and nodenv do.
MANAGER = """
IFS=:
for folder in $PATH; do
    if [ -x "$folder/tool" ] && ! [ "$folder/tool" -ef "$0" ]; then
        {start} "$folder/tool" "$@"
        exit
    fi
done
"""
MANAGERS = {"none": None, "execs": MANAGER.format(start="exec"), "forks": MANAGER.format(start="")}


def install(folder, text):
    folder.mkdir()
    (folder / "tool").write_text(f"#!/bin/sh\n{text}\n")
    (folder / "tool").chmod(0o700)


def run(command, env):
    return subprocess.run(["/bin/sh", "-c", command], env=env, capture_output=True, text=True, timeout=60)


@pytest.fixture(params=MANAGERS)
def env(request, tmp_path):
    install(tmp_path / "real bin", 'exec "$@"')
    if MANAGERS[request.param]:
        install(tmp_path / "manager", MANAGERS[request.param])
    return {"PATH": f"{tmp_path}/manager:{tmp_path}/real bin::/usr/bin:/bin"}


def test_the_program_sees_the_users_own_environment(env, tmp_path):
    shimmed = locating.env_with_shim("tool", 'echo "shim $1"', env, tmp_path)
    assert run("tool env", shimmed).stdout == "shim env\n" + run("tool env", env).stdout


def test_what_the_program_starts_can_meet_the_shim_again(env, tmp_path):
    script = 'echo "shim $1"; [ "$1" = tool ] && exec_with_shim "$@"'
    shimmed = locating.env_with_shim("tool", script, env, tmp_path)
    lines = run("tool tool env", shimmed).stdout.splitlines()
    assert lines[:2] == ["shim tool", "shim env"]
    assert sorted(lines[2:]) == sorted(run("tool env", env).stdout.splitlines())


def test_a_missing_program_is_not_found(tmp_path):
    done = run("tool", locating.env_with_shim("tool", "echo shim", {"PATH": "/usr/bin:/bin"}, tmp_path))
    assert (done.returncode, done.stdout, done.stderr) == (127, "", "tool: not found\n")
