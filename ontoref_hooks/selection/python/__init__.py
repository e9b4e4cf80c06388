"""What the pytest and unittest runners share. `probe/` is the part that runs inside the project's own Python."""
