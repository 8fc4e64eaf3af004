"""Blocking model requests from a trial's thread. Importing this imports pydantic-ai."""

import logging
import time
from functools import partial

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings
from pydantic_ai.models import ModelRequestParameters

from ...backend.llm.client import ModelClient
from ...backend.llm.endpoint import Endpoint
from ...backend.llm.errors import ProviderError
from ...backend.process.runner import RunInterruptedError
from ...backend.retry import BackoffPolicy
from ..trial.context import Trial
from .futures import DeadlineExceededError, wait_for_result

logger = logging.getLogger(__name__)

_BACKOFF = BackoffPolicy(initial_seconds=0.5, multiplier=4, max_seconds=8)
RETRY_DELAYS_SECONDS = tuple(_BACKOFF.compute_delay(retry_index) for retry_index in range(3))
# The SDKs' own retries are disabled, because the time that they take could not be attributed to the provider.
_SETTINGS = ModelSettings(max_retries=0, cache=True)


class TrialModelClient:
    """Sends the requests of `trial` to `endpoint`, with retries. All trials of a run share one `ModelClient`."""

    def __init__(self, trial: Trial, endpoint: Endpoint) -> None:
        self._trial = trial
        self._server = trial.run_context.get_loopback_server()
        self._client = trial.run_context.get_resource(
            endpoint, lambda: self._server.wrap_async_context(ModelClient(endpoint))
        )
        self.is_retrying = False
        """Whether the latest request failed and was to be retried."""
        self.retry_seconds = 0.0
        """The total time spent on failed attempts and backoff, for requests that later succeeded."""
        self.idle_seconds = 0.0
        """How long the request that the deadline or an interrupt cancelled had been waiting."""

    def send_request(
        self, messages: list[ModelMessage], deadline: float, parameters: ModelRequestParameters | None = None
    ) -> ModelResponse:
        """Request one response, and retry transient errors.

        Args:
            messages: The conversation so far.
            deadline: The `time.monotonic()` value at which the request is cancelled.
            parameters: Tool definitions.

        Raises:
            ProviderError: The request failed, and no retry is possible before `deadline`.
            DeadlineExceededError: `deadline` passed.
            RunInterruptedError: The run was interrupted.
        """
        delays = iter(RETRY_DELAYS_SECONDS)
        start_time = time.monotonic()
        while True:
            attempt_start_time = time.monotonic()
            try:
                response = self._send_once(messages, deadline, parameters)
            except DeadlineExceededError, RunInterruptedError:
                self.idle_seconds = time.monotonic() - attempt_start_time
                raise
            except ProviderError as error:
                delay_seconds = next(delays, None)
                if delay_seconds is None or not error.is_retryable:
                    raise
                delay_seconds = max(delay_seconds, error.retry_after or 0)
                if time.monotonic() + delay_seconds >= deadline:
                    raise
                logger.debug("trial %s retries its model request in %.1f s", self._trial.id, delay_seconds)
                self.is_retrying = True
                if self._trial.run_context.interrupt.wait(delay_seconds):
                    raise RunInterruptedError from None
            else:
                self.is_retrying = False
                self.retry_seconds += attempt_start_time - start_time
                return response

    def _send_once(
        self, messages: list[ModelMessage], deadline: float, parameters: ModelRequestParameters | None
    ) -> ModelResponse:
        request = partial(self._client.send_request, messages, settings=_SETTINGS, parameters=parameters)
        response = wait_for_result(self._server.portal.start_task_soon(request), self._trial, deadline)
        if response.finish_reason == "error":
            raise ProviderError("the response ended in an error", is_retryable=True)
        return response
