"""The one error that is shown to people as a message, with no traceback."""

from __future__ import annotations


class Problem(Exception):
    """Something that a person can fix. `what` says what is wrong, and `hint` what to do next."""

    def __init__(self, what: str, hint: str = "") -> None:
        super().__init__(f"{what}. {hint}" if hint else what)
        self.what = what
        self.hint = hint
