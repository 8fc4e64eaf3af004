"""Obtain one model's vote on one trial."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..backend.llm.errors import ContextLengthError, ModelRefusalError, ProviderError
from ..backend.llm.pricing import is_self_hosted
from ..contract import Usage, Vote
from ..contract.formatting.prompt_sections import PromptSection, escape_chat_tokens
from .clients.base import JudgeClient
from .config import JudgeConfig
from .judge_input import JudgeInput
from .prompts.builder import PromptError, RenderedPrompt
from .reply import InvalidReplyError, Reply

logger = logging.getLogger(__name__)

MAX_CONSECUTIVE_FAILURES = 3
# Typical of JSON and code. If the estimate is too high, the provider's context length error causes a shorter retry.
_CHARACTERS_PER_TOKEN = 3
_MAX_CONTEXT_RETRIES = 3
_MAX_RAW_REPLY_LENGTH = 20_000
_MAX_ERROR_LENGTH = 600


class VoteResult(NamedTuple):
    """The vote to store, the valid reply if there was one, and the usage of each request."""

    vote: Vote
    reply: Reply | None
    usages: list[Usage]


@dataclass(slots=True)
class _RequestLog:
    """The redacted text and the usage of each reply that one vote has received."""

    replies: list[str] = field(default_factory=list[str])
    usages: list[Usage] = field(default_factory=list[Usage])


class ModelVoter:
    """Requests votes from one model, until its provider fails `MAX_CONSECUTIVE_FAILURES` times in a row.

    Args:
        config: The judge's configuration.
        model: The model id to record in each vote.
        client: The client for that model.
    """

    def __init__(self, config: JudgeConfig, model: str, client: JudgeClient) -> None:
        self._config = config
        self.model = model
        self.client = client
        self._failure_count = 0
        self.stop_reason: str | None = None
        """The provider error after which no more requests are sent."""

    async def request_vote(self, judge_input: JudgeInput, opinions: Sequence[PromptSection] = ()) -> VoteResult:
        """Request a vote on `judge_input`. With other judges' `opinions`, the model acts as the adjudicator.

        A failure is recorded in the vote's `problem`, not raised.
        """
        vote = Vote(model=self.model, adjudicator=bool(opinions))
        if self.stop_reason:
            vote.problem = f"skipped after repeated provider errors: {self.stop_reason}"
            return VoteResult(vote, None, [])
        log = _RequestLog()
        try:
            reply = await self._request_within_context(judge_input, opinions, log)
        except (InvalidReplyError, PromptError, ProviderError) as error:
            vote.problem = self._sanitize_text(str(error))[:_MAX_ERROR_LENGTH]
            vote.raw = [text[:_MAX_RAW_REPLY_LENGTH] for text in log.replies] or None
            logger.debug("%s gave no verdict on %s: %s", self.model, judge_input.scenario, vote.problem)
            if isinstance(error, ProviderError) and not isinstance(error, ContextLengthError | ModelRefusalError):
                self._failure_count += 1
                if self._failure_count >= MAX_CONSECUTIVE_FAILURES and not self.stop_reason:
                    self.stop_reason = vote.problem
            return VoteResult(vote, None, log.usages)
        finally:
            vote.unpriced = not is_self_hosted(self.model) and any(usage.cost_usd is None for usage in log.usages)
        vote.passed = reply.passed
        vote.reason = reply.reason
        vote.score = reply.score
        vote.confidence = reply.confidence
        return VoteResult(vote, reply, log.usages)

    def _sanitize_text(self, text: str) -> str:
        """Redact `text`, and replace unpaired surrogates, which cannot be stored."""
        return self._config.redactor.redact_text(text.encode(errors="replace").decode())

    async def _request_within_context(
        self, judge_input: JudgeInput, opinions: Sequence[PromptSection], log: _RequestLog
    ) -> Reply:
        """Halve the message each time that the provider reports a context length error."""
        max_length = self.client.budget.input_tokens * _CHARACTERS_PER_TOKEN
        retry_count = 0
        while True:
            prompt = self._config.prompt_builder.build_prompt(judge_input, opinions, max_length, self._config.redactor)
            try:
                return await self._request_valid_reply(prompt, judge_input, log)
            except ContextLengthError:
                retry_count += 1
                if retry_count > _MAX_CONTEXT_RETRIES:
                    raise
                max_length = len(prompt.instructions) + len(prompt.message) // 2
                logger.debug("the prompt is too long for %s; retrying with %d characters", self.model, max_length)

    async def _request_valid_reply(self, prompt: RenderedPrompt, judge_input: JudgeInput, log: _RequestLog) -> Reply:
        """An invalid reply is sent back for correction once."""
        validator = self._config.reply_validator
        turns = [prompt.message]
        while True:
            completion = await self.client.request_completion(prompt.instructions, turns, validator.build_schema())
            self._failure_count = 0
            text = self._sanitize_text(completion.text)
            log.replies.append(text)
            log.usages.append(completion.usage)
            try:
                reply = validator.parse_reply(text, judge_input.sections)
            except InvalidReplyError as error:
                reason = "the reply was cut off at the output limit" if completion.is_truncated else str(error)
                if len(log.replies) > 1:
                    raise InvalidReplyError(reason) from None
                correction = f"That reply is not valid: {reason}. Reply again, with the whole JSON object only."
                turns += [escape_chat_tokens(text).strip() or "(nothing)", escape_chat_tokens(correction)]
            else:
                # JSON escapes could have hidden a secret from the redaction of the raw text.
                return Reply.model_validate(self._config.redactor.redact_value(reply.model_dump()))
