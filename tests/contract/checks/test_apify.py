"""Realistic Actor runs and answers that the `apify.*` and `reference` checks must pass and must fail."""

import pytest
from support.builders.checks import make_actor_trace
from support.builders.traces import evaluate_check, make_actor_run

PLACES = [
    {"id": "p1", "title": "Café Müller", "reviews": "1,204", "tags": ["cafe", "vegan"], "url": "https://a.example/1"},
    {"id": "p2", "title": "全聚德", "reviews": 87, "tags": ["restaurant", "non-vegan"], "url": "a dot example"},
]
RUN_INPUT = {"startUrls": [{"url": "https://a.example"}], "languages": ["en-GB", "de"], "maxItems": "20", "query": ""}


def get_status(check, *runs, **fields):
    return evaluate_check(check, make_actor_trace(*runs, **fields)).status


@pytest.mark.parametrize(
    ("options", "statuses", "status"),
    [
        ({}, ["FAILED", "SUCCEEDED"], "pass"),
        ({"actor": "Acme~Maps"}, ["SUCCEEDED"], "pass"),
        ({"maxRuns": 0}, [], "pass"),
        ({"status": "ABORTED"}, ["ABORTED"], "pass"),
        ({}, [], "fail"),
        ({}, ["TIMED-OUT", "RUNNING"], "fail"),
        ({"actor": "acme/maps-reviews"}, ["SUCCEEDED"], "fail"),
        ({"maxRuns": 1}, ["FAILED", "SUCCEEDED"], "fail"),
    ],
)
def test_run(options, statuses, status):
    runs = [make_actor_run(status=run_status) for run_status in statuses]
    assert get_status({"type": "apify.run", **options}, *runs) == status


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"path": "maxItems", "op": "lte", "value": 20}, "pass"),
        ({"path": "languages", "op": "contains", "value": "de"}, "pass"),
        ({"path": "startUrls", "op": "contains", "value": {"url": "https://a.example"}}, "pass"),
        ({"path": "startUrls[0].url", "op": "contains", "value": "a.example"}, "pass"),
        ({"path": "proxy", "op": "exists", "value": False}, "pass"),
        ({"path": "maxItems", "op": "lte", "value": 10}, "fail"),
        ({"path": "maxPages", "op": "lte", "value": 10}, "fail"),
        ({"path": "languages", "op": "contains", "value": "en"}, "fail"),
        ({"required": ["startUrls", "query"]}, "fail"),
    ],
)
def test_input(options, status):
    assert get_status({"type": "apify.input", **options}, make_actor_run(input=RUN_INPUT)) == status


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"count": {"min": 1, "max": 2}}, "pass"),
        ({"requiredFields": ["title", "tags[0]"]}, "pass"),
        ({"field": "reviews", "op": "gte", "value": 50}, "pass"),
        ({"field": "tags", "set": {"mode": "superset", "value": ["cafe", "restaurant"]}}, "pass"),
        ({"count": {"max": 1}}, "fail"),
        ({"requiredFields": ["phone"]}, "fail"),
        ({"field": "reviews", "op": "lte", "value": 100}, "fail"),
        ({"field": "tags", "op": "contains", "value": "vegan"}, "fail"),
        ({"field": "id", "set": {"value": ["p1"]}}, "fail"),
        ({"jsonSchema": {"properties": {"url": {"format": "uri"}}}}, "fail"),
    ],
)
def test_items(options, status):
    assert get_status({"type": "apify.items", **options}, make_actor_run(items=PLACES)) == status


@pytest.mark.parametrize(
    ("pattern", "reference_value", "answer", "status"),
    [
        (r"([\d., ]+) followers", 1742859, "British Museum: 1.742.859 followers", "pass"),
        (r"([\d., ]+) followers", 1742859, "British Museum: 1 742 859 followers", "pass"),
        (r"([\d,]+) followers", 1742859, "It has **1,742,859** followers.", "pass"),
        (r"(\d+) abonnés", 1742859, "Il a 1\u202f742\u202f859 abonnés.", "pass"),
        (r"followers: ([\d.]+)", 1742859, "Followers: 1.74 million", "pass"),
        (r"(\S+) followers", "1.7M", "It has 1,700,000 followers.", "pass"),
        (r"粉丝(.+)", 1742859, "粉丝174万", "pass"),
        (r"balance is (\S+)", -1250, "The balance is -$1,250.", "pass"),
        (r"name: (.+)", "O'Brien's", "Name: **O\u2019Brien\u2019s**", "pass"),
        (r"([\d,]+) followers", 1742859, "It has 1,842,859 followers.", "fail"),
        (r"(\d+) followers", 859, "It has 1,742,859 followers.", "fail"),
        (r"followers: ([\d.]+)", 1.74, "Followers: 1.74 million", "fail"),
        (r"([\d,]+) euros", 1250, "The balance is -1,250 euros.", "fail"),
        (r"(\S+) followers", 1742859, "It has many followers.", "fail"),
        (r"postal code (\d+)", "02134", "It has the postal code 02139.", "fail"),
        (r"name: (.+)", "British Museum", "Name: British Library", "fail"),
    ],
)
def test_reference_answer(pattern, reference_value, answer, status):
    check = {"type": "reference", "compare": {"answerRegex": pattern, "field": "value"}}
    assert get_status(check, answer=answer, reference=make_actor_run(items=[{"value": reference_value}])) == status


@pytest.mark.parametrize(
    ("comparison", "item_ids", "status"),
    [
        ({"itemsOverlap": {"keyField": "id"}}, ["p2", "p9"], "pass"),
        ({"countWithinPct": 50}, ["p7", "p8", "p9"], "pass"),
        ({"itemsOverlap": {"keyField": "id", "min": 1}}, ["p2", "p2"], "fail"),
        ({"countWithinPct": 10}, ["p1"], "fail"),
    ],
)
def test_reference_items(comparison, item_ids, status):
    run = make_actor_run(items=[{"id": item_id} for item_id in item_ids])
    assert (
        get_status({"type": "reference", "compare": comparison}, run, reference=make_actor_run(items=PLACES)) == status
    )


def test_reference_failure_cites_captured_value():
    check = {"type": "reference", "compare": {"answerRegex": r"([\d,]+) followers", "field": "value"}}
    trace = make_actor_trace(answer="It has **9,000** followers.", reference=make_actor_run(items=[{"value": 5}]))
    assert evaluate_check(check, trace).answer_spans == [(9, 14)]
