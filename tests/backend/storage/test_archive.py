"""Exporting runs to a file, and merging that file into another store."""

import gzip
import os
import tracemalloc

import pytest
from support.builders.saved_runs import build_trial, build_unsafe_trials, open_store, save_run
from support.builders.traces import make_call
from support.project import Project

from trace_evals.backend.storage.archive import ArchiveSummary
from trace_evals.backend.storage.labels import load_labels, save_labels
from trace_evals.contract import Judgement, UsageError, with_judgement
from trace_evals.contract.analysis.agreement import Label
from trace_evals.tools.api import export, merge


@pytest.fixture
def other_project(tmp_path):
    return Project(tmp_path / "other-project")


@pytest.fixture
def export_file(project, tmp_path):
    def write_export(name="all.evals.gz", source=project, **selection):
        return export(root=source.root, out=tmp_path / name, **selection or {"everything": True}).path

    return write_export


def dump_tables(project):
    tables = {"results": "run, trace, graded_at, body", **dict.fromkeys(["runs", "traces", "scenarios", "labels"], "*")}
    with open_store(project) as store:
        return {table: sorted(store.fetch_rows(f"SELECT {columns} FROM {table}")) for table, columns in tables.items()}


def add_judgement(project, run, passed):
    with open_store(project) as store:
        store.save_results(run, [with_judgement(store.list_results(run)[0], Judgement(passed=passed, reason="Looked"))])


def add_label(project, passed):
    with open_store(project) as store:
        save_labels(store, [Label("r1-0", passed, "terminal", "A note")])


def test_merge_copies_all_tables_and_is_idempotent(project, other_project, export_file):
    save_run(project, build_trial(), build_trial("fail", "s2"))
    save_run(project, *build_unsafe_trials(), id="r2", day=1, rehearsal=True)
    add_judgement(project, "r1", False)
    add_label(project, True)
    assert merge([export_file()], root=other_project.root) == ArchiveSummary(["r1", "r2"], 5, 1)
    assert (
        merge([export_file()] * 2, root=other_project.root)
        == merge([export_file()], root=project.root)
        == ArchiveSummary()
    )
    assert dump_tables(other_project) == dump_tables(project)
    assert export_file("again", other_project).read_bytes() == export_file().read_bytes()


def test_merging_older_export_keeps_newer_grading_label_and_run(project, other_project, export_file):
    run = save_run(project)
    add_label(project, True)
    with open_store(project) as store, store.begin_transaction() as connection:
        connection.execute("UPDATE labels SET labelled_at = 1")
    older = export_file("older")
    add_judgement(project, "r1", False)
    add_label(project, False)
    with open_store(project) as store:
        store.save_run(run.model_copy(update={"repeats": 2}))
    merge([export_file("newer"), older], root=other_project.root)
    with open_store(other_project) as store:
        assert [result.verdict for result in store.list_results("r1")] == ["fail"]
        assert store.get_run("r1").repeats == 2
        assert load_labels(store)[0].passed is False


@pytest.mark.parametrize(
    ("selection", "expected_runs"),
    [
        ({}, ["other"]),
        ({"run": "r1"}, ["r1"]),
        ({"run": "latest", "suite": "demo"}, ["branch"]),
        ({"suite": "demo"}, ["repeats", "r1", "branch"]),
        ({"suite": "demo", "series": "main"}, ["r1"]),
        ({"since": "2026-01-02"}, ["branch", "other"]),
    ],
)
def test_export_selects_runs_by_id_suite_series_and_date(project, tmp_path, selection, expected_runs):
    save_run(project)
    save_run(project, id="branch", day=1, series="fix")
    save_run(project, id="repeats", day=-1, series="main/follow-up")
    save_run(project, id="other", day=2, suite="else")
    assert export(root=project.root, out=tmp_path / "file", **selection).summary.runs == expected_runs


def edit_decompressed(edit):
    """Return a function that applies `edit` to the decompressed content of a gzip file."""
    return lambda data: gzip.compress(edit(gzip.decompress(data)))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: data[: len(data) // 2], "corrupt or truncated"),
        (lambda data: data[:-1], "corrupt or truncated"),
        (lambda data: data[:-8] + b"\0\0\0\0" + data[-4:], "corrupt or truncated"),
        (lambda data: data + data, "corrupt or truncated"),
        (edit_decompressed(lambda text: text[: text.rindex(b"end 64")]), "corrupt or truncated"),
        (edit_decompressed(lambda text: text.replace(b'"series":"main"', b'"series":"mine"')), "corrupt or truncated"),
        (
            edit_decompressed(lambda text: text.replace(b'"verdict":"fail"', b'"verdict":"pass"')),
            r"result of s2 \(trial 1",
        ),
        (
            edit_decompressed(lambda text: text.replace(b'"answer":"done"', b'"answer":"gone"')),
            "no longer matches its seal",
        ),
        (edit_decompressed(lambda text: text.replace(b"export 1", b"export 2")), "format 2, from a newer trace-evals"),
        (lambda _: b"", "not a file that 'evals export' wrote"),
        (lambda _: b'{"run": "r1"}', "not a file that 'evals export' wrote"),
    ],
)
def test_invalid_file_is_rejected_by_name_and_nothing_is_merged(project, other_project, export_file, corrupt, message):
    save_run(project, build_trial(), build_trial("fail", "s2"))
    good = export_file("good")
    bad = export_file("bad")
    bad.write_bytes(corrupt(bad.read_bytes()))
    with pytest.raises(UsageError, match=f"bad: .*{message}"):
        merge([good, bad], root=other_project.root)
    assert not any(dump_tables(other_project).values())


