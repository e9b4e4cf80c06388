"""What a run comes to: an outcome, its findings, and a verdict for each part that it covered."""

import os
import signal
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from .. import findings, selection
from ..base import clock
from ..state.records.contracts import Cover, Verdict
from . import obstacles, output
from .bills import WHOLE, Bill
from .runner import Run

# `deferred` was never started. `disturbed` ended, but its files kept changing under it.
Outcome = Literal["green", "red", "cannot-run", "timeout", "deferred", "disturbed", "flaky"]
MOST_FINDINGS = 10_000  # each is stored with the verdict, the baseline and the debt


class Result(Struct, kw_only=True):
    outcome: Outcome
    cover: Cover = Cover()
    elapsed: float = 0
    output: str = ""
    reading: findings.Reading | None = None  # of a red
    obstacle: str = ""  # the line that shows why it cannot run
    tests: selection.Outcome | None = None  # of a contract with `select`
    began: int = 0  # on the clock that stamps files
    ended: int = 0
    alone: bool = False

    def verdicts(self, parts: Sequence[str]) -> dict[str, Verdict]:
        """What a green or a red says of each of the files that it was given, or of WHOLE."""
        now = clock.now()
        if self.reading is None:
            return dict.fromkeys(parts, Verdict(green=True, at=now))
        complete = self.reading.complete
        if list(parts) == [WHOLE]:
            return {WHOLE: Verdict(green=False, findings=list(self.reading.keys), complete=complete, at=now)}
        by_name: dict[str, list[str]] = {}
        for part in parts:
            by_name.setdefault(os.path.basename(part), []).append(part)
        found: dict[str, list[Sequence[str]]] = {part: [] for part in parts}
        elsewhere: list[Sequence[str]] = []  # any of the files may be what brought these up
        for finding in self.reading.findings:
            namesakes = by_name.get(os.path.basename(finding.path), ())
            homes = [part for part in namesakes if findings.lies_in(finding.path, part)]
            (found[max(homes, key=len)] if homes else elsewhere).append(finding.key)
        clear = complete and bool(self.reading.findings) and not elsewhere
        if len(parts) * len(elsewhere) > 100_000:
            elsewhere, complete = [], False
        verdicts = {}
        for part, own in found.items():
            green, keys = clear and not own, own + elsewhere
            pooled = len(parts) > 1 and not green and not keys
            verdicts[part] = Verdict(green=green, findings=keys, complete=complete, pooled=pooled, at=now)
        return verdicts

    def failing(self) -> list[str]:
        """The covered parts that are not green."""
        if self.tests:
            return [failure.id for failure in self.tests.failures if failure.proof is not selection.Proof.FLAKY]
        verdicts = self.verdicts(sorted(self.cover.parts))
        return [part for part, verdict in verdicts.items() if not verdict.green]


def of(run: Run, bill: Bill, root: str, seconds: float) -> Result:
    """`seconds` is the time that is left, of which reading the output may take a part."""
    result = Result(
        outcome="green", cover=bill.cover, elapsed=run.elapsed, began=run.began, ended=run.ended, alone=run.alone
    )
    timeout = bill.contract.timeout
    if timeout and timeout != run.job.timeout and run.elapsed > timeout:  # it shares a run with a more patient one
        return replace(result, outcome="timeout", elapsed=timeout)
    if run.end != "exited":
        return replace(result, outcome="timeout" if run.end == "cut" else "deferred")
    if not any(run.statuses) and not run.error:
        return result
    text, whole = output.text_of(run.streams, seconds)
    if run.error:
        return replace(result, outcome="cannot-run", output=run.error)
    # Two outputs that were cut or broke off at different points would seem to differ in their findings.
    killed = any(status < 0 or status - 128 in range(1, signal.NSIG) for status in run.statuses)
    reading = findings.read(text, root, bill.contract.run, bill.contract.dir)
    if obstacle := obstacles.find(run.statuses, reading):
        return replace(result, outcome="cannot-run", output=text, obstacle=obstacle)
    if whole and not killed and obstacles.had_nothing_to_check(reading):
        return result
    if not whole or killed or len(reading.findings) > MOST_FINDINGS:
        reading = findings.Reading([], complete=False, output=text, nested=reading.nested)
    return replace(result, outcome="red", output=text, reading=reading)


def of_both(first: Result, second: Result) -> Result:
    """A red and its second run. Only the findings of both count; one that was cut off changes nothing."""
    both = replace(first, ended=second.ended or first.ended)
    if second.outcome == "green":
        return replace(both, outcome="flaky")
    if first.reading is None or second.reading is None:
        return both
    return replace(both, reading=findings.in_both(first.reading, second.reading))
