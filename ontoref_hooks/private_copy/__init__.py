"""A private copy of a worktree, in which checks run without changing anything of the user's.

Start at `copy`. An update has `mirror` bring the files up to date, and `repository` the git folder. The mirror finds
what has changed with `stamps`, asks `rules` what to copy, and keeps its progress in the `ledger`. Throughout, a file's
*origin* is the user's file that it is a copy of. See docs/reference/private-copy.md.
"""

from .copy import PrivateCopy
from .environment import linked_worktree_environment, missing_dependencies
from .storage import CopyError, remove_all, remove_unused

__all__ = [
    "CopyError",
    "PrivateCopy",
    "linked_worktree_environment",
    "missing_dependencies",
    "remove_all",
    "remove_unused",
]
