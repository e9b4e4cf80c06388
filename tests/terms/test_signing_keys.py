"""Keys that have a passphrase, or dates."""

import os
import pty
import shutil
import subprocess
import sys
import time

import pytest

from ontoref_hooks.terms import signatures

NOON = 1_780_315_200  # 2026-06-01 12:00 UTC
STOPPED_CLOCK = """
import os, time
time.time = lambda: int(os.environ["STOPPED_AT"])
time.time_ns = lambda: time.time() * 10**9
"""


@pytest.mark.parametrize("redirection", ["", "< /dev/null"])
def test_the_terminal_is_asked_for_a_passphrase_on_a_desktop(project, redirection):
    project.sow("job")
    project.sh("ssh-keygen -q -t ed25519 -N some-words -f ../key")
    ours, theirs = pty.openpty()
    in_a_terminal = "import os, sys; os.login_tty(0); os.execv('/bin/sh', ['sh', '-c', sys.argv[1]])"
    argv = [sys.executable, "-c", in_a_terminal, f"ontoref-hook sow sign job --key ../key {redirection}"]
    env = project.env | {"DISPLAY": "none", "SSH_ASKPASS": str(project.scratch / "no-askpass")}
    with subprocess.Popen(argv, cwd=project.root, env=env, stdin=theirs) as signing, open(ours, "r+b", 0) as terminal:
        os.close(theirs)
        seen = b""
        while b"Enter passphrase" not in seen:
            seen += terminal.read(4096)
        terminal.write(b"some-words\n")
        assert signing.wait() == 0
    assert "SSH SIGNATURE" in project.read(".ontoref/sows/job.toml.sig")


def set_clock(project, now):
    """Have the project's next commands, and the ssh-keygen that they start, take `now` for the time."""
    folder = project.scratch / "clock"
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(STOPPED_CLOCK)
    wrapper = folder / "ssh-keygen"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("ssh-keygen")} "$@" -Overify-time={ssh_date(now)}\n')
    wrapper.chmod(0o755)
    project.env.update(STOPPED_AT=str(now), PYTHONPATH=str(folder), PATH=f"{folder}:{project.env['PATH']}")


def ssh_date(seconds):
    return time.strftime("%Y%m%d%H%M%SZ", time.gmtime(seconds))


def test_a_keys_dates_take_effect_with_no_file_changed(project):
    # Both readings lie well after the files were written, so the first one is stored, and has to expire.
    change = int(time.time()) + 86400
    lines = []
    for id, option in (("coming", "valid-after"), ("going", "valid-before")):
        key = project.key(id, allowed=False)
        lines.append(f'{id} {option}="{ssh_date(change)}" {key.with_suffix(".pub").read_text()}')
        project.sow(id)
        project.sh(f"ssh-keygen -Y sign -n ontoref -f {key} .ontoref/sows/{id}.toml")
    project.write(".ontoref/allowed_signers", "".join(lines))

    set_clock(project, change - 60)
    assert project.states() == {"coming": "unsigned", "going": "in-force"}
    set_clock(project, change + 60)
    assert project.states() == {"coming": "in-force", "going": "unsigned"}


@pytest.mark.parametrize(
    ("options", "wait"),
    [
        ("", None),
        ('valid-after="20260601Z"', None),
        ('valid-after="20260602Z"', 12 * 3600),
        ('valid-after="202606011201Z",valid-before="20270101Z"', 60),
        ('valid-after="20250101",VALID-BEFORE="20260601120010UTC"', 11),
        ('valid-after="20261399"', None),
        ("cert-authority", 3600),
    ],
)
def test_when_the_signers_next_change(options, wait):
    assert signatures.next_change(f"lead {options} ssh-ed25519 AAAA\n".encode(), NOON) == (wait and NOON + wait)
