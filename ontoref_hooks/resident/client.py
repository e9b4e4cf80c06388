"""The client of the resident: find it, hand it an event, and wait for the reply.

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
_TAKEN_TIMEOUT = 2.0  # seconds that the client waits for that
_KILLED_REPLY = (
    b'{"systemMessage":"[internal-error] The hook was killed before it replied, so this event was not checked."}\n'
)
_INHERITED = (b"Uid", b"Gid", b"Cap", b"NoNewPrivs", b"Seccomp", b"Cpus_allowed:")  # in /proc/self/status
_START_TIME_FIELD = 19  # in /proc/self/stat, counted from the field after the program's name
_FILE_TYPE_BITS, _FOLDER_TYPE = 0o170000, 0o040000  # as in `stat`, which is not imported


def start_time() -> float:
    """Return when this process started, on the monotonic clock.

    The processor time that it has used leaves out the waits for a core. Linux's own record has those, but is coarse.
    """
    by_cpu_time = time.monotonic() - time.process_time()
    if sys.platform != "linux" or not (stat := _read_proc("stat")):
        return by_cpu_time
    fields = stat.rpartition(b")")[2].split()  # those after the program's name, which may hold spaces
    start_since_boot = (int(fields[_START_TIME_FIELD]) + 1) / posix.sysconf("SC_CLK_TCK")
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - start_since_boot
    return min(by_cpu_time, time.monotonic() - age)


def address() -> bytes:
    """Return the socket of the resident for this user, code and set of limits, or nothing if none may be used."""
    env, uid = posix.environ, posix.geteuid()
    # A hook inside a check starts its own children, so that the check's deadline reaches them.
    if env.get(b"ONTOREF_HOOK_RESIDENT") == b"0" or b"ONTOREF_HOOK_RUN" in env:
        return b""
    python_path = None if sys.flags.ignore_environment else env.get(b"PYTHONPATH")
    identity = repr(
        (sys.executable, __file__, python_path, sys.getfilesystemencoding(), _inherited_settings())
    ).encode()
    digest = int.from_bytes(identity) % (2**64 - 59)  # by the largest 64-bit prime; importing hashlib takes too long
    return b"%s/ontoref-hooks-%d/%x" % (_runtime_folder(), uid, digest)


def _runtime_folder() -> bytes:
    for name in (b"XDG_RUNTIME_DIR", b"TMPDIR"):
        path = posix.environ.get(name, b"")
        if path.startswith(b"/"):
            return path.rstrip(b"/")
    return b"/tmp"


def _inherited_settings() -> list[object]:
    """Return what a child inherits from the resident and cannot be handed: groups, priority, sandbox and limits."""
    found: list[object] = [posix.getegid(), posix.getgroups(), posix.nice(0), posix.stat("/").st_ino]
    try:
        found += [posix.readlink(f"/proc/self/ns/{kind}") for kind in posix.listdir("/proc/self/ns")]
    except OSError:  # not Linux
        import resource

        kinds = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]
        return found + [resource.getrlimit(kind) for kind in kinds]
    status = [row for row in _read_proc("status").split(b"\n") if row.startswith(_INHERITED)]
    return [*found, status, _read_proc("limits"), _read_proc("cgroup"), _read_proc("attr/current")]


def _read_proc(name: str) -> bytes:
    try:
        with open(f"/proc/self/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:  # not Linux, or built without it
        return b""


def is_private(address: bytes) -> bool:
    """Return whether the socket's folder is a real one that only this user can enter. Raise OSError if it is gone."""
    folder = posix.lstat(address.rpartition(b"/")[0])
    is_folder = folder.st_mode & _FILE_TYPE_BITS == _FOLDER_TYPE
    open_to_others = folder.st_mode & 0o077
    return is_folder and not open_to_others and folder.st_uid == posix.geteuid()


def hand_over(address: bytes, arguments: list[str], stdin: int, sent_at: float) -> _socket.socket | None:
    """Pass an event to the resident, and return the connection. If none takes it, return None with stdin unread."""
    try:
        posix.fstat(stdin)  # This raises if stdin is closed, before another descriptor can take its number.
        if not is_private(address):
            return None
        umask = posix.umask(0o077)  # it can only be read by setting it
        posix.umask(umask)
        request = marshal.dumps((arguments, posix.environ, umask, sent_at))
        connection = _socket.socket(_socket.AF_UNIX)
        connection.settimeout(_TAKEN_TIMEOUT)
        connection.connect(address)
        folder = posix.open(".", posix.O_RDONLY)
        try:
            descriptors = b"".join(fd.to_bytes(4, sys.byteorder) for fd in (stdin, folder))
            connection.sendmsg([len(request).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
        finally:
            posix.close(folder)
        connection.sendall(request)
        if connection.recv(1) != TAKEN:
            return None
        return connection
    except OSError:
        return None


def interrupt(connection: _socket.socket) -> None:
    """Interrupt the child by hanging up, which is also what it sees if this process is killed."""
    try:  # noqa: SIM105 (importing contextlib takes too long)
        connection.shutdown(_socket.SHUT_WR)
    except OSError:  # it has replied already
        pass


def interrupt_on_signals(connection: _socket.socket) -> None:
    """Pass a request to terminate on to the child, which then stops its checks and still replies."""
    for number in (_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
        _signal.signal(number, lambda *_: interrupt(connection))


def reply(connection: _socket.socket) -> bytes:
    """Wait for the child's reply. Return one line of JSON, whatever becomes of the child."""
    received = b""
    try:
        connection.settimeout(None)
        while not received.endswith(b"\n") and (more := connection.recv(1 << 16)):
            received += more
    except OSError:
        return _KILLED_REPLY
    if not received.endswith(b"\n"):
        return _KILLED_REPLY
    return received
