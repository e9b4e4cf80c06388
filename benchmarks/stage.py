"""The product, its release and prek, installed as a user would have them, and a stopwatch for whole processes."""

import argparse
import io
import os
import platform
import subprocess
import sys
import tarfile
import tempfile
import time
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

SOURCE = Path(__file__).resolve().parent.parent
BUILD = SOURCE / "build/bench"
CACHE = Path(tempfile.gettempdir()) / "ontoref-bench"
RELEASED = "31bd905"  # 0.2.0


class Product(Struct, frozen=True):
    home: Path  # its environment
    source: Path  # which is its plugin too

    @property
    def hook(self) -> Path:
        return self.home / "bin/ontoref-hook"

    @property
    def python(self) -> Path:
        return self.home / "bin/python"


# Linux counts a parent's memory into its child's peak, so the parent has to be small.
_PEAK = "import os,sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"


def add_cache_option(parser: argparse.ArgumentParser) -> None:
    text = "where the last release, prek and the published projects are installed"
    parser.add_argument("--cache", type=lambda name: Path(name).resolve(), default=CACHE, help=text)


def install_product(cache: Path) -> Product:
    """Install this checkout anew. Each checkout has an environment of its own."""
    product = Product(cache / f"checkout-{zlib.crc32(bytes(SOURCE)):08x}", SOURCE)
    _install(product.home, str(SOURCE))
    return product


def install_release(cache: Path) -> Product:
    release = Product(cache / RELEASED, cache / f"{RELEASED}-source")
    if release.hook.exists():
        return release
    archive = subprocess.run(["git", "archive", RELEASED], cwd=SOURCE, capture_output=True)
    if archive.returncode:
        sys.exit(f"This clone lacks the released commit {RELEASED}. If it is shallow, run `git fetch --unshallow`.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(release.source, filter="data")
    _install(release.home, str(release.source))
    return release


def install_prek(cache: Path) -> Path:
    program = cache / "prek/bin/prek"
    if not program.exists():
        _install(cache / "prek", "prek")
    return program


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
    """Time a process, from before it is started until it has been reaped."""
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


def with_peak(python: Path, argv: Sequence[str]) -> list[str]:
    """Return a command that runs `argv`, and then prints the peak memory of its largest process, in KiB."""
    return [str(python), "-S", "-c", _PEAK, *argv]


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
