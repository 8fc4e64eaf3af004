"""The job of each Actor: restore the runs that it needs, then run one `evals` command."""

from ...contract import UsageError
from .. import api
from .command import CommandOutput
from .context import ActorContext
from .inputs import JudgeInput, RunnerInput
from .storage import merge_records

DEMO_SUITE = "store-actors"


async def run_suite(context: ActorContext, input: RunnerInput) -> CommandOutput:
    """Run the suite that `input` selects, or resume the run that `context` has from before a restart."""
    fallback = None if input.repository else DEMO_SUITE
    suite = api.find_suite_name(input.suite, fallback=fallback, root=context.commands.root)
    await context.history.restore_recent_runs(suite, input.history_days)
    await context.checkpoints.restore_results()
    run_id = context.state.run
    remaining_usd = input.max_cost
    if remaining_usd and run_id:
        # The limit applies to the whole Actor run, so a restart must not reset it.
        remaining_usd -= context.store.compute_cost(run_id)
        if remaining_usd <= 0:
            return CommandOutput(context.store.load_summary(run_id).exit_code, {})
    flags = {
        "suite": suite,
        "rehearse": input.rehearse,
        "live": input.live,
        "agent": input.agents,
        "judge": input.judges,
        "no-judge": input.no_judge,
        "repeats": input.repeats,
        "max-cost": remaining_usd,
        "concurrency": input.concurrency,
        "owner": input.owners,
        "subject": input.subjects,
        "tag": input.tags,
        "scenario": input.scenarios,
        "limit": input.limit,
        "series": input.series,
        "sandbox": input.sandbox,
        "resume": run_id,
        "no-report": True,
    }
    return await context.run_with_checkpoints("run", flags)


async def judge_run(context: ActorContext, input: JudgeInput) -> CommandOutput:
    """Judge the run that `input` names, or continue with the run that `context` has from before a restart."""
    run_name = context.state.run or input.run
    if input.export_record:
        await merge_records(context.history.records, [input.export_record], context.store)
    else:
        await context.history.restore_run(run_name, input.suite)
    # `report` resolves the name to an id, and also pulls the run from Langfuse if its keys are set.
    report = await context.commands.run_command("report", {"suite": input.suite, "format": "json"}, run_name)
    if report.problems:
        hint = "the judge looks in historyStore, in exportRecord and, if its keys are set, in Langfuse"
        raise UsageError(*report.problems, hint)
    run_id = report.document["run"]
    context.state.run = run_id
    await context.history.restore_recent_runs(report.document["suite"], input.history_days)
    await context.checkpoints.restore_results()
    return await context.run_with_checkpoints("judge", {"judge": input.judges}, run_id)
