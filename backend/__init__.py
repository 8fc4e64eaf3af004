"""The I/O that several packages share: suite files, the local store, processes, sandboxes, models and Langfuse."""

lazy from .langfuse import (
    RemoteError,
    create_langfuse_client,
    is_langfuse_configured,
    open_run,
    pull_suite,
    stream_run,
    upload_run,
)
lazy from .process.output_buffer import BoundedBuffer
lazy from .process.reaper import Reaper
lazy from .process.runner import Launch, ProcessResult, RunInterruptedError, run_process
lazy from .project import PACKAGE_ROOT, Project
lazy from .redaction import Redactor
lazy from .sandbox.base import Sandbox
lazy from .storage import Store, StoreError
lazy from .suites.loader import load_suite
lazy from .suites.models import Suite, Task
lazy from .suites.warnings import collect_warnings
lazy from .suites.yaml_file import YamlFile
lazy from .system.paths import format_path

__all__ = [
    "PACKAGE_ROOT",
    "BoundedBuffer",
    "Launch",
    "ProcessResult",
    "Project",
    "Reaper",
    "Redactor",
    "RemoteError",
    "RunInterruptedError",
    "Sandbox",
    "Store",
    "StoreError",
    "Suite",
    "Task",
    "YamlFile",
    "collect_warnings",
    "create_langfuse_client",
    "format_path",
    "is_langfuse_configured",
    "load_suite",
    "open_run",
    "pull_suite",
    "run_process",
    "stream_run",
    "upload_run",
]
