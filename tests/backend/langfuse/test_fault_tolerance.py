"""Uploads to a server that rate-limits, fails, stalls or loses writes, and from a process that is killed."""

import json
import secrets
import socket
import threading
import time
from collections import Counter

import pytest
from support.builders.claude_events import INIT_EVENT, build_call_events, build_result_event, to_json_lines
from support.fakes.langfuse.server import DropWrite, FakeLangfuse, Reply, StoreThenReply
from support.langfuse_reader import write_shop_suite
from support.project import DONE_CHECKS, Project, wait_until

from trace_evals.backend.langfuse import create_langfuse_client, upload_run
from trace_evals.backend.langfuse.export import score_sender, span_sender
from trace_evals.backend.storage import Store
from trace_evals.contract import Judgement, UsageError, with_judgement
from trace_evals.tools import api

OTLP_PATH = "/otel/v1/traces"
WRITE_PATHS = (OTLP_PATH, "/ingestion", "/scores")
# Two scenarios are run twice. Each trial has a root span, two turns, two calls and a record.
# Each trial has 6 or 7 scores, and there are 4 scores over repeats and 5 for the run.
EXPECTED_SPAN_COUNT = 4 * 6
EXPECTED_SCORE_COUNT = 2 * 6 + 2 * 7 + 4 + 5


@pytest.fixture
def server(request, project, monkeypatch):
    monkeypatch.setattr(span_sender, "SPAN_LAG_SECONDS", 0.3)
    monkeypatch.setattr(score_sender, "SCORE_LAG_SECONDS", 0.5)
    with FakeLangfuse(version=getattr(request, "param", "4.16.0")) as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        write_shop_suite(project)
        yield fake


both_score_apis = pytest.mark.parametrize("server", ["4.16.0", "4.59.0"], indirect=True)


def run_twice(project):
    return api.run(root=project.root, repeats=2)


def inject_fault(count, fault, paths=WRITE_PATHS):
    """Return an `intercept` function that applies `fault` to the first `count` writes to each of `paths`."""
    request_counts = Counter()

    def intercept(request):
        if request.method == "POST" and request.path in paths:
            request_counts[request.path] += 1
            return fault if request_counts[request.path] <= count else None
        return None

    return intercept


def assert_run_is_stored_once(server):
    state = server.dump_state()
    spans = Counter((span["traceId"], span["id"]) for span in state["spans"])
    assert set(spans.values()) == {1}, "a span is duplicated"
    assert sum(span["name"] != "evals.run" for span in state["spans"]) == EXPECTED_SPAN_COUNT
    assert len(state["scores"]) == EXPECTED_SCORE_COUNT
    assert len(state["dataset_items"]) == 2


@both_score_apis
@pytest.mark.parametrize(
    "fault", [Reply(500), Reply(429, headers={"Retry-After": "0"}), Reply(413), StoreThenReply(Reply(502))]
)
def test_transient_faults_lose_and_duplicate_nothing(project, server, fault):
    if fault == Reply(413):
        server.intercept = lambda request: fault if request.size > 1500 and request.path != OTLP_PATH else None
    else:
        server.intercept = inject_fault(1, fault)
    server.max_otlp_bytes = 3000
    assert run_twice(project).delivered
    assert_run_is_stored_once(server)


def test_retry_waits_for_retry_after(project, server):
    request_times = []
    reject_first = inject_fault(1, Reply(429, headers={"Retry-After": "2"}), [OTLP_PATH])

    def record_time(request):
        if request.path == OTLP_PATH:
            request_times.append(time.monotonic())
        return reject_first(request)

    server.intercept = record_time
    assert run_twice(project).delivered
    assert request_times[1] - request_times[0] >= 2


def test_rate_limit_of_working_server_extends_deadline(project, server, monkeypatch):
    monkeypatch.setenv("EVALS_LANGFUSE_WAIT", "3")
    server.rate_limits = {"datasets": (4, 5)}
    assert run_twice(project).delivered
    assert sum(request.status == 429 for request in server.requests) == 1


def test_run_stays_within_free_plan_rate_limits(project, server):
    server.rate_limits = {"ingestion": (1000, 60), "datasets": (100, 60), "general": (30, 60)}
    write_shop_suite(project, "demo", *({"id": f"s{number}", "checks": DONE_CHECKS} for number in range(24)))
    api.sync(root=project.root)
    assert api.run(root=project.root, repeats=3).delivered
    api.show(root=Project(project.root / "empty").root)
    assert not any(request.status == 429 for request in server.requests)


@pytest.mark.parametrize(
    "fault", [Reply(500), Reply(429, headers={"Retry-After": "60"}), Reply(413), StoreThenReply(stall_seconds=60)]
)
def test_persistent_fault_times_out_and_push_completes_upload(project, server, fault):
    write_shop_suite(project, "demo", {"id": "a", "checks": DONE_CHECKS})
    project.env = {"EVALS_LANGFUSE_WAIT": "1"}
    server.intercept = inject_fault(10**6, fault)
    result = project.run_suite()
    assert result.exit_code == 4
    assert result.verdicts == ["pass"]
    assert "Undelivered" in result.stderr
    assert ": 1 result" in result.stderr
    assert "1 results" not in result.stderr
    assert "evals push" in result.stderr
    server.intercept = None
    assert api.push(root=project.root).delivered == [result.json["run"]]
    spans = Counter(span["id"] for span in server.dump_state()["spans"] if span["name"] != "evals.run")
    assert list(spans.values()) == [1] * 6
    assert len(server.dump_state()["scores"]) == 8


