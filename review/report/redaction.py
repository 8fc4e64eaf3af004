"""Redaction of secrets in reports and plans."""

import os
from typing import Any

from ...backend.redaction import Redactor, find_secrets
from ...contract import dump_canonical_json, is_list, is_object
from ..policy.models import Policy

# These keys hold enum values and repository paths. Redacting a password such as "postgres" in them would change a
# decision, so only API key patterns are redacted there.
_STRUCTURAL_KEYS = frozenset(
    {"id", "kind", "mode", "status", "claimed_status", "severity", "side", "scope", "revision", "change", "reading"}
    | {"outcome", "stopped", "language", "user", "endpoint", "api_key_env", "policy_source", "sensitive_paths"}
    | {"path", "old_path", "manifest", "inputs", "commit", "base", "head", "plan_base", "sha256"}
)


def build_redactor(policy: Policy, *extra_secrets: str | None) -> Redactor:
    """Build a redactor for the secrets in the environment, those that `policy` refers to, and `extra_secrets`."""
    prepare_secrets = find_secrets(policy.prepare.env) if policy.prepare else []
    api_keys = find_secrets({"KEY": os.environ.get(policy.reviewer.api_key_env, "")})
    return Redactor([*find_secrets(os.environ), *prepare_secrets, *api_keys, *filter(None, extra_secrets)])


def redact_document(document: Any, redactor: Redactor) -> Any:
    """Apply `redactor` to the strings in the JSON value `document`, except in structural fields and IDs."""
    if not redactor.may_contain_secret(dump_canonical_json(document)):
        return document
    pattern_redactor = Redactor([])

    def redact_value(value: Any, key: str) -> Any:
        if is_object(value):
            return {name: redact_value(item, name) for name, item in value.items()}
        if is_list(value):
            return [redact_value(item, key) for item in value]
        if not isinstance(value, str):
            return value
        if key in _STRUCTURAL_KEYS or key.endswith(("_id", "_ids")):
            return pattern_redactor.redact_text(value)
        return redactor.redact_text(value)

    return redact_value(document, "")
