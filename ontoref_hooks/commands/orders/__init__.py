"""`sow` and `directive`: the files of the orders."""
