"""The plugin's test items. The selected scenarios of a suite form one run, which starts with the first of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from ...backend import Task
from ...contract import RunSummary, TrialResult, UsageError
from ...contract.formatting import format_excerpt
from .. import api

_MAX_REASON_LENGTH = 2000


def collect_scenario_items(session: pytest.Session, suites: Sequence[str]) -> Iterator[pytest.Item]:
    """Yield an item of `session` for each scenario of `suites`."""
    for suite in dict.fromkeys(suites):
        try:
            options = _build_run_options(session.config, suite)
            plan = api.plan(options, dry_run=True)
        except UsageError as error:
            raise pytest.UsageError(*error.problems) from None
        name = plan.run.suite
        collector = SuiteCollector.from_parent(session, name=name, nodeid=name, options=options, tasks=plan.tasks)  # pyright: ignore[reportUnknownMemberType]
        yield from session.genitems(collector)


def _build_run_options(config: pytest.Config, suite: str) -> api.RunOptions:
    option = config.option
    hook_results: list[Any] = config.hook.pytest_evals_agents(config=config, suite=suite)
    return api.RunOptions(
        suite=suite,
        root=option.evals_root,
        agents=option.evals_agent or [agent for agents in hook_results for agent in agents],
        repeats=option.evals_repeats,
        concurrency=option.evals_concurrency,
        judges=option.evals_judge,
        no_judge=option.evals_no_judge,
        rehearse=option.evals_rehearse,
        live=option.evals_live,
        record=option.evals_record,
        replay=option.evals_replay,
        sandbox=option.evals_sandbox,
    )


class SuiteCollector(pytest.Collector):
    """Collects an item for each of a suite's `tasks`, and runs the selected ones with `options`."""

    def __init__(self, *, options: api.RunOptions, tasks: Sequence[Task], **node_options: Any) -> None:
        super().__init__(**node_options)  # pyright: ignore[reportUnknownMemberType]
        self._options = options
        self._tasks = tasks

    def collect(self) -> Iterator[pytest.Item]:
        for task in self._tasks:
            yield ScenarioItem.from_parent(self, name=task.scenario.id, suite=self, task=task)  # pyright: ignore[reportUnknownMemberType]

    @cached_property
    def outcome(self) -> RunSummary | UsageError:
        """The summary of the suite's run, or the error that prevented it. The first access runs the suite."""
        selected = [
            item.name for item in self.session.items if item.parent is self and not item.get_closest_marker("skip")
        ]
        options = self._options
        # Only a run without a filter counts as a full run and joins the suite's trend.
        if len(selected) != len(self._tasks):
            options = replace(options, scenarios=selected)
        try:
            result = api.execute(api.plan(options))
        except UsageError as error:
            return error
        if result.interrupted:
            raise KeyboardInterrupt
        if not result.delivered:
            self.warn(pytest.PytestWarning("some results did not reach Langfuse; send them with 'evals push'"))
        return result.summary


class ScenarioItem(pytest.Item):
    """The test of one scenario.

    It fails if any trial failed. Otherwise an inconclusive trial makes it an error, because a skip would exit with 0.
    """

    def __init__(self, *, suite: SuiteCollector, task: Task, **node_options: Any) -> None:
        super().__init__(**node_options)  # pyright: ignore[reportUnknownMemberType]
        self._suite = suite
        self._file = task.file
        self._failure_message: str | None = None
        self.add_marker("evals")
        self.extra_keyword_matches.update(task.scenario.tags)

    def setup(self) -> None:
        if self.config.getoption("setuponly", False):
            return
        summary = self._suite.outcome
        if isinstance(summary, UsageError):
            pytest.fail(str(summary), pytrace=False)
        run = summary.run
        self.user_properties.append(("evals_run", run.id))
        trials = [trial for trial in summary.trials if trial.scenario == self.name]
        lines = [_format_trial(trial) for trial in trials if trial.verdict != "pass"]
        if missing_count := len(run.agents) * run.repeats - len(trials):
            lines.append(f"inconclusive: {missing_count} of its trials did not run, because the provider kept failing")
        message = "\n".join([*lines, f"For the traces: evals show {run.id} --traces"])
        if any(trial.verdict not in ("pass", "inconclusive") for trial in trials):
            self._failure_message = message
        elif lines:
            pytest.fail(message, pytrace=False)

    def runtest(self) -> None:
        if self._failure_message:
            pytest.fail(self._failure_message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self._file, 0, f"{self._suite.name}: {self.name}"


def _format_trial(trial: TrialResult) -> str:
    reasons = format_excerpt("; ".join(trial.reasons), _MAX_REASON_LENGTH)
    return f"{trial.verdict}: {trial.agent}, trial {trial.trial}: {reasons}"
