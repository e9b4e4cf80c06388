"""The types of what `state/tables` holds. They are plain data, and a field that a later release adds needs a default.

A time is on the wall clock: in seconds if it is a `float`, and in nanoseconds, like a file's times, if it is an `int`.
"""
