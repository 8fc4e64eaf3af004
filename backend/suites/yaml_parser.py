"""Parse YAML with 1.2 scalar rules and with limits on nesting and alias expansion.

PyYAML's loaders implement YAML 1.1 and are recursive, so values are built here from the events of its C parser.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import yaml
from yaml import CBaseLoader

from ...contract import UnquotedScalar, is_list, is_object

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 5_000_000

_TYPED_SCALAR_PATTERN = re.compile(
    r"\d{19}|[+-]?(\d{1,18}\.\d*|\.\d+|\d{1,18})([eE][+-]?\d{1,2})?|true|True|TRUE|false|False|FALSE", re.ASCII
)
_TYPED_FIRST_CHARACTERS = frozenset("0123456789+-.tTfF")
_NULL_SCALARS = frozenset(("", "~", "null", "Null", "NULL"))
_NON_STRING_FIRST_CHARACTERS = _TYPED_FIRST_CHARACTERS | {text[:1] for text in _NULL_SCALARS}
_KEYS_ALLOWING_EMPTY = ("description", "notes", "title")
# A folded block (`>`) ends with a line break, which is not part of the text to search for.
_SUBSTRING_KEYS = frozenset(("contains", "stdout", "stderr"))
_CORE_TAG_PREFIX = "tag:yaml.org,2002:"
_MERGE_KEY = "<<"
_NO_KEY = object()

type ErrorHandler = Callable[[Any, str], None]
"""Receives the PyYAML mark and the message of an error after which parsing continues."""


class YamlStructureError(yaml.YAMLError):
    """The document is well-formed, but exceeds a limit or uses a feature that is not supported."""

    def __init__(self, event: Any, message: str) -> None:
        super().__init__(message)
        self.mark = event.start_mark


@dataclass(slots=True)
class _Collection:
    """A mapping or list whose end event has not arrived."""

    value: Any
    start_event: Any
    preceding_value_count: int
    key: Any = _NO_KEY
    """The mapping key whose value comes next."""
    key_event: Any = None
    height: int = 0
    """The nesting depth of its deepest item."""
    merge_sources: list[Any] | None = None


def parse_scalar(text: str) -> str:
    """Return `text` as an `UnquotedScalar` if it could be a number or a boolean, and otherwise unchanged."""
    if text[:1] in _TYPED_FIRST_CHARACTERS and _TYPED_SCALAR_PATTERN.fullmatch(text):
        return UnquotedScalar(text)
    return text


def parse_yaml(source: bytes, on_error: ErrorHandler) -> Any:
    """Return the value of the one non-empty document in `source`, or None if there is none.

    Args:
        source: The content of a YAML file.
        on_error: Called for each recoverable error, such as a duplicate key.

    Raises:
        yaml.YAMLError: `source` is malformed, or a `YamlStructureError` occurred.
    """
    get_event = cast(Any, CBaseLoader(source)).get_event
    documents: list[Any] = []
    current = _Collection(documents, None, 0)
    stack: list[_Collection] = []
    anchors: dict[str, tuple[Any, int, int]] = {}  # The value, size and height of each anchor.
    value_count = 0
    aliased_value_count = 0

    # This loop dominates the load time of a large suite, so it is not split into a function for each event type.
    while (event := get_event()) is not None:
        event_type: type = event.__class__
        value: Any
        if event_type is yaml.ScalarEvent:
            value = event.value
            key = current.key
            parent = current.value
            if key is _NO_KEY and parent.__class__ is dict and not event.anchor:
                # Fast path for a mapping key.
                current.key = value
                current.key_event = event
                continue
            size = 1 + len(value) // 64
            height = 0
            value_count += size
            if key in _SUBSTRING_KEYS and event.style == ">":
                value = value.removesuffix("\n")
            if value[:1] in _NON_STRING_FIRST_CHARACTERS or event.tag:
                value = _resolve_scalar(event, on_error)
            elif key is not _NO_KEY and key not in parent and key != _MERGE_KEY and not event.anchor:
                # Fast path for a string value in a mapping.
                parent[key] = value
                current.key = _NO_KEY
                continue
        elif event_type is yaml.MappingStartEvent or event_type is yaml.SequenceStartEvent:
            if len(stack) >= MAX_DEPTH:
                raise YamlStructureError(event, f"nested deeper than the limit of {MAX_DEPTH} levels; flatten it")
            if current.key is _NO_KEY and current.value.__class__ is dict:
                raise YamlStructureError(event, "a key must be text; quote a value that starts with {{")
            stack.append(current)
            current = _Collection({} if event_type is yaml.MappingStartEvent else [], event, value_count)
            value_count += 1
            continue
        elif event_type is yaml.MappingEndEvent or event_type is yaml.SequenceEndEvent:
            value = current.value
            for merge_source in current.merge_sources or ():
                value = merge_source | value
            event = current.start_event
            size = value_count - current.preceding_value_count
            height = current.height + 1
            current = stack.pop()
        elif event_type is yaml.AliasEvent:
            if event.anchor not in anchors:
                message = f"*{event.anchor} names no earlier anchor; define it, or quote text that starts with *"
                raise YamlStructureError(event, message)
            value, size, height = anchors[event.anchor]
            value_count += size
            aliased_value_count += size
            if aliased_value_count > MAX_ALIASED_VALUES or len(stack) + height > MAX_DEPTH:
                limit = f"{MAX_ALIASED_VALUES:,} values or {MAX_DEPTH} levels"
                raise YamlStructureError(event, f"aliases expand past the limit of {limit}; use fewer nested aliases")
        else:
            continue

        # `value` is complete. Add it to its parent.
        if event.anchor:
            anchors[event.anchor] = (value, size, height)
        if height > current.height:
            current.height = height
        if current.value.__class__ is list:
            if not stack and value is not None and any(documents):
                message = "a second YAML document starts here; remove the --- or move it to its own file"
                raise YamlStructureError(event, message)
            current.value.append(value)
        elif current.key is not _NO_KEY:
            if current.key in current.value or current.key == _MERGE_KEY or value is None:
                _add_special_entry(current, value, event, on_error)
            else:
                current.value[current.key] = value
            current.key = _NO_KEY
        elif isinstance(value, str):
            current.key = str(value)
            current.key_event = event
        else:
            raise YamlStructureError(event, "a key must be text; use an alias of a text value")
    return next((document for document in documents if document is not None), None)


def _resolve_scalar(event: Any, on_error: ErrorHandler) -> Any:
    text: str = event.value
    tag = event.tag and event.tag.removeprefix(_CORE_TAG_PREFIX)
    if tag not in (None, "str", "int", "float", "bool", "null"):
        on_error(event.start_mark, f"'{event.tag}' is read as a YAML tag; quote the text")
    if tag == "str" or (event.style and not tag):
        return text
    return None if text in _NULL_SCALARS else parse_scalar(text)


def _add_special_entry(mapping: _Collection, value: Any, event: Any, on_error: ErrorHandler) -> None:
    """Handle a merge key, a duplicate key or a null value."""
    key = mapping.key
    mark = mapping.key_event.start_mark
    is_empty = getattr(event, "value", None) == ""
    if key == _MERGE_KEY:
        sources = value if is_list(value) else [value]
        if all(is_object(source) for source in sources):
            mapping.merge_sources = (mapping.merge_sources or []) + sources
        else:
            on_error(mark, "<< merges mappings only; use an alias of a mapping")
    elif key in mapping.value:
        on_error(mark, f"the key '{key}' is repeated; remove one, or start a new list entry with -")
    elif is_empty and mapping.start_event.flow_style:
        on_error(
            mark, f"'{key}' became a key with no value, since an unquoted comma in {{…}} ends a value; quote the text"
        )
    elif is_empty and key not in _KEYS_ALLOWING_EMPTY:
        on_error(mark, f"'{key}' is empty; give it a value (quoted, if it starts with #) or remove it")
    else:
        mapping.value[key] = value
