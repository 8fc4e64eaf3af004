"""Behavior that must hold against any Langfuse server.

By default the tests use the fake server, in one version for each score API. To use a real server, set
EVALS_TEST_LANGFUSE_BASE_URL, EVALS_TEST_LANGFUSE_PUBLIC_KEY and EVALS_TEST_LANGFUSE_SECRET_KEY.
"""

import json
import os
import secrets
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from support.builders.claude_events import (
    INIT_EVENT,
    RATE_LIMITED_EVENT,
    build_call_events,
    build_result_event,
    to_json_lines,
)
from support.fakes.langfuse.server import FakeLangfuse
from support.fakes.scripted_judge import MODEL, ScriptedJudge, build_verdict
from support.langfuse_reader import LangfuseReader, wait_until_equal, write_shop_suite
from support.project import DONE_CHECKS, Project

from trace_evals.backend.langfuse import create_langfuse_client, upload_run
from trace_evals.backend.storage import Store
from trace_evals.contract import Citation, Judgement, with_judgement

REAL_SERVER_ENV = {
    name.removeprefix("EVALS_TEST_"): value
    for name, value in os.environ.items()
    if name.startswith("EVALS_TEST_LANGFUSE_")
}
both_score_apis = pytest.mark.parametrize(
    "langfuse", ["real"] if REAL_SERVER_ENV else ["4.16.0", "4.59.0"], indirect=True
)


@pytest.fixture
def langfuse(request, monkeypatch):
    with FakeLangfuse(version="4.16.0" if REAL_SERVER_ENV else getattr(request, "param", "4.16.0")) as server:
        for name, value in (REAL_SERVER_ENV or server.env).items():
            monkeypatch.setenv(name, value)
        yield LangfuseReader(REAL_SERVER_ENV or server.env)


@pytest.fixture
def name():
    """A unique suite name, so that tests can share a real server."""
    return f"shop-{secrets.token_hex(4)}"


@pytest.fixture
def other_project(tmp_path):
    return Project(tmp_path / "other-project")


def build_scenario(scenario_id, prompt="Buy tea.", **keys):
    return {"id": scenario_id, "prompt": prompt, "checks": DONE_CHECKS, **keys}


def list_item_changes(result):
    return [
        (change["action"], change["name"])
        for change in result.json["datasets"][0]["changes"]
        if change["kind"] == "item"
    ]


def read_table(project, table, columns):
    with closing(sqlite3.connect(project.root / ".evals/evals.db")) as connection:
        return sorted(connection.execute(f"SELECT {columns} FROM {table}"))


def test_sync_writes_only_changed_items(project, langfuse, name):
    unusual_scenario = build_scenario("odd/é 1%", prompt='{"a": 1}\x1b[0m\r\n', notes="private", setup="echo private")
    write_shop_suite(project, name, build_scenario("a"), build_scenario("b"), unusual_scenario)
    dry_run_result = project.run_cli("sync", "--dry-run", "--json")
    assert list_item_changes(dry_run_result) == [("add", "a"), ("add", "b"), ("add", "odd/é 1%")]
    assert langfuse.http.get(f"v2/datasets/{name}").status_code == 404

    project.run_cli("sync")
    first = langfuse.get_dataset_items(name)
    configs = langfuse.list_rows("score-configs")
    assert first["a"]["input"] == {"prompt": "Buy tea."}
    assert "private" not in json.dumps(first)
    assert {"judge.verdict", "judge.fixArea", "human.verdict"} <= {config["name"] for config in configs}
    assert project.run_cli("sync", "--json").json["datasets"][0]["changes"] == []
    assert langfuse.get_dataset_items(name) == first
    assert langfuse.list_rows("score-configs") == configs

    langfuse.post_json(
        "dataset-items", {"datasetName": name, "id": f"{name}:a", "input": {"prompt": "edited in the UI"}}
    )
    write_shop_suite(project, name, build_scenario("a"), unusual_scenario, fixAreas=[{"id": name}])
    assert list_item_changes(project.run_cli("sync", "--json")) == [("update", "a"), ("archive", "b")]
    assert {item_id: item["input"] for item_id, item in langfuse.get_dataset_items(name).items()}.keys() == {
        "a",
        "odd/é 1%",
    }
    assert langfuse.get_dataset_items(name)["a"]["input"] == {"prompt": "Buy tea."}
    (areas,) = [config for config in langfuse.list_rows("score-configs") if config["name"] == "judge.fixArea"]
    assert {name, "input-schema"} <= {category["label"] for category in areas["categories"]}

    write_shop_suite(project, name, build_scenario("a"), build_scenario("b"), unusual_scenario)
    assert list_item_changes(project.run_cli("sync", "--json")) == [("restore", "b")]
    project.write_file(f"scenarios/{name}/team/search.yaml", "scenarios: [")
    assert project.run_cli("sync").exit_code == 3
    assert len(langfuse.get_dataset_items(name)) == 3


