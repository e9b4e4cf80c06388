"""A private copy of a worktree, in which checks run without changing anything of the user's."""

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
