"""The second step: running tasks side by side until a deadline, and making results of their output. Start at `pool`."""
