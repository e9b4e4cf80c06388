"""What several commands use: their options, their printing, and the parts that two of them have in common."""
