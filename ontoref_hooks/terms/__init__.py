"""The terms: what the files say, what is in force, what is trusted and what is due."""
