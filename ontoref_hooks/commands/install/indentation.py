"""How a project indents its JSON. A formatter such as biome judges a host's settings even if git ignores them."""

import re
from pathlib import Path

from ...hosts import json_edit

_SAMPLES = ("biome.json", "biome.jsonc", "package.json")  # the project's formatter is likely to have passed these
_SECTION_FOR_JSON = re.compile(r"\[(\*+|(\*\*/)?\*+\.json|(\*\*/)?\*+\.\{.*\bjson\b.*\})\]")


def of_project(root: str) -> str:
    """Return one level of indentation for a new JSON file in the worktree."""
    for name in _SAMPLES:
        if indent := json_edit.indent_of(_text(root, name)):
            return indent
    rules = _rules_for_json(_text(root, ".editorconfig"))
    if rules.get("indent_style") == "tab":
        return "\t"
    if re.fullmatch("[1-8]", rules.get("indent_size", "")):
        return " " * int(rules["indent_size"])
    return json_edit.DEFAULT_INDENT


def _rules_for_json(editorconfig: str) -> dict[str, str]:
    """Return the rules of the sections that cover every JSON file. A later section overrules an earlier one."""
    rules = {}
    applies = False
    for line in map(str.strip, editorconfig.lower().splitlines()):
        if line.startswith("["):
            applies = bool(_SECTION_FOR_JSON.fullmatch(line))
        elif applies:
            key, _, value = line.partition("=")
            rules[key.strip()] = value.strip()
    return rules


def _text(root: str, name: str) -> str:
    file = Path(root, name)
    try:
        return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
