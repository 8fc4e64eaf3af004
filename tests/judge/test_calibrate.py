"""Labelling trials, and measuring the judge against the labels."""

import json
import random
import re
import subprocess

import pytest
from pytest import approx
from support.builders.results import add_judgement, make_result, make_run
from support.fakes.langfuse.server import FakeLangfuse
from support.langfuse_reader import LangfuseReader
from support.requirements import REPOSITORY, require_reference_data

from trace_evals.backend import Store
from trace_evals.backend.storage.labels import load_labels, save_labels
from trace_evals.contract import UsageError, Vote
from trace_evals.contract.analysis.agreement import Label
from trace_evals.contract.judge_error import Table
from trace_evals.judge.calibration import calibrate
from trace_evals.judge.calibration.sampling import select_trials_to_label
from trace_evals.tools import api


def open_store(project):
    return Store(project.root / ".evals")


def save_run(project, results, **run_fields):
    run = make_run(results, **run_fields)
    with open_store(project) as store:
        store.save_run(run)
        store.save_results(run.id, results)


def calibrate_content(project, content):
    """Calibrate with a label file that has `content`, which is text or bytes."""
    path = project.root / "labels.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return calibrate(path, root=project.root)


def test_devai_labels_give_the_known_agreement_and_fail_min_kappa(project):
    path = require_reference_data("labels/devai_human_vs_judge.csv")
    result = project.run_cli("calibrate", "--labels", path, "--min-kappa", "0.8", "--json")
    assert result.exit_code == 1
    assert result.json["agreement"] == approx(984 / 1098)
    assert result.json["kappa"] == approx(0.7777, abs=1e-4)
    assert [agent["kappa"] for agent in result.json["agents"]] == approx([0.7751, 0.7301, 0.7995], abs=5e-5)
    assert len(result.json["disagreements"]) == 114
    assert not (project.root / ".evals").exists()


def test_documented_example_prints_its_documented_output(project, monkeypatch, capsys):
    page = (REPOSITORY / "docs/guides/judging.md").read_text()
    code, expected_output = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.DOTALL).groups()
    monkeypatch.chdir(project.root)
    exec(code, {})
    assert capsys.readouterr().out == expected_output


@pytest.mark.parametrize(
    "content",
    [
        "human,judge\n1,1\n0,1\n0,0\n",
        "human,judge,note\n1,1,café\n0,1,\n0,0,\n".encode("cp1252"),
        "\ufeffsep=;\r\nHuman ; JUDGE;\r\nWAHR;WAHR;\r\nFALSCH;WAHR;\r\n;;\r\nFALSCH;FALSCH;\r\n",
        "Labels, by a human, week 3\n\nhuman;judge\n1,00;1,00\n0,00;1,00\nhuman;judge\n0,00;0,00",
        'note\t"human"\tjudge\r"two\nlines"\tPass\tpass\r\tFail\tpass\r\tno\twrong-subject\r',
        '{"human": true, "judge": 1.0}\r\n\r\n{"Human": "fail", "judge": true}\n{"human": 0, "judge": false}',
    ],
)
def test_label_file_dialects_give_the_same_table(project, content):
    assert calibrate_content(project, content).newest.table == Table(1, 0, 1, 1)


@pytest.mark.parametrize(
    ("content", "line", "expected_error"),
    [
        ("", 1, "no header row"),
        ("person,judge\n1,1\n", 1, "no column is named 'human'"),
        ("human,judge\n", 1, "no row under the header"),
        ("human,Human,judge\n1,0,1\n", 2, "differ only in case"),
        ("human,judge\n,1\n", 2, "no row has a label"),
        ("human,note\n1,fine\n", 2, "add a 'trace_id' column"),
        ("Title\nhuman,judge\n1,1\n0.5,1\n", 4, "'human' cannot be \"0.5\"; write pass or fail"),
        ("human,trace_id\n1,abc\n", 2, 'there is no trial "abc"'),
        ('{"human": 1, "judge": 1}\n{"human": 1,\n', 2, "not a JSON object"),
        (b"PK\x03\x04\x14\0\0\0\x08\0", 1, "not a text file"),
    ],
)
def test_invalid_label_file_error_has_line_number(project, content, line, expected_error):
    with pytest.raises(UsageError) as raised:
        calibrate_content(project, content)
    (error,) = raised.value.problems
    assert f"labels.csv:{line}:" in error
    assert expected_error in error


