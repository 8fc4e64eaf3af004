"""Sending a digest of a report to each owner's Slack webhook."""

import json
import socket

import pytest
from support.builders.saved_runs import build_trial, build_unsafe_trials, save_run
from support.fakes.http_service import HttpService

from trace_evals.contract import UsageError
from trace_evals.contract.spec.profile import FixArea
from trace_evals.tools.api import compare, report


class FakeSlack(HttpService):
    """Incoming webhooks. `responses` holds a queue of responses for each path, and the default is 200."""

    def __init__(self):
        self.responses = {}

    def respond(self, request):
        return (self.responses.get(request.path) or [(200, {}, b"ok")]).pop(0)

    def get_message_texts(self, path):
        messages = [request.body for request in self.requests if request.path == path]
        return ["\n".join(block["text"]["text"] for block in message["blocks"]) for message in messages]


@pytest.fixture
def slack():
    with FakeSlack() as service:
        yield service


@pytest.fixture
def two_owner_root(project, slack, monkeypatch):
    save_run(
        project,
        build_trial("judged", "s1", owner="web-data", subject="crawler", text="Name the unit"),
        build_trial("broken", "s2", owner="web-data", subject="crawler"),
        build_trial("pass", "s3", owner="maps", subject="places"),
    )
    monkeypatch.setenv("SLACK_WEBHOOK_URL_WEB_DATA", slack.url + "/secret-web")
    monkeypatch.setenv("SLACK_WEBHOOK_URL_MAPS", slack.url + "/secret-maps")
    return project.root


def test_nothing_is_sent_without_slack_option(two_owner_root, slack):
    assert report(root=two_owner_root).notified == []
    assert slack.requests == []


def test_each_owner_receives_only_own_subjects(two_owner_root, slack):
    result = report(root=two_owner_root, slack=True, link="https://example.com/r.html?a=1&b=2")
    (web_text,) = slack.get_message_texts("/secret-web")
    (maps_text,) = slack.get_message_texts("/secret-maps")
    assert result.notified == ["maps", "web-data"]
    assert result.exit_code == 0
    assert "0/1 = 0% (95% interval 0% to 79%), 1 inconclusive" in web_text
    assert "Fix 1. crawler: readme-docs" in web_text
    assert "Suggestion: Name the unit" in web_text
    assert "1/1 = 100%" in maps_text
    assert "crawler" not in maps_text
    assert maps_text.endswith("<https://example.com/r.html?a=1&amp;b=2|Open the report>")


def test_digest_and_text_formats_have_the_verdict_of_compare(project, slack, monkeypatch):
    for day, outcome in enumerate(["fail", "pass"]):
        trials = [build_trial(outcome), build_trial("pass", "s2", owner="maps", subject="places")] * 6
        save_run(project, *trials, id=f"r{day}", day=day)
    monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.url + "/all")
    result = report(root=project.root, format="markdown", slack=True, owners=["team"])
    (digest,) = slack.get_message_texts("/all")
    assert f"{compare('r0', 'r1', subjects=['thing'], root=project.root).headline}, since run r0" in digest
    whole_run = compare("r0", "r1", root=project.root)
    assert whole_run.headline in result.text
    assert result.to_document()["change"]["p"] == whole_run.p


def test_fix_area_owner_is_notified(project, slack, monkeypatch):
    areas = [FixArea(id="ranking", owner="search")]
    save_run(project, build_trial("judged", fix_area="ranking"), fix_areas=areas, rehearsal=True)
    monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.url + "/all")
    assert report(root=project.root, slack=True).notified == ["search", "team"]
    assert ["thing: ranking" in text and "REHEARSAL" in text for text in slack.get_message_texts("/all")] == [
        True,
        True,
    ]


def test_untrusted_text_is_escaped_and_truncated_to_block_limit(project, slack, monkeypatch):
    names = {key: build_unsafe_trials()[0][key] for key in ("agent", "owner")}
    save_run(project, *build_unsafe_trials(), build_trial("judged", "s3", text="&" * 5000, **names))
    monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.url + "/all")
    report(root=project.root, slack=True)
    (message,) = [request.body for request in slack.requests]
    assert "<" not in json.dumps(message)
    assert "&lt;!channel&gt;" in slack.get_message_texts("/all")[0]
    assert {block["text"]["type"] for block in message["blocks"]} == {"plain_text"}
    assert 2990 < max(len(block["text"]["text"]) for block in message["blocks"]) <= 3000


def test_rate_limited_message_is_retried(two_owner_root, slack):
    slack.responses["/secret-maps"] = [(429, {"retry-after": "0"}, b"rate_limited")]
    assert report(root=two_owner_root, slack=True).exit_code == 0
    assert len(slack.get_message_texts("/secret-maps")) == 2


@pytest.mark.parametrize(
    ("responses", "expected_error"),
    [
        ([(404, {}, b"no_service")], "Slack returned 404 no_service"),
        ([(500, {}, b"cannot POST /secret-maps")], "Slack returned 500"),
        ([(302, {"location": "/redirected"}, b"")], "Slack returned 302"),
        ([(429, {"retry-after": "0"}, b"")] * 3, "Slack returned 429"),
        ([(429, {"retry-after": "3600"}, b"")], "Slack returned 429"),
    ],
)
def test_failed_digest_is_reported_and_others_are_sent(two_owner_root, slack, responses, expected_error):
    slack.responses["/secret-maps"] = list(responses)
    result = report(root=two_owner_root, slack=True)
    assert result.exit_code == 4
    assert result.notified == ["web-data"]
    assert result.undelivered == [f"the digest for maps was not delivered: {expected_error}"]


def test_cli_exits_4_without_printing_webhook_url(project, two_owner_root, monkeypatch):
    monkeypatch.delenv("SLACK_WEBHOOK_URL_MAPS")
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "SLACK_WEBHOOK_URL_WEB_DATA", f"http://127.0.0.1:{unlistened_socket.getsockname()[1]}/secret-web"
        )
        result = project.run_cli("report", "--slack", "--json")
    assert result.exit_code == 4
    assert "secret" not in result.stdout + result.stderr
    assert result.json["undelivered"] == [
        "the digest for maps was not delivered: neither SLACK_WEBHOOK_URL_MAPS nor SLACK_WEBHOOK_URL is set",
        "the digest for web-data was not delivered: Slack could not be reached (ConnectError)",
    ]


def test_owners_option_limits_recipients(two_owner_root, slack):
    assert report(root=two_owner_root, slack=True, owners=["maps"]).notified == ["maps"]
    with pytest.raises(UsageError, match="did you mean 'maps'"):
        report(root=two_owner_root, slack=True, owners=["map"])
    assert len(slack.requests) == 1


def test_missing_or_malformed_webhook_raises_usage_error(project, monkeypatch):
    save_run(project)
    with pytest.raises(UsageError, match="such as SLACK_WEBHOOK_URL_TEAM"):
        report(root=project.root, slack=True)
    monkeypatch.setenv("SLACK_WEBHOOK_URL", "T000/B000/secret")
    with pytest.raises(UsageError, match=r"^SLACK_WEBHOOK_URL is not a URL"):
        report(root=project.root, slack=True)