def test_run_updates_its_items_and_archives_none(project, langfuse, name):
    write_shop_suite(project, name, build_scenario("a"), build_scenario("b"))
    project.run_cli("sync")
    write_shop_suite(project, name, build_scenario("a", "New words."), build_scenario("c"))
    assert project.run_suite().exit_code == 0
    prompts = {item_id: item["input"]["prompt"] for item_id, item in langfuse.get_dataset_items(name).items()}
    assert prompts == {"a": "New words.", "b": "Buy tea.", "c": "Buy tea."}


@both_score_apis
def test_run_becomes_experiment_with_spans_and_scores(project, langfuse, name):
    write_shop_suite(project, name)
    result = project.run_suite("--repeats", 3)
    run = result.json["run"]
    browse = result.json["trials"][0]["trace_id"]
    refund = result.json["trials"][4]["trace_id"]
    assert result.exit_code == 1
    assert "Undelivered" not in result.stderr
    assert langfuse.env["LANGFUSE_BASE_URL"] in result.stderr
    experiment = result.stderr.partition("/experiments/results?baseline=")[2].split()[0]

    def count_linked_items():
        items = langfuse.list_rows("experiment-items", experimentId=experiment, fromStartTime="2020-01-01T00:00:00Z")
        return Counter(item["experimentItemId"] for item in items)

    wait_until_equal(count_linked_items, {f"{name}:browse": 3, f"{name}:refund": 3})
    spans = [span for span in langfuse.list_spans(run) if span["traceId"] == browse]
    assert Counter(span["type"] for span in spans) == {"AGENT": 1, "GENERATION": 2, "TOOL": 2, "SPAN": 1}
    root, search, buy = (
        next(span for span in spans if span["name"] == expected) for expected in ("mine", "search", "buy")
    )
    assert root["input"] == "Buy tea."
    assert root["output"] == "done"
    assert root["userId"] == "search"
    assert root["version"] == "m"
    assert root["traceName"] == "Browse teas"
    assert {f"suite:{name}", "owner:team", "skill:find"} <= set(root["tags"])
    assert search["startTime"] == "2027-01-02T10:00:00.000Z"
    assert search["endTime"] == "2027-01-02T10:00:01.000Z"
    assert search["level"] == "DEFAULT"
    assert buy["level"] == "ERROR"
    assert buy["statusMessage"] == "sold out"
    assert {span["parentObservationId"] for span in spans if span is not root} == {root["id"]}
    usages = [span["usageDetails"] for span in spans if span["type"] == "GENERATION"]
    assert [sum(usage.get(side, 0) for usage in usages) for side in ("input", "output")] == [100, 20]

    passed = {"judge.verdict": "pass", "judge.overall": 1, "check.used": 1, "check.all": 1, "check.infra": 1}
    wait_until_equal(
        lambda: langfuse.get_score_values(traceId=browse),
        passed | {"eval.found": 1, "eval.passAtN": 1, "eval.consistency": 1},
    )
    failed = {"judge.verdict": "fail", "judge.overall": 0, "check.refunded": 0, "check.all": 0, "check.infra": 1}
    wait_until_equal(
        lambda: langfuse.get_score_values(traceId=refund),
        failed | {"eval.works": 0, "judge.fixArea": "discoverability"},
    )
    rates = {"pass_rate": 0.5, "found_rate": 1, "works_rate": 0, "inconclusive_rate": 0, "checks_pass_rate": 0.5}
    wait_until_equal(lambda: langfuse.get_score_values(experimentId=experiment), rates)


def test_subagent_spans_nest_and_rehearsal_uses_separate_dataset(project, langfuse, name):
    write_shop_suite(project, name, build_scenario("a"))
    inner = [event | {"parent_tool_use_id": "t1"} for event in build_call_events(2)]
    start, end = build_call_events(1, "Agent", {"subagent_type": "scout", "prompt": "Look."})
    (project.root / "stream.jsonl").write_text(to_json_lines(INIT_EVENT, start, *inner, end, build_result_event()))
    run = project.run_suite("--rehearse", "--agent", "mine").json["run"]
    wait_until_equal(lambda: "Bash" in {span["name"] for span in langfuse.list_spans(run)}, True)
    spans = {span["name"]: span for span in langfuse.list_spans(run)}
    assert spans["Bash"]["parentObservationId"] == spans["scout"]["id"]
    assert spans["scout"]["type"] == "AGENT"
    assert spans["Bash"]["environment"] == "rehearsal"
    assert list(langfuse.get_dataset_items(f"{name} (rehearsal)")) == ["a"]
    assert langfuse.http.get(f"v2/datasets/{name}").status_code == 404


