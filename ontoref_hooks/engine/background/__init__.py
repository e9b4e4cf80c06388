"""Running checks in the private copy while nobody waits, for `ahead = true` and for `watch`. Start at `loop`."""

from .loop import Loop

__all__ = ["Loop"]
