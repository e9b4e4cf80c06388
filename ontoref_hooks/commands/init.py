"""`init`."""

import os
import sys
from collections.abc import Sequence

import click
from click.core import ParameterSource
from msgspec.structs import replace

from .. import hosts
from ..base import clock
from ..base.errors import Problem
from ..base.notices import cut, listing, quoted
from ..cli.install import host_names, install_for
from ..init import entries, terms_file, timing, update
from ..init.discover import Check, Found
from ..init.terms_file import SOW
from ..init.timing import Bench, Trial, Trials
from ..terms.compiler import SETTINGS
from ..terms.model import Settings
from ..workspace import Workspace
from . import approval, options, printing, progress
from .install import git_hook, installation

_LAST_LINES = 4  # of a red's output
_HARMS = {
    "undone": "{} changed while the checks ran. That has been undone; what was there instead, if anything, is in {}.",
    "left": "{} changed while the checks ran, and was left so. The earlier text is in {}.",
    "lost": "{} changed while the checks ran, and no copy had been kept.",
}


@click.command()
@options.yes
@host_names
@click.option("--update", "updating", is_flag=True, help="Add new checks and keys to the terms, and price them again.")
@options.in_workspace
def init(space: Workspace, yes: bool, names: Sequence[str], updating: bool) -> None:
    """Gate this repository with the checks that it already has.

    It finds and times them, writes them as a SOW, trusts it, and installs the hook. It runs only the checks that it
    knows, and offers the rest. Without --update, terms that exist are left as they are.

    \b
    Example:
      ontoref-hook init --host claude --host git
    """
    is_update = updating and terms_file.has_terms(space)
    if is_update and click.get_current_context().get_parameter_source("names") is ParameterSource.DEFAULT:
        names = ()
    for host in (hosts.named(name) for name in names if name != "git"):  # refuse now what would be refused at the end
        installation.check(space, host)
    before, trials = {contract.name for contract in space.terms.contracts if contract.pay_at == "Commit"}, None
    if is_update:
        _update(space, yes)
    elif terms_file.has_terms(space):
        printing.say("This repository has terms already, and they are left as they are. `init --update` adds to them.")
        options.confirm("Install the hook?", yes)
    else:
        trials = _adopt(space, yes)
    later = [each.id for each in space.terms.contracts if each.pay_at == "Commit" and each.name not in before]
    if later and "git" not in names and _wants_git_hook(space, later, yes):
        names = [*names, "git"]
    failed = [name for name in dict.fromkeys(names) if not _install(space, name)]
    if trials:
        _look_again(space, trials, [name for name in names if name not in ("git", *failed)])
    if later and all(contract.pay_at != "Turn" for contract in space.terms.contracts):
        printing.warn(f"no check fits a turn, so no turn is checked. Give Turn a quick part of one, in {SOW}.")
    if not approval.is_given(space) or approval.new_commands(space, drafts=False):
        printing.say("Review and approve the commands in the terms that were here with `ontoref-hook trust`.")
    if failed:
        again = " ".join(f"--host {name}" for name in failed)
        raise Problem(
            f"the hook is not installed for {listing(failed)}; all the rest is done",
            f"Once that is mended, run `ontoref-hook install {again}`.",
        )


def _adopt(space: Workspace, yes: bool) -> Trials:
    found, settings = terms_file.find(space)
    found = _present(found, yes)
    question = "Run these to time them, and gate turns with them?"
    options.confirm(question if found.checks else "There is no check to run. Write the terms all the same?", yes)
    trials = _try_out(space, found.checks, settings, clock.Deadline(timing.ALLOWANCE))
    written = terms_file.write(space, trials.usable, [*found.offers, *trials.turned_down], settings)
    approval.approve_written(space, written)
    terms_file.remember(space, trials)
    printing.say(f"\nWrote and trusted {' and '.join(written)}.")
    for folder in filter(os.path.isabs, found.path if trials.usable else ()):
        printing.say(f"The tools are in {folder}, which the terms now name. Colleagues will need to add their own.")
    _sum_up(trials.usable, settings)
    if not trials.usable:
        printing.say(
            "No usable check was found, so it holds only an example, and no turn is checked yet. Install what is "
            "missing and run `ontoref-hook init --update`, or edit it and run `ontoref-hook trust`."
        )
    return trials


def _update(space: Workspace, yes: bool) -> None:
    changes, (runs, ids) = update.changes(space), update.present(space)
    found, settings = terms_file.find(space, runs, ids)
    for change in changes:
        printing.say(f"In {change.file}: {change.what}")
    found = _present(found, yes or update.is_signed(space, SOW))
    for path in (path for path in (SOW, SETTINGS) if update.is_signed(space, path)):
        printing.say(f"{path} is signed, so it is left as it is. Make any change by hand, and sign it again.")
        changes = [change for change in changes if change.file != path]
        found = replace(found, checks=[], offers=[]) if path == SOW else found
    if not (changes or found.checks or found.offers):
        printing.say("There is nothing to update.")
        return
    options.confirm("Make these changes" + (", and run the new checks to time them?" if found.checks else "?"), yes)
    trials = _try_out(space, found.checks, settings, clock.Deadline(timing.ALLOWANCE))
    had_settings = os.path.lexists(space.worktree.path(SETTINGS))
    more = terms_file.text(trials.usable, [*found.offers, *trials.turned_down], settings)
    written = update.apply(space, changes, more, settings)
    approval.approve_written(space, [path for path in written if path == SOW or not had_settings], but=runs)
    terms_file.remember(space, trials)
    printing.say(f"\nUpdated {' and '.join(written)}." if written else "\nNothing was changed.")
    _sum_up(trials.usable, settings)


