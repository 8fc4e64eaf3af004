"""Turns `RunOptions` into a validated `Plan`. Nothing in this package starts an agent."""
