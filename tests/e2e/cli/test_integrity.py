"""Every command that reads a trace verifies its seal."""

import gzip
import json
import re
import sqlite3
from contextlib import closing

import pytest
from support.fakes.langfuse.server import FakeLangfuse
from support.fakes.scripted_judge import MODEL, ScriptedJudge
from support.in_process import set_environment
from support.project import Project

from trace_evals.backend import Store
from trace_evals.backend.langfuse.export import score_sender, span_sender
from trace_evals.contract import SealedTrace, UsageError, hash_bytes
from trace_evals.tools import api

SEAL_ERROR_PATTERN = r"the trace of second \(trial 1, mine\) no longer matches its seal"


@pytest.fixture
def run_id(project):
    project.write_suite({"id": "first"}, {"id": "second"}, agent="echo done by $EVALS_SCENARIO")
    return api.run(root=project.root).summary.run.id


def edit_second_trace(project):
    """Edit the stored trace and recompute the seal in its row, so that only the seal in its result differs."""
    with closing(sqlite3.connect(project.root / ".evals/evals.db")) as connection, connection:
        for trace_id, body in connection.execute("SELECT id, CAST(body AS BLOB) FROM traces").fetchall():
            edited = body.replace(b"done by second", b"done by magic")
            connection.execute(
                "UPDATE traces SET body = ?, seal = ? WHERE id = ?", (edited, hash_bytes(edited), trace_id)
            )


TRACE_READERS = {
    "show": lambda root, run_id: api.show(run_id, root=root),
    "recheck": lambda root, run_id: api.recheck(run_id, root=root),
    "judge": lambda root, run_id: api.judge(run_id, judges=[MODEL], root=root),
    "audit": lambda root, run_id: api.audit(root=root),
    "resume": lambda root, run_id: api.run(root=root, resume=run_id),
    "compare": lambda root, run_id: api.compare(run_id, run_id, root=root),
    "baseline": lambda root, run_id: api.pin_baseline(root=root),
    "export": lambda root, run_id: api.export(run_id, out=root / "out/run.gz", root=root),
    "export all": lambda root, run_id: api.export(everything=True, out=root / "out/run.gz", root=root),
    "export atif": lambda root, run_id: api.export_atif(run_id, out=root / "out", root=root),
    "report": lambda root, run_id: api.report(out=root / "out/report.md", root=root),
    "report by id": lambda root, run_id: api.report(run_id, out=root / "out/report.html", root=root),
    "publish": lambda root, run_id: api.report(publish=str(root / "out"), root=root),
}


@pytest.mark.parametrize("reader", TRACE_READERS)
def test_reading_edited_trace_raises_error_that_names_trial(project, run_id, reader, monkeypatch):
    (project.root / "out").mkdir()
    edit_second_trace(project)
    with ScriptedJudge() as judge:
        set_environment(monkeypatch, judge.env)
        with pytest.raises(UsageError, match=SEAL_ERROR_PATTERN):
            TRACE_READERS[reader](project.root, run_id)
    assert list((project.root / "out").iterdir()) == []


def test_edited_trace_is_not_merged(project, run_id, tmp_path):
    path, _ = api.export(run_id, out=tmp_path / "run.gz", root=project.root)
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()).replace(b"done by second", b"done by magic!")))
    other_root = Project(tmp_path / "elsewhere").root
    with pytest.raises(UsageError, match=SEAL_ERROR_PATTERN):
        api.merge([path], root=other_root)
    with Store(other_root / ".evals") as store:
        assert store.fetch_rows("SELECT id FROM traces WHERE CAST(body AS TEXT) LIKE '%magic%'") == []


@pytest.fixture
def langfuse(run_id, monkeypatch):
    monkeypatch.setattr(span_sender, "SPAN_LAG_SECONDS", 0.1)
    monkeypatch.setattr(score_sender, "SCORE_LAG_SECONDS", 0.1)
    with FakeLangfuse() as server:
        set_environment(monkeypatch, server.env)
        yield server


def test_edited_trace_is_not_pushed(project, run_id, langfuse):
    edit_second_trace(project)
    events = []
    assert api.push(root=project.root, on_event=events.append).undelivered == [run_id]
    assert re.search(SEAL_ERROR_PATTERN, "\n".join(map(str, events)))
    assert "magic" not in json.dumps(langfuse.dump_state(), default=str)


def test_edited_trace_is_not_pulled(project, run_id, langfuse, monkeypatch, tmp_path):
    load_trace = Store.load_trace

    def load_edited_trace(store, result):
        sealed = load_trace(store, result)
        return SealedTrace(sealed.trace, sealed.body.replace(b"done by second", b"done by magic"), sealed.seal)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "load_trace", load_edited_trace)
        assert api.push(root=project.root).delivered == [run_id]
    with pytest.raises(UsageError, match=SEAL_ERROR_PATTERN):
        api.pull(run_id, root=Project(tmp_path / "elsewhere").root)