def test_label_file_with_trace_ids_calibrates_each_judge_version(project):
    trials = [make_result(f"s{index}") for index in range(20)]
    old_results = [add_judgement(trial, True, "old", started_at=1) for trial in trials]
    new_results = [
        add_judgement(trial, index < 12, "new", started_at=2, reason="\x1b[2J") for index, trial in enumerate(trials)
    ]
    save_run(project, old_results + new_results)
    rows = [f"{trial.trace},{int(index < 10)}\n" for index, trial in enumerate(trials)]
    project.write_file("labels.csv", "Trace ID,human\n" + "".join(rows))
    result = project.run_cli("calibrate", "--labels", "labels.csv", "--min-kappa", "0.8", "--json")
    assert result.exit_code == 0
    assert [(version["version"], version["kappa"]) for version in result.json["versions"]] == [("new", 0.8), ("old", 0)]
    (rate,) = result.json["pass_rates"]
    assert (rate["raw"], rate["corrected"]) == (0.6, approx(0.5))
    assert "False pass: s10" in result.stderr
    assert "\x1b" not in result.stderr


def test_judge_version_without_labelled_trials_is_unmeasured(project):
    old_results = [add_judgement(make_result(name), name == "good", "old", started_at=1) for name in ("good", "bad")]
    save_run(project, old_results)
    save_run(project, [add_judgement(make_result("later"), True, "new", started_at=2)], id="later", started_at=1)
    with pytest.raises(UsageError, match="no labels yet"):
        calibrate(root=project.root)
    with open_store(project) as store:
        save_labels(store, [Label(result.trace, result.judgement.passed, "hard") for result in old_results])
    result = project.run_cli("calibrate", "--min-kappa", "0.5")
    assert result.exit_code == 4
    assert "no verdict on a labelled trial" in result.stdout


def test_langfuse_annotations_replace_previously_pulled_labels(project, monkeypatch):
    trial = add_judgement(make_result("s"), True)
    save_run(project, [trial])
    with open_store(project) as store:
        save_labels(store, [Label("withdrawn", True, "langfuse:7")])
    with FakeLangfuse(score_lag=0) as langfuse:
        for name, value in langfuse.env.items():
            monkeypatch.setenv(name, value)
        score = {"name": "human.verdict", "value": "fail", "dataType": "CATEGORICAL", "comment": "made up"}
        LangfuseReader(langfuse.env).post_json("scores", score | {"traceId": trial.trace})
        (disagreement,) = calibrate(root=project.root).newest.disagreements
    assert (disagreement.human, disagreement.note) == (False, "made up")
    with open_store(project) as store:
        assert [label.trace for label in load_labels(store)] == [trial.trace]


def test_uncertain_trials_are_selected_first_and_repeats_last():
    split_votes = [Vote(model="x", passed=True), Vote(model="y", passed=False)]
    trials = [
        add_judgement(make_result("sure"), True, confidence=0.99),
        add_judgement(make_result("unsure"), True, confidence=0.5),
        add_judgement(make_result("unsure", trial=2), True, confidence=0.6),
        add_judgement(make_result("split"), True, confidence=0.9, votes=split_votes),
        add_judgement(make_result("labelled"), True, confidence=0.1),
        add_judgement(make_result("undecided"), None),
    ]
    selected = select_trials_to_label(trials, {"labelled-a-1"}, random_order=False, rng=random.Random(1))
    assert [result.trace for result in selected] == ["split-a-1", "unsure-a-1", "sure-a-1", "unsure-a-2"]


def test_label_command_hides_the_judgement_and_saves_each_label(project):
    project.write_suite({"expected": "It says done."}, {}, {}, agent=["printf", r"done \033[2J"])
    summary = api.run(root=project.root, no_judge=True).summary
    assert "evals judge" in project.run_cli("label").stderr
    hidden_fields = {"reason": "SECRET", "fix_area": "SECRET", "suggestion": "SECRET"}
    with open_store(project) as store:
        store.save_results(summary.run.id, [add_judgement(trial, False, **hidden_fields) for trial in summary.trials])
    process = project.start_cli("label", "--json", stdin=subprocess.PIPE)
    stdout, stderr = process.communicate("what\nf\nb\nm\np Looks right\ns\nf\n", timeout=120)
    labels = [(label["human"], label["note"]) for label in json.loads(stdout)["labels"]]
    assert labels == [(True, "Looks right"), (False, None)]
    assert "Expected: It says done." in stderr
    assert not re.search("SECRET|Judge|inconclusive|: fail|\x1b", stderr)
    calibration = calibrate(root=project.root).newest
    assert calibration.table == Table(0, 1, 0, 1)
    assert calibration.hard == 2
    assert "1 of 1" in project.run_cli("label").stdout