def test_stalled_server_does_not_block_trials(project, server):
    released = threading.Event()
    finished_trials = []

    def block_writes(request):
        if request.method == "POST":
            assert released.wait(60)

    def release_after_last_trial(result):
        finished_trials.append(result)
        if len(finished_trials) == 4:
            released.set()

    server.intercept = block_writes
    outcome = api.run(root=project.root, repeats=2, on_trial=release_after_last_trial)
    assert outcome.delivered
    assert released.is_set()
    assert_run_is_stored_once(server)


def test_results_are_uploaded_while_run_is_in_progress(project, server):
    command = "if [ {{scenario}} = b ]; then until [ -e {{root}}/go ]; do sleep 0.05; done; fi; echo done"
    scenarios = ({"id": scenario_id, "checks": DONE_CHECKS} for scenario_id in "ab")
    write_shop_suite(project, "demo", *scenarios, agents=[{"name": "mine", "command": command}])
    process = project.start_cli("run")
    wait_until(
        lambda: (
            server.dump_state()["scores"]
            and any(span["name"] == "evals.record" for span in server.dump_state()["spans"])
        )
    )
    other_project = Project(project.root.parent / "other-project")
    assert api.show(root=other_project.root).not_run == 1
    project.write_file("go", "")
    process.communicate(timeout=60)
    wait_until(lambda: api.show(root=other_project.root).not_run == 0)


@pytest.mark.parametrize("path", [OTLP_PATH, "/ingestion", "/dataset-items"])
def test_kill_during_upload_loses_and_duplicates_nothing(project, server, path, tmp_path):
    with pytest.MonkeyPatch.context() as offline:
        offline.delenv("LANGFUSE_PUBLIC_KEY")
        offline.delenv("LANGFUSE_SECRET_KEY")
        run_twice(project)
    server.intercept = inject_fault(1, StoreThenReply(stall_seconds=60), [path])
    process = project.start_cli("push")
    wait_until(lambda: any(request.path == path and request.method == "POST" for request in server.requests))
    process.kill()
    process.communicate()
    assert not api.push(root=project.root).undelivered
    assert_run_is_stored_once(server)


def test_unreachable_server_does_not_stop_run(project, server):
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        project.env = {
            "LANGFUSE_BASE_URL": f"http://127.0.0.1:{unlistened_socket.getsockname()[1]}",
            "EVALS_LANGFUSE_WAIT": "0.5",
        }
        result = project.run_suite("--repeats", 2)
        assert (result.exit_code, len(result.verdicts)) == (1, 4)
        assert "evals push" in result.stderr
        assert project.run_cli("push").exit_code == 4
        assert project.run_cli("show").exit_code == 0
    api.push(root=project.root)
    assert_run_is_stored_once(server)


@both_score_apis
def test_push_verify_resends_acknowledged_but_lost_items(project, server):
    server.intercept = inject_fault(10**6, DropWrite())
    assert run_twice(project).delivered
    server.intercept = None
    assert api.push(root=project.root).delivered == []
    assert not server.dump_state()["spans"]
    api.push(root=project.root, verify=True)
    assert_run_is_stored_once(server)


def test_ingestion_207_retries_only_transient_errors(project, server):
    def reject_two(request):
        if request.path != "/ingestion" or sum(request.path == "/ingestion" for request in server.requests) > 1:
            return None
        retried_id, rejected_id, *accepted_ids = (event["id"] for event in request.body["batch"])
        errors = [{"id": retried_id, "status": 500}, {"id": rejected_id, "status": 400, "message": "no good"}]
        return StoreThenReply(
            Reply(207, {"successes": [{"id": event_id, "status": 201} for event_id in accepted_ids], "errors": errors})
        )

    server.intercept = reject_two
    events = []
    assert not api.execute(api.plan(api.RunOptions(root=project.root)), on_event=events.append).delivered
    sent = [request.body["batch"] for request in server.requests if request.path == "/ingestion"]
    assert [event["body"] for event in sent[1]] == [sent[0][0]["body"]]
    assert "no good" in "".join(map(str, events))


@pytest.mark.parametrize("server", ["4.59.0"], indirect=True)
def test_array_207_is_bisected_to_rejected_score(project, server):
    def reject_one(request):
        if request.path == "/scores" and any(score["name"] == "pass_rate" for score in request.body):
            return Reply(207, {"accepted": len(request.body) - 1, "rejected": 1, "errors": [{"message": "no good"}]})
        return None

    server.intercept = reject_one
    assert not run_twice(project).delivered
    assert len(server.dump_state()["scores"]) == EXPECTED_SCORE_COUNT - 1


