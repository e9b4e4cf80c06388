"""What an edit changes in a script: which functions, and which blocks in and around the changed lines."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path

from msgspec import Struct

from ...suites.model import Earlier, Edit
from . import syntax
from .syntax import Branch, Outline, ScriptFunction

_MOST_LINES = 2000  # between the first and the last difference, beyond which all of them count as changed
_MOST_PLACES = 20
_NEAR = 3  # lines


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


def of_edit(root: Path, edit: Edit) -> ScriptChange:
    """Compare an edit's two texts. If either is unknown or cannot be parsed, all of the file has changed."""
    change = ScriptChange(path=edit.path, is_new=edit.before is Earlier.ABSENT)
    file = root / edit.path
    if not file.is_file():
        change.is_deleted = True
        return change
    try:
        after = syntax.outline(edit.path, file.read_bytes())
    except OSError:
        return change
    before = None
    if isinstance(edit.before, bytes):
        before = syntax.outline(edit.path, edit.before)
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


def names(root: Path, edits: Sequence[Edit]) -> dict[str, float]:
    """Return the names of the changed functions with a weight of 1, and of those around them with less."""
    weights: dict[str, float] = {}
    for edit in edits[:_MOST_PLACES]:
        change = of_edit(root, edit)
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
    lines = before.text.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, lines))]
    places = []
    for first, stop in _changed_lines(lines, after.splitlines(keepends=True))[:_MOST_PLACES]:
        changed_text = "".join(lines[first:stop])
        start = starts[first] + len(changed_text) - len(changed_text.lstrip())
        end = max(start, starts[first] + len(changed_text.rstrip()))
        function = [each for each in before.functions.values() if each.start <= start and end <= each.end][-1]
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
    head = next((line for line in range(shortest) if before[line] != after[line]), shortest)
    tail = next((line for line in range(shortest - head) if before[~line] != after[~line]), shortest - head)
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(before), len(after)) > _MOST_LINES:
        return [(head, head + len(before))]
    operations = SequenceMatcher(None, before, after).get_opcodes()
    return [(head + first, head + stop) for tag, first, stop, _, _ in operations if tag != "equal"]
