"""Encoding of spans in OTLP's JSON format, with Langfuse's attribute conventions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ....contract import as_text, dump_canonical_json
from ....contract.formatting import truncate_middle
from ..names import compute_span_id

type Attribute = dict[str, Any]
type SpanKey = tuple[str, str]

MAX_ATTRIBUTE_LENGTH = 50_000
MAX_NAME_LENGTH = 200
_TRUNCATION_MARKER = "\n[{count:,} more characters; 'evals show --full' has them]"
_SPAN_KIND_INTERNAL = 1
# With a scope name that does not start with `langfuse-sdk`, the server copies every attribute into the metadata.
_REQUEST_PREFIX = (
    b'{"resourceSpans":[{"resource":{"attributes":[]},'
    b'"scopeSpans":[{"scope":{"name":"langfuse-sdk-trace-evals"},"spans":['
)
_REQUEST_SUFFIX = b"]}]}]}"


class Span(NamedTuple):
    """A serialized span."""

    trace_id: str
    span_id: str
    json: bytes

    @property
    def key(self) -> SpanKey:
        """The pair of ids that identifies the span on the server."""
        return self.trace_id, self.span_id


@dataclass(frozen=True, slots=True)
class SpanFactory:
    """Creates the spans of one trace. Children inherit nothing in Langfuse, so each repeats `common_attributes`."""

    trace_id: str
    common_attributes: list[Attribute]

    @property
    def root_id(self) -> str:
        """The id of the trace's root span."""
        return compute_span_id(self.trace_id)

    def create_span(
        self,
        span_id: str,
        parent_id: str | None,
        name: str,
        start_ms: int,
        end_ms: int,
        extra_attributes: list[Attribute] | None = None,
        **observation: Any,
    ) -> Span:
        """Serialize a span.

        Args:
            span_id: The span's id.
            parent_id: The id of its parent, or None for a root.
            name: The span's name.
            start_ms: Its start, in epoch milliseconds.
            end_ms: Its end, in epoch milliseconds.
            extra_attributes: Attributes that are already encoded.
            **observation: Values of `langfuse.observation.*` attributes. Those that are None are omitted.
        """
        observation_attributes = encode_attributes(observation, prefix="langfuse.observation.")
        span = {
            "traceId": self.trace_id,
            "spanId": span_id,
            "name": name[:MAX_NAME_LENGTH],
            "kind": _SPAN_KIND_INTERNAL,
            "startTimeUnixNano": f"{start_ms}000000",
            "endTimeUnixNano": f"{max(start_ms, end_ms)}000000",
            "attributes": self.common_attributes + observation_attributes + (extra_attributes or []),
        }
        if parent_id:
            span["parentSpanId"] = parent_id
        return Span(self.trace_id, span_id, dump_canonical_json(span))


def encode_string_attribute(key: str, value: str) -> Attribute:
    """Return the attribute `key` with the complete string `value`."""
    return {"key": key, "value": {"stringValue": value}}


def encode_array_attribute(key: str, values: list[str]) -> Attribute:
    """Return the attribute `key` with the strings `values`."""
    return {"key": key, "value": {"arrayValue": {"values": [{"stringValue": value} for value in values]}}}


def encode_attributes(values: dict[str, Any], prefix: str = "") -> list[Attribute]:
    """Return a string attribute for each of `values` that is not None, truncated and with `prefix` before its key."""
    attributes: list[Attribute] = []
    for key, value in values.items():
        if value is not None:
            text = truncate_middle(
                as_text(value), head_length=MAX_ATTRIBUTE_LENGTH, tail_length=0, marker=_TRUNCATION_MARKER
            )
            attributes.append(encode_string_attribute(prefix + key, text))
    return attributes


def encode_request(spans: list[Span]) -> bytes:
    """Return the body of an OTLP export request that contains `spans`."""
    return _REQUEST_PREFIX + b",".join(span.json for span in spans) + _REQUEST_SUFFIX
