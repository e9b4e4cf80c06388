"""What the runners pytest and unittest share. `probe/` is the part that runs inside the project's own Python."""
