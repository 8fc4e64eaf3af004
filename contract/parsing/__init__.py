"""Parsers for regexes, globs, JSON Schemas, shell commands, placeholders and numbers."""
