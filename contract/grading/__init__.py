"""Grading: from a sealed trace to check results and a verdict."""
