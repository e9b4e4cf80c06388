"""[weakened]: after a block, the turn made a check pass by silencing it. Pure: it is handed the texts."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Collection, Mapping
from itertools import pairwise

from .. import shell

_PYTHON_SKIPS = r"\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail)\(|\bunittest\.(?:skip|expectedFailure)|\.skipTest\("
_SCRIPT_SKIPS = r"\b(?:it|test|describe)\.(?:skip|todo|fails|failing)\b|\bx(?:it|describe)\("
_ESLINT = r"(?:es|ox)lint-disable"
_TYPESCRIPT = r"@ts-(?:ignore|expect-error|nocheck)"
# For each tool: its suppressions, and the word by which files and sections of its settings are known.
_TOOLS = {
    "ruff": (r"\bnoqa\b|\bfmt: ?(?:off|skip)", "ruff"),
    "flake8": (r"\bnoqa\b", "flake8"),
    "black": (r"\bfmt: ?(?:off|skip)", "black"),
    "pylint": (r"pylint: ?(?:disable|skip-file)", "pylint"),
    "bandit": (r"\bnosec\b", "bandit"),
    "mypy": (r"type: ?ignore|mypy: ?(?:ignore|disable|allow)", "mypy"),
    "pyright": (r"(?:type|pyright): ?ignore", "pyright"),
    "basedpyright": (r"(?:type|pyright): ?ignore", "pyright"),
    "pytest": (_PYTHON_SKIPS, "pytest"),
    "unittest": (_PYTHON_SKIPS, "unittest"),
    "eslint": (_ESLINT, "eslint"),
    "oxlint": (_ESLINT, "oxlint"),
    "biome": (r"biome-ignore", "biome"),
    "prettier": (r"prettier-ignore", "prettier"),
    "stylelint": (r"stylelint-disable", "stylelint"),
    "tsc": (_TYPESCRIPT, "tsconfig"),
    "vitest": (_SCRIPT_SKIPS, "vitest"),
    "jest": (_SCRIPT_SKIPS, "jest"),
    "mocha": (_SCRIPT_SKIPS, "mocha"),
    "go": (r"\bt\.Skip(?:Now|f)?\(", "go.env"),
    "golangci": (r"\bnolint\b", "golangci"),
    "staticcheck": (r"lint:(?:file-)?ignore", "staticcheck"),
    "cargo": (r"#!?\[(?:allow|expect|ignore)\b", "clippy|lints"),
    "shellcheck": (r"shellcheck disable", "shellcheck"),
    "rubocop": (r"rubocop:(?:disable|todo)", "rubocop"),
    "phpstan": (r"@phpstan-ignore", "phpstan"),
    "gradlew": (r"@Suppress(?:Warnings)?\(|@Disabled\b", "checkstyle|detekt"),
    "tidy": (r"\bNOLINT", "clang-tidy"),
}
_SETTINGS_FILE = re.compile(r"^\.|rc$|config|\.(?:toml|ini|cfg|conf|jsonc?|ya?ml|neon|xml)$")


def find(command: str, in_scope: Collection[str], texts: Mapping[str, tuple[str, str]], *, selected: bool) -> list[str]:
    """What was done, file by file. `texts` holds each changed file's at the block, and now.

    With `selected` tests a skip is found by running them, so here only settings count.
    """
    # A command that names no tool is a script or a task, which may run any.
    tools = [_TOOLS[word] for word in _programs(command) if word in _TOOLS] or list(_TOOLS.values())
    suppression, word = (re.compile("|".join(column), re.IGNORECASE) for column in zip(*tools, strict=True))
    done = []
    for path, (before, now) in texts.items():
        if _settings(path, before, word) != _settings(path, now, word):
            done.append(f"changed its settings in {path}")
        elif path in in_scope and not selected and (added := _added(suppression, before, now)):
            done.append(f"added `{added}` to {path}")
    return done


def _programs(command: str) -> list[str]:
    """The words in the names of what it runs, as in `golangci-lint` and `python -m mypy`."""
    commands = shell.read_pattern(command).commands
    modules = (after for each in commands for word, after in pairwise(each.argv) if word == "-m")
    return re.findall(r"\w+", " ".join([*(each.program for each in commands), *modules]))


def _added(suppression: re.Pattern[str], before: str, now: str) -> str:
    """A suppression on a line that is new, unless as many have gone."""
    old = set(map(str.strip, before.splitlines()))
    fresh = (suppression.search(line) for line in now.splitlines() if line.strip() not in old)
    grown = len(suppression.findall(now)) > len(suppression.findall(before))
    return next((found[0].rstrip("(") for found in fresh if found and grown), "")


def _settings(path: str, text: str, word: re.Pattern[str]) -> object:
    """The part of a file that belongs to the tools: all of a file of their own, or their sections of a shared one."""
    name = posixpath.basename(path)
    if word.search(name) and _SETTINGS_FILE.search(name):
        return text.split()
    try:
        sections = _sections(name, text)
    except (ValueError, RecursionError, configparser.Error):
        return []
    return [(key, value) for key, value in sections.items() if word.search(key)]


def _sections(name: str, text: str) -> dict[str, object]:
    if name in ("pyproject.toml", "Cargo.toml"):
        document = tomllib.loads(text)
        return document | tools if isinstance(tools := document.get("tool"), dict) else document
    if name == "package.json":
        return document if isinstance(document := json.loads(text or "{}"), dict) else {}
    if name in ("setup.cfg", "tox.ini"):
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return {}
