"""Writes to stdout and stderr. All text is sanitized first, because it may come from an agent."""

import os
import re
import sys
from typing import Any, BinaryIO

lazy import orjson

lazy from ..contract.formatting import escape_unprintable, format_excerpt

MAX_LINE_LENGTH = 400
# Matches inside `##[`, `##vso[` and a leading `::`, which GitHub Actions and Azure Pipelines execute in a job's log.
_CI_COMMAND_PATTERN = re.compile(r"(?m)(?<=##)(?=\[|vso\[)|^([^\S\n]*:)(?=:)")
_reserved_stdout: BinaryIO | None = None


def sanitize_terminal_text(text: str) -> str:
    """Escape the control characters in `text`, and disable any CI log commands in it."""
    text = escape_unprintable(text)
    if "##" in text or "::" in text:
        return _CI_COMMAND_PATTERN.sub(r"\1 ", text)
    return text


def format_line(text: str) -> str:
    """Collapse `text` to one line of at most `MAX_LINE_LENGTH` characters."""
    return format_excerpt(text, MAX_LINE_LENGTH)


def print_stdout(text: str = "") -> None:
    """Print `text`, which is a command's result."""
    sys.stdout.write(sanitize_terminal_text(text) + "\n")


def print_stderr(message: object) -> None:
    """Print a progress event, warning or error as `str(message)`, so that stdout holds only the result."""
    sys.stderr.write(sanitize_terminal_text(str(message)) + "\n")


def print_text(text: str, *, use_stderr: bool) -> None:
    """Print `text` to stdout, or to stderr if `use_stderr` is true because stdout carries machine-readable output."""
    if use_stderr:
        print_stderr(text)
    else:
        print_stdout(text)


def reserve_stdout() -> None:
    """Reserve stdout for `print_json`, and redirect other writes, such as a plug-in's or its child's, to stderr."""
    global _reserved_stdout
    _reserved_stdout = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr


def print_json(document: Any) -> None:
    """Print `document` as one line of JSON.

    After `reserve_stdout`, only the first document is printed, so a later error is reported on stderr only.
    """
    sys.stdout.flush()
    content = orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE)
    if _reserved_stdout is None:
        sys.stdout.buffer.write(content)
    elif not _reserved_stdout.closed:
        with _reserved_stdout:
            _reserved_stdout.write(content)
