"""Validate a judge's model id, and create the client for it."""

from collections.abc import Iterator, Mapping, Sequence

from ...backend.llm.endpoint import Endpoint
from ...backend.llm.providers import split_model_id
from ...backend.llm.selection import check_model
from ...contract import UsageError
from ...contract.spec.judge import JudgeSettings
from .base import JudgeClient
lazy from .api import ApiClient
lazy from .claude_code import ClaudeCodeClient, find_claude_code_errors

CLAUDE_CODE = "claude-code"


def is_claude_code(model_id: str) -> bool:
    """Return whether `model_id` is `claude-code` or `claude-code:MODEL`."""
    return model_id.partition(":")[0] == CLAUDE_CODE


def validate_model_ids(model_ids: Sequence[str]) -> Iterator[str]:
    """Yield an error message for each of `model_ids` that is malformed."""
    for model_id in model_ids:
        if not model_id.isprintable():
            yield f"judge: {model_id!a} contains an unprintable character; retype it"
        elif not is_claude_code(model_id):
            try:
                split_model_id(model_id)
            except UsageError as error:
                yield f"judge: {error}"


def check_model_access(model_id: str, environ: Mapping[str, str]) -> Iterator[str]:
    """Yield a message for each reason why `model_id` cannot be called with `environ`. No tokens are used."""
    if is_claude_code(model_id):
        return find_claude_code_errors(environ)
    return check_model(model_id, environ)


def create_client(model_id: str, settings: JudgeSettings, environ: Mapping[str, str]) -> JudgeClient:
    """Create the client for `model_id`, with the limits in `settings` and the key and URL in `environ`."""
    if is_claude_code(model_id):
        return ClaudeCodeClient(model_id.partition(":")[2], settings, environ)
    return ApiClient(Endpoint.resolve_model(model_id, environ), settings)
