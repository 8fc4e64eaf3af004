"""Differential fuzzing of changed functions."""
