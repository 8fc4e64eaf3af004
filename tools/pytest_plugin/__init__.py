"""A pytest plugin that adds a test for each scenario of the suites named by `--evals`."""

from .hooks import pytest_addhooks, pytest_addoption, pytest_collection_modifyitems, pytest_configure

__all__ = ["pytest_addhooks", "pytest_addoption", "pytest_collection_modifyitems", "pytest_configure"]
