"""Runs one attempt at a trial: setup, the agent, evidence collection and cleanup."""

import logging
import time
from contextlib import ExitStack, suppress
from functools import partial

from ...backend import RunInterruptedError, Task
from ...contract import Case, Evidence, Provenance, SealedTrace, hash_json
from ..agents import Agent
from ..proxy.cassettes.factory import open_cassette_session
from ..transcripts import Transcript, get_time_ms
from ..trial.collectors import CollectorGroup
from ..trial.command_paths import list_agent_commands
from ..trial.confinement import LIVE_HINT, find_denied_access
from ..trial.context import Trial, TrialFault, format_output_tail
from ..trial.run_context import RunContext, TrialProgress
from ..trial.servers import get_mcp_servers
from ..trial.variant_task import apply_variant, is_task_changed
from .cleanup_journal import CleanupJournal
from .isolation import IsolationPolicy
from .pending_cleanup import CleanupFailures, PendingCleanup, has_cleanup, track_cleanup
from .sealing import compute_trace_id, seal_transcript, truncate_deep_values
from .subject_cli import prepare_subject_cli
lazy from ..proxy.mcp.proxy import open_mcp_proxy
lazy from ..proxy.mcp.reconcile import reconcile_calls

logger = logging.getLogger(__name__)

MIN_SETUP_TIMEOUT_SECONDS = 300
CLEANUP_TIMEOUT_SECONDS = 60


def run_attempt(
    run_context: RunContext,
    task: Task,
    agent: Agent,
    trial_number: int,
    attempt_number: int,
    cleanup_failures: CleanupFailures | None = None,
) -> tuple[SealedTrace, Case]:
    """Run one attempt at a trial.

    Args:
        run_context: The state that all trials of the run share.
        task: The task to attempt.
        agent: The agent that attempts it.
        trial_number: The repeat number, starting at 1.
        attempt_number: The attempt at that trial, starting at 1.
        cleanup_failures: On a cluster worker, the errors of the pending cleanups that preceded the attempt.

    Returns:
        The sealed trace, and the case to grade it against.

    Raises:
        DiskFullError: There is not enough disk space to start the attempt.
        RunInterruptedError: The run was interrupted.
    """
    run_context.require_free_space()
    attempt = _Attempt(run_context, task, agent, trial_number, attempt_number)
    trial = attempt.trial
    logger.debug(
        "starting %s with %s, trial %d, attempt %d", task.scenario.id, agent.name, trial_number, attempt_number
    )

    data_directory = run_context.data_directory
    # A confined attempt leaves nothing outside its directories, and must not run the cleanup of a live one.
    if not (data_directory and has_cleanup(task)) or trial.is_confined:
        return _complete_attempt(attempt, None, cleanup_failures or {}), trial.case

    pending = PendingCleanup(trial.id, sandboxed=trial.sandbox is not None)
    with track_cleanup(data_directory, task, pending, partial(run_pending_cleanup, run_context, task)) as failures:
        journal = CleanupJournal(data_directory, trial.id)
        saved_trace = journal.load_trace()
        if saved_trace and saved_trace.trace.provenance.task_hash == task.task_hash:
            journal.remove_entry()
            return saved_trace, trial.case
        return _complete_attempt(attempt, journal, failures), trial.case


def _complete_attempt(attempt: _Attempt, journal: CleanupJournal | None, failures: CleanupFailures) -> SealedTrace:
    trial = attempt.trial
    run_context = trial.run_context
    with trial:
        run_context.running_trials[trial.id] = TrialProgress(
            trial.scenario.id, attempt.agent_name, trial.number, get_time_ms(), trial.list_current_steps
        )
        try:
            attempt.run_and_record_faults(failures)
            if journal:
                journal.save_trace(attempt.seal_trace())
        finally:
            del run_context.running_trials[trial.id]
            for message in _run_cleanup_commands(trial):
                attempt.transcript.add_note(message)
            if journal:
                journal.remove_entry()
    return attempt.seal_trace()


