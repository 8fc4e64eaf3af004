"""The interface between the judge and a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

from ...contract import Usage
from ...contract.spec.judge import JudgeSettings

TIMEOUT_MESSAGE = "the request timed out; increase judge.timeoutSecs"
_DEFAULT_INPUT_TOKENS = 60_000
_DEFAULT_OUTPUT_TOKENS = 16_000


class Completion(NamedTuple):
    """A model's reply."""

    text: str
    usage: Usage
    is_truncated: bool = False


class TokenBudget(NamedTuple):
    """The maximum size of a prompt and of a reply."""

    input_tokens: int
    output_tokens: int

    @classmethod
    def from_settings(cls, settings: JudgeSettings, context_tokens: int | None) -> Self:
        """Return the limits in `settings`, with defaults that fit a context window of `context_tokens`.

        The window must contain the prompt and two replies, because an invalid reply is sent back for correction. The
        prompt therefore gets three fifths of it, and each reply one fifth.
        """
        input_tokens = _DEFAULT_INPUT_TOKENS
        output_tokens = _DEFAULT_OUTPUT_TOKENS
        if context_tokens:
            input_tokens = min(input_tokens, 3 * (context_tokens // 5))
            output_tokens = min(output_tokens, context_tokens // 5)
        return cls(settings.max_input_tokens or input_tokens, settings.max_output_tokens or output_tokens)


class JudgeClient(Protocol):
    """A connection to one judge model."""

    budget: TokenBudget

    async def request_completion(self, instructions: str, turns: Sequence[str], schema: dict[str, Any]) -> Completion:
        """Request the model's next reply.

        Args:
            instructions: The system prompt.
            turns: Alternating user and model messages, starting and ending with a user message.
            schema: The JSON schema of the reply, for providers that can enforce one.

        Raises:
            ProviderError: The request failed, including its retries.
        """
        ...

    async def close(self) -> None:
        """Release the client's connections."""
        ...
