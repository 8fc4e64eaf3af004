"""A suite whose agent reports a fixed cost, for tests of cost limits and history-based selection."""

import json


def write_priced_suite(project, *scenarios, cost_usd=0.1, answer_command="echo done", **profile):
    """Write a suite whose agent logs each start and reports its cost in Claude Code's format.

    Args:
        project: The project to write to.
        scenarios: Overrides of the default scenario.
        cost_usd: The cost that each trial reports.
        answer_command: The shell command whose output is the answer.
        profile: Other keys of the profile.
    """
    usage = {"input_tokens": 1, "output_tokens": 1}
    result_event = {"type": "result", "subtype": "success", "result": "%s", "total_cost_usd": cost_usd, "usage": usage}
    log_start = "echo $EVALS_SCENARIO >> {{root}}/starts"
    agent = f"{log_start}; printf '{json.dumps(result_event)}\\n' \"$({answer_command})\""
    project.write_suite(*scenarios, agent=agent, format="claude-code", **profile)


def pop_started_scenarios(project):
    """Return the scenario id of each agent start in `project` since the previous call."""
    path = project.root / "starts"
    scenario_ids = path.read_text().split() if path.exists() else []
    path.unlink(missing_ok=True)
    return scenario_ids
