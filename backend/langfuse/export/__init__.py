"""Exactly-once upload of runs to Langfuse."""
