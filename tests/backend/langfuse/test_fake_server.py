"""Checks the fake Langfuse against the real server's recorded replies and API spec, and tests its fault injection."""

import gzip
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

import httpx2
import jsonschema_rs
import pytest
import yaml
from support.fakes.langfuse.server import PROJECT_ID, DropWrite, FakeLangfuse, Reply, StoreThenReply
from support.requirements import require_reference_data

# In the order of recording: each file reads what the earlier ones wrote.
RECORDINGS = [
    *(f"sdk{major}-0{step}" for major in (5, 4) for step in range(1, 7)),
    *(f"raw-{step:02}" for step in (*range(1, 11), 12, 13, 14, 17)),
]
UNSUPPORTED_PATHS = re.compile(r"/dataset-run-items|/datasets|/traces/")
# Recorded between a write and the moment it became readable, and after a background merge.
LAGGING_STEPS = {"raw-03 2"}
STEPS_AFTER_MERGE = {"sdk5-03 3", "sdk4-03 3", "raw-03 4", "raw-05 0"}
# Differences for which the recordings do not determine the correct behavior.
KNOWN_DIFFERENCES = re.compile(
    r"sdk4-04 2 .*/timestamp:"  # an earlier, unrecorded run had written these scores
    r"|raw-04 .*/output:"  # before a merge, any copy of a span can carry any copy's output
    r"|raw-12 19 .*/metadata/k\d+: only real"  # the recording keeps 40 of the 500 attributes sent
    r"|raw-17 2 .*/value: 2 is not 1"  # a few tied updates won by chance
    r"|.* /experiments: .*/description: desc is not $"  # taken from any one span, and only some carry it
)
ELIDED = re.compile(r"(.*)\.\.\.<elided; (\d+) chars in all>", re.DOTALL)
# These depend on the current time, on message wording, or on the server's price list.
TYPE_ONLY_FIELDS = {"createdAt", "updatedAt", "message", "cursor"}
PRICE_FIELDS = re.compile(r"(input|output|total)(Price|Cost)|costDetails|(internalM|m)odelId|usagePricingTier.*")


@contextmanager
def serve_fake(**options):
    with FakeLangfuse(**{"span_lag": 0, "score_lag": 0, **options}) as server:
        keys = (server.env["LANGFUSE_PUBLIC_KEY"], server.env["LANGFUSE_SECRET_KEY"])
        with httpx2.Client(base_url=f"{server.url}/api/public", auth=keys, verify=False) as client:
            yield server, client


def load_recording(prefix):
    [path] = (require_reference_data("langfuse") / "exchanges").glob(f"{prefix}-*.json")
    return json.loads(path.read_text())["exchanges"]


