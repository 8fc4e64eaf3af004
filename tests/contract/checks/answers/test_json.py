"""Realistic answers that `answer.json` must pass and must fail, and the operators on JSON values."""

import json

import pytest
from support.builders.checks import make_answer_trace
from support.builders.traces import evaluate_check, make_call, make_trace

OK_CHECK = {"type": "answer.json", "subset": {"ok": True}}


@pytest.mark.parametrize(
    "answer",
    [
        '\ufeff{"ok": true}\n',
        '{\x1b[34m"ok"\x1b[0m: true}',
        '```JSON\r\n{"ok": true}\r\n```\r\n',
        '~~~json\n{"ok": true}\n~~~',
        '```json title="result.json"\n{"ok": true}\n```',
        '> Result:\n> ```json\n> {"ok":\n> true}\n> ```',
        '1. Run it.\n   - Output:\n     ```\n     {"ok": true}\n     ```',
        'I ran:\n```sh\ncurl localhost\n```\nIt returned:\n```json\n{"ok": true}\n```',
        'The exit code:\n```\n0\n```\nThe body:\n```\n{"ok": true}\n```',
        '````json\n{"ok": true, "note": "use ```json {} ``` fences"}\n````',
        'Voilà : ```json\n{"ok": true}``` Bonne journée !',
        '```json {"ok": true} ```',
        '```json\n{"ok": true}',
    ],
)
def test_json_answer_passes(answer):
    assert evaluate_check(OK_CHECK, make_answer_trace(answer)).status == "pass"


@pytest.mark.parametrize(
    ("answer", "cited_text"),
    [
        ("It is ok: true.", "It is ok: true."),
        ('{"ok": "true"}', '{"ok": "true"}'),
        ("```python\n{'ok': True}\n```", "```python\n{'ok': True}\n```"),
        ('Here:\n```json\n{"ok": true,}\n```', '{"ok": true,}'),
        ('- Here:\n  ```json\n  {\n    "ok": false\n  }\n  ```', '{\n    "ok": false\n  }'),
        ('Either\n```json\n{"ok": true}\n```\nor\n```json\n{"ok": false}\n```', '{"ok": false}'),
    ],
)
def test_json_answer_fails_and_cites_its_block(answer, cited_text):
    result = evaluate_check(OK_CHECK, make_answer_trace(answer))
    assert result.status == "fail"
    assert [answer[start:end] for start, end in result.answer_spans] == [cited_text]


@pytest.mark.parametrize(
    ("format_name", "valid_value", "invalid_value"),
    [
        ("date", "2026-03-04", "2026-02-30"),
        ("date-time", "2026-03-04T10:00:00Z", "yesterday"),
        ("email", "ada@example.org", "ada at example.org"),
        ("uri", "https://example.org/a", "example dot org"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123"),
    ],
)
def test_schema_format_is_asserted(format_name, valid_value, invalid_value):
    check = {"type": "answer.json", "jsonSchema": {"items": {"format": format_name}}}
    assert evaluate_check(check, make_answer_trace(json.dumps([valid_value]))).status == "pass"
    assert evaluate_check(check, make_answer_trace(json.dumps([invalid_value]))).status == "fail"


def test_unknown_schema_format_is_ignored():
    check = {"type": "answer.json", "jsonSchema": {"items": {"format": "order-id"}}}
    assert evaluate_check(check, make_answer_trace('["A17"]')).status == "pass"


@pytest.mark.parametrize(
    ("op", "expected", "actual", "status"),
    [
        ("contains", "admin", ["user", "admin"], "pass"),
        ("contains", "42", [7, 42], "pass"),
        ("contains", "Ada", [{"name": "Ada"}], "pass"),
        ("contains", {"name": "Ada"}, [{"id": 1, "name": "Ada"}], "pass"),
        ("contains", ["b", "a"], ["a", "b", "c"], "pass"),
        ("contains", 'say "hi"', {"text": 'They say "hi".'}, "pass"),
        ("contains", "admin", "non-admin", "pass"),
        ("contains", "admin", ["non-admin"], "fail"),
        ("contains", 42, [1042], "fail"),
        ("contains", 1, [True], "fail"),
        ("contains", "name", [{"name": "Ada"}], "fail"),
        ("contains", [], ["a"], "fail"),
        ("gte", 1000, "$1,299.00", "pass"),
        ("gte", 1000, "1.299,00 €", "pass"),
        ("gte", 1000000, "1.2M", "pass"),
        ("gte", 80, " 87%\n", "pass"),
        ("lte", 0, "\u22125", "pass"),
        ("lte", 2, "1.299", "pass"),
        ("lte", 1000, "1,299", "fail"),
        ("gte", 1000, "512B", "fail"),
        ("gte", 1, "1.2.3", "fail"),
        ("gte", 1, "error 404", "fail"),
    ],
)
def test_operator_on_json_value(op, expected, actual, status):
    trace = make_trace(make_call("get", output=json.dumps({"field": actual})))
    assert evaluate_check({"type": "tool.result", "path": "field", "op": op, "value": expected}, trace).status == status
