"""python -m benchmarks.soak [--turns N] [--agents N] [--seed N]"""

import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from .agent import Agent
from .checkout import BUDGET, Checkout


@click.command()
@click.option("--turns", type=click.IntRange(1), default=1000, show_default=True, help="In all.")
@click.option("--agents", type=click.IntRange(1), default=8, show_default=True, help="At once, in one checkout.")
@click.option("--seed", default=0, show_default=True, help="Fixes the agents' dice, though not their timing.")
def main(turns: int, agents: int, seed: int) -> None:
    """Play turns through the real hook while killing it at random. Exits 1 if a promise is broken."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="ontoref-soak-") as scratch:
        checkout = Checkout(Path(scratch).resolve(), agents)
        players = [Agent(checkout, number, seed) for number in range(agents)]
        try:
            with ThreadPoolExecutor(agents) as pool:
                list(pool.map(lambda agent: agent.play(len(range(agent.number, turns, agents))), players))
            players[0].send("SessionStart", may_kill=False, source="resume")  # the next event after any SIGKILL
        finally:
            orphans = checkout.end_orphans()
        damage, charged = checkout.damage(), max((turn["s"] for turn in checkout.ledger("turn")), default=0)

    counts = sum((agent.counts for agent in players), Counter())
    violations = [violation for agent in players for violation in agent.violations]
    violations += [f"orphan: {command}" for command in orphans] + [f"database: {fault}" for fault in damage]
    if counts["own breaks blocked"] < 0.9 * counts["own breaks"]:
        violations.append("fewer than nine in ten of the breaks in an agent's own contract were blocked")
    waited = max(agent.longest_wait for agent in players)
    figures = {
        "turns": f"{counts['turns']} of {agents} agents, seed {seed}, in {time.monotonic() - began:.0f} s",
        "hooks killed": counts["hooks killed"],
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
    sys.exit(1 if violations else 0)


if __name__ == "__main__":
    main()
