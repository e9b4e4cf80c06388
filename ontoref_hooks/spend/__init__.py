"""Counts a turn's tokens, dollars and tool calls.

`meter` counts the responses that a host has added to its transcript, `totals` prices them, and `limits` decides what
follows.
"""
