"""Whether a red is the turn's doing. Pure: it is handed the baseline, the findings and who changed what."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..findings import Finding, Reading, new_findings, surroundings, unread
from ..findings.model import MATCH, MENTION, hides_others, is_test
from ..findings.paths import PathSet, names_folder
from ..state.records.contracts import Baseline

_SHORT = 20  # lines of output that are shown whole


class Changes(Struct, kw_only=True):
    """In what a contract reads, since its baseline was taken."""

    own: Collection[str] = ()
    foreign: Collection[str] = ()  # a path that both changed is in both
    by_products: Collection[str] = ()  # untracked files that changed while checks ran
    added: Collection[str] = ()
    deleted: Collection[str] = ()
    given: Sequence[str] = ()  # as {files}
    garbled: Collection[str] = ()  # the paths of findings that cannot be traced to a file


class Judgement(Struct, kw_only=True):
    code: Literal["regression", "inherited", "unproven", "foreign", "cannot-run"]
    findings: list[Finding] = []  # for a regression: the part of the output to show; if none, all of it
    obstacle: str = ""  # the line that shows why it cannot run
    nested: bool = False  # it is foreign because it lies in a worktree inside this one


def judge(baseline: Baseline | None, now: Reading, changes: Changes) -> Judgement:
    if baseline is None:
        return Judgement(code="unproven")
    if baseline.green:
        new = now.findings
    else:
        own, deleted, added = changes.own, changes.deleted, changes.added
        new = new_findings(baseline.findings, baseline.complete, now, own=own, deleted=deleted, added=added)
        if not new:
            return Judgement(code="inherited")

    if now.nested and (new or names_folder(unread.cause(unread.lines_of(now.output)), now.nested)):
        new = [finding for finding in new if not _is_nested(finding, now.nested)]
        if not new:
            return Judgement(code="foreign", nested=True)
    signs = [surroundings.sign_of(finding) for finding in new]
    if signs and all(signs):
        return Judgement(code="cannot-run", obstacle=signs[0])
    new = [finding for finding, sign in zip(new, signs, strict=True) if not sign]
    if len(changes.given) == 1:
        new = [replace(finding, path=finding.path or changes.given[0]) for finding in new]
    if baseline.speaks_for:
        if not (new := _within(new, baseline.speaks_for)):
            return Judgement(code="unproven")
    elif baseline.assumed and new:
        # A tool that follows a new file's imports reports on files of which the baseline knows nothing.
        ours = PathSet(baseline.assumed)
        if not (new := [f for f in new if f.path in ours or f.path in changes.garbled or _only_surfaces(f)]):
            return Judgement(code="unproven")

    # A by-product that a check complains of is no by-product: somebody saved it while the check ran.
    foreign = {*changes.foreign, *(changes.by_products if _within(new, changes.by_products) else ())}
    if foreign:
        theirs = PathSet(foreign)
        if not (new := [finding for finding in _within(new, changes.own) if finding.path not in theirs]):
            return Judgement(code="foreign")
    return Judgement(
        code="regression", findings=_gist(now) if baseline.green and len(new) == len(now.findings) else new
    )


def _is_nested(finding: Finding, worktrees: Sequence[str]) -> bool:
    """A file that will not load may say that its twin in the other worktree is why."""
    blames = finding.text if hides_others(finding.shape, finding.message) else ""
    return names_folder(f"{finding.path}\n{blames}", worktrees)


def _only_surfaces(finding: Finding) -> bool:
    """Whether its path may be just where a fault of another file showed."""
    return is_test(finding.shape) or finding.shape == MENTION


def _gist(now: Reading) -> list[Finding]:
    """What to show of an output that is all the turn's doing."""
    if now.output.count("\n") <= _SHORT:
        return []
    if any(finding.shape not in (MATCH, MENTION) for finding in now.findings):
        return now.findings
    # Lines that merely name a place may be a log's, beside the real complaint.
    shown = {line for finding in now.findings for line in finding.text.split("\n")}
    return now.findings + unread.complaints([line for line in unread.lines_of(now.output) if line not in shown])


def _within(findings: list[Finding], paths: Collection[str]) -> list[Finding]:
    inside = PathSet(paths)
    return [finding for finding in findings if finding.path in inside]
