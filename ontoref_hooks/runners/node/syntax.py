"""The functions, branches and statements of a JavaScript or TypeScript file, and which of them an edit changes.

Offsets count UTF-16 code units from after any byte order mark, as V8 and source maps do.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from msgspec import Struct

from ...suites.model import Earlier, Edit

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

_MOST_LINES = 2000  # between the first and the last difference, beyond which all of them count as changed
_MOST_PLACES = 20  # how many edits, functions, stretches or blocks are looked at for ranking
_NEAR = 3  # lines
_LONGEST_OPENING = 40  # how many characters of a block's first line go into its name
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_WITHOUT_JSX = re.compile(r"\.[cm]?ts$")
_LARGEST_FILE = 2_000_000  # bytes
# A comment that a compiler or a runner reads counts as code.
_DIRECTIVE = re.compile(r"@(ts-|jsx|jest|vite|flow)|^///|[@#]__")
_QUERY = """
[
  (function_declaration) (function_expression) (generator_function_declaration) (generator_function)
  (arrow_function) (method_definition)
] @function
(comment) @comment
(template_string (string_fragment) @literal)
(statement_block [(expression_statement) (lexical_declaration) (variable_declaration) (if_statement)
  (return_statement) (throw_statement) (switch_statement) (for_statement) (for_in_statement)] @block)
(if_statement consequence: (_) @block)
(else_clause (_) @block)
(switch_case body: (_) @block)
(catch_clause body: (_) @block)
(ternary_expression consequence: (_) @block alternative: (_) @block)
(binary_expression operator: ["&&" "||" "??"] right: (_) @block)
"""
_FIELDS_THAT_NAME = {"variable_declarator": "name", "pair": "key", "public_field_definition": "name"}


class Branch(Struct, frozen=True):
    """A statement or a branch, which a test may pass by although it enters the function."""

    name: str  # the same wherever the block moves within its function
    start: int
    end: int


class ScriptFunction(Struct, kw_only=True):
    """A function's body, or the whole file under the name ""."""

    name: str  # with those of the functions around it; one that has no name is numbered
    start: int
    end: int
    checksum: int = 0  # of its text, less comments and the bodies of the functions in it
    blocks: list[Branch] = []
    parent: str | None = None
    label: str = ""  # what a person would call it; empty if it has no name


class Outline(Struct):
    text: str
    functions: dict[str, ScriptFunction]  # by name, with each before those in it


@cache
def _grammar(has_jsx: bool) -> "tuple[Language, Query]":
    import tree_sitter
    import tree_sitter_typescript

    grammar = tree_sitter_typescript.language_tsx if has_jsx else tree_sitter_typescript.language_typescript
    language = tree_sitter.Language(grammar())
    return language, tree_sitter.Query(language, _QUERY)


@lru_cache(maxsize=1024)
def outline(path: str, data: bytes) -> Outline | None:
    """Return the outline of a file, or None if it is not a script or cannot be parsed."""
    if not _SCRIPT.search(path) or len(data) > _LARGEST_FILE:
        return None
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    import tree_sitter

    # Two characters stand in for each one beyond 16 bits, so that an index into the text is an offset.
    text = re.sub("[\U00010000-\U0010ffff]", _two_characters, text)
    language, query = _grammar(not _WITHOUT_JSX.search(path))
    root = tree_sitter.Parser(language).parse(text.encode("utf-16-le"), encoding="utf16le").root_node
    if root.has_error:
        return None
    captures = tree_sitter.QueryCursor(query).captures(root)
    return _Builder(text).build(captures)


def _two_characters(found: re.Match[str]) -> str:
    """Return two characters in place of one that takes two UTF-16 code units.

    They are CJK letters and not surrogates, so that they can be encoded and are valid within a name.
    """
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0x4E00 + high) + chr(0x5200 + low)


def _span(node: "Node") -> tuple[int, int]:
    """Return where a node starts and ends. The parser counts bytes, and a UTF-16 code unit has two."""
    return node.start_byte // 2, node.end_byte // 2


class _OpenFunction(Struct):
    """A function whose end the builder has not come to."""

    function: ScriptFunction
    read_to: int  # the offset up to which its text is in `pieces`
    pieces: list[str] = []  # the text for its checksum


