"""The engine: it plans, runs, proves and judges checks, for a Stop, a command or the background. Start at `stop`."""
