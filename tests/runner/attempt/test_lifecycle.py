"""The environment of one attempt, the order of its phases, and its cleanup."""

import os
import signal
import subprocess

import pytest
from support.project import wait_until

# Arguments: the file that receives the children's pids, and the number of seconds to sleep afterwards.
SPAWN_ORPHANS_SCRIPT = """
    import os, subprocess, sys, time
    ignore_sigterm = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(120)"
    children = [
        subprocess.Popen([sys.executable, "-c", ignore_sigterm]),
        subprocess.Popen(["sleep", "120"], start_new_session=True),
        subprocess.Popen(["/bin/sleep", "120"], start_new_session=True, env={}, cwd="/"),
    ]
    with open(sys.argv[1] + ".part", "w") as file:
        file.write(" ".join(str(child.pid) for child in children))
    os.rename(sys.argv[1] + ".part", sys.argv[1])
    print("done", flush=True)
    time.sleep(float(sys.argv[2]))
"""


def find_live_pids(pid_file):
    return [pid for pid in pid_file.read_text().split() if os.path.exists(f"/proc/{pid}")]


def build_agent_command(first_scenario_command, other_command):
    return f"if [ {{{{scenario}}}} = s1 ]; then {first_scenario_command}; else {other_command}; fi"


def test_prompt_is_written_verbatim_and_stdin_is_closed(project):
    prompt = '{{x}} ${HOME} {"a": {"b": 1}} \'q\' é😀\r\n\ttail \n' + "long " * 100_000
    project.write_suite({"prompt": prompt, "checks": [{"type": "answer.contains", "value": "{{x}}"}]}, agent=["cat"])
    process = project.start_cli("run", stdin=subprocess.PIPE)
    assert process.wait(timeout=60) == 0
    process.communicate()
    assert project.read_traces()[0]["answer"] == prompt


def test_unread_long_prompt_does_not_block_the_trial(project):
    project.write_suite({"prompt": "x" * 1_000_000}, agent="echo done")
    assert project.run_suite().verdicts == ["pass"]


def test_agent_environment_excludes_caller_variables_and_expected_answer(project):
    project.env = {"LANGFUSE_SECRET_KEY": "", "OPERATOR": "private", "SOURCE": "yes"}
    scenario = {"expected": "THE-ANSWER", "notes": "THE-NOTE", "env": {"FORWARDED": "${SOURCE}"}}
    project.write_suite(scenario, agent='env; ls -AR . "$HOME"; cat "$EVALS_MCP_CONFIG"; echo done')
    assert project.run_suite("--no-judge").verdicts == ["pass"]
    output = project.read_traces()[0]["answer"]
    assert {"FORWARDED=yes", "EVALS_SCENARIO=s1", "EVALS_TRIAL=1", '{"mcpServers":{}}done'} <= set(output.splitlines())
    for hidden_text in ("OPERATOR", "LANGFUSE", "THE-ANSWER", "THE-NOTE", str(project.root), os.environ["HOME"]):
        assert hidden_text not in output


def test_concurrent_trials_share_no_files(project):
    project.write_suite(
        agent='touch "mark-$EVALS_TRIAL" ~/"home-$EVALS_TRIAL"; sleep 0.1; ls . ~ | grep -e ^mark -e ^home; echo done'
    )
    assert project.run_suite("--repeats", 10, "--concurrency", 5).exit_code == 0
    answers = [trace["answer"] for trace in project.read_traces()]
    assert answers == [f"mark-{number}\nhome-{number}\ndone\n" for number in range(1, 11)]


def test_modified_directory_is_not_reused(project):
    project.write_suite(agent="stat -c %a .; pwd; chmod 500 .; echo done")
    project.run_suite("--repeats", 3, "--concurrency", 1)
    modes, directories, _ = zip(*(trace["answer"].split() for trace in project.read_traces()), strict=True)
    assert len(set(modes)) == 1
    assert "500" not in modes
    assert len(set(directories)) == 3
    assert not any(map(os.path.exists, directories))


def test_placeholder_values_are_quoted_in_shell_commands(project):
    scenario_id = "a b; echo 'x' \"$(echo y)\""
    agent = "printf '%s\\n' {{scenario}} \"{{scenario}}\" '{{scenario}}' done"
    project.write_suite({"id": scenario_id}, agent=agent)
    project.run_suite()
    assert project.read_traces()[0]["answer"].splitlines() == [scenario_id, scenario_id, scenario_id, "done"]


def test_fixtures_setup_agent_verify_and_cleanup_run_in_order(project):
    project.write_file("seed.txt", "fixture\n")
    project.write_file("settings/tool.toml", "in home\n")
    scenario = {
        "fixtures": [{"from": "seed.txt", "to": "log"}],
        "setup": "echo scenario >> log",
        "cleanup": "echo cleanup >> log; cp log {{root}}/final",
        "checks": [{"type": "verify", "run": "echo verify >> log; cat log", "stdout": "agent"}],
    }
    project.write_suite(
        scenario,
        agent="cat ~/.config/tool.toml >> log; echo agent >> log",
        setup=["echo profile >> log"],
        fixtures=[{"from": "settings", "to": "~/.config"}],
    )
    assert project.run_suite().verdicts == ["pass"]
    expected = ["fixture", "profile", "scenario", "in home", "agent", "verify", "cleanup"]
    assert (project.root / "final").read_text().splitlines() == expected
    assert (project.root / "seed.txt").read_text() == "fixture\n"


