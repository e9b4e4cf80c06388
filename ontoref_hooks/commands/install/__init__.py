"""`install` and `uninstall`. The files are edited by `host_settings` for a host, and by `git_hook` for git."""

import shutil
from collections.abc import Sequence

import click

from ... import hosts, private_copy
from ...base.errors import Problem
from ...hosts import settings, wiring
from ...hosts.base import Host
from ...state import tables
from ...workspace import Workspace
from ..shared import options, printing
from . import git_hook, host_settings
from .git_hook import GitHook

host_names = click.option(
    "--host",
    "names",
    type=options.HOST,
    multiple=True,
    default=[hosts.DEFAULT],
    show_default=True,
    help="The agent's client, or git for its pre-commit hook. It can be given several times.",
)
_scope = click.option(
    "--scope",
    type=click.Choice(settings.SCOPES, case_sensitive=False),
    default="local",
    show_default=True,
    help="local: you, in this repository. project: everyone in it. user: you, in every repository with terms.",
)


@click.command()
@host_names
@_scope
def install(names: Sequence[str], scope: str) -> None:
    """Register the hook with a host. The rest of its settings file is kept.

    \b
    Example:
      ontoref-hook install --host claude --host git
    """
    space = _workspace(names, scope)
    for name in dict.fromkeys(names):
        install_for(space, name, scope)
    if space and scope != "user" and not space.worktree.has_terms:
        printing.say("This repository has no terms yet. `ontoref-hook init` writes them.")


def install_for(space: Workspace | None, name: str, scope: str) -> None:
    """Install for one host, or for git, and tell the user what was done."""
    if space and name == "git":
        _install_git(git_hook.find(space), scope)
    else:
        _install_host(space, hosts.named(name), scope)


def _install_git(hook: GitHook, scope: str) -> None:
    if not hook.install(scope):
        printing.say(f"Already installed for git: {hook.active_file()} runs the checks that are left to the commit.")
        return
    printing.say(f"Wrote {hook.file}, which runs the checks that are left to the commit.")
    if hook.is_shared:
        printing.say("Other repositories may share that folder; it acts only in those where this command was run.")
    if hook.may_be_committed(scope):
        _warn_unless_on_path(hook.file)


def _install_host(space: Workspace | None, host: Host, scope: str) -> None:
    done = host_settings.install(space, host, scope)
    if done.changed:
        printing.say(f"Installed for {host.title}, in {done.file}. {host.next_step}")
    else:
        printing.say(f"Already installed for {host.title}, in {done.file}. {host.next_step}")
    if done.excluded:
        printing.say("It holds a path of this machine, so it was added to .git/info/exclude.")
    elif done.by_name and scope == "local":
        printing.say(f"That file may be committed, so it calls {settings.PROGRAM} by name.")
    if done.by_name:
        _warn_unless_on_path(done.file)
    if space and done.changed:
        space.store.put(tables.HEARD, host.name, None)
        space.save()
    wired = _wiring(space, host)
    for obstacle in wired.obstacles():
        printing.warn(str(obstacle))
    if duplicate_problem := wired.duplicate_problem():
        printing.warn(str(duplicate_problem))


def _wiring(space: Workspace | None, host: Host) -> wiring.Wiring:
    if space is None:
        return wiring.read(host, None)
    return wiring.read(host, space.worktree)


def _warn_unless_on_path(file: str) -> None:
    if not shutil.which(settings.PROGRAM):
        printing.warn(f"{file} calls {settings.PROGRAM} by name, and it is not on PATH. Add its folder to PATH.")


@click.command()
@host_names
@_scope
def uninstall(names: Sequence[str], scope: str) -> None:
    """Take the hook out of a host's settings. The terms and the rest of the file are kept.

    A file that `install` created is deleted if it holds nothing else, and so are the repository's private copies.

    \b
    Example:
      ontoref-hook uninstall --host codex
    """
    space = _workspace(names, scope)
    for name in dict.fromkeys(names):
        if space and name == "git":
            _uninstall_git(git_hook.find(space))
        else:
            _uninstall_host(space, hosts.named(name), scope)
    if space and "git" not in names and (file := git_hook.find(space).active_file()):
        printing.say(f"{file} still runs checks at each commit; `ontoref-hook uninstall --host git` ends that.")
    if space:
        private_copy.remove_all(space.worktree)


def _uninstall_git(hook: GitHook) -> None:
    if hook.uninstall():
        if hook.is_shared:
            printing.say(f"{hook.file} no longer acts here.")
        else:
            printing.say(f"Removed {hook.file}.")
    elif file := hook.active_file():
        printing.say(f"{file} is not as `install` writes it, so it was left alone. Take ontoref-hook out by hand.")
    else:
        printing.say(f"There is no hook of ours to remove in {hook.file}.")


def _uninstall_host(space: Workspace | None, host: Host, scope: str) -> None:
    file = host_settings.file_for(space, host, scope)
    if host_settings.uninstall(space, host, scope):
        printing.say(f"Removed the hook from {file}.")
    else:
        printing.say(f"There is no hook of ours to remove in {file}.")
    wired = _wiring(space, host)
    for source in wired.ours:
        printing.say(f"It is still in {source.file}; `{wired.command_for('uninstall', source)}` removes that.")
    if wired.plugin:
        printing.say(f"The plugin {wired.plugin} is still enabled, and runs the hook.")


def _workspace(names: Sequence[str], scope: str) -> Workspace | None:
    """Return the repository around the current folder. Only the user scope may do without one."""
    if scope == "user" and "git" in names:
        raise click.UsageError("A git hook belongs to one repository, so --host git takes no --scope user.")
    try:
        return Workspace()
    except Problem:
        if scope != "user":
            raise
        return None
