"""Turns shell code into statements, with tree-sitter-bash.

The grammar attaches a redirection to a whole list, attaches the rest of a line to a heredoc, and sometimes joins two
lines into one command. So its tree is trusted for words and compound commands, and the rest is read as a flat sequence
of tokens.
"""

import re
import time

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

from . import words
from .script import (
    MAX_DEPTH,
    MAX_PIPES,
    MAX_TEXT,
    TOO_DEEP,
    TOO_LONG,
    TOO_PIPED,
    TOO_SLOW,
    Form,
    LimitReached,
    ShellStatement,
)
from .words import EXPANDS, names, unknown

_LANGUAGE = tree_sitter.Language(tree_sitter_bash.language())
_CHUNK = 256  # bytes that the parser is given between two looks at the clock
_MAX_LEADING_SPACE = 80  # bytes at the start of a node in which white space is looked for
# The grammar's scanner can crash on a high code point, as in `{\U000f0000`. It is given dots in the same places.
_TO_ASCII = bytes(range(128)) + b"." * 128

_KEYWORDS = names("! { } if then elif else fi while until for select do done case esac function coproc")
# Nodes that are replaced by their children.
_FLATTENED = names("""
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
_HEADER_FIELDS = names("name variable value initializer update")  # of a compound; they hold words, not commands
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&"}
_SEPARATORS = _KEYWORDS | set(_OPERATORS) | names("; ;; ;& ;;& ( ) (( )) $( <( >( ` in")
_REDIRECTIONS = names("< > >> >| &> &>> <& >& <<<")
_IGNORED = names("comment file_descriptor heredoc_start heredoc_end << <<- >&- <&-")
_NOT_WORDS = _SEPARATORS | _REDIRECTIONS | _IGNORED | set(_FORMS) | {"heredoc_body", "test_command"}
_CONCATENATED = names("concatenation variable_assignment translated_string")
_LITERAL = names("word number variable_name brace_expression extglob_pattern regex test_operator")
_SUBSTITUTIONS = names("command_substitution process_substitution")

# Valid heredocs that the grammar misreads, each with a spelling that it reads correctly.
_HEREDOC = rb"""(<<-? *(?:'\w+'|"\w+"|\w+))"""
_HEREDOC_FIXES = (
    # It takes everything up to a space for the delimiter.
    (re.compile(_HEREDOC + rb"(?=[|&>])"), rb"\1 "),
    # It allows no `;` after the delimiter.
    (re.compile(_HEREDOC + rb" *;(?= *\S)"), rb"\1 && "),
    # It takes a first line that starts with a backslash for more arguments.
    (re.compile(rb"(<<.{1,200}\n)(?=\\)"), rb"\1 "),
)
_CONTINUED_PIPE = re.compile(r"\|\s+(?=[^|\s])")


def parse(text: str, deadline: float, depth: int = 0) -> list[ShellStatement]:
    """Return the statements of any text. After a syntax error they are a guess, and the last one is UNREADABLE."""
    if len(text) > MAX_TEXT:
        raise LimitReached(TOO_LONG)
    lines = _CONTINUED_PIPE.sub("|", text).split("\n")
    if any(line.count("|") > MAX_PIPES for line in lines):
        raise LimitReached(TOO_PIPED)

    source = text.encode()
    root = _syntax_tree(source, deadline)
    for misread, spelling in _HEREDOC_FIXES:
        fixed = _respell_heredocs(source, root, misread, spelling)
        if fixed != source:
            source = fixed
            root = _syntax_tree(source, deadline)

    statements = _Translator(source, deadline).statements([root], depth)
    if root.has_error:
        statements.append(ShellStatement(Form.UNREADABLE))
    return statements


def _respell_heredocs(source: bytes, root: Node, misread: re.Pattern[bytes], spelling: bytes) -> bytes:
    """Replace each match of `misread` that really starts a heredoc, and is not, for example, inside a string."""

    def respell(match: re.Match[bytes]) -> bytes:
        node = root.descendant_for_byte_range(match.start(), match.start() + 1)
        if node is not None and node.type in ("<<", "<<-"):
            return match.expand(spelling)
        return match[0]

    return misread.sub(respell, source)


def _syntax_tree(source: bytes, deadline: float) -> Node:
    def read_chunk(offset: int, _: object) -> bytes:
        if time.monotonic() >= deadline:
            return b""  # the parser takes this for the end of the text
        return source[offset : offset + _CHUNK].translate(_TO_ASCII)

    tree = tree_sitter.Parser(_LANGUAGE).parse(read_chunk)
    if time.monotonic() >= deadline:
        raise LimitReached(TOO_SLOW)
    return tree.root_node


def _flattened(nodes: list[Node]) -> list[Node]:
    flat = []
    stack = nodes[::-1]
    while stack:
        node = stack.pop()
        if node.type in _FLATTENED:
            stack += reversed(node.children)
        elif node.end_byte > node.start_byte or node.type == "heredoc_body":
            flat.append(node)
    return flat


class _Sequence:
    """The statements of one block, while its tokens are being read."""

    def __init__(self) -> None:
        self.statements = [ShellStatement()]
        self.redirection = ""  # an operator whose target is the next word
        self.open_heredocs: list[tuple[ShellStatement, str]] = []  # with their delimiters; their text is still to come

    @property
    def current(self) -> ShellStatement:
        return self.statements[-1]

    def start_next(self) -> None:
        self.statements.append(ShellStatement())


class _Translator:
    """Makes statements and words of the nodes of one source text."""

    def __init__(self, source: bytes, deadline: float) -> None:
        self.source = source
        self.deadline = deadline

    def statements(self, nodes: list[Node], depth: int) -> list[ShellStatement]:
        if depth > MAX_DEPTH:
            raise LimitReached(TOO_DEEP)
        sequence = _Sequence()
        previous_end = None
        for token in self._tokens(_flattened(nodes)):
            if time.monotonic() > self.deadline:
                raise LimitReached(TOO_SLOW)
            node = token[0]
            if previous_end is not None and "\n" in self._space_before(node, previous_end):
                sequence.start_next()
            if self._follows_a_dropped_dash(node, previous_end or 0):
                sequence.current.words.append("-")
            self._add_token(sequence, token, depth)
            previous_end = token[-1].end_byte
        return [statement for statement in sequence.statements if not statement.is_empty]

    def _follows_a_dropped_dash(self, node: Node, previous_end: int) -> bool:
        """Return whether a lone dash stands before a redirection, as in `cat - 2>&1`. The grammar drops that dash."""
        return node.type in _IGNORED and self._text(previous_end, node.end_byte).split()[:1] == ["-"]

    def _tokens(self, nodes: list[Node]) -> list[list[Node]]:
        """Group the nodes that the grammar separates, but that are one word to a shell."""
        tokens: list[list[Node]] = []
        for node in nodes:
            if tokens and self._are_one_word(tokens[-1][-1], node):
                tokens[-1].append(node)
            else:
                tokens.append([node])
        return tokens

    def _are_one_word(self, left: Node, right: Node) -> bool:
        if left.type in _NOT_WORDS or right.type in _NOT_WORDS:
            return False
        return not self._space_before(right, left.end_byte)

    def _add_token(self, sequence: _Sequence, token: list[Node], depth: int) -> None:
        node = token[0]
        if node.type == "heredoc_start":
            sequence.open_heredocs.append((sequence.current, self._source_of(node)))
        elif node.type == "heredoc_body" and sequence.open_heredocs:
            statement, delimiter = sequence.open_heredocs.pop()
            self._add_heredoc(statement, delimiter, self._source_of(node), depth)
        elif node.type in _SEPARATORS:
            sequence.current.joint = _OPERATORS.get(node.type, ";")
            sequence.redirection = ""
            sequence.start_next()
        elif node.type in _REDIRECTIONS:
            sequence.redirection = node.type
        elif node.type in _FORMS or node.type == "test_command":
            sequence.statements.append(self._compound(node, depth + 1))
        elif node.type not in _IGNORED:
            self._add_word(sequence, token, depth)

    def _add_word(self, sequence: _Sequence, token: list[Node], depth: int) -> None:
        statement = sequence.current
        word = "".join(self._word(node, statement, depth) for node in token)
        word = word.replace(EXPANDS + "{}", "{}")  # this is no brace expansion, and find and xargs look for it
        is_keyword = len(token) == 1 and self._source_of(token[0]) in _KEYWORDS
        if sequence.redirection:
            statement.redirect(sequence.redirection, word)
            sequence.redirection = ""
        elif is_keyword and statement.words in ([], ["time"]):
            # The grammar does not know that `time` may precede a compound command.
            sequence.start_next()
        else:
            statement.words.append(word)

    def _add_heredoc(self, statement: ShellStatement, delimiter: str, body: str, depth: int) -> None:
        is_quoted = any(quote in delimiter for quote in "'\"\\")
        if is_quoted:
            statement.stdin = body
        else:
            statement.stdin = self._interpolated(body, statement, depth)

    def _compound(self, node: Node, depth: int) -> ShellStatement:
        opening = node.children[0].type
        if node.type == "test_command" or opening == "((":
            statement = ShellStatement()
            self._add_substitutions(node, statement, depth)
            operands = self._source_of(node).split()[1:]
            statement.words = [opening, *map(unknown, operands)]
            return statement

        statement = ShellStatement(_FORMS[node.type])
        body = []
        for index, child in enumerate(node.children):
            field = node.field_name_for_child(index)
            is_arithmetic = field == "condition" and node.type == "c_style_for_statement"
            if field in _HEADER_FIELDS or is_arithmetic:
                statement.words.append(self._word(child, statement, depth))
            else:
                body.append(child)
        statement.body = self.statements(body, depth)
        return statement

    def _word(self, node: Node, statement: ShellStatement, depth: int) -> str:
        """Return the node as a word, and add the commands that it substitutes to `statement`."""
        source = self._source_of(node).lstrip(" \t\n")
        if node.type in _CONCATENATED:
            return "".join(self._word(child, statement, depth) for child in node.children)
        if node.type in _LITERAL or not node.is_named:
            return words.from_bare(source)
        if node.type == "raw_string":
            return source[1:-1]
        if node.type == "ansi_c_string":
            return words.from_ansi_c(source[2:-1])
        if node.type == "string":
            return self._double_quoted(node, statement, depth)
        self._add_substitutions(node, statement, depth)
        return words.from_expansion(source)

    def _double_quoted(self, node: Node, statement: ShellStatement, depth: int) -> str:
        parts = []
        position = self.source.find(b'"', node.start_byte) + 1
        for child in node.named_children:
            if child.type == "string_content":
                continue
            expansion = self._source_of(child).lstrip()
            literal = self._text(position, child.end_byte).removesuffix(expansion)
            parts += [words.from_double_quotes(literal), unknown(expansion)]
            self._add_substitutions(child, statement, depth)
            position = child.end_byte
        parts.append(words.from_double_quotes(self._text(position, node.end_byte - 1)))
        return "".join(parts)

    def _add_substitutions(self, root: Node, statement: ShellStatement, depth: int) -> None:
        """Add the commands that are substituted anywhere under `root` to `statement`."""
        stack = [root]
        while stack:
            node = stack.pop()
            if node.type not in _SUBSTITUTIONS:
                stack += reversed(node.named_children)
            elif node.children[0].type == "`":  # the grammar reads two of these in a row as one
                self._interpolated(self._source_of(node), statement, depth)
            else:
                statement.substitutions.append(self.statements(node.children, depth + 1))

    def _interpolated(self, text: str, statement: ShellStatement, depth: int) -> str:
        """Read text in which only `$` and backticks are special. The grammar misses many of them in a heredoc."""
        word, commands = words.from_heredoc(text)
        for command in commands:
            statement.substitutions.append(parse(command, self.deadline, depth + 1))
        return word

    def _space_before(self, node: Node, previous_end: int) -> str:
        """Return the white space before a node. The grammar may have put some of it inside the node."""
        outside = self._text(previous_end, node.start_byte).replace("\\\n", "")
        start = self._text(node.start_byte, min(node.start_byte + _MAX_LEADING_SPACE, node.end_byte))
        inside = start.removesuffix(start.lstrip(" \t\n"))
        return outside + inside

    def _source_of(self, node: Node) -> str:
        return self._text(node.start_byte, node.end_byte)

    def _text(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")
