"""Executes a plan from start to finish."""

import logging
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...backend import Store, stream_run
from ...backend.langfuse.export.upload import is_upload_satisfied
from ...backend.storage.result_buffer import ResultBuffer
from ...contract import Case, ExitCode, RunSummary, SealedTrace, TrialResult
from ...contract.events import EventHandler, ignore_event
from ..planning.options import MAX_CONCURRENCY
from ..planning.plan import Plan
from ..trial.run_context import TrialProgress
from .cost_budget import CostBudget
from .executors import ThreadExecutor, TrialExecutor, create_run_context
from .grading import grade_and_redact, regrade_run, serialize_scenarios
from .jobs import build_job_queue
from .result_handler import PassThroughHandler, ResultHandler, ResultHandlerFactory, TrialHandler
from .scheduler import Scheduler
from .trial_monitor import publish_running_trials
lazy from .cluster.executor import open_cluster

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class RunOutcome:
    """The results of a run, and the reasons why it may be incomplete."""

    summary: RunSummary
    stopped_agents: dict[str, str] = field(default_factory=dict[str, str])
    """The agents whose remaining trials were skipped, with the reason for each."""
    interrupted: bool = False
    """Whether Ctrl-C ended the run."""
    delivered: bool = True
    """False if part of the run is still queued for Langfuse."""
    stopped_judges: dict[str, str] = field(default_factory=dict[str, str])
    """The judge models whose provider kept failing, with the last failure of each."""
    stopped_at_usd: float | None = None
    """The cost incurred when `max_cost` ended the run. None if it did not."""

    @property
    def exit_code(self) -> ExitCode:
        """The exit code of `evals run`."""
        if self.interrupted:
            return ExitCode.INTERRUPTED
        return self.summary.exit_code.with_delivery_status(delivered=self.delivered)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()  # pyright: ignore[reportPrivateUsage]


def ignore_trial(_result: TrialResult) -> None:
    """The default `TrialHandler`."""


def execute_plan(
    plan: Plan,
    on_trial: TrialHandler = ignore_trial,
    on_event: EventHandler = ignore_event,
    *,
    create_result_handler: ResultHandlerFactory | None = None,
    budget: CostBudget | None = None,
) -> RunOutcome:
    """Run, grade and store the trials of a plan. On Ctrl-C, return an outcome with `interrupted` set.

    Args:
        plan: The plan to execute.
        on_trial: Receives the final result of each trial, from a worker thread, one call at a time.
        on_event: Receives progress events.
        create_result_handler: Creates the handler that judges the results, if the run has a judge.
        budget: A cost limit shared with other runs. By default the run has its own, from `plan.options.max_cost`.
    """
    if plan.is_empty:
        return RunOutcome(RunSummary.from_results(plan.run, []))
    if budget is None and plan.options.max_cost:
        budget = CostBudget(plan.options.max_cost)
    with (
        Store(plan.project.data_directory) as store,
        store.lock_run(plan.run.id),
        _open_executor(plan, on_event) as (executor, concurrency, running),
    ):
        store.save_run(plan.run, serialize_scenarios(plan.tasks, plan.redactor))
        try:
            earlier_results = _refresh_earlier_results(plan, store, create_result_handler, budget, on_event)
        except KeyboardInterrupt:
            return RunOutcome(store.load_summary(plan.run), interrupted=True)
        execution = _Execution(plan, store, earlier_results, budget, on_trial, create_result_handler)
        return execution.run_trials(executor, concurrency, running, on_event)


@contextmanager
def _open_executor(
    plan: Plan, on_event: EventHandler
) -> Generator[tuple[TrialExecutor, int, Mapping[str, TrialProgress]]]:
    """Yield the executor, the concurrency to use with it, and the attempts that are running in this process."""
    if address := plan.options.cluster:
        with open_cluster(address, plan.run, plan.preflight, on_event) as cluster:
            yield cluster, plan.options.concurrency or min(cluster.thread_count, MAX_CONCURRENCY), {}
    else:
        with create_run_context(plan.run, plan.preflight, plan.redactor, plan.project.data_directory) as run_context:
            yield ThreadExecutor(run_context), plan.concurrency, run_context.running_trials


