"""Redact secrets before data is stored, printed or sent."""

import base64
import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote as percent_encode

from ...contract import Case, SealedTrace, Trace, UsageError, dump_canonical_json, is_list, is_object, parse_json
from ...contract.grading.redacted import MASK
from ...contract.grading.trial import get_statuses_by_rule
from ...contract.parsing.regexes import RegexTimeoutError, replace_matches
from .secrets import MIN_SECRET_LENGTH, find_secret_parts

API_KEY_PATTERNS = {
    "sk-": r"sk-(?:(?<![A-Za-z]sk-)|(?<=\\[nrt]sk-))(?:(?:ant|proj|or-v1|lf|svcacct)-[\w-]{20,}|[A-Za-z0-9]{40,})",
    "apify_api_": r"apify_api_[A-Za-z0-9]{20,}",
    "ghp_": r"ghp_[A-Za-z0-9]{30,}",
    "github_pat_": r"github_pat_\w{40,}",
    "xox": r"xox[abp]-\d[\w-]{20,}",
    "AIza": r"AIza[\w-]{35}",
    "PRIVATE KEY": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]{64,}",
}
"""Regexes for well-known key formats, each under a substring that every match contains.

Only unambiguous formats are listed, because redacting a task's own text would change its verdict.
"""
_KEY_LINE_PATTERN = re.compile(r"^([A-Za-z0-9+/=]{16,})\r?$", re.MULTILINE)
# Trace fields whose values the harness generates. Redacting a secret such as "call" there would corrupt the record.
_STRUCTURAL_FIELDS = frozenset(
    {"id", "run", "scenario", "agent", "kind", "role", "witness", "approval", "ending", "calls_recorded", "parent"}
    | {"step", "sha256", "scenario_hash", "task_hash", "fixtures_hash", "tools_hash", "injected", "variant"}
)
# Trace fields that contain arbitrary JSON, whose keys are redacted too.
_FREE_FORM_FIELDS = frozenset({"input", "structured", "meta", "items", "extra", "input_schema"})


def _list_json_encodings(text: str) -> set[str]:
    """Return `text` as JavaScript, Python, PHP and Go escape it inside a JSON string."""
    utf8_form = dump_canonical_json(text)[1:-1].decode()
    ascii_form = json.dumps(text)[1:-1]
    html_safe_form = re.sub("[&<>]", lambda match: f"\\u{ord(match[0]):04x}", utf8_form)
    return {utf8_form, ascii_form, utf8_form.replace("/", "\\/"), ascii_form.replace("/", "\\/"), html_safe_form}


