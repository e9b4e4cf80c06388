"""Runs inside the project's tests: follows a plan, and streams what happens. Python 3.9, standard library only."""
