"""Creation of a Langfuse client from the environment."""

import os

from ...contract import UsageError
from ...contract.events import EventHandler, ignore_event
from .errors import RemoteError
from .settings import LANGFUSE_KEY_VARIABLES, get_base_url, get_wait_seconds, is_langfuse_configured
lazy from .client import LangfuseClient

CONNECT_TIMEOUT_SECONDS = 3
"""The timeout for a connection attempt where the command can continue without Langfuse."""


def create_langfuse_client(on_event: EventHandler = ignore_event) -> LangfuseClient:
    """Return a client that reports rate limits to `on_event`. It connects on its first request.

    Raises:
        UsageError: The keys are not set, or a Langfuse variable is invalid.
    """
    if not is_langfuse_configured():
        raise UsageError(f"no Langfuse keys are set; export {', '.join(LANGFUSE_KEY_VARIABLES)} and LANGFUSE_BASE_URL")
    wait_seconds = get_wait_seconds()
    public_key, secret_key = (os.environ[name].strip() for name in LANGFUSE_KEY_VARIABLES)
    return LangfuseClient(get_base_url(), public_key, secret_key, wait_seconds=wait_seconds, on_event=on_event)


def find_langfuse_errors() -> list[str]:
    """Return the configuration errors that should stop a run, such as invalid keys or an unsupported server version.

    An unreachable server is not an error, because results can be uploaded later.
    """
    try:
        if is_langfuse_configured():
            with create_langfuse_client() as client:
                client.connect(timeout=CONNECT_TIMEOUT_SECONDS)
    except UsageError as error:
        return list(error.problems)
    except RemoteError:
        pass
    return []
