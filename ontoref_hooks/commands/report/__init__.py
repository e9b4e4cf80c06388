"""`report`: what the gate has cost, and what it has caught.

`figures` sums up the ledger. `wording` turns the sums into sentences and tables, which are printed here
or laid out by `page`. `json_output` gives the same sums as JSON.
"""

from pathlib import Path

import click

from ...workspace import Workspace
from ..shared import options, printing
from . import figures, json_output, page, wording

_CHECKS_SHOWN = 20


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
    sums = figures.gather(space)
    if html is not None:
        Path(html).write_text(page.render(sums), encoding="utf-8")
        printing.say(f"Wrote {html}.", err=as_json)
    if as_json:
        printing.document(json_output.document(sums))
    elif html is None:
        _show(sums)


def _show(sums: figures.Figures) -> None:
    printing.say(wording.period(sums))
    printing.say(wording.waits(sums))
    printing.say(wording.NOTE_ON_QUESTIONS)
    _show_table(wording.checks(sums, _CHECKS_SHOWN))
    _show_table(wording.moves(sums))
    _show_table(wording.blocks(sums))
    _show_table(wording.tests(sums))
    _show_table(wording.pending(sums))
    if sums.spend.turns:
        printing.say()
        printing.say(wording.total_spend(sums.spend))
        printing.say(wording.limit_advice(sums.spend))
        _show_table(wording.expensive_turns(sums.spend))
        _show_table(wording.models(sums.spend))
        _show_table(wording.subagents(sums.spend))
    _show_table(wording.warnings(sums))


def _show_table(table: wording.ReportTable) -> None:
    if table.rows or table.note:
        printing.say()
    if table.rows:
        printing.say(f"{table.title}:")
        printing.table(table.headings, table.rows)
    if table.note:
        printing.say(table.note)
