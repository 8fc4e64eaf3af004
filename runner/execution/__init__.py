"""Executes a `Plan`: scheduling, retries, the cost limit, grading and saving."""
