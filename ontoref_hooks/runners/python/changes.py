"""What an edit changes in a Python module."""

from collections import Counter

from msgspec import Struct

from ...suites.model import Earlier, Edit
from . import syntax
from .syntax import Function, Module, Statement


class ModuleChange(Struct, kw_only=True):
    """How a module differs from its earlier text. Comments and layout make no difference."""

    path: str
    is_within_bodies: bool  # nothing changed but what functions do once they are entered
    comes_or_goes: bool = False  # the file is new or deleted
    functions: list[Function] = []  # those that came, went, or changed in any way
    present_functions: list[Function] = []  # those of them that exist now
    names: set[str] = set()  # those that a changed statement of the module or of a class defines
    classes: set[str] = set()  # those in which such a statement lies


def of_edit(edit: Edit, text: bytes | None) -> ModuleChange | None:
    """Compare a module's present text, or None if it was deleted, with its earlier one. Return None if they agree."""
    comes_or_goes = edit.before is Earlier.ABSENT or text is None
    after = syntax.parse(text or b"", must_compile=True)
    before = None
    if edit.before is Earlier.ABSENT:
        before = Module({}, [])
    elif isinstance(edit.before, bytes):
        before = syntax.parse(edit.before, must_compile=True)
    if before is None or after is None:
        functions = list((after or before or Module({}, [])).functions.values())
        may_be_new = comes_or_goes or edit.before is Earlier.UNKNOWN
        return ModuleChange(path=edit.path, is_within_bodies=False, comes_or_goes=may_be_new, functions=functions)
    if before == after and not comes_or_goes:
        return None

    statements = _differing(before.statements, after.statements)
    redefined = {f"{each.owner}.{name}".lstrip(".") for each in statements for name in each.names}
    changed = [
        function
        for name, function in (before.functions | after.functions).items()
        if name in redefined or before.functions.get(name) != after.functions.get(name)
    ]
    return ModuleChange(
        path=edit.path,
        is_within_bodies=before.statements == after.statements and not comes_or_goes,
        comes_or_goes=comes_or_goes,
        functions=[_with_earlier_names(function, before) for function in changed],
        present_functions=[function for function in changed if function.name in after.functions],
        names=_names_that_differ(statements),
        classes={statement.owner for statement in statements if statement.owner},
    )


def _differing(before: list[Statement], after: list[Statement]) -> list[Statement]:
    """Return the statements that came or went."""
    earlier, present = Counter(before), Counter(after)
    return [*(earlier - present), *(present - earlier)]


def _names_that_differ(statements: list[Statement]) -> set[str]:
    """An import of many names that gains or loses one says nothing new about the others."""
    counts = Counter(name for statement in statements for name in statement.names)
    alone = {name for statement in statements if len(statement.names) == 1 for name in statement.names}
    return (alone | {name for name, count in counts.items() if count == 1}) or set(counts)


def _with_earlier_names(function: Function, before: Module) -> Function:
    """A test on record entered the functions that were inside it then."""
    earlier = before.functions.get(function.name, function)
    return Function(function.name, function.body, function.bare_names | earlier.bare_names)
