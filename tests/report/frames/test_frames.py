"""The `trials`, `scores` and `tool_calls` data frames."""

import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
from support.builders.saved_runs import START_OF_2026_MS, build_trial, open_store, save_run
from support.builders.traces import make_call

from trace_evals.contract import Usage, UsageError
from trace_evals.report import scores, tool_calls, trials


@pytest.fixture
def root(project):
    steps = [
        make_call("search", {"q": "a"}, at=START_OF_2026_MS + 1, ended_at=START_OF_2026_MS + 251),
        make_call("fetch", output="boom", is_error=True),
        make_call("fetch", output=None, is_error=None),
    ]
    save_run(
        project,
        build_trial("pass", "s1", skill="use", steps=steps, usage=Usage(input_tokens=7, cost_usd=0.25)),
        build_trial("judged", "s2", skill="find", text="Say what it is for"),
        build_trial("broken", "s3"),
    )
    return project.root


def test_inconclusive_trial_is_excluded_from_mean(root):
    frame = trials(suite="demo", root=root)
    assert list(frame.verdict) == ["pass", "fail", "inconclusive"]
    assert frame.passed.mean() == 0.5
    assert frame.passed.count() == 2
    assert frame.started_at[0] == pd.Timestamp("2026-01-01", tz="UTC")
    assert frame.tool_calls[0] == 3
    assert frame.tool_errors[0] == 1
    assert frame.suggestion[1] == "Say what it is for"


def test_unreported_values_are_missing_not_zero(root):
    frame = trials(run="latest", root=root)
    assert list(frame.input_tokens.isna()) == [False, True, True]
    assert str(frame.input_tokens.dtype) == "Int64"
    assert frame.cost_usd.mean() == 0.25


def test_scores_have_separate_value_and_label_columns(root):
    frame = scores(run="r1", root=root)
    assert list(frame[frame.name == "judge.verdict"].label) == ["pass", "fail", "inconclusive"]
    assert list(frame[frame.name == "judge.overall"].value) == [1, 0]
    (rate,) = frame[frame.name == "pass_rate"].itertuples()
    assert rate.agent == "mine"
    assert rate.value == 0.5
    assert pd.isna(rate.scenario) is True
    assert rate.comment.startswith("1/2, 95% interval")


def test_tool_calls_are_ordered_with_input_and_timing(root):
    frame = tool_calls(run="r1", root=root)
    assert list(zip(frame.position, frame.name, strict=True)) == [(1, "search"), (2, "fetch"), (3, "fetch")]
    assert frame.input[0] == {"q": "a"}
    assert frame.duration_secs[0] == 0.25
    assert frame.called_at[0] == pd.Timestamp(START_OF_2026_MS + 1, unit="ms", tz="UTC")
    assert frame.is_error.tolist() == [False, True, pd.NA]


@pytest.mark.parametrize("build_frame", [trials, scores, tool_calls])
def test_empty_frame_has_same_columns_and_dtypes(root, tmp_path, build_frame):
    empty = build_frame(root=tmp_path)
    assert empty.empty
    assert empty.dtypes.to_dict() == build_frame(root=root).dtypes.to_dict()
    assert not (tmp_path / ".evals").exists()


def test_trials_and_scores_do_not_read_traces(project, root):
    with open_store(project) as store, store.begin_transaction() as connection:
        connection.execute("UPDATE traces SET body = '{}'")
    assert len(trials(root=root)) == 3
    assert not scores(root=root).empty
    with pytest.raises(UsageError, match="no longer matches its seal"):
        tool_calls(root=root)


@pytest.mark.parametrize(
    ("query", "expected_runs"),
    [
        ({}, ["old", "branch", "other", "now"]),
        ({"suite": "demo"}, ["old", "branch", "now"]),
        ({"suite": "demo", "series": "main"}, ["old", "now"]),
        ({"since": "7d"}, ["now"]),
        ({"since": timedelta(hours=1)}, ["now"]),
        ({"since": "2026-01-03"}, ["other", "now"]),
        ({"since": date(2026, 1, 3)}, ["other", "now"]),
        ({"since": pd.Timestamp("2026-01-03T01:00+01:00")}, ["other", "now"]),
        ({"suite": "else", "run": "latest"}, ["other"]),
        ({"series": "fix", "run": "latest"}, ["branch"]),
        ({"series": "main/follow-up"}, ["repeats"]),
        ({"run": "rehearsal"}, ["rehearsal"]),
        ({"suite": "demo", "series": "main", "rehearsals": True}, ["old", "rehearsal", "now"]),
    ],
)
def test_query_selects_runs_by_suite_id_age_and_series(project, query, expected_runs):
    save_run(project, id="old")
    save_run(project, id="branch", day=1, series="fix")
    save_run(project, id="other", day=2, suite="else")
    save_run(project, id="repeats", day=2, series="main/follow-up")
    save_run(project, id="rehearsal", day=3, rehearsal=True)
    save_run(project, id="now", started_at=int(datetime.now(UTC).timestamp() * 1000))
    assert list(trials(root=project.root, **query).run) == expected_runs


def test_rehearsals_are_included_when_no_live_run_matches(project):
    save_run(project, rehearsal=True)
    assert list(trials("demo", root=project.root).rehearsal) == [True]
    assert trials("demo", rehearsals=False, root=project.root).empty


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"suite": "demos"}, "did you mean 'demo'"),
        ({"run": "r9"}, "there is no run 'r9'"),
        ({"run": "r1", "suite": "store-actors"}, "belongs to the suite 'demo'"),
        ({"since": "last week"}, "is not a time"),
        ({"since": 7}, "is not a time"),
    ],
)
def test_invalid_query_raises_usage_error(root, query, message):
    with pytest.raises(UsageError, match=message):
        trials(root=root, **query)


def test_missing_pandas_error_includes_install_command(root):
    # A lazy import is resolved only once, so this needs an interpreter that has not built a frame.
    program = "import sys; sys.modules['pandas'] = None; from trace_evals.report import trials; trials()"
    process = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True)
    assert re.search(r"UsageError: .*needs pandas.*pip install .*\[notebook\]", process.stderr)


def test_importing_frames_loads_no_heavy_dependency():
    program = "import sys; from trace_evals.report import trials; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "trace_evals.report.frames.builders" in modules
    assert not modules & {"pandas", "jinja2", "fsspec", "httpx2"}
