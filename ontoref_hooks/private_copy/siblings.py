"""Dependencies that lie beside the project, as in `path = "../lib"`.

They are linked beside the copy. Other neighbours are not, because a run that writes to "../out" would then change
the user's files.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..base import files
from . import writing

_TOML_PATH = re.compile(r"""\bpath\s*=\s*["'](\.\./[^"'\n]*)""")
_GO_PATH = re.compile(r"""(?:=>|\buse|^)[ \t]*"?(\.\./[^\s"]*)""", re.MULTILINE)
_MANIFESTS = {
    "Cargo.toml": _TOML_PATH,
    "pyproject.toml": _TOML_PATH,
    "go.mod": _GO_PATH,
    "go.work": _GO_PATH,
    "package.json": re.compile(r'"(?:file|link|portal):(\.\./[^"]*)"'),
    "tsconfig.json": re.compile(r'"extends"\s*:\s*"(\.\./[^"]*)"'),
    "Gemfile": re.compile(r"""\bpath:\s*["'](\.\./[^"'\n]*)"""),
}


def is_manifest(path: str) -> bool:
    return os.path.basename(path) in _MANIFESTS


def named_in(root: str, manifest: str) -> list[str]:
    """Return the dependencies outside `root` that a manifest names, relative to `root`."""
    try:
        with open(f"{root}/{manifest}", encoding="utf-8", errors="surrogateescape") as file:
            named = _MANIFESTS[os.path.basename(manifest)].findall(file.read())
    except OSError:
        return []
    paths = [os.path.normpath(os.path.join(os.path.dirname(manifest), path)) for path in named]
    return [path for path in paths if path.startswith("../")]


def link(paths: Iterable[str], worktree_root: str, copy_root: str, top: str) -> None:
    """Make each path lead from the copy to where it leads from the worktree. Nothing is written above `top`."""
    for path in paths:
        inside, outside = copy_root, worktree_root
        for name in path.split("/"):
            inside = os.path.normpath(f"{inside}/{name}")
            outside = os.path.normpath(f"{outside}/{name}")
            if inside == copy_root or not files.under(inside, top):
                break
            if not files.under(copy_root, inside):
                # The whole neighbour is linked, since a package may inherit settings from the folders above it.
                writing.put_link(inside, outside)
                break
