"""Which findings are new. Each of them blocks an agent, so doubt always counts for the agent."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from msgspec.structs import replace

from . import model, tasks, unread
from .command import is_one_pass
from .model import Finding, Reading, hides_others
from .pairing import unpaired, without_edited_lines
from .paths import PathSet

_CODE_LETTERS = re.compile(r"[A-Z]{1,6}(?=\d)")
# Shapes that do not show whether the run was told to stop at its first failure, or what it looked for.
_MAY_STOP_UNSEEN = model.KNOWN_BY_ID | {model.MATCH, model.TAP, model.BREADCRUMB}


def new_findings(
    before: Sequence[Sequence[str]],
    complete: bool,
    now: Reading,
    *,
    own: Collection[str] = (),
    deleted: Collection[str] = (),
    added: Collection[str] = (),
) -> list[Finding]:
    """The findings of `now` that the baseline would have shown had they been there, and did not.

    `before` holds the baseline's keys, and `complete` its flag. `own`, `deleted` and `added` are the root-relative
    paths that the turn changed, deleted and added.
    """
    old = list(map(_from_key, before))
    shapes, tools = {found.shape for found in old}, set(map(_tool, old))
    present = [*now.findings, *now.mentions, *(found for found in now.warnings if _tool(found) in tools)]
    if any(len(key) == 3 for key in before):  # the release that stored them read less
        present = [found for found in present if _tool(found) in tools]
    # A search names files only when it is given several, and two runs need not have been given as many.
    if any(found.shape == model.MATCH and not found.path for found in (*old, *present)):
        old, present = _nameless(old), _nameless(present)
    gone, fresh = unpaired([found for found in old if not _stands(found, now)], present, now.sources, deleted, added)

    # What no reader knows counts only while all of the baseline stands: a fix may have let the check get further.
    ours = PathSet(own if old and not gone else ())
    pointed = [found for found in fresh if found.path in ours and not _is_calm(found)]
    if shapes <= {model.MENTION, model.CAUSE}:
        return pointed
    # A known tool's notes and totals point at lines too.
    named = {found.path for found in present if found.shape != model.MENTION}
    pointed = [found for found in pointed if found.path not in named and unread.complains(found.text.split("\n")[0])]

    old, gone, fresh = ([found for found in some if found.shape != model.MENTION] for some in (old, gone, fresh))
    if tasks.gave_up(now.output):
        # Where tasks have no prefix, a fix may have let the runner go on to the next.
        heard, new_paths = {found.task for found in old if found.task or not gone}, PathSet(added)
        fresh = [found for found in fresh if found.task in heard or found.path in new_paths]
    if not complete:
        return _at_the_same_stop(old, gone, fresh) + pointed
    fresh = without_edited_lines(gone, fresh, PathSet([*deleted, *added]))
    return _within_sight(old, gone, fresh, now.command) + pointed


def _from_key(key: Sequence[str]) -> Finding:
    shape, path, message, code, task = (*key, "", "")[:5]
    return Finding(shape, path, message, "", code=code, task=task)


def _stands(old: Finding, now: Reading) -> bool:
    """Whether this is the line that stood for a red with no findings, and it is printed still."""
    if old.shape != model.CAUSE or not old.message:
        return False
    return old.message in map(unread.identity, unread.lines_of(now.output))


def _is_calm(found: Finding) -> bool:
    return found.shape.endswith(model.WARNING) or (found.shape == model.MATCH and unread.is_calm(found.message))


def _nameless(findings: list[Finding]) -> list[Finding]:
    return [replace(found, path="", code="") if found.shape == model.MATCH else found for found in findings]


def _at_the_same_stop(old: list[Finding], gone: list[Finding], fresh: list[Finding]) -> list[Finding]:
    """A compiler or a test binary finishes the unit that it is in. While every old finding stands, it got no further.

    That does not hold after a syntax error, nor for a run that stops at a count of failures.
    """
    if gone or any(hides_others(found.shape, found.message) for found in old):
        return []
    tools = {_tool(found) for found in old if found.shape.startswith((model.COMPILED, model.LIBTEST))}
    return [found for found in fresh if _tool(found) in tools]


def _within_sight(old: list[Finding], gone: list[Finding], fresh: list[Finding], command: str) -> list[Finding]:
    """Leave out what a later command of a chain may have found all along.

    In `a && b`, b first runs when a's last finding is fixed. So once a shape has no old finding left, a finding
    needs a sign that the baseline's run looked for it.
    """
    shapes = Counter(map(_tool, old))
    standing = shapes - Counter(map(_tool, gone))
    if len(standing) == len(shapes) or not fresh:
        return fresh
    looked_for = set(shapes if is_one_pass(command) else standing)
    looked_for |= {(task, shape.removesuffix(model.WARNING)) for task, shape in looked_for}
    examined = {_rules_and_file(found) for found in old if found.shape not in _MAY_STOP_UNSEEN}
    loaded = {_folder(found) for found in old}
    return [
        found
        for found in fresh
        if _tool(found) in looked_for
        or _rules_and_file(found) in examined
        or (hides_others(found.shape, found.message) and _folder(found) in loaded)
    ]


def _tool(found: Finding) -> tuple[str, str]:
    return found.task, found.shape


def _rules_and_file(found: Finding) -> Hashable:
    """Linters that share a shape seldom share the letters of their codes."""
    letters = _CODE_LETTERS.match(found.message)
    return _tool(found), found.path, letters[0] if letters else ""


def _folder(found: Finding) -> Hashable:
    if found.shape in (model.GO_TEST, model.LIBTEST):
        return found.shape, found.message.partition(" ")[0]
    return _tool(found), "" if found.shape == model.MOCHA else posixpath.dirname(found.path)


def in_both(first: Reading, second: Reading) -> Reading:
    """What two runs on the same content agree on."""
    twice = {tuple(found.key) for found in (*second.findings, *second.warnings, *second.mentions)}
    findings, warnings, mentions = (
        [found for found in some if tuple(found.key) in twice]
        for some in (first.findings, first.warnings, first.mentions)
    )
    complete = first.complete and len(findings) == len(first.findings) == len(second.findings)
    return replace(first, findings=findings, warnings=warnings, mentions=mentions, complete=complete)
