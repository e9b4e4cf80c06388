"""Real edits to published projects, played through the installed hook."""
