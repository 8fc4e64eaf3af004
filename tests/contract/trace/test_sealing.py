"""Canonical JSON and the seal of a trace."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.builders.traces import make_call, make_trace

from trace_evals.contract import SealedTrace, UsageError, dump_canonical_json, is_list, is_object

SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False)
JSON_VALUES = st.recursive(
    SCALARS | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10
)


def reverse_keys(value):
    if is_object(value):
        return {key: reverse_keys(value[key]) for key in reversed(value)}
    return [reverse_keys(item) for item in value] if is_list(value) else value


@given(JSON_VALUES)
def test_canonical_json_round_trips_and_ignores_key_order(value):
    assert json.loads(dump_canonical_json(value)) == value
    assert dump_canonical_json(reverse_keys(value)) == dump_canonical_json(value)


@given(JSON_VALUES, st.text(), st.integers(min_value=0))
def test_seal_is_stable_across_storage_and_detects_any_bit_flip(value, answer, offset):
    sealed = SealedTrace.from_trace(make_trace(make_call("a", {"value": value}), answer=answer))
    loaded = SealedTrace.from_stored(sealed.body, sealed.seal, "s")
    assert SealedTrace.from_trace(loaded.trace).seal == sealed.seal

    corrupted_body = bytearray(sealed.body)
    corrupted_body[offset % len(corrupted_body)] ^= 1
    with pytest.raises(UsageError, match="seal"):
        SealedTrace.from_stored(bytes(corrupted_body), sealed.seal, "s")
