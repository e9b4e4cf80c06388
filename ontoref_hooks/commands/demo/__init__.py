"""`demo`: `library` and `shop` are its repositories, `stage` runs the real hook in one, and `story` is what happens."""
