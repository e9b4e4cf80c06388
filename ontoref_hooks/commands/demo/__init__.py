"""`demo`."""

import shutil
import textwrap
from collections.abc import Mapping, Sequence

import click

from ...base import clock
from ...spend import wording
from .. import printing
from . import library, setting, shop, story
from .stage import Stage

_WIDEST = 110  # columns
_LABEL = 12
_BAR = 36


@click.command()
def demo() -> None:
    """Play a few scripted turns against the real hook.

    It uses two temporary repositories, takes about 20 seconds, needs no agent, and leaves nothing behind.

    \b
    Example:
      ontoref-hook demo
    """
    printing.say("The agent is a script; the hook is real.")
    with setting.set_up() as at:
        limit = wording.tokens(library.LIMIT)
        printing.say(f"\nA repository with {library.TESTS} slow tests, and a limit of {limit} tokens for a turn.")
        waits = _tell(at.library, story.IN_LIBRARY, 1)
        printing.say(
            f"\nA repository with {len(shop.CHECKS) + 1} checks, {len(shop.UNTRACKED)} old untracked files "
            f"and a {shop.BUDGET}s turn budget."
        )
        in_shop = _tell(at.shop, story.IN_SHOP, len(waits) + 1)
        printing.say("\nThe agent's wait, start-up included, beside a hook that runs everything:")
        suite, checks = at.whole_suite.result(), at.every_check.result()
    waits[f"All {library.TESTS} tests"] = suite.seconds
    _compare(waits | in_shop | {f"{len(shop.CHECKS)} checks, one after another": checks.seconds})
    printing.say(f"That omits the hanging check, and would block each turn for {checks.reds} old failures.")
    printing.say("\nTo gate a repository of your own, run `ontoref-hook init` in it.")


def _tell(stage: Stage, scenes: Sequence[story.Scene], first: int) -> dict[str, float]:
    """Return each scene's wait."""
    waits = {}
    for number, outcome in enumerate(story.tell(stage, scenes), first):
        runs = printing.count(outcome.runs, "run") if outcome.runs else "no check run"
        printing.say(f"\n{number}. {outcome.title} ({clock.span(outcome.seconds)}, {runs})")
        for reply in outcome.spoken:
            _quote(story.audience(reply), reply.reason if reply.decision == "deny" else story.text(reply))
        _quote("silent", "" if outcome.spoken else "The hook says nothing.")
        _quote("on record", outcome.aside)
        waits[outcome.title] = outcome.seconds
    return waits


def _quote(label: str, text: str) -> None:
    width = max(40, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST) - _LABEL - 5)
    for paragraph in text.splitlines():
        for line in textwrap.wrap(paragraph, width, break_long_words=False, break_on_hyphens=False):
            printing.say(f"   {label:<{_LABEL}} {line}")
            label = ""


def _compare(rows: Mapping[str, float]) -> None:
    width, longest = max(map(len, rows)), max(rows.values())
    for title, seconds in rows.items():
        printing.say(f"   {title:<{width}} {seconds:6.2f}s  {'#' * max(1, round(_BAR * seconds / longest))}")
