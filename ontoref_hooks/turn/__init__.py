"""A turn: what it changed, its baselines, and the judgement of it."""
