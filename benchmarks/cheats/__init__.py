"""How many planted cheats the hook tells the user of. Run it with `python -m benchmarks.cheats`."""
