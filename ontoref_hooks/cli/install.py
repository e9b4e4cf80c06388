"""`install`, `uninstall` and `doctor`."""

import shutil
from collections.abc import Sequence

import click

from .. import hosts
from ..base.errors import Problem
from ..commands import options, printing
from ..commands.doctor import diagnosis as examination
from ..commands.install import git_hook, installation
from ..commands.install.git_hook import GitHook
from ..hosts import command, settings, wiring
from ..hosts.base import Host
from ..state import tables
from ..workspace import Workspace

host_names = click.option(
    "--host", "names", type=options.HOST, multiple=True, default=[hosts.DEFAULT], show_default=True, help="Repeatable."
)
_scope = click.option(
    "--scope",
    type=click.Choice(settings.SCOPES, case_sensitive=False),
    default="local",
    show_default=True,
    help="local: you, here. project: everyone, here. user: you, in every repository that has terms.",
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
    if space and name == "git":
        _install_git(git_hook.of(space), scope)
    else:
        _install_host(space, hosts.named(name), scope)


def _install_git(hook: GitHook, scope: str) -> None:
    if not hook.install(scope):
        printing.say(f"Already installed for git: {hook.payer()} runs the checks that are left to the commit.")
        return
    printing.say(f"Wrote {hook.file}, which runs the checks that are left to the commit.")
    if hook.is_shared:
        printing.say("Other repositories may share that folder; it acts only in those where this command was run.")
    if hook.may_be_committed(scope):
        _warn_unless_on_path(hook.file)


def _install_host(space: Workspace | None, host: Host, scope: str) -> None:
    done = installation.install(space, host, scope)
    verb = "Installed" if done.changed else "Already installed"
    printing.say(f"{verb} for {host.title}, in {done.file}. {host.next_step}")
    if done.excluded:
        printing.say("It holds a path of this machine, so it was added to .git/info/exclude.")
    elif done.by_name and scope == "local":
        printing.say(f"That file may be committed, so it calls {command.PROGRAM} by name.")
    if done.by_name:
        _warn_unless_on_path(done.file)
    if space and done.changed:
        space.store.put(tables.HEARD, host.name, None)
        space.save()
    wired = wiring.read(host, space.worktree if space else None)
    for problem in filter(None, [*wired.obstacles(), wired.doubled()]):
        printing.warn(str(problem))


def _warn_unless_on_path(file: str) -> None:
    if not shutil.which(command.PROGRAM):
        printing.warn(f"{file} calls {command.PROGRAM} by name, and it is not on PATH. Add its folder to PATH.")


@click.command()
@host_names
@_scope
def uninstall(names: Sequence[str], scope: str) -> None:
    """Take the hook out of a host's settings. The terms and the rest of the file are kept.

    \b
    Example:
      ontoref-hook uninstall --host codex
    """
    space = _workspace(names, scope)
    for name in dict.fromkeys(names):
        if space and name == "git":
            _uninstall_git(git_hook.of(space))
        else:
            _uninstall_host(space, hosts.named(name), scope)


def _uninstall_git(hook: GitHook) -> None:
    if hook.uninstall():
        printing.say(f"{hook.file} no longer acts here." if hook.is_shared else f"Removed {hook.file}.")
    elif payer := hook.payer():
        printing.say(f"{payer} is not as `install` writes it, so it was left alone. Take ontoref-hook out by hand.")
    else:
        printing.say(f"There is no hook of ours to remove in {hook.file}.")


def _uninstall_host(space: Workspace | None, host: Host, scope: str) -> None:
    file, removed = installation.file_for(space, host, scope), installation.uninstall(space, host, scope)
    printing.say(f"Removed the hook from {file}." if removed else f"There is no hook of ours to remove in {file}.")
    wired = wiring.read(host, space.worktree if space else None)
    for source in wired.ours:
        printing.say(f"It is still in {source.file}; `{wired.mend('uninstall', source)}` removes that.")
    if wired.plugin:
        printing.say(f"The plugin {wired.plugin} is still enabled, and runs the hook.")


def _workspace(names: Sequence[str], scope: str) -> Workspace | None:
    """The user scope needs no repository."""
    if scope == "user" and "git" in names:
        raise click.UsageError("A git hook belongs to one repository, so --host git takes no --scope user.")
    try:
        return Workspace()
    except Problem:
        if scope != "user":
            raise
        return None


@click.command()
@options.in_workspace
def doctor(space: Workspace) -> int:
    """Try the gate as it is installed. Exits 1 if it would not work: not installed, untrusted or invalid.

    \b
    Example:
      ontoref-hook doctor
    """
    broken = False
    for diagnosis in examination.examine(space):
        printing.say(diagnosis.text, label=f"{diagnosis.level:<9}")
        if diagnosis.remedy:
            printing.say(f"{'':<9}-> {diagnosis.remedy}")
        broken |= diagnosis.level == "error"
    return broken