def restore_value(value, ids):
    """Return the recorded `value` with elided strings at full length, and the real server's `ids` replaced."""
    if isinstance(value, dict):
        return {key: restore_value(entry, ids) for key, entry in value.items()}
    if isinstance(value, list):
        return [restore_value(entry, ids) for entry in value if not str(entry).startswith("<elided;")]
    if isinstance(value, str) and (elided := ELIDED.fullmatch(value)):
        start = elided[1]
        length = int(elided[2])
        return (start * (length // len(start) + 1))[:length]
    return ids.get(value, value) if isinstance(value, str) else value


def iter_differences(real, fake, json_path=""):
    name = json_path.rpartition("/")[2]
    if isinstance(real, dict) and isinstance(fake, dict):
        for key in real.keys() | fake.keys():
            if key not in real or key not in fake:
                yield f"{json_path}/{key}: only {'real' if key in real else 'fake'}"
            elif not PRICE_FIELDS.fullmatch(key):
                yield from iter_differences(real[key], fake[key], f"{json_path}/{key}")
    elif name in TYPE_ONLY_FIELDS or (name == "error" and not re.fullmatch(r"\w+Error", str(real))):
        if type(real) is not type(fake):
            yield f"{json_path}: {type(real)} is not {type(fake)}"
    elif isinstance(real, list) and isinstance(fake, list) and len(real) == len(fake):
        if name in ("successes", "errors", "scores", "data"):
            real, fake = (sorted(rows, key=lambda row: (row["id"], row.get("startTime"))) for rows in (real, fake))
        for index, pair in enumerate(zip(real, fake, strict=True)):
            yield from iter_differences(*pair, f"{json_path}/{index}")
    elif real != fake or isinstance(real, bool) != isinstance(fake, bool):
        yield f"{json_path}: {str(real)[:200]} is not {str(fake)[:200]}"


def load_score_timestamps():
    """Return the timestamp that the real server gave each score, which only later reads reveal."""
    reads = [entry for prefix in ("raw-08", "raw-09", "raw-12") for entry in load_recording(prefix)]
    replies = [entry["response"]["body"] for entry in reads if entry["request"]["path"].endswith("/v3/scores")]
    return {build_score["id"]: build_score["timestamp"] for reply in replies for build_score in reply.get("data", [])}


@pytest.fixture(scope="module")
def replayed_exchanges():
    """For each recording, its requests with the real reply and the fake's."""
    ids = {"proj": PROJECT_ID}
    score_times = load_score_timestamps()
    results = {}
    now = datetime.fromisoformat("2027-01-01T00:00:00Z")
    with serve_fake() as (server, client):
        server.clock = lambda: now
        for prefix in RECORDINGS:
            for index, exchange in enumerate(load_recording(prefix)):
                request = restore_value(exchange["request"], ids)
                real = exchange["response"]
                method = request["method"]
                path = request["path"].removeprefix("/api/public")
                if UNSUPPORTED_PATHS.match(path):
                    continue
                created = real["body"] if isinstance(real["body"], dict) and method == "POST" else {}
                timestamp = created.get("updatedAt") or score_times.get(created.get("id"))
                now = datetime.fromisoformat(timestamp) if timestamp else now + timedelta(milliseconds=1)
                step = f"{prefix} {index}"
                server.span_lag = 60 if step in LAGGING_STEPS else 0
                if step in STEPS_AFTER_MERGE:
                    server.merge_duplicate_spans()
                path = "/".join(ids.get(part, part) for part in path.split("/"))
                auth = ("wrong", "keys") if real["status"] == 401 else client.auth
                fake = client.request(method, path, params=request["query"], json=request.get("body"), auth=auth)
                if path in ("/v2/datasets", "/score-configs", "/comments") and "id" in created and fake.is_success:
                    ids[created["id"]] = fake.json()["id"]
                    ids[json.dumps(created["id"])] = json.dumps(fake.json()["id"])  # as SDK 5 writes metadata
                if fake.is_success and "cursor" in (meta := real["body"].get("meta", {})):
                    ids[meta["cursor"]] = fake.json()["meta"].get("cursor")
                results.setdefault(prefix, []).append((f"{step} {method} {path[:60]}", restore_value(real, ids), fake))
    return results


@pytest.mark.parametrize("prefix", RECORDINGS)
def test_replies_match_recorded_replies(replayed_exchanges, prefix):
    mismatches = []
    for label, real, fake in replayed_exchanges[prefix]:
        is_json = "json" in fake.headers["content-type"]
        if (real["status"], isinstance(real["body"], dict)) != (fake.status_code, is_json):
            mismatches.append(f"{label}: {real['status']} is not {fake.status_code} {fake.text[:200]}")
        elif is_json and "/otel/" not in label and "/projects" not in label:
            mismatches += [f"{label}: {difference}" for difference in iter_differences(real["body"], fake.json())]
    assert [difference for difference in mismatches if not KNOWN_DIFFERENCES.match(difference)] == []


def as_json_schema(node):
    """Convert the OpenAPI 3.0 `nullable` keyword in `node` to JSON Schema."""
    if isinstance(node, list):
        return [as_json_schema(entry) for entry in node]
    if not isinstance(node, dict):
        return node
    schema = {key: as_json_schema(entry) for key, entry in node.items() if key != "nullable"}
    return {"anyOf": [schema, {"type": "null"}]} if node.get("nullable") is True else schema


@pytest.fixture(scope="module")
def spec_violations():
    """A function that lists where a body violates the spec of the endpoint that `response` came from."""
    text = (require_reference_data("langfuse") / "openapi.yml").read_text()
    spec = as_json_schema(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    validators = {}

    def find_violations(response, body):
        path = response.request.url.raw_path.decode().partition("?")[0]
        method = response.request.method.lower()
        [template] = [entry for entry in spec["paths"] if re.fullmatch(re.sub(r"\{\w+}", "[^/]+", entry), path)]
        if (template, method) not in validators:
            [success] = [reply for code, reply in spec["paths"][template][method]["responses"].items() if code < "300"]
            schema = success.get("content", {}).get("application/json", {}).get("schema", {})
            validators[template, method] = jsonschema_rs.Draft7Validator({**schema, "components": spec["components"]})
        return {(*error.schema_path, error.message[-60:]) for error in validators[template, method].iter_errors(body)}

    return find_violations


def test_replies_conform_to_spec_wherever_real_replies_do(replayed_exchanges, spec_violations):
    successes = [entry for exchanges in replayed_exchanges.values() for entry in exchanges if entry[2].is_success]
    assert len(successes) > 200
    for label, real, fake in successes:
        assert spec_violations(fake, fake.json()) <= spec_violations(fake, real["body"]), label


def test_unrecorded_replies_conform_to_spec(spec_violations):
    with serve_fake() as (server, client):
        server.add_annotation("t", "verdict", "pass", "looks right")
        replies = [
            client.post("/v2/prompts", json={"name": "a/b", "prompt": "Judge it", "labels": ["production"]}),
            client.get("/v2/prompts/a%2Fb"),
            client.get("/v3/scores", params={"fields": "details,subject,annotation"}),
            client.get("/v2/datasets"),
        ]
    for reply in replies:
        assert reply.is_success
        assert spec_violations(reply, reply.json()) == set()
        assert spec_violations(reply, {"unrelated": 1})


def test_version_3_read_statuses_match_recording():
    with serve_fake(version="3.150.0") as (_, client):
        for exchange in load_recording("raw-16"):
            path = exchange["request"]["path"].removeprefix("/api/public")
            if path in ("/v2/observations", "/experiments", "/experiment-items", "/v3/scores"):
                assert client.get(path).status_code == exchange["response"]["status"]


def test_rate_limit_buckets_match_recording():
    with serve_fake() as (server, client):
        server.rate_limits = {"general": (1, 60), "ingestion": (1, 60), "datasets": (1, 60)}
        assert client.get("/score-configs").status_code == 200
        for exchange in load_recording("raw-15"):
            request = exchange["request"]
            real = exchange["response"]
            fake = client.request(request["method"], server.url + request["path"], json=request.get("body"))
            assert fake.status_code == real["status"]
            assert fake.json().keys() == real["body"].keys()
            assert fake.headers.get("retry-after") == real["headers"].get("retry-after")
            assert real["headers"].keys() <= set(fake.headers)


def build_export(*span_ids, **observation):
    attributes = [
        {"key": f"langfuse.observation.{key}", "value": {"stringValue": text}} for key, text in observation.items()
    ]
    common = {"traceId": "t", "startTimeUnixNano": "1000000000", "endTimeUnixNano": "2000000000"}
    spans = [{"spanId": span_id, "attributes": attributes, **common} for span_id in span_ids]
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": "langfuse-sdk"}, "spans": spans}]}]}


def send_spans(client, *span_ids, **observation):
    content = gzip.compress(json.dumps(build_export(*span_ids, **observation)).encode())
    headers = {"content-type": "application/json", "content-encoding": "gzip"}
    return client.post("/otel/v1/traces", content=content, headers=headers)


def read_column(client, path, column="id", **query):
    return [row[column] for row in client.get(path, params=query).json()["data"]]


def build_score(**changes):
    return {"id": "s", "name": "quality", "value": 1, "traceId": "t", **changes}


def test_writes_are_in_state_immediately_and_readable_after_lag():
    with serve_fake(span_lag=0.5, score_lag=0.5) as (server, client):
        send_spans(client, "a")
        client.post("/scores", json=build_score())
        client.delete("/scores/s")
        assert read_column(client, "/v2/observations") == read_column(client, "/v3/scores") == []
        state = server.dump_state()
        time.sleep(0.5)
        assert read_column(client, "/v2/observations") == ["a"]
        assert read_column(client, "/v3/scores") == ["s"], "a delete before ingestion has no effect"
        assert server.dump_state() == state


def test_state_contains_duplicate_spans_and_item_versions():
    with serve_fake() as (server, client):
        client.post("/v2/datasets", json={"name": "d"})
        for _ in range(2):
            send_spans(client, "a")
            client.post("/dataset-items", json={"datasetName": "d", "id": "i", "input": 1})
        before = server.dump_state()
        server.merge_duplicate_spans()
        assert len(before["spans"]) == 2
        assert len(before["dataset_items"]["i"]) == 2
        assert len(server.dump_state()["spans"]) == 1


def test_cursor_pagination_and_filters_return_each_span_once():
    span_ids = [f"{number:04}" for number in range(1500)]
    clause = {"type": "stringOptions", "column": "id", "operator": "any of", "value": span_ids[:3]}
    with serve_fake() as (_, client):
        send_spans(client, *span_ids)
        first = client.get("/v2/observations", params={"limit": 1000}).json()
        remaining_ids = read_column(client, "/v2/observations", limit=1000, cursor=first["meta"]["cursor"])
        assert [row["id"] for row in first["data"]] + remaining_ids == span_ids[::-1]
        assert read_column(client, "/v2/observations", filter=json.dumps([clause]), traceId="t") == span_ids[2::-1]
        assert client.get("/v2/observations", params={"filter": json.dumps([clause | {"type": "string"}])}).is_error
        assert client.get("/v3/scores", params={"traceId": ",".join(["f" * 32] * 500)}).status_code == 431


def test_lone_surrogate_discards_entire_export():
    with serve_fake() as (server, client):
        assert send_spans(client, "a", "b", output="cut \ud83d").status_code == 200
        assert server.dump_state()["spans"] == []


@pytest.mark.parametrize(
    ("fault", "status", "stored"),
    [(None, 200, 1), (Reply(503), 503, 0), (DropWrite(), 200, 0), (StoreThenReply(Reply(500, "oops")), 500, 1)],
)
def test_injected_fault_determines_reply_and_stored_state(fault, status, stored):
    with serve_fake() as (server, client):
        server.intercept = lambda _: fault
        replies = [
            send_spans(client, "a"),
            client.post("/scores", json=build_score()),
            client.post("/v2/datasets", json={"name": "d"}),
        ]
        assert [reply.status_code for reply in replies] == [entry.status for entry in server.requests] == [status] * 3
        assert [len(server.dump_state()[kind]) for kind in ("spans", "scores", "datasets")] == [stored] * 3
        assert server.requests[0].path == "/otel/v1/traces"
        assert server.requests[0].body == build_export("a")


def test_stall_blocks_neither_other_requests_nor_shutdown():
    started = time.monotonic()
    with serve_fake() as (server, client):
        server.intercept = lambda request: StoreThenReply(stall_seconds=60) if request.method == "POST" else None
        with pytest.raises(httpx2.ReadTimeout):
            client.post("/scores", json=build_score(), timeout=0.3)
        assert read_column(client, "/v3/scores") == ["s"]
    assert time.monotonic() - started < 10


def test_blocked_intercept_blocks_only_its_request():
    reached = threading.Event()
    release = threading.Event()

    def block_writes(request):
        if request.method == "POST":
            reached.set()
            release.wait(10)

    with serve_fake() as (server, client), ThreadPoolExecutor() as pool:
        server.intercept = block_writes
        write = pool.submit(send_spans, client, "a")
        assert reached.wait(10)
        assert read_column(client, "/v2/observations") == []
        release.set()
        assert write.result().status_code == 200


def test_exception_in_intercept_is_raised_on_exit():
    with pytest.raises(ZeroDivisionError), serve_fake() as (server, client):
        server.intercept = lambda _: 1 / 0
        client.get("/health")


def test_rate_limited_request_stores_nothing_and_succeeds_later():
    with serve_fake() as (server, client):
        server.max_otlp_bytes = 10
        server.rate_limits = {"ingestion": (1, 0.5)}
        assert send_spans(client, "large").status_code == 413
        server.max_otlp_bytes = None
        assert [send_spans(client, name).status_code for name in "ab"] == [200, 429]
        time.sleep(0.5)
        send_spans(client, "c")
        assert read_column(client, "/v2/observations") == ["c", "a"]


def test_version_4_59_accepts_score_arrays_instead_of_ingestion():
    timed = build_score(timestamp="2026-01-01T00:00:00Z")
    with serve_fake(version="4.59.0") as (_, client):
        assert client.post("/ingestion", json={"batch": []}).status_code == 404
        assert client.post("/scores", json=[timed]).status_code == 202
        mixed = client.post("/scores", json=[timed | {"value": 2}, build_score(id="bad", value=True)])
        assert mixed.status_code == 207
        assert mixed.json()["accepted"] == 1
        assert mixed.json()["rejected"] == 1
        assert [list(error) for error in mixed.json()["errors"]] == [["message"]]
        assert client.post("/scores", json=[build_score(comment="c" * 2**20)]).status_code == 413
        assert read_column(client, "/v3/scores", "value") == [2]
        assert read_column(client, "/v3/scores", "timestamp") == ["2026-01-01T00:00:00.000Z"]


def test_annotations_are_distinguished_from_api_scores_by_source():
    with serve_fake() as (server, client):
        client.post("/scores", json=build_score())
        server.add_annotation("t", "verdict", "fail")
        assert read_column(client, "/v3/scores", "dataType", source="ANNOTATION", traceId="t,u") == ["CATEGORICAL"]


def test_score_config_bound_can_be_changed_but_not_cleared():
    with serve_fake() as (_, client):
        config = client.post("/score-configs", json={"name": "q", "dataType": "NUMERIC", "maxValue": 1}).json()
        edits = [client.patch(f"/score-configs/{config['id']}", json={"maxValue": bound}) for bound in (5, None)]
        assert [edit.status_code for edit in edits] == [200, 400]
        assert read_column(client, "/score-configs", "maxValue") == [5]


def test_prompt_label_moves_to_newest_version_with_that_label():
    with serve_fake() as (_, client):
        for text, labels in (("one", ["production"]), ("two", ["production"]), ("three", [])):
            client.post("/v2/prompts", json={"name": "judge", "prompt": text, "labels": labels})
        queries = ({}, {"label": "latest"}, {"version": 1}, {"label": "other"})
        prompts = [client.get("/v2/prompts/judge", params=query).json().get("prompt") for query in queries]
        assert prompts == ["two", "three", "one", None]
