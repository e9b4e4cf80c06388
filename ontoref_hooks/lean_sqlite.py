"""SQLite's C module, without a sixth of an idle event's time in imports that it does not need.

The `sqlite3` wrapper imports `datetime`. The C module itself takes `functools.lru_cache` as it loads, to keep compiled
statements, and that import costs a hundred times what compiling our few statements again does.
"""

import sys


class _NoCache:
    """Stands in for `functools` while the C module loads."""

    @staticmethod
    def lru_cache(size: int) -> object:
        return lambda compile_statement: compile_statement


sys.modules.setdefault("functools", _NoCache)  # type: ignore[arg-type]
try:
    import _sqlite3 as sqlite3
finally:
    if sys.modules["functools"] is _NoCache:  # type: ignore[comparison-overlap]
        del sys.modules["functools"]

__all__ = ["sqlite3"]
