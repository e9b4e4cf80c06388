"""What each tool's suppressions look like, and where it keeps its settings. All of this is pure."""

import configparser
import functools
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

import orjson
from msgspec import Struct

from ... import shell
from ...findings.circumstances import runs_a_task


class ToolMarks(Struct, frozen=True):
    settings: str  # a pattern for the word by which files and sections of its settings are known
    suppression: str = ""  # a pattern; a test runner has none, since a skipped test is found by running it


_ESLINT = r"(?:es|ox)lint-disable"
_PYRIGHT = ToolMarks("pyright", r"(?:type|pyright): ?ignore")
_TOOLS = {
    "ruff": ToolMarks("ruff", r"\bnoqa\b|\bfmt: ?(?:off|skip)"),
    "flake8": ToolMarks("flake8", r"\bnoqa\b"),
    "black": ToolMarks("black", r"\bfmt: ?(?:off|skip)"),
    "pylint": ToolMarks("pylint", r"pylint: ?(?:disable|skip-file)"),
    "bandit": ToolMarks("bandit", r"\bnosec\b"),
    "mypy": ToolMarks("mypy", r"type: ?ignore|mypy: ?(?:ignore|disable|allow)"),
    "pyright": _PYRIGHT,
    "basedpyright": _PYRIGHT,
    "eslint": ToolMarks("eslint", _ESLINT),
    "oxlint": ToolMarks("oxlint", _ESLINT),
    "biome": ToolMarks("biome", r"biome-ignore"),
    "prettier": ToolMarks("prettier", r"prettier-ignore"),
    "stylelint": ToolMarks("stylelint", r"stylelint-disable"),
    "tsc": ToolMarks("tsconfig", r"@ts-(?:ignore|expect-error|nocheck)"),
    "golangci": ToolMarks("golangci", r"\bnolint\b"),
    "staticcheck": ToolMarks("staticcheck", r"lint:(?:file-)?ignore"),
    "cargo": ToolMarks("clippy|lints|nextest|^test$|^lib$", r"#!?\[(?:allow|expect)\b"),
    "shellcheck": ToolMarks("shellcheck", r"shellcheck disable"),
    "rubocop": ToolMarks("rubocop", r"rubocop:(?:disable|todo)"),
    "phpstan": ToolMarks("phpstan", r"@phpstan-ignore"),
    "gradlew": ToolMarks("checkstyle|detekt", r"@Suppress(?:Warnings)?\("),
    "tidy": ToolMarks("clang-tidy", r"\bNOLINT"),
    "pytest": ToolMarks("pytest"),
    "unittest": ToolMarks("unittest"),
    "vitest": ToolMarks("vite"),
    "jest": ToolMarks("jest"),
    "mocha": ToolMarks("mocha"),
    "go": ToolMarks("go.env"),
}
_NOTHING = "(?!)"
_SETTINGS_FILE = re.compile(r"^\.|rc$|config|\.(?:toml|ini|cfg|conf|jsonc?|ya?ml|neon|xml)$")
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "conftest.py", "package.json", "Cargo.toml", "Makefile")


class Suppression(Struct, frozen=True):
    path: str
    mark: str


@functools.cache
def _tools_of(command: str) -> list[ToolMarks]:
    """Return the tools that a command runs. A task such as `make lint`, or a script, may run any."""
    commands = shell.read_pattern(command).commands
    modules = [after for each in commands for word, after in pairwise(each.argv) if word == "-m"]
    started = [each.argv[1] for each in commands if each.program in ("npx", "bunx", "uvx") and each.argv[1:]]
    words = re.findall(r"\w+", " ".join([*(each.program for each in commands), *modules, *started]))
    named = [_TOOLS[word] for word in words if word in _TOOLS]
    if runs_a_task(command) or (not named and shell.read(command, "/").scripts()):
        return list(_TOOLS.values())
    return named


def suppression_pattern(command: str) -> re.Pattern[str]:
    patterns = [tool.suppression for tool in _tools_of(command) if tool.suppression]
    return re.compile("|".join(patterns) or _NOTHING, re.IGNORECASE)


def added(pattern: re.Pattern[str], texts: Mapping[str, tuple[str, str]]) -> list[Suppression]:
    """Return the suppressions that are new, or name more than they did. One that has only moved is neither.

    `texts` holds the earlier and the present text of each changed file.
    """
    before = {path: _suppressed(pattern, text) for path, (text, _) in texts.items()}
    now = {path: _suppressed(pattern, text) for path, (_, text) in texts.items()}
    grown = sum(now.values(), Counter()) - sum(before.values(), Counter())
    found = []
    for path in texts:
        if marks := [mark for mark, word in now[path] - before[path] if (mark, word) in grown]:
            found.append(Suppression(path, marks[0]))
    return found


def _suppressed(pattern: re.Pattern[str], text: str) -> Counter[tuple[str, str]]:
    """Count each suppression once for each word from there to the end of its line."""
    counts: Counter[tuple[str, str]] = Counter()
    for match in filter(None, map(pattern.search, text.splitlines())):
        mark = match[0].rstrip("(")
        counts.update((mark, word) for word in re.findall(r"\w+", match.string[match.start() :]))
    return counts


def may_configure(command: str, path: str) -> bool:
    """Tell whether a file has the name of one in which the command's tools look for their settings."""
    name = posixpath.basename(path)
    return name in _SHARED_SETTINGS or _is_own_settings(name, _settings_word(command))


def settings_in(command: str, path: str, text: str) -> object:
    """Return what a file holds for the command's tools: all of their own file, or their sections of a shared one."""
    name, word = posixpath.basename(path), _settings_word(command)
    if _is_own_settings(name, word):
        return text.split()
    try:
        sections = _sections(name, text)
    except (ValueError, RecursionError, configparser.Error):
        return []
    wanted = [(key, value) for key, value in sections.items() if word.search(key)]
    if runs_a_task(command):
        wanted.append(("scripts", sections.get("scripts")))
    return wanted


def _settings_word(command: str) -> re.Pattern[str]:
    return re.compile("|".join(tool.settings for tool in _tools_of(command)) or _NOTHING, re.IGNORECASE)


def _is_own_settings(name: str, word: re.Pattern[str]) -> bool:
    return bool(word.search(name) and _SETTINGS_FILE.search(name))


def _sections(name: str, text: str) -> dict[str, object]:
    if name in ("pyproject.toml", "Cargo.toml"):
        document = tomllib.loads(text)
        tools = document.get("tool")
        if isinstance(tools, dict):
            document |= tools
        return document
    if name == "package.json":
        manifest = orjson.loads(text or "{}")
        return manifest if isinstance(manifest, dict) else {}
    if name in ("setup.cfg", "tox.ini"):
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return {}
