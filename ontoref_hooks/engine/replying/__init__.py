"""The last step: what the agent and the user are told. Start at `reply`."""
