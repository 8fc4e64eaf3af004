"""Decides which job starts next."""

import threading
from collections import deque
from collections.abc import Callable, Iterable

from ...contract import TrialResult
from ..planning.job import Job
from .cost_budget import CostBudget

_POLL_INTERVAL_SECONDS = 0.2


class JobQueue:
    """A thread-safe queue that enforces serial scenarios and the cost budget.

    A job passes through `get_job`, `mark_finished` when its agent has ended, and `record_verdict` when its result is
    final. A judge can delay the last step.

    Args:
        jobs: The initial jobs, in order.
        budget: The cost limit, if any.
        get_next_jobs: Returns the additional jobs that a final result requires, for `--repeats auto`.

    Attributes:
        stopped_agents: The agents that get no further job, with the reason for each.
    """

    def __init__(
        self,
        jobs: Iterable[Job],
        budget: CostBudget | None = None,
        get_next_jobs: Callable[[TrialResult], Iterable[Job]] | None = None,
    ) -> None:
        self.budget = budget
        self.stopped_agents: dict[str, str] = {}
        self._get_next_jobs = get_next_jobs
        self._serial_jobs: deque[Job] = deque()
        self._parallel_jobs: deque[Job] = deque()
        self._is_serial_job_running = False
        self._was_reservation_denied = False
        self._pending_verdict_count = 0
        self._condition = threading.Condition(threading.Lock())
        self._add_jobs(jobs)

    @property
    def is_stopped_by_budget(self) -> bool:
        """Whether the budget has prevented a job that is still queued from starting."""
        queued_jobs = (*self._serial_jobs, *self._parallel_jobs)
        return self._was_reservation_denied and any(job.agent.name not in self.stopped_agents for job in queued_jobs)

    def get_thread_count(self, concurrency: int) -> int:
        """Return how many threads the jobs can occupy, up to `concurrency`."""
        if self._get_next_jobs:
            return concurrency
        serial_thread_count = 1 if self._serial_jobs else 0
        return min(concurrency, len(self._parallel_jobs) + serial_thread_count)

    def get_job(self, is_cancelled: Callable[[], bool]) -> Job | None:
        """Return the next job, blocking while a pending verdict could still make one available.

        Returns:
            None if the calling thread has no more work, or if `is_cancelled` returns True.
        """
        with self._condition:
            while not is_cancelled():
                if job := self._pop_startable_job():
                    self._pending_verdict_count += 1
                    self._is_serial_job_running |= job.task.scenario.serial
                    return job
                if not self._can_verdict_release_job():
                    break
                self._condition.wait(_POLL_INTERVAL_SECONDS)
        return None

    def mark_finished(self, job: Job) -> None:
        """Record that the agent of `job` has ended, which lets the next serial job start."""
        if job.task.scenario.serial:
            with self._condition:
                self._is_serial_job_running = False
                self._condition.notify()

    def record_verdict(self, result: TrialResult) -> None:
        """Record the final `result` of a job: release its reservation, and queue any jobs that it requires."""
        with self._condition:
            self._pending_verdict_count -= 1
            if self.budget and (stop_reason := self.budget.release_reservation(result)):
                self.stop_agent(result.agent, stop_reason)
            if self._get_next_jobs:
                self._add_jobs(self._get_next_jobs(result))
            self._condition.notify_all()

    def stop_agent(self, agent_name: str, reason: str) -> None:
        """Skip the remaining jobs of `agent_name`. Only the first `reason` is kept."""
        self.stopped_agents.setdefault(agent_name, reason)

    def _add_jobs(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            queue = self._serial_jobs if job.task.scenario.serial else self._parallel_jobs
            queue.append(job)

    def _can_verdict_release_job(self) -> bool:
        if not self._pending_verdict_count:
            return False
        is_waiting_for_budget = self.budget is not None and bool(self._parallel_jobs or self._serial_jobs)
        return is_waiting_for_budget or self._get_next_jobs is not None

    def _pop_startable_job(self) -> Job | None:
        queues = [self._parallel_jobs] if self._is_serial_job_running else [self._serial_jobs, self._parallel_jobs]
        for queue in queues:
            while queue and queue[0].agent.name in self.stopped_agents:
                queue.popleft()
            if not queue:
                continue
            if self.budget is None or self.budget.try_reserve(queue[0].agent.name, queue[0].task.scenario.id):
                return queue.popleft()
            self._was_reservation_denied = True
        return None
