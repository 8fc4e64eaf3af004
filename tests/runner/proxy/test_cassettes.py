"""`--record` and `--replay`."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.fakes.mcp_servers import SERVER_TOKEN
from support.function_agent_project import send_mcp_request
from support.project import wait_until

from trace_evals.backend import Store
from trace_evals.contract import UsageError
from trace_evals.report import trials
from trace_evals.report.data.report import load_report
from trace_evals.tools import api
from trace_evals.tools.api.baselines import load_baseline

SEARCH_CALL = ("search", {"q": "cafe"})


def poll_ticket(session):
    ticket = session.call_tool("open").text
    while (state := session.call_tool("poll", {"ticket": ticket}).text) == "running":
        pass
    return state


def test_replay_gives_same_results_without_server_or_token(function_agent_project, monkeypatch):
    checks = [
        {"type": "answer.grounded"},
        {"type": "tool.schema", "name": "search"},
        {"type": "budget", "maxToolErrors": 1},
    ]
    function_agent_project.write_suite({"checks": checks}, env={"TOKEN": "${DESK_TOKEN}"})
    calls = [SEARCH_CALL, ("read", {"path": "absent"}), ("unknown-tool", {}), ("details", {})]
    monkeypatch.setenv("DESK_TOKEN", SERVER_TOKEN)
    live = function_agent_project.run_agents(calls, record=True)
    monkeypatch.delenv("DESK_TOKEN")
    function_agent_project.remove_server()
    replayed = function_agent_project.run_agents(calls, replay=True)
    assert [check.status for check in live.trials[0].checks] == ["pass", "pass", "fail"]
    assert (replayed.trials[0].checks, replayed.outputs) == (live.trials[0].checks, live.outputs)
    for field in ("offered_tools", "provenance"):
        assert getattr(replayed.traces[0], field) == getattr(live.traces[0], field)
    assert [call.replayed for run_result in (live, replayed) for call in run_result.traces[0].tool_calls] == [0] * 4 + [
        1
    ] * 4


def test_polls_replay_in_order_from_each_trials_own_cassette(function_agent_project):
    function_agent_project.write_suite()
    live = function_agent_project.run_agents(poll_ticket, poll_ticket, record=True, repeats=2)
    assert [path.name for path in function_agent_project.list_cassettes()] == [
        "a.1.json",
        "a.2.json",
        "b.1.json",
        "b.2.json",
    ]
    function_agent_project.remove_server()
    assert function_agent_project.run_agents(poll_ticket, poll_ticket, replay=True, repeats=2).outputs == live.outputs
    assert len({trace.answer for trace in live.traces}) == 4
    assert function_agent_project.run_agents(poll_ticket, replay=True, repeats=3).verdicts == ["pass"] * 3


def test_extra_call_repeats_last_recorded_result(function_agent_project):
    function_agent_project.write_suite()
    function_agent_project.run_agents([("poll", {})] * 3, record=True)
    run_result = function_agent_project.run_agents([("poll", {})] * 4, replay=True)
    assert run_result.outputs == ["running", "running", "finished None", "finished None"]
    assert "more often than recorded" in run_result.traces[0].notes[0]


def test_replay_prefers_cassette_matching_previous_calls(function_agent_project):
    function_agent_project.write_suite()
    call_lists = [[("write", {"path": "f", "text": text}), ("read", {"path": "f"})] for text in ("one", "two")]
    function_agent_project.run_agents(*call_lists, record=True)
    assert function_agent_project.run_agents(call_lists[1], replay=True).outputs[1] == "two"


def test_read_after_write_skips_earlier_recorded_read(function_agent_project):
    function_agent_project.write_suite({"setup": "printf old > f"})
    read = ("read", {"path": "f"})
    write = ("write", {"path": "f", "text": "new"})
    function_agent_project.run_agents([read, write, read], record=True)
    assert function_agent_project.run_agents([write, read], replay=True).outputs[1] == "new"


def test_changed_setup_adds_stale_cassette_note(function_agent_project):
    function_agent_project.write_suite({"setup": "printf old > f"})
    function_agent_project.run_agents([SEARCH_CALL], record=True)
    assert function_agent_project.run_agents([SEARCH_CALL], replay=True).trials[0].notes is None
    function_agent_project.write_suite({"setup": "printf new > f"})
    assert "may be stale" in function_agent_project.run_agents([SEARCH_CALL], replay=True).trials[0].notes[0]


def test_rerecording_produces_identical_cassette(function_agent_project):
    """The cassette does not depend on key order, the order of concurrent calls, the trial's id or its directories."""
    function_agent_project.write_suite({"vars": {"unused": 1}, "prompt": "{{trialId}}"})

    def create_agent(order):
        def run_agent(session):
            path = str(session.workdir / f"{session.workdir.name}.txt")
            session.call_tool("write", dict(order([("path", path), ("text", f"{{{{workdir}}}}\n{path}")])))
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda q: session.call_tool("search", {"q": q, "secs": 1}), order(["x", "y"])))
            return str(session.call_tool("read", {"path": path}).text == f"{{{{workdir}}}}\n{path}")

        return run_agent

    function_agent_project.run_agents(create_agent(list), record=True)
    first = function_agent_project.list_cassettes()[0].read_text()
    function_agent_project.run_agents(create_agent(reversed), record=True)
    assert function_agent_project.list_cassettes()[0].read_text() == first
    assert '"{{workdir}}/{{trialId}}.txt"' in first
    assert '"x 48213",\n' in first
    assert function_agent_project.run_agents(create_agent(reversed), replay=True).traces[0].answer == "True"


