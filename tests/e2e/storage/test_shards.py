"""Running a suite in shards, and joining the shards into one run."""

import shutil

import pytest
from support.fakes.langfuse.server import FakeLangfuse
from support.in_process import set_environment
from support.project import Project

from trace_evals.contract import UsageError
from trace_evals.report import trials
from trace_evals.tools import api

AGENT = "[ $EVALS_SCENARIO = s4 ] && echo no || echo done"
SCENARIO_IDS = [f"s{number}" for number in range(1, 8)]


@pytest.fixture
def sharded_project(project):
    project.write_suite(*[{}] * 7, agent=AGENT)
    return project


def run_and_export_shard(project, tmp_path, shard):
    """Run `shard` in a separate copy of `project`, as a CI job does, and return the path of its export file."""
    name = f"job-{len(list(tmp_path.glob('job-*.gz')))}"
    shutil.copytree(project.root, tmp_path / name, ignore=shutil.ignore_patterns(".evals"))
    api.run(root=tmp_path / name, shard=shard, repeats=2)
    return api.export(root=tmp_path / name, out=tmp_path / f"{name}.gz").path


def test_merged_shards_form_full_run_with_each_trial_once(sharded_project, tmp_path):
    files = [run_and_export_shard(sharded_project, tmp_path, f"{index}/3") for index in (2, 1, 3)]
    merged = sharded_project.run_cli("merge", *files)
    assert merged.exit_code == 0
    assert "3 of 3 shards" in merged.stderr
    document = sharded_project.run_cli("show", "latest", "--json", "--traces").json
    assert [(trial["scenario"], trial["trial"]) for trial in document["trials"]] == [
        (name, number) for name in SCENARIO_IDS for number in (1, 2)
    ]
    assert document["full"] is True
    assert document["not_run"] == 0
    assert document["counts"]["fail"] == 2
    assert len(trials(suite="demo", root=sharded_project.root)) == 14
    assert [run["run"] for run in sharded_project.run_cli("list", "--json").json["runs"]] == [document["run"]]
    assert api.merge(files, root=sharded_project.root).runs == []
    assert api.pin_baseline(root=sharded_project.root).baseline.run == document["run"]
    assert sharded_project.run_cli("report").exit_code in (0, 1)


def test_latest_run_from_langfuse_is_joined_run(sharded_project, tmp_path, monkeypatch):
    with FakeLangfuse(span_lag=0, score_lag=0) as langfuse:
        set_environment(monkeypatch, langfuse.env)
        for shard in ("2/2", "1/2"):
            run_and_export_shard(sharded_project, tmp_path, shard)
        assert api.show(root=sharded_project.root).counts["fail"] == 2


def test_joined_run_is_rechecked_and_exported_as_shards(sharded_project, tmp_path):
    api.merge(
        [run_and_export_shard(sharded_project, tmp_path, f"{index}/2") for index in (1, 2)], root=sharded_project.root
    )
    sharded_project.write_suite(
        *[{"checks": [{"type": "answer.regex", "value": "done|no"}]}] * 7, agent=AGENT, thresholds={"default": 9}
    )
    rechecked = api.recheck(root=sharded_project.root)
    assert rechecked.changed == 2
    assert api.show(root=sharded_project.root).counts["pass"] == 14
    other_project = Project(tmp_path / "other")
    api.merge([api.export(root=sharded_project.root, out=tmp_path / "joined.gz").path], root=other_project.root)
    merged_summary = api.show(root=other_project.root)
    assert merged_summary.run == rechecked.summary.run
    assert merged_summary.trials == rechecked.summary.trials
    with pytest.raises(UsageError, match="made of shards"):
        api.run(root=sharded_project.root, resume="latest")


def test_run_is_unfinished_until_missing_shard_is_merged(sharded_project, tmp_path):
    first, second, third = (run_and_export_shard(sharded_project, tmp_path, f"{index}/3") for index in (1, 2, 3))
    merge_result = sharded_project.run_cli("merge", second, "--json")
    assert merge_result.exit_code == 0
    assert merge_result.json["sharded"][0]["missing"] == [1, 3]
    assert api.show(root=sharded_project.root).exit_code == 4
    api.merge([third], root=sharded_project.root)
    partial = api.show(root=sharded_project.root)
    assert partial.not_run == 6
    assert partial.exit_code == 4
    api.merge([first], root=sharded_project.root)
    assert api.show(root=sharded_project.root).not_run == 0
    assert len(sharded_project.run_cli("list", "--json").json["runs"]) == 1


def test_only_same_suite_and_pipeline_are_joined_and_retried_job_replaces_shard(sharded_project, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_RUN_ID", "1")
    first, second, retried = (run_and_export_shard(sharded_project, tmp_path, shard) for shard in ("1/2", "2/2", "2/2"))
    monkeypatch.setenv("GITHUB_RUN_ID", "2")
    other_pipeline = run_and_export_shard(sharded_project, tmp_path, "2/2")
    monkeypatch.setenv("GITHUB_RUN_ID", "1")
    sharded_project.write_suite(*[{"prompt": "Another task."}] * 7, agent=AGENT)
    edited = run_and_export_shard(sharded_project, tmp_path, "2/2")
    first_id = api.merge([first, other_pipeline, edited], root=sharded_project.root).runs[0]
    assert len(api.show(root=sharded_project.root).run.joined) == 1
    _, retried_id = api.merge([second, retried], root=sharded_project.root).runs
    joined_runs = [
        api.show(run["run"], root=sharded_project.root).run
        for run in sharded_project.run_cli("list", "--json").json["runs"]
    ]
    assert [run.joined for run in joined_runs if len(run.storage_ids) > 1] == [[first_id, retried_id]]


def test_serial_scenarios_share_shard_and_empty_shard_succeeds(project):
    project.write_suite({"serial": True}, {}, {"serial": True}, agent="echo done")
    results = [project.run_suite("--shard", f"{index}/3") for index in (1, 2, 3)]
    assert [[trial["scenario"] for trial in result.json["trials"]] for result in results] == [["s1", "s3"], ["s2"], []]
    assert [result.exit_code for result in results] == [0, 0, 0]
    assert not results[0].json["full"]
    assert api.show(root=project.root).counts["pass"] == 3


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", "1/0", "", "1/99999"])
def test_invalid_shard_option_is_rejected(sharded_project, shard):
    with pytest.raises(UsageError, match="--shard takes I/N"):
        api.run(root=sharded_project.root, shard=shard)


@pytest.mark.parametrize("pipeline", [None, "7"])
def test_only_failed_shards_partition_same_scenario_list(project, monkeypatch, pipeline):
    project.write_suite(*[{}] * 6, agent="cat {{root}}/answer")
    project.write_file("answer", "no")
    api.run(root=project.root)
    project.write_file("answer", "done")
    if pipeline:
        monkeypatch.setenv("GITHUB_RUN_ID", pipeline)
    for index in (1, 2, 3):
        api.run(root=project.root, only_failed=True, shard=f"{index}/3")
    joined_summary = api.show(root=project.root)
    assert joined_summary.counts["pass"] == 6
    monkeypatch.setenv("GITHUB_RUN_ID", "8")
    for index in (1, 2, 3):
        assert api.run(root=project.root, only_failed=True, shard=f"{index}/3").summary.trials == []
    assert api.show(root=project.root).run.id == joined_summary.run.id
