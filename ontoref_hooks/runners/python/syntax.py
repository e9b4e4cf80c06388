"""Divides a Python module into the bodies of its functions and everything else, and tells what an edit changes."""

import ast
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from zlib import crc32

from msgspec import Struct

from ...suites.model import Earlier, Edit
from ...suites.record import key

_FILENAME = "<a module of the project>"
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_PARSING = threading.Lock()  # Python 3.11 keeps the parser's depth in one place for all threads
_Definition = ast.FunctionDef | ast.AsyncFunctionDef

warnings.filterwarnings("ignore", module=_FILENAME)  # the project's odd escapes are not the hook's to report


class Function(Struct):
    """A function or a method, with those inside it. Several definitions of one name, as of a property, are one."""

    name: str  # qualified by its classes
    body: int = 0  # a checksum
    bare_names: set[str] = set()  # its own, and those of the functions inside it

    @property
    def is_test(self) -> bool:
        return self.name.rpartition(".")[2].startswith("test")

    def reach_keys(self, path: str) -> set[int]:
        """Return the keys by which a test can be seen to have entered it. Before Python 3.11, names are bare."""
        return {key(path, name) for name in (self.name, *self.bare_names)}


class Statement(Struct, frozen=True):
    """A statement of a module or a class, without function bodies. A class's members are separate statements."""

    owner: str  # the qualified name of its class
    names: tuple[str, ...]  # those that it defines
    checksum: int
    is_inert: bool  # it is a docstring or a plain function's signature, so it cannot redirect an existing call


class Module(Struct):
    functions: dict[str, Function]  # by qualified name
    statements: list[Statement]  # in order
    exported: frozenset[str] = frozenset()  # the names in `__all__`


@lru_cache(maxsize=8)
def parse(text: bytes, *, must_compile: bool = False) -> Module | None:
    """Return the parts of a module; or None if this Python cannot decode or parse it.

    Some errors, such as an `await` outside a coroutine, show only when the tree is compiled.
    """
    try:
        with _PARSING:
            tree = ast.parse(text, _FILENAME)
            if must_compile:
                compile(tree, _FILENAME, "exec", dont_inherit=True)
        functions: dict[str, Function] = {}
        _take_out_bodies(tree, "", functions)
        return Module(functions, list(_statements(tree.body, "")), _exported(tree))
    except _UNREADABLE:
        return None


def checksums(path: str, module: Module) -> dict[int, int]:
    """Return a checksum for each key of reach. The file's own covers all that could redirect a call."""
    found = {key(path): _checksum([statement for statement in module.statements if not statement.is_inert])}
    signatures = {statement.names: statement.checksum for statement in module.statements if statement.is_inert}
    for function in module.functions.values():
        for function_key in function.reach_keys(path):
            found[function_key] = _checksum([found.get(function_key), function.body, signatures.get((function.name,))])
    return found


def _checksum(value: object) -> int:
    return crc32(ascii(value).encode())


