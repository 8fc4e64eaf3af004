"""Implements `--repeats auto`: creates trials for each scenario until the stopping rule is satisfied."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...backend import Task
from ...backend.storage.history import ScenarioAgentKey
from ...contract import TrialResult
from ...contract.results.run import AutoRepeats
from ..agents import Agent
from ..planning.job import Job


class AutoRepeatScheduler:
    """Creates only the jobs that are required whatever the running trials' outcomes are, so that none is wasted.

    Args:
        settings: The thresholds and the maximum number of trials.
        tasks: The selected tasks.
        agents: The arms.
        last_attempts: The last stored attempt of each trial of a resumed run.
    """

    def __init__(
        self,
        settings: AutoRepeats,
        tasks: Sequence[Task],
        agents: Sequence[Agent],
        last_attempts: Iterable[TrialResult],
    ) -> None:
        self._settings = settings
        self._tasks_and_agents = {(task.scenario.id, agent.name): (task, agent) for task in tasks for agent in agents}
        self._scheduled_counts: dict[ScenarioAgentKey, int] = {}
        self._outcomes: defaultdict[ScenarioAgentKey, dict[int, bool | None]] = defaultdict(dict)
        """Whether each trial passed, by trial number."""
        self._faulted_attempt_counts: defaultdict[ScenarioAgentKey, dict[int, int]] = defaultdict(dict)
        """The attempt count of each stored trial that ended in an infrastructure error, by trial number."""
        for result in last_attempts:
            key = (result.scenario, result.agent)
            if result.fault:
                self._faulted_attempt_counts[key][result.trial] = result.attempt
            else:
                self._outcomes[key][result.trial] = result.passed

    def get_initial_jobs(self) -> list[Job]:
        """Return the jobs that are required at the start, ordered by trial number."""
        jobs = [job for key in self._tasks_and_agents for job in self._create_jobs(key)]
        return sorted(jobs, key=lambda job: job.trial)

    def get_next_jobs(self, result: TrialResult) -> list[Job]:
        """Record the final `result` of a trial, and return the additional jobs that are now required."""
        key = (result.scenario, result.agent)
        self._outcomes[key][result.trial] = result.passed
        return self._create_jobs(key)

    def _create_jobs(self, key: ScenarioAgentKey) -> list[Job]:
        task, agent = self._tasks_and_agents[key]
        outcomes = self._outcomes[key]
        faulted_attempt_counts = self._faulted_attempt_counts[key]
        scheduled_count = self._scheduled_counts.get(key, 0)
        status = self._settings.get_stopping_rule(agent.name).compute_status(outcomes)
        # A resumed run retries every faulted trial, even one after the trial at which the rule now stops.
        required_count = max(scheduled_count, status.required_trials, *faulted_attempt_counts)
        self._scheduled_counts[key] = required_count
        return [
            Job(task, agent, trial_number, faulted_attempt_counts.get(trial_number, 0))
            for trial_number in range(scheduled_count + 1, required_count + 1)
            if trial_number not in outcomes
        ]
