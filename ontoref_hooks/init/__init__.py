"""`init`: finding the checks of a project, timing them, and writing its first terms.

`discover` finds the checks, and `timing` runs them and says what the runs showed. `entries` turns each check
into contracts, which `terms_file` writes, or `update` adds to terms that exist.
"""
