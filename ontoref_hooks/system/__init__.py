"""Starting child processes, reading their output, and ending them with all that they have started."""
