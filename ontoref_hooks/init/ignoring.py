"""What to tell the user to add, and where, so that a linter passes over the files that `init` has written."""

import os
import re
from collections.abc import Sequence

from .discover import FoundCheck, Project
from .discover.project import Package
from .terms_file import CHECKS_FILE


def advice(root: str, check: FoundCheck, paths: Sequence[str]) -> str:
    """Return a sentence on how to make a check's tool ignore these paths."""
    top = Project(root, os.listdir(root), search_path="").at("")
    tool = check.kind.rpartition(" ")[2]
    if tool == "biome":
        return _for_biome(top, paths)
    if tool == "prettier":
        return f"Add {' and '.join(paths)} to .prettierignore."
    if tool == "eslint" and (config := top.first_file("eslint.config.*")):
        return f"Add {{ ignores: [{_quoted(paths)}] }} to the list that {config} exports."
    return f"Exclude {' and '.join(paths)} in the tool's own settings, or in the `run` of {check.id} in {CHECKS_FILE}."


def _for_biome(top: Package, paths: Sequence[str]) -> str:
    config = top.first_file("biome.json", "biome.jsonc") or "biome.json"
    is_version_1 = re.search(r'/schemas/1\.|"ignore"\s*:\s*\[', top.text(config))
    if is_version_1:
        return f"Add {_quoted(paths)} to `files.ignore` in {config}."
    negated = [f"!{path}" for path in paths]
    return f'Add {_quoted(negated)} to `files.includes` in {config}. If that list is new, start it with "**".'


def _quoted(patterns: Sequence[str]) -> str:
    return ", ".join(f'"{pattern}"' for pattern in patterns)