def _present(found: Found, yes: bool) -> Found:
    """Show what was found. An offer that is taken becomes a check."""
    if found.checks:
        printing.table(("check", "command", "found in"), [(each.id, each.run, each.source) for each in found.checks])
    for check in (check for check in found.checks if check.without):
        printing.say(f"{check.id} runs without `{check.without}`, which comes before it in {check.source}.")
    for skipped in found.skipped:
        printing.say(f"Skipped {skipped.what}: {skipped.why}")
    taken = []
    for offer in found.offers:
        printing.say(f"Not run unasked: `{cut(offer.run, 200)}`, from {offer.source}: {offer.doubt}.")
        if not yes and sys.stdin.isatty() and click.confirm("  Is it safe to run in every turn?"):
            taken.append(offer)
    if offers := [offer for offer in found.offers if offer not in taken]:
        printing.say(f"What is not run goes into {SOW} as a comment, for you to switch on.")
    return replace(found, checks=[*found.checks, *taken], offers=offers)


def _try_out(space: Workspace, checks: Sequence[Check], settings: Settings, deadline: clock.Deadline) -> Trials:
    if checks:
        printing.say(f"\nTiming, for {clock.span(deadline.left())} at most. Change no file meanwhile.")
    with progress.shown() as lines:
        trials = Bench(space, settings, lines, deadline).try_out(checks)
    for outcome, sentence in _HARMS.items():
        if paths := [harm.path for harm in trials.harms if harm.outcome == outcome]:
            printing.say(sentence.format(listing(paths, 20), trials.aside))
    if trials.litter:
        was_cut = any(trial.was_cut for trial in trials.tried)
        advice = "One was cut off, and may have had no time to tidy up." if was_cut else "Add that to .gitignore."
        printing.say(f"The checks wrote {listing(trials.litter, 3)}, now moved to {trials.aside}. {advice}")
    for trial in trials.tried:
        if trial.rewrote:
            printing.say(f"Skipped {trial.check.id}: it changes {listing(trial.rewrote)}.")
        elif trial.result.outcome == "cannot-run":
            last = trial.result.output.strip().rpartition("\n")[2]
            printing.say(f"Skipped {trial.check.id}: its tool is not installed, or cannot run ({quoted(last, 200)}).")
    if clock.interrupted():
        raise click.Abort
    return trials


def _sum_up(kept: Sequence[Trial], settings: Settings) -> None:
    written = [(trial, entries.priced(trial.check, trial.price, settings)) for trial in kept]
    rows = [(each.id, each.pay_at, each.note) for _, contracts in written for each in contracts]
    if rows:
        printing.table(("check", "runs at", ""), rows)
    for trial, (first, *_) in ((trial, contracts) for trial, contracts in written if trial.result.outcome == "red"):
        printing.say(f"{trial.check.id} is red already. {_meaning_of_red(trial, first)}")
        for line in [line for line in trial.result.output.splitlines() if line.strip()][-_LAST_LINES:]:
            printing.say(f"  > {cut(line, 200)}")


def _meaning_of_red(trial: Trial, entry: entries.Entry) -> str:
    reading = trial.result.reading
    if entry.pay_at == "Commit":
        return "Where Commit is paid, it may refuse commits in its scope until it is green."
    if entry.select:
        return "A turn is blocked only for a test that it breaks."
    if reading and reading.findings and reading.complete:
        return f"A turn is blocked only for findings beyond the {len(reading.findings)} that it has now."
    return "It stopped early, or its findings cannot be read, so it may block nothing until it has been green."


def _wants_git_hook(space: Workspace, later: Sequence[str], yes: bool) -> bool:
    """A hook that can refuse commits is never installed on the strength of --yes."""
    if git_hook.of(space).payer():
        return False
    printing.say(f"Priced at Commit: {listing(later)}. Only `ontoref-hook install --host git`, or CI, runs those.")
    return not yes and sys.stdin.isatty() and click.confirm("Install that git hook now?", default=True)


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


def _look_again(space: Workspace, trials: Trials, names: Sequence[str]) -> None:
    """A formatter comes to a host's settings file even where git is told to pass over it."""
    files = (space.worktree.relative(installation.file_for(space, hosts.named(name), "local")) for name in names)
    if not (overtaken := terms_file.overtaken(space, trials, [file for file in files if file])):
        return
    printing.say(f"Running {listing([check.id for check in overtaken])} again, for the files that were just written.")
    again = _try_out(space, list(overtaken), space.terms.settings, clock.Deadline(timing.SECOND_LOOK))
    terms_file.remember(space, again)
    for trial in (trial for trial in again.usable if trial.result.outcome == "red"):
        written = listing(overtaken[trial.check])
        printing.warn(f"{trial.check.id} is red now that {written} is there. Have its tool ignore that.")
