"""The built-in agent's loop: request a response, execute its tool calls, and repeat."""

from pydantic_ai import ModelMessage, ModelRequest, ModelRequestPart, ModelResponse, ToolReturnPart, UserPromptPart
from pydantic_ai.models import ModelRequestParameters

from ....backend.llm.client import describe_refusal
from ....backend.llm.errors import ProviderError
from ....backend.llm.pricing import get_usage
from ....contract import Ending, ToolCall
from ...transcripts import Transcript, get_time_ms
from ...transcripts.calls import parse_arguments
from ..conversation import Conversation
from ..futures import DeadlineExceededError
from ..model_client import TrialModelClient
from .tools import Toolset


class ToolLoop:
    """Runs one conversation.

    Args:
        conversation: Provides the user's messages and enforces the limits.
        client: Sends the model requests.
        toolset: Defines and executes the tools.
        system_prompt: The instructions that precede those of the MCP servers.
    """

    def __init__(
        self, conversation: Conversation, client: TrialModelClient, toolset: Toolset, system_prompt: str
    ) -> None:
        self._conversation = conversation
        self._client = client
        self._toolset = toolset
        self._parser = conversation.parser
        self._instructions = "\n\n".join([system_prompt, *toolset.instructions])
        self._parameters = ModelRequestParameters(function_tools=toolset.definitions)
        self._messages: list[ModelMessage] = []

    def run_conversation(self) -> Transcript:
        """Answer each user message until there are no more, a limit is reached, or the provider fails."""
        limit: Ending | None = None
        try:
            for prompt in self._conversation.iter_prompts():
                limit = self._answer_prompt(prompt)
                if limit or self._parser.transcript.fault:
                    break
        except DeadlineExceededError:
            limit = self._conversation.record_timeout(self._client.is_retrying, self._client.retry_seconds)
        except ProviderError as error:
            self._parser.record_provider_error(str(error))
            self._parser.transcript.classify_provider_fault(error.status_code)
        return self._conversation.finalize_in_process_transcript(limit)

    def _answer_prompt(self, prompt: str) -> Ending | None:
        """Loop until the model responds to `prompt` without a tool call. Return the limit that it reached, if any."""
        conversation = self._conversation
        parts: list[ModelRequestPart] = [UserPromptPart(prompt)]
        while self._parser.turn_count < conversation.scenario.max_turns:
            self._messages.append(ModelRequest(parts=parts, instructions=self._instructions))
            started_at = get_time_ms()
            response = self._client.send_request(self._messages, conversation.deadline, self._parameters)
            self._messages.append(response)
            calls = self._record_response(response, started_at)
            if refusal := describe_refusal(response):
                self._parser.transcript.record_refusal(refusal)
                _mark_not_executed(calls)
                return None
            if not calls:
                self._parser.transcript.answer = response.text or ""
            limit = conversation.get_exceeded_limit()
            if limit or not calls:
                _mark_not_executed(calls)
                return limit
            parts = self._execute_calls(response, calls)
        return "max_turns"

    def _record_response(self, response: ModelResponse, started_at: int) -> list[ToolCall]:
        """Add `response` to the transcript as a turn, and return its tool calls."""
        transcript = self._parser.transcript
        transcript.model = response.model_name
        self._parser.add_turn(
            at=started_at,
            text=response.text or "",
            thinking=response.thinking or "",
            model=response.model_name,
            usage=get_usage(response),
        )
        if response.finish_reason == "length":
            transcript.add_note("a response reached the model's output limit")
        return [
            self._toolset.record_call(request.tool_call_id, request.tool_name, parse_arguments(request.args or {}))
            for request in response.tool_calls
        ]

    def _execute_calls(self, response: ModelResponse, calls: list[ToolCall]) -> list[ModelRequestPart]:
        results: list[ModelRequestPart] = []
        try:
            for request, call in zip(response.tool_calls, calls, strict=True):
                output = self._toolset.execute_call(call, self._conversation.deadline)
                outcome = "failed" if call.is_error else "success"
                results.append(ToolReturnPart(request.tool_name, output, request.tool_call_id, outcome=outcome))
        finally:
            # If a call raised, it stays unfinished, and the calls after it were never started.
            _mark_not_executed(calls[len(results) + 1 :])
        return results


def _mark_not_executed(calls: list[ToolCall]) -> None:
    """Mark `calls` as refused. They then satisfy no check, but still fail a check that forbids them."""
    for call in calls:
        call.refused = call.refused or "the agent had reached a limit"