def test_secrets_are_redacted_in_cassette_and_still_match(function_agent_project, monkeypatch):
    monkeypatch.setenv("DESK_LOGIN", SERVER_TOKEN)
    function_agent_project.write_suite(env={"LOGIN": "${DESK_LOGIN}"})

    def run_agent(session):
        secret = session.call_tool("say", {"text": "$LOGIN"}).text
        session.call_tool("write", {"path": "f", "text": secret})
        return "done"

    function_agent_project.run_agents(run_agent, record=True)
    assert SERVER_TOKEN not in function_agent_project.list_cassettes()[0].read_text()
    assert function_agent_project.run_agents(
        [("write", {"path": "f", "text": SERVER_TOKEN})], replay=True
    ).verdicts == ["pass"]
    monkeypatch.delenv("DESK_LOGIN")
    assert function_agent_project.run_agents(run_agent, replay=True).verdicts == ["pass"]


def test_redacted_replay_cannot_pass_leak_check(function_agent_project, monkeypatch):
    monkeypatch.setenv("DESK_LOGIN", SERVER_TOKEN)
    leak_check = {"type": "not", "check": {"type": "answer.contains", "value": "made-up"}}
    function_agent_project.write_suite(
        {"checks": [leak_check, {"type": "answer.contains", "value": "it is"}]}, env={"LOGIN": "${DESK_LOGIN}"}
    )
    run_results = [
        function_agent_project.run_agents([("say", {"text": "it is $LOGIN"})], **{mode: True})
        for mode in ("record", "replay")
    ]
    assert [[check.status for check in run_result.trials[0].checks] for run_result in run_results] == [
        ["fail", "pass"],
        ["error", "pass"],
    ]


def test_replay_reapplies_workspace_changes(function_agent_project):
    checks = [
        {"type": "workspace.file", "path": "out/note.txt", "contains": "bb"},
        {"type": "workspace.file", "path": "old.txt", "absent": True},
        {"type": "verify", "run": "printf '\\377\\0' | cmp - raw.bin"},
    ]
    function_agent_project.write_suite({"setup": "touch old.txt", "checks": checks})
    calls = [("write", {"path": "out/note.txt", "text": text}) for text in ("aa", "bb")]
    calls += [("remove", {"path": "old.txt"}), ("write", {"path": "raw.bin", "hex": "ff00"})]
    assert function_agent_project.run_agents(calls, record=True).verdicts == ["pass"]
    function_agent_project.remove_server()
    assert function_agent_project.run_agents(calls, replay=True).verdicts == ["pass"]
    assert [check.status for check in function_agent_project.run_agents(calls[:1], replay=True).trials[0].checks] == [
        "fail"
    ] * 3


