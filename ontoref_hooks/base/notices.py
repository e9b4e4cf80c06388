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
MOST = 9_500  # characters in one text; hosts cut a longer one down to a preview
_FEW = 3  # notices of one code that are given in full
_SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL")
_SECRET_WORDS = ("PASS", "PAT", "PWD")
_SHORTEST_SECRET = 6  # masking "1" or "true" would only garble the output


class Notice(Struct, kw_only=True):
    code: str
    subject: str  # the contract, order or file
    text: str
    to: Literal["user", "both", "agent"] = "user"
    about: str | None = ""  # what must change for it to be given again in a session; None: give it every time

    def __str__(self) -> str:
        return f"[{self.code}] {one_line(self.text, 1500)}"


def render(notices: Iterable[Notice]) -> str:
    lines: list[str] = []
    notices = list({(notice.code, notice.subject, notice.text): notice for notice in notices}.values())
    for code, many in CODES.items():
        kind = [notice for notice in notices if notice.code == code]
        if len(kind) <= _FEW or code == "stale-directive":  # each of those carries a text that must be read
            lines += map(str, kind)
        else:
            subjects = one_line(listing([notice.subject for notice in kind], 10), 900)
            lines.append(f"[{code}] {len(kind)} {many}: {subjects}. See `ontoref-hook status`.")
    return "\n".join(_fitted(lines))


def _fitted(lines: Sequence[str]) -> list[str]:
    """The longest lines give way, so that each notice is at least named."""
    room, most = MOST, MOST
    for count, length in zip(range(len(lines), 0, -1), sorted(map(len, lines)), strict=True):
        most = room // count - 1
        if length > most:
            break
        room -= length + 1
    return [cut(line, most) for line in lines]


def listing(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def printable(text: str) -> str:
    """With each control character but newline and tab, and each byte that is not text, spelled as an escape."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def masked(text: str) -> str:
    """Without the values of this process's variables that are named as keys, tokens, secrets or passwords."""
    secrets = set()
    for name, value in os.environ.items():
        words = [word.rstrip("0123456789") for word in name.upper().split("_")]
        if name != "PWD" and any(w.removesuffix("S").endswith(_SECRET_ENDINGS) or w in _SECRET_WORDS for w in words):
            for form in (value, os.fsencode(value).decode(errors="replace")):  # the second is how output is read
                secrets |= {form, form.strip(), *(line for line in form.splitlines() if len(line) >= 16)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text


def inert(text: str) -> str:
    """Text in which nothing looks like one of our codes."""
    if "[" in text:
        for code in CODES:
            text = text.replace(f"[{code}]", f"({code})")
    return text


def one_line(text: str, most: int) -> str:
    return cut(inert(printable(text[: 2 * most])).replace("\n", "\\n"), most)


def quoted(text: str, most: int = 300) -> str:
    """Somebody's words as data: on one line, cut to length, and between quotes that they cannot close."""
    words = one_line(" ".join(masked(text)[: 4 * most].split()), most).replace("</", "<\\/")
    return '"' + words.replace('"', "'") + '"'
