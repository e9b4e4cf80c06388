"""`install`, `uninstall` and `doctor`."""

from __future__ import annotations

from collections.abc import Sequence

import click

from .. import hosts
from ..admin import doctor as examination
from ..admin import git_hook, installation
from ..admin.workspace import Workspace
from . import options, printing

host_names = click.option(
    "--host", "names", type=options.HOST, multiple=True, default=[hosts.DEFAULT], show_default=True, help="Repeatable."
)
_scope = click.option(
    "--scope",
    type=click.Choice(installation.SCOPES, case_sensitive=False),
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
    if space and not space.worktree.has_terms:
        printing.say("This repository has no terms yet. `ontoref-hook init` writes them.")


def install_for(space: Workspace | None, name: str, scope: str) -> None:
    if space and name == "git":
        printing.say(f"Wrote {git_hook.install(space, scope)}, which pays the contracts at Commit.")
        return
    host = hosts.named(name)
    file = host.settings_file(scope, space.worktree.root if space else "")
    changed = installation.install(host, scope, file)
    printing.say(f"{'Installed' if changed else 'Already installed'} for {host.title}, in {file}. {host.next_step}")
    if space and changed:
        space.store.put("heard", name, None)
        space.save()
    if space and scope == "local" and (path := space.worktree.relative(file)):
        if not host.local_settings_name:
            printing.warn(
                f"{host.title} has no local settings file, so {path} now holds an absolute path of this machine. "
                "Do not commit it; `--scope project` writes a form to share."
            )
        elif not space.git.ignored([path]):
            printing.say(f"{path} holds an absolute path of this machine, so keep it out of git.")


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
            file, removed = git_hook.file(space), git_hook.uninstall(space)
        else:
            file = hosts.named(name).settings_file(scope, space.worktree.root if space else "")
            removed = installation.uninstall(file)
        printing.say(f"Removed the hook from {file}." if removed else f"There is no hook of ours to remove in {file}.")


def _workspace(names: Sequence[str], scope: str) -> Workspace | None:
    if scope == "user" and "git" in names:
        raise click.UsageError("A git hook belongs to one repository, so --host git takes no --scope user.")
    return None if scope == "user" else Workspace()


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