def test_failed_setup_is_inconclusive_skips_agent_and_runs_cleanup(project):
    scenario = {"setup": "echo no disk >&2; exit 9", "cleanup": "touch {{root}}/cleaned"}
    project.write_suite(scenario, agent="touch {{root}}/ran; echo done")
    result = project.run_suite()
    assert (result.exit_code, result.verdicts) == (4, ["inconclusive"])
    assert "exited with code 9: no disk" in result.trial["reasons"][0]
    assert (project.root / "cleaned").exists()
    assert not (project.root / "ran").exists()


def test_failed_cleanup_is_reported_without_changing_the_verdict(project):
    project.write_suite({"cleanup": "echo stuck >&2; false"}, agent="echo done")
    result = project.run_cli("run")
    assert result.exit_code == 0
    assert "cleanup failed" in result.stdout
    assert "stuck" in result.stdout


def test_background_process_from_setup_runs_until_the_trial_ends(project):
    setup = "(while :; do echo output; touch heartbeat; sleep 0.02; done) & echo $! > {{root}}/pids"
    agent = "sleep 0.2; rm -f heartbeat; until [ -e heartbeat ]; do sleep 0.02; done; echo done"
    project.write_suite({"setup": setup}, agent=agent)
    assert project.run_suite().verdicts == ["pass"]
    assert find_live_pids(project.root / "pids") == []


def test_follow_ups_share_the_workspace_and_the_last_answer_is_graded(project):
    scenario = {
        "prompt": "one",
        "followUps": ["two", "three"],
        "checks": [{"type": "answer.equals", "value": "onetwothree 3"}],
    }
    project.write_suite(scenario, agent='cat >> prompts; cat prompts; echo " $EVALS_TURN"')
    assert project.run_suite().verdicts == ["pass"]
    steps = project.read_traces()[0]["steps"]
    assert [step["text"] for step in steps if step["kind"] == "prompt"] == ["one", "two", "three"]


@pytest.mark.parametrize(
    ("command", "exit_code"), [("echo done; echo error >&2; exit 7", 7), ("echo done; kill -9 $$", 137)]
)
def test_non_zero_exit_code_fails_unless_a_check_expects_it(project, command, exit_code):
    project.write_suite({}, {"checks": [{"type": "process.output", "exitCode": exit_code}]}, agent=command)
    result = project.run_suite()
    assert result.verdicts == ["fail", "pass"]
    assert f"exited with code {exit_code}" in result.json["trials"][0]["reasons"][0]


@pytest.mark.parametrize(("sleep_seconds", "verdict"), [(0, "pass"), (120, "fail")])
def test_orphaned_processes_are_killed_before_the_next_trial(project, sleep_seconds, verdict):
    pid_file = project.root / "pids"
    spawn_orphans = " ".join(["exec", *project.write_script(SPAWN_ORPHANS_SCRIPT), str(pid_file), str(sleep_seconds)])
    assert_no_orphans = f"for pid in $(cat {pid_file}); do test -e /proc/$pid && exit; done; echo done"
    project.write_suite({"timeoutSecs": 3}, {}, agent=build_agent_command(spawn_orphans, assert_no_orphans))
    assert project.run_suite("--concurrency", 1).verdicts == [verdict, "pass"]


def test_ending_a_trial_does_not_kill_background_process_of_another(project):
    slow_agent = "(setsid sleep 60 & echo $! > pid); touch {{root}}/ready; sleep 1.5; kill -0 $(cat pid) && echo done"
    fast_agent = "until [ -e {{root}}/ready ]; do sleep 0.02; done; echo done"
    project.write_suite({}, {}, agent=build_agent_command(slow_agent, fast_agent))
    assert project.run_suite().verdicts == ["pass", "pass"]


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_kills_processes_runs_cleanup_and_keeps_finished_trials(project, stop_signal):
    pid_file = project.root / "pids"
    spawn_orphans = " ".join(["exec", *project.write_script(SPAWN_ORPHANS_SCRIPT), str(pid_file), "120"])
    project.write_suite(
        {}, {"cleanup": "pwd > {{root}}/workdir"}, agent=build_agent_command("echo done", spawn_orphans)
    )
    process = project.start_cli("run", "--concurrency", 1)
    wait_until(pid_file.exists)
    process.send_signal(stop_signal)
    _, stderr = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "--resume" in stderr
    assert "Traceback" not in stderr
    assert find_live_pids(pid_file) == []
    assert not os.path.exists((project.root / "workdir").read_text().strip())
    stored = project.run_cli("show", "--json")
    assert (stored.verdicts, stored.json["not_run"]) == (["pass"], 1)
