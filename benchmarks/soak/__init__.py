"""Many agents in one checkout, with hooks killed at random. See docs/turn.md."""
