"""Quote removal: from the source of each kind of quoting to a marked word."""

import re

from .words import LIVE, cleaned, unknown, unquoted

_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_SPECIAL = re.compile(r"\\[$`\\\n]|`(?:\\.|[^`\\])*`|\$\(|\$\{\w+\}|\$\w+", re.DOTALL)
_NESTING = re.compile(r"""\\.|'[^'\n]*'|"[^"\n]*"|[()]""")


def bare(source: str) -> str:
    parts = re.split(r"\\(.)", source.replace("\\\n", ""))
    return "".join(part if index % 2 else unquoted(part) for index, part in enumerate(parts))


def double(source: str) -> str:
    return re.sub(r'\\([$`"\\])|\\\n', lambda escape: escape[1] or "", source)


def ansi_c(source: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        return cleaned(chr(int(escape[1], 16))) if escape[1] else _CONTROLS.get(escape[2], escape[0])

    return re.sub(r"\\x([0-9a-fA-F]{2})|\\(.)", meaning, source)


def expansion(source: str) -> str:
    """An unquoted expansion, whose value the shell splits into words."""
    return unknown(LIVE + source)


def interpolated(text: str) -> tuple[str, list[str]]:
    """An unquoted heredoc's text as a word, and the commands that it substitutes."""
    parts, commands, at = [], [], 0
    while special := _SPECIAL.search(text, at):
        parts.append(text[at : special.start()])
        at = _closing(text, special.end()) if special[0] == "$(" else special.end()
        source = text[special.start() : at]
        parts.append(double(source) if source[0] == "\\" else unknown(source))
        if source[0] == "`":
            commands.append(re.sub(r"\\([$`\\])", r"\1", source[1:-1]))
        elif source.startswith("$(") and not source.startswith("$(("):
            commands.append(source[2:-1])
    return "".join(parts) + text[at:], commands


def _closing(text: str, at: int) -> int:
    """Where the parenthesis that is open at `at` has closed."""
    depth = 1
    for token in _NESTING.finditer(text, at):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            return token.end()
    return len(text)
