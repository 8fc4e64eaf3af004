"""Parsers for Gemini CLI's stdout and session file."""