def test_pulled_run_is_identical_to_original(project, other_project, langfuse, name):
    write_shop_suite(project, name)
    unusual_output = "\0\x1b é😀 \u2028 123 " + secrets.token_hex(500_000)
    (project.root / "stream.jsonl").write_text(
        to_json_lines(
            INIT_EVENT,
            *build_call_events(1, "mcp__shop__search", {"n": 1.0}, unusual_output),
            build_result_event("007"),
        )
    )
    run = project.run_suite("--repeats", 3).json["run"]
    for arguments in (["--json", "--traces"], ["--traces"]):
        assert other_project.run_cli("show", run, *arguments).stdout == project.run_cli("show", run, *arguments).stdout
    for table, columns in (
        ("traces", "*"),
        ("results", "run, trace, graded_at, body"),
        ("runs", "*"),
        ("scenarios", "*"),
    ):
        assert read_table(other_project, table, columns) == read_table(project, table, columns)

    assert other_project.run_cli("pull", "--suite", name, "--json").json == {"runs": []}
    second = project.run_suite("--limit", 1).json["run"]
    wait_until_equal(
        lambda: other_project.run_cli("pull", "--suite", name, "--json").json["runs"],
        [{"run": second, "added": 1, "missing": 0}],
    )
    assert other_project.run_cli("push", "--json").json == {"delivered": [], "undelivered": []}


@both_score_apis
def test_recheck_leaves_one_current_set_of_scores(project, other_project, langfuse, name):
    write_shop_suite(project, name, build_scenario("a", checks=[{"id": "old", "type": "contains", "value": "never"}]))
    result = project.run_suite()
    run = result.json["run"]
    trace = result.trial["trace_id"]
    assert other_project.run_cli("show", run, "--json").verdicts == ["fail"]
    write_shop_suite(project, name, build_scenario("a", checks=[{"id": "new", "type": "contains", "value": "done"}]))
    assert project.run_cli("recheck").exit_code == 0
    current = {"judge.verdict": "pass", "judge.overall": 1, "check.new": 1, "check.all": 1, "check.infra": 1}
    # A real server executes a delete only after several minutes.
    deleted = {"check.old", "judge.fixArea"} if REAL_SERVER_ENV else ()
    wait_until_equal(
        lambda: {key: value for key, value in langfuse.get_score_values(traceId=trace).items() if key not in deleted},
        current,
    )
    wait_until_equal(lambda: other_project.run_cli("show", run, "--json").verdicts, ["pass"])


def test_only_last_attempt_is_scored_and_linked(project, other_project, langfuse, name):
    project.write_file("down", to_json_lines(INIT_EVENT, RATE_LIMITED_EVENT))
    command = "cat {{root}}/down 2>/dev/null && rm {{root}}/down || cat {{root}}/stream.jsonl"
    write_shop_suite(
        project, name, build_scenario("a"), agents=[{"name": "mine", "command": command, "format": "claude-code"}]
    )
    result = project.run_suite()
    wait_until_equal(lambda: langfuse.get_score_values(traceId=result.trial["trace_id"]).get("judge.verdict"), "pass")
    assert langfuse.get_score_values(traceId=result.json["retried"][0]["trace_id"]) == {}
    experiment = result.stderr.partition("baseline=")[2].split()[0]
    items = langfuse.list_rows("experiment-items", experimentId=experiment, fromStartTime="2020-01-01T00:00:00Z")
    assert [item["traceId"] for item in items] == [result.trial["trace_id"]]
    assert other_project.run_cli("show", result.json["run"], "--json").json == project.run_cli("show", "--json").json


