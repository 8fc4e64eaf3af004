"""Selects the tasks of a run: by the filter options, then by history, then by shard."""

import os
from pathlib import Path

from ...backend import Project, Store, Suite, Task, pull_suite
from ...backend.langfuse.settings import is_langfuse_configured
from ...backend.system.ci import get_pipeline_id
from ...contract import Run, Selection, hash_json
from ...contract.results.run import Shard
from .history import select_tasks_to_rerun
from .options import RunOptions
from .sharding import select_shard_tasks

_PER_SHARD_FIELDS = {"id", "started_at", "ci", "sandbox", "judge"}
"""The fields of `Run` that may differ between the shards of one group."""


def build_selection(options: RunOptions, suite: Suite) -> Selection:
    """Return the filters of `options` as a run stores them, with paths relative to the root of `suite`."""
    paths = [Path(file).resolve() for file in options.files]
    scenarios = tuple(options.scenarios)
    if suite.translation:
        files = suite.translation.selected_files if paths else ()
        scenarios = tuple(name.strip() for entry in scenarios for name in entry.split(","))
    elif suite.profile_file.path in paths:
        files = ()
    else:
        files = tuple(os.path.relpath(path, suite.root) for path in paths)
    return Selection(
        files=files,
        owners=tuple(options.owners),
        subjects=tuple(options.subjects),
        tags=tuple(options.tags),
        scenarios=scenarios,
        limit=options.limit,
    )


def filter_tasks(
    run: Run, tasks: list[Task], options: RunOptions, project: Project, resumed_run: Run | None
) -> tuple[Run, list[Task]]:
    """Apply `--only-failed`, `--changed` and `--shard`.

    Args:
        run: The run before filtering.
        tasks: The tasks that match the run's selection.
        options: The requested options.
        project: The project whose local store holds the history.
        resumed_run: The stored run, if it is being resumed. A resumed shard keeps its scenarios.

    Returns:
        The updated run and the remaining tasks.
    """
    if resumed_run:
        if not resumed_run.shard:
            return run, tasks
        shard_scenarios = set(resumed_run.scenarios)
        tasks = [task for task in tasks if task.scenario.id in shard_scenarios]
        return run.model_copy(update={"scenarios": resumed_run.scenarios}), tasks

    index, count = options.shard_index_and_count
    shard = None
    if count > 1:
        shard = Shard(index=index, count=count, group="", pipeline=get_pipeline_id(os.environ), all_scenarios=[])
    if options.only_failed or options.changed:
        run, tasks = _filter_by_history(run, tasks, options, project, shard)
    if shard and tasks:
        run, tasks = _filter_by_shard(run, tasks, shard)
    return run, tasks


def _filter_by_history(
    run: Run, tasks: list[Task], options: RunOptions, project: Project, shard: Shard | None
) -> tuple[Run, list[Task]]:
    with Store(project.data_directory, create=is_langfuse_configured()) as store:
        pull_suite(store, run.suite)
        tasks = select_tasks_to_rerun(store, run, tasks, shard, failed=options.only_failed, changed=options.changed)
    tasks = tasks[: options.limit]
    scenario_ids = [task.scenario.id for task in tasks]
    selection = run.selection.model_copy(update={"scenarios": tuple(scenario_ids)})
    return run.model_copy(update={"scenarios": scenario_ids, "selection": selection}), tasks


def _filter_by_shard(run: Run, tasks: list[Task], shard: Shard) -> tuple[Run, list[Task]]:
    commit = run.ci.commit if run.ci else None
    group = hash_json([run.model_dump(exclude=_PER_SHARD_FIELDS), shard.count, shard.pipeline, commit])
    shard = shard.model_copy(update={"group": group, "all_scenarios": run.scenarios})
    tasks = select_shard_tasks(tasks, shard.index, shard.count)
    return run.model_copy(update={"scenarios": [task.scenario.id for task in tasks], "shard": shard}), tasks
