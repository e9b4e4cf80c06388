"""Paying contracts while nobody waits."""
