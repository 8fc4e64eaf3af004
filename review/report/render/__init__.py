"""The output formats of change reports and plans."""
