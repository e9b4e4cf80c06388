"""Typed plain data for the hook's path, where importing `dataclasses` or `typing` would double the start-up."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self, dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


@dataclass_transform(kw_only_default=True)
class Record:
    """Annotated fields, passed by keyword, as in a dataclass.

    A default stays on the class, so `vars(record)` is a compact form to store, and a field that a later release
    adds has a value in what an earlier one stored. A list or dict default is copied for each instance.
    """

    def __init_subclass__(cls) -> None:
        cls._containers = [(k, v) for k, v in vars(cls).items() if isinstance(v, list | dict) and k[0] != "_"]  # type: ignore[attr-defined]

    def __init__(self, **fields: Any) -> None:
        for name, default in self._containers:  # type: ignore[attr-defined]
            if name not in fields:
                fields[name] = default.copy()
        self.__dict__ = fields

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**vars(self), **changes})

    def __eq__(self, other: object) -> bool:
        names = {*vars(self), *getattr(other, "__dict__", ())}
        return type(other) is type(self) and all(getattr(self, n) == getattr(other, n) for n in names)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"
