"""Drafts new suites for `evals init`, from a template, an MCP server's tools or a program's help."""
