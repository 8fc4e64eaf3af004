"""Errors in communicating with Langfuse."""

from ...contract import EvalsError


class RemoteError(EvalsError):
    """Langfuse could not be reached, or returned an unusable response."""


class TransientError(RemoteError):
    """A request failed, but may succeed when it is retried.

    Attributes:
        retry_after: The delay in seconds that the server requested, if any.
        may_have_succeeded: Whether the server may have processed the request despite the failure.
    """

    def __init__(self, message: str, *, retry_after: float | None = None, may_have_succeeded: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.may_have_succeeded = may_have_succeeded


class RequestRejectedError(RemoteError):
    """The server rejected a request with the HTTP `status`, and would reject a retry too."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
