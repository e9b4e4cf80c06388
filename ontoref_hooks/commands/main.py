"""The group of all commands, and the one place where an error becomes a message and an exit status."""

import importlib
import sys

import click

from .. import __version__
from ..base import clock
from . import printing

# Each command's module is imported only when it is called for, since `dry-run` has to be quick.
_MODULES = {
    "init": "commands.init",
    "install": "cli.install",
    "uninstall": "cli.install",
    "doctor": "cli.install",
    "trust": "cli.gate",
    "status": "cli.status",
    "statusline": "cli.statusline",
    "why": "cli.why",
    "pause": "cli.status",
    "resume": "cli.status",
    "dry-run": "commands.dry_run",
    "pay": "commands.pay",
    "watch": "commands.watch",
    "report": "cli.report",
    "sow": "cli.sows",
    "directive": "cli.directives",
    "step": "cli.steps",
    "demo": "cli.demo",
    "handle": "cli.gate",
}
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"ontoref_hooks.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="ontoref-hook", message="%(prog)s %(version)s")
def commands() -> None:
    """Check each turn of a coding agent within a budget, and block only for what the turn broke.

    \b
    Example:
      ontoref-hook init

    \b
    Shell completion, for bash (or zsh_source, fish_source):
      eval "$(_ONTOREF_HOOK_COMPLETE=bash_source ontoref-hook)"
    """


def main() -> None:
    try:
        status = commands.main(prog_name="ontoref-hook", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, clock.OutOfTime):  # a command's deadlines pass only when it is interrupted
        status = INTERRUPTED
    except ImportError:
        raise
    except Exception as error:
        printing.error(printing.explained(error))
        status = 1
    sys.exit(INTERRUPTED if clock.interrupted() else status or 0)
