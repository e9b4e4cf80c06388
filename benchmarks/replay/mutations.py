"""Edits to an application, made by rule. The rule knows nothing of the hook.

A mutation changes one place inside a function: it negates the condition of an `if`, or swaps an operator or a truth
value for its opposite. A file is drawn with a fixed seed, with a chance that grows with its size, and then a place in
it. A rewrite changes the code and not what it does: `return x` becomes `outcome = x; return outcome`.
"""

import ast
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import tree_sitter
import tree_sitter_typescript

from .projects import Project

SEED = 0
_NOT_CODE = {"tests", "benchmarks", "migrations", "locale", "testing", "test", "rubi", "types"}
_SHARED_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "+": "-", "-": "+", "==": "!=", "!=": "=="}
_PYTHON_OPPOSITES = _SHARED_OPPOSITES | {"and": "or", "or": "and", "is": "is not", "is not": "is", "in": "not in"}
_TYPESCRIPT_OPPOSITES = _SHARED_OPPOSITES | {"&&": "||", "||": "&&", "===": "!==", "!==": "==="}
_TYPESCRIPT_FUNCTIONS = ("function_declaration", "function_expression", "arrow_function", "method_definition")


class Mutation(msgspec.Struct, frozen=True, omit_defaults=True):
    """The bytes from `start` to `end` give way to `put`, in which `{}` stands for all but `dropped` of them."""

    path: str
    start: int
    end: int
    put: str
    within: str  # the names of the definitions around it
    dropped: int = 0  # from their start

    def texts(self, root: Path) -> tuple[str, str]:
        """Return the file before and after the edit."""
        before = (root / self.path).read_bytes()
        put = self.put.encode().replace(b"{}", before[self.start + self.dropped : self.end].removesuffix(b";"))
        return before.decode(), (before[: self.start] + put + before[self.end :]).decode()


def draw(project: Project, root: Path, *, central: bool, harmless: bool) -> Iterator[Mutation]:
    """Yield mutations, or rewrites if `harmless`, in the project's central files or in its others. None comes twice."""
    chance = random.Random(f"{SEED} {central} {harmless}")
    paths = [path for path in _sources(project, root) if path.startswith(project.central) == central]
    sizes = [(root / path).stat().st_size for path in paths]
    find: Callable[[str, bytes, bool], Iterator[Mutation]] = _in_typescript if project.is_node else _in_python
    unused: dict[str, list[Mutation]] = {}
    while any(sizes):
        (path,) = chance.choices(paths, sizes)
        if path not in unused:
            unused[path] = list(find(path, (root / path).read_bytes(), harmless))
        if unused[path]:
            yield unused[path].pop(chance.randrange(len(unused[path])))
        else:
            sizes[paths.index(path)] = 0


def _sources(project: Project, root: Path) -> Iterator[str]:
    for file in sorted((root / project.source).rglob("*")):
        path = file.relative_to(root)
        is_test = ".test." in path.name or path.name == "conftest.py"
        if path.suffix in (".py", ".ts", ".tsx") and not is_test and _NOT_CODE.isdisjoint(path.parts):
            yield str(path)


# Python


def _in_python(path: str, source: bytes, harmless: bool) -> Iterator[Mutation]:
    line_starts = [0, 0]  # lines count from 1
    for line in source.splitlines(keepends=True):
        line_starts.append(line_starts[-1] + len(line))

    def span(node: ast.AST) -> tuple[int, int]:
        return line_starts[node.lineno] + node.col_offset, line_starts[node.end_lineno] + node.end_col_offset

    for within, function in _python_functions(ast.parse(source)):
        text = source[slice(*span(function))]
        if harmless and (b"outcome" in text or b"locals(" in text or b"vars(" in text):
            continue
        for node in (node for statement in function.body for node in ast.walk(statement)):
            if harmless:
                if isinstance(node, ast.Return) and node.value:
                    yield Mutation(path, *span(node), "outcome ={}; return outcome", within, len("return"))
            elif isinstance(node, ast.If):
                yield Mutation(path, *span(node.test), "not ({})", within)
            elif isinstance(node, ast.Constant) and isinstance(node.value, bool):
                yield Mutation(path, *span(node), str(not node.value), within)
            elif operands := _python_operands(node):
                start, end = span(operands[0])[1], span(operands[1])[0]
                if opposite := _PYTHON_OPPOSITES.get(source[start:end].decode().strip(" ")):
                    yield Mutation(path, start, end, f" {opposite} ", within)


def _python_functions(module: ast.Module) -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in module.body:
        if isinstance(node, ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from ((f"{node.name}.{each.name}", each) for each in node.body if isinstance(each, ast.FunctionDef))


def _python_operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.BoolOp():
            return node.values
        case ast.BinOp():
            return [node.left, node.right]
    return []


# TypeScript


def _in_typescript(path: str, source: bytes, harmless: bool) -> Iterator[Mutation]:
    if harmless and b"outcome" in source:
        return
    language = tree_sitter.Language(tree_sitter_typescript.language_tsx())
    for within, node in _inside_functions(tree_sitter.Parser(language).parse(source).root_node, ""):
        if harmless:
            if node.type == "return_statement" and node.named_child_count == 1:
                value = node.named_children[0]
                put = "{ const outcome = {}; return outcome; }"
                yield Mutation(path, node.start_byte, node.end_byte, put, within, value.start_byte - node.start_byte)
        elif node.type == "if_statement":
            condition = node.child_by_field_name("condition").named_children[0]
            yield Mutation(path, condition.start_byte, condition.end_byte, "!({})", within)
        elif node.type in ("true", "false"):
            yield Mutation(path, node.start_byte, node.end_byte, str(node.type == "false").lower(), within)
        elif node.type == "binary_expression":
            operator = node.child_by_field_name("operator")
            if opposite := _TYPESCRIPT_OPPOSITES.get(operator.type):
                yield Mutation(path, operator.start_byte, operator.end_byte, opposite, within)


def _inside_functions(node: tree_sitter.Node, within: str) -> Iterator[tuple[str, tree_sitter.Node]]:
    """Yield each node that lies in a function, with the name of the outermost one."""
    for child in node.named_children:
        if within:
            yield within, child
        if child.type == "literal_type":
            continue
        if not within and child.type in _TYPESCRIPT_FUNCTIONS:
            name = child.child_by_field_name("name") or node.child_by_field_name("name")
            yield from _inside_functions(child, name.text.decode() if name else "(anonymous)")
        else:
            yield from _inside_functions(child, within)
