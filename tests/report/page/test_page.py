"""The content and size of the HTML file. `test_page_browser.py` tests its behavior."""

import base64
import hashlib
import json
import random
import re
import zlib
from html import unescape

import pytest
from support.builders.history import ScenarioSpec, build_judgement, build_trials, store_run
from support.builders.traces import make_call

from trace_evals.backend import Store
from trace_evals.contract import Prompt, Turn
from trace_evals.report.data.report import load_report
from trace_evals.report.page.excerpts import build_excerpt
from trace_evals.report.page.render import render_page


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "evals") as store:
        yield store


def render_demo_page(store, include_traces=True):
    return render_page(load_report(store, "demo"), store, include_traces=include_traces)


def decode_payload(text):
    return zlib.decompress(base64.b64decode(text)).decode()


def decode_all_content(html):
    return html + "".join(map(decode_payload, re.findall(r'<script type="text/plain"[^>]*>([^<]*)<', html)))


def hash_element(html, pattern):
    content = re.search(pattern, html, re.DOTALL)[1]
    return base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()


def read_chunks(html, kind):
    chunks = re.findall(rf'data-chunk="{kind}" data-indexes="([^"]*)">([^<]*)<', html)
    return {
        int(index): view
        for indexes, body in chunks
        for index, view in zip(indexes.split(), json.loads(decode_payload(body)), strict=True)
    }


def test_only_page_with_traces_has_trace_content_and_judge_prose(store):
    steps = [
        Prompt(kind="prompt", id="p", text="private-prompt"),
        Turn(kind="turn", id="t", text="private-turn", thinking="private-thought"),
        make_call("fetch", {"key": "private-input"}, "private-output cited-part", id="c", is_error=True),
    ]
    judgement = build_judgement(
        False, ("c", "cited-part", "the-claim"), reason="the-reason", suggestion="the-suggestion"
    )
    fields = {"answer": "done private-answer", "notes": ["private-note"]}
    scenario = ScenarioSpec("a", keys={"notes": "for-the-author"})
    for day, verdict in enumerate([build_judgement(True), judgement]):
        store_run(store, build_trials(scenario, "p", steps=steps, judgement=verdict, trace_fields=fields), day=day)
    published = decode_all_content(render_demo_page(store, include_traces=False))
    full = decode_all_content(render_demo_page(store))
    assert "private-" not in published
    for text in ("cited-part", "the-claim", "the-reason", "the-suggestion"):
        assert (text in full, text in published) == (True, False)
    expected_fields = {"prompt", "turn", "thought", "input", "output", "answer", "note"}
    assert set(re.findall(r"private-(\w+)", full)) == expected_fields
    assert "for-the-author" not in published + full


def test_trace_with_broken_seal_is_replaced_by_an_error(store):
    store_run(store, build_trials("a", "pp", steps=[make_call("fetch", output="genuine")]))
    with store.begin_transaction() as db:
        db.execute("UPDATE traces SET body = replace(body, 'genuine', 'forged') WHERE rowid = 1")
    html = render_demo_page(store)
    assert "no longer matches its seal" in read_chunks(html, "trace")[0]["error"]
    assert "forged" not in decode_all_content(html)
    assert "genuine" in decode_all_content(html)


def test_content_security_policy_allows_only_the_inline_script_and_style(store):
    store_run(store, build_trials("a", "p"))
    page = render_demo_page(store)
    script_hash = hash_element(page, r'<script type="module">(.*?)</script>')
    style_hash = hash_element(page, r"<style>(.*?)</style>")
    policy = re.search(r'"Content-Security-Policy" content="([^"]*)"', page)[1]
    assert unescape(policy) == (
        f"default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def test_page_stays_under_3_mb_and_prioritizes_failed_traces(store):
    generator = random.Random(1)
    trials = []
    for index in range(150):
        steps = [make_call("fetch", output=generator.randbytes(3000).hex()) for _ in range(12)]
        trials += build_trials(f"s{index}", "f" if index >= 140 else "p", steps=steps)
    store_run(store, trials)
    html = render_demo_page(store)
    assert 2_000_000 < len(html.encode()) <= 3_000_000
    assert set(range(140, 150)) < set(read_chunks(html, "trace")) < set(read_chunks(html, "grading")) == set(range(150))


def test_long_trace_keeps_first_last_and_cited_steps(store):
    steps = [make_call("fetch", id=f"c{index}") for index in range(1000)]
    store_run(store, build_trials("a", "p", steps=steps, judgement=build_judgement(False, ("c500", "ok", "Here."))))
    step_ids = [
        step if isinstance(step, int) else step["id"]
        for step in read_chunks(render_demo_page(store), "trace")[0]["steps"]
    ]
    assert step_ids[149:154] == ["c149", 350, "c500", 349, "c850"]


def test_uploaded_trace_links_to_langfuse(store):
    run = store_run(store, build_trials("a b", "p"))
    assert read_chunks(render_demo_page(store), "grading")[0]["langfuse_url"] is None
    with store.begin_transaction() as db:
        db.execute("INSERT INTO deliveries VALUES ('http://localhost:3000 shop', ?, 'run:1', 'done', 0)", (run.id,))
    grading = read_chunks(render_demo_page(store), "grading")[0]
    assert grading["langfuse_url"] == f"http://localhost:3000/project/shop/traces/{store.list_results(run.id)[0].trace}"
    assert grading["show_command"] == "evals show run-1 --scenario 'a b' --full"


@pytest.mark.parametrize(
    ("text", "quotes", "expected"),
    [
        ("short", [], ["short"]),
        ("x" * 30, [], ["x" * 10, 20]),
        ("a  b\nc d", ["a b c"], [["a  b\nc"], " d"]),
        ('{"n":120,"m":12}', ['"m": 12'], ['{"n":120,', ['"m":12'], "}"]),
        ("120 or 12", ["12"], ["120 or ", ["12"]]),
        (r"\"caf\u00E9\"\nshut", ['café" shut'], [r"\"", [r"caf\u00E9\"\nshut"]]),
        ("abcdef", ["abcd", "cdef", "bc", "absent", " "], [["abcd"], ["ef"]]),
        ("x" * 1000 + "here" + "y" * 1000, ["here"], ["x" * 10, 790, "x" * 200, ["here"], "y" * 200, 800]),
    ],
)
def test_excerpt_contains_prefix_and_each_quote(text, quotes, expected):
    assert build_excerpt(text, 10, quotes) == expected
