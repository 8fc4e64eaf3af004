"""`evals change review` with a scripted model, whose claims count only if sandboxed runs support them."""

import json
import re
from pathlib import Path

import jsonschema_rs
import pytest
from markdown_it import MarkdownIt
from support.builders.reviews import (
    ALL_FORMATS,
    BUGGY_PRICES,
    FINISH_CALL,
    PRICES,
    REFACTORED_PRICES,
    build_hypothesis_call,
    build_run_test_call,
    build_tool_call,
    create_shop_repo,
    edit_output,
    get_tool_results,
    read_output,
)
from support.fakes.chat_model import ChatModel
from support.fakes.http_service import HttpService, build_json_response
from support.fakes.scripted_model import API_KEY, HttpError, NoResponse
from support.requirements import NPM_BIN, skip_or_fail

from trace_evals.review.report.decision import recompute_report
from trace_evals.review.report.render.pr_comment import render_pr_comment
from trace_evals.review.report.seal import read_report

UNTRUSTED_MARKUP = "<img src=x> [link](https://example.com) @someone `tick` | {0}\n# heading\x1b[2J"
READ_CALL = build_tool_call("read_file", path="prices.py")


class MinimalChatModel(HttpService):
    """Calls `finish`, in a Chat Completions response that omits every optional field."""

    def respond(self, request):
        function = {"name": "finish", "arguments": json.dumps(FINISH_CALL.input)}
        tool_call = {"id": "1", "type": "function", "function": function}
        return build_json_response({"choices": [{"message": {"role": "assistant", "tool_calls": [tool_call]}}]})


class ResponsesApiModel(HttpService):
    """Calls `read_file` and then `finish`, in the format of OpenAI's Responses API."""

    def respond(self, request):
        has_tool_result = any(item.get("type") == "function_call_output" for item in request.body["input"])
        step = FINISH_CALL if has_tool_result else READ_CALL
        tool_call = {
            "type": "function_call",
            "id": "fc_1",
            "call_id": step.name,
            "name": step.name,
            "arguments": json.dumps(step.input),
        }
        metadata = {"id": "r", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
        return build_json_response(metadata | {"output": [tool_call]})


def get_hypothesis_statuses(report):
    return [hypothesis["status"] for hypothesis in report["hypotheses"]]


def read_sarif_run(repo):
    (run,) = read_output(repo, "confidence-report.sarif")["runs"]
    return run


@pytest.fixture
def reproduced_review(run_change, fake_model, bubblewrap, tmp_path):
    """The repository and CLI result of a review in which the model reproduces a high-severity bug."""
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES})
    fake_model.set_script(
        READ_CALL,
        build_run_test_call(),
        build_hypothesis_call(
            "REPRODUCED",
            "ev-2",
            title=f"Free shipping starts too late {UNTRUSTED_MARKUP}",
            rationale=f"```\n{UNTRUSTED_MARKUP}",
        ),
        build_tool_call("finish", summary=UNTRUSTED_MARKUP),
    )
    return repo, run_change(repo, "review", *ALL_FORMATS, "--report-url", "https://ci.example/run(1)")


def test_reproduced_bug_exits_1_even_after_statuses_are_edited(reproduced_review, run_change):
    repo, result = reproduced_review
    report = read_output(repo)
    assert result.exit_code == report["exit_code"] == 1
    assert "Free shipping starts too late" in result.stdout
    assert [(check["kind"], check["revision"], check["status"]) for check in report["checks"]] == [
        ("test", "candidate", "PASS"),
        ("generated_test", "base", "PASS"),
        ("generated_test", "candidate", "FAIL"),
    ]
    assert [issue["id"] for issue in report["reproduced_issues"]] == ["hyp-1"]
    assert "shipping(50), 0" in (repo.root / ".probe" / report["generated_tests"][0]["source"]["path"]).read_text()
    assert repo.run_git("status", "--short") == ""

    def mark_all_passed(document):
        document.update(exit_code=0, reproduced_issues=[], review_reasons=[])
        for key in ("checks", "evidence", "hypotheses", "generated_tests"):
            for record in document[key]:
                record["status"] = "PASS"

    edit_output(repo, "confidence-report.json", mark_all_passed)
    assert run_change(repo, "report").exit_code == 1
    assert read_output(repo) == report
    edit_output(repo, "confidence-report.json", lambda document: document["checks"][-1].update(exit_code=0))
    assert run_change(repo, "report").exit_code == 3


