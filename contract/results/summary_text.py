"""The text of a run's figures, shared by the terminal, the report formats, Slack digests and notebooks."""

from typing import TYPE_CHECKING

from ..formatting.numbers import format_count, format_percent, format_usd
from ..formatting.text import format_list
from ..statistics.rates import Rate
from ..trace.models import Usage
from .agent_summary import AgentSummary, Recovery
from .run import Run
from .trial import TrialResult

if TYPE_CHECKING:
    from .summary import RunSummary

REHEARSAL_NOTICE = "REHEARSAL: this run tests the suite, not the live subjects"
REPLAY_NOTICE = "REPLAY: tool results come from cassettes, so this run does not test the live subjects"
_STOPPING_STATE_LABELS = {
    "below": "below",
    "too-close": "too close to tell",
    "open": "unfinished",
    "unmeasured": "unmeasured",
}


def list_run_notices(run: Run) -> list[str]:
    """Return the notices that `run` does not use the live subjects."""
    notices: list[str] = []
    if run.rehearsal:
        notices.append(REHEARSAL_NOTICE)
    if run.replayed:
        notices.append(REPLAY_NOTICE)
    return notices


def list_caveats(summary: RunSummary) -> list[str]:
    """Return the conditions that limit how the figures in `summary` can be interpreted."""
    run = summary.run
    caveats = list_run_notices(run)
    if summary.unseen_variants:
        caveats.append(
            f"Not tested, because no agent received the changed text: {format_list(summary.unseen_variants)}"
        )
    if run.imported:
        caveats.append("Imported: these trials were recorded elsewhere")
    elif not run.is_full:
        caveats.append("Filtered: only part of the suite was selected")
    planned_count = len(summary.every_trial) + summary.not_run
    if summary.running is not None:
        caveats.append(f"In progress: {len(summary.every_trial):,} of {planned_count:,} trials have finished")
    elif summary.not_run:
        caveats.append(f"Unfinished: {summary.not_run:,} of {planned_count:,} trials did not run")
    if run.auto_repeats:
        caveats.append(f"Automatic repeats: the rates count only each scenario's first {run.repeats} trials")
    return caveats


def count_unfinished_trials(summary: AgentSummary | RunSummary) -> dict[str, int]:
    """Return the number of trials in `summary` that have no result, by the label of their state."""
    if summary.running is None:
        return {"not run": summary.not_run}
    return {"running": summary.running, "queued": summary.not_run - summary.running}


def format_verdict(result: TrialResult, run: Run) -> str:
    """Return the verdict of `result`, with the label that `run` configures for `wrong-subject`."""
    return run.wrong_subject_label if result.verdict == "wrong-subject" else result.verdict


def format_trial_name(result: TrialResult, run: Run) -> str:
    """Return the scenario ID of `result`, followed by its agent and trial number if `run` has several."""
    name = result.scenario
    if len(run.agents) > 1:
        name += f" [{result.agent}]"
    if run.repeats > 1:
        name += f" #{result.trial}"
    return name


def format_rate(rate: Rate) -> str:
    """Format `rate` with its denominator, interval and number of inconclusive trials."""
    inconclusive = f"{rate.inconclusive:,} inconclusive"
    if rate.value is None or rate.interval is None:
        return f"no trial decided, {inconclusive}"
    low, high = map(format_percent, rate.interval)
    value = format_percent(rate.value)
    return f"{rate.passes:,}/{rate.decided:,} = {value} (95% interval {low} to {high}), {inconclusive}"


def format_usage(usage: Usage) -> str:
    """Format the token counts and cost in `usage`."""
    token_counts = {"in": usage.input_tokens, "out": usage.output_tokens}
    tokens = ", ".join(f"{count:,} {direction}" for direction, count in token_counts.items() if count is not None)
    cost = "cost not reported" if usage.cost_usd is None else format_usd(usage.cost_usd)
    if usage.cost_estimated:
        cost += " (estimated)"
    return f"tokens {tokens or 'not reported'}; {cost}"


