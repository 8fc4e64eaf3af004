"""Uses earlier runs to select the scenarios to rerun and to order a run's jobs."""

from collections.abc import Iterator, Mapping, Sequence
from math import log2
from statistics import fmean

from ...backend import Store, Task
from ...backend.storage.history import TrialHistoryRow, load_latest_trials
from ...backend.storage.runs import MAIN_SERIES
from ...contract import Run, UsageError
from ...contract.results.run import Shard
from .job import Job
lazy from ...backend.storage.shards import are_sibling_shards

_MIN_DURATION_SECONDS = 0.05
"""Shorter durations count as equal."""
_ROWS_PER_SCENARIO_AND_AGENT = 3
_MIN_ROW_LIMIT = 2000


def iter_comparable_runs(store: Store, run: Run) -> Iterator[Run]:
    """Yield the runs in `store` that have the suite and rehearsal mode of `run` and were not imported, newest first."""
    for other in store.iter_primary_runs(run.suite):
        if other.rehearsal == run.rehearsal and not other.imported:
            yield other


def select_tasks_to_rerun(
    store: Store, run: Run, tasks: Sequence[Task], shard: Shard | None, *, failed: bool, changed: bool
) -> list[Task]:
    """Select tasks by each agent's latest trials, taken from the run's series or else from the main series.

    Args:
        store: The local store.
        run: The planned run.
        tasks: The candidates.
        shard: The shard that is being planned, if any.
        failed: Select a task if one of those trials did not pass.
        changed: Select a task if none of those trials is conclusive for its current definition.

    Raises:
        UsageError: Only `failed` is set, and there is no earlier trial.
    """
    scenario_ids = [task.scenario.id for task in tasks]
    latest_trials = load_latest_trials(store, _iter_reference_runs(store, run, shard), scenario_ids, run.agents)
    if not (latest_trials or changed):
        raise _build_no_history_error(store, run)

    def needs_rerun(task: Task, agent_name: str) -> bool:
        trials = latest_trials.get((task.scenario.id, agent_name), [])
        if failed and any(trial.verdict != "pass" for trial in trials):
            return True
        return changed and not any(_is_current_trial(trial, task, run) for trial in trials)

    return [task for task in tasks if any(needs_rerun(task, agent_name) for agent_name in run.agents)]


def _iter_reference_runs(store: Store, run: Run, shard: Shard | None) -> Iterator[Run]:
    for series in dict.fromkeys([run.series, MAIN_SERIES]):
        for other in iter_comparable_runs(store, run):
            if other.series != series or other.replayed != run.replayed:
                continue
            # All shards must split the same task list, so the results of shards that started earlier are ignored.
            if not (shard and are_sibling_shards(list(store.expand_shards([other])), run, shard)):
                yield other


def _build_no_history_error(store: Store, run: Run) -> UsageError:
    hint = "run it first"
    if latest_run := next(store.iter_primary_runs(run.suite), None):
        hint = f"the last run had {', '.join(latest_run.agents)} in the series {latest_run.series}"
    agents = ", ".join(run.agents) or "any agent"
    return UsageError(f"--only-failed found no earlier run like this one, of {run.suite} with {agents}; {hint}")


def _is_current_trial(trial: TrialHistoryRow, task: Task, run: Run) -> bool:
    """The scenario hash does not cover skills, scripts or variants, so those are compared separately."""
    return (
        trial.scenario_hash == task.case.hash
        and trial.verdict != "inconclusive"
        and (run.script_hashes or {}).get(task.scenario.id) == (trial.run.script_hashes or {}).get(task.scenario.id)
        and _are_shared_keys_equal(run.agent_files or {}, trial.run.agent_files or {})
        and _are_shared_keys_equal(run.variants or {}, trial.run.variants or {})
    )


def _are_shared_keys_equal(left: Mapping[str, object], right: Mapping[str, object]) -> bool:
    return all(left[key] == right[key] for key in left.keys() & right.keys())


def sort_jobs_by_duration(store: Store, run: Run, jobs: list[Job], *, by_round: bool) -> list[Job]:
    """Sort jobs longest first, so that a long trial does not start last and delay the end of the run.

    Scenarios whose durations are within a factor of two stay interleaved, so that a brief outage of a service cannot
    affect all repeats of one scenario. A scenario without history counts as the longest. Serial scenarios keep their
    written order.

    Args:
        store: The local store, which holds the earlier durations.
        run: The planned run.
        jobs: The jobs to sort.
        by_round: Whether all jobs of one repeat number precede those of the next.
    """
    durations = _load_scenario_durations(store, run)
    max_duration = max(durations.values(), default=0)
    if max_duration <= _MIN_DURATION_SECONDS:
        return jobs

    def get_sort_key(job: Job) -> tuple[int, int, float]:
        scenario = job.task.scenario
        duration = max_duration if scenario.serial else durations.get(scenario.id, max_duration)
        duration_bucket = 0 if by_round else int(log2(max_duration / duration))
        return duration_bucket, job.trial, -duration

    return sorted(jobs, key=get_sort_key)


def _load_scenario_durations(store: Store, run: Run) -> dict[str, float]:
    """Return the mean duration in seconds of each scenario's slowest agent."""
    max_rows = max(_MIN_ROW_LIMIT, _ROWS_PER_SCENARIO_AND_AGENT * len(run.scenarios) * len(run.agents))
    runs = iter_comparable_runs(store, run)
    durations: dict[str, float] = {}
    for (scenario_id, _), trials in load_latest_trials(
        store, runs, run.scenarios, run.agents, max_rows=max_rows
    ).items():
        mean_duration = fmean(trial.duration_seconds or 0 for trial in trials)
        durations[scenario_id] = max(durations.get(scenario_id, _MIN_DURATION_SECONDS), mean_duration)
    return durations
