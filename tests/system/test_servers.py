"""A run's connections to servers that it did not start."""

import contextlib
import socket
import subprocess
import sys
import tempfile

import pytest

from ontoref_hooks.system.servers import ServerWatch

CLIENT = "import socket; s = socket.socket({}); s.connect({!r}); print(flush=True); input()"


@pytest.fixture
def listen():
    """Start a server on loopback or on a socket file."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))  # A socket's path has to be short.

        def start(family, name="db.sock"):
            address = f"{folder}/{name}" if family == socket.AF_UNIX else ("127.0.0.1", 0)
            return stack.enter_context(socket.create_server(address, family=family))

        yield start


def shown(server):
    if server.family == socket.AF_UNIX:
        return server.getsockname()
    return "{}:{}".format(*server.getsockname())


def sample_a_client(watch, server):
    """The client is a child of the process that is sampled."""
    command = [
        "sh",
        "-c",
        '"$@"; true',
        "sh",
        sys.executable,
        "-Sc",
        CLIENT.format(int(server.family), server.getsockname()),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline()
        with server.accept()[0]:
            watch.sample(run.pid)
        run.communicate(b"\n")
    return run.pid


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_a_server_that_was_there_before_the_run_is_shared(listen, family):
    server = listen(family)
    sampled, told = ServerWatch(), ServerWatch()
    sample_a_client(sampled, server)
    told.note(shown(server))
    assert sampled.server == told.server == shown(server)


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_a_server_that_came_up_during_the_run_is_its_own(listen, family):
    watch = ServerWatch()
    server = listen(family)
    ended = sample_a_client(watch, server)
    watch.sample(ended)
    watch.note(shown(server))
    assert watch.server == ""


def test_a_build_daemon_is_not_a_server_of_the_users(listen):
    server = listen(socket.AF_UNIX, "watchman.sock")
    watch = ServerWatch()
    sample_a_client(watch, server)
    assert watch.server == ""


@pytest.mark.parametrize(
    ("address", "is_shared"),
    [
        ("db.example:5432", True),
        ("[2001:db8::1]:6379", True),
        ("packages.example:443", False),
        ("192.0.2.1:53", False),
        ("/no/such/socket", False),
        ("db.example:²", False),
        ("", False),
    ],
)
def test_an_address_that_a_runner_reports(address, is_shared):
    watch = ServerWatch()
    watch.note(address)
    assert watch.server == (address if is_shared else "")
