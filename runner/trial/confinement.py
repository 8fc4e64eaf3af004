"""The rules of a confined trial, whose servers and commands get no network, no secrets and no writes to the host."""

import re
from collections.abc import Mapping

from ...backend.redaction import is_secret_name
from ...contract import Evidence
from ...contract.parsing.placeholders import VARIABLE
from ..transcripts import Transcript

LIVE_HINT = "it ran confined, without network access, secrets or writes outside the trial; pass --live to allow them"
_SECRET_PLACEHOLDER = "not-available-without-live"
_DENIED_ACCESS = re.compile(
    r"Read-only file system|Network is unreachable|Connection refused|Could not resolve host|"
    r"failure in name resolution|Name or service not known|All connection attempts failed|fetch failed|"
    r"\b(?:EROFS|ENETUNREACH|ECONNREFUSED|ENOTFOUND|EAI_AGAIN)\b",
    re.IGNORECASE,
)


def withhold_secrets(values: Mapping[str, str]) -> dict[str, str]:
    """Return `values` with a placeholder for each `${VAR}` reference whose variable or key is named like a secret."""

    def replace_references(key: str, value: str) -> str:
        return VARIABLE.sub(
            lambda match: _SECRET_PLACEHOLDER if is_secret_name(key) or is_secret_name(match[1]) else match[0], value
        )

    return {key: replace_references(key, value) for key, value in values.items()}


def find_denied_access(transcript: Transcript, evidence: Evidence, *, local_servers: set[str]) -> str | None:
    """Return a message if a server or command failed with an error that confinement causes.

    Args:
        transcript: Has the tool calls and commands.
        evidence: Has the `verify` commands.
        local_servers: The names of the stdio servers. The errors of mocks and fakes are intended.
    """
    failures = [
        (call.command or call.name, f"{call.output or ''}\n{call.stderr or ''}")
        for call in transcript.tool_calls
        if call.is_error and not (call.injected or call.replayed) and (call.command or call.server in local_servers)
    ]
    failures += [
        (process.command or "", f"{process.stdout or ''}\n{process.stderr}")
        for process in evidence.verifications or ()
        if process.exit_code
    ]
    for name, output in failures:
        if match := _DENIED_ACCESS.search(output):
            return f"`{name}` failed with '{match[0]}': {LIVE_HINT}"
    return None
