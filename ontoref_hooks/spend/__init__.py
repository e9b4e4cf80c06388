"""A turn's tokens, dollars and tool calls.

`transcript` reads on in a file, `meter` counts what it finds, `totals` prices that, and `limits` decides what follows.
"""
