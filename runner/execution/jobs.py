"""Derives the jobs of a plan from the attempts that are already stored."""

from collections.abc import Sequence

from ...backend import Store
from ...contract import TrialResult
from ..planning.history import sort_jobs_by_duration
from ..planning.job import Job
from ..planning.plan import Plan
from .cost_budget import CostBudget
from .job_queue import JobQueue
lazy from .auto_repeats import AutoRepeatScheduler


def build_jobs(plan: Plan) -> list[Job]:
    """Return the jobs with which `plan` would start. With `--repeats auto`, more can follow."""
    jobs, _ = _build_initial_jobs(plan, plan.earlier_results)
    return jobs


def build_job_queue(plan: Plan, store: Store, results: Sequence[TrialResult], budget: CostBudget | None) -> JobQueue:
    """Return the queue of the jobs that remain to be run.

    Args:
        plan: The plan to execute.
        store: The local store, whose history determines the order.
        results: The attempts that the run has already stored.
        budget: The cost limit, if any.
    """
    jobs, auto_scheduler = _build_initial_jobs(plan, results)
    # Tasks that share a working directory may depend on each other, so they keep their order.
    if len(jobs) > 1 and not any(task.settings.working_directory for task in plan.tasks):
        jobs = sort_jobs_by_duration(store, plan.run, jobs, by_round=budget is not None)
    return JobQueue(jobs, budget, auto_scheduler.get_next_jobs if auto_scheduler else None)


def _build_initial_jobs(plan: Plan, results: Sequence[TrialResult]) -> tuple[list[Job], AutoRepeatScheduler | None]:
    ordered_results = sorted(results, key=lambda result: result.attempt)
    last_attempts = {(result.scenario, result.agent, result.trial): result for result in ordered_results}
    if plan.run.auto_repeats:
        auto_scheduler = AutoRepeatScheduler(plan.run.auto_repeats, plan.tasks, plan.agents, last_attempts.values())
        return auto_scheduler.get_initial_jobs(), auto_scheduler

    jobs: list[Job] = []
    # Arms are interleaved, so that a brief outage of a service affects all of them equally.
    for trial_number in range(1, plan.run.repeats + 1):
        for task in plan.tasks:
            if trial_number > plan.run.get_repeat_count(task.scenario.id):
                continue
            for agent in plan.agents:
                last_attempt = last_attempts.get((task.scenario.id, agent.name, trial_number))
                if last_attempt is None:
                    jobs.append(Job(task, agent, trial_number, 0))
                elif last_attempt.fault:
                    jobs.append(Job(task, agent, trial_number, last_attempt.attempt))
    return jobs, None