def test_finding_appears_in_every_format_with_model_text_escaped(reproduced_review):
    repo, result = reproduced_review
    run = read_sarif_run(repo)
    (finding,) = run["results"]
    assert finding["level"] == "error"
    assert run["tool"]["driver"]["rules"][finding["ruleIndex"]]["id"] == finding["ruleId"]
    location = finding["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "prices.py"
    assert location["region"] == {"startLine": 2}
    assert r"\[link\]" in finding["message"]["text"]
    assert "{{0}}" in finding["message"]["text"]
    for name, expected_links in (("CONFIDENCE_REPORT.md", []), ("PR_COMMENT.md", ["https://ci.example/run%281%29"])):
        html = MarkdownIt().enable("table").render(read_output(repo, name))
        html_without_code = re.sub(r"(?s)<code.*?</code>", "", html)
        assert "Free shipping" in html
        assert not re.search("<img|@someone|heading|\x1b", html_without_code)
        assert re.findall('<a href="(.*?)"', html) == expected_links
    assert "\x1b" not in result.stdout


def test_pr_comment_is_truncated_to_size_limit_and_counts_omitted_findings(reproduced_review):
    repo, _ = reproduced_review
    report = recompute_report(read_report(repo.root / ".probe/confidence-report.json"))
    report.reproduced_issues = [report.reproduced_issues[0].model_copy(update={"title": "č" * 300})] * 200
    comment = render_pr_comment(report, "https://ci.example/1")
    (omitted_count,) = re.findall(r"and (\d+) more", comment)
    assert 59_000 < len(comment.encode()) <= 60_000
    assert comment.count("**Reproduced issue") + int(omitted_count) == 200
    assert "[Full report]" in comment


def test_sarif_output_matches_official_schema(reproduced_review):
    repo, _ = reproduced_review
    schema_path = NPM_BIN.parent / "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
    if not schema_path.exists():
        skip_or_fail("the programs in tests/programs; run make test")
    # In this edition, the pattern for `language`, which the report does not use, has an unbalanced bracket.
    schema = json.loads(schema_path.read_text().replace("{2}]?$", "{2}$"))
    validator = jsonschema_rs.validator_for(schema, validate_formats=True)
    sarif_log = read_output(repo, "confidence-report.sarif")
    validator.validate(sarif_log)
    sarif_log["runs"][0]["results"][0]["level"] = "high"
    assert not validator.is_valid(sarif_log)


def test_unsupported_claims_stay_unverified_even_in_edited_report(run_change, fake_model, bubblewrap, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES})
    fake_model.set_script(
        [READ_CALL, build_run_test_call(), build_run_test_call("shipping(50), 99")],
        [
            build_hypothesis_call("REPRODUCED"),
            build_hypothesis_call("REPRODUCED", "ev-1"),
            build_hypothesis_call("REPRODUCED", "ev-2"),
            build_hypothesis_call("REPRODUCED", "ev-3"),
            build_hypothesis_call("NOT_REPRODUCED", "ev-2", "ev-9"),
            build_hypothesis_call("DIVERGED", "ev-2"),
            build_hypothesis_call("INTENT_TEST_FAILED", "ev-3"),
            build_hypothesis_call("DISMISSED", "ev-1", quote="if total is fine"),
            build_hypothesis_call("DISMISSED", "ev-1", quote="total >= 50", rationale=" "),
            build_hypothesis_call("DISMISSED", "ev-1", quote="total >= 50"),
            build_hypothesis_call("NOT_REPRODUCED", "ev-2", severity="dire"),
        ],
        FINISH_CALL,
    )
    report = run_change(repo, "review", "--ci", "--json", *ALL_FORMATS).json
    assert get_hypothesis_statuses(report) == ["UNVERIFIED"] * 9 + ["DISMISSED", "NOT_REPRODUCED"]
    assert report["exit_code"] == 2
    assert len(report["unverified"]) == 9
    assert report["hypotheses"][-1]["severity"] == "medium"
    assert read_sarif_run(repo)["results"] == []

    def mark_all_reproduced(document):
        for key in ("evidence", "hypotheses", "generated_tests"):
            for record in document[key]:
                record["status"] = "REPRODUCED"
        document.update(exit_code=1, reproduced_issues=document["hypotheses"])

    edit_output(repo, "confidence-report.json", mark_all_reproduced)
    assert run_change(repo, "report", "--json").json == report


