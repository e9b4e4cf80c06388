"""Which lines of output blame the environment, and which only sound as if they did."""

import pytest

from ontoref_hooks.findings.circumstances import outage_in

OUTAGES = {
    "a port is taken": [
        "OSError: [Errno 98] Address already in use",
        "OSError: [Errno 48] Add...",
        "Error: listen EADDRINUSE :::3000",
        "The bound address is already in use",
        "Error: Port 5173 is already in use",
        "Bind for 0.0.0.0:5432 failed: port is already allocated",
        "Error: http://localhost:3000 is already used, make sure that nothing is running on the port/url",
        "127.0.0.1:8000 is already used",
        "socket /run/shop.sock is already in use",
        "Something is already running on port 3000.",
    ],
    "a service is down": [
        "ConnectionRefusedError: [Errno 111] Connection refused",
        "Error: connect ECONNREFUSED 127.0.0.1:5432",
        "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?",
    ],
    "a resource is used up": [
        "write error: No space left on device",
        "npm error code ENOSPC",
        "sh: fork: Resource temporarily unavailable",
    ],
    "the tool is running already": [
        "Error: parallel golangci-lint is running",
        "A server is already running. Check /shop/tmp/pids/server.pid.",
        "Daemon is already running",
        "Another next build process is already running.",
        "Another instance of `shop` is running",
        "Another git process seems to be running in this repository",
        "nginx is already running (pid 412)",
    ],
    "a lock is held": [
        "could not acquire the lock on .cache",
        "E: Could not get lock /var/lib/dpkg/lock-frontend",
        "E: Unable to acquire the dpkg frontend lock",
        "Timeout waiting to lock journal cache",
        "Error: Lock file is already being held",
        'FATAL:  lock file "postmaster.pid" already exists',
        "mkdir: build.lock: File exists",
        "The lock is held by process 412",
        "The cache is locked by another process",
        "another process holds the lock",
        "sqlite3.OperationalError: database is locked",
    ],
    "a program is missing": [
        "bash: line 1: ruff: command not found",
        "/bin/sh: 1: ruff: not found",
        'error Command "tsc" not found.',
        "make: *** [Makefile:2: lint] Error 127",
        "env: ruff: No such file or directory",
        "Error: spawn tsc ENOENT",
        "error: Failed to spawn: `ruff`",
        "failed to spawn process",
        'exec: "gcc": executable file not found in $PATH',
        "npm error could not determine executable to run",
    ],
    "pytest was given a file that is not Python": ["(no match in any of [<Dir docs>])"],
}

APPLICATION_ERRORS = [
    "ValueError: coupon is already used",
    "ValueError: the slot at 10:30 is already used",
    "ValueError: The email address is already in use by another account.",
    "ValueError: the report is already used",
    "RuntimeError: job already running",
    "RuntimeError: This event loop is already running",
    "FAILED tests/server/test_jobs.py::test_start - RuntimeError: job already running",
    "RuntimeError: another export is running",
    "RuntimeError: another payment is in progress",
    "RuntimeError: the other player holds the lock",
    "PermissionError: the account is locked by an administrator",
    "PermissionError: the document is locked by another user",
    "LookupError: cannot get block 7",
    "LookupError: could not get the clock",
    "RuntimeError: cannot get the price of a locked item",
    "RuntimeError: the lock must be held",
    "IntegrityError: a price lock for this order already exists",
    "RuntimeError: failed to spawn an enemy",
    "LookupError: no match in any of the catalogues",
]


@pytest.mark.parametrize("line", [line for lines in OUTAGES.values() for line in lines])
def test_a_line_about_the_environment_is_an_outage(line):
    assert outage_in([line]) == line


@pytest.mark.parametrize("line", APPLICATION_ERRORS)
def test_an_applications_own_error_is_no_outage(line):
    assert outage_in([line]) == ""
