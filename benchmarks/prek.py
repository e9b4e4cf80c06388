"""The same checks under prek, with its quickest settings. It is what a Stop hook built on a hook runner would run."""

import json
from collections.abc import Sequence
from pathlib import Path

from .incident import Repository


def configure(repository: Repository) -> None:
    """JSON is YAML. Local hooks with `language: system` need no network, and those of one priority run side by side."""
    usual = {"language": "system", "pass_filenames": False, "priority": 0}
    hooks = [
        {"id": folder, "name": folder, "entry": f"sh -c '{run}'", "files": f"^{folder}/", **usual}
        for folder, run in repository.checks.items()
    ]
    repository.write(".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": hooks}]}))
    repository.commit(".pre-commit-config.yaml")


def timed(prek: Path, repository: Repository, paths: Sequence[str], status: int = 0) -> float:
    return repository.timed(prek, "run", "--quiet", "--files", *paths, status=status)


def prove(prek: Path, repository: Repository) -> None:
    """It fails for a break in a path that it is given, and for none in a folder that it is not."""
    broken = repository.untracked[-4]
    repository.write(broken, "BUG\n")
    timed(prek, repository, repository.untracked, status=1)
    timed(prek, repository, [repository.edited])
    repository.write(broken, "fixed\n")
