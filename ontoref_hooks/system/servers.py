"""Noticing that a run has connected to a server that it did not start, and so shares that server with the user."""

from __future__ import annotations

import ipaddress
import os
import re
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

import psutil

from ..base import clock, files

# These hold none of the user's data: DNS, and downloads of packages from another machine.
_NAME_PORTS = (53, 853, 5353, 5355)
_DOWNLOAD_PORTS = (80, 443)
# These local ports are those of X11 and of sccache.
_HELPER_PORTS = frozenset({*range(6000, 6064), 4226})
_HELPER_SOCKETS = re.compile(
    r"/(?:nscd|systemd|dbus|\.X11-unix|\.ICE-unix|sss|avahi-daemon|pulse|daemon-socket|turbod)/"
    r"|/(?:bus|dbus-[^/]*|log|syslog|mDNSResponder|wayland-\d+|S\.gpg-agent[^/]*)$"
    r"|/[^/]*(?:watchman|sccache|fsmonitor--daemon)[^/]*(?:/sock)?$|/watchman/|/ssh-[^/]+/agent\.\d+$"
)
# Where the system does not tell what is listening, a port from here up is taken for one that a test was given.
_FIRST_EPHEMERAL_PORT = 32768
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")

# From Linux's sock_diag(7).
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_DUMP_REQUEST = 0x301
_MESSAGE_HEADER = struct.Struct("=IHHII")
_LISTENING = 1 << 10
_ANY_STATE = 0xFFFFFFFF
_SHOW_NAME_AND_PEER = 0x5
_NAME_ATTRIBUTE = 0
_PEER_ATTRIBUTE = 2
_ATTRIBUTE_HEADER = struct.Struct("=HH")  # its length and its kind
_LOCAL_PORT = slice(4, 6)  # in an inet_diag_msg
_INODE = slice(4, 8)  # in a unix_diag_msg
_FIRST_ATTRIBUTE = 16  # the size of a unix_diag_msg


class ServerWatch:
    """Watches one run, and must be created just before it. `server` is the first shared server that it uses, or ""."""

    def __init__(self) -> None:
        self.server = ""
        self._started = clock.now_ns()
        self._ports_before = _listening_ports()
        self._sockets_before = _listening_sockets()
        self._own_ports: set[int] = set()

    def sample(self, pid: int) -> None:
        """Look at the connections of a process and its descendants."""
        if self.server:
            return
        processes = _process_and_descendants(pid)
        descriptors = [_socket_inodes(process.pid) for process in processes]
        if sys.platform == "linux" and not any(descriptors):
            return
        connections = []
        for process in processes:
            with suppress(psutil.Error, OSError):
                connections += process.net_connections("all")
        for connection in connections:
            if connection.status == psutil.CONN_LISTEN and not isinstance(connection.laddr, str):
                self._own_ports.add(connection.laddr[1])
        for connection in connections:
            remote: object = connection.raddr
            if isinstance(remote, str):  # It is a Unix socket.
                self.note(remote)
            elif connection.raddr and connection.type == socket.SOCK_STREAM:
                is_incoming = connection.laddr[1] in self._own_ports
                if not is_incoming:
                    self._note_port(*connection.raddr)
        for path in _peer_paths(set().union(*descriptors)):
            self.note(path)

    def note(self, address: str) -> None:
        """Consider a connection to "host:port", or to the path of a Unix socket."""
        host, _, port = address.rpartition(":")
        if "/" not in address and host and port.isdecimal():
            self._note_port(host.strip("[]"), int(port))
        elif address and not self.server and self._is_shared_socket(address):
            self.server = _printable(address)

    def _note_port(self, host: str, port: int) -> None:
        if self.server or not self._is_shared_port(host, port):
            return
        host = host.removeprefix("::ffff:")
        if ":" in host:
            host = f"[{host}]"
        self.server = _printable(f"{host}:{port}")

    def _is_shared_port(self, host: str, port: int) -> bool:
        if port in _NAME_PORTS or _is_proxy(host, port):
            return False
        if not _is_this_machine(host):
            return port not in _DOWNLOAD_PORTS
        if port in _HELPER_PORTS or port in self._own_ports:
            return False
        if self._ports_before is None:
            return port < _FIRST_EPHEMERAL_PORT
        return port in self._ports_before

    def _is_shared_socket(self, path: str) -> bool:
        if path.startswith(("\0", "@")) or _HELPER_SOCKETS.search(path):
            return False
        try:
            status = os.stat(path)
        except OSError:
            return False
        if self._sockets_before is not None and os.path.realpath(path) in map(os.path.realpath, self._sockets_before):
            return True
        # A server in a container is not listed here, so the age of its socket file decides.
        return status.st_ctime_ns + files.time_uncertainty(status.st_ctime_ns) < self._started


