"""The definition of a trial's cost, which `--max-cost` and the dry run's estimate share."""

from ...contract import TrialResult


def sum_trial_cost(
    *,
    agent_usd: float | None,
    user_usd: float | None,
    actor_usd: float | None,
    judge_usd: float | None,
    is_replayed: bool,
) -> float:
    """Return the cost of one attempt in US dollars. An unknown component counts as 0.

    Args:
        agent_usd: The cost of the agent's model requests.
        user_usd: The cost of the simulated user's model requests.
        actor_usd: The cost of the Actor runs that the agent started.
        judge_usd: The cost of judging the attempt.
        is_replayed: Whether the Actor runs came from a cassette, and were therefore free.
    """
    incurred_actor_usd = None if is_replayed else actor_usd
    return (agent_usd or 0) + (user_usd or 0) + (incurred_actor_usd or 0) + (judge_usd or 0)


def get_result_cost(result: TrialResult) -> float:
    """Return the cost in US dollars of the attempt that produced `result`, including its judgement."""
    judge_usage = result.judgement.usage if result.judgement else None
    return sum_trial_cost(
        agent_usd=result.usage.cost_usd,
        user_usd=result.user_usage.cost_usd if result.user_usage else None,
        actor_usd=result.actor_cost_usd,
        judge_usd=judge_usage.cost_usd if judge_usage else None,
        is_replayed=result.replayed,
    )
