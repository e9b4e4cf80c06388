"""Counts a turn's tokens, dollars and tool calls.

`transcript` reads what a host has added to its transcript, `meter` counts the responses in that, `totals` prices them,
and `limits` decides what follows.
"""
