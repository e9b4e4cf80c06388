"""`why`: `story` gathers what is known of the last turn, and `telling` puts that in words and in JSON."""
