"""The executable's half: find the resident, hand it an event, and wait for the reply.

This runs in a new interpreter at every tool call, so it uses the C halves of `os`, `socket` and `signal`. Their public
wrappers import `enum`, `re` and `selectors`, which take longer than all the rest of an idle event.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import sys
import time

TAKEN = b"+"  # a child of the resident has the event, and will reply
_PATIENCE = 2.0  # seconds for that
_DIED = b'{"systemMessage":"[internal-error] The hook was killed before it replied, so this event was not checked."}\n'
_INHERITED = (b"Uid", b"Gid", b"Cap", b"NoNewPrivs", b"Seccomp", b"Cpus_allowed:")  # in /proc/self/status


def started() -> float:
    """When this executable was, in ticks. The kernel's record is coarse, but counts the wait on a busy machine."""
    by_work = time.monotonic() - time.process_time()
    if sys.platform != "linux" or not (stat := _read("stat")):
        return by_work
    since_boot = (int(stat.rpartition(b")")[2].split()[19]) + 1) / posix.sysconf("SC_CLK_TCK")
    return min(by_work, since_boot - time.clock_gettime(time.CLOCK_BOOTTIME) + time.monotonic())


def address() -> bytes:
    """The socket of the resident for this user, this copy of the code and these confines. Empty if none may be used."""
    env, uid = posix.environ, posix.geteuid()
    # A hook inside a check starts its own children, so that the check's deadline reaches them.
    if env.get(b"ONTOREF_HOOK_RESIDENT") == b"0" or b"ONTOREF_HOOK_RUN" in env:
        return b""
    base = next(
        path for path in (env.get(b"XDG_RUNTIME_DIR"), env.get(b"TMPDIR"), b"/tmp") if path and path[:1] == b"/"
    )
    search = None if sys.flags.ignore_environment else env.get(b"PYTHONPATH")
    identity = repr((sys.executable, __file__, search, sys.getfilesystemencoding(), _confines())).encode()
    return b"%s/ontoref-hooks-%d/%x" % (base.rstrip(b"/"), uid, int.from_bytes(identity) % (2**64 - 59))


def _confines() -> list[object]:
    """What a child inherits and cannot be handed."""
    found: list[object] = [posix.getegid(), posix.getgroups(), posix.nice(0), posix.stat("/").st_ino]
    try:
        found += [posix.readlink(f"/proc/self/ns/{kind}") for kind in posix.listdir("/proc/self/ns")]
    except OSError:  # not Linux
        import resource

        return found + [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if name[:7] == "RLIMIT_"]
    status = [row for row in _read("status").split(b"\n") if row.startswith(_INHERITED)]
    return [*found, status, _read("limits"), _read("cgroup"), _read("attr/current")]


def _read(name: str) -> bytes:
    try:
        with open(f"/proc/self/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:  # not Linux, or built without it
        return b""


def is_private(address: bytes) -> bool:
    """Whether its folder is a real one that only this user can enter. Raises OSError."""
    folder = posix.lstat(address.rpartition(b"/")[0])
    return folder.st_uid == posix.geteuid() and folder.st_mode & 0o170077 == 0o040000


def hand_over(address: bytes, arguments: list[str], stdin: int, sent: float) -> _socket.socket | None:
    """The line on which the reply will come. None if no resident takes the event, which is then still unread."""
    try:
        posix.fstat(stdin)  # were it closed, the next descriptor would take its number
        if not is_private(address):
            return None
        posix.umask(umask := posix.umask(0o077))
        request = marshal.dumps((arguments, posix.environ, umask, sent))
        line = _socket.socket(_socket.AF_UNIX)
        line.settimeout(_PATIENCE)
        line.connect(address)
        folder = posix.open(".", posix.O_RDONLY)
        try:
            descriptors = b"".join(fd.to_bytes(4, sys.byteorder) for fd in (stdin, folder))
            line.sendmsg([len(request).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
        finally:
            posix.close(folder)
        line.sendall(request)
        return line if line.recv(1) == TAKEN else None
    except OSError:
        return None


def interrupt(line: _socket.socket) -> None:
    """The child takes the end of the line for an interrupt, so this process's death is one too."""
    try:  # noqa: SIM105
        line.shutdown(_socket.SHUT_WR)
    except OSError:  # it has replied already
        pass


def interrupt_on_signals(line: _socket.socket) -> None:
    for number in (_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
        _signal.signal(number, lambda *_: interrupt(line))


def reply(line: _socket.socket) -> bytes:
    """One line of JSON, whatever becomes of the child."""
    received = b""
    try:
        line.settimeout(None)
        while not received.endswith(b"\n") and (more := line.recv(1 << 16)):
            received += more
    except OSError:
        return _DIED
    return received if received.endswith(b"\n") else _DIED
