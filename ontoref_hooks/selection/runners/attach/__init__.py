"""How vitest, jest and `go test` are joined from within the user's own command.

The command is started as it is written. A script takes the place of the runner's own entry point, reads its orders
from a file, and writes a line to a journal as each thing happens, so a run that is cut still tells what ran.
"""
