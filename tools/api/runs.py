"""Plans and executes runs, and connects the runner to the judge, baselines and reports."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from ...backend.system.paths import StrPath
from ...contract.events import EventHandler, SuiteWarning, ignore_event
from ...runner.agents import Agent
from ...runner.execution.cost_budget import CostBudget
from ...runner.execution.jobs import build_jobs
from ...runner.execution.result_handler import TrialHandler
from ...runner.execution.run import execute_plan, ignore_trial
from ...runner.planning.options import DEFAULT_RETRIES, RunOptions
from ...runner.planning.plan import Plan
from ...runner.planning.planner import create_plan
from .judge_planner import LazyJudgePlanner
from .run_results import RunFinished, RunResult, RunSkipped, RunStarted, TrialsFinished
lazy from ...contract.analysis.baseline import Baseline
lazy from ...judge.live import LiveJudging
lazy from ...report.formats.probeai import ProbeReportWriter
lazy from .baselines import check_baseline, load_baseline
lazy from .reports import write_run_report


def run(
    suite: str | None = None,
    *,
    files: Sequence[StrPath] = (),
    root: StrPath | None = None,
    agents: Sequence[str | Agent] = (),
    models: Sequence[str] = (),
    skills: Sequence[str] = (),
    variants: Sequence[str] = (),
    repeats: int | Literal["auto"] | None = None,
    max_repeats: int | None = None,
    max_cost: float | None = None,
    concurrency: int | None = None,
    cluster: str | None = None,
    shard: str | None = None,
    retries: int = DEFAULT_RETRIES,
    owners: Sequence[str] = (),
    subjects: Sequence[str] = (),
    tags: Sequence[str] = (),
    scenarios: Sequence[str] = (),
    only_failed: bool = False,
    changed: bool = False,
    limit: int | None = None,
    judges: Sequence[str] = (),
    no_judge: bool = False,
    rehearse: bool = False,
    live: bool = False,
    record: bool = False,
    replay: bool = False,
    live_on_miss: bool = False,
    cassettes: StrPath | None = None,
    series: str | None = None,
    sandbox: str | None = None,
    resume: str | None = None,
    from_dataset: bool = False,
    upload: bool = False,
    baseline: bool | StrPath = False,
    write_report: bool = False,
    probeai_directory: StrPath | None = None,
    probeai_markdown: bool = False,
    on_trial: TrialHandler = ignore_trial,
    on_event: EventHandler = ignore_event,
) -> RunResult:
    """Run a suite's scenarios with agents, then check and judge the traces, like `evals run`.

    Args:
        suite: The suite's name. Defaults to the suite of `files`, or to the project's only suite.
        files: Scenario files, directories of them, or a profile.
        root: The project directory. Defaults to the nearest directory that contains `profiles/`.
        agents: `Agent` objects, or names such as "codex:gpt-5". Defaults to the profile's first agent, or to the first
            agent that has an API key.
        models: Each entry, such as "a/b" or "a/b,c/d", adds the built-in agent with those models.
        skills: Each entry, such as "a" or "a,b", also runs every agent with those `agentSkills`.
        variants: Names from the profile's `variants`. Every agent also runs with each of them.
        repeats: Trials per scenario and agent, or "auto" to repeat until the result is statistically decided.
        max_repeats: The maximum number of trials per scenario and agent for `repeats="auto"`.
        max_cost: Start no trial that could take this call's cost past this many US dollars.
        concurrency: The maximum number of concurrent trials.
        cluster: The address of a dask.distributed scheduler that runs the trials.
        shard: Run only one part of the suite, such as "2/4".
        retries: The number of retries of a trial after an infrastructure error.
        owners: Run only the scenarios in these owners' directories.
        subjects: Run only the scenarios of these subjects.
        tags: Run only the scenarios with these tags.
        scenarios: Run only the scenarios that match these ids or globs.
        only_failed: Run only the scenarios that did not pass last time.
        changed: Run only the scenarios that are new or edited since their last run.
        limit: Run only the first `limit` scenarios.
        judges: Judge models, as "provider/model" or "claude-code:MODEL". Several form a panel.
        no_judge: Decide verdicts by checks alone.
        rehearse: Run each scenario's `solution` against fake data. Needs no API key.
        live: Let a rehearsal or a misbehaving reference agent use real servers, secrets and the network.
        record: Save each trial's MCP traffic as a cassette.
        replay: Serve MCP calls from cassettes.
        live_on_miss: With `replay`, forward calls that no cassette has to the real server.
        cassettes: The cassette directory. Defaults to `cassettes/` in the project.
        series: The series whose trend the run joins. Defaults to "main", or to a pull request's branch.
        sandbox: "auto", "bubblewrap", "docker", "podman" or "none".
        resume: A run id or "latest". Runs only the trials that are missing from that run.
        from_dataset: Load prompts and checks from the suite's Langfuse dataset.
        upload: The same as `upload: always` in a cli-bench file.
        baseline: Fail only on regressions from this baseline file. True means `baselines/<suite>.json`.
        write_report: Write the HTML report and the CI job summary, and ProbeAI's report for a ProbeAI file.
        probeai_directory: Write ProbeAI's report to this directory.
        probeai_markdown: Also write ProbeAI's report as Markdown.
        on_trial: Receives each trial's result. Calls come from worker threads, one at a time.
        on_event: Receives progress events.

    Raises:
        UsageError: The options or the suite are invalid, or a key or program is missing. Nothing has run.
        KeyboardInterrupt: The run was interrupted. Its finished trials are saved.
    """
    options = RunOptions(
        suite=suite,
        files=files,
        root=root,
        agents=agents,
        models=models,
        skills=skills,
        variants=variants,
        repeats=repeats,
        max_repeats=max_repeats,
        max_cost=max_cost,
        concurrency=concurrency,
        cluster=cluster,
        shard=shard,
        retries=retries,
        owners=owners,
        subjects=subjects,
        tags=tags,
        scenarios=scenarios,
        only_failed=only_failed,
        changed=changed,
        limit=limit,
        judges=judges,
        no_judge=no_judge,
        rehearse=rehearse,
        live=live,
        record=record,
        replay=replay,
        live_on_miss=live_on_miss,
        cassettes=cassettes,
        series=series,
        sandbox=sandbox,
        resume=resume,
        from_dataset=from_dataset,
        upload=upload,
    )
    result = execute(
        plan(options),
        on_trial,
        on_event,
        baseline=baseline,
        write_report=write_report,
        probeai_directory=probeai_directory,
        probeai_markdown=probeai_markdown,
    )
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def plan(options: RunOptions, *, dry_run: bool = False) -> Plan:
    """Validate `options` and resolve them to a plan. Starts no agent and writes no file.

    Args:
        options: What to run.
        dry_run: Skip the checks for keys and programs. Use this for a plan that will not be executed.

    Raises:
        UsageError: Lists every invalid option and every missing key or program.
    """
    return create_plan(options, dry_run=dry_run, judge_planner=LazyJudgePlanner())


def execute(
    plan: Plan,
    on_trial: TrialHandler = ignore_trial,
    on_event: EventHandler = ignore_event,
    *,
    baseline: bool | StrPath = False,
    write_report: bool = False,
    probeai_directory: StrPath | None = None,
    probeai_markdown: bool = False,
) -> RunResult:
    """Execute `plan`. The other parameters are those of `run`.

    An interrupt during the plan's own trials is not raised again: the result has `interrupted` set instead.

    Raises:
        UsageError: The baseline or the ProbeAI output directory is unusable. Nothing has run.
    """
    pinned_baseline, probeai_writer = prepare_execution(
        plan,
        baseline=baseline,
        write_report=write_report,
        probeai_directory=probeai_directory,
        probeai_markdown=probeai_markdown,
        on_event=on_event,
    )
    # The run and its baseline follow-ups share one cost limit.
    budget = CostBudget(plan.options.max_cost) if plan.options.max_cost else None
    execute_trials = partial(
        execute_plan,
        on_event=on_event,
        create_result_handler=partial(LiveJudging, plan.judge_scopes) if plan.judge_scopes else None,
        budget=budget,
    )
    if plan.is_empty:
        on_event(RunSkipped(plan.options.only_failed, plan.options.changed))
        return RunResult.from_outcome(execute_trials(plan))

    on_event(RunStarted(plan.run, len(build_jobs(plan))))
    outcome = execute_trials(plan, on_trial)
    on_event(TrialsFinished(outcome))

    baseline_outcome = None
    if not outcome.interrupted:
        if probeai_writer:
            probeai_writer.write_reports(outcome.summary, on_event)
        if pinned_baseline and plan.tasks:
            baseline_outcome = check_baseline(pinned_baseline, plan, outcome, execute_trials, on_event)
    result = RunResult.from_outcome(outcome, baseline_outcome)
    on_event(RunFinished(result))

    if write_report and not outcome.interrupted:
        write_run_report(plan.project, plan.run, on_event)
    return result


def prepare_execution(
    plan: Plan,
    *,
    baseline: bool | StrPath,
    write_report: bool,
    probeai_directory: StrPath | None,
    probeai_markdown: bool,
    on_event: EventHandler,
) -> tuple[Baseline | None, ProbeReportWriter | None]:
    """Validate the parameters of `execute` before anything is spent, and emit the suite's warnings.

    Returns:
        The loaded baseline and the ProbeAI report writer. Each is None unless it is needed.
    """
    pinned_baseline = None
    if baseline:
        pinned_baseline = load_baseline(plan, None if baseline is True else baseline)
    probeai_writer = None
    if probeai_directory or probeai_markdown or (write_report and plan.run.format == "probeai"):
        scenarios = [task.scenario for task in plan.tasks]
        probeai_writer = ProbeReportWriter(
            plan.run, scenarios, plan.redactor, probeai_directory, markdown=probeai_markdown
        )
    for warning in plan.suite.warnings:
        on_event(SuiteWarning(warning))
    return pinned_baseline, probeai_writer
