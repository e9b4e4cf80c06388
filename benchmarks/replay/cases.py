"""The labelled edits of each project, which are kept in labels/."""

from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from . import edits
from .edits import Edit
from .mutations import Mutation
from .projects import Project, unpack

_LABELS = Path(__file__).with_name("labels")
T = TypeVar("T")


class LabelledHunk(Edit, frozen=True):
    fails: str | None  # a test that fails with the edit, or None if the whole suite passes


class LabelledMutation(Mutation, frozen=True, kw_only=True):
    fails: str | None  # a test that fails with the edit, or None for a rewrite that changes no behaviour
    draw: int  # its place among those of its kind that were drawn


class Labels(msgspec.Struct, Generic[T]):
    version: int
    cases: list[T]


class Case(msgspec.Struct, frozen=True):
    """An edit, ready to be played."""

    number: int  # in its project's labels
    path: str
    before: str
    after: str
    fails: str | None


def read(project: Project, kind: type[T]) -> list[T]:
    file = _LABELS / f"{project.name}.json"
    if not file.exists():
        return []
    return msgspec.json.decode(file.read_bytes(), type=Labels[kind]).cases


def save(project: Project, labelled: Sequence[LabelledHunk | LabelledMutation]) -> None:
    lines = b",\n".join(map(msgspec.json.encode, labelled))
    draft = _LABELS / f"{project.name}.draft"
    draft.write_bytes(b'{"version":1,"cases":[\n%s\n]}\n' % lines)
    draft.replace(draft.with_suffix(".json"))


def load(project: Project, cache: Path) -> list[Case]:
    """Return the project's edits with their texts. Its tree must have no edit in it."""
    if project.earlier:
        labelled = read(project, LabelledHunk)
        texts = [edits.texts(hunk, project, cache) for hunk in labelled]
    else:
        labelled = read(project, LabelledMutation)
        texts = [mutation.texts(unpack(project, project.release, cache)) for mutation in labelled]
    return [Case(number, edit.path, *texts[number], edit.fails) for number, edit in enumerate(labelled)]
