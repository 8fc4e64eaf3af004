"""The commands. Each docstring here is a help text, and each function returns the exit code."""