def _printable(address: str) -> str:
    return "".join(character for character in address if character.isprintable())[:200]


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        name = host.lower().rstrip(".")
        return name in ("localhost", socket.gethostname().lower()) or name.endswith(".localhost")
    if address.is_loopback or address.is_unspecified:
        return True
    return any(own.address == str(address) for interface in psutil.net_if_addrs().values() for own in interface)


def _is_proxy(host: str, port: int) -> bool:
    """Return whether downloads go through this address."""
    for name in _PROXY_VARIABLES:
        found = re.search(r"([^/@]+):(\d+)/?$", os.environ.get(name, ""))
        if found and int(found[2]) == port:
            return _is_this_machine(host) == _is_this_machine(found[1].strip("[]"))
    return False


def _process_and_descendants(pid: int) -> list[psutil.Process]:
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def _listening_ports() -> set[int] | None:
    """Return the TCP ports that something listens on, or None if the system does not tell."""
    with suppress(OSError):
        ports: set[int] = set()
        for family in (socket.AF_INET, socket.AF_INET6):
            request = struct.pack("=BBxxI48x", family, socket.IPPROTO_TCP, _LISTENING)
            ports.update(int.from_bytes(answer[_LOCAL_PORT], "big") for answer in _ask_kernel(request))
        return ports
    # This is slower, and macOS allows it to root alone.
    with suppress(psutil.Error, OSError):
        return {
            each.laddr[1] for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN and each.laddr
        }
    return None


def _listening_sockets() -> set[str] | None:
    """Return the paths of the Unix sockets that something listens on, or None if the system does not tell."""
    with suppress(OSError):
        return {path for _, path, _ in _unix_sockets(_LISTENING) if path.startswith("/")}
    return None


def _socket_inodes(pid: int) -> set[int]:
    """Return the inodes of a process's sockets on Linux, and none elsewhere."""
    inodes = set()
    with suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                target = os.readlink(f"/proc/{pid}/fd/{name}")
                if target.startswith("socket:["):
                    inodes.add(int(target.removeprefix("socket:[").removesuffix("]")))
    return inodes


def _peer_paths(inodes: set[int]) -> list[str]:
    """Return the paths that these Unix sockets are connected to. On Linux, psutil does not tell."""
    try:
        sockets = list(_unix_sockets(_ANY_STATE))
    except OSError:
        return []
    paths = {inode: path for inode, path, _ in sockets}
    return [paths.get(peer, "") for inode, _, peer in sockets if inode in inodes and peer not in inodes]


def _unix_sockets(states: int) -> Iterator[tuple[int, str, int]]:
    """Yield the inode, the path and the peer's inode of each Unix socket in these states."""
    request = struct.pack("=BxxxIII8x", socket.AF_UNIX, states, 0, _SHOW_NAME_AND_PEER)
    for answer in _ask_kernel(request):
        attributes = {}
        start = _FIRST_ATTRIBUTE
        while start < len(answer):
            length, kind = _ATTRIBUTE_HEADER.unpack_from(answer, start)
            attributes[kind] = answer[start + _ATTRIBUTE_HEADER.size : start + length]
            start += _aligned(length)
        path = os.fsdecode(attributes.get(_NAME_ATTRIBUTE, b"").rstrip(b"\0"))
        peer = int.from_bytes(attributes.get(_PEER_ATTRIBUTE, b""), sys.byteorder)
        yield int.from_bytes(answer[_INODE], sys.byteorder), path, peer


def _ask_kernel(request: bytes) -> Iterator[bytes]:
    """Yield Linux's answers to a question about sockets, as `ss` gets them. Raises OSError elsewhere."""
    if sys.platform != "linux":
        raise OSError("sock_diag exists only on Linux")
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as channel:
        channel.settimeout(1)
        size = _MESSAGE_HEADER.size + len(request)
        channel.send(_MESSAGE_HEADER.pack(size, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0) + request)
        while True:
            data = channel.recv(1 << 16)
            while data:
                length, kind, *_ = _MESSAGE_HEADER.unpack_from(data)
                body = data[_MESSAGE_HEADER.size : length]
                if kind != _SOCK_DIAG_BY_FAMILY:  # This last message holds an error number, or zero.
                    if any(body[:4]):
                        raise OSError("the kernel does not list these sockets")
                    return
                yield body
                data = data[_aligned(length) :]


def _aligned(length: int) -> int:
    return (length + 3) // 4 * 4
