"""The stored form of a result's text blocks. Each spans several lines, so that a diff shows only what changed."""

from collections.abc import Callable
from typing import Any

import orjson

from ....contract import MISSING, is_list, is_object
from ..jsonrpc import Message, parse_exact_json, to_recordable
from ..protocol import is_text_block

_MAX_EXPANDED_DEPTH = 30


def expand_text_blocks(result: Message) -> Message:
    """Replace `text` in each block of `result` with `lines` if it is multiline, or with `json` if that is lossless."""
    return _map_blocks(result, _expand_block)


def collapse_text_blocks(result: Message) -> Message:
    """Reverse `expand_text_blocks` on `result`."""
    return _map_blocks(result, _collapse_block)


def _map_blocks(result: Message, transform: Callable[[Message], Message]) -> Message:
    content = result.get("content")
    if not is_list(content):
        return result
    return result | {"content": [transform(block) if is_object(block) else block for block in content]}


def _expand_block(block: Message) -> Message:
    if not is_text_block(block):
        return block
    text = block["text"]
    other_fields = {key: value for key, value in block.items() if key != "text"}
    if "\n" in text:
        return other_fields | {"lines": text.split("\n")}
    value = parse_exact_json(text) if text.startswith(("{", "[")) else MISSING
    if value is not MISSING and _compute_depth(value) <= _MAX_EXPANDED_DEPTH and _dump_block_json(value) == text:
        return other_fields | {"json": value}
    return block


def _collapse_block(block: Message) -> Message:
    if block.get("type") != "text" or not ("lines" in block or "json" in block):
        return block
    text = _dump_block_json(block["json"]) if "json" in block else "\n".join(block["lines"])
    return {key: value for key, value in block.items() if key not in ("lines", "json")} | {"text": text}


def _dump_block_json(value: Any) -> str:
    return orjson.dumps(to_recordable(value)).decode()


def _compute_depth(value: Any) -> int:
    """Return the nesting depth of the JSON `value`, without recursion."""
    depth = 0
    level = [value]
    while True:
        children: list[Any] = []
        for node in level:
            if is_object(node):
                children += node.values()
            elif is_list(node):
                children += node
        if not children:
            return depth
        depth += 1
        level = children
