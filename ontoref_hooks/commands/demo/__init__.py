"""`demo`: `shop` is the repository, `stage` runs the real hook in it, and `story` is what happens there."""
