"""Whether a red is the turn's doing. Pure: it is handed the baseline, the findings and who changed what."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct

from ..findings import Finding, Reading, new_findings
from ..findings.model import is_test
from ..findings.paths import PathSet
from ..state.records import Baseline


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
    code: Literal["regression", "inherited", "unproven", "foreign"]
    findings: list[Finding] = []  # for a regression: the part of the output to show; if none, all of it


def judge(baseline: Baseline | None, now: Reading, changes: Changes) -> Judgement:
    if baseline is None:
        return Judgement(code="unproven")
    if baseline.green:
        new = now.findings
    else:
        new = new_findings(baseline.findings, baseline.complete, now, deleted=changes.deleted, added=changes.added)
        if not new:
            return Judgement(code="inherited")

    if len(changes.given) == 1:
        new = [finding._replace(path=finding.path or changes.given[0]) for finding in new]
    if baseline.speaks_for:
        if not (new := _within(new, baseline.speaks_for)):
            return Judgement(code="unproven")
    elif baseline.assumed and new:
        # A tool that follows a new file's imports reports on files of which the baseline knows nothing.
        ours = PathSet(baseline.assumed)
        if not (new := [f for f in new if f.path in ours or f.path in changes.garbled or is_test(f.shape)]):
            return Judgement(code="unproven")

    # A by-product that a check complains of is no by-product: somebody saved it while the check ran.
    foreign = {*changes.foreign, *(changes.by_products if _within(new, changes.by_products) else ())}
    if foreign:
        theirs = PathSet(foreign)
        if not (new := [finding for finding in _within(new, changes.own) if finding.path not in theirs]):
            return Judgement(code="foreign")
    return Judgement(code="regression", findings=[] if baseline.green and len(new) == len(now.findings) else new)


def _within(findings: list[Finding], paths: Collection[str]) -> list[Finding]:
    inside = PathSet(paths)
    return [finding for finding in findings if finding.path in inside]
