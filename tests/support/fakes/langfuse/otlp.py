"""The fake Langfuse's conversion of an OTLP JSON export to observation rows."""

import re
from datetime import UTC, datetime, timedelta

from support.fakes.langfuse.protocol import (
    PROJECT_ID,
    HttpError,
    format_time,
    is_number,
    normalize_environment,
    parse_if_json,
    to_text,
)

EPOCH = datetime.fromtimestamp(0, UTC)
OBSERVATION_TYPES = {
    "span",
    "event",
    "generation",
    "agent",
    "tool",
    "chain",
    "retriever",
    "evaluator",
    "embedding",
    "guardrail",
}
METADATA_PREFIXES = ("langfuse.observation.metadata", "langfuse.trace.metadata")
UNCOPIED_PREFIXES = (*METADATA_PREFIXES, "langfuse.observation.input", "langfuse.observation.output")
LONE_SURROGATE = re.compile("[\ud800-\udfff]")
STATUS_ERROR = 2


def parse_export(export, now):
    """Return a row for each span in `export`, created at the time `now`."""
    try:
        return [
            _build_row(span, scope_spans.get("scope", {}), _decode_attributes(resource_spans.get("resource", {})), now)
            for resource_spans in export.get("resourceSpans", [])
            for scope_spans in resource_spans.get("scopeSpans", [])
            for span in scope_spans.get("spans", [])
        ]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise HttpError(400, {"error": f"The export contains an invalid span: {error!r}"}) from None


def has_lone_surrogate(row):
    """Return whether `row` has a lone surrogate, for which the real database rejects the entire insert."""
    texts = (*row.values(), *row["metadata"].values())
    return any(isinstance(text, str) and not text.isascii() and LONE_SURROGATE.search(text) for text in texts)


def _decode_value(wrapped):
    if "arrayValue" in wrapped:
        return [_decode_value(element) for element in wrapped["arrayValue"].get("values", [])]
    if "intValue" in wrapped:
        return int(wrapped["intValue"])
    return next(iter(wrapped.values()), None)


def _decode_attributes(node):
    return {attribute["key"]: _decode_value(attribute["value"]) for attribute in node.get("attributes", [])}


def _parse_object(text):
    parsed = parse_if_json(text)
    return parsed if isinstance(parsed, dict) else {}


def _flatten_metadata(values, prefix=""):
    """Store `values` as strings under dotted keys. An empty object is dropped, and null becomes an empty string."""
    flat = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= _flatten_metadata(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = "" if value is None else to_text(value)
    return flat


def _extract_metadata(prefix, attributes):
    key_prefix = prefix + "."
    single_values = {
        key.removeprefix(key_prefix): value for key, value in attributes.items() if key.startswith(key_prefix)
    }
    return _flatten_metadata(_parse_object(attributes.get(prefix)) | single_values)


def _build_metadata(attributes, scope, resource):
    context = {
        "resourceAttributes": resource,
        "scope": {key: scope[key] for key in ("name", "version") if key in scope}
        | {"attributes": _decode_attributes(scope)},
    }
    if not scope.get("name", "").startswith("langfuse-sdk"):
        context["attributes"] = {
            key: value for key, value in attributes.items() if not key.startswith(UNCOPIED_PREFIXES)
        }
    metadata = _flatten_metadata(context)
    for prefix in METADATA_PREFIXES:
        metadata |= _extract_metadata(prefix, attributes)
    return metadata


def _parse_breakdown(text):
    """Return the amounts in `text` with their total, and the input and output sums. The fake prices no models."""
    amounts = {key: amount for key, amount in _parse_object(text).items() if is_number(amount)}
    if amounts:
        amounts.setdefault("total", sum(amounts.values()))
    return amounts, *(sum(amount for key, amount in amounts.items() if side in key) for side in ("input", "output"))


def _build_row(span, scope, resource, now):
    if not (span["traceId"] and span["spanId"]):
        raise ValueError("an id is empty")
    attributes = _decode_attributes(span)
    status = span.get("status", {})

    def get_text(*names):
        return next((to_text(attributes[name]) for name in names if attributes.get(name) is not None), "")

    def get_observation(name):
        return get_text(f"langfuse.observation.{name}")

    def get_experiment(name):
        return get_text(f"langfuse.experiment.{name}")

    start = int(span["startTimeUnixNano"]) // 10**6
    end = int(span["endTimeUnixNano"]) // 10**6
    usage, input_usage, output_usage = _parse_breakdown(get_observation("usage_details"))
    cost, input_cost, output_cost = _parse_breakdown(get_observation("cost_details"))
    parent = span.get("parentSpanId") or None
    tags = parse_if_json(attributes.get("langfuse.trace.tags", []))
    default_type = "generation" if get_observation("model.name") else "span"
    return {
        "id": span["spanId"],
        "traceId": span["traceId"],
        "projectId": PROJECT_ID,
        "parentObservationId": parent,
        "isRootObservation": not parent or get_text("langfuse.internal.is_app_root") == "true",
        "startTime": format_time(EPOCH + timedelta(milliseconds=start)),
        "endTime": format_time(EPOCH + timedelta(milliseconds=end)),
        "latency": (end - start) / 1000,
        "createdAt": now,
        "updatedAt": now,
        "type": (get_observation("type") if get_observation("type") in OBSERVATION_TYPES else default_type).upper(),
        "name": span.get("name", ""),
        "level": get_observation("level") or ("ERROR" if status.get("code") == STATUS_ERROR else "DEFAULT"),
        "statusMessage": get_observation("status_message") or status.get("message", ""),
        "version": get_text("langfuse.version") or resource.get("service.version", ""),
        "release": get_text("langfuse.release") or resource.get("langfuse.release", ""),
        "environment": normalize_environment(get_text("langfuse.environment") or resource.get("langfuse.environment")),
        "userId": get_text("langfuse.user.id", "user.id"),
        "sessionId": get_text("langfuse.session.id", "session.id"),
        "traceName": get_text("langfuse.trace.name") or (None if parent else span.get("name")),
        "tags": tags if isinstance(tags, list) else [to_text(tags)],
        "bookmarked": False,
        "public": False,
        "input": get_observation("input") or None,
        "output": get_observation("output") or None,
        "metadata": _build_metadata(attributes, scope, resource),
        "model": get_observation("model.name"),
        "internalModelId": "",
        "modelParameters": _parse_object(get_observation("model.parameters")),
        "promptId": "",
        "promptName": get_observation("prompt.name"),
        "usageDetails": usage,
        "inputUsage": input_usage,
        "outputUsage": output_usage,
        "totalUsage": usage.get("total", 0),
        "costDetails": cost,
        "inputCost": input_cost or None,
        "outputCost": output_cost or None,
        "totalCost": cost.get("total", 0),
        "experimentId": get_experiment("id"),
        "experimentName": get_experiment("name"),
        "experimentDescription": get_experiment("description"),
        "experimentDatasetId": get_experiment("dataset.id") or None,
        "experimentMetadata": _extract_metadata("langfuse.experiment.metadata", attributes),
        "experimentItemId": get_experiment("item.id"),
        "experimentItemVersion": get_experiment("item.version") or None,
        "experimentItemMetadata": _extract_metadata("langfuse.experiment.item.metadata", attributes),
        "experimentItemRootId": get_experiment("item.root_observation_id"),
        "expectedOutput": get_experiment("item.expected_output") or None,
    }
