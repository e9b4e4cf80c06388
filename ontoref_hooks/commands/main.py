"""The group of all commands, and the one place where an error becomes a message and an exit status."""

import gc
import importlib
import sys

import click

from .. import __version__
from ..base import clock
from .shared import printing

# Each command's module and function. A module is imported only when it is needed, since `dry-run` has to be quick.
_COMMANDS = {
    "init": ("init", "init"),
    "install": ("install", "install"),
    "uninstall": ("install", "uninstall"),
    "doctor": ("doctor", "doctor"),
    "trust": ("trust", "trust_command"),
    "check": ("check", "check"),
    "status": ("status", "status"),
    "statusline": ("statusline", "statusline"),
    "why": ("why", "why"),
    "pause": ("pause", "pause"),
    "resume": ("pause", "resume"),
    "dry-run": ("dry_run", "dry_run"),
    "pay": ("pay", "pay"),
    "watch": ("watch", "watch"),
    "report": ("report", "report"),
    "sow": ("sow", "sow"),
    "directive": ("directive", "directive"),
    "step": ("step", "step"),
    "demo": ("demo", "demo"),
    "handle": ("handle", "handle"),
}
INTERRUPTED = 130


class _LazyGroup(click.Group):
    """A group that imports a command's module when the command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module_name, function_name = _COMMANDS[cmd_name]
        gc.disable()  # imports leave no garbage, and the collector would make them a tenth slower
        try:
            module = importlib.import_module(f"{__package__}.{module_name}")
        finally:
            gc.freeze()
            gc.enable()
        command: click.Command = getattr(module, function_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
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
    except ImportError:  # `entry` gives a broken installation its own exit status
        raise
    except Exception as error:
        printing.error(printing.as_problem(error))
        status = 1
    if clock.interrupted():
        status = INTERRUPTED
    sys.exit(status or 0)
