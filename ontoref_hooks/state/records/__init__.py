"""The types of what `state/tables` holds. They are plain data, and a field that a later release adds needs a default.

A time in `float` is seconds on the wall clock. One in `int` is nanoseconds on it, as files are stamped.
"""
