"""Warnings: stale directives, actors and cost."""
