"""Runs the audit's trials in a child process that has no network, no secrets and its own local store.

With `--live`, it has the network and the secrets.

The child is a new interpreter. The caller may have threads, as a notebook does, which makes `fork` unsafe, and only a
single-threaded process can enter a user namespace.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import cloudpickle  # pyright: ignore[reportMissingTypeStubs]

from ...backend import Suite
from ...backend.langfuse.settings import LANGFUSE_KEY_VARIABLES
from ...backend.logging import configure_logging
from ...backend.process.network_namespace import isolate_network
from ...backend.redaction import is_secret_name
from ...contract import UsageError
from ...contract.checks.base import CHECK_TYPES
from ..agents.registry import AGENT_KINDS
from ..planning.options import RunOptions
from ..planning.plan import Plan
from ..transcripts import FORMATS
from ..trial.collectors import COLLECTORS, get_collector_names
from .solutions import SolutionRunResult, run_solution_trials

logger = logging.getLogger(__name__)

_REQUEST_FILE_NAME = "request.pickle"
_RESPONSE_FILE_NAME = "response.pickle"
# `multiprocessing` would import the caller's `__main__` again, which reruns a script that has no guard.
_CHILD_SCRIPT = f"""
import sys
directory, mode, *sys.path[:] = sys.argv[1:]
from {__name__} import run_child
run_child(directory, live=mode == "live")
"""
_REGISTRIES: dict[str, dict[str, Any]] = {
    "checks": CHECK_TYPES,
    "collectors": COLLECTORS,
    "agents": AGENT_KINDS,
    "formats": FORMATS,
}


class _Request(NamedTuple):
    options: RunOptions
    cassette_directory: Path | None
    extensions: dict[str, dict[str, Any]]
    """The entries to add to each of `_REGISTRIES`."""
    debug: bool


def run_solutions(
    plan: Plan, scenario_ids: Sequence[str], cassette_directory: Path | None
) -> dict[str, SolutionRunResult]:
    """Run the solution and an idle agent for each scenario, in an isolated child process.

    Args:
        plan: The audit's plan. The child loads its suite again from the same options.
        scenario_ids: The scenarios to run.
        cassette_directory: The directory of the cassettes to replay, in place of the default.

    Returns:
        The result for each of `scenario_ids`.
    """
    options = replace(plan.options, agents=(), scenarios=scenario_ids, limit=None, retries=0)
    request = _Request(options, cassette_directory, _find_extensions(plan.suite), logger.isEnabledFor(logging.DEBUG))
    try:
        pickled_request = cloudpickle.dumps(request)  # pyright: ignore[reportUnknownMemberType]
    except (TypeError, pickle.PicklingError) as error:
        raise UsageError(
            f"the audit cannot send a registered check or collector to its child process ({error}); "
            "define it in a file that the profile's 'plugins' lists"
        ) from None

    with TemporaryDirectory(prefix="evals-audit-") as directory:
        Path(directory, _REQUEST_FILE_NAME).write_bytes(pickled_request)
        exit_code = _run_child_process(directory, live=options.live)
        response_path = Path(directory, _RESPONSE_FILE_NAME)
        if exit_code != 0 or not response_path.exists():
            raise OSError(f"the process that runs the solutions ended early, with exit code {exit_code}")
        return pickle.loads(response_path.read_bytes())


def run_child(directory: str, *, live: bool) -> None:
    """The child's entry point. It reads the request from `directory`, and writes the response there.

    If `live`, it keeps its network access.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        # This precedes unpickling, which can import libraries that start threads.
        is_network_isolated = not live and isolate_network()
        request: _Request = pickle.loads(Path(directory, _REQUEST_FILE_NAME).read_bytes())
        configure_logging(request.debug)
        for registry_name, entries in request.extensions.items():
            _REGISTRIES[registry_name].update(entries)
        results = run_solution_trials(
            request.options, request.cassette_directory, is_network_isolated=is_network_isolated
        )
        Path(directory, _RESPONSE_FILE_NAME).write_bytes(pickle.dumps(results))


def _run_child_process(directory: str, *, live: bool) -> int:
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in LANGFUSE_KEY_VARIABLES and (live or not is_secret_name(name))
    }
    env["EVALS_HOME"] = os.path.join(directory, "store")
    argv = [sys.executable, "-c", _CHILD_SCRIPT, directory, "live" if live else "confined", *sys.path]
    # In its own process group, the child gets Ctrl-C only through this process, so a second one cannot abort cleanup.
    process = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, process_group=0)
    logger.debug("started audit process %d", process.pid)
    try:
        return process.wait()
    finally:
        process.terminate()
        logger.debug("audit process %d exited with code %d", process.pid, process.wait())


def _find_extensions(suite: Suite) -> dict[str, dict[str, Any]]:
    """Return the registry entries that `suite` uses and that the calling program registered itself."""
    used_names: dict[str, Collection[str]] = {
        "checks": {check.type for task in suite.tasks for check in task.scenario.list_all_checks()},
        "collectors": {name for task in suite.tasks for name in get_collector_names(task.case)},
        "agents": {agent.kind for agent in suite.profile.agents},
        "formats": {agent.format for agent in suite.profile.agents},
    }
    return {
        registry_name: {
            name: entry
            for name, entry in registry.items()
            if name in used_names[registry_name] and not _is_loaded_with_suite(entry)
        }
        for registry_name, registry in _REGISTRIES.items()
    }


def _is_loaded_with_suite(entry: object) -> bool:
    """Built-in entries and those of a profile's plug-in files are registered when the child loads the suite."""
    return getattr(entry, "__module__", "").startswith(("trace_evals.", "trace_evals_plugin_"))
