"""Helpers that inspect the stored data and the processes of a finished run."""

from contextlib import suppress
from pathlib import Path


def dump_local_store(project):
    """Return every byte in the local store of `project` as text, plus its decoded traces, which may be compressed."""
    content = b"".join(path.read_bytes() for path in (project.root / ".evals").rglob("*") if path.is_file())
    return content.decode("latin-1") + str(project.read_traces())


def get_mcp_calls(trace):
    """Return the MCP calls in the JSON `trace`."""
    return [call for call in trace["tool_calls"] if call["server"]]


def get_command_calls(trace):
    """Return the shell commands in the JSON `trace`."""
    return [call for call in trace["tool_calls"] if call["command"]]


def get_check_statuses(trial):
    """Return the status of each check in the JSON `trial`."""
    return [check["status"] for check in trial["checks"]]


def find_processes_by_marker(marker):
    """Return the ids of live processes whose command line contains `marker`."""
    pids = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if marker.encode() in path.read_bytes():
                pids.append(int(path.parent.name))
    return pids
