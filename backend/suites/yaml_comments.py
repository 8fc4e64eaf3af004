"""Detect unquoted text that YAML truncates at a `#`, as in `prompt: Has order #1042 shipped?`."""

import re
from collections.abc import Iterator
from typing import Any, cast

import yaml
from yaml import CBaseLoader

from ...contract import UnquotedScalar
from ..system.text_encoding import decode_text
from .yaml_parser import parse_scalar

# A comment that follows other text and has no space after its `#`. The NUL bytes are those of UTF-16.
_CANDIDATE_PATTERN = re.compile(rb"[^\s#\0][ \t\0]++#\0?[^\s#\0]")
_COMMENT_PATTERN = re.compile(r"[ \t]+(#[^\s#]\S*)")
# The values of these keys are free text, so `#general` or `#fff` is as likely to be part of the value as `#1042`.
_FREE_TEXT_KEYS = frozenset(
    {"prompt", "promptSuffix", "systemPrompt", "followUps", "instructions", "intent", "expected", "answer", "message"}
    | {"value", "contains", "equals", "regex", "pattern", "inputRegex", "stdout", "stderr", "text", "result", "find"}
)


def find_truncated_scalars(source: bytes) -> Iterator[tuple[Any, str]]:
    """Yield the PyYAML mark and a message for each scalar in the valid YAML `source` that a comment may truncate."""
    if not _CANDIDATE_PATTERN.search(source):
        return
    lines = re.split(r"\r\n|[\r\n\x85\u2028\u2029]", decode_text(source))
    key = ""
    for event in cast(Any, yaml).parse(source, CBaseLoader):
        if not isinstance(event, yaml.ScalarEvent):
            continue
        mark: Any = event.end_mark
        remainder = lines[mark.line][mark.column :] if mark.line < len(lines) else ""
        if remainder.startswith(":"):
            key = event.value
        elif not event.style and event.value and (comment := _COMMENT_PATTERN.match(remainder)):
            is_number_or_boolean = isinstance(parse_scalar(event.value), UnquotedScalar)
            if key in _FREE_TEXT_KEYS or (comment[1][1].isdigit() and not is_number_or_boolean):
                yield (
                    mark,
                    f"YAML reads '{comment[1]}' as the start of a comment, which truncates the value; "
                    "quote the whole value, or put a space after # if it is a comment",
                )