def test_pull_waits_for_lag_ignores_duplicates_and_counts_missing(project, server):
    server.span_lag = 0.5
    summary = run_twice(project).summary
    with Store(project.root / ".evals") as store, store.begin_transaction() as connection:
        connection.execute("DELETE FROM deliveries")
    api.push(root=project.root)
    assert api.show(summary.run.id, root=Project(project.root / "a").root) == summary

    server.intercept = lambda request: (
        DropWrite() if request.path == OTLP_PATH and "evals.record" in json.dumps(request.body) else None
    )
    lost = run_twice(project).summary.run.id
    (pulled,) = api.pull(lost, root=Project(project.root / "b").root)
    assert pulled.added == 0
    assert pulled.missing == 4


def test_record_modified_in_langfuse_is_rejected(project, server):
    def corrupt_records(request):
        for span in request.body["resourceSpans"][0]["scopeSpans"][0]["spans"] if request.path == OTLP_PATH else ():
            if span["name"] == "evals.record":
                value = span["attributes"][-1]["value"]
                value["stringValue"] = value["stringValue"][:99] + "AAAA" + value["stringValue"][103:]

    server.intercept = corrupt_records
    summary = run_twice(project).summary
    with pytest.raises(UsageError, match="seal"):
        api.show(summary.run.id, root=Project(project.root / "empty").root)


def test_reappearing_score_gets_new_id_and_unconfirmed_comment_is_not_duplicated(project, server):
    write_shop_suite(project, "demo", {"id": "a", "checks": DONE_CHECKS})
    run_id = api.run(root=project.root).summary.run.id
    server.intercept = inject_fault(1, StoreThenReply(Reply(500)), ["/comments"])
    with Store(project.root / ".evals") as store:
        for judgement in (Judgement(version="1"), Judgement(version="2", passed=False)):
            store.save_results(run_id, [with_judgement(store.list_results(run_id)[0], judgement)])
            assert upload_run(store, run_id)
    deleted = {request.path.rpartition("/")[2] for request in server.requests if request.method == "DELETE"}
    (overall,) = [score for score in server.dump_state()["scores"] if score["name"] == "judge.overall"]
    assert deleted
    assert overall["id"] not in deleted
    assert overall["value"] == 0
    assert len(server.dump_state()["comments"]) == 1


def test_pending_judgement_deletes_no_score(project, server):
    write_shop_suite(project, "demo", {"id": "a", "checks": DONE_CHECKS})
    run_id = api.run(root=project.root).summary.run.id
    with Store(project.root / ".evals") as store:
        for judgement in (Judgement(reason="not judged yet"), Judgement(version="1", passed=True)):
            store.save_results(run_id, [with_judgement(store.list_results(run_id)[0], judgement)])
            assert upload_run(store, run_id)
    assert not any(request.method == "DELETE" for request in server.requests)


def test_all_10_000_spans_of_large_trace_are_uploaded(project, server):
    write_shop_suite(project, "demo", {"id": "a", "checks": DONE_CHECKS, "maxTurns": 5000})
    (project.root / "stream.jsonl").write_text(
        to_json_lines(
            INIT_EVENT, *(event for index in range(5000) for event in build_call_events(index)), build_result_event()
        )
    )
    assert api.run(root=project.root).delivered
    assert sum(span["name"] in ("turn", "Bash") for span in server.dump_state()["spans"]) == 10_000


def test_secrets_are_masked_before_upload(project, server):
    token = secrets.token_hex(8)
    project.env = {"SHOP": token}
    scenario = {"id": "a", "prompt": f"Use {server.env['LANGFUSE_SECRET_KEY']}", "checks": DONE_CHECKS}
    write_shop_suite(project, "demo", scenario, env={"T": "${SHOP}"}, agents=[{"name": "mine", "command": "cat; env"}])
    project.run_suite()
    project.run_cli("sync")
    other_project = Project(project.root.parent / "other-project")
    sent = json.dumps(server.dump_state()) + other_project.run_cli("show", "--json", "--traces").stdout
    assert "[masked]" in sent
    assert token not in sent
    assert server.env["LANGFUSE_SECRET_KEY"] not in sent


@pytest.mark.parametrize("server", ["3.120.0"], indirect=True)
def test_server_version_3_is_rejected_in_one_line(project, server):
    for command in ("run", "sync", "push", "pull"):
        result = project.run_cli(command)
        assert result.exit_code == 3
        assert "runs Langfuse 3.120.0, but version 4 is needed" in result.stderr.splitlines()[-1]


def test_base_url_variables_have_sdk_precedence(monkeypatch):
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk")
    with pytest.raises(UsageError, match="LANGFUSE_SECRET_KEY is not"):
        create_langfuse_client()
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "sk")
    assert create_langfuse_client().url == "https://cloud.langfuse.com"
    monkeypatch.setenv("LANGFUSE_HOST", "http://localhost:1/")
    assert create_langfuse_client().url == "http://localhost:1"
    monkeypatch.setenv("LANGFUSE_BASE_URL", "localhost:2")
    with pytest.raises(UsageError, match="with the scheme"):
        create_langfuse_client()