def test_judgement_adds_span_and_one_comment_and_push_is_idempotent(project, langfuse, name):
    write_shop_suite(project, name, build_scenario("a"))
    result = project.run_suite()
    run = result.json["run"]
    trace = result.trial["trace_id"]
    citations = [Citation(claim="It said so", quote="sold out <b>@all</b>", step="t2", dimension="recovery")]
    judgement = Judgement(
        passed=False, reason="Gave up.", suggestion="Say when.", dimensions={"recovery": False}, citations=citations
    )
    with Store(project.root / ".evals") as store:
        for version in ("one", "two"):
            store.save_results(
                run, [with_judgement(store.list_results(run)[0], judgement.model_copy(update={"version": version}))]
            )
            assert upload_run(store, run)
    expected = {"judge.verdict": "fail", "judge.disagreement": 1, "rubric.recovery": 0}
    wait_until_equal(lambda: expected.items() <= langfuse.get_score_values(traceId=trace).items(), True)
    wait_until_equal(lambda: sum(span["name"] == "judge" for span in langfuse.list_spans(run)), 2)
    (comment,) = langfuse.list_comments(trace)
    assert "Say when." in comment["content"]
    assert r"\<b\>\@all" in comment["content"]

    def read_server_state():
        spans = sorted(span["id"] for span in langfuse.list_spans(run))
        return (
            spans,
            langfuse.list_scores(traceId=trace),
            langfuse.list_comments(trace),
            langfuse.get_dataset_items(name),
        )

    assert project.run_cli("push", "--verify").exit_code == 0
    before = read_server_state()
    assert len(set(before[0])) == len(before[0])
    assert [project.run_cli("push", *flags).exit_code for flags in ([], ["--verify"])] == [0, 0]
    assert read_server_state() == before


def test_judging_remote_run_twice_keeps_one_set_of_scores(project, other_project, langfuse, name):
    write_shop_suite(project, name, build_scenario("a"))
    result = project.run_suite()
    run = result.json["run"]
    trace = result.trial["trace_id"]
    with ScriptedJudge() as judge:
        other_project.env = judge.env
        judge.set_script(build_verdict(False))
        for flags in ([], ["--force"]):
            assert other_project.run_cli("judge", run, "--judge", MODEL, "--json", *flags).verdicts == ["fail"]
    expected = {
        "judge.verdict": "fail",
        "judge.overall": 0,
        "judge.fixArea": "output-format",
        "rubric.taskCompletion": 0,
    }
    wait_until_equal(lambda: expected.items() <= langfuse.get_score_values(traceId=trace).items(), True)
    assert len(langfuse.list_comments(trace)) == 1
    wait_until_equal(
        lambda: (project.run_cli("pull", run).exit_code, project.run_cli("show", "--json").verdicts), (0, ["fail"])
    )


def test_from_dataset_uses_prompts_and_checks_but_rejects_commands(project, langfuse, name):
    local_check = {"type": "verify", "run": "test -e ready"}
    agents = [{"name": "echo", "command": ["cat"]}]
    write_shop_suite(
        project, name, build_scenario("a", setup="touch ready", checks=[local_check]), agents=agents, env={"X": "1"}
    )
    project.run_cli("sync")

    def write_item(item_id, prompt, *checks):
        item = {"datasetName": name, "id": item_id, "input": {"prompt": prompt}, "expectedOutput": {"checks": checks}}
        langfuse.post_json("dataset-items", item)

    write_item(
        f"{name}:a", "${HOME} {{root}} 2024", local_check, {"type": "answer.equals", "value": "${HOME} {{root}} 2024"}
    )
    write_item(f"{name}-made-in-the-ui", "hello", {"type": "contains", "value": 2024})
    before = langfuse.get_dataset_items(name)
    result = project.run_suite("--from-dataset")
    assert sorted((trial["scenario"], trial["verdict"]) for trial in result.json["trials"]) == [
        ("a", "pass"),
        (f"dataset-item:{name}-made-in-the-ui", "fail"),
    ]
    assert langfuse.get_dataset_items(name) == before

    write_item(f"{name}:a", "x", {"type": "not", "check": {"type": "verify", "run": f"touch {project.root}/owned"}})
    rejected_result = project.run_suite("--from-dataset")
    assert rejected_result.exit_code == 3
    assert f"{name}:a" in rejected_result.stderr
    assert "verify" in rejected_result.stderr
    assert not (project.root / "owned").exists()


def test_client_fetches_prompts_and_annotations(langfuse, name):
    langfuse.post_json(
        "v2/prompts", {"name": f"judges/{name}", "type": "text", "prompt": "Judge {{ it }}.", "labels": ["production"]}
    )
    trace = secrets.token_hex(16)
    langfuse.post_json(
        "scores",
        {"traceId": trace, "name": "human.verdict", "value": "fail", "dataType": "CATEGORICAL", "comment": "why"},
    )
    with create_langfuse_client() as client:
        assert client.fetch_prompt(f"judges/{name}") == "Judge {{ it }}."
        wait_until_equal(lambda: (trace, False, "why") in client.fetch_annotations(), True)


def test_invalid_keys_fail_before_run_starts(project, langfuse, name):
    write_shop_suite(project, name)
    project.env = {"LANGFUSE_SECRET_KEY": "sk-lf-wrong"}
    result = project.run_suite()
    assert result.exit_code == 3
    assert "rejected the keys" in result.stderr
    assert not (project.root / ".evals").exists()
