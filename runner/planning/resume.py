"""Validates that a stored run can be resumed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...backend import Task
from ...contract import Run, Selection, TrialResult, UsageError
from ..trial.cassette_store import DEFAULT_CASSETTE_DIRECTORY
from .options import RunOptions

_STALE_HINT = "undo the change, or start a new run"


def validate_resume_options(options: RunOptions, selection: Selection, run: Run, root: Path) -> None:
    """Raise `UsageError` if a run cannot be resumed, or if an option conflicts with it.

    Args:
        options: The options of the resuming command.
        selection: The filters in those options.
        run: The stored run.
        root: The project's root directory.
    """
    if run.imported:
        raise UsageError(f"run {run.id} was imported, so there is nothing to resume")
    if run.joined:
        raise UsageError(f"run {run.id} is made of shards; resume the unfinished ones of {', '.join(run.joined)}")
    repeats = options.repeats
    stored_shard = (run.shard.index, run.shard.count) if run.shard else (1, 1)
    stored_cassette_directory = run.cassette_folder or DEFAULT_CASSETTE_DIRECTORY
    stored_max_repeats = run.auto_repeats.most if run.auto_repeats else None
    conflicts = {
        "--suite": options.suite not in (None, run.suite),
        "--agent": (options.agents or options.models) and set(options.get_arm_names()) != set(run.unchanged_agents),
        "--variant": options.variants and set(options.variants) != set(run.variant_names),
        "--judge": options.judges and set(options.judges) != set(run.judges or ()),
        "--no-judge": options.no_judge and run.judges,
        "--rehearse": options.rehearse and not run.rehearsal,
        "--record": options.record and run.cassette_mode != "record",
        "--replay": options.replay and not run.replayed,
        "--live-on-miss": options.live_on_miss and run.cassette_mode == "replay",
        "--cassettes": options.get_cassette_directory(root) not in (None, stored_cassette_directory),
        "--series": options.series not in (None, run.series),
        "a filter": selection.to_data() and selection != run.selection,
        "--only-failed or --changed": (options.only_failed or options.changed) and not run.selection.scenarios,
        "--shard": options.shard and options.shard_index_and_count != stored_shard,
        "--repeats": repeats is not None and (repeats == "auto") != bool(run.auto_repeats),
        "a lower --repeats": isinstance(repeats, int) and not run.auto_repeats and repeats < run.repeats,
        "a higher --repeats for one shard": isinstance(repeats, int) and run.shard and repeats > run.repeats,
        "--max-repeats": options.max_repeats not in (None, stored_max_repeats),
    }
    if conflicting_options := [option for option, is_conflict in conflicts.items() if is_conflict]:
        raise UsageError(
            f"{' and '.join(conflicting_options)} would change run {run.id}; remove that, or start a new run"
        )


def find_stale_errors(run: Run, stored_run: Run, tasks: Sequence[Task], results: Sequence[TrialResult]) -> list[str]:
    """Return an error for each edit that invalidates the finished trials of a resumed run.

    Args:
        run: The run as planned from the current files.
        stored_run: The run as it was stored.
        tasks: The current tasks.
        results: The stored attempts.
    """
    finished_results = [result for result in results if not result.fault]
    errors = [*_find_stale_scenarios(run, tasks, finished_results), *_find_stale_variants(run, stored_run)]
    if finished_results:
        errors += _find_stale_agent_files(run, stored_run)
        errors += _find_stale_scripts(run, stored_run, finished_results)
    return errors


def _find_stale_scenarios(run: Run, tasks: Sequence[Task], results: Sequence[TrialResult]) -> Iterator[str]:
    task_hashes = {task.scenario.id: task.task_hash for task in tasks}
    stale_ids = {result.scenario for result in results if task_hashes.get(result.scenario) != result.task_hash}
    for scenario_id in sorted(stale_ids):
        yield (
            f"the scenario {scenario_id} was changed or removed since run {run.id} (its prompt, limits, fixtures, "
            f"setup, servers or agents), so its finished trials are stale; {_STALE_HINT}"
        )


def _find_stale_scripts(run: Run, stored_run: Run, results: Sequence[TrialResult]) -> Iterator[str]:
    current_hashes = run.script_hashes or {}
    finished_ids = {result.scenario for result in results}
    for scenario_id, stored_hash in (stored_run.script_hashes or {}).items():
        if scenario_id in finished_ids and current_hashes.get(scenario_id) != stored_hash:
            yield (
                f"a script of the scenario {scenario_id} (for setup, verify, cleanup, a server or a plug-in) was "
                f"changed since run {run.id}, so its finished trials are stale; {_STALE_HINT}"
            )


def _find_stale_variants(run: Run, stored_run: Run) -> Iterator[str]:
    stored_arms = stored_run.variants or {}
    stale_names = {arm.variant for name, arm in (run.variants or {}).items() if arm != stored_arms.get(name)}
    for name in sorted(stale_names):
        yield f"the variant {name} was changed since run {run.id}, so its trials are stale; {_STALE_HINT}"


def _find_stale_agent_files(run: Run, stored_run: Run) -> Iterator[str]:
    current_hashes = run.agent_files or {}
    for path, stored_hash in (stored_run.agent_files or {}).items():
        if current_hashes.get(path) != stored_hash:
            yield f"{path} was changed since run {run.id}, so its finished trials are stale; {_STALE_HINT}"
