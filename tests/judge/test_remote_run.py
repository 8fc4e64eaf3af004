"""Judging a run that exists only in Langfuse."""

from support.fakes.langfuse.server import FakeLangfuse
from support.fakes.scripted_judge import MODEL, build_verdict
from support.langfuse_reader import LangfuseReader, wait_until_equal

from trace_evals.tools import api


def test_run_from_another_machine_is_judged_once_with_only_langfuse_keys(project, model, monkeypatch, tmp_path):
    with FakeLangfuse(span_lag=0, score_lag=0) as langfuse:
        for name, value in langfuse.env.items():
            monkeypatch.setenv(name, value)
        project.write_suite({"expected": "EXPECTED-TEXT"}, agent="echo done", judge={"models": [MODEL]})
        run = api.run(root=project.root, no_judge=True).summary.run
        model.set_script(build_verdict(False))
        for machine in ("second", "third"):
            (tmp_path / machine).mkdir()
            (trial,) = api.judge(run.id, root=tmp_path / machine).summary.trials
            assert trial.verdict == "fail"
        (prompt,) = model.prompts
        assert "EXPECTED-TEXT" in prompt
        reader = LangfuseReader(langfuse.env)
        wait_until_equal(lambda: reader.get_score_values(traceId=trial.trace).get("judge.verdict"), "fail")
        assert len(reader.list_comments(trial.trace)) == 1
