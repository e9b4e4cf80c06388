"""`init`."""

from __future__ import annotations

from collections.abc import Sequence

import click

from .. import clock, hosts
from ..admin import adoption, approval, installation, timing
from ..admin.discover import Check
from ..admin.workspace import Workspace
from ..notices import listing, quoted
from ..terms.model import Settings
from . import options, printing, progress
from .installation import host_names, install_for


@click.command()
@options.yes
@host_names
@options.in_workspace
def init(space: Workspace, yes: bool, names: Sequence[str]) -> None:
    """Find and time the project's own checks, write them as a SOW, trust it, and install the hook.

    Terms that exist are left as they are, and no source file is changed.

    \b
    Example:
      ontoref-hook init --host claude --host git
    """
    for host in (hosts.named(name) for name in names if name != "git"):  # refuse now what would be refused at the end
        installation.read(host.settings_file("local", space.worktree.root))
    if space.terms.sows or space.terms.settings.planner:
        printing.say("This repository has terms already, and they are left as they are.")
        options.confirm("Install the hook?", yes)
        later = []
    else:
        later = _adopt(space, yes)
    for name in dict.fromkeys(names):
        install_for(space, name, "local")
    if later and "git" not in names:
        printing.say(f"Priced at Commit: {listing(later)}. Only `ontoref-hook install --host git`, or CI, pays those.")
    if not approval.is_given(space) or approval.new_commands(space, drafts=False):
        printing.say("Review and approve the commands in the terms that were here with `ontoref-hook trust`.")


def _adopt(space: Workspace, yes: bool) -> list[str]:
    """Return the checks that are priced at Commit."""
    found, settings = adoption.find(space)
    if found.checks:
        printing.table(
            ("check", "command", "found in"), [(check.id, check.run, check.source) for check in found.checks]
        )
    for skipped in found.skipped:
        printing.say(f"Skipped {skipped.what}: {skipped.why}")
    asked = (
        "Run these to time them, and gate turns with them?" if found.checks else "No check was found. Write an example?"
    )
    options.confirm(asked, yes)

    kept = [trial for trial in _try_out(space, found.checks, settings) if _is_usable(trial)]
    written = adoption.write(space, kept, settings)
    adoption.remember(space, kept)
    approval.approve_written(space, written)
    printing.say(f"\nWrote and trusted {' and '.join(written)}.")
    if not kept:
        printing.say("No usable check was found, so it holds only an example. Edit it, then run `ontoref-hook trust`.")
        return []
    moments = {trial.check.id: adoption.moment(trial, settings) for trial in kept}
    rows = [(t.check.id, t.result.outcome, clock.span(t.result.elapsed), moments[t.check.id]) for t in kept]
    printing.table(("check", "now", "takes", "paid at"), rows)
    for trial in (trial for trial in kept if trial.result.outcome == "red"):
        printing.say(f"{trial.check.id} is red already. {adoption.meaning_of_red(trial, settings)}")
    return [id for id, moment in moments.items() if moment == "Commit"]


def _try_out(space: Workspace, checks: Sequence[Check], settings: Settings) -> list[timing.Trial]:
    if checks:
        printing.say(f"\nTiming them, one at a time, for {clock.span(settings.budget)} at most. A slow one runs twice.")
    trials = []
    with progress.shown() as lines:
        bench = timing.Bench(space, settings, lines)
        for check in checks:
            if trial := bench.try_out(check):
                trials.append(trial)
            else:
                printing.say(f"Skipped {check.id}: there is no file to give it.")
            if clock.interrupted():
                raise click.Abort
    return trials


def _is_usable(trial: timing.Trial) -> bool:
    name, result = trial.check.id, trial.result
    if trial.rewrote:
        printing.say(
            f"Skipped {name}: it rewrote {listing(trial.rewrote)}. That has been undone; "
            f"what it wrote is in {trial.rewritten_copies}."
        )
    elif result.outcome == "cannot-run":
        last = result.output.strip().rpartition("\n")[2]
        printing.say(f"Skipped {name}: its tool is not installed ({quoted(last, 200)}).")
    return not trial.rewrote and result.outcome != "cannot-run"
