"""The Markdown, terminal, JUnit and CSV formats."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.builders.saved_runs import build_report, build_trial, build_unsafe_trials, save_run

from trace_evals.contract import Selection
from trace_evals.report.data.rows import TRIAL_COLUMNS
from trace_evals.report.formats.csv import render_csv
from trace_evals.report.formats.junit import render_junit
from trace_evals.report.formats.markdown import render_markdown
from trace_evals.report.formats.terminal import render_plain_text

CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\ufffe]")
RENDERERS = {
    "markdown": render_markdown,
    "terminal": render_plain_text,
    "junit": lambda report: render_junit(report.summary),
    "csv": lambda report: render_csv(report.summary),
}
MIXED_TRIALS = [
    build_trial("pass", "s1"),
    build_trial("judged", "s2", text="Name the unit"),
    build_trial("broken", "s3", text="429"),
]


@pytest.mark.parametrize("format_name", RENDERERS)
def test_control_characters_are_escaped(project, format_name):
    text = RENDERERS[format_name](build_report(project, *build_unsafe_trials()))
    assert r"\x1b[31m\x00\x9b" in text
    assert not CONTROL_CHARACTER.search(text)


@pytest.mark.parametrize("format_name", ["markdown", "terminal", "junit"])
def test_rate_includes_denominator_interval_and_inconclusive_count(project, format_name):
    text = RENDERERS[format_name](build_report(project, *MIXED_TRIALS))
    assert text.count("50%") == text.count("1/2 = 50% (95% interval 9% to 91%), 1 inconclusive") > 0
    assert "REHEARSAL" not in text


@pytest.mark.parametrize("format_name", ["markdown", "terminal", "junit"])
def test_rehearsal_filtered_and_unfinished_run_has_caveats(project, format_name):
    report = build_report(project, rehearsal=True, selection=Selection(limit=2), scenarios=["s1", "s2"])
    text = RENDERERS[format_name](report)
    assert "REHEARSAL" in text
    assert "Filtered" in text
    assert "Unfinished: 1 of 2 trials did not run" in text


def test_markdown_puts_untrusted_text_in_code_spans(project):
    tokens = (
        MarkdownIt("commonmark").enable("table").parse(render_markdown(build_report(project, *build_unsafe_trials())))
    )
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not {"html_block", "fence", "code_block"} & {token.type for token in tokens}
    assert not re.search(
        r"[@<>`|]|https|heading|\\x", "".join(child.content for child in inline if child.type == "text")
    )
    spans = [child.content for child in inline if child.type == "code_inline"]
    complete_spans = [span for span in spans if "</Script><img src=x>" in span and "`` | \\| ![a]" in span]
    assert len(complete_spans) == 5, "the reason, evidence, suggestion, fault and tool error"


def test_markdown_ranks_fixes_and_shows_previous_rate(project):
    save_run(project, build_trial(), build_trial(scenario="s2"), build_trial(scenario="s3"), id="before", day=-1)
    failures = [build_trial("judged", name, subject="worse", text="Name the unit") for name in ("s2", "s3")]
    text = render_markdown(build_report(project, build_trial("judged"), *failures))
    assert re.findall(r"(?m)^\d\. \*\*`(.*?)`", text) == ["worse: readme-docs", "thing: readme-docs"]
    assert "- Suggestion: `Name the unit`" in text
    assert "| Passed before | 3/3 = 100% (95% interval 44% to 100%), 0 inconclusive, in `before` |" in text


def test_markdown_of_large_run_fits_pull_request_comment(project):
    failures = [
        build_trial("judged", f"s{index}", subject=f"tool{index}", text=f"{index} " + "long " * 2000)
        for index in range(100)
    ]
    text = render_markdown(build_report(project, *failures))
    assert len(text) < 65_536
    assert "… and 90 more in the full report." in text


def test_junit_distinguishes_errors_from_failures(project):
    other_trial = build_trial("pass", "s1", agent="other")
    root = ElementTree.fromstring(render_junit(build_report(project, *MIXED_TRIALS, other_trial).summary))
    counts = [[element.get(key) for key in ("name", "tests", "failures", "errors")] for element in (root, *root)]
    assert counts == [["demo", "6", "1", "3"], ["demo.mine", "3", "1", "1"], ["demo.other", "3", "0", "2"]]
    outcomes = [[(child.tag, child.get("type")) for child in case] for case in root.iter("testcase")]
    assert outcomes[:5] == [[], [("failure", "fail")], [("error", "inconclusive")], [], [("error", "not-run")]]
    assert "Fix area: readme-docs" in root.find(".//failure").text


def test_junit_is_well_formed_and_numbers_repeats(project):
    root = ElementTree.fromstring(render_junit(build_report(project, *build_unsafe_trials() * 2).summary).encode())
    assert [case.get("name") for case in root.iter("testcase")] == ["=cmd|<u> #1", "=cmd|<u> #2", "s2 #1", "s2 #2"]
    assert "</Script><img src=x> ]]> <!--" in root.find(".//failure").text


def parse_csv_rows(report):
    return list(csv.DictReader(io.StringIO(render_csv(report.summary))))


def test_csv_has_same_columns_as_trials_frame(project):
    rows = parse_csv_rows(build_report(project, *MIXED_TRIALS, rehearsal=True))
    assert list(rows[0]) == list(TRIAL_COLUMNS)
    assert [row["passed"] for row in rows] == ["true", "false", ""]
    assert rows[0]["started_at"] == "2026-01-01T00:00:00+00:00"
    assert rows[0]["rehearsal"] == "true"


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "  =1", "\uff1d1"])
def test_csv_escapes_formulas(project, formula):
    (row,) = parse_csv_rows(build_report(project, build_trial("judged", text=f"{formula}\n{formula}")))
    assert row["reasons"] == row["suggestion"] == f"'{formula}\n'{formula}"
