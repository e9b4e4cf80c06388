"""Splits Python source into its functions and other statements.

It goes by indentation and not by `ast`, because the project's Python may be newer than ours, its text may be broken,
and parsing takes twenty times as long.
"""

import re
from enum import Enum

from msgspec import Struct

_STRING_OR_COMMENT = re.compile(
    r'''#[^\n]*|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|'[^'\\\n]*(?:\\.[^'\\\n]*)*'""",
    re.DOTALL,
)
_DEFINITION = re.compile(r"(?:async\s+)?(def|class)\s+(\w+)")
_COMPOUND = re.compile(r"(?:if|elif|else|try|except|finally|with)\b")
_ASSIGNMENT = re.compile(r"(?:type\s+)?(\w+)\s*(?::|[-+|]?=)")
_IMPORT = re.compile(r"(from\s+\S+\s+)?import\b(.*)", re.DOTALL)
_TEXT = re.compile(r"[rRuU]?[\"']")


class Kind(Enum):
    FUNCTION = "function"
    CLASS = "class"  # its decorators and bases; each member is a block of its own
    IMPORT = "import"  # of one name
    VALUE = "value"
    DOCSTRING = "docstring"
    OTHER = "other"


class Block(Struct, frozen=True):
    kind: Kind
    owner: str  # the dotted name of its class
    name: str  # what it defines, if anything
    text: str  # without comments and blank lines

    @property
    def dotted(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def decorators(self) -> str:
        return re.split(r"^\s*(?:async\s+)?(?:def|class)\s", self.text, maxsplit=1, flags=re.MULTILINE)[0]

    @property
    def is_test(self) -> bool:
        return self.kind is Kind.FUNCTION and self.name.startswith("test")

    def id_in(self, path: str) -> str:
        return f"{path}::{self.dotted.replace('.', '::')}"


def outline(source: str) -> list[Block]:
    blocks: list[Block] = []
    classes: list[tuple[int, str]] = []
    decorators = ""
    for indent, text in _statements(source):
        while classes and classes[-1][0] >= indent:
            classes.pop()
        owner = ".".join(name for _, name in classes)
        if text.startswith("@"):
            decorators += text + "\n"
            continue
        if found := _DEFINITION.match(text):
            blocks.append(Block(Kind.FUNCTION if found[1] == "def" else Kind.CLASS, owner, found[2], decorators + text))
            if found[1] == "class":
                classes.append((indent, found[2]))
        elif (found := _IMPORT.match(text)) and ";" not in text:
            for part in filter(None, map(str.strip, re.split(r"[,()\\]", found[2]))):
                name = part.split()[-1].partition(".")[0]
                kind = Kind.OTHER if name == "*" else Kind.IMPORT
                blocks.append(Block(kind, owner, name, f"{found[1] or ''}import {part}"))
        elif not _COMPOUND.match(text) and (found := _ASSIGNMENT.match(text)):
            blocks.append(Block(Kind.VALUE, owner, found[1], f"{' ' * indent}{text}"))
        else:
            blocks.append(
                Block(Kind.DOCSTRING if _TEXT.match(text) else Kind.OTHER, owner, "", f"{' ' * indent}{text}")
            )
        decorators = ""
    return blocks


def _statements(source: str) -> list[tuple[int, str]]:
    """Each statement with its indentation. The body of a class, an `if` or a `try` is split into statements too."""
    joined = _STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else found[0].replace("\n", "\0"), source)
    statements: list[tuple[int, list[str]]] = []
    depth, opens = -1, True
    for line in joined.split("\n"):
        text = line.strip()
        if not text:
            continue
        indent = len(line) - len(line.lstrip())
        if not statements or (text[0] not in ")]}" and (indent <= depth or opens)):
            statements.append((indent, [text]))
            depth = indent
        else:
            statements[-1][1].append(line.rstrip())
        head = statements[-1][1][0]
        opens = text[-1] == ":" and bool(head.startswith("class ") or _COMPOUND.match(head))
    return [(indent, "\n".join(lines).replace("\0", "\n")) for indent, lines in statements]
