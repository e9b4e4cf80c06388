"""[weakened]: after a block, the turn made a check pass by silencing it. Pure: it is handed the texts."""

import configparser
import functools
import json
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise

from .. import shell
from ..findings.command import runs_a_task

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
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "conftest.py", "package.json", "Cargo.toml", "Makefile")
_TEST = re.compile(r"""\b(?:def|func|fn) ([Tt]est\w*)|\b(?:it|test)\(\s*(['"`])(.{1,200}?)\2""")


def find(command: str, in_scope: Collection[str], texts: Mapping[str, tuple[str, str]], *, selected: bool) -> list[str]:
    """What was done, file by file. `texts` holds each changed file's at the block, and now.

    With `selected` tests a skip is found by running them, so here only settings count.
    """
    suppression, word = _patterns(command)
    done = []
    for path, (before, now) in texts.items():
        if _settings(path, before, word) != _settings(path, now, word):
            done.append(f"changed its settings in {path}")
        elif path in in_scope and not selected and (added := _added(suppression, before, now)):
            done.append(f"added `{added}` to {path}")
    return done


def deleted_tests(failed: str, texts: Mapping[str, tuple[str, str]]) -> list[str]:
    """Of the tests that the output `failed` names. One that moved to another file, or was renamed, is still there."""
    before = {path: _tests(text) for path, (text, _) in texts.items()}
    now = [name for _, text in texts.values() for name in _tests(text)]
    if len(now) >= sum(map(len, before.values())):
        return []
    return [
        f"deleted the test `{name}` from {path}"
        for path, names in before.items()
        for name in names
        if name not in now and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", failed)
    ]


def may_configure(command: str, path: str) -> bool:
    """Whether the file's name is that of one in which the command's tools look for their settings."""
    name = posixpath.basename(path)
    return name in _SHARED_SETTINGS or _is_own_settings(name, _patterns(command)[1])


def _tests(text: str) -> list[str]:
    return [function or title for function, _, title in _TEST.findall(text)]


@functools.cache
def _patterns(command: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The two columns of `_TOOLS`, for those that it runs. A task, or a script of which none is known, may run any."""
    tools = [_TOOLS[word] for word in _programs(command) if word in _TOOLS]
    suppressions, words = zip(*(tools if tools and not runs_a_task(command) else _TOOLS.values()), strict=True)
    return re.compile("|".join(suppressions), re.IGNORECASE), re.compile("|".join(words), re.IGNORECASE)


def _programs(command: str) -> list[str]:
    """The words in the names of what it runs, as in `golangci-lint` and `python -m mypy`."""
    commands = shell.read_pattern(command).commands
    modules = (after for each in commands for word, after in pairwise(each.argv) if word == "-m")
    return re.findall(r"\w+", " ".join([*(each.program for each in commands), *modules]))


def _added(suppression: re.Pattern[str], before: str, now: str) -> str:
    """A suppression that is new, or that names more than it did. One that has only moved is neither."""
    grown = _suppressed(suppression, now) - _suppressed(suppression, before)
    return next((mark for mark, _ in grown), "")


def _suppressed(suppression: re.Pattern[str], text: str) -> Counter[tuple[str, str]]:
    """Each suppression, with each word from there to the end of its line."""
    found = filter(None, map(suppression.search, text.splitlines()))
    return Counter(
        (each[0].rstrip("("), word) for each in found for word in re.findall(r"\w+", each.string[each.start() :])
    )


def _settings(path: str, text: str, word: re.Pattern[str]) -> object:
    """The part of a file that belongs to the tools: all of a file of their own, or their sections of a shared one."""
    name = posixpath.basename(path)
    if _is_own_settings(name, word):
        return text.split()
    try:
        sections = _sections(name, text)
    except (ValueError, RecursionError, configparser.Error):
        return []
    return [(key, value) for key, value in sections.items() if word.search(key)]


def _is_own_settings(name: str, word: re.Pattern[str]) -> bool:
    return bool(word.search(name) and _SETTINGS_FILE.search(name))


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
