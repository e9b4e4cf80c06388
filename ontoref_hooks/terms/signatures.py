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
_DATE_OPTION = re.compile(rb'valid-(after|before)="?(\d{8,14})(z|utc)?', re.I)
_NOT_FOUND = 127  # the exit status for a program that could not be started
_NO_SSH_KEYGEN = ("ssh-keygen is not on PATH", "Install OpenSSH's client.")


def fingerprints(allowed_signers: bytes) -> list[str]:
    """Return the fingerprint of each key that the file lists, as ssh-keygen prints it."""
    found = []
    for key in _KEY.findall(_without_bom_or_crlf(allowed_signers)):
        digest = hashlib.sha256(base64.b64decode(key)).digest()
        found.append("SHA256:" + base64.b64encode(digest).decode().rstrip("="))
    return found


def next_change(allowed_signers: bytes, now: float) -> float | None:
    """Return when a key next becomes valid or lapses, so that ssh-keygen may answer otherwise for the same bytes."""
    times = []
    if b"cert-authority" in allowed_signers.lower():
        # A certificate's dates lie inside the signature, so it is verified again each hour.
        times.append((now // clock.HOUR + 1) * clock.HOUR)
    for option, digits, utc in _DATE_OPTION.findall(allowed_signers):
        for seconds in _possible_times(digits.decode(), is_utc=bool(utc)):
            if option.lower() == b"before":  # the key is still valid during that second
                seconds += 1
            times.append(seconds)
    return min((seconds for seconds in times if seconds > now), default=None)


def _possible_times(digits: str, *, is_utc: bool) -> list[float]:
    """Return the times that ssh-keygen may take a date for. Some versions ignore summer time in a local one."""
    try:
        date = time.strptime(digits.ljust(14, "0"), "%Y%m%d%H%M%S")
        if is_utc:
            return [calendar.timegm(date)]
        return [time.mktime(date), time.mktime((*date[:8], 0))]
    except (ValueError, OverflowError):  # ssh-keygen refuses such a line at any time
        return []


def _without_bom_or_crlf(text: bytes) -> bytes:
    """Remove a byte-order mark and carriage returns, which ssh-keygen does not read."""
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def verify(
    store: Store, data: bytes, signature: bytes, signers: bytes, issuer: str, deadline: clock.Deadline
) -> Verification:
    """Verify a signature, or return the stored result for the same bytes.

    Raises Problem if ssh-keygen is missing, and OutOfTime if it does not answer by the deadline.
    """
    hashes = [hashlib.sha256(part).hexdigest() for part in (data, signature, signers)]
    key = codec.digest(issuer, next_change(signers, clock.now()), *hashes)
    if stored := store.get(tables.SIGNATURE, key):
        return stored
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "signature").write_bytes(_without_bom_or_crlf(signature))
        Path(folder, "signers").write_bytes(_without_bom_or_crlf(signers))
        verification = _verify_in(folder, data, issuer, deadline)
    store.put(tables.SIGNATURE, key, verification)
    return verification


def _verify_in(folder: str, data: bytes, issuer: str, deadline: clock.Deadline) -> Verification:
    """Verify `data` against the files `signature` and `signers` in the folder."""

    def keygen(*arguments: str) -> str:
        """Return what ssh-keygen printed, or an empty string if it refused."""
        argv = ["ssh-keygen", "-Y", *arguments, "-s", "signature"]
        done = process.run(argv, folder, process.environment(), deadline, data)
        if done.status is None:
            raise clock.OutOfTime
        if done.status == _NOT_FOUND:
            raise Problem(*_NO_SSH_KEYGEN)
        if done.status:
            return ""
        return done.out.decode(errors="replace")

    # A success is printed as one line that ends with the key's fingerprint.
    principals = keygen("find-principals", "-f", "signers").replace(",", "\n").splitlines()
    for name in dict.fromkeys([issuer, *principals]):
        if name and (success := keygen("verify", *_NAMESPACE, "-f", "signers", "-I", name)):
            return Verification(authentic=True, key=success.split()[-1], signer=name, as_issuer=name == issuer)
    if success := keygen("check-novalidate", *_NAMESPACE):
        return Verification(authentic=True, key=success.split()[-1])
    return Verification(authentic=False)


def sign(data: bytes, key: str) -> bytes:
    """Return a signature. ssh-keygen runs in the caller's session, since it may ask the terminal for a passphrase."""
    argv = ["ssh-keygen", "-q", "-Y", "sign", *_NAMESPACE, "-f", os.path.abspath(os.path.expanduser(key))]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as opened:
        file = Path(folder, "terms")
        file.write_bytes(data)
        # If DISPLAY is set and its input is no terminal, ssh-keygen asks for the passphrase through a graphical
        # helper, which may not be installed. So it is given the terminal.
        try:
            terminal = opened.enter_context(open(os.ctermid(), "rb")).fileno()
        except OSError:
            terminal = subprocess.DEVNULL
        try:
            done = subprocess.run([*argv, file], stdin=terminal, capture_output=True, check=False)
        except FileNotFoundError:
            raise Problem(*_NO_SSH_KEYGEN) from None
        if done.returncode == 0:
            return file.with_suffix(".sig").read_bytes()
    cause = " ".join(done.stderr.decode(errors="replace").split())
    raise Problem(f"ssh-keygen could not sign with {key}: {cause}", "Pass --key the path of an SSH private key.")