def test_replay_does_not_write_through_symlink(function_agent_project, tmp_path):
    function_agent_project.write_suite()
    write = ("write", {"path": "out/note.txt", "text": "x"})
    function_agent_project.run_agents([write], record=True)
    (tmp_path / "elsewhere").mkdir()

    def run_agent(session):
        (session.workdir / "out").symlink_to(tmp_path / "elsewhere")
        return session.call_tool(*write).text

    assert function_agent_project.run_agents(run_agent, replay=True).verdicts == ["inconclusive"]
    assert not list((tmp_path / "elsewhere").iterdir())


def test_resources_and_protocol_errors_are_replayed(function_agent_project):
    function_agent_project.write_suite()

    def create_agent(*requests):
        return lambda session: json.dumps([send_mcp_request(session, *request) for request in requests])

    recorded = [("resources/read", {"uri": "desk://rules"}), ("tools/call", {"name": "unknown-tool"})]
    listings = [("resources/list",)]
    live = function_agent_project.run_agents(create_agent(*recorded, *listings)).traces[0].answer
    function_agent_project.run_agents(create_agent(*recorded), record=True)
    assert function_agent_project.run_agents(create_agent(*recorded, *listings), replay=True).traces[0].answer == live
    assert "No running." in live
    assert '"data": [1]' in live


def test_replay_blocks_on_unanswered_recorded_call(function_agent_project):
    function_agent_project.write_suite({"timeoutSecs": 2})
    slow_calls = [("say", {"text": "late", "secs": 600})]
    assert [
        function_agent_project.run_agents(slow_calls, **{mode: True}).trials[0].ending for mode in ("record", "replay")
    ] == ["timeout"] * 2


def test_unmatched_call_is_inconclusive_without_retry_and_names_nearest(function_agent_project):
    function_agent_project.write_suite()
    function_agent_project.run_agents(
        [("search", {"q": "zoo", "n": 1}), ("search", {"q": "cafe", "n": 5})], record=True
    )
    assert function_agent_project.run_agents([("search", {"n": 5.0, "q": "cafe"})], replay=True).verdicts == ["pass"]
    run_result = function_agent_project.run_agents([("search", {"q": "cafes", "n": 5})], replay=True)
    (trial,) = run_result.trials
    assert (trial.verdict, trial.fault, trial.attempt, run_result.outcome.exit_code) == (
        "inconclusive",
        "cassette",
        1,
        4,
    )
    assert 'the nearest is search {"n":5,"q":"cafe"} in' in trial.reasons[0]
    assert 'differs in ["q"]' in trial.reasons[0]


def test_unmatched_call_reaches_live_server_with_live_on_miss(function_agent_project):
    function_agent_project.write_suite({}, {})
    function_agent_project.run_agents([SEARCH_CALL], record=True, scenarios="s1")
    original_cassettes = [path.read_bytes() for path in function_agent_project.list_cassettes()]
    run_result = function_agent_project.run_agents(
        [SEARCH_CALL, ("say", {"text": "new"})], replay=True, live_on_miss=True
    )
    assert run_result.verdicts == ["pass"] * 2
    assert "sent to the live server" in run_result.traces[0].notes[0]
    assert [call.replayed for trace in run_result.traces for call in trace.tool_calls] == [True, False, False, False]
    assert [path.read_bytes() for path in function_agent_project.list_cassettes()] == original_cassettes


def test_failed_recording_keeps_passing_cassette(function_agent_project):
    function_agent_project.write_suite()
    function_agent_project.run_agents([SEARCH_CALL], record=True)
    (path,) = function_agent_project.list_cassettes()
    passing_cassette = path.read_bytes()
    assert function_agent_project.run_agents([], record=True).verdicts == ["fail"]
    assert path.with_suffix(".passed.json").read_bytes() == passing_cassette
    assert function_agent_project.run_agents([SEARCH_CALL], replay=True).verdicts == ["pass"]
    function_agent_project.run_agents([SEARCH_CALL], record=True)
    function_agent_project.remove_server()
    assert function_agent_project.run_agents([SEARCH_CALL], record=True, retries=0).verdicts == ["inconclusive"]
    assert [cassette.read_bytes() for cassette in function_agent_project.list_cassettes()] == [passing_cassette]