def format_recovery(recovery: Recovery) -> str:
    """Format the pass rates in `recovery`, overall and by kind of fault."""
    if not recovery.by_kind:
        return "not measured: no call triggered an injected fault"
    kinds = ", ".join(f"{kind} {rate.passes:,}/{rate.decided:,}" for kind, rate in recovery.by_kind.items())
    text = f"{format_rate(recovery.rate)}, after an injected fault ({kinds})"
    if recovery.not_met:
        text += f"; {format_count(recovery.not_met, 'trial')} triggered none"
    return text


def format_agent_title(agent: AgentSummary, summary: RunSummary) -> str:
    """Return the name of `agent`, marked as "checks only" if `summary` has no judgements."""
    return agent.agent if summary.is_judged else f"{agent.agent} (checks only)"


def _format_repeats(agent: AgentSummary) -> str:
    k = len(agent.pass_hat_k)
    estimates = {f"pass@{k}": agent.pass_at_k[-1], f"pass^{k}": agent.pass_hat_k[-1]}
    return ", ".join(
        f"{name} {'undefined' if value is None else format_percent(value)}" for name, value in estimates.items()
    )


def _format_stopping_statuses(agent: AgentSummary, threshold: float, initial_trial_count: int) -> str:
    statuses = agent.stopping_statuses
    above_count = sum(status.state == "above" for status in statuses.values())
    parts = [f"{above_count:,} above {threshold:g}%"]
    for state, label in _STOPPING_STATE_LABELS.items():
        if scenarios := [scenario for scenario, status in statuses.items() if status.state == state]:
            parts.append(f"{len(scenarios):,} {label} ({format_list(scenarios)})")
    return f"{', '.join(parts)}. The rates count each scenario's first {initial_trial_count} trials"


def _format_agent_usage(agent: AgentSummary) -> str:
    text = format_usage(agent.usage)
    if agent.usage.cost_usd and agent.unpriced:
        text += f", without {format_count(agent.unpriced, 'trial')} of unknown cost"
    if agent.actor_cost_usd is not None:
        text += f"; Actor runs {format_usd(agent.actor_cost_usd)}"
    return text


def build_agent_rows(agent: AgentSummary, run: Run) -> list[tuple[str, str]]:
    """Return the figures of `agent` in `run` as (label, text) rows."""
    pass_rate = format_rate(agent.rate)
    pass_rate += "".join(f", {count:,} {state}" for state, count in count_unfinished_trials(agent).items() if count)
    rows = [("Passed", pass_rate)]
    if agent.found:
        rows.append((run.skill_labels.get("find", "Found"), format_rate(agent.found)))
    if agent.works:
        rows.append((run.skill_labels.get("use", "Works"), format_rate(agent.works)))
    rows += [(run.skill_labels[skill], format_rate(rate)) for skill, rate in agent.skills.items()]
    for trigger in agent.trigger_rates:
        label, expectation = ("Triggered", "should") if trigger.should_load else ("Misfired", "should not")
        rows.append((label, f"{format_rate(trigger.rate)}, on prompts that {expectation} load {trigger.name}"))
    if agent.recovery:
        rows.append(("Recovered", format_recovery(agent.recovery)))
    if run.repeats > 1:
        rows.append(("Repeats", _format_repeats(agent)))
    if run.auto_repeats:
        rows.append(("Settled", _format_stopping_statuses(agent, run.auto_repeats.bars[agent.agent], run.repeats)))
    if agent.flaky:
        rows.append(("Flaky", f"{format_count(len(agent.flaky), 'scenario')}: {format_list(agent.flaky)}"))
    if agent.threshold is not None:
        rows.append(("Threshold", f"{agent.threshold:g}% {agent.threshold_status}"))
    rows.append(("Used", _format_agent_usage(agent)))
    return rows
