"""Measures what each agent CLI sends to its model of a server's tools, with no provider and no tool call."""
