"""python -m benchmarks.soak [--turns N] [--agents N] [--seed N] [--ahead SHARE]"""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import click

from .. import processes
from .agent import Agent
from .checkout import BUDGET, Checkout


@click.command()
@click.option("--turns", type=click.IntRange(1), default=1000, show_default=True, help="In all.")
@click.option("--agents", type=click.IntRange(1), default=8, show_default=True, help="At once, in one checkout.")
@click.option("--seed", default=0, show_default=True, help="Fixes the agents' dice, though not their timing.")
@click.option(
    "--ahead", type=click.FloatRange(0, 1), default=0.25, show_default=True, help="The share that pays ahead."
)
def main(turns: int, agents: int, seed: int, ahead: float) -> None:
    """Play turns through the real hook, killing it and the resident at random. Exits 1 if a promise is broken."""
    shares = {False: turns - round(ahead * turns), True: round(ahead * turns)}
    held = [soak(share, agents, seed, ahead=pays_ahead) for pays_ahead, share in shares.items() if share]
    sys.exit(0 if all(held) else 1)


def soak(turns: int, agents: int, seed: int, *, ahead: bool) -> bool:
    """Print the figures of one checkout, and say whether each promise held."""
    began = time.monotonic()
    with processes.scratch() as scratch:
        checkout = Checkout(scratch, agents, ahead=ahead)
        players = [Agent(checkout, number, seed) for number in range(agents)]
        try:
            with ThreadPoolExecutor(agents) as pool:
                list(pool.map(lambda agent: agent.play(len(range(agent.number, turns, agents))), players))
            for player in players:  # which is also the next event after any SIGKILL
                player.send("SessionEnd", may_kill=False)
        finally:
            left = checkout.end_leftovers()
        damage, charged = checkout.damage(), max((turn["s"] for turn in checkout.ledger("turn")), default=0)

    counts = sum((agent.counts for agent in players), Counter())
    violations = [violation for agent in players for violation in agent.violations]
    violations += [f"left running: {command}" for command in left] + [f"database: {fault}" for fault in damage]
    if counts["own breaks blocked"] < 0.9 * counts["own breaks"]:
        violations.append("fewer than nine in ten of the breaks in an agent's own contract were blocked")
    waited = max(agent.longest_wait for agent in players)
    figures = {
        "turns": f"{counts['turns']} of {agents} agents, seed {seed}, in {time.monotonic() - began:.0f} s",
        "paying ahead": "yes" if ahead else "no",
        "hooks killed": counts["hooks killed"],
        "residents and children killed": counts["residents killed"],
        "  events lost with one, and told": counts["events lost with a child"],
        "checks made to hang": counts["hangs"],
        "blocks": counts["blocks"],
        "breaks whose PreToolUse finished": counts["breaks"],
        "  named in the ledger only": counts["named in the ledger only"],
        "own breaks with no hook killed": f"{counts['own breaks blocked']} of {counts['own breaks']} blocked",
        f"worst overrun of the {BUDGET:g} s budget": f"{max(0, charged - BUDGET) * 1000:.0f} ms by the ledger",
        "  with every call's start-up": f"{max(0, waited - BUDGET) * 1000:.0f} ms by the agents' own clocks",
        "violations": len(violations),
    }
    for violation in violations:
        click.echo(f"{violation}\n", err=True)
    for name, figure in figures.items():
        click.echo(f"{name:<34}{figure}")
    click.echo()
    return not violations


if __name__ == "__main__":
    main()
