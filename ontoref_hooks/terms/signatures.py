"""OpenSSH signatures, made and verified by `ssh-keygen -Y`."""

from __future__ import annotations

import base64
import calendar
import codecs
import contextlib
import hashlib
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from ..base import clock, codec
from ..base.errors import Problem
from ..state import tables
from ..state.records.terms import Verification
from ..state.store import Store
from ..system import process

_NAMESPACE = ("-n", "ontoref")
_KEY = re.compile(rb"^[ \t]*[^#\s].*?[ \t](AAAA(?:[a-z0-9+/]{4})*(?:[a-z0-9+/]{2}[a-z0-9+/=]=)?)(?!\S)", re.M | re.I)
_LIMIT = re.compile(rb'valid-(after|before)="?(\d{8,14})(z|utc)?', re.I)


def fingerprints(allowed_signers: bytes) -> list[str]:
    """Of the keys that it lists, as ssh-keygen prints them."""
    digests = (hashlib.sha256(base64.b64decode(blob)).digest() for blob in _KEY.findall(_plain(allowed_signers)))
    return [f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}" for digest in digests]


def next_change(allowed_signers: bytes, now: float) -> float | None:
    """When ssh-keygen may next answer otherwise for the same bytes, because a key has become valid or has lapsed."""
    # A certificate's dates lie inside the signature, so it is asked about again each hour.
    times = [(now // clock.HOUR + 1) * clock.HOUR] if b"cert-authority" in allowed_signers.lower() else []
    for which, digits, utc in _LIMIT.findall(allowed_signers):
        with contextlib.suppress(ValueError, OverflowError):  # ssh-keygen refuses such a line at any time
            date = time.strptime(digits.decode().ljust(14, "0"), "%Y%m%d%H%M%S")
            # Some versions read a local time as if there were no summer time.
            readings = [calendar.timegm(date)] if utc else [time.mktime(date), time.mktime((*date[:8], 0))]
            times += [at + (which.lower() == b"before") for at in readings]
    return min((at for at in times if at > now), default=None)


def _plain(text: bytes) -> bytes:
    """ssh-keygen reads no byte-order mark, and no CRLF."""
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def verify(
    store: Store, data: bytes, signature: bytes, signers: bytes, issuer: str, deadline: clock.Deadline
) -> Verification:
    """Kept for the very bytes that ssh-keygen was given. Raises Problem or OutOfTime if it gave no answer."""
    until = next_change(signers, clock.now())
    key = codec.digest(issuer, until, *(hashlib.sha256(part).hexdigest() for part in (data, signature, signers)))
    if kept := store.get(tables.SIGNATURE, key):
        return kept
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("signature", signature), ("signers", signers)):
            with open(f"{folder}/{name}", "wb") as file:
                file.write(_plain(content))
        found = _verify(folder, data, issuer, deadline)
    store.put(tables.SIGNATURE, key, found)
    return found


def _verify(folder: str, data: bytes, issuer: str, deadline: clock.Deadline) -> Verification:
    def keygen(*args: str) -> str | None:
        done = process.run(
            ["ssh-keygen", "-Y", *args, "-s", "signature"], folder, process.environment(), deadline, data
        )
        if done.status is None:
            raise clock.OutOfTime
        if done.status == 127:
            raise Problem("ssh-keygen is not on PATH", "Install OpenSSH's client.")
        return None if done.status else done.out.decode(errors="replace")

    principals = (keygen("find-principals", "-f", "signers") or "").replace(",", "\n").splitlines()
    for name in filter(None, dict.fromkeys([issuer, *principals])):
        if good := keygen("verify", *_NAMESPACE, "-f", "signers", "-I", name):
            return Verification(authentic=True, key=good.split()[-1], signer=name, as_issuer=name == issuer)
    if good := keygen("check-novalidate", *_NAMESPACE):
        return Verification(authentic=True, key=good.split()[-1])
    return Verification(authentic=False)


def sign(data: bytes, key: str) -> bytes:
    """In the caller's own session, since ssh-keygen may have to ask the terminal for a passphrase."""
    argv = ["ssh-keygen", "-q", "-Y", "sign", *_NAMESPACE, "-f", os.path.abspath(os.path.expanduser(key))]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as opened:
        file = Path(folder, "terms")
        file.write_bytes(data)
        # Unless its input is a terminal, it asks a graphical helper wherever DISPLAY is set, and there may be none.
        try:
            terminal = opened.enter_context(open(os.ctermid(), "rb")).fileno()
        except OSError:
            terminal = subprocess.DEVNULL
        try:
            done = subprocess.run([*argv, file], stdin=terminal, capture_output=True, check=False)
        except FileNotFoundError:
            raise Problem("ssh-keygen is not on PATH", "Install OpenSSH's client.") from None
        if not done.returncode:
            return file.with_suffix(".sig").read_bytes()
    cause = " ".join(done.stderr.decode(errors="replace").split())
    raise Problem(f"ssh-keygen could not sign with {key}: {cause}", "Pass --key the path of an SSH private key.")
