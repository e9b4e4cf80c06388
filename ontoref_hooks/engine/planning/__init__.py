"""The first step: which checks are due, which are known already, and a task for each of the rest. Start at `plan`."""
