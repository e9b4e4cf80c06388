"""`init`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence

import click

from .. import hosts
from ..base import clock
from ..base.errors import Problem
from ..base.notices import cut, listing, quoted
from ..commands import approval
from ..commands.init import terms_file
from ..commands.init.discover import Check
from ..commands.init.timing import Bench, Trial, turn_limit
from ..commands.install import installation
from ..commands.workspace import Workspace
from ..terms.model import Settings
from . import options, printing, progress
from .install import host_names, install_for

_LAST_LINES = 4  # of a red's output


@click.command()
@options.yes
@host_names
@options.in_workspace
def init(space: Workspace, yes: bool, names: Sequence[str]) -> None:
    """Gate this repository with the checks that it already has.

    It finds and times them, writes them as a SOW, trusts it, and installs the hook. Terms that exist are left as they
    are, and no source file is changed.

    \b
    Example:
      ontoref-hook init --host claude --host git
    """
    for host in (hosts.named(name) for name in names if name != "git"):  # refuse now what would be refused at the end
        installation.check(space, host)
    if terms_file.has_terms(space):
        printing.say("This repository has terms already, and they are left as they are.")
        options.confirm("Install the hook?", yes)
        kept = []
    else:
        kept = _adopt(space, yes)
    failed = [name for name in dict.fromkeys(names) if not _install(space, name)]
    _look_again(space, kept)
    later = [trial.check.id for trial in kept if terms_file.moment(trial, space.terms.settings) == "Commit"]
    if later and ("git" not in names or "git" in failed):
        printing.say(f"Priced at Commit: {listing(later)}. Only `ontoref-hook install --host git`, or CI, pays those.")
    if later and len(later) == len(kept):
        printing.warn(
            f"no check fits a turn, so no turn is checked. Give Turn a quick part of one, in {terms_file.SOW}."
        )
    if not approval.is_given(space) or approval.new_commands(space, drafts=False):
        printing.say("Review and approve the commands in the terms that were here with `ontoref-hook trust`.")
    if failed:
        again = " ".join(f"--host {name}" for name in failed)
        raise Problem(
            f"the hook is not installed for {listing(failed)}; all the rest is done",
            f"Once that is mended, run `ontoref-hook install {again}`.",
        )


def _adopt(space: Workspace, yes: bool) -> list[Trial]:
    """Return the checks that have become contracts."""
    found, settings = terms_file.find(space)
    if found.checks:
        rows = [(check.id, check.run, check.source) for check in found.checks]
        printing.table(("check", "command", "found in"), rows)
    for skipped in found.skipped:
        printing.say(f"Skipped {skipped.what}: {skipped.why}")
    if found.checks:
        options.confirm("Run these to time them, and gate turns with them?", yes)
        cold, warm = clock.span(settings.budget), clock.span(turn_limit(settings))
        printing.say(
            f"\nEach gets {cold} cold, then {warm} warm to show that it fits a turn. Change no file meanwhile."
        )
    else:
        options.confirm("No check was found. Write an example?", yes)

    kept = _try_out(space, found.checks, settings)
    written = terms_file.write(space, kept, settings)
    approval.approve_written(space, written)
    terms_file.remember(space, kept)
    printing.say(f"\nWrote and trusted {' and '.join(written)}.")
    for folder in filter(os.path.isabs, found.path if kept else ()):
        printing.say(f"The tools are in {folder}, which the terms now name. Colleagues will need to add their own.")
    if kept:
        _sum_up(kept, settings)
    else:
        printing.say(
            "No usable check was found, so it holds only an example, and no turn is checked yet. "
            "Install what is missing and run `ontoref-hook init` again, or edit it and run `ontoref-hook trust`."
        )
    return kept


def _try_out(space: Workspace, checks: Sequence[Check], settings: Settings, *, cold: bool = True) -> list[Trial]:
    """Return those that can be used, and say why the others cannot."""
    kept = []
    with progress.shown() as lines, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(space, settings, lines, scratch)
        for check in checks:
            if (trial := bench.try_out(check, cold=cold)) is None:
                printing.say(f"Skipped {check.id}: there is no file to give it.")
            elif _is_usable(trial):
                kept.append(trial)
            if clock.interrupted():
                raise click.Abort
    return kept


def _is_usable(trial: Trial) -> bool:
    name, result = trial.check.id, trial.result
    if trial.rewrote:
        but = f", but for {listing(trial.lasting)}, of which no copy was kept" if trial.lasting else ""
        printing.say(
            f"Skipped {name}: {listing(trial.rewrote)} changed while it ran. That has been undone{but}; "
            f"the changed files are in {trial.aside}."
        )
    elif trial.littered:
        printing.say(
            f"{name} wrote {listing(trial.littered, 3)}, now moved to {trial.aside}. "
            "It will do so in each turn, so add that to .gitignore."
        )
    if result.outcome == "cannot-run":
        last = result.output.strip().rpartition("\n")[2]
        printing.say(f"Skipped {name}: its tool is not installed ({quoted(last, 200)}).")
    return not trial.rewrote and result.outcome != "cannot-run"


def _sum_up(kept: Sequence[Trial], settings: Settings) -> None:
    rows = [(t.check.id, t.result.outcome, clock.span(t.result.elapsed), terms_file.moment(t, settings)) for t in kept]
    printing.table(("check", "now", "takes", "paid at"), rows)
    for trial in (trial for trial in kept if trial.result.outcome == "red"):
        printing.say(f"{trial.check.id} is red already. {terms_file.meaning_of_red(trial, settings)}")
        for line in [line for line in trial.result.output.splitlines() if line.strip()][-_LAST_LINES:]:
            printing.say(f"  > {cut(line, 200)}")


def _install(space: Workspace, name: str) -> bool:
    """One host's failure is told, and keeps no other from being served."""
    try:
        install_for(space, name, "local")
    except Problem as problem:
        printing.error(problem)
    except OSError as error:
        printing.error(Problem(f"the settings of {name} cannot be written: {error}"))
    else:
        return True
    return False


def _look_again(space: Workspace, kept: Sequence[Trial]) -> None:
    settings = space.terms.settings
    for earlier, written in terms_file.overtaken(space, kept):
        printing.say(f"Running {earlier.check.id} again, since it covers {listing(written)}.")
        for trial in _try_out(space, [earlier.check], settings, cold=False):
            terms_file.remember(space, [trial])
            if trial.result.outcome == "red":
                printing.warn(
                    f"{trial.check.id} is red now that {listing(written)} is there. Have its tool ignore that."
                )
