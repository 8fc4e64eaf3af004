"""Load a profile and its scenario files, and report all of their errors together."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ...contract import UsageError
from ..project import Project
from .models import Suite, Task
from .paths import SuitePaths
from .plugins import load_installed_plugins
from .profile_loader import load_profile
from .scenarios.loader import ScenarioLoader
from .yaml_file import YamlFile

logger = logging.getLogger(__name__)


def load_suite(project: Project, name: str, extra_files: Sequence[Path] = ()) -> Suite:
    """Load and validate a suite.

    Args:
        project: The project to look in.
        name: The name of the suite.
        extra_files: Scenario files from outside the suite's directory.

    Raises:
        UsageError: One or more files are invalid. Its `problems` lists every error.
    """
    profile_path = project.get_profile_path(name)
    load_installed_plugins()
    paths = SuitePaths(profile_path)
    loaded_profile = load_profile(profile_path, paths)
    loader = ScenarioLoader(loaded_profile, paths)
    owners_by_path = dict(paths.iter_scenario_files())
    for path in extra_files:
        owners_by_path.setdefault(path, None)

    files: list[YamlFile] = []
    tasks: list[Task] = []
    errors_by_path: dict[Path, Sequence[str]] = {}
    for path, owner in owners_by_path.items():
        try:
            file = YamlFile.read(path)
            file_tasks, errors_by_path[path] = loader.load_file(file, owner)
        except UsageError as error:
            errors_by_path[path] = error.problems
            continue
        if file_tasks:
            tasks += file_tasks
            files.append(file)

    errors = list(loaded_profile.errors)
    paths_with_tasks = {file.path for file in files}
    for path, file_errors in errors_by_path.items():
        # A YAML file that a scenario uses as a fixture is data, not an invalid scenario file.
        if file_errors and (path in paths_with_tasks or not paths.is_referenced(path)):
            errors += file_errors
    if errors:
        raise UsageError(*dict.fromkeys(errors))
    logger.debug("loaded %d tasks from %d files of the suite %s", len(tasks), len(files), name)
    return Suite(loaded_profile.profile, loaded_profile.file, paths.root, tasks, files)
