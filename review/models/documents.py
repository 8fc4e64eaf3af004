"""The files that `evals change` writes, and the readers for its input files."""

from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from ...backend.system.paths import read_limited_bytes
from ...contract import UsageError, is_object, quote_value

DEFAULT_OUTPUT_DIRECTORY = ".probe"
ARTIFACTS_DIRECTORY = "artifacts"
REPORT_FILES = {
    "markdown": "CONFIDENCE_REPORT.md",
    "json": "confidence-report.json",
    "sarif": "confidence-report.sarif",
    "pr-comment": "PR_COMMENT.md",
}
"""File names by `--format` value."""
PLAN_FILES = {"markdown": "PLAN.md", "json": "PLAN.json"}
EXIT_REVIEW_REQUIRED = 2
"""The exit code of a report or plan that requires human review, under `--ci`."""
MAX_REPORTED_ERRORS = 10


def read_utf8_file(path: str | Path, max_bytes: int) -> str:
    """Read the text file at `path`, without its byte order mark.

    Raises:
        UsageError: The file is unreadable, larger than `max_bytes`, or not UTF-8.
    """
    try:
        return read_limited_bytes(Path(path), max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_document(path: str | Path, *, max_bytes: int, description: str, version: int) -> tuple[dict[str, Any], str]:
    """Read a stored report or plan.

    Args:
        path: The JSON file.
        max_bytes: The largest accepted file size.
        description: What error messages call the file, such as "the plan".
        version: The only accepted value of the document's `version` key, if it has one.

    Returns:
        The parsed document and its source text.
    """
    text = read_utf8_file(path, max_bytes)
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise UsageError(f"{description} {path} is not JSON: {error}") from None
    if not is_object(document):
        raise UsageError(f"{description} {path} is not a JSON object")
    if (actual_version := document.get("version", version)) != version:
        raise UsageError(
            f"{description} {path} has version {quote_value(actual_version)}; only version {version} is supported"
        )
    return document, text


def format_validation_errors(error: ValidationError) -> str:
    """Format the first `MAX_REPORTED_ERRORS` entries of `error` as one line."""
    messages: list[str] = []
    for details in error.errors()[:MAX_REPORTED_ERRORS]:
        location = ".".join(map(str, details["loc"]))[:80]
        message = details["msg"].removeprefix("Value error, ")
        messages.append(f"{location}: {message}" if location else message)
    return "; ".join(messages)