class _Builder:
    """Goes once through the captured nodes, in the order of the text."""

    def __init__(self, text: str) -> None:
        self._text = text
        module = ScriptFunction(name="", start=0, end=len(text))
        self._functions = {"": module}
        self._open = [_OpenFunction(module, 0)]
        self._names: Counter[str] = Counter()

    def build(self, captures: "dict[str, list[Node]]") -> Outline:
        for start, end, kind, node in sorted(self._items(captures), key=lambda item: (item[0], -item[1])):
            while start >= self._open[-1].function.end:
                self._close()
            if kind == "function":
                self._enter(node, start, end)
            elif kind == "block":
                self._add_block(start, end)
            elif kind == "literal":
                self._replace(start, end, repr(self._text[start:end].replace("\r\n", "\n")))
            elif not _DIRECTIVE.search(self._text[start:end]):
                self._replace(start, end, "\n" if "\n" in self._text[start:end] else " ")
        while self._open:
            self._close()
        return Outline(self._text, self._functions)

    @staticmethod
    def _items(captures: "dict[str, list[Node]]") -> "Iterator[tuple[int, int, str, Node]]":
        for node in captures.get("function", ()):
            body = node.child_by_field_name("body")
            if body is not None:
                yield *_span(body), "function", node
        for kind in ("block", "comment", "literal"):
            for node in captures.get(kind, ()):
                if kind == "comment" or node.type != "comment":
                    yield *_span(node), kind, node

    def _replace(self, start: int, end: int, replacement: str) -> None:
        """Put other text in place of a part of the innermost function, for its checksum."""
        innermost = self._open[-1]
        innermost.pieces += [self._text[innermost.read_to : start], replacement]
        innermost.read_to = end

    def _enter(self, node: "Node", start: int, end: int) -> None:
        parent = self._open[-1].function
        label = self._label(node)
        self._replace(start, end, "{}")
        name = self._numbered(f"{parent.name}/{label}")
        function = ScriptFunction(name=name, start=start, end=end, parent=parent.name, label=label)
        self._functions[name] = function
        self._open.append(_OpenFunction(function, start))

    def _label(self, function: "Node") -> str:
        name = function.child_by_field_name("name")
        holder = function.parent
        if name is None and holder is not None:
            name = holder.child_by_field_name(_FIELDS_THAT_NAME.get(holder.type, "left"))
        if name is None:
            return ""
        start, end = _span(name)
        return self._text[start:end]

    def _add_block(self, start: int, end: int) -> None:
        function = self._open[-1].function
        opening = self._text[start : min(end, start + _LONGEST_OPENING)].partition("\n")[0].strip()
        function.blocks.append(Branch(self._numbered(f"{function.name} {opening}"), start, end))

    def _numbered(self, name: str) -> str:
        self._names[name] += 1
        return f"{name}#{self._names[name]}"

    def _close(self) -> None:
        function = self._open[-1].function
        self._replace(function.end, function.end, "")
        own_text = "".join(self._open.pop().pieces)
        lines = [line.strip() for line in own_text.split("\n")]
        function.checksum = crc32("\n".join(filter(None, lines)).encode())


class ChangedLines(Struct):
    """A stretch of changed lines, in the earlier text."""

    function: ScriptFunction  # the innermost that holds it
    around: list[Branch]  # a test that missed one of these did not come to it
    nearby: list[list[Branch]]  # the blocks on and next to it, each with those around it


class ScriptChange(Struct, kw_only=True):
    path: str
    is_new: bool = False
    is_deleted: bool = False
    is_outside_functions: bool = True
    functions: list[str] = []  # the names of those whose own text differs
    places: list[ChangedLines] = []
    after: Outline | None = None
    written: list[ScriptFunction] = []  # in the present text: the functions that are new or differ


def change_made_by(root: Path, edit: Edit) -> ScriptChange:
    """Compare an edit's two texts. If either is unknown or cannot be parsed, all of the file has changed."""
    change = ScriptChange(path=edit.path, is_new=edit.before is Earlier.ABSENT)
    file = root / edit.path
    if not file.is_file():
        change.is_deleted = True
        return change
    try:
        after = outline(edit.path, file.read_bytes())
    except OSError:
        return change
    before = None
    if isinstance(edit.before, bytes):
        before = outline(edit.path, edit.before)
    change.after = after
    if after is not None and change.is_new:
        change.written = list(after.functions.values())
    if before is None or after is None:
        return change
    change.functions = [function.name for function in _differing(before, after)]
    change.is_outside_functions = "" in change.functions
    change.written = _differing(after, before)
    change.places = _places(before, after.text)
    return change


def changed_names(root: Path, edits: Sequence[Edit]) -> dict[str, float]:
    """Return the names of the changed functions with a weight of 1, and of those around them with less."""
    weights: dict[str, float] = {}
    for edit in edits[:_MOST_PLACES]:
        change = change_made_by(root, edit)
        if change.after is None:
            continue
        for function in change.written[:_MOST_PLACES]:
            weight = 1.0
            while function.parent is not None:
                if function.label:
                    weights[function.label] = max(weights.get(function.label, 0), weight)
                    weight /= 2
                function = change.after.functions[function.parent]
    return weights


def _differing(outline: Outline, other: Outline) -> list[ScriptFunction]:
    """Return the functions of an outline that the other lacks, or has with another text."""
    checksums = {name: function.checksum for name, function in other.functions.items()}
    return [function for name, function in outline.functions.items() if checksums.get(name) != function.checksum]


def _places(before: Outline, after: str) -> list[ChangedLines]:
    """Return the stretches of the earlier text that an edit changed, each with the blocks around it."""
    lines = before.text.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, lines))]
    places = []
    for first, stop in _changed_lines(lines, after.splitlines(keepends=True))[:_MOST_PLACES]:
        changed_text = "".join(lines[first:stop])
        start = starts[first] + len(changed_text) - len(changed_text.lstrip())
        end = max(start, starts[first] + len(changed_text.rstrip()))
        enclosing = [each for each in before.functions.values() if each.start <= start and end <= each.end]
        function = enclosing[-1]
        near_start, near_end = starts[max(first - _NEAR, 0)], starts[min(stop + _NEAR, len(lines))]
        nearby = [block for block in function.blocks if near_start <= block.start < near_end][:_MOST_PLACES]
        chains = [_blocks_around(function, block.start, block.end) for block in nearby]
        places.append(ChangedLines(function, _blocks_around(function, start, end), chains))
    return places


def _blocks_around(function: ScriptFunction, start: int, end: int) -> list[Branch]:
    return [block for block in function.blocks if block.start <= start and end <= block.end]


def _changed_lines(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    """Return the stretches of `before` that differ, each as its first line and the line after its last."""
    shortest = min(len(before), len(after))
    head = tail = 0  # how many lines are the same at the start, and at the end
    while head < shortest and before[head] == after[head]:
        head += 1
    while head + tail < shortest and before[-1 - tail] == after[-1 - tail]:
        tail += 1
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(before), len(after)) > _MOST_LINES:
        return [(head, head + len(before))]
    operations = SequenceMatcher(None, before, after).get_opcodes()
    return [(head + first, head + stop) for tag, first, stop, _, _ in operations if tag != "equal"]
