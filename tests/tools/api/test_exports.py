"""Tests of the names that `tools.api` exports."""

import inspect

import pytest

from trace_evals.tools import api


@pytest.mark.parametrize("name", api.__all__)
def test_exported_name_resolves_and_is_documented(name):
    value = getattr(api, name)
    assert not inspect.ismodule(value)
    assert value.__doc__
