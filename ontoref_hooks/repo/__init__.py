"""A git repository: its worktrees, what git says of them, and their content."""
