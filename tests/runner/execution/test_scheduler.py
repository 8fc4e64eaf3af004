"""Repeats, arms, serial scenarios, retries and resuming."""

import pytest
from support.builders.claude_events import INIT_EVENT, RATE_LIMITED_EVENT, build_result_event, to_json_lines
from support.crash_recovery import LOG_START_COMMAND, read_words
from support.project import wait_until

LOGGING_AGENT = LOG_START_COMMAND + "echo done"


def read_log(project):
    return read_words(project, "log")


def write_provider_outage_suite(project, outage_condition):
    """Write a suite whose agent reports a rate limit while the shell command `outage_condition` succeeds."""
    project.write_file("success.jsonl", to_json_lines(INIT_EVENT, build_result_event()))
    project.write_file("outage.jsonl", to_json_lines(INIT_EVENT, RATE_LIMITED_EVENT))
    branches = "then cat {{root}}/outage.jsonl; else cat {{root}}/success.jsonl; fi"
    project.write_suite(agent=f"{LOG_START_COMMAND}if {outage_condition}; {branches}", format="claude-code")


def test_each_repeat_starts_a_new_agent_process(project):
    project.write_suite(agent=LOG_START_COMMAND + "echo done $$")
    result = project.run_suite("--repeats", 5)
    assert sorted(read_log(project)) == [f"s1/{number}" for number in range(1, 6)]
    assert len({trace["answer"] for trace in project.read_traces()}) == 5
    assert result.json["agents"][0]["pass_hat_k"] == [1] * 5


def test_arms_are_interleaved_and_have_separate_pass_rates(project):
    agents = [
        {"name": name, "command": f"echo {name} >> {{{{root}}}}/log; echo {answer}"}
        for name, answer in (("a", "done"), ("b", "no"))
    ]
    project.write_suite({}, {}, agents=agents)
    result = project.run_suite("--agent", "a", "--agent", "b", "--concurrency", 1)
    assert read_log(project) == ["a", "b", "a", "b"]
    assert [(agent["agent"], agent["pass_rate"]) for agent in result.json["agents"]] == [("a", 1), ("b", 0)]
    assert result.exit_code == 1


def test_parallel_trials_overlap_and_serial_trials_do_not(project):
    barrier = "touch {{root}}/{{scenario}}; until [ -e {{root}}/p1 -a -e {{root}}/p2 ]; do sleep 0.02; done"
    hold_lock = "mkdir {{root}}/lock && sleep 0.1 && rmdir {{root}}/lock"
    scenarios = [{"id": "p1", "timeoutSecs": 20}, {"id": "p2", "timeoutSecs": 20}, *[{"serial": True}] * 4]
    project.write_suite(
        *scenarios, agent=f"case {{{{scenario}}}} in p*) {barrier};; *) {hold_lock};; esac && echo done"
    )
    assert project.run_suite().verdicts == ["pass"] * 6


def test_infrastructure_errors_are_retried_and_every_attempt_is_stored(project):
    write_provider_outage_suite(project, '[ "$(wc -l < {{root}}/log)" -le 2 ]')
    result = project.run_suite()
    assert (result.exit_code, result.trial["verdict"], result.trial["attempt"]) == (0, "pass", 3)
    retried_attempts = project.run_cli("show", "--json", "--traces").json["retried"]
    assert [attempt["trace"]["ending"] for attempt in retried_attempts] == ["api_error", "api_error"]
    assert result.json["agents"][0]["usage"]["cost_usd"] == pytest.approx(0.03)


def test_failed_and_undecidable_checks_are_not_retried(project):
    project.write_suite({}, {"checks": [{"type": "budget", "maxTokens": 5}]}, agent=LOG_START_COMMAND + "echo no")
    result = project.run_suite()
    assert (result.exit_code, result.verdicts, len(read_log(project))) == (1, ["fail", "inconclusive"], 2)


def test_consecutive_provider_failures_stop_the_agent_until_resumed(project):
    write_provider_outage_suite(project, '[ "$EVALS_TRIAL" -ge 4 -a ! -e {{root}}/restored ]')
    stopped = project.run_suite("--repeats", 12, "--concurrency", 1, "--retries", 0)
    assert (stopped.exit_code, stopped.verdicts, stopped.json["not_run"]) == (4, ["pass"] * 3 + ["inconclusive"] * 3, 6)
    for message in ("kept failing", "3/3 = 100%", "3 inconclusive, 6 not run"):
        assert message in stopped.stderr

    project.write_file("restored", "")
    project.write_file("log", "")
    resumed = project.run_suite("--resume", "latest", "--concurrency", 1)
    assert (resumed.exit_code, resumed.json["run"], resumed.verdicts) == (0, stopped.json["run"], ["pass"] * 12)
    assert read_log(project) == [f"s1/{number}" for number in range(4, 13)]


def test_resume_after_two_kills_does_not_repeat_finished_trials(project, tmp_path):
    project.env = {"TMPDIR": str(tmp_path)}
    wait_while_blocked = 'while [ -e {{root}}/block-"$EVALS_TRIAL" ]; do sleep 0.05; done; '
    project.write_suite(agent=LOG_START_COMMAND + wait_while_blocked + "echo done")
    for trial_number, arguments in ((3, ["--repeats", 6]), (5, ["--resume", "latest"])):
        block_file = project.write_file(f"block-{trial_number}", "")
        process = project.start_cli("run", "--concurrency", 1, *arguments)
        wait_until(lambda trial_number=trial_number: f"s1/{trial_number}" in read_log(project))
        assert "in progress in another process" in project.run_suite("--resume", "latest").stderr
        process.kill()
        process.communicate()
        block_file.unlink()
    assert project.run_suite("--resume", "latest", "--concurrency", 1).verdicts == ["pass"] * 6
    assert read_log(project) == [f"s1/{number}" for number in (1, 2, 3, 3, 4, 5, 5, 6)]


def test_resume_adds_missing_repeats_and_scenarios(project):
    project.write_suite({}, agent=LOGGING_AGENT)
    project.run_suite()
    project.write_suite({}, {}, agent=LOGGING_AGENT)
    assert project.run_suite("--resume", "latest", "--repeats", 2).verdicts == ["pass"] * 4
    assert sorted(read_log(project)) == ["s1/1", "s1/2", "s2/1", "s2/2"]


@pytest.mark.parametrize("edited_part", ["prompt", "fixture", "agent"])
def test_resume_rejects_stale_trials(project, edited_part):
    def write_suite(prompt="original", fixture="original", agent="original"):
        project.write_file("data.txt", fixture)
        project.write_suite({"prompt": prompt, "fixtures": ["data.txt"]}, agent=f"echo done {agent}")

    write_suite()
    project.run_suite()
    write_suite(**{edited_part: "edited"})
    result = project.run_suite("--resume", "latest", "--repeats", 2)
    assert result.exit_code == 3
    assert "s1" in result.stderr
    assert "stale" in result.stderr


def test_resume_regrades_finished_trials_with_edited_checks(project):
    project.write_suite({}, agent=LOGGING_AGENT)
    project.run_suite()
    project.write_suite({"checks": [{"type": "answer.contains", "value": "other"}]}, agent=LOGGING_AGENT)
    assert project.run_suite("--resume", "latest").verdicts == ["fail"]
    assert read_log(project) == ["s1/1"]
