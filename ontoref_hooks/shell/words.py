"""Shell words: removing their quotes, spelling them again, and sorting them into options and operands.

A word is a plain string, so that it can be sliced and joined. Two marks keep what its quotes would have told:

- `EXPANDS` stands before an unquoted character that the shell expands. `*.py` has the mark, and `'*.py'` does not.
- A pair of `UNKNOWN` marks encloses the source text of a part whose value is unknown, such as `$name`.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator

UNKNOWN = "\0"
EXPANDS = "\1"
ANYWHERE = UNKNOWN + UNKNOWN  # a word of which nothing is known, not even its source text

_MARK_EXPANDING = str.maketrans({character: EXPANDS + character for character in "*?[{~"})
_EXPANDING_OR_UNSAFE = re.compile(rf"{EXPANDS}(?P<expanding>.)|[^\w@%+=:,./\]}}-]")
_FOLDER_VARIABLE = re.compile(r"\$\{?(PWD|HOME)\}?")

_ANSI_C_ESCAPE = re.compile(r"\\x(?P<hex>[0-9a-fA-F]{2})|\\(?P<letter>.)")
_ANSI_C_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_SPECIAL_IN_HEREDOC = re.compile(r"\\[$`\\\n]|`(?:\\.|[^`\\])*`|\$\(|\$\{\w+\}|\$\w+", re.DOTALL)
_PARENTHESIS_OR_QUOTED = re.compile(r"""\\.|'[^'\n]*'|"[^"\n]*"|[()]""")


def names(text: str) -> frozenset[str]:
    """Return the set of the names in a text, which keeps long tables easy to read."""
    return frozenset(text.split())


def cleaned(text: str) -> str:
    """Replace the characters that could pass for a mark, or that a file name cannot hold."""
    text = text.encode("utf-8", "surrogatepass").decode("utf-8", "replace")
    return text.replace(UNKNOWN, "\ufffd").replace(EXPANDS, "\ufffd")


def unquoted(text: str) -> str:
    """Return the word for a text that stands outside quotes, where globs, braces and `~` expand."""
    return text.translate(_MARK_EXPANDING)


def unknown(source: str) -> str:
    """Return the word for source text whose value is unknown."""
    return UNKNOWN + source + UNKNOWN


def shown(word: str) -> str:
    """Return the word without its marks."""
    return word.replace(UNKNOWN, "").replace(EXPANDS, "")


def is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.removesuffix("+").isidentifier()


def is_exact(word: str) -> bool:
    """Return whether the word is its own value, with nothing unknown and nothing to expand."""
    return UNKNOWN not in word and EXPANDS not in word


def is_known(word: str) -> bool:
    """Return whether the word's value depends on no command, and on no variable but $PWD and $HOME."""
    unknown_parts = word.split(UNKNOWN)[1::2]
    return all(_FOLDER_VARIABLE.fullmatch(shown(source)) for source in unknown_parts)


def locate(word: str, folder: str) -> str:
    """Return the word as a path from `folder`. Either may hold marks."""
    path = word
    if not word.startswith(("/", UNKNOWN)):  # a word that starts with an unknown part may be absolute
        path = f"{folder}/{word}"
    known, mark, rest = path.partition(UNKNOWN)
    if not mark:
        return os.path.normpath("/" + path.lstrip("/"))
    parent, slash, start_of_name = known.rpartition("/")
    if not slash:
        return path
    parent = locate(parent + slash, "/").rstrip("/")
    return f"{parent}/{start_of_name}{UNKNOWN}{rest}"


def spelled(words: Iterable[str]) -> str:
    """Return shell text that gives these words again."""
    return " ".join(_spell_word(word) for word in words)


def _spell_word(word: str) -> str:
    if is_assignment(word) and not word.endswith("="):
        name, _, value = word.partition("=")
        return f"{name}={_spell_word(value)}"
    if is_exact(word):
        return shlex.quote(word)
    text = ""
    for index, part in enumerate(word.split(UNKNOWN)):
        is_literal = index % 2 == 0
        if is_literal:
            text += _EXPANDING_OR_UNSAFE.sub(_spell_character, part)
        elif EXPANDS in part:
            text += shown(part)
        else:
            text += f'"{part}"'
    return text


