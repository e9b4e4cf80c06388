"""Running contracts under a deadline, and what is remembered of the runs."""
