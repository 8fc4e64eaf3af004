"""Estimators and hypothesis tests over plain counts."""
