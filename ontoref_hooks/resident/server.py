"""The resident: it has the engine imported, and gives each event a process of its own.

That process is forked before its event comes, and waits for it. The resident itself holds nothing that matters.
"""

import fcntl
import gc
import marshal
import os
import select
import signal
import socket
import struct
import sys
import time
from contextlib import suppress
from typing import NoReturn

import msgspec

from ..base import clock, files
from ..hook import dispatch, rehearsal
from ..state import tables
from ..system import process
from . import client

IDLE = 600.0  # seconds without an event, after which it ends
_CHECK = 1.0  # seconds between looks at its socket
_REHEARSALS = 10  # in the resident, after which the interpreter has adapted the code, and no child has to
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def answer_alone(address: bytes, arguments: list[str], sent: float) -> bytes:
    """In the executable's own process, which first starts a resident for the events to come."""
    clock.stop_on_signals()
    if address:
        with suppress(OSError):
            _start(address)
    return dispatch.answer(arguments, sent)


def _start(address: bytes) -> None:
    """Raises OSError, also if another one holds the lock that a resident keeps for life."""
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(address), 0o700)
    if not client.is_private(address) or len(address) > 100:  # the most that any system takes
        return
    with open(address + b".lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # It gets the modules that this process has, and none of its secrets.
        env = {name: value for name, value in os.environ.items() if name.startswith(("LANG", "LC_", "XDG_RUNTIME"))}
        env |= {"PYTHONPATH": os.pathsep.join([*filter(None, sys.path), os.path.dirname(_PACKAGE)])}
        python = [sys.executable, "-SP", "-X", f"utf8={sys.flags.utf8_mode}", "-m", __name__, os.fsdecode(address)]
        process.detach(python, "/", env, stderr=lock.fileno())


def serve(address: bytes) -> None:
    """Until it is idle, its socket is removed, or its code has changed."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the children
    sources = _sources()
    stamps = _stamps(sources)
    for shelf in tables.ALL:  # or each child would work out how to read it
        msgspec.json.Decoder(shelf.holds)
    for _ in range(_REHEARSALS):
        rehearsal.play()
    gc.freeze()  # so that no collection in a child copies the pages that it shares
    with socket.socket(socket.AF_UNIX) as listener:
        files.remove(os.fsdecode(address))
        listener.bind(address)
        listener.listen(128)
        bound = files.stamp(os.fsdecode(address))
        while _offer_child(listener, sources, stamps, os.fsdecode(address), bound):
            pass


def _sources() -> list[bytes]:
    """Our own modules, and the folders in which an upgrade of a dependency would show."""
    ours = [path for module in sys.modules.values() if (path := getattr(module, "__file__", None) or "")]
    paths = [
        *(path for path in ours if path.startswith(_PACKAGE)),
        os.path.dirname(msgspec.__path__[0]),
        sys.executable,
    ]
    return list(map(os.fsencode, paths))


def _stamps(sources: list[bytes]) -> list[int]:
    """Raises OSError if one is gone."""
    return [os.stat(path).st_ctime_ns for path in sources]


def _offer_child(listener: socket.socket, sources: list[bytes], stamps: list[int], address: str, bound: str) -> bool:
    """Fork a child, and wait until it has taken an event. False when the resident is to end."""
    ours, theirs = socket.socketpair()
    if not os.fork():
        ours.close()
        _child(listener, theirs, sources, stamps)
    theirs.close()
    with ours:
        idle = time.time() + IDLE
        while not select.select([ours], [], [], _CHECK)[0]:
            if files.stamp(address) != bound or time.time() > idle:
                return False
        return ours.recv(1) == client.TAKEN


def _child(listener: socket.socket, resident: socket.socket, sources: list[bytes], stamps: list[int]) -> NoReturn:
    try:
        os.dup2(1, 2)  # lets go of the resident's lock
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        clock.stop_on_signals()
        rehearsal.play()
        os.environb.clear()
        if resident not in select.select([listener, resident], [], [])[0]:  # or else it has ended
            line = listener.accept()[0]
            listener.close()
            if _stamps(sources) == stamps:
                _answer(line, resident)
    finally:
        os._exit(0)


def _answer(line: socket.socket, resident: socket.socket) -> None:
    """Become what the executable's own process would be."""
    with resident, suppress(OSError):
        resident.send(client.TAKEN)
    if not _is_own_user(line):
        return
    length, (stdin, folder), _, _ = socket.recv_fds(line, 4, 2)
    arguments, environment, umask, sent = marshal.loads(line.recv(int.from_bytes(length), socket.MSG_WAITALL))
    os.dup2(stdin, 0)
    os.fchdir(folder)
    os.close(stdin)
    os.close(folder)
    os.umask(umask)
    os.environb.update(environment)
    line.sendall(client.TAKEN)
    _interrupt_at_end_of(line)
    line.sendall(dispatch.answer(arguments, sent))


def _is_own_user(line: socket.socket) -> bool:
    """Where the system does not say, the socket's folder is the guard."""
    if not hasattr(socket, "SO_PEERCRED"):
        return True
    _, uid, _ = struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(uid == os.geteuid())


def _interrupt_at_end_of(line: socket.socket) -> None:
    """Nothing more is sent on it, so it is readable only once it has ended."""

    def look(*_: object) -> None:
        if select.select([line], [], [], 0)[0]:
            signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGIO, look)
    fcntl.fcntl(line, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(line, fcntl.F_SETFL, os.O_ASYNC)
    look()


if __name__ == "__main__":
    serve(os.fsencode(sys.argv[1]))