def test_interrupted_recording_keeps_existing_cassette(function_agent_project, tmp_path):
    def build_scenario(path, seconds):
        write = {"tool": "write", "input": {"path": path, "text": "x"}}
        return {"solution": {"calls": [write, {"tool": "say", "input": {"text": "x", "secs": seconds}}]}}

    marker_file = tmp_path / "began"
    function_agent_project.write_suite(build_scenario("f", 0))
    function_agent_project.run_agents(agents="reference:perfect", record=True)
    passing_cassette = function_agent_project.list_cassettes()[0].read_bytes()
    function_agent_project.write_suite(build_scenario(str(marker_file), 600))
    process = function_agent_project.project.start_cli("run", "--agent", "reference:perfect", "--record")
    try:
        wait_until(marker_file.exists)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=50)
    finally:
        process.kill()
    assert (process.returncode, [path.read_bytes() for path in function_agent_project.list_cassettes()]) == (
        130,
        [passing_cassette],
    )


def test_cassette_write_error_is_inconclusive(function_agent_project):
    function_agent_project.write_suite()
    function_agent_project.project.write_file("cassettes/demo/s1", "in the way")
    (trial,) = function_agent_project.run_agents([SEARCH_CALL], record=True).trials
    assert (trial.verdict, trial.attempt, "could not be saved" in trial.reasons[0]) == ("inconclusive", 1, True)


def test_edited_cassette_is_replayed(function_agent_project):
    function_agent_project.write_suite()
    function_agent_project.run_agents([SEARCH_CALL], record=True)
    (path,) = function_agent_project.list_cassettes()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"48213", b"7").replace(b"\n", b"\r\n"))
    assert function_agent_project.run_agents([SEARCH_CALL], replay=True).outputs == ['{"rows":["cafe 7","cafe 50117"]}']


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"calls": [', '"calls": [,', r"a\.1\.json:7:13: not valid JSON"),
        ('"result"', '"resutl"', r"a\.1\.json:\d+:7: unknown key 'resutl'; did you mean 'result'"),
        ('"content"', '"contents"', "'content' must list blocks"),
        ('"tool": ', '"files": {"../up": null}, "tool": ', "not a path inside the workspace"),
    ],
)
def test_invalid_cassette_raises_usage_error(function_agent_project, old, new, message):
    function_agent_project.write_suite()
    function_agent_project.run_agents([SEARCH_CALL], record=True)
    (path,) = function_agent_project.list_cassettes()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        function_agent_project.run_agents([SEARCH_CALL], replay=True)


def test_missing_cassette_raises_usage_error(function_agent_project):
    function_agent_project.write_suite({}, {})
    function_agent_project.run_agents([SEARCH_CALL], record=True, scenarios="s1")
    with pytest.raises(UsageError, match=r"no cassette of s2 in .*; run with --record first"):
        function_agent_project.run_agents([SEARCH_CALL], replay=True)


def test_resumed_run_replays_from_original_directory(function_agent_project, tmp_path):
    function_agent_project.write_suite({"solution": {"calls": [{"tool": "search"}]}})
    options = {"agents": "reference:perfect", "cassettes": tmp_path / "recordings"}
    function_agent_project.run_agents(record=True, **options)
    function_agent_project.remove_server()
    run = function_agent_project.run_agents(replay=True, **options).outcome.summary.run
    assert (
        function_agent_project.run_agents(resume=run.id, repeats=2).verdicts,
        function_agent_project.list_cassettes(),
    ) == (
        ["pass"] * 2,
        [],
    )
    with pytest.raises(UsageError, match="--record would change"):
        function_agent_project.run_agents(resume=run.id, record=True)


def test_replayed_run_is_excluded_from_trends_and_live_baselines(function_agent_project):
    function_agent_project.write_suite()
    root = function_agent_project.project.root
    live = function_agent_project.run_agents([SEARCH_CALL], record=True).outcome.summary.run.id
    api.pin_baseline(root=root)
    function_agent_project.run_agents([], replay=True)
    last = function_agent_project.run_agents([SEARCH_CALL]).outcome.summary.run.id
    with Store(root / ".evals") as store:
        report = load_report(store, "demo")
    assert [point.run.id for point in report.history.trends["main"]] == [live, last]
    assert report.previous.run.id == live
    assert list(trials("demo", root=root).run) == [live, last]
    with pytest.raises(UsageError, match="this pins a live run; drop --replay"):
        load_baseline(api.plan(api.RunOptions(root=root, replay=True), dry_run=True))
