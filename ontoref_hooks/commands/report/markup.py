"""Building HTML so that a string is always text: only what `tag` returns is taken for markup."""

import html

from ...base.notices import printable


class Markup(str):
    __slots__ = ()


def tag(name: str, /, *children: str, **attributes: str | float) -> Markup:
    """In an attribute's name, `_` stands for `-`, and a last one is dropped: `aria_label`, `class_`."""
    named = "".join(f' {key.rstrip("_").replace("_", "-")}="{_value(value)}"' for key, value in attributes.items())
    inside = "".join(child if isinstance(child, Markup) else _text(child) for child in children)
    return Markup(f"<{name}{named}>" if name == "meta" else f"<{name}{named}>{inside}</{name}>")


def _value(value: str | float) -> str:
    return _text(value) if isinstance(value, str) else f"{round(value, 2):g}"


def _text(text: str) -> str:
    return html.escape(printable(text))
