"""One event in, one reply out."""
