"""`init`: finding the checks of a project, trying them, and writing its first terms."""
