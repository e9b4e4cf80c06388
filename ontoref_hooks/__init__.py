"""A cost budget for each turn of a coding agent. The commands are the interface; every module is private."""

__version__ = "0.3.0"
