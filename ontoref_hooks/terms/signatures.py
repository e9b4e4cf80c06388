"""OpenSSH signatures, made and verified by `ssh-keygen -Y`."""

from __future__ import annotations

import base64
import codecs
import hashlib
import os
import re
import subprocess
import tempfile

from ..base import clock, codec
from ..base.errors import Problem
from ..state import shelves
from ..state.records import Verification
from ..state.store import Store
from ..system import process

_NAMESPACE = ("-n", "ontoref")
_KEY = re.compile(rb"^[ \t]*[^#\s].*?[ \t](AAAA(?:[a-z0-9+/]{4})*(?:[a-z0-9+/]{2}[a-z0-9+/=]=)?)(?!\S)", re.M | re.I)


def fingerprints(allowed_signers: bytes) -> list[str]:
    """Of the keys that it lists, as ssh-keygen prints them."""
    digests = (hashlib.sha256(base64.b64decode(blob)).digest() for blob in _KEY.findall(_plain(allowed_signers)))
    return [f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}" for digest in digests]


def _plain(text: bytes) -> bytes:
    """ssh-keygen reads no byte-order mark, and no CRLF."""
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def verify(
    store: Store, data: bytes, signature: bytes, signers: bytes, issuer: str, deadline: clock.Deadline
) -> Verification:
    """Kept for the very bytes that ssh-keygen was given. Raises Problem or OutOfTime if it gave no answer."""
    key = codec.digest(issuer, *(hashlib.sha256(part).hexdigest() for part in (data, signature, signers)))
    if kept := store.get(shelves.SIGNATURE, key):
        return kept
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("signature", signature), ("signers", signers)):
            with open(f"{folder}/{name}", "wb") as file:
                file.write(_plain(content))
        found = _verify(folder, data, issuer, deadline)
    store.put(shelves.SIGNATURE, key, found)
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
    try:
        done = subprocess.run(argv, input=data, capture_output=True, check=False)
    except FileNotFoundError:
        raise Problem("ssh-keygen is not on PATH", "Install OpenSSH's client.") from None
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise Problem(f"ssh-keygen could not sign with {key}: {cause}", "Pass --key the path of an SSH private key.")
    return done.stdout
