"""Stored results and their aggregates."""
