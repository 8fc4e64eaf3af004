"""`evals run`."""

from typing import Annotated, Literal, cast

from typer import Option

from ... import api
from ...terminal import print_json, print_stderr, print_stdout
from ..arguments import split_baseline_argument
from ..options import (
    Agents,
    AsJson,
    Cassettes,
    Files,
    Judges,
    Owners,
    Root,
    ScenarioLimit,
    Scenarios,
    Subjects,
    SuiteName,
    Tags,
)
lazy from ..output.dry_run import format_run_preview
lazy from ..output.run import RunPrinter


def run_suite(
    files: Files = None,
    suite: SuiteName = None,
    agents: Agents = None,
    skills: Annotated[
        list[str] | None, Option(metavar="A[,B]", description="Also run each agent with these agentSkills. Repeatable.")
    ] = None,
    variants: Annotated[
        list[str] | None,
        Option("--variant", metavar="NAME", description="Also run each agent with this variant. Repeatable."),
    ] = None,
    repeats: Annotated[
        str | None,
        Option(metavar="N|auto", description="Trials per scenario and agent. auto repeats until decided. Default: 1."),
    ] = None,
    max_repeats: Annotated[
        int | None, Option(metavar="N", description="The maximum for --repeats auto. Default: 40.")
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", description="Start no trial that could exceed this total cost.")
    ] = None,
    concurrency: Annotated[int | None, Option(metavar="N", description="Concurrent trials. Default: 4.")] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", description="Run trials on this dask scheduler.")] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", description="Run only shard I of N. 'evals merge' joins the shards.")
    ] = None,
    retries: Annotated[int, Option(metavar="N", description="Retries after an infrastructure error.")] = 2,
    owners: Owners = None,
    subjects: Subjects = None,
    tags: Tags = None,
    scenarios: Scenarios = None,
    only_failed: Annotated[
        bool, Option("--only-failed", description="Only scenarios that did not pass last time.")
    ] = False,
    changed: Annotated[
        bool, Option("--changed", description="Only scenarios that are new or edited since their last run.")
    ] = False,
    limit: ScenarioLimit = None,
    judges: Judges = None,
    no_judge: Annotated[bool, Option("--no-judge", description="Decide verdicts by checks alone.")] = False,
    no_report: Annotated[bool, Option("--no-report", description="Write no report file.")] = False,
    rehearse: Annotated[
        bool, Option("--rehearse", description="Run each scenario's solution against fake data. Needs no key.")
    ] = False,
    live: Annotated[
        bool, Option("--live", description="Do not confine a rehearsal or a misbehaving reference agent.")
    ] = False,
    record: Annotated[bool, Option("--record", description="Save each trial's MCP traffic as a cassette.")] = False,
    replay: Annotated[bool, Option("--replay", description="Serve MCP calls from cassettes, with no server.")] = False,
    live_on_miss: Annotated[
        bool, Option("--live-on-miss", description="With --replay: forward unrecorded calls to the real server.")
    ] = False,
    cassettes: Cassettes = None,
    series: Annotated[
        str | None, Option(metavar="NAME", description="The run's series. Default: main, or a pull request's branch.")
    ] = None,
    sandbox: Annotated[
        str | None, Option(metavar="KIND", description="auto, bubblewrap, docker, podman or none.")
    ] = None,
    resume: Annotated[
        str | None, Option(metavar="RUN", description="Run only the trials that are missing from this run.")
    ] = None,
    from_dataset: Annotated[
        bool, Option("--from-dataset", description="Load prompts and checks from Langfuse.")
    ] = False,
    baseline: Annotated[
        bool, Option("--baseline", description="Fail only on regressions from baselines/<suite>.json, or a FILE.json.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", description="List what would run, and estimate its cost.")] = False,
    verbose: Annotated[bool, Option("--verbose", "-v", description="Also print each trial as a conversation.")] = False,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="DIR", description="ProbeAI: the directory of its report. Default: results."),
    ] = None,
    markdown: Annotated[bool, Option("--md", description="ProbeAI: also write its report as Markdown.")] = False,
    config: Annotated[
        str | None, Option(metavar="FILE", description="cli-bench: the same as the argument FILE.")
    ] = None,
    filters: Annotated[
        list[str] | None, Option("--filter", metavar="ID[,ID]", description="cli-bench: the same as --scenario.")
    ] = None,
    models: Annotated[
        list[str] | None, Option(metavar="MODEL[,MODEL]", description="Run the built-in agent with these models.")
    ] = None,
    upload: Annotated[bool, Option("--upload", description="cli-bench: the same as 'upload: always'.")] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Run a suite's scenarios with agents, then check and judge the traces."""
    scenario_files = files or []
    baseline_file = None
    if baseline:
        scenario_files, baseline_file = split_baseline_argument(scenario_files)
    options = api.RunOptions(
        suite=suite,
        files=[*scenario_files, config] if config else scenario_files,
        root=root,
        agents=agents or (),
        models=models or (),
        skills=skills or (),
        variants=variants or (),
        repeats=_parse_repeats(repeats),
        max_repeats=max_repeats,
        max_cost=max_cost,
        concurrency=concurrency,
        cluster=cluster,
        shard=shard,
        retries=retries,
        owners=owners or (),
        subjects=subjects or (),
        tags=tags or (),
        scenarios=[*(scenarios or ()), *(filters or ())],
        only_failed=only_failed,
        changed=changed,
        limit=limit,
        judges=judges or (),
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
    plan = api.plan(options, dry_run=dry_run)
    if dry_run:
        preview = api.preview_run(
            plan,
            baseline=baseline_file or baseline,
            write_report=not no_report,
            probeai_directory=output,
            probeai_markdown=markdown,
            on_event=print_stderr,
        )
        if as_json:
            print_json(preview.to_document())
        else:
            print_stdout(format_run_preview(preview))
        return 0

    with RunPrinter(plan.project.root, verbose=verbose, as_json=as_json) as printer:
        result = api.execute(
            plan,
            printer.print_trial,
            printer.print_event,
            baseline=baseline_file or baseline,
            write_report=not no_report,
            probeai_directory=output,
            probeai_markdown=markdown,
        )
    if plan.is_empty:
        printer.print_skipped_run(result)
        return 0
    return result.exit_code


def _parse_repeats(text: str | None) -> int | Literal["auto"] | None:
    if text and text.removeprefix("-").isdecimal():
        return int(text)
    # `RunOptions` rejects any other string.
    return cast(Literal["auto"] | None, text)
