"""Translate the files of other evaluation tools to suites."""
