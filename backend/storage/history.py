"""The most recent trials of each scenario, read without deserializing traces or complete results."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import orjson

from ...contract import Run
from ...contract.results.trial import Verdict
from .store import Store

type ScenarioAgentKey = tuple[str, str]
"""A scenario id and an agent name."""

# The first three identify the trial. The others are the fields of `TrialHistoryRow` that follow `run`, in order.
_SELECT_FIELDS = """
    SELECT json_extract(
        CAST(body AS TEXT), '$.scenario', '$.agent', '$.trial', '$.attempt', '$.verdict', '$.scenario_hash',
        '$.duration_secs', '$.usage.cost_usd', '$.actor_cost_usd', '$.judgement.usage.cost_usd',
        '$.user_usage.cost_usd'
    )
    FROM results WHERE run = ? ORDER BY graded_at LIMIT ?
"""


class TrialHistoryRow(NamedTuple):
    """The verdict, duration and costs of a stored trial's last attempt."""

    run: Run
    attempt: int
    verdict: Verdict
    scenario_hash: str | None
    duration_seconds: float | None
    agent_usd: float | None
    actor_usd: float | None
    judge_usd: float | None
    user_usd: float | None


def load_latest_trials(
    store: Store,
    runs: Iterable[Run],
    scenarios: Collection[str],
    agents: Collection[str],
    *,
    only_priced: bool = False,
    max_rows: int = 2**62,
) -> dict[ScenarioAgentKey, list[TrialHistoryRow]]:
    """For each scenario and agent, return its trials in the first of `runs` that has any.

    Args:
        store: The store that contains `runs`.
        runs: The runs to search, in order of preference.
        scenarios: The scenario ids to look for.
        agents: The agent names to look for.
        only_priced: Whether to ignore trials that are inconclusive or have no agent cost.
        max_rows: The number of results after which the search stops.
    """
    latest_trials: dict[ScenarioAgentKey, list[TrialHistoryRow]] = {}
    missing_by_agent = {agent: set(scenarios) for agent in agents}
    remaining_rows = max_rows
    for run in runs:
        if all(missing_by_agent[agent].isdisjoint(run.scenarios) for agent in run.agents if agent in missing_by_agent):
            continue
        rows = [row for part_id in run.storage_ids for row in store.fetch_rows(_SELECT_FIELDS, part_id, remaining_rows)]
        for (scenario, agent, _), trial in _select_last_attempts(run, rows, missing_by_agent).items():
            if not only_priced or (trial.agent_usd is not None and trial.verdict != "inconclusive"):
                latest_trials.setdefault((scenario, agent), []).append(trial)
                missing_by_agent[agent].discard(scenario)
        remaining_rows -= len(rows)
        if remaining_rows <= 0 or not any(missing_by_agent.values()):
            break
    return latest_trials


def _select_last_attempts(
    run: Run, rows: Iterable[tuple[str]], scenarios_by_agent: dict[str, set[str]]
) -> dict[tuple[str, str, int], TrialHistoryRow]:
    """Return the last attempt of each trial in `scenarios_by_agent`, keyed by scenario, agent and trial number."""
    trials: dict[tuple[str, str, int], TrialHistoryRow] = {}
    for (row,) in rows:
        scenario, agent, trial_number, *fields = orjson.loads(row)
        if scenario not in scenarios_by_agent.get(agent, ()):
            continue
        trial = TrialHistoryRow(run, *fields)
        previous = trials.get((scenario, agent, trial_number))
        if previous is None or trial.attempt >= previous.attempt:
            trials[scenario, agent, trial_number] = trial
    return trials