def _spell_character(match: re.Match[str]) -> str:
    return match["expanding"] or shlex.quote(match[0])


def from_bare(source: str) -> str:
    """Return the word for source text outside quotes, in which a backslash quotes one character."""
    parts = re.split(r"\\(.)", source.replace("\\\n", ""))
    parts[::2] = [unquoted(part) for part in parts[::2]]
    return "".join(parts)


def from_double_quotes(source: str) -> str:
    """Return the word for the literal text inside "..."."""
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", source)


def from_ansi_c(source: str) -> str:
    """Return the word for the text inside $'...'."""

    def decode(escape: re.Match[str]) -> str:
        if escape["hex"]:
            return cleaned(chr(int(escape["hex"], 16)))
        return _ANSI_C_LETTERS.get(escape["letter"], escape[0])

    return _ANSI_C_ESCAPE.sub(decode, source)


def from_expansion(source: str) -> str:
    """Return the word for an unquoted expansion such as `$files`, whose value the shell splits at spaces."""
    return unknown(EXPANDS + source)


def from_heredoc(text: str) -> tuple[str, list[str]]:
    """Return the word for an unquoted heredoc's text, and the source of each command that it substitutes."""
    parts, commands = [], []
    position = 0
    while special := _SPECIAL_IN_HEREDOC.search(text, position):
        parts.append(text[position : special.start()])
        position = special.end()
        if special[0] == "$(":
            position = _end_of_parenthesis(text, position)
        source = text[special.start() : position]
        if source.startswith("\\"):
            parts.append(from_double_quotes(source))
            continue
        parts.append(unknown(source))
        if source.startswith("`"):
            commands.append(re.sub(r"\\([$`\\])", r"\1", source[1:-1]))
        elif source.startswith("$(") and not source.startswith("$(("):
            commands.append(source[2:-1])
    return "".join(parts) + text[position:], commands


def _end_of_parenthesis(text: str, start: int) -> int:
    """Return the position just after the parenthesis that is open at `start` closes."""
    depth = 1
    for token in _PARENTHESIS_OR_QUOTED.finditer(text, start):
        if token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth -= 1
        if depth == 0:
            return token.end()
    return len(text)


class Options:
    """A command's arguments, sorted into options and operands as getopt would sort them.

    Several options are named in one string, with spaces between them. `valued` names those that take a value; one
    that is written as `-i?` takes a value only if that is attached, as in `-i.bak`. With `leading`, the first operand
    ends the options, as it does for a program that runs another.
    """

    def __init__(self, arguments: list[str], valued: str = "", *, leading: bool = False) -> None:
        self.given: list[tuple[str, str]] = []  # each option's name and value
        self.operands: list[str] = []
        self._valued = valued.split()
        rest = iter(arguments)
        for word in rest:
            if word == "--":
                self.operands += rest
            elif word.startswith("--"):
                self._read_long(word, rest)
            elif word.startswith("-") and word != "-":
                self._read_short(word, rest)
            else:
                self.operands.append(word)
                if leading:
                    self.operands += rest

    def values(self, names: str) -> list[str]:
        """Return the value of each use of these options. An option that takes no value gives an empty one."""
        wanted = names.split()
        return [value for name, value in self.given if name in wanted]

    def has(self, names: str) -> bool:
        """Return whether any of these options is given."""
        return bool(self.values(names))

    def _read_long(self, word: str, rest: Iterator[str]) -> None:
        name, equals, value = word.partition("=")
        if name in self._valued and not equals:
            value = next(rest, "")
        self.given.append((name, value))

    def _read_short(self, word: str, rest: Iterator[str]) -> None:
        """Read a cluster such as `-xvf FILE`. An option that takes a value ends it."""
        for index in range(1, len(word)):
            name = f"-{word[index]}"
            if name in self._valued:
                self.given.append((name, word[index + 1 :] or next(rest, "")))
                return
            if f"{name}?" in self._valued:
                self.given.append((name, word[index + 1 :]))
                return
            self.given.append((name, ""))
