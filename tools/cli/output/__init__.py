"""Formats the results of `tools.api` for the terminal."""