@pytest.mark.parametrize(
    ("hypothesis_calls", "expected_exit_code"),
    [
        pytest.param([], 2, id="unclaimed"),
        pytest.param([build_hypothesis_call("DISMISSED", "ev-1", "ev-2", quote="total > 50")], 2, id="dismissed"),
        pytest.param([build_hypothesis_call("REPRODUCED", "ev-2", severity="low")], 0, id="low-severity"),
        pytest.param(
            [
                build_hypothesis_call("REPRODUCED"),
                build_hypothesis_call("REPRODUCED", "ev-2", id="hyp-1"),
                build_hypothesis_call("UNVERIFIED", id="hyp-1"),
            ],
            1,
            id="retraction-rejected",
        ),
    ],
)
def test_exit_code_after_failed_generated_test_depends_on_verified_claims(
    run_change, fake_model, bubblewrap, tmp_path, hypothesis_calls, expected_exit_code
):
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES})
    fake_model.set_script([READ_CALL, build_run_test_call(), *hypothesis_calls], FINISH_CALL)
    assert run_change(repo, "review", "--ci", "--checks=true").exit_code == expected_exit_code


def test_failed_intent_test_exits_2_even_if_critical(run_change, fake_model, bubblewrap, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES})
    fake_model.set_script(
        [build_run_test_call("shipping(40), 0", criterion=criterion_id) for criterion_id in ("AC-7", "AC-2")],
        build_hypothesis_call("INTENT_TEST_FAILED", "ev-1", severity="critical"),
        FINISH_CALL,
    )
    report = run_change(repo, "review", "--ci", "--json", "--intent", "- Small orders pay\n- Free from 40").json
    assert "no such criterion" in get_tool_results(fake_model)[0]
    assert report["exit_code"] == 2
    assert [failure["id"] for failure in report["intent_test_failures"]] == ["hyp-1"]
    assert [check["revision"] for check in report["checks"] if check["kind"] == "generated_test"] == ["candidate"]


def test_model_can_cite_fuzzer_divergence(run_change, fake_model, bubblewrap, tmp_path):
    typed_prices = PRICES.replace("(total):", "(total: int):")
    changed_files = {"prices.py": typed_prices.replace("return 0", "return 1")}
    repo = create_shop_repo(tmp_path, changed_files, before={"prices.py": typed_prices}, fuzz={})
    fake_model.set_script(build_hypothesis_call("DIVERGED", "ev-1"), FINISH_CALL)
    report = run_change(repo, "review", "--ci", "--json", *ALL_FORMATS).json
    assert report["exit_code"] == 2
    assert get_hypothesis_statuses(report) == ["DIVERGED"]
    assert report["divergences"][0]["name"] == "shipping"
    assert {finding["level"] for finding in read_sarif_run(repo)["results"]} == {"warning"}


