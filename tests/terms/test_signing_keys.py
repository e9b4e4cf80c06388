"""Keys that have a passphrase, or dates."""

import os
import pty
import subprocess
import sys
import time

import pytest
from harness import eventually

from ontoref_hooks.terms import signatures

NOON = 1_780_315_200  # 2026-06-01 12:00 UTC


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


def test_a_keys_dates_take_effect_with_no_file_changed(project):
    soon = time.strftime("%Y%m%d%H%M%SZ", time.gmtime(time.time() + 5))
    lines = []
    for id, option in (("coming", "valid-after"), ("going", "valid-before")):
        key = project.key(id, allowed=False)
        lines.append(f'{id} {option}="{soon}" {key.with_suffix(".pub").read_text()}')
        project.sow(id)
        project.sh(f"ssh-keygen -Y sign -n ontoref -f {key} .ontoref/sows/{id}.toml")
    project.write(".ontoref/allowed_signers", "".join(lines))
    eventually(lambda: project.states() == {"coming": "in-force", "going": "unsigned"} or time.sleep(0.5))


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
