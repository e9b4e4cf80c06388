"""Picks the tests that a change reaches, ranks them, has them run, and proves who broke the ones that fail."""
