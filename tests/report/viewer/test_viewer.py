"""`evals view`: its request checks, its views in Chromium, and runs in progress."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
import pytest
from playwright.sync_api import expect
from support.browser import locate_rows, open_tab
from support.builders.history import build_judgement, build_trials, store_run
from support.builders.traces import make_call
from support.weather_project import answer_prompt, run_weather_suite, write_weather_suite

from trace_evals.backend import Project, Store
from trace_evals.backend.storage.labels import load_labels
from trace_evals.backend.storage.running_trials import load_running_trials
from trace_evals.contract import UsageError
from trace_evals.report.viewer import run_page
from trace_evals.tools import api
from trace_evals.tools.cli.output.progress import format_running_lines


@pytest.fixture
def store(project):
    write_weather_suite(project)
    with Store(Project.find(project.root).data_directory) as store:
        yield store


def test_requests_need_the_token_host_and_origin(project, store):
    run = store_run(store, build_trials("a", "p"))
    label = {"trace_id": store.list_results(run.id)[0].trace, "passed": True}
    with api.open_viewer(root=project.root) as url, httpx2.Client(trust_env=False) as client:
        parts = urlsplit(url)
        origin = {"origin": f"http://{parts.netloc}"}
        assert parts.hostname == "127.0.0.1"
        response = client.get(url)
        assert "default-src &#39;none&#39;" in response.text
        assert response.headers["content-security-policy"] == "frame-ancestors 'none'"
        rejected_responses = [
            client.get(f"http://{parts.netloc}/"),
            client.get(f"http://{parts.netloc}/wrong-é/runs/{run.id}/index"),
            client.get(url, headers={"host": f"other.test:{parts.port}"}),
            client.get(f"{url}index", headers={"origin": "http://other.test"}),
            client.post(f"{url}labels", json=label),
            client.post(f"{url}labels", json=label, headers={"origin": "null"}),
        ]
        assert [response.status_code for response in rejected_responses] == [403] * 6
        invalid_responses = [
            client.get(f"{url}label-task?position=-1"),
            client.get(url.replace(run.id, "missing")),
            client.post(f"{url}labels", json=label | {"passed": "yes"}, headers=origin),
            client.post(f"{url}labels", json=label | {"trace_id": "missing"}, headers=origin),
        ]
        assert [response.status_code for response in invalid_responses] == [400] * 4
        assert load_labels(store) == []
        with pytest.raises(UsageError, match=f"--port {parts.port} cannot be used"):
            api.open_viewer(root=project.root, port=parts.port).__enter__()
    with api.open_viewer(root=project.root) as second_url:
        assert urlsplit(second_url).path != parts.path


def test_command_prints_its_url_waits_for_the_first_run_and_stops_on_interrupt(project, store):
    process = project.start_cli("view", "--no-browser", "--json")
    try:
        url = json.loads(process.stdout.readline())["url"]
        assert "There is no run yet" in httpx2.get(url, trust_env=False).text
        store_run(store, build_trials("a", "p"))
        assert httpx2.get(url, trust_env=False).headers["location"] == "runs/run-1/"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    finally:
        process.kill()
        process.communicate()


def test_first_screen_of_a_large_run_is_cached_until_the_store_changes(store, monkeypatch):
    monkeypatch.setattr(run_page, "MIN_CACHED_TRIALS", 2)
    run = store_run(store, build_trials("a", "pf"))
    document = run_page.RunPage(store, run.id).render_document()
    page = run_page.RunPage(store, run.id)
    with monkeypatch.context() as patch:
        patch.setattr(run_page, "build_report", None)
        assert page.render_document() == document
        assert page.build_scope("owner", "", "")["rate"]["counts"] == "1/2"
    store.save_results(run.id, [result.model_copy(update={"verdict": "pass"}) for result in store.list_results(run.id)])
    assert page.build_scope("owner", "", "")["rate"]["counts"] == "2/2"
    assert run_page.RunPage(store, run.id).render_document() != document


def test_any_two_runs_are_compared_and_traces_are_complete(open_page, project, store):
    steps = [make_call("fetch", output="x" * 50_000 + " Größe")]
    steps += [make_call("poll", id=f"c{index}") for index in range(400)]
    store_run(store, build_trials("a", "f", steps=steps) + build_trials("a", "fffff"))
    store_run(store, build_trials("a", "pppppp"), day=1, series="branch")
    store_run(store, build_trials("b", "p"), day=2, suite="other")
    with api.open_viewer(root=project.root) as url:
        page = open_page(url, "view=runs")
        expect(locate_rows(page, "runs")).to_contain_text(["1/1", "6/6", "0/6"])
        locate_rows(page, "runs").last.get_by_role("link").click()
        expect(page.locator(".meta")).to_contain_text("run-1")
        open_tab(page, "Runs")
        page.get_by_role("link", name="Compare with the open run").click()
        expect(page.locator(".comparison .headline")).to_contain_text(
            api.compare("run-2", "run-1", root=project.root).headline
        )
        page.get_by_role("link", name="Side by side").click()
        expect(page.locator(".pane-header h2")).to_have_text(["✓ pass a", "✕ fail a"])
        expect(page.locator(".step.call")).to_have_count(401)
        expect(page.locator(".truncation-notice")).to_have_count(0)
        open_tab(page, "Trials")
        for term, row_count in [("GRÖßE", 1), ("is_error", 0), ("done", 6), ("*", 0)]:
            page.get_by_label("Search").fill(term)
            expect(locate_rows(page, "trials")).to_have_count(row_count)
        page.close()


@pytest.mark.parametrize("judgement", [None, build_judgement(True, ("answer", "done", "CLAIM"), reason="REASON")])
def test_labels_are_entered_blind_with_the_keyboard(open_page, project, store, judgement):
    store_run(store, build_trials("a", "ppp", judgement=judgement))
    with api.open_viewer(root=project.root) as url:
        page = open_page(url, "view=label")
        progress = page.locator("#label-progress")
        expect(progress).to_have_text("Trial 1 of 3 · 0 labelled")
        expect(page.locator("#view :is(mark, .annotation, .badge)")).to_have_count(0)
        page.keyboard.press("p")
        expect(progress).to_have_text("Trial 2 of 3 · 1 labelled")
        page.keyboard.press("n")
        page.keyboard.type("poor format\n")
        page.keyboard.press("f")
        expect(progress).to_have_text("Trial 3 of 3 · 2 labelled")
        page.close()
    assert {(label.passed, label.note) for label in load_labels(store)} == {(True, None), (False, "poor format")}
    if judgement:
        (version,) = project.run_cli("calibrate", "--json").json["versions"]
        assert version["agreement"] == 0.5


def test_run_in_progress_shows_redacted_steps_and_then_its_results(open_page, project, store, monkeypatch):
    monkeypatch.setenv("WEATHER_API_KEY", "made-up-secret-value")
    has_called, may_finish = threading.Event(), threading.Event()

    def run_agent(prompt, session):
        answer = answer_prompt(prompt, session)
        session.report_turn("The key is made-up-secret-value")
        has_called.set()
        may_finish.wait(120)
        return answer

    with ThreadPoolExecutor() as executor:
        options = {"subjects": ["geocode"], "repeats": 1, "concurrency": 1}
        future = executor.submit(run_weather_suite, project, ["alpha"], run_agent, **options)
        try:
            assert has_called.wait(120)
            with api.open_viewer(root=project.root) as url:
                page = open_page(url)
                expect(page.locator(".running-trial .tool-name")).to_have_text("weather/geocode")
                expect(page.locator(".running-trial")).to_contain_text("The key is")
                expect(page.locator("main")).not_to_contain_text("made-up-secret-value")
                expect(page.locator("#caveats")).to_contain_text("In progress: 0 of 3 trials have finished")
                assert "1 running, 2 queued" in project.run_cli("show", "latest").stdout
                (trial,) = load_running_trials(store.data_directory, store.get_run("latest").id)
                assert format_running_lines([trial], trial.started_at + 3000)[0].endswith("3 s, last call: geocode")
                may_finish.set()
                expect(page.locator("#summary .rate-details")).to_contain_text("3/3")
                expect(page.locator(".running-trial")).to_have_count(0)
                expect(page.locator("#caveats")).not_to_contain_text("In progress")
                page.close()
        finally:
            may_finish.set()
        assert load_running_trials(store.data_directory, future.result()) is None
