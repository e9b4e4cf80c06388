"""`report`."""

import click

from ...workspace import Workspace
from .. import options, printing
from . import figures, page, spend_wording, wording
from .tables import Table

_CONTRACTS_SHOWN = 20


@click.command()
@options.as_json
@click.option("--html", type=click.Path(dir_okay=False, readable=False), help="Write one HTML page, with charts.")
@options.in_workspace
def report(space: Workspace, as_json: bool, html: str | None) -> None:
    """Show what the gate has cost, and what it has caught.

    It covers this worktree, and says which checks should move to another moment, what the turns
    have spent, and what limit would suit them.

    \b
    Example:
      ontoref-hook report --html report.html
    """
    space.require_terms()
    made = figures.gather(space)
    if html is not None:
        text = page.render(made)
        with open(html, "w", encoding="utf-8") as file:
            file.write(text)
        printing.say(f"Wrote {html}.", err=as_json)
    if as_json:
        printing.document(wording.document(made))
    elif html is None:
        _show(made)


def _show(made: figures.Report) -> None:
    printing.say("\n".join([wording.period(made), wording.wait(made), wording.QUESTIONS]))
    contracts = wording.contracts(made, _CONTRACTS_SHOWN)
    _tables(contracts, wording.moves(made), wording.blocks(made), wording.debt(made))
    if made.spend.turns:
        printing.say(f"\n{spend_wording.overall(made.spend)}\n{spend_wording.advice(made.spend)}")
        _tables(*(table(made.spend) for table in (spend_wording.turns, spend_wording.models, spend_wording.subagents)))
    _tables(wording.warnings(made))


def _tables(*tables: Table) -> None:
    for table in tables:
        if table.rows:
            printing.say(f"\n{table.title}:")
            printing.table(table.headings, table.rows)
        if table.note:
            printing.say(table.note if table.rows else f"\n{table.note}")
