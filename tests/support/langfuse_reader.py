"""Reads a Langfuse server's API directly, so that assertions do not depend on the client under test."""

import httpx2

from support.builders.claude_events import INIT_EVENT, build_call_events, build_result_event, to_json_lines
from support.project import wait_until

MAX_LAG_SECONDS = 45


class LangfuseReader:
    """A minimal client for the server and keys in the environment variables `env`."""

    def __init__(self, env):
        self.env = env
        keys = (env["LANGFUSE_PUBLIC_KEY"], env["LANGFUSE_SECRET_KEY"])
        self.http = httpx2.Client(base_url=f"{env['LANGFUSE_BASE_URL']}/api/public/", auth=keys, timeout=60)

    def post_json(self, path, body):
        return self.http.post(path, json=body).raise_for_status().json()

    def list_rows(self, path, **query):
        page = self.http.get(path, params={"limit": 100} | query).raise_for_status().json()
        meta = page["meta"]
        if meta.get("cursor"):
            return page["data"] + self.list_rows(path, **query | {"cursor": meta["cursor"]})
        if meta.get("page", 0) < meta.get("totalPages", 0):
            return page["data"] + self.list_rows(path, **query | {"page": meta["page"] + 1})
        return page["data"]

    def get_dataset_items(self, dataset):
        """Return the items of `dataset`, keyed by their id without the dataset prefix."""
        items = self.list_rows("dataset-items", datasetName=dataset)
        return {item["id"].partition(":")[2] or item["id"]: item for item in items}

    def list_spans(self, run, fields="core,basic,time,io,metadata,model,usage,trace_context"):
        """Return the spans of `run`, including duplicates."""
        return self.list_rows("v2/observations", sessionId=run, fields=fields, limit=1000)

    def list_scores(self, **query):
        return self.list_rows("v3/scores", fields="details,subject", **query)

    def get_score_values(self, **query):
        rows = self.list_scores(**query)
        assert len({row["name"] for row in rows}) == len(rows), "a score is duplicated"
        return {row["name"]: row["value"] for row in rows}

    def list_comments(self, trace):
        return self.list_rows("comments", objectType="TRACE", objectId=trace)


def wait_until_equal(read, expected):
    """Assert that `read()` returns `expected` within the server's ingestion lag."""
    try:
        wait_until(lambda: read() == expected, MAX_LAG_SECONDS, poll_interval_seconds=0.3)
    except AssertionError:
        assert read() == expected


def write_shop_suite(project, name="demo", *scenarios, **profile):
    """Write a suite whose agent searches, fails to buy, and answers "done". The default scenario `refund` fails."""
    stream = [
        INIT_EVENT,
        *build_call_events(1, "mcp__shop__search", {"q": "tea"}, "3 teas"),
        *build_call_events(2, "mcp__shop__buy", {"n": 1}, "sold out", True),
    ]
    for second, event in enumerate(stream[1:]):
        event["timestamp"] = f"2027-01-02T10:00:0{second}.000Z"
    (project.root / "stream.jsonl").write_text(to_json_lines(*stream, build_result_event()))
    default_scenarios = [
        {"id": "browse", "skill": "find", "title": "Browse teas", "checks": [{"id": "used", "type": "subject.used"}]},
        {"id": "refund", "skill": "use", "checks": [{"id": "refunded", "type": "tool.called", "name": "refund"}]},
    ]
    agents = [{"name": "mine", "command": ["cat", "{{root}}/stream.jsonl"], "format": "claude-code"}]
    project.write_file(f"profiles/{name}.yaml", {"name": name, "subjectKind": "mcp-tool", "agents": agents, **profile})
    scenarios = [{"prompt": "Buy tea.", **scenario} for scenario in scenarios or default_scenarios]
    project.write_file(f"scenarios/{name}/team/search.yaml", {"subject": "search", "scenarios": scenarios})
