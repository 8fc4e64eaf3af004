"""Stored runs as pandas data frames."""
