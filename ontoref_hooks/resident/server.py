"""The resident: a process that keeps the engine imported, so that an event does not wait for that.

It keeps one child ready, which takes the next event, answers it and exits. The resident itself holds no state, and can
be killed at any time.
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

from .. import runners
from ..base import clock, files
from ..hook import dispatch, rehearsal
from ..state import tables
from ..system import process
from ..terms.model import RUNNERS
from . import client

IDLE_SECONDS = 600.0  # without an event, after which the resident ends
_POLL_SECONDS = 1.0  # between checks that its socket is still there
_REHEARSALS = 10  # after these the interpreter has specialised the code, so that no child has to
_LONGEST_ADDRESS = 100  # bytes; some systems take no longer path for a socket
_CREDENTIALS = struct.Struct("iII")  # a peer's process, user and group
_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# Apple's SQLite can crash in a forked child if the parent has used it, and importing `sqlite3` already initialises
# it. So on macOS each child is a new interpreter, which is started ahead of its event.
_CAN_FORK = sys.platform != "darwin"


class _LoadedCode:
    """The files that this process's code came from, for noticing an upgrade."""

    def __init__(self) -> None:
        modules = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
        ours = [path for path in modules if path.startswith(_PACKAGE)]
        site_packages = os.path.dirname(msgspec.__path__[0])  # it changes when any dependency is upgraded
        self._paths = [os.fsencode(path) for path in (*ours, site_packages, sys.executable)]
        self._change_times = self._read_change_times()

    def _read_change_times(self) -> list[int]:
        return [os.stat(path).st_ctime_ns for path in self._paths]

    def is_current(self) -> bool:
        try:
            return self._read_change_times() == self._change_times
        except OSError:
            return False


def answer_in_this_process(address: bytes, arguments: list[str], sent_at: float) -> bytes:
    """Answer an event in this process, after starting a resident for the events to come."""
    clock.stop_on_signals()
    if address:
        with suppress(OSError):
            _start(address)
    return dispatch.answer(arguments, sent_at)


def _start(address: bytes) -> None:
    """Start a resident. Raise OSError if that fails, or if another resident holds the lock."""
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(address), 0o700)
    if not client.is_private(address) or len(address) > _LONGEST_ADDRESS:
        return
    with open(address + b".lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The lock becomes the resident's stderr, so it is held for as long as the resident lives.
        process.detach(_command(os.fsdecode(address)), "/", _environment(), stderr=lock.fileno())


def _command(*arguments: str) -> list[str]:
    """Return the command that runs this module in a new interpreter."""
    return [sys.executable, "-SP", "-X", f"utf8={sys.flags.utf8_mode}", "-m", __spec__.name, *arguments]


def _environment() -> dict[str, str]:
    """Return an environment with which a new interpreter finds the same modules, and has none of our secrets."""
    env = {name: value for name, value in os.environ.items() if name.startswith(("LANG", "LC_", "XDG_RUNTIME"))}
    env["PYTHONPATH"] = os.pathsep.join([*filter(None, sys.path), os.path.dirname(_PACKAGE)])
    return env


def serve(address: bytes) -> None:
    """Keep a child ready until no event has come for IDLE_SECONDS, the socket is removed, or the code has changed."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for the children
    if _CAN_FORK:
        _warm_up()
    code = _LoadedCode()
    path = os.fsdecode(address)
    with socket.socket(socket.AF_UNIX) as listener:
        files.remove(path)
        listener.bind(address)
        listener.listen(128)
        socket_stamp = files.stamp(path)
        while True:
            with _new_child(listener, code) as child:
                if not _wait_until_taken(child, path, socket_stamp):
                    return


def _warm_up() -> None:
    """Do once what each forked child would otherwise do for itself."""
    for name in RUNNERS:
        runners.named(name)
    for table in tables.ALL:
        msgspec.json.Decoder(table.holds)
    for _ in range(_REHEARSALS):
        rehearsal.play()
    gc.freeze()  # so that no collection in a child copies the pages that it shares


def _new_child(listener: socket.socket, code: _LoadedCode) -> socket.socket:
    """Start a child that waits for an event, and return the socket on which it will say that it has one."""
    ours, theirs = socket.socketpair()
    with theirs:
        if not _CAN_FORK:
            listener.set_inheritable(True)
            theirs.set_inheritable(True)
            command = _command("--child", str(listener.fileno()), str(theirs.fileno()))
            os.posix_spawn(sys.executable, command, _environment())
        elif os.fork() == 0:
            ours.close()
            _run_child(listener, theirs, code)
    return ours


def _wait_until_taken(child: socket.socket, path: str, socket_stamp: str) -> bool:
    """Wait until the child has taken an event. Return False if the resident should end instead."""
    idle_at = time.time() + IDLE_SECONDS
    while not select.select([child], [], [], _POLL_SECONDS)[0]:
        if files.stamp(path) != socket_stamp or time.time() > idle_at:
            return False
    return child.recv(1) == client.TAKEN


def _run_child(listener: socket.socket, resident: socket.socket, code: _LoadedCode) -> NoReturn:
    """Wait for one event, answer it, and exit. If the code has changed, the client is left to answer it."""
    try:
        os.dup2(1, 2)  # Stderr is the resident's lock, which a child must not keep.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        clock.stop_on_signals()
        rehearsal.play()  # While it has nothing to do, the child makes its own copies of the pages that it will write.
        os.environb.clear()
        readable, _, _ = select.select([listener, resident], [], [])
        if resident not in readable:  # it sends nothing, so it is readable only once it has ended
            connection, _ = listener.accept()
            listener.close()
            if code.is_current():
                _answer(connection, resident)
    finally:
        os._exit(0)


def _answer(connection: socket.socket, resident: socket.socket) -> None:
    """Take over the client's stdin, folder, umask and environment, and answer its event."""
    with resident, suppress(OSError):
        resident.send(client.TAKEN)
    if not _is_own_user(connection):
        return
    length, (stdin, folder), _, _ = socket.recv_fds(connection, bufsize=4, maxfds=2)
    request = connection.recv(int.from_bytes(length), socket.MSG_WAITALL)
    arguments, environment, umask, sent_at = marshal.loads(request)
    os.dup2(stdin, 0)
    os.fchdir(folder)
    os.close(stdin)
    os.close(folder)
    os.umask(umask)
    os.environb.update(environment)
    connection.sendall(client.TAKEN)
    _interrupt_on_hangup(connection)
    connection.sendall(dispatch.answer(arguments, sent_at))


def _is_own_user(connection: socket.socket) -> bool:
    """Return whether the client runs as this user. Where the system does not say, the private folder is the guard."""
    if not hasattr(socket, "SO_PEERCRED"):
        return True
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _, uid, _ = _CREDENTIALS.unpack(credentials)
    return bool(uid == os.geteuid())


def _interrupt_on_hangup(connection: socket.socket) -> None:
    """Raise SIGTERM here when the client hangs up. It sends nothing more, so only that makes the socket readable."""

    def check(*_: object) -> None:
        if select.select([connection], [], [], 0)[0]:
            signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGIO, check)
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETFL, os.O_ASYNC)
    check()


if __name__ == "__main__":
    if sys.argv[1] == "--child":
        listener_fd, resident_fd = map(int, sys.argv[2:])
        _run_child(socket.socket(fileno=listener_fd), socket.socket(fileno=resident_fd), _LoadedCode())
    else:
        serve(os.fsencode(sys.argv[1]))
