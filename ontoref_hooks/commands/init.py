"""The `init` command: find the project's checks, time them, write them down, and install the hook."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence

import click
from click.core import ParameterSource
from msgspec.structs import replace

from .. import hosts
from ..base import clock
from ..base.errors import Problem
from ..base.notices import cut, listing
from ..init import entries, ignoring, terms_file, timing, update
from ..init.discover import Found, FoundCheck, Skipped, workspaces
from ..init.entries import ContractEntry, TimedCheck
from ..init.terms_file import CHECKS_FILE
from ..init.timing import CheckTimer, Trials
from ..terms.compiler import SETTINGS
from ..terms.model import Settings
from ..workspace import Workspace
from . import trust
from .install import git_hook, host_names, host_settings, install_for
from .shared import options, printing, progress

_LAST_LINES = 4  # that are shown of a failed check's output


@click.command()
@options.yes
@host_names
@click.option(
    "--update",
    "updating",
    is_flag=True,
    help="Add new checks and settings, and move checks between Turn and Commit by their times.",
)
@options.in_workspace
def init(space: Workspace, yes: bool, names: Sequence[str], updating: bool) -> None:
    """Gate this repository with the checks that it already has.

    It finds and times them, writes them to .ontoref/sows/checks.toml, trusts them, and installs the hook. It runs only
    the checks that it knows, and offers the rest. Without --update, checks that are set up already stay as they are.

    \b
    Example:
      ontoref-hook init --host claude --host git
    """
    has_terms = terms_file.has_terms(space)
    hosts_were_named = click.get_current_context().get_parameter_source("names") is not ParameterSource.DEFAULT
    if updating and has_terms and not hosts_were_named:
        names = ()
    for name in names:
        if name != "git":
            host_settings.raise_if_unreadable(space, hosts.named(name))  # refuse now what would be refused at the end
    at_commit_before = {contract.name for contract in space.terms.contracts if contract.pay_at == "Commit"}

    trials = None
    if not has_terms:
        trials = _write_first_terms(space, yes)
    elif updating:
        _update_terms(space, yes)
    else:
        printing.say("This repository has terms already, and they are left as they are. `init --update` adds to them.")
        options.confirm("Install the hook?", yes)

    at_commit = [contract for contract in space.terms.contracts if contract.pay_at == "Commit"]
    new_at_commit = [contract.id for contract in at_commit if contract.name not in at_commit_before]
    if new_at_commit and "git" not in names and _wants_git_hook(space, new_at_commit, yes):
        names = [*names, "git"]
    failed = [name for name in dict.fromkeys(names) if not _install(space, name)]
    if trials:
        installed_hosts = [name for name in names if name != "git" and name not in failed]
        _check_written_files(space, trials, installed_hosts)
    _say_what_is_left(space, bool(new_at_commit), failed)


def _say_what_is_left(space: Workspace, has_new_commit_checks: bool, failed_hosts: Sequence[str]) -> None:
    if has_new_commit_checks and all(contract.pay_at != "Turn" for contract in space.terms.contracts):
        printing.warn(f"no check is quick enough for a turn, so no turn is checked. Add a quick one to {CHECKS_FILE}.")
    if not trust.is_given(space) or trust.new_commands(space, drafts=False):
        printing.say("Review and approve the commands in the terms that were here with `ontoref-hook trust`.")
    if failed_hosts:
        flags = " ".join(f"--host {name}" for name in failed_hosts)
        raise Problem(
            f"the hook is not installed for {listing(failed_hosts)}; all the rest is done",
            f"Once that is fixed, run `ontoref-hook install {flags}`.",
        )


def _write_first_terms(space: Workspace, yes: bool) -> Trials:
    found, settings = terms_file.find_checks(space)
    found = _show_and_offer(found, may_ask=not yes)
    if found.checks:
        options.confirm("Run these to time them, and gate turns with them?", yes)
    else:
        options.confirm("There is no check to run. Write the terms all the same?", yes)
    trials = _time(space, found.checks, settings, timing.TOTAL_SECONDS)
    summary = timing.summarise(trials)
    contracts = entries.for_checks(summary.usable, settings)

    text = terms_file.contracts_text(contracts, [*found.offers, *summary.switched_off])
    written = terms_file.create(space, text, settings)
    edited_settings = terms_file.switch_summary_on(space)
    trust.approve_written(space, written)
    timing.record(space, trials)

    printing.say(f"\nWrote and trusted {' and '.join(written)}.")
    if edited_settings:
        printing.say(f"Set summary = true in {SETTINGS}, to {terms_file.SWITCHES['summary']}.")
    if not contracts:
        printing.say(
            "No usable check was found, so it holds only an example, and no turn is checked yet. Install what is "
            "missing and run `ontoref-hook init --update`, or edit it and run `ontoref-hook trust`."
        )
        return trials
    for folder in filter(os.path.isabs, found.path):
        printing.say(f"The tools are in {folder}, which the terms now name. Colleagues will need to add their own.")
    _show_contracts(contracts, summary.usable, settings)
    return trials


def _update_terms(space: Workspace, yes: bool) -> None:
    changes = update.changes(space)
    runs, ids = update.runs_and_ids(space)
    found, settings = terms_file.find_checks(space, runs, ids)
    signed = [path for path in (CHECKS_FILE, SETTINGS) if terms_file.is_signed(space, path)]
    for change in changes:
        printing.say(f"In {change.file}: {change.description}")
    found = _show_and_offer(found, may_ask=not yes and CHECKS_FILE not in signed)
    for path in signed:
        printing.say(f"{path} is signed, so it is left as it is. Make any change by hand, and sign it again.")
    changes = [change for change in changes if change.file not in signed]
    if CHECKS_FILE in signed:
        found = replace(found, checks=[], offers=[])

    if found.checks:
        options.confirm("Make these changes, and run the new checks to time them?", yes)
    elif changes or found.offers:
        options.confirm("Make these changes?", yes)
    else:
        printing.say("There is nothing to update.")
        return
    trials = _time(space, found.checks, settings, timing.TOTAL_SECONDS)
    summary = timing.summarise(trials)
    contracts = entries.for_checks(summary.usable, settings)

    had_settings = terms_file.exists(space, SETTINGS)
    text = terms_file.contracts_text(contracts, [*found.offers, *summary.switched_off])
    written = update.apply(space, changes, text, settings)
    # Only what `init` itself wrote is trusted: not the user's settings, and not the commands that were there before.
    our_files = [path for path in written if path == CHECKS_FILE or not had_settings]
    trust.approve_written(space, our_files, except_for=runs)
    timing.record(space, trials)
    if written:
        printing.say(f"\nUpdated {' and '.join(written)}.")
    else:
        printing.say("\nNothing was changed.")
    _show_contracts(contracts, summary.usable, settings)


def _show_and_offer(found: Found, may_ask: bool) -> Found:
    """Show what was found, and ask about each offer if there is a terminal. An offer that is taken becomes a check."""
    if found.checks:
        rows = [(check.id, _short_command(check), check.source) for check in found.checks]
        printing.table(("check", "command", "found in"), rows)
    for check in found.checks:
        if check.omitted_steps:
            printing.say(f"{check.id} runs without `{check.omitted_steps}`, which comes before it in {check.source}.")
    _show_skipped(found.skipped)

    taken, declined = [], []
    for offer in found.offers:
        printing.say(f"Not run unasked: `{cut(_short_command(offer), 200)}`, from {offer.source}: {offer.doubt}.")
        if may_ask and sys.stdin.isatty() and click.confirm("  Is it safe to run in every turn?"):
            taken.append(offer)
        else:
            declined.append(offer)
    if declined:
        printing.say(f"What is not run goes into {CHECKS_FILE} as a comment, for you to switch on.")
    return replace(found, checks=[*found.checks, *taken], offers=declined)


def _short_command(check: FoundCheck) -> str:
    first, *others = workspaces.commands_in(check.run)
    if others:
        return f"{first} (and in {len(others)} more)"
    return first


def _show_skipped(skipped: Sequence[Skipped]) -> None:
    """Give each reason once, since in a workspace one missing tool can hold for every package."""
    by_reason = defaultdict(list)
    for each in skipped:
        by_reason[each.why].append(each.what)
    for why, names in by_reason.items():
        printing.say(f"Skipped {listing(names, 3)}: {why}")


def _time(space: Workspace, checks: Sequence[FoundCheck], settings: Settings, seconds: float) -> Trials:
    """Run the checks for at most `seconds`, and name those that turn out to be of no use."""
    if checks:
        printing.say(f"\nTiming the checks, for {clock.span(seconds)} at most.")
    with progress.shown() as display:
        trials = CheckTimer(space, settings, display, printing.say, clock.Deadline(seconds)).time_checks(checks)
    if trials.copy_problem:
        printing.warn(f"the checks could not be timed, since {trials.copy_problem}")
    if trials.unignored_output:
        written = listing(trials.unignored_output, 3)
        printing.say(f"The checks write {written}, which git does not ignore. Add that to .gitignore.")
    _show_skipped(timing.summarise(trials).skipped)
    if clock.interrupted():
        raise click.Abort
    return trials


def _show_contracts(contracts: Sequence[ContractEntry], timed_checks: Sequence[TimedCheck], settings: Settings) -> None:
    if contracts:
        printing.table(("check", "runs at", ""), [(entry.id, entry.pay_at, entry.note) for entry in contracts])
    for timed in timed_checks:
        if not timed.failed:
            continue
        printing.say(f"{timed.check.id} fails already. {_what_a_failure_means(timed, settings)}")
        lines = [line for line in timed.output.splitlines() if line.strip()]
        for line in lines[-_LAST_LINES:]:
            printing.say(f"  > {cut(line, 200)}")
    not_started = [timed.check.id for timed in timed_checks if not timed.finished and not timed.seconds]
    if not_started:
        printing.say(f"There was no time to run {listing(not_started, 3)}, so init cannot tell whether they work.")


def _what_a_failure_means(timed: TimedCheck, settings: Settings) -> str:
    entry = entries.for_check(timed, settings)[0]
    if entry.pay_at == "Commit":
        return "The git hook may refuse commits in its scope until it passes."
    if entry.select:
        return "A turn is blocked only for a test that it breaks."
    if timed.findings:
        return f"A turn is blocked only for findings beyond the {timed.findings} that it has now."
    return "It stopped early, or its findings cannot be read, so it may block nothing until it has passed."


def _wants_git_hook(space: Workspace, ids: Sequence[str], yes: bool) -> bool:
    """Ask about git's hook. It can refuse commits, so --yes alone never installs it."""
    if git_hook.find(space).active_file():
        return False
    printing.say(f"These run only at a commit: {listing(ids)}. That takes `ontoref-hook install --host git`, or CI.")
    return not yes and sys.stdin.isatty() and click.confirm("Install that git hook now?", default=True)


def _install(space: Workspace, name: str) -> bool:
    """Install the hook for one host, and say whether that worked. A failure is printed, so that the others go on."""
    try:
        install_for(space, name, "local")
    except Problem as problem:
        printing.error(problem)
        return False
    except OSError as error:
        printing.error(Problem(f"the settings of {name} cannot be written: {error}"))
        return False
    return True


def _check_written_files(space: Workspace, trials: Trials, names: Sequence[str]) -> None:
    """Run the linters again that cover what `init` wrote. A formatter may judge even a file that git ignores."""
    settings_files = [host_settings.file_for(space, hosts.named(name), "local") for name in names]
    in_tree = [path for file in settings_files if (path := space.worktree.relative(file))]
    linters = timing.linters_to_repeat(space, trials, in_tree)
    if not linters:
        return
    printing.say(f"Running {listing([check.id for check in linters])} again, for the files that were just written.")
    again = _time(space, list(linters), space.terms.settings, timing.RECHECK_SECONDS)
    timing.record(space, again)
    for timed in timing.summarise(again).usable:
        if timed.failed:
            written = linters[timed.check]
            advice = ignoring.advice(space.worktree.root, timed.check, written)
            printing.warn(f"{timed.check.id} fails now that {listing(written)} is there. {advice}")
