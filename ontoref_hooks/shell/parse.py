"""Statements from tree-sitter-bash.

The grammar hangs a redirection on a whole list, hangs the rest of a line on a heredoc, and at times runs two lines
into one command. So its tree is trusted for words and compound commands, and the rest is read as a flat sequence.
"""

import re
import time

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

from . import quoting
from .statements import Form, Statement
from .words import (
    LIVE,
    MAX_DEPTH,
    MAX_PIPES,
    MAX_TEXT,
    TOO_DEEP,
    TOO_LONG,
    TOO_PIPED,
    TOO_SLOW,
    LimitReached,
    names,
    unknown,
)

_LANGUAGE = tree_sitter.Language(tree_sitter_bash.language())
_CHUNK = 256  # bytes that the parser gets between two looks at the clock
# The grammar's scanner can crash on a high code point, as in `{\U000f0000`. It gets dots in the same places.
_TO_ASCII = bytes(range(128)) + b"." * 128

_KEYWORDS = names("! { } if then elif else fi while until for select do done case esac function coproc")
_FLAT = names("""
    program list pipeline redirected_statement negated_command command command_name declaration_command unset_command
    variable_assignments file_redirect herestring_redirect heredoc_redirect do_group ERROR
""")
_FORMS = {
    "subshell": Form.SUBSHELL,
    "compound_statement": Form.GROUP,
    "for_statement": Form.LOOP,
    "function_definition": Form.FUNCTION,
    **dict.fromkeys(names("if_statement elif_clause else_clause case_statement case_item"), Form.BRANCH),
    **dict.fromkeys(names("while_statement c_style_for_statement"), Form.BRANCH),
}
_HEADERS = names("name variable value initializer update")  # fields of a compound that hold words, not commands
_JOINTS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&"}
_BREAKS = _KEYWORDS | names("; ;; ;& ;;& ( ) (( )) $( <( >( ` in")
_REDIRECTIONS = names("< > >> >| &> &>> <& >& <<<")
_IGNORED = names("comment file_descriptor heredoc_start heredoc_end << <<- >&- <&-")
_JOINED = names("concatenation variable_assignment translated_string")
_LITERAL = names("word number variable_name brace_expression extglob_pattern regex test_operator")
_SUBSTITUTIONS = names("command_substitution process_substitution")

# Valid heredocs that the grammar misreads, and a spelling that it reads. It takes all up to a space for the
# delimiter, allows no `;` after that, and takes a first line that starts with a backslash for arguments.
_HEREDOC = rb"""(<<-? *(?:'\w+'|"\w+"|\w+))"""
_MENDS = (
    (re.compile(_HEREDOC + rb"(?=[|&>])"), rb"\1 "),
    (re.compile(_HEREDOC + rb" *;(?= *\S)"), rb"\1 && "),
    (re.compile(rb"(<<.{1,200}\n)(?=\\)"), rb"\1 "),
)
_CONTINUED_PIPE = re.compile(r"\|\s+(?=[^|\s])")


def parse(text: str, deadline: float, depth: int = 0) -> list[Statement]:
    """The statements of any text. After a syntax error they are a guess, and an unreadable one is among them."""
    if len(text) > MAX_TEXT:
        raise LimitReached(TOO_LONG)
    if any(line.count("|") > MAX_PIPES for line in _CONTINUED_PIPE.sub("|", text).split("\n")):
        raise LimitReached(TOO_PIPED)
    source = text.encode()
    root = _tree(source, deadline)
    for misread, spelling in _MENDS:
        if (mended := _mended(source, root, misread, spelling)) != source:
            source, root = mended, _tree(mended, deadline)
    statements = _Translator(source, deadline).statements([root], depth)
    return [*statements, Statement(Form.UNREADABLE)] if root.has_error else statements


def _mended(source: bytes, root: Node, misread: re.Pattern[bytes], spelling: bytes) -> bytes:
    def mend(found: re.Match[bytes]) -> bytes:
        node = root.descendant_for_byte_range(found.start(), found.start() + 1)
        return found.expand(spelling) if node is not None and node.type in ("<<", "<<-") else found[0]

    return misread.sub(mend, source)


def _tree(source: bytes, deadline: float) -> Node:
    def chunk(offset: int, _: object) -> bytes:
        return source[offset : offset + _CHUNK].translate(_TO_ASCII) if time.monotonic() < deadline else b""

    tree = tree_sitter.Parser(_LANGUAGE).parse(chunk)
    if time.monotonic() >= deadline:
        raise LimitReached(TOO_SLOW)
    return tree.root_node


def _flattened(nodes: list[Node]) -> list[Node]:
    flat, pending = [], nodes[::-1]
    while pending:
        node = pending.pop()
        if node.type in _FLAT:
            pending += reversed(node.children)
        elif node.end_byte > node.start_byte or node.type == "heredoc_body":
            flat.append(node)
    return flat