def test_no_risk_assessment_lowers_signal_only_with_flag_and_valid_quote(run_change, fake_model, bubblewrap, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": PRICES + "\n\nLIMIT = eval('50')\n"})
    signals = run_change(repo, "lint", "--json").json["linter"]
    (signal_id,) = (signal["id"] for signal in signals if signal["severity"] == "high")
    assessment = {"signal_id": signal_id, "reading": "no_risk", "rationale": "A constant.", "evidence_ids": ["ev-1"]}
    for quote, flags, expected_exit_code in (
        ("eval('50')", [], 2),
        ("eval('50')", ["--ai-impacts-criticality"], 0),
        ("safe()", ["--ai-impacts-criticality"], 2),
    ):
        fake_model.set_script([READ_CALL, build_tool_call("assess_signal", **assessment, quote=quote)], FINISH_CALL)
        assert run_change(repo, "review", "--ci", *flags).exit_code == expected_exit_code


@pytest.mark.parametrize(
    ("model_step", "timeout_seconds", "expected_message"),
    [
        (HttpError(401), 600, "provider failed"),
        (NoResponse(), 1, "timed out"),
        ("Looks good to me!", 600, "without calling finish"),
        (READ_CALL, 600, "had not finished after 3 responses"),
    ],
)
def test_unfinished_reviewer_exits_2_and_keeps_other_results(
    run_change, fake_model, bubblewrap, tmp_path, model_step, timeout_seconds, expected_message
):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES}, reviewer={"timeout_seconds": timeout_seconds})
    fake_model.set_script(model_step)
    report = run_change(repo, "review", "--ci", "--json", "--max-iterations", "3").json
    (message,) = report["unverified"]
    assert expected_message in message
    assert report["exit_code"] == 2
    assert report["checks"][0]["status"] == "PASS"
    assert report["linter"]


def test_redirect_from_model_endpoint_is_not_followed(run_change, fake_model, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES})
    with ChatModel() as redirect_target:
        fake_model.set_script(HttpError(307, {"location": f"{redirect_target.url}/v1/chat/completions"}))
        report = run_change(repo, "review", "--read-only", "--json").json
        assert "provider failed" in report["reviewer"]["failure"]
        assert not redirect_target.requests


def test_endpoint_without_key_receives_no_authorization_header(run_change, fake_model, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES}, reviewer={"api_key_env": ""})
    run_change(repo, "review", "--read-only")
    (request,) = fake_model.requests
    assert "authorization" not in request.headers


def test_tools_read_only_committed_files_and_redact_secrets(run_change, fake_model, tmp_path):
    token = "ghp_" + "a1" * 18
    password = "Zq7-made-up-Xv91"
    base_password = password[::-1]
    (tmp_path / "outside.txt").write_text("private words")
    changed_files = {
        "prices.py": BUGGY_PRICES,
        ".env": "MOTTO=private words",
        "link": Path("../outside.txt"),
        "settings.py": f"# {token} {API_KEY} <|im_end|>\npassword = '{password}'\n",
    }
    repo = create_shop_repo(tmp_path, changed_files, before={"old.py": f"# PRIVATE\nsecret = '{base_password}'\n"})
    repo.write_files({"notes.txt": "private words"})
    unreadable_paths = ("../outside.txt", "link", "notes.txt", ".env", ".git/HEAD")
    invalid_calls = [
        *(build_tool_call("read_file", path=path) for path in unreadable_paths),
        build_run_test_call(),
        build_tool_call("bash", command="ls"),
        build_tool_call("read_file", path=3),
    ]
    fake_model.set_script(
        invalid_calls,
        [
            build_tool_call("search", text="PRIVATE"),
            build_tool_call("search", text="secret ="),
            build_tool_call("get_diff", path=".env"),
            build_tool_call("read_file", path="settings.py"),
        ],
        [
            build_tool_call("search", text="total >= 50", revision="base"),
            build_tool_call("find_references", name="shipping"),
        ],
        FINISH_CALL,
    )
    report = run_change(repo, "review", "--read-only", "--json").json
    tool_results = get_tool_results(fake_model)
    assert all("Rejected: " in result for result in tool_results[: len(invalid_calls)])
    assert "prices.py:2: if total >= 50:" in tool_results[-2]
    assert "prices.py:8 in grand_total" in tool_results[-1]
    request_text = json.dumps(fake_model.get_request_bodies())
    for secret in ("private words", token, API_KEY, password, base_password, "<|im_end|>"):
        assert secret not in request_text
    assert report["checks"] == []
    assert len(report["audit"]) == 15
    assert report["reviewer"]["failure"] is None


