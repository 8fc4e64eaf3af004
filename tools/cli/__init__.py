"""The `evals` command. It parses arguments, calls `tools.api` and prints the result."""

lazy from .app import main

__all__ = ["main"]
