"""`demo`."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Sequence

import click

from ..base import clock
from ..commands.demo import shop, stage, story
from . import printing

_WIDEST = 110  # columns
_LABEL = 12
_BAR = 36


@click.command()
def demo() -> None:
    """Play a few scripted turns against the real hook.

    It uses a temporary repository with 133 checks, takes about 15 seconds, needs no agent, and leaves nothing behind.

    \b
    Example:
      ontoref-hook demo
    """
    printing.say(
        f"A repository with {len(shop.CHECKS) + 1} checks, {len(shop.UNTRACKED)} old untracked files "
        f"and a {shop.BUDGET}s turn budget.\nThe agent is a script; the hook is real."
    )
    outcomes = []
    with stage.set_up() as (shop_stage, everything):
        for number, outcome in enumerate(story.tell(shop_stage), 1):
            _show(number, outcome)
            outcomes.append(outcome)
        printing.say("\nThe agent's wait, start-up included, beside a hook that runs every check:")
        _compare(outcomes, everything.result())
    printing.say("\nTo gate a repository of your own, run `ontoref-hook init` in it.")


def _show(number: int, outcome: story.Outcome) -> None:
    runs = printing.count(outcome.runs, "run") if outcome.runs else "no check run"
    printing.say(f"\n{number}. {outcome.title} ({clock.span(outcome.seconds)}, {runs})")
    _quote(outcome.reply.audience if outcome.reply.text else "silent", outcome.reply.text or "{}")
    _quote("on record", outcome.aside)


def _quote(label: str, text: str) -> None:
    width = max(40, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST) - _LABEL - 5)
    for paragraph in text.splitlines():
        for line in textwrap.wrap(paragraph, width, break_long_words=False, break_on_hyphens=False):
            printing.say(f"   {label:<{_LABEL}} {line}")
            label = ""


def _compare(outcomes: Sequence[story.Outcome], everything: stage.Ungated) -> None:
    rows = {outcome.title: outcome.seconds for outcome in outcomes}
    rows[f"{everything.checks} checks, one after another"] = everything.seconds
    width, longest = max(map(len, rows)), max(rows.values())
    for title, seconds in rows.items():
        printing.say(f"   {title:<{width}} {seconds:6.2f}s  {'#' * max(1, round(_BAR * seconds / longest))}")
    printing.say(f"That omits the hanging check, and would block each turn for {everything.reds} old failures.")
