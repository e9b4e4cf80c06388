"""Child processes: starting them, hearing them, and ending all that they start."""
