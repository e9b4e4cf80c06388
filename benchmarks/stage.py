"""The product and its peers, installed as a user would have them, and a stopwatch for whole processes."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parent.parent
BUILD = SOURCE / "build/bench"
PYTHON = BUILD / "product/bin/python"
HOOK = BUILD / "product/bin/ontoref-hook"
PEERS = BUILD / "peers"
PEER_NAMES = ("prek", "lefthook", "pre-commit")

# Linux counts a parent's memory into its child's peak, so the parent has to be small.
_PEAK = "import os,sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"


def install_product() -> None:
    _install(PYTHON.parent.parent, str(SOURCE))


def install_peers() -> None:
    _install(PEERS, *PEER_NAMES)


def _install(home: Path, *what: str) -> None:
    # Without pip there is no setuptools, whose .pth file would slow `python -c pass` and so flatter every ratio.
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    pip = [sys.executable, "-m", "pip", "--python", str(home / "bin/python"), "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "-qq", *what], check=True)


class Timed(NamedTuple):
    seconds: float
    status: int
    printed: str


def timed(argv: Sequence[str | Path], cwd: Path, env: Mapping[str, str], stdin: bytes = b"") -> Timed:
    """From before the process is started until it has been reaped."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
        given.write(stdin)
        given.seek(0)
        os.chdir(cwd)
        streams = [(os.POSIX_SPAWN_DUP2, file.fileno(), n) for n, file in enumerate((given, printed, printed))]
        began = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(argv[0], list(argv), env, file_actions=streams), 0)
        seconds = time.perf_counter() - began
        os.chdir(SOURCE)
        printed.seek(0)
        return Timed(seconds, os.waitstatus_to_exitcode(status), printed.read().decode(errors="replace"))


def with_peak(argv: Sequence[str]) -> list[str]:
    """A command that runs `argv`, and then prints the peak memory of its largest process, in KiB."""
    return [str(PYTHON), "-S", "-c", _PEAK, *argv]


def machine() -> dict[str, object]:
    cpuinfo = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
    names = [line.partition(":")[2].strip() for line in cpuinfo.splitlines() if line.startswith("model name")]
    return {
        "cpu": names[0] if names else platform.machine(),
        "cores": os.cpu_count(),
        "system": platform.system(),
        "python": platform.python_version(),
        "git": subprocess.check_output(["git", "--version"], text=True).split()[2],
    }