class _Attempt:
    """Accumulates the transcript, evidence and provenance of one attempt."""

    def __init__(
        self, run_context: RunContext, task: Task, agent: Agent, trial_number: int, attempt_number: int
    ) -> None:
        trace_id = compute_trace_id(run_context.run.id, task.scenario.id, agent.name, trial_number, attempt_number)
        policy = IsolationPolicy.from_run(run_context.run)
        self.trial = Trial(
            run_context,
            apply_variant(task, agent.variant[1]) if agent.variant else task,
            trace_id,
            trial_number,
            sandboxed=policy.is_sandboxed(agent, task),
            confined=policy.is_confined(agent),
            agent_commands=list_agent_commands(agent.spec),
        )
        self.agent_name = agent.name
        if agent.variant and is_task_changed(task, agent.variant[1]):
            self.trial.call_log.variant_seen = self.trial.call_log.variant_changed_result = True
        self.transcript = Transcript(ending="startup_error")
        self._evidence = Evidence()
        self._agent = agent
        self._attempt_number = attempt_number
        self._started_at = get_time_ms()
        self._duration_seconds: float | None = None
        self._cli_version: str | None = None

    def run_and_record_faults(self, cleanup_failures: CleanupFailures) -> None:
        """Run every phase before cleanup, and record any failure of the harness in the transcript.

        Args:
            cleanup_failures: The errors of the pending cleanups that preceded this attempt.
        """
        trial = self.trial
        try:
            if errors := cleanup_failures.get(trial.id):
                # The killed attempt had this id, so this one would be credited with the resources that it left.
                raise TrialFault("setup", f"an interrupted attempt may have left resources, because its {errors[0]}")
            self._run_phases()
        except TrialFault as fault:
            is_confined_server = fault.kind == "mcp" and trial.is_confined and trial.sandbox_kind
            self.transcript.record_fault(fault.kind, f"{fault}; {LIVE_HINT}" if is_confined_server else str(fault))
        except RunInterruptedError:
            raise
        except Exception as error:  # A defective plug-in agent must fail only its own trials, not the run.
            logger.debug("agent %s raised an exception", self._agent.name, exc_info=True)
            message = f"the agent '{self._agent.name}' raised {type(error).__name__}: {error}"
            self.transcript.record_fault("harness", message)
        for trace_id, errors in cleanup_failures.items():
            for error in errors:
                self.transcript.add_note(f"the interrupted attempt {trace_id}: {error}")
        trial.run_context.disk_monitor.record_disk_full_fault(
            self.transcript, self._evidence, trial.task.settings.working_directory
        )
        cassette_session = trial.call_log.cassette_session
        if cassette_session and (cassette_error := cassette_session.save_recording(self.seal_trace)):
            self.transcript.record_fault("cassette", cassette_error)

    def _run_phases(self) -> None:
        trial = self.trial
        context = trial.run_context
        trial.copy_fixtures()
        for command in (*trial.case.profile.setup, *trial.scenario.setup):
            trial.run_setup_command(command, max(trial.scenario.timeout_secs, MIN_SETUP_TIMEOUT_SECONDS))
        cli_version = prepare_subject_cli(trial)
        self._cli_version = cli_version.version
        trial.end_setup()
        trial.call_log.cassette_session = open_cassette_session(trial, self._agent.name)
        servers = get_mcp_servers(trial.case, context.environ, rehearsal=context.run.rehearsal)

        with CollectorGroup(trial) as collectors:
            with ExitStack() as proxy_stack:
                if servers:
                    proxy = open_mcp_proxy(
                        trial, servers, self._agent.variant, expects_handshake=bool(self._agent.programs)
                    )
                    trial.mcp_urls = proxy_stack.enter_context(proxy)
                collectors.start_collectors()
                self._run_agent()
            trial.kill_agent_processes()
            if servers:
                truncate_deep_values(self.transcript)
                reconcile_calls(self.transcript, trial.call_log)
            if cli_version.error:
                self.transcript.notes.append(cli_version.error)
            self._evidence = collectors.collect_evidence(self.transcript)
        if trial.is_confined and trial.sandbox_kind:
            local_servers = {server.name for server in servers if server.command}
            if message := find_denied_access(self.transcript, self._evidence, local_servers=local_servers):
                raise TrialFault("setup", message)

    def _run_agent(self) -> None:
        self._started_at = get_time_ms()
        start_time = time.monotonic()
        self.transcript = self._agent.run(self.trial)
        self._duration_seconds = round(time.monotonic() - start_time - self.transcript.idle_seconds, 3)

    def seal_trace(self) -> SealedTrace:
        """Return the sealed trace of everything that has been recorded so far."""
        trial = self.trial
        run = trial.run_context.run
        offered_tools = trial.call_log.offered_tools if trial.mcp_urls else None
        provenance = Provenance(
            agent_version=self.transcript.agent_version,
            model=self.transcript.model,
            subject_version=self._get_subject_version(),
            scenario_hash=trial.task.case.hash,
            task_hash=trial.task.task_hash,
            fixtures_hash=trial.task.fixtures_hash,
            tools_hash=hash_json([tool.to_data() for tool in offered_tools]) if offered_tools else None,
            sandbox=trial.sandbox_kind,
        )
        return seal_transcript(
            self.transcript,
            trial.run_context.redactor,
            case=trial.case,
            id=trial.id,
            run=run.id,
            scenario=trial.scenario.id,
            agent=self._agent.name,
            trial=trial.number,
            attempt=self._attempt_number,
            rehearsal=run.rehearsal,
            replayed=run.replayed,
            variant=self._agent.variant[0] if self._agent.variant else None,
            variant_seen=trial.call_log.variant_seen,
            started_at=self._started_at,
            duration_secs=self._duration_seconds,
            tapped=offered_tools is not None,
            grants=trial.grants,
            offered_tools=offered_tools,
            server_stderr=trial.call_log.server_stderr or None,
            evidence=self._evidence,
            provenance=provenance,
        )

    def _get_subject_version(self) -> str | None:
        """Return the CLI's version, else the builds of the Actors that ran, else the MCP servers' versions."""
        if self._cli_version:
            return self._cli_version
        actor_builds = sorted({f"{run.actor} {run.build}" for run in self._evidence.actor_runs or () if run.build})
        return ", ".join(actor_builds or self.trial.call_log.server_versions) or None


def _run_cleanup_commands(trial: Trial) -> list[str]:
    """Run `cleanup`, even after Ctrl-C: it may be all that deletes a remote resource. Return the error messages."""
    errors: list[str] = []
    for command in (*trial.scenario.cleanup, *trial.case.profile.cleanup):
        try:
            process = trial.run_suite_command(command, CLEANUP_TIMEOUT_SECONDS, interruptible=False)
        except TrialFault as fault:
            errors.append(f"cleanup failed: `{command}`: {fault}")
            continue
        if process.exit_code != 0:
            errors.append(f"cleanup failed: `{command}`{format_output_tail(process.stderr)}")
    return errors


def run_pending_cleanup(run_context: RunContext, task: Task, pending: PendingCleanup) -> list[str]:
    """Run the cleanup of the killed attempt `pending` at `task` in a new workspace of `run_context`; return errors."""
    logger.debug("running the pending cleanup of attempt %s", pending.trace_id)
    with Trial(run_context, task, pending.trace_id, 1, sandboxed=pending.sandboxed) as trial:
        with suppress(TrialFault):
            trial.copy_fixtures()
        return _run_cleanup_commands(trial)