class _Translator:
    def __init__(self, source: bytes, deadline: float) -> None:
        self.source = source
        self.deadline = deadline

    def text(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")

    def source_of(self, node: Node) -> str:
        return self.text(node.start_byte, node.end_byte)

    def statements(self, nodes: list[Node], depth: int) -> list[Statement]:
        if depth > MAX_DEPTH:
            raise LimitReached(TOO_DEEP)
        statements = [Statement()]
        heredocs: list[tuple[Statement, str]] = []  # whose text is still to come, with the delimiter
        redirection, end = "", None
        for node, *attached in self.adjoining(_flattened(nodes)):
            kind = node.type
            if time.monotonic() > self.deadline:
                raise LimitReached(TOO_SLOW)
            if end is not None and "\n" in self.gap(end, node):
                statements.append(Statement())
            if kind in _IGNORED and self.text(end or 0, node.end_byte).split()[:1] == ["-"]:
                statements[-1].words.append("-")  # which the grammar drops before a redirection
            statement, end = statements[-1], (attached or [node])[-1].end_byte
            if kind == "heredoc_start":
                heredocs.append((statement, self.source_of(node)))
            elif kind == "heredoc_body" and heredocs:
                self.heredoc(*heredocs.pop(), self.source_of(node), depth)
            elif kind in _JOINTS or kind in _BREAKS:
                statement.joint, redirection = _JOINTS.get(kind, ";"), ""
                statements.append(Statement())
            elif kind in _REDIRECTIONS:
                redirection = kind
            elif kind in _FORMS or kind == "test_command":
                statements.append(self.compound(node, depth + 1))
            elif kind not in _IGNORED:
                word = "".join(self.word(part, statement, depth) for part in (node, *attached))
                word = word.replace(LIVE + "{}", "{}")  # no brace expansion, and find and xargs look for it
                if redirection:
                    statement.redirect(redirection, word)
                    redirection = ""
                elif self.source_of(node) in _KEYWORDS and statement.words in ([], ["time"]) and not attached:
                    statements.append(
                        Statement()
                    )  # the grammar does not know that `time` may precede a compound command
                else:
                    statement.words.append(word)
        return [
            statement
            for statement in statements
            if statement.words or statement.outputs or statement.substitutions or statement.form != Form.SIMPLE
        ]

    def gap(self, end: int, node: Node) -> str:
        """The white space before a node, some of which the grammar may have put inside it."""
        start = self.text(node.start_byte, min(node.start_byte + 80, node.end_byte))
        return self.text(end, node.start_byte).replace("\\\n", "") + start[: len(start) - len(start.lstrip(" \t\n"))]

    def adjoining(self, nodes: list[Node]) -> list[list[Node]]:
        """The nodes, with those together that the grammar parts and that are one word to a shell."""
        runs: list[list[Node]] = []
        for node in nodes:
            last = runs[-1][-1] if runs else None
            if last and _is_word(last) and _is_word(node) and not self.gap(last.end_byte, node):
                runs[-1].append(node)
            else:
                runs.append([node])
        return runs

    def compound(self, node: Node, depth: int) -> Statement:
        opening = node.children[0].type
        if node.type == "test_command" or opening == "((":
            statement = Statement()
            self.substitute(node, statement, depth)
            statement.words = [opening, *map(unknown, self.source_of(node).split()[1:])]
            return statement
        statement, body = Statement(_FORMS[node.type]), []
        for index, child in enumerate(node.children):
            field = node.field_name_for_child(index)
            if field in _HEADERS or (field == "condition" and node.type == "c_style_for_statement"):
                statement.words.append(self.word(child, statement, depth))
            else:
                body.append(child)
        statement.body = self.statements(body, depth)
        return statement

    def word(self, node: Node, statement: Statement, depth: int) -> str:
        """The node as a word. The commands that it substitutes are added to `statement`."""
        kind, source = node.type, self.source_of(node).lstrip(" \t\n")
        if kind in _JOINED:
            return "".join(self.word(child, statement, depth) for child in node.children)
        if kind in _LITERAL or not node.is_named:
            return quoting.bare(source)
        if kind == "raw_string":
            return source[1:-1]
        if kind == "ansi_c_string":
            return quoting.ansi_c(source[2:-1])
        if kind == "string":
            return self.string(node, statement, depth)
        self.substitute(node, statement, depth)
        return quoting.expansion(source)

    def string(self, node: Node, statement: Statement, depth: int) -> str:
        parts, at = [], self.source.find(b'"', node.start_byte) + 1
        for child in node.named_children:
            if child.type != "string_content":
                source = self.source_of(child).lstrip()
                parts += [quoting.double(self.text(at, child.end_byte).removesuffix(source)), unknown(source)]
                self.substitute(child, statement, depth)
                at = child.end_byte
        return "".join(parts) + quoting.double(self.text(at, node.end_byte - 1))

    def substitute(self, node: Node, statement: Statement, depth: int) -> None:
        pending = [node]
        while pending:
            node = pending.pop()
            if node.type not in _SUBSTITUTIONS:
                pending += reversed(node.named_children)
            elif node.children[0].type == "`":  # the grammar reads two of these in a row as one
                self.expanded(self.source_of(node), statement, depth)
            else:
                statement.substitutions.append(self.statements(node.children, depth + 1))

    def heredoc(self, statement: Statement, delimiter: str, body: str, depth: int) -> None:
        is_quoted = any(quote in delimiter for quote in "'\"\\")
        statement.stdin = body if is_quoted else self.expanded(body, statement, depth)

    def expanded(self, text: str, statement: Statement, depth: int) -> str:
        """Text in which only `$` and backticks are special. The grammar misses many of them in a heredoc."""
        word, commands = quoting.interpolated(text)
        statement.substitutions += [parse(command, self.deadline, depth + 1) for command in commands]
        return word


def _is_word(node: Node) -> bool:
    others = (_FORMS, _JOINTS, _BREAKS, _REDIRECTIONS, _IGNORED, ("heredoc_body", "test_command"))
    return not any(node.type in kinds for kinds in others)