def _list_encodings(secret: str) -> set[str]:
    """Return `secret` verbatim, percent-encoded, JSON-escaped and in base64."""
    encodings = {secret, percent_encode(secret, safe="")}
    for escaped in _list_json_encodings(secret):
        # A tool result is often JSON that contains a serialized JSON document, so escaping is applied twice.
        encodings |= {escaped, *_list_json_encodings(escaped)}
    if len(secret) >= MIN_SECRET_LENGTH:
        # For each of the three base64 alignments, the characters that do not depend on adjacent bytes.
        for padding_length, start_index in enumerate((0, 2, 3)):
            padded = bytes(padding_length) + secret.encode()
            encodings.add(base64.b64encode(padded).decode()[start_index : len(padded) * 4 // 3])
    return encodings


class Redactor:
    """Replaces secrets, in their common encodings, and well-known key formats with `MASK`.

    Args:
        secrets: The literal values to redact. Their secret parts, such as a URL's password, are redacted alone too.
        patterns: The user's regexes, whose matches are redacted too.
    """

    def __init__(self, secrets: list[str], patterns: Sequence[str] = ()) -> None:
        self._secrets = secrets
        self._user_patterns = patterns
        # An environment variable can contain bytes that are not UTF-8, which are decoded as U+FFFD in agent output.
        values = {secret.encode(errors="surrogateescape").decode(errors="replace").strip() for secret in secrets} - {""}
        values.update([part for value in values for part in find_secret_parts(value)])
        # Line numbers, `grep` and the tail of a log separate the lines of a multi-line key.
        values.update([line for value in values if "\n" in value for line in _KEY_LINE_PATTERN.findall(value)])
        encodings = {encoding for value in values for encoding in _list_encodings(value)}
        literal_patterns = [re.escape(encoding) for encoding in sorted(encodings, key=len, reverse=True)]
        self._secret_pattern = re.compile("|".join([*literal_patterns, *API_KEY_PATTERNS.values()]))
        self._json_substrings = [dump_canonical_json(text)[1:-1] for text in (*encodings, *API_KEY_PATTERNS)]

    def with_secrets(self, secrets: Sequence[str], patterns: Sequence[str]) -> Redactor:
        """Return a copy that also redacts `secrets` and the matches of `patterns`."""
        return Redactor([*self._secrets, *secrets], [*self._user_patterns, *patterns])

    def redact_text(self, text: str) -> str:
        """Return `text` with every secret replaced. Raises `UsageError` if one of the user's regexes times out."""
        text = self._secret_pattern.sub(MASK, text)
        for pattern in self._user_patterns:
            try:
                text = replace_matches(pattern, text, MASK)
            except RegexTimeoutError as error:
                raise UsageError(f"'redact_patterns': {error}") from None
        return text

    def redact_lines(self, text: str) -> list[str]:
        """Return the redacted lines of `text`. Line numbers are preserved, also after a multi-line secret."""
        lines = self._secret_pattern.sub(lambda match: MASK + "\n" * match[0].count("\n"), text).split("\n")
        return [self.redact_text(line) for line in lines] if self._user_patterns else lines

    def may_contain_secret(self, document: bytes) -> bool:
        """Return False if the canonical JSON `document` has no secret. This is much faster than redacting it."""
        return bool(self._user_patterns) or any(substring in document for substring in self._json_substrings)

    def redact_value(self, value: Any) -> Any:
        """Return a copy of the JSON `value` with its strings, keys and long integers redacted."""
        if isinstance(value, str):
            return self.redact_text(value)
        if is_object(value):
            return {self.redact_text(key): self.redact_value(item) for key, item in value.items()}
        if is_list(value):
            return [self.redact_value(item) for item in value]
        is_long_integer = isinstance(value, int) and len(str(value)) >= MIN_SECRET_LENGTH
        return MASK if is_long_integer and self._secret_pattern.fullmatch(str(value)) else value

    def redact_json(self, document: bytes) -> bytes:
        """Return the serialized JSON `document` with every secret replaced."""
        if not self.may_contain_secret(document):
            return document
        return dump_canonical_json(self.redact_value(parse_json(document)))

    def seal_trace(self, trace: Trace, case: Case | None = None) -> SealedTrace:
        """Redact and seal `trace`.

        If redaction changes the trace, the statuses of the checks of `case` on the original are stored with it, so
        that redaction cannot change a verdict.
        """
        data = trace.to_data()
        body = dump_canonical_json(data)
        if self.may_contain_secret(body):
            redacted = self._redact_record(data)
            if redacted != data:
                redacted["before_masking"] = get_statuses_by_rule(trace, case) if case else {}
                return SealedTrace.from_trace(Trace.model_validate(redacted))
        return SealedTrace.from_trace(trace, body)

    def _redact_record(self, value: Any) -> Any:
        """Redact a part of a trace, except its keys and structural fields."""
        if is_list(value):
            return [self._redact_record(item) for item in value]
        if is_object(value):
            return {key: self._redact_field(key, item) for key, item in value.items()}
        return self.redact_text(value) if isinstance(value, str) else value

    def _redact_field(self, key: str, value: Any) -> Any:
        if key in _STRUCTURAL_FIELDS:
            return value
        if key in _FREE_FORM_FIELDS:
            return self.redact_value(value)
        return self._redact_record(value)
