"""The product, its release and prek, installed as a user would have them, and a stopwatch for whole processes."""

import io
import os
import platform
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct

SOURCE = Path(__file__).resolve().parent.parent
BUILD = SOURCE / "build/bench"
RELEASED = "0e2efed"


class Product(Struct, frozen=True):
    home: Path  # its environment
    source: Path  # which is its plugin too

    @property
    def hook(self) -> Path:
        return self.home / "bin/ontoref-hook"


CURRENT = Product(BUILD / "product", SOURCE)
RELEASE = Product(BUILD / RELEASED, BUILD / f"{RELEASED}-source")
PYTHON, HOOK = CURRENT.home / "bin/python", CURRENT.hook
PREK = BUILD / "prek/bin/prek"

# Linux counts a parent's memory into its child's peak, so the parent has to be small.
_PEAK = "import os,sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"


def install_product() -> None:
    _install(CURRENT.home, str(SOURCE))


def install_all() -> None:
    with ThreadPoolExecutor() as pool:
        for job in [pool.submit(install) for install in (install_product, _install_release, _install_prek)]:
            job.result()


def _install_release() -> None:
    if RELEASE.hook.exists():
        return
    archive = subprocess.run(["git", "archive", RELEASED], cwd=SOURCE, capture_output=True)
    if archive.returncode:
        sys.exit(f"This clone lacks the released commit {RELEASED}. If it is shallow, run `git fetch --unshallow`.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(RELEASE.source, filter="data")
    _install(RELEASE.home, str(RELEASE.source))


def _install_prek() -> None:
    if not PREK.exists():
        _install(PREK.parent.parent, "prek")


def _install(home: Path, what: str) -> None:
    # Without pip there is no setuptools, whose .pth file would slow each start of the interpreter.
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    pip = [sys.executable, "-m", "pip", "--python", str(home / "bin/python"), "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "-qq", "--no-compile", what], check=True)  # the warm-up compiles what is used


class Timed(Struct):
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
        "load": round(os.getloadavg()[0], 1),
        "system": platform.system(),
        "python": platform.python_version(),
        "git": subprocess.check_output(["git", "--version"], text=True).split()[2],
    }
