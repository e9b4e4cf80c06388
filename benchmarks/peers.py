"""The same checks under prek, lefthook and pre-commit, each with its quickest settings and its own binary."""

import json
import platform
from collections.abc import Sequence
from pathlib import Path

from . import stage
from .incident import Repository

NAMES = stage.PEER_NAMES


def configure(repository: Repository) -> None:
    """JSON is YAML. Local hooks with `language: system` need no network."""
    hooks = [
        {
            "id": folder,
            "name": folder,
            "language": "system",
            "entry": f"sh -c '{run}'",
            "files": f"^{folder}/",
            "pass_filenames": False,
        }
        for folder, run in repository.checks.items()
    ]
    commands = {folder: {"run": run, "glob": f"{folder}/*"} for folder, run in repository.checks.items()}
    configs = {
        ".pre-commit-config.yaml": {"repos": [{"repo": "local", "hooks": hooks}]},
        "prek.yaml": {"repos": [{"repo": "local", "hooks": [hook | {"priority": 0} for hook in hooks]}]},
        "lefthook.yml": {"output": False, "pre-commit": {"parallel": True, "commands": commands}},
    }
    for name, config in configs.items():
        repository.write(name, json.dumps(config))
    repository.commit(*configs)


def command(name: str, paths: Sequence[str]) -> list[str | Path]:
    if name == "lefthook":
        return [_lefthook(), "run", "pre-commit", "--no-auto-install", "--no-tty", *(f"--file={p}" for p in paths)]
    flags = ["--quiet", "--config", "prek.yaml"] if name == "prek" else []
    return [stage.PEERS / "bin" / name, "run", *flags, "--files", *paths]


def version(name: str) -> str:
    (found,) = stage.PEERS.glob(f"lib/*/site-packages/{name.replace('-', '_')}-*.dist-info")
    return found.stem.partition("-")[2]


def _lefthook() -> Path:
    """The program itself: what its wheel puts on PATH is a Python script that starts it."""
    found = [path for path in stage.PEERS.glob("lib/*/site-packages/lefthook/bin/**/lefthook") if path.is_file()]
    ours = [path for path in found if platform.system().lower() in str(path) and platform.machine() in str(path)]
    return (ours or found)[0]
