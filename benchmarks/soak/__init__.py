"""Many agents in one checkout, with hooks killed at random. See docs/contributing/soak.md."""
