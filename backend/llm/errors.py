"""Errors from a model request."""

from ...contract.errors import EvalsError


class ProviderError(EvalsError):
    """A model request failed.

    Args:
        message: The provider's or the SDK's description of the failure.
        status_code: The HTTP status, if there was a response.
        retry_after: The delay in seconds that the provider requested before a retry.
        is_retryable: Whether the same request may succeed later.
    """

    def __init__(
        self,
        message: str,
        *,
        status_code: int | None = None,
        retry_after: float | None = None,
        is_retryable: bool = False,
    ) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.retry_after = retry_after
        self.is_retryable = is_retryable


class ContextLengthError(ProviderError):
    """The request exceeds the model's context window."""


class ModelNotFoundError(ProviderError):
    """The provider does not serve the requested model."""


class ModelRefusalError(ProviderError):
    """The provider is available, but returned no usable response to this request."""


class ProviderTimeoutError(ProviderError):
    """No response arrived within the timeout."""
