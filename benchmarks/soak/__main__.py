"""python -m benchmarks.soak [--turns N] [--agents N] [--seed N] [--ahead SHARE] [--budget SECONDS]"""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import click

from .. import processes
from .agent import Agent
from .checkout import Checkout


@click.command()
@click.option("--turns", type=click.IntRange(1), default=1000, show_default=True, help="In all.")
@click.option("--agents", type=click.IntRange(1), default=8, show_default=True, help="At once, in one checkout.")
@click.option("--seed", default=0, show_default=True, help="Fixes the agents' dice, though not their timing.")
@click.option(
    "--ahead", type=click.FloatRange(0, 1), default=0.25, show_default=True, help="The share with ahead = true."
)
@click.option("--budget", type=click.FloatRange(1), default=5.0, show_default=True, help="Of a turn, in seconds.")
def main(turns: int, agents: int, seed: int, ahead: float, budget: float) -> None:
    """Play turns through the real hook, killing it and the resident at random. Exits 1 if a promise is broken."""
    shares = {False: turns - round(ahead * turns), True: round(ahead * turns)}
    held = [soak(share, agents, seed, budget, ahead=setting) for setting, share in shares.items() if share]
    sys.exit(0 if all(held) else 1)


def soak(turns: int, agents: int, seed: int, budget: float, *, ahead: bool) -> bool:
    """Print the figures of one checkout, and return whether each promise held."""
    began = time.monotonic()
    with processes.scratch() as scratch:
        checkout = Checkout(scratch, agents, budget, ahead=ahead)
        players = [Agent(checkout, number, seed) for number in range(agents)]
        try:
            with ThreadPoolExecutor(agents) as pool:
                list(pool.map(lambda agent: agent.play(len(range(agent.number, turns, agents))), players))
            for player in players:  # which is also the next event after any SIGKILL
                player.send("SessionEnd", may_kill=False)
        finally:
            left = checkout.end_leftovers()
        harm = [f"left running: {command}" for command in left] + _harm_done(checkout)
        charged = max((turn["s"] for turn in checkout.ledger("turn")), default=0)
        teardowns = len(list(checkout.torn_down.iterdir()))
        in_background = sum(run["role"] == "watch" for run in checkout.ledger("run"))

    counts = sum((agent.counts for agent in players), Counter())
    violations = [violation for agent in players for violation in agent.violations]
    violations += harm
    if counts["own breaks blocked"] < 0.9 * counts["own breaks"]:
        violations.append("fewer than nine in ten of the breaks in an agent's own checks were blocked")
    waited = max(agent.longest_wait for agent in players)
    figures = {
        "turns": f"{counts['turns']} of {agents} agents, seed {seed}, in {time.monotonic() - began:.0f} s",
        "ahead": str(ahead).lower(),
        "runs in the background": in_background,
        "hooks killed": counts["hooks killed"],
        "residents and children killed": counts["residents killed"],
        "  events lost with one, and told": counts["events lost with a child"],
        "checks made to hang": counts["hangs"],
        "tests broken": counts["tests broken"],
        "tests set up and torn down": teardowns,
        "blocks": counts["blocks"],
        "breaks whose PreToolUse finished": counts["breaks"],
        "  named in the ledger only": counts["named in the ledger only"],
        "own breaks with no hook killed": f"{counts['own breaks blocked']} of {counts['own breaks']} blocked",
        f"worst overrun of the {budget:g} s budget": f"{max(0, charged - budget) * 1000:.0f} ms by the ledger",
        "  with every call's start-up": f"{max(0, waited - budget) * 1000:.0f} ms by the agents' own clocks",
        "violations": len(violations),
    }
    for violation in violations:
        click.echo(f"{violation}\n", err=True)
    for name, figure in figures.items():
        click.echo(f"{name:<34}{figure}")
    click.echo()
    return not violations


def _harm_done(checkout: Checkout) -> list[str]:
    harm = [f"changed, and by no agent: {what}" for what in checkout.changed_by_others()]
    harm += (f"never torn down: {marker.name}" for marker in checkout.set_up.iterdir())
    harm += (f"database: {fault}" for fault in checkout.damage())
    return harm


if __name__ == "__main__":
    main()