def _take_out_bodies(node: ast.AST, owner: str, functions: dict[str, Function]) -> None:
    """Add each outermost function under a node to `functions`, and take its body out of the tree."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Definition):
            name = _qualified(owner, child.name)
            _take_out_body(child, functions.setdefault(name, Function(name)))
        elif isinstance(child, ast.ClassDef):
            _take_out_bodies(child, _qualified(owner, child.name), functions)
        elif not isinstance(child, ast.expr):
            _take_out_bodies(child, owner, functions)


def _take_out_body(definition: _Definition, function: Function) -> None:
    """Add a definition's body to a function's checksum, and leave in the tree only what matters without a call.

    That is its docstring, and whether it is a generator.
    """
    visible = [statement for statement in definition.body[:1] if _is_docstring(statement)]
    body = [ast.dump(statement) for statement in definition.body[len(visible) :]]
    function.body = _checksum([function.body, body])
    function.bare_names.add(definition.name)
    # Walking every body would double the time, so the text of its tree first tells whether that can find anything.
    if any("FunctionDef(" in statement for statement in body):
        function.bare_names.update(node.name for node in ast.walk(definition) if isinstance(node, _Definition))
    if any("Yield" in statement for statement in body) and _yields(definition):
        visible.append(ast.Expr(ast.Yield()))  # calling a generator does not enter it
    definition.body = visible


def _yields(node: ast.AST) -> bool:
    children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, _Definition | ast.Lambda)]
    return any(isinstance(child, ast.Yield | ast.YieldFrom) or _yields(child) for child in children)


def _statements(body: list[ast.stmt], owner: str) -> Iterator[Statement]:
    """Yield the statements of a module or a class, with each class followed by its members."""
    for node in body:
        members: list[ast.stmt] = []
        if isinstance(node, ast.ClassDef):
            members, node.body = node.body, []
        names = _names_defined_by(node)
        yield Statement(owner, names, _checksum(ast.dump(node)), _is_inert(node, owner))
        if members:
            yield from _statements(members, _qualified(owner, names[0]))


def _names_defined_by(node: ast.stmt) -> tuple[str, ...]:
    if isinstance(node, _Definition | ast.ClassDef):
        return (node.name,)
    if isinstance(node, ast.Import | ast.ImportFrom):
        return tuple(alias.asname or alias.name for alias in node.names)
    names = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return tuple(name.id for name in names if isinstance(name.ctx, ast.Store))


def _exported(tree: ast.Module) -> frozenset[str]:
    """Return the names that a module lists in `__all__`."""
    names: set[str] = set()
    for statement in tree.body:
        if "__all__" in _names_defined_by(statement):
            constants = (node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
            names.update(value for value in constants if isinstance(value, str) and value.isidentifier())
    return frozenset(names)


def _is_inert(node: ast.stmt, owner: str) -> bool:
    """Tell whether a statement cannot change which function an existing call enters.

    A method may override another, a decorator may register its function, and a runner finds some by their names.
    """
    if isinstance(node, _Definition):
        is_found_by_name = node.name.startswith(("test", "pytest", "setup", "setUp", "load_tests", "__"))
        return not (owner or node.decorator_list or is_found_by_name)
    return _is_docstring(node)


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _qualified(owner: str, name: str) -> str:
    return f"{owner}.{name}".lstrip(".")


class ModuleChange(Struct, kw_only=True):
    """How a module differs from its earlier text. Comments and layout make no difference."""

    path: str
    is_within_bodies: bool  # nothing changed but what functions do once they are entered
    comes_or_goes: bool = False  # the file is new or deleted
    functions: list[Function] = []  # those that came, went, or changed in any way
    present_functions: list[Function] = []  # those of them that exist now
    names: set[str] = set()  # those that a changed statement of the module or of a class defines, exports or hides
    classes: set[str] = set()  # those in which such a statement lies


def change_made_by(edit: Edit, text: bytes | None) -> ModuleChange | None:
    """Compare a module's present text, or None if it was deleted, with its earlier one. Return None if they agree."""
    comes_or_goes = edit.before is Earlier.ABSENT or text is None
    after = parse(text or b"", must_compile=True)
    before = _earlier_module(edit)
    if before is None or after is None:
        readable = after or before or Module({}, [])
        functions = list(readable.functions.values())
        may_be_new = comes_or_goes or edit.before is Earlier.UNKNOWN
        return ModuleChange(path=edit.path, is_within_bodies=False, comes_or_goes=may_be_new, functions=functions)
    if before == after and not comes_or_goes:
        return None
    return _change_between(edit.path, before, after, comes_or_goes=comes_or_goes)


def _earlier_module(edit: Edit) -> Module | None:
    """Return the module before an edit; or None if its text is not known, or does not compile."""
    if edit.before is Earlier.ABSENT:
        return Module({}, [])
    if isinstance(edit.before, bytes):
        return parse(edit.before, must_compile=True)
    return None


def _change_between(path: str, before: Module, after: Module, *, comes_or_goes: bool) -> ModuleChange:
    statements = _differing(before.statements, after.statements)
    redefined = {_qualified(each.owner, name) for each in statements for name in each.names}
    changed = [
        function
        for name, function in (before.functions | after.functions).items()
        if name in redefined or before.functions.get(name) != after.functions.get(name)
    ]
    return ModuleChange(
        path=path,
        is_within_bodies=before.statements == after.statements and not comes_or_goes,
        comes_or_goes=comes_or_goes,
        functions=[_with_earlier_names(function, before) for function in changed],
        present_functions=[function for function in changed if function.name in after.functions],
        names=_names_that_differ(statements) | (before.exported ^ after.exported),
        classes={statement.owner for statement in statements if statement.owner},
    )


def _differing(before: list[Statement], after: list[Statement]) -> list[Statement]:
    """Return the statements that came or went."""
    earlier, present = Counter(before), Counter(after)
    return [*(earlier - present), *(present - earlier)]


def _names_that_differ(statements: list[Statement]) -> set[str]:
    """Return the names that are defined by the statements which came or went.

    An import of many names that gains or loses one says nothing new about the others.
    """
    counts = Counter(name for statement in statements for name in statement.names)
    alone = {name for statement in statements if len(statement.names) == 1 for name in statement.names}
    came_or_went = {name for name, count in counts.items() if count == 1}
    return (alone | came_or_went) or set(counts)


def _with_earlier_names(function: Function, before: Module) -> Function:
    """Return the function with the names that were defined inside it before.

    A test on record entered the functions that were inside it then.
    """
    earlier = before.functions.get(function.name, function)
    return Function(function.name, function.body, function.bare_names | earlier.bare_names)
