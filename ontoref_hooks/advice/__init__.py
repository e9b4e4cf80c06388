"""Warnings about what no check can catch: stale orders, steps that belong to a person, and cost."""