def _refresh_earlier_results(
    plan: Plan,
    store: Store,
    create_result_handler: ResultHandlerFactory | None,
    budget: CostBudget | None,
    on_event: EventHandler,
) -> list[TrialResult]:
    """Return the stored attempts of a resumed run, regraded where their checks changed, and judged.

    They are read again under the run's lock, because another process may have resumed the run since planning.
    """
    if not plan.options.resume:
        return []
    results = regrade_run(store, plan.run, plan.tasks, plan.redactor, only_changed=True).results
    if not create_result_handler:
        return results

    def charge_judgement(result: TrialResult) -> None:
        if budget and result.judgement and result.judgement.usage:
            budget.add_cost(result.judgement.usage.cost_usd or 0)

    # Their verdicts and their cost determine how many more trials can run, so pending results are judged first.
    handler = create_result_handler(store, plan.run, charge_judgement)
    handler.process_stored_results(on_event, should_stop=lambda: budget is not None and budget.is_exhausted)
    return store.list_results(plan.run.id)


class _Execution:
    """Connects the job queue, the scheduler, the result handler and the store for one run."""

    def __init__(
        self,
        plan: Plan,
        store: Store,
        earlier_results: list[TrialResult],
        budget: CostBudget | None,
        on_trial: TrialHandler,
        create_result_handler: ResultHandlerFactory | None,
    ) -> None:
        self._plan = plan
        self._store = store
        self._on_trial = on_trial
        self._queue = build_job_queue(plan, store, earlier_results, budget)
        self._results = ResultBuffer(store.data_directory, earlier_results)
        self._is_judged = create_result_handler is not None
        self._handler: ResultHandler = (
            create_result_handler(store, plan.run, self._finish_trial)
            if create_result_handler
            else PassThroughHandler(self._finish_trial)
        )

    def run_trials(
        self, executor: TrialExecutor, concurrency: int, running: Mapping[str, TrialProgress], on_event: EventHandler
    ) -> RunOutcome:
        plan = self._plan
        handler = self._handler
        scheduler = Scheduler(executor, self._queue, self._save_attempt, handler.submit_result, plan.options.retries)
        logger.debug("executing run %s with concurrency %d", plan.run.id, concurrency)
        is_interrupted = False
        exporter = None
        try:
            with (
                stream_run(self._store, plan.run, plan.tasks, on_event) as exporter,
                publish_running_trials(self._store.data_directory, plan.run.id, running, plan.redactor),
                handler.start_workers(),
            ):
                scheduler.run_jobs(concurrency, should_stop=handler.has_failed)
        except KeyboardInterrupt:
            is_interrupted = True

        budget = self._queue.budget
        is_stopped_by_budget = self._queue.is_stopped_by_budget and not is_interrupted
        return RunOutcome(
            summary=self._build_summary(),
            stopped_agents=self._queue.stopped_agents,
            interrupted=is_interrupted,
            delivered=is_upload_satisfied(plan.run, exporter),
            stopped_judges=handler.stopped_judges,
            stopped_at_usd=budget.spent_usd if budget and is_stopped_by_budget else None,
        )

    def _save_attempt(self, sealed: SealedTrace, case: Case) -> TrialResult:
        result = self._handler.mark_pending(grade_and_redact(sealed, case, self._plan.redactor))
        self._results.add_result(result, self._store.save_attempt(sealed, result))
        return result

    def _finish_trial(self, result: TrialResult) -> None:
        self._queue.record_verdict(result)
        self._on_trial(result)

    def _build_summary(self) -> RunSummary:
        # A judge saves its results directly to the store, so the buffered ones are outdated.
        if self._is_judged:
            return self._store.load_summary(self._plan.run)
        return RunSummary.from_results(self._plan.run, self._results.as_sequence())
