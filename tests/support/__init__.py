"""Fakes, builders and helpers that the tests share."""