def test_decompressed_export_is_merged(project, other_project, export_file):
    save_run(project)
    path = export_file()
    path.write_bytes(gzip.decompress(path.read_bytes()))
    assert merge([path], root=other_project.root).runs == ["r1"]


def test_diverged_copies_of_run_are_rejected(project, other_project, export_file):
    save_run(project, build_trial("pass"))
    save_run(other_project, build_trial("fail"))
    before = dump_tables(other_project)
    with pytest.raises(UsageError, match="run r1 was resumed in two local stores"):
        merge([export_file()], root=other_project.root)
    assert dump_tables(other_project) == before


def test_failed_export_keeps_existing_file(project, export_file):
    save_run(project)
    path = export_file()
    original_bytes = path.read_bytes()
    original_entries = set(path.parent.iterdir())
    with open_store(project) as store, store.begin_transaction() as connection:
        connection.execute("UPDATE traces SET body = '{}'")
    with pytest.raises(UsageError, match="no longer matches its seal"):
        export_file()
    assert path.read_bytes() == original_bytes
    assert set(path.parent.iterdir()) == original_entries


def test_memory_use_does_not_grow_with_trace_count(project, other_project, export_file):
    output = os.urandom(500).hex() * 250
    save_run(
        project, *(build_trial(scenario=f"s{index}", steps=[make_call("read", output=output)]) for index in range(160))
    )
    tracemalloc.start()
    try:
        merged = merge([export_file()], root=other_project.root)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert merged.gradings == 160
    assert peak_bytes < 160 * len(output) / 3


def test_cli_exports_and_merges_run_into_project_without_suite(project, other_project):
    project.write_suite({}, {"checks": [{"type": "answer.contains", "value": "never"}]}, agent="echo done")
    run = project.run_suite("--no-report").json["run"]
    assert project.run_cli("export").stdout == f"Exported 1 run with 2 gradings to {run}.evals.gz\n"
    with (project.root / "piped").open("wb") as piped:
        project.start_cli("export", "--suite", "demo", "--out", "-", stdout=piped).communicate(timeout=120)
    assert (project.root / "piped").read_bytes() == (project.root / f"{run}.evals.gz").read_bytes()
    assert other_project.run_cli("merge", project.root / "piped", "--json").json == {
        "runs": [run],
        "gradings": 2,
        "sharded": [],
        "labels": 0,
    }
    assert (
        other_project.run_cli("show", "--json", "--traces").json == project.run_cli("show", "--json", "--traces").json
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["merge", "absent.gz", "."], "absent.gz: there is no such file\n.: it is not a file\nNothing was merged."),
        (["export", "r1", "--all"], "drop one or the other"),
        (["export", "--series", "none"], "nothing to export"),
        (["export", "--out", "."], "could not be written"),
        (["export", "--out", "-", "--json"], "binary file"),
    ],
)
def test_invalid_arguments_exit_3(project, arguments, message):
    save_run(project)
    result = project.run_cli(*arguments)
    assert result.exit_code == 3
    assert message in result.stderr


def test_export_replaces_an_archive_only_after_its_runs_are_merged(project, other_project, export_file):
    save_run(other_project, id="old")
    content = (path := export_file(source=other_project)).read_bytes()
    save_run(project, id="new")
    with pytest.raises(UsageError, match=r"1 run that the local store lacks, such as old.*evals merge"):
        export_file()
    assert path.read_bytes() == content
    merge([path], root=project.root)
    assert sorted(export(root=project.root, out=path, everything=True).summary.runs) == ["new", "old"]


@pytest.mark.parametrize("addition", ["judgement", "label"])
def test_export_keeps_an_archive_with_newer_data_of_a_stored_run(project, other_project, export_file, addition):
    save_run(project, id="run")
    merge([export_file()], root=other_project.root)
    if addition == "judgement":
        add_judgement(other_project, "run", True)
    else:
        with open_store(other_project) as store:
            save_labels(store, [Label(store.list_results("run")[0].trace, True, "terminal", None)])
    export_file(source=other_project)
    with pytest.raises(UsageError, match="local store lacks"):
        export_file()


@pytest.mark.parametrize("content", [b"name: demo\n", gzip.compress(b"notes"), b"trace-evals export 1\nrun 99\n{"])
def test_export_keeps_a_file_that_is_not_a_readable_archive(project, export_file, tmp_path, content):
    save_run(project, id="run")
    (tmp_path / "existing").write_bytes(content)
    with pytest.raises(UsageError, match="not an archive"):
        export_file("existing")
    assert (tmp_path / "existing").read_bytes() == content
