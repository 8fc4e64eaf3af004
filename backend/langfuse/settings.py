"""The environment variables that configure Langfuse."""

import os

from ...contract import UsageError

LANGFUSE_KEY_VARIABLES = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
DEFAULT_BASE_URL = "https://cloud.langfuse.com"
WAIT_VARIABLE = "EVALS_LANGFUSE_WAIT"
DEFAULT_WAIT_SECONDS = 20


def is_langfuse_configured() -> bool:
    """Return whether the Langfuse keys are set.

    Raises:
        UsageError: Only one of the two keys is set.
    """
    present = [name for name in LANGFUSE_KEY_VARIABLES if os.environ.get(name, "").strip()]
    if len(present) == 1:
        (missing,) = set(LANGFUSE_KEY_VARIABLES) - set(present)
        raise UsageError(f"{present[0]} is set but {missing} is not; set both to use Langfuse, or neither")
    return bool(present)


def get_base_url() -> str:
    """Return the server's URL, with the same precedence of variables as the Langfuse SDK."""
    return (os.environ.get("LANGFUSE_BASE_URL") or os.environ.get("LANGFUSE_HOST") or DEFAULT_BASE_URL).strip()


def get_wait_seconds() -> float:
    """Return how long requests are retried without progress.

    Raises:
        UsageError: `EVALS_LANGFUSE_WAIT` is not a positive number.
    """
    value = os.environ.get(WAIT_VARIABLE, "").strip()
    if not value:
        return DEFAULT_WAIT_SECONDS
    if not value.replace(".", "", 1).isdecimal() or not float(value):
        raise UsageError(f"{WAIT_VARIABLE} must be a number of seconds above 0, got '{value}'")
    return float(value)
