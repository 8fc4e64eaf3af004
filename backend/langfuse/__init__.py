"""Langfuse as the remote of the local store. The HTTP client is imported only when the Langfuse keys are set."""

lazy from .client import LangfuseClient
lazy from .connection import create_langfuse_client, find_langfuse_errors
lazy from .errors import RemoteError
lazy from .export.upload import stream_run, upload_run
lazy from .runs import open_run, pull_suite
lazy from .settings import is_langfuse_configured

__all__ = [
    "LangfuseClient",
    "RemoteError",
    "create_langfuse_client",
    "find_langfuse_errors",
    "is_langfuse_configured",
    "open_run",
    "pull_suite",
    "stream_run",
    "upload_run",
]
