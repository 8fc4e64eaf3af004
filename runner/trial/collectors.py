"""The evidence collector interface, its registry, and the collectors that need only the workspace."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self, cast

from ...backend import RunInterruptedError
from ...contract import Case, Evidence, UsageError
from ...contract.checks.commands import Verify
from ...contract.checks.workspace import WorkspaceFileCheck
from ..transcripts import Transcript
from .context import Trial, TrialFault
from .evidence import merge_evidence
lazy from ...review.snapshot import SizeLimitError, Snapshot
lazy from .verification import Verifier
lazy from .workspace_files import read_workspace

logger = logging.getLogger(__name__)


class Collector:
    """Base class for a collector that needs a setup or teardown phase. Each attempt creates its own instance.

    `__enter__` runs after the fixtures and `setup` commands, just before the agent starts. `collect` runs after the
    agent has ended. `__exit__` runs after `collect`, or when the attempt is aborted.

    A `TrialFault` from `__enter__` makes the attempt `inconclusive` without starting the agent. Any other exception
    makes the checks that need this collector `error`.

    Args:
        trial: The attempt to collect evidence from.
    """

    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def collect(self, transcript: Transcript) -> Evidence:
        """Return the evidence for the attempt that produced `transcript`."""
        raise NotImplementedError


type CollectorFunction = Callable[[Trial, Transcript], Evidence]

COLLECTORS: dict[str, type[Collector] | CollectorFunction] = {}


def register_collector[T: type[Collector] | CollectorFunction](name: str) -> Callable[[T], T]:
    """Return a decorator that registers a `Collector` subclass, or a function of the trial and its transcript.

    Collectors run in the order in which they were registered.

    Args:
        name: The name by which a profile's `evidence` and a check refer to the collector.
    """

    def add_to_registry(collector: T) -> T:
        COLLECTORS[name] = collector
        return collector

    return add_to_registry


def get_collector_names(case: Case) -> set[str]:
    """Return the collectors that the profile of `case` lists or its checks require."""
    names = set(case.profile.evidence)
    for check in case.scenario.list_all_checks():
        names.update(check.get_required_collectors(case))
    return names


class _FunctionCollector(Collector):
    def __init__(self, trial: Trial, function: CollectorFunction) -> None:
        super().__init__(trial)
        self._function = function

    def collect(self, transcript: Transcript) -> Evidence:
        return self._function(self.trial, transcript)


def _create_collector(name: str, trial: Trial) -> Collector:
    registered = COLLECTORS[name]
    if isinstance(registered, type) and issubclass(registered, Collector):
        return registered(trial)
    return _FunctionCollector(trial, cast("CollectorFunction", registered))


class CollectorGroup:
    """Runs the collectors that `trial` requires. Call `start_collectors`, then `collect_evidence`, inside `with`."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._started: dict[str, tuple[Collector, ExitStack]] = {}
        self._evidence = Evidence()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Tear down the collectors of an aborted attempt. `collect_evidence` has closed all others."""
        for name, (_collector, exit_stack) in reversed(self._started.items()):
            try:
                exit_stack.close()
            except Exception as error:  # It must not replace the exception that aborted the attempt.
                logger.debug("teardown of collector %s failed: %s", name, error)

    def start_collectors(self) -> None:
        """Run the setup phase of each required collector."""
        required_names = get_collector_names(self._trial.case)
        for name in filter(required_names.__contains__, COLLECTORS):
            exit_stack = ExitStack()
            try:
                collector = _create_collector(name, self._trial)
                exit_stack.enter_context(collector)
            except RunInterruptedError, TrialFault:
                raise
            except Exception as error:
                self._record_failure(name, error)
            else:
                self._started[name] = (collector, exit_stack)

    def collect_evidence(self, transcript: Transcript) -> Evidence:
        """Run and tear down each started collector, and return the merged evidence for `transcript`."""
        for name, (collector, exit_stack) in self._started.items():
            try:
                with exit_stack:
                    merge_evidence(self._evidence, collector.collect(transcript))
            except RunInterruptedError:
                raise
            except Exception as error:
                self._record_failure(name, error)
        return self._evidence

    def _record_failure(self, name: str, error: Exception) -> None:
        """The checks that need this collector become `error`, and the trace is kept."""
        merge_evidence(self._evidence, Evidence(failures={name: f"the collector {name} failed: {error}"}))


@register_collector("tool-calls")
def collect_tool_calls(trial: Trial, transcript: Transcript) -> Evidence:
    """Collect nothing. Every trace contains its tool calls, but a profile may still list this collector."""
    return Evidence()


@register_collector("workspace-files")
def collect_workspace_files(trial: Trial, transcript: Transcript) -> Evidence:
    """Collect the files that the agent left in the workspace of `trial`."""
    globs = {check.path for check in trial.scenario.list_all_checks() if isinstance(check, WorkspaceFileCheck)}
    return Evidence(workspace=read_workspace(trial.workdir, trial.home, sorted(globs)))


@register_collector("workspace-change")
class WorkspaceChangeCollector(Collector):
    """Reviews what changed in the workspace after setup. It precedes `verify`, whose commands may write files."""

    def __enter__(self) -> Self:
        try:
            self._snapshot = Snapshot(self.trial.workdir)
        except (OSError, SizeLimitError, UsageError) as error:
            raise TrialFault("setup", f"the workspace could not be recorded for the change checks: {error}") from None
        return self

    def collect(self, transcript: Transcript) -> Evidence:
        return Evidence(change=self._snapshot.lint_changes())


@register_collector("verify")
class VerificationCollector(Collector):
    """Runs each distinct `verify` command of the scenario in the workspace."""

    def __enter__(self) -> Self:
        self._verifier = Verifier(self.trial)
        return self

    def collect(self, transcript: Transcript) -> Evidence:
        checks = self.trial.scenario.list_all_checks()
        timeouts = {check.run: check.timeout_secs for check in checks if isinstance(check, Verify)}
        records = [self._verifier.run_command(command, timeout) for command, timeout in timeouts.items()]
        return Evidence(verifications=records)
