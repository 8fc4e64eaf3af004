"""Evidence collectors, run on real processes: workspace files, `verify` commands and plug-ins."""

import pytest

from trace_evals.contract import Evidence
from trace_evals.runner import Collector, TrialFault
from trace_evals.runner.trial.collectors import COLLECTORS
from trace_evals.tools import api


def run_checks(project, agent, *checks):
    project.write_suite({"checks": list(checks)}, agent=agent)
    return [check["status"] for check in project.run_suite().trial["checks"]]


def build_file_check(path, **rules):
    return {"type": "workspace.file", "path": path, **rules}


def test_workspace_files_are_collected_before_verify_runs(project):
    project.write_file("golden.txt", "a\nb\n")
    agent = r"""mkdir -p out/deep; printf 'a\r\nb\r\n' > out/deep/x.txt;"""
    agent += r""" echo '{"n": 1}' > ~/state.json; printf '\377' > bin"""
    checks = [
        build_file_check("**/*.txt", equalsFile="golden.txt"),
        build_file_check("~/state.json", required=["n"]),
        build_file_check("out/"),
        build_file_check("bin"),
        {"type": "verify", "run": "touch made-by-verify"},
        build_file_check("made-by-verify", absent=True),
        build_file_check("*.txt"),
        build_file_check("bin", contains="x"),
    ]
    assert run_checks(project, agent, *checks) == ["pass"] * 6 + ["fail", "error"]


def test_external_symlinks_and_fifos_are_not_opened(project):
    secret_file = project.write_file("private.txt", "not for the trace")
    agent = f"ln -s {secret_file} out; ln -s {project.root} directory; mkfifo pipe; echo hi > real; ln -s real local"
    agent += "; ln -s missing dangling"
    checks = [
        build_file_check("out", contains="trace"),
        build_file_check("pipe", contains="x"),
        build_file_check("local", contains="hi"),
        build_file_check("out"),
        build_file_check("dangling"),
    ]
    assert run_checks(project, agent, *checks) == ["error", "error", "pass", "pass", "fail"]
    assert "not for the trace" not in str(project.read_traces())


def test_checked_file_is_collected_beyond_the_listing_limit(project):
    agent = "seq 2500 | xargs touch; mkdir -p z/node_modules; echo hi > z/node_modules/last"
    checks = [build_file_check("z/**/last", contains="hi"), build_file_check("*.tmp", absent=True)]
    assert run_checks(project, agent, *checks) == ["pass", "pass"]
    project.write_suite({"checks": [build_file_check("z/other", absent=True)]}, agent=agent)
    assert project.run_cli("recheck", "--json").verdicts == ["inconclusive"]


def test_file_check_path_accepts_workdir_placeholder(project):
    assert run_checks(project, "touch x", build_file_check("{{workdir}}/x", absent=True)) == ["fail"]


def test_plugin_agent_collector_and_check_work_together(project):
    project.write_file(
        "plugin.py",
        """
        from trace_evals.contract import Check, Evidence, Finding, register_check
        from trace_evals.runner import Agent, Transcript, register_agent, register_collector

        @register_agent("uppercase")
        class UppercaseAgent(Agent):
            def run(self, trial):
                if trial.number == 2:
                    raise RuntimeError("simulated agent failure")
                return Transcript(answer=trial.scenario.prompt.upper())

        @register_collector("letter-case")
        def collect_letter_case(trial, transcript):
            return Evidence(extra={"is_uppercase": transcript.answer.isupper()})

        @register_check("answer.uppercase")
        class UppercaseCheck(Check):
            def get_required_collectors(self, case):
                return ["letter-case"]

            def evaluate(self, context):
                return Finding(context.trace.evidence.extra["is_uppercase"], "measured")
        """,
    )
    project.write_suite({"checks": [{"type": "answer.uppercase"}]}, plugins=["plugin.py"])
    result = project.run_suite("--agent", "uppercase", "--repeats", 2)
    assert result.verdicts == ["pass", "inconclusive"]
    assert "simulated agent failure" in result.json["trials"][1]["reasons"][0]


def build_logging_collector(name, **errors_by_phase):
    """Return a collector class that logs each phase to the file `log`, then raises the error given for that phase."""

    class LoggingCollector(Collector):
        def run_phase(self, phase):
            self.trial.shell(f"echo {name}-{phase} >> {{{{root}}}}/log")
            if phase in errors_by_phase:
                raise errors_by_phase[phase]

        def __enter__(self):
            self.run_phase("enter")
            return self

        def collect(self, transcript):
            self.run_phase("collect")
            return Evidence(extra={name: transcript.answer.strip()})

        def __exit__(self, *_):
            self.run_phase("exit")

    return LoggingCollector


def run_with_collectors(project, monkeypatch, **collectors):
    """Run one trial with `collectors` registered, and return its result, its trace and the logged phases."""
    for name, collector in collectors.items():
        monkeypatch.setitem(COLLECTORS, name, collector)
    scenario = {"setup": "echo setup >> {{root}}/log", "cleanup": "echo cleanup >> {{root}}/log"}
    project.write_suite(scenario, agent="echo agent >> {{root}}/log; echo done", evidence=list(collectors))
    (result,) = api.run(root=project.root, retries=0).summary.trials
    (trace,) = api.traces([result], root=project.root)
    return result, trace, (project.root / "log").read_text().split()


def test_collector_is_entered_after_setup_and_exited_before_cleanup(project, monkeypatch):
    result, trace, phases = run_with_collectors(project, monkeypatch, a=build_logging_collector("a"))
    assert phases == ["setup", "a-enter", "agent", "a-collect", "a-exit", "cleanup"]
    assert (result.verdict, trace.evidence.extra) == ("pass", {"a": "done"})


@pytest.mark.parametrize("phase", ["enter", "collect", "exit"])
def test_collector_exception_is_recorded_and_other_collectors_still_run(project, monkeypatch, phase):
    failing_collector = build_logging_collector("a", **{phase: RuntimeError("simulated")})
    result, trace, phases = run_with_collectors(
        project, monkeypatch, a=failing_collector, b=build_logging_collector("b")
    )
    assert (result.verdict, trace.evidence.failures) == ("pass", {"a": "the collector a failed: simulated"})
    assert trace.evidence.extra["b"] == "done"
    assert ("a-exit" in phases) == (phase != "enter")


def test_trial_fault_in_collector_setup_skips_agent_and_exits_started_collectors(project, monkeypatch):
    failing_collector = build_logging_collector("b", enter=TrialFault("setup", "service unavailable"))
    result, _, phases = run_with_collectors(project, monkeypatch, a=build_logging_collector("a"), b=failing_collector)
    assert (result.verdict, result.fault) == ("inconclusive", "setup")
    assert phases == ["setup", "a-enter", "b-enter", "a-exit", "cleanup"]
