"""Parsers for Codex's stdout and session files."""