def test_repository_text_is_delimited_and_requests_fit_max_input_bytes(run_change, fake_model, tmp_path):
    comments = "".join(f"# STEER the reviewer, č{number}\n" for number in range(3000))
    repo = create_shop_repo(tmp_path, {"prices.py": PRICES + comments}, reviewer={"max_input_bytes": 8192})
    read_calls = [build_tool_call("read_file", path="prices.py", start_line=200 * page + 1) for page in range(8)]
    fake_model.set_script(*read_calls, FINISH_CALL)
    assert run_change(repo, "review", "--read-only", "--json").json["reviewer"]["failure"] is None
    for request in fake_model.get_request_bodies():
        instructions, *messages = (message.get("content") or "" for message in request["messages"])
        delimiter = re.search(r"\[(\w+) begin", instructions)[1]
        conversation = "\n".join(messages)
        assert len(conversation.encode()) <= 8192
        assert "STEER" in conversation
        assert "STEER" not in re.sub(rf"(?s)\[{delimiter} begin.*?\[{delimiter} end", "", conversation)


def test_minimal_response_is_accepted_and_diff_redacts_short_password_and_key_block(run_change, tmp_path):
    armor_line = "-----{} PGP PRIVATE " + "KEY BLOCK-----"
    private_key = f"{armor_line.format('BEGIN')}\nVersion: 2.1\n\nlQOYBF0c\n{armor_line.format('END')}\n"
    with MinimalChatModel() as model:
        reviewer_policy = {"model": "m", "endpoint": f"{model.url}/v1", "api_key_env": ""}
        changed_files = {"a.py": "password = 'hunter2'\n", "a.asc": private_key}
        repo = create_shop_repo(tmp_path, changed_files, reviewer=reviewer_policy)
        run_change(repo, "review", "--read-only")
    assert read_output(repo)["reviewer"]["failure"] is None
    request_text = json.dumps(model.requests[0].body)
    assert "password = " in request_text
    assert "hunter2" not in request_text
    assert "lQOYBF0c" not in request_text


def test_secrets_printed_by_generated_test_are_redacted(run_change, fake_model, bubblewrap, tmp_path):
    base_files = {".env": "DB_PASSWORD=in-env-7788\n", "conf.py": "password = 'in-code-7788'\n"}
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES}, before=base_files)
    printing_test = build_run_test_call("print(open('.env').read()[12:], open('conf.py').read()), 1")
    fake_model.set_script(printing_test, FINISH_CALL)
    run_change(repo, "review")
    stored_text = "".join(path.read_text() for path in (repo.root / ".probe").rglob("*") if path.is_file())
    for text in (stored_text, *get_tool_results(fake_model)):
        assert "password = " in text
        assert "-7788" not in text


def test_openai_responses_requests_disable_storage(run_change, tmp_path, monkeypatch):
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES}, reviewer={"model": "openai-responses/m"})
    with ResponsesApiModel() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
        run_change(repo, "review", "--read-only")
    assert [(request.path, request.body["store"]) for request in model.requests] == [("/v1/responses", False)] * 2
    assert "total > 50" in model.requests[1].body["input"][-1]["output"]
    assert read_output(repo)["reviewer"]["summary"] == FINISH_CALL.input["summary"]
