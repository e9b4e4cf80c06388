"""Whose change it is: what changed in the tree during a turn, who changed it, and what it was before."""
