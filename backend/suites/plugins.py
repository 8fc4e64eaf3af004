"""Load plug-ins: modules that register checks, agents or evidence collectors when they are imported."""

import importlib.util
import logging
import sys
import traceback
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from ...contract import UsageError, hash_bytes
from ..system.paths import format_path

logger = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "trace_evals.plugins"


@cache
def load_installed_plugins() -> None:
    """Import each entry point in `ENTRY_POINT_GROUP`, once per process. Raises `UsageError` if one fails."""
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        logger.debug("loading the installed plug-in %s", entry_point.value)
        try:
            entry_point.load()
        except Exception as error:
            raise UsageError(f"the plug-in {entry_point.value} failed to load ({error!r}); fix or remove it") from None


def load_plugin_file(path: Path, *, original_path: Path | None = None) -> None:
    """Execute a Python file as a module.

    Args:
        path: The file.
        original_path: The path of the original, if `path` is a copy. The module name is derived from it, so that
            classes that were pickled on another machine can be found.

    Raises:
        UsageError: The file is not a Python module, or it raised an exception.
    """
    module_name = f"trace_evals_plugin_{hash_bytes(bytes(original_path or path))[:12]}"
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise UsageError(f"{format_path(path)}:1:1: a plug-in must be a .py file; rename it")
    module = importlib.util.module_from_spec(spec)
    sys.modules[module_name] = module
    logger.debug("loading the plug-in %s", path)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise UsageError(
            f"{format_path(path)}:{line}:1: the plug-in raised {type(error).__name__}: {error}; fix it"
        ) from None
