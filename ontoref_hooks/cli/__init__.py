"""The commands: they parse arguments and print, and decide nothing."""
