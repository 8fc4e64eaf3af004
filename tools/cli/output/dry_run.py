"""Formats the result of `evals run --dry-run`."""

from ....contract.formatting import format_count, format_excerpt, format_usd
from ...api import RunPreview

_MAX_INSTRUCTION_LENGTH = 80


def format_run_preview(preview: RunPreview) -> str:
    """Return the scenarios, agents, trial count and estimated cost in `preview`."""
    run = preview.plan.run
    tasks = preview.plan.tasks
    lines = [
        f"{scenario}: {format_excerpt(instruction, _MAX_INSTRUCTION_LENGTH)}"
        for scenario, instruction in preview.instructions.items()
    ]
    if preview.prompt:
        lines.append(f"\nThe prompt of {tasks[0].scenario.id}:\n\n{preview.prompt}")

    counts = f"{format_count(len(tasks), 'scenario')}, {format_count(preview.trial_count, 'trial')}"
    agents = ", ".join(run.agents) or "no agent yet; name one with --agent"
    judges = f", judged by {', '.join(run.judges)}" if run.judges else ""
    exception = " but --help" if preview.prompt and tasks[0].settings.help_program else ""
    lines.append(f"\n{counts} with {agents}{judges}. Nothing{exception} was run.")
    if preview.trial_count:
        lines.append(_format_cost_estimate(preview))
    if run.auto_repeats:
        max_trials = run.auto_repeats.most
        lines.append(f"That is the minimum: --repeats auto runs up to {max_trials} trials of an undecided scenario.")
    return "\n".join(lines)


def _format_cost_estimate(preview: RunPreview) -> str:
    estimate = preview.estimate
    if estimate.cost_usd is None:
        return "Estimated cost: unknown, since no earlier run of these agents reported one."
    basis = f"{format_count(estimate.from_history, 'trial')} priced by earlier runs"
    if estimate.from_average:
        basis += f", {estimate.from_average:,} by their agent's average"
    text = f"Estimated cost: {format_usd(estimate.cost_usd)} ({basis})"
    if estimate.unpriced:
        text += f"; without {format_count(estimate.unpriced, 'trial')} of an agent with no history"
    return f"{text}."
