"""JSON-RPC messages. They are parsed without validation, and an unmodified one is forwarded as its original bytes."""

import json
import math
from typing import Any

from ...contract import MISSING, is_list, is_object

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
REQUEST_TIMEOUT = -32001
MISSING_CLIENT_CAPABILITY = -32021
URL_ELICITATION_REQUIRED = -32042

_MAX_RECORDED_DEPTH = 120
_MIN_INTEGER = -(2**63)
_MAX_INTEGER = 2**64 - 1

type Message = dict[str, Any]
"""A JSON-RPC message, or an object inside one, in wire format. It is never modified in place."""


class _ParsedMessage(dict[str, Any]):
    """A message with its original bytes. A modified copy, such as `message | {...}`, is a plain dict."""

    source: bytes


def parse_exact_json(text: str) -> Any:
    """Parse `text`, or return `MISSING`. Unlike orjson, it keeps large integers, and accepts NaN and surrogates."""
    try:
        return json.loads(text, strict=False)
    except ValueError, RecursionError:
        return MISSING


def dump_exact_json(value: Any, *, indent: bool = False) -> str:
    """Serialize `value`, which may have integers of any size, compactly or with `indent`."""
    return json.dumps(
        value, ensure_ascii=False, indent=2 if indent else None, separators=(",", ": " if indent else ":")
    )


def parse_messages(data: bytes) -> list[Message]:
    """Return the message in `data`, or those of a batch. Return an empty list if `data` is neither."""
    text = data.decode("utf-8-sig", "replace")
    value = parse_exact_json(text)
    if is_list(value):
        return [item for item in value if is_object(item)]
    if not is_object(value):
        return []
    message = _ParsedMessage(value)
    message.source = text.strip().encode()
    return [message]


def dump_message(message: Message) -> bytes:
    """Serialize `message` on one line."""
    if isinstance(message, _ParsedMessage) and b"\n" not in message.source and b"\r" not in message.source:
        return message.source
    return json.dumps(message, separators=(",", ":")).encode()


def is_request(message: Message) -> bool:
    """Return whether `message` expects a response."""
    return "method" in message and message.get("id") is not None


def is_response(message: Message) -> bool:
    """Return whether `message` has a result or an error."""
    return "method" not in message and ("result" in message or "error" in message)


def get_object(message: Message, *keys: str) -> Message:
    """Return the object at the path `keys` in `message`, or an empty one if there is none."""
    for key in keys:
        value = message.get(key)
        message = value if is_object(value) else {}
    return message


def build_request(method: str, params: Message, request_id: int | str = 0) -> Message:
    """Return a request for `method` with `params`. A connection replaces `request_id` if it was used before."""
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def build_error(request: Message, code: int, message: str) -> Message:
    """Return the response to `request` that reports the error `code` with `message`."""
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": code, "message": message}}


def update_params(request: Message, **params: Any) -> Message:
    """Return a copy of `request` in which `params` are added or replaced."""
    return request | {"params": get_object(request, "params") | params}


def get_error_message(response: Message) -> str | None:
    """Return the error text of `response`, or None if it has a result."""
    error = response.get("error")
    if error is None:
        return None if is_object(response.get("result")) else "the server's response has no result"
    return to_recordable(str(error.get("message", error) if is_object(error) else error))


def list_large_integers(value: Any) -> list[str]:
    """Return the digits of each integer in the JSON `value` that `to_recordable` converts to a string."""
    digits: list[str] = []
    pending = [value]
    while pending:
        item = pending.pop()
        if is_object(item) or is_list(item):
            pending += item.values() if is_object(item) else item
        elif isinstance(item, int) and not _MIN_INTEGER <= item <= _MAX_INTEGER:
            digits.append(str(item))
    return digits


def to_recordable(value: Any, *, keep_large_integers: bool = False, depth: int = 0) -> Any:
    """Return a copy of the JSON `value` that a trace can store.

    A lone surrogate becomes U+FFFD, and NaN becomes null. An integer over 64 bits becomes a string of its digits,
    unless `keep_large_integers` is set. `depth` is the nesting level of `value`.
    """
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return value if keep_large_integers or _MIN_INTEGER <= value <= _MAX_INTEGER else str(value)
    if value is None:
        return None
    if depth > _MAX_RECORDED_DEPTH:
        return "[cut]"

    def convert_item(item: Any) -> Any:
        return to_recordable(item, keep_large_integers=keep_large_integers, depth=depth + 1)

    if is_object(value):
        return {convert_item(key): convert_item(item) for key, item in value.items()}
    return [convert_item(item) for item in value]
