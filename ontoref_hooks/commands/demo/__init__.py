"""`demo`: a scripted agent plays a few turns against the real hook.

`repositories` has the files of its two projects, `agent` is the scripted agent, and `scenes` has its script.
"""

import shutil
import textwrap
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import click

from ...base import clock
from ...spend import totals
from ..shared import printing
from . import repositories, scenes
from .agent import ScriptedAgent, scripted_agents

# Widths, in columns.
_WIDEST = 110
_NARROWEST_TEXT = 40
_LABEL = 12
_MARGINS = 5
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
    with (
        scripted_agents("library", "untouched", "shop") as (in_library, untouched, in_shop),
        ThreadPoolExecutor(2) as pool,
    ):
        _set_up(in_library, untouched, in_shop)
        # The tests and checks mostly sleep, so their full runs are timed while the scenes are played.
        ended = threading.Event()
        try:
            timing_suite = pool.submit(untouched.run_everything, [f"exec {repositories.SUITE}"], ended)
            timing_checks = pool.submit(in_shop.run_everything, list(repositories.CHECKS.values()), ended)

            limit = totals.tokens(repositories.TOKEN_LIMIT)
            printing.say(
                f"\nA repository with {repositories.TEST_COUNT} slow tests, and a limit of {limit} tokens for a turn."
            )
            library_waits = _play(in_library, scenes.IN_LIBRARY, first_number=1)
            check_count, untracked_count = len(repositories.CHECKS) + 1, len(repositories.UNTRACKED)
            printing.say(f"\nA repository with {check_count} checks and {untracked_count} old untracked files.")
            shop_waits = _play(in_shop, scenes.IN_SHOP, first_number=len(scenes.IN_LIBRARY) + 1)

            printing.say("\nThe agent's wait, start-up included, beside a hook that runs everything:")
            suite = timing_suite.result()
            checks = timing_checks.result()
        finally:
            ended.set()
    library_waits[f"All {repositories.TEST_COUNT} tests"] = suite.seconds
    shop_waits[f"{len(repositories.CHECKS)} checks, one after another"] = checks.seconds
    _compare(library_waits | shop_waits)
    printing.say(f"That omits the hanging check, and would block each turn for {checks.failures} old failures.")
    printing.say("\nTo gate a repository of your own, run `ontoref-hook init` in it.")


def _set_up(in_library: ScriptedAgent, untouched: ScriptedAgent, in_shop: ScriptedAgent) -> None:
    in_library.write(repositories.library_files())
    in_library.commit_and_trust()
    untouched.write(repositories.library_files())
    in_shop.write(repositories.shop_files())
    in_shop.sign(repositories.ISSUER, repositories.ORDERS)
    in_shop.commit_and_trust()
    in_shop.write(repositories.UNTRACKED)


def _play(agent: ScriptedAgent, to_play: Sequence[scenes.Scene], first_number: int) -> dict[str, float]:
    """Play the scenes and print what the hook said. Return each scene's wait by its title."""
    waits = {}
    for number, outcome in enumerate(scenes.play_all(agent, to_play), first_number):
        runs = printing.count(outcome.runs, "run") if outcome.runs else "no check run"
        printing.say(f"\n{number}. {outcome.title} ({clock.span(outcome.seconds)}, {runs})")
        for reply in outcome.replies:
            if reply.decision == "deny":
                _quote(scenes.audience(reply), reply.reason)
            else:
                _quote(scenes.audience(reply), scenes.text(reply))
        if not outcome.replies:
            _quote("silent", "The hook says nothing.")
        _quote("on record", outcome.on_record)
        waits[outcome.title] = outcome.seconds
    return waits


def _quote(label: str, text: str) -> None:
    """Print text in a wrapped column, with the label beside its first line."""
    columns = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    width = max(_NARROWEST_TEXT, columns - _LABEL - _MARGINS)
    for paragraph in text.splitlines():
        for line in textwrap.wrap(paragraph, width, break_long_words=False, break_on_hyphens=False):
            printing.say(f"   {label:<{_LABEL}} {line}")
            label = ""


def _compare(rows: Mapping[str, float]) -> None:
    """Print a bar chart of seconds by title."""
    width = max(len(title) for title in rows)
    longest = max(rows.values())
    for title, seconds in rows.items():
        bar = "#" * max(1, round(_BAR * seconds / longest))
        printing.say(f"   {title:<{width}} {seconds:6.2f}s  {bar}")
