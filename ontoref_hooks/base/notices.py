"""Notices, and how other people's text is made safe to put in one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

# Every code, most pressing first, with what is said when many of its kind are summed up.
CODES = {
    "internal-error": "faults",
    "regression": "checks were broken",
    "weakened": "checks were silenced",
    "test-changed": "checks have tests whose expectations were changed",
    "over-spend": "limits were passed",
    "validity-unknown": "orders may or may not be in force",
    "actor-mismatch": "steps belong to a person",
    "stale-directive": "orders are no longer in force",
    "untrusted": "commands wait for `ontoref-hook trust`",
    "invalid": "faults in the terms, which `ontoref-hook sow check` explains",
    "terms-changed": "changes to the terms",
    "still-red": "checks that earlier turns broke still fail",
    "over-budget": 'checks did not fit the budget and are pending; pay_at = "Commit" suits slow ones',
    "partial": "checks ran only some of the tests that were reached",
    "unchecked": "changes were not checked",
    "cannot-run": "checks cannot run",
    "mutated": "checks were running when files changed",
    "flaky": "checks failed and passed on the same content",
    "foreign": "checks fail through changes that are not this turn's",
    "unproven": "checks fail, and nothing shows since when",
    "inherited": "checks failed before this turn too",
    "priced-later": "checks cost more than a turn's budget",
    "turn-time": "turns ran long",
    "spend": "limits are near",
    "unpriced": "models have no price",
    "unmetered": "transcripts could not be read",
    "checked": "worktrees were checked",
}
MAX_TEXT = 9_500  # characters in one text; hosts cut a longer one down to a preview
_MAX_IN_FULL = 3  # notices of one code that are given in full
_MAX_NOTICE = 1500  # characters
_MAX_SUBJECTS = 10  # that are named when notices are summed up
_MAX_SUBJECTS_LENGTH = 900  # characters
_SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL")
_SECRET_WORDS = ("PASS", "PAT", "PWD")
_SHORTEST_SECRET = 6  # masking "1" or "true" would only garble the output
_SHORTEST_SECRET_LINE = 16  # a secret of several lines, such as a private key, is also masked line by line


class Notice(Struct, kw_only=True):
    """One message for the user, the agent or both."""

    code: str
    subject: str  # the contract, order or file
    text: str
    to: Literal["user", "both", "agent"] = "user"
    # A session gets the notice again only when this value has changed. With None, it gets the notice every time.
    about: str | None = ""

    def __str__(self) -> str:
        return f"[{self.code}] {one_line(self.text, _MAX_NOTICE)}"


def render(notices: Iterable[Notice]) -> str:
    """Return notices as lines of text, most pressing first, without duplicates. Many of one code are summed up."""
    distinct = {(notice.code, notice.subject, notice.text): notice for notice in notices}
    lines: list[str] = []
    for code, summary in CODES.items():
        with_code = [notice for notice in distinct.values() if notice.code == code]
        # Each stale directive carries a text that must be read, so those are never summed up.
        if len(with_code) <= _MAX_IN_FULL or code == "stale-directive":
            lines += map(str, with_code)
        else:
            subjects = listing([notice.subject for notice in with_code], _MAX_SUBJECTS)
            subjects = one_line(subjects, _MAX_SUBJECTS_LENGTH)
            lines.append(f"[{code}] {len(with_code)} {summary}: {subjects}. See `ontoref-hook status`.")
    return "\n".join(_cut_to_fit(lines))


def _cut_to_fit(lines: Sequence[str]) -> list[str]:
    """Cut the longest lines until all fit in one text, so that each notice is at least named."""
    room = MAX_TEXT
    share = MAX_TEXT
    for placed, length in enumerate(sorted(map(len, lines))):
        share = room // (len(lines) - placed) - 1  # less one for the newline
        if length > share:
            break
        room -= length + 1
    return [cut(line, share) for line in lines]


def listing(names: Sequence[str], limit: int = 5) -> str:
    """Return the first few names, and count the rest: "a, b and 3 more"."""
    shown = ", ".join(names[:limit])
    if len(names) > limit:
        return f"{shown} and {len(names) - limit} more"
    return shown


def cut(text: str, limit: int) -> str:
    """Return a text of at most `limit` characters, which ends in an ellipsis if it was cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printable(text: str) -> str:
    """Return a text with escapes for its control characters, except newline and tab, and for undecodable bytes."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def masked(text: str) -> str:
    """Replace with *** the values of this process's variables that are named as keys, tokens, secrets or passwords."""
    secrets = set()
    for name, value in os.environ.items():
        if not _names_a_secret(name):
            continue
        as_in_output = os.fsencode(value).decode(errors="replace")
        for form in (value, as_in_output):
            long_lines = [line for line in form.splitlines() if len(line) >= _SHORTEST_SECRET_LINE]
            secrets |= {form, form.strip(), *long_lines}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text


def _names_a_secret(variable: str) -> bool:
    if variable == "PWD":
        return False
    words = [word.rstrip("0123456789") for word in variable.upper().split("_")]
    return any(word.removesuffix("S").endswith(_SECRET_ENDINGS) or word in _SECRET_WORDS for word in words)


def inert(text: str) -> str:
    """Return a text in which nothing looks like one of our codes: "[flaky]" becomes "(flaky)"."""
    if "[" in text:
        for code in CODES:
            text = text.replace(f"[{code}]", f"({code})")
    return text


def one_line(text: str, limit: int) -> str:
    """Return a text as one printable line of at most `limit` characters, which cannot pass for a notice."""
    return cut(inert(printable(text[: 2 * limit])).replace("\n", "\\n"), limit)


def quoted(text: str, limit: int = 300) -> str:
    """Return untrusted text on one line, cut to length, and between quotes that nothing in it can close."""
    words = one_line(" ".join(masked(text)[: 4 * limit].split()), limit).replace("</", "<\\/")
    return '"' + words.replace('"', "'") + '"'
