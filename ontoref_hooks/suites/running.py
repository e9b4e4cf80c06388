"""The two runs that take one launch each: a proof's, and the user's command as it is written."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..base import clock
from . import history, saving, versions
from .events import Listener
from .launching import new_folder, run_side_by_side
from .model import Report, Request, Suite, file_of
from .runner import Runner

_MASK = "***"


def repeat(
    runner: Runner,
    suite: Suite,
    targets: Sequence[str],
    *,
    content: str,
    skip: Collection[str] = frozenset(),
    until: Collection[str] = (),
    longest: Mapping[str, float] = {},
) -> Report:
    """Run the targets once more for a proof, with nothing reused and no stop at a failure.

    The run stops once every id in `until` has a result, or when a test or file has run for longer than the seconds
    that `longest` gives for it.
    """
    targets = runnable(runner, suite, targets)
    if not targets:
        return Report()

    def should_stop(listeners: Sequence[Listener]) -> bool:
        (listener,) = listeners
        if until and all(test in listener.report.results for test in until):
            return True
        now = clock.ticks()
        return any(now - began > longest.get(test, clock.NEVER) for test, began in listener.running.items())

    request = Request(folder=new_folder(suite), targets=targets, skip=frozenset(skip), repeatable=True)
    (run,) = run_side_by_side(runner, suite, [request], should_stop)
    saving.save_results(suite, run, content)
    return run.report


def run_as_written(runner: Runner, suite: Suite, *, content: str, records_anew: bool = True) -> Report:
    """Run the user's command whole, doing all that it does for them, and record every test.

    Recording may slow tests severalfold. Without `records_anew`, those whose reach still holds are spared that.
    """
    version = versions.note_present(runner, suite, hurried=False)
    recorded: frozenset[str] = frozenset()
    if not records_anew:
        recorded = history.freshly_recorded(runner, suite)
    request = Request(folder=new_folder(suite), as_written=True, record_seconds=None, recorded=recorded)
    (run,) = run_side_by_side(runner, suite, [request])
    saving.save(runner, suite, run, content, version)
    return run.report


def runnable(runner: Runner, suite: Suite, targets: Iterable[str]) -> list[str]:
    """Return the targets whose files exist, in a form that the runner can find."""
    targets = [_without_mask(runner, target) for target in targets]
    existing = {file for file in set(map(file_of, targets)) if os.path.exists(f"{suite.root}/{file}")}
    return [target for target in dict.fromkeys(targets) if file_of(target) in existing]


def _without_mask(runner: Runner, target: str) -> str:
    """Widen an id until it has no masked secret, since the runner knows the test only with the secret in it."""
    if _MASK in target:
        target = runner.definition(target)
    if _MASK in target:
        target = file_of(target)
    return target
