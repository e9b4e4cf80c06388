"""The same checks under prek, with its quickest settings. It is what a Stop hook built on a hook runner would run."""

import json
from collections.abc import Sequence

from . import stage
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


def timed(repository: Repository, paths: Sequence[str], status: int = 0) -> float:
    return repository.timed(stage.PREK, "run", "--quiet", "--files", *paths, status=status)


def prove(repository: Repository) -> None:
    """It fails for a break in a path that it is given, and for none in a folder that it is not."""
    broken = repository.untracked[-4]
    repository.write(broken, "BUG\n")
    timed(repository, repository.untracked, status=1)
    timed(repository, [repository.edited])
    repository.write(broken, "mended\n")
