"""A judge client for the Claude Code CLI, which accepts a subscription. It loads no tools and no user settings."""

import asyncio
import logging
import os
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any

from ...backend.llm.credentials import find_credentials
from ...backend.llm.errors import ContextLengthError, ProviderError, ProviderTimeoutError
from ...backend.llm.providers import ANTHROPIC
from ...backend.process.temp_directory import LockedTempDirectory
from ...contract import Usage, dump_canonical_json, is_object, parse_json
from ...contract.spec.judge import JudgeSettings
from .base import TIMEOUT_MESSAGE, Completion, TokenBudget

logger = logging.getLogger(__name__)

CLAUDE_CODE_KEY_VARIABLES = ("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_INHERITED_VARIABLES = (
    "PATH",
    "ANTHROPIC_BASE_URL",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
)
_ARGUMENTS = [
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--tools", ""),
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"),
]
_INSTRUCTIONS_FILE_NAME = "instructions"


def find_claude_code_errors(environ: Mapping[str, str]) -> Iterator[str]:
    """Yield a message if the CLI is not on the PATH of `environ`, and if its key is missing or rejected."""
    if not shutil.which("claude", path=environ.get("PATH")):
        yield "the program 'claude' was not found; npm install -g @anthropic-ai/claude-code"
    if credentials := find_credentials(ANTHROPIC, CLAUDE_CODE_KEY_VARIABLES, environ):
        yield from credentials.check_key()
    else:
        yield "no key; export CLAUDE_CODE_OAUTH_TOKEN (from 'claude setup-token') or ANTHROPIC_API_KEY"


class ClaudeCodeClient:
    """A `JudgeClient` that starts one `claude` process for each request.

    Args:
        model: The value for `--model`, or an empty string for the CLI's default.
        settings: The limits, timeout and retry count.
        environ: The source of the key, PATH and network settings.
    """

    def __init__(self, model: str, settings: JudgeSettings, environ: Mapping[str, str]) -> None:
        self.budget = TokenBudget.from_settings(settings, None)
        self._argv = ["claude", *_ARGUMENTS]
        if model:
            self._argv.append(f"--model={model}")
        self._timeout_seconds = settings.timeout_secs * (settings.retries + 1)
        self._env = {name: value for name, value in environ.items() if name.upper() in _INHERITED_VARIABLES}
        # Only the key that the preflight checked is passed. With several keys, the CLI could choose a different one.
        if credentials := find_credentials(ANTHROPIC, CLAUDE_CODE_KEY_VARIABLES, environ):
            self._env[credentials.variable] = credentials.key
        self._env |= {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_MAX_RETRIES": str(settings.retries),
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(self.budget.output_tokens),
        }

    async def request_completion(self, instructions: str, turns: Sequence[str], schema: dict[str, Any]) -> Completion:
        """See `JudgeClient.request_completion`. `schema` is not used."""
        text = "\n\n".join(f"You replied:\n{turn}" if index % 2 else turn for index, turn in enumerate(turns))
        # Without `client_composed`, the CLI would expand an @path in the agent's output to a local file's content.
        message = {"type": "user", "message": {"role": "user", "content": text}, "client_composed": True}
        try:
            with LockedTempDirectory() as home:
                Path(home.path, _INSTRUCTIONS_FILE_NAME).write_bytes(instructions.encode())
                stdout, stderr = await self._run_cli(home, dump_canonical_json(message) + b"\n")
        except TimeoutError:
            raise ProviderTimeoutError(TIMEOUT_MESSAGE) from None
        except OSError as error:
            raise ProviderError(f"claude could not be started: {error}") from None
        return _parse_output(stdout, stderr)

    async def close(self) -> None:
        """Do nothing, because no connection outlives a request."""

    async def _run_cli(self, home: LockedTempDirectory, stdin: bytes) -> tuple[bytes, bytes]:
        process = await asyncio.create_subprocess_exec(
            *self._argv,
            f"--system-prompt-file={_INSTRUCTIONS_FILE_NAME}",
            cwd=home.path,
            env=self._env | home.env | {"HOME": home.path, "TMPDIR": home.path},
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
        try:
            return await asyncio.wait_for(process.communicate(stdin), self._timeout_seconds)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
            logger.debug("the claude process %d ended with return code %s", process.pid, process.returncode)


def _parse_output(stdout: bytes, stderr: bytes) -> Completion:
    events = [event for line in stdout.splitlines() if is_object(event := parse_json(line))]
    result_event = next((event for event in reversed(events) if event.get("type") == "result"), None)
    if result_event is None:
        raise ProviderError(f"claude ended without a result: {stderr.decode(errors='replace').strip()}")
    text = str(result_event.get("result") or "")
    if result_event.get("is_error"):
        error_type = ContextLengthError if "too long" in text else ProviderError
        raise error_type(text or str(result_event.get("subtype")))
    return Completion(text, _parse_usage(result_event), is_truncated=result_event.get("stop_reason") == "max_tokens")


def _parse_usage(result_event: dict[str, Any]) -> Usage:
    usage = result_event.get("usage")
    if not is_object(usage):
        return Usage()
    cache_read_tokens = usage.get("cache_read_input_tokens") or 0
    cache_write_tokens = usage.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=(usage.get("input_tokens") or 0) + cache_read_tokens + cache_write_tokens,
        output_tokens=usage.get("output_tokens"),
        cache_read_tokens=cache_read_tokens or None,
        cache_write_tokens=cache_write_tokens or None,
        cost_usd=result_event.get("total_cost_usd"),
    )
