"""Suite files as people type or save them either load with the intended values or give an error with the cause."""

import pytest

from trace_evals.contract import UsageError
from trace_evals.tools import api

SCENARIO_FILE = "scenarios/demo/team/thing.yaml"
CHECKS = "checks: [{type: answer.contains, value: a}]"


def load_scenarios(project, scenario_text, profile_text="", encoding="utf-8"):
    project.write_file("profiles/demo.yaml", f"name: demo\n{profile_text}\n")
    indented_text = scenario_text.replace("\n", "\n  ")
    project.write_file(SCENARIO_FILE, "").write_text(f"scenarios:\n- id: s\n  {indented_text}\n", encoding=encoding)
    (suite,) = api.validate(root=project.root).suites
    return [task.scenario for task in suite.tasks]


@pytest.mark.parametrize(
    "scenario_text, profile_text, expected_message",
    [
        (f"prompt: Has order #1042 shipped?\n{CHECKS}", "", "thing.yaml:3:20: YAML reads '#1042'"),
        (f"prompt: Příliš žluťoučký #general\n{CHECKS}", "", "YAML reads '#general'"),
        (f"prompt: a\nfollowUps:\n- And #77?\n{CHECKS}", "", "YAML reads '#77?'"),
        (f"prompt: a\ntitle: Order #5\n{CHECKS}", "", "YAML reads '#5'"),
        ("prompt: a\nchecks:\n- type: answer.contains\n  value: color #fff", "", "YAML reads '#fff'"),
        ('prompt: a\nchecks: [{type: not, check: {type: regex, value: "\\bno\\b"}}]', "", "U+0008"),
        ('prompt: a\nchecks: [{type: verify, run: a, stdout: {regex: "\\b1"}}]', "", "U+0008"),
        ("prompt: a\nchecks:\n- type: command.ran\n  pattern: >\n    a|b", "", "ends with a line break"),
        (
            "prompt: a\npassThreshold: 0.8\nchecks: [{type: contains, value: a, weight: 1}]",
            "",
            "0.8 means 0.8%; write 80",
        ),
        (f"prompt: a\n{CHECKS}", "thresholds: {default: 0.75}", "write 75"),
        (f"prompt: a\n{CHECKS}", "thresholds: {models: {codex: 1}}", "write 100"),
    ],
)
def test_ambiguous_value_is_rejected_with_its_cause(project, scenario_text, profile_text, expected_message):
    with pytest.raises(UsageError) as error:
        load_scenarios(project, scenario_text, profile_text)
    assert expected_message in str(error.value)


def test_truncated_prompt_is_rejected_in_utf16_file(project):
    with pytest.raises(UsageError, match="#1042"):
        load_scenarios(project, f"prompt: Has order #1042 shipped?\n{CHECKS}", encoding="utf-16")


@pytest.mark.parametrize(
    "prompt_text, expected_prompt",
    [
        ("'Has order #1042 shipped?' #quoted", "Has order #1042 shipped?"),
        ("Say hi  # a comment", "Say hi"),
        ("Use C# on page#2", "Use C# on page#2"),
        ("|\n  Has order #1042 shipped?", "Has order #1042 shipped?\n"),
        ("a\nmaxTurns: 5 #10 before\ntags: [x] #todo\nserial: true #slow", "a"),
    ],
)
def test_ordinary_comments_and_quoted_hashes_are_accepted(project, prompt_text, expected_prompt):
    profile_text = "thresholds: {default: 80, tolerance: 0.5, models: {codex: 0}}"
    (scenario,) = load_scenarios(project, f"prompt: {prompt_text}\n{CHECKS}", profile_text)
    assert scenario.prompt == expected_prompt


def test_folded_substring_has_no_final_line_break(project):
    (scenario,) = load_scenarios(project, "prompt: a\nchecks:\n- type: tool.result\n  contains: >\n    was\n    sent")
    assert scenario.checks[0].contains == ["was sent"]


@pytest.mark.parametrize(
    "content, expected_name",
    [
        ("name\r\nJosé\r\n".encode("cp1252"), "José"),
        ("name,price\r\nTea for £5,7\r\n".encode("cp1252"), "Tea for £5"),
        ("name;city\r\nЮлия Лидия;Фиджи\r\n".encode("cp1251"), "Юлия Лидия"),
        ("name\tcity\r\nJiří\tPlzeň\r\n".encode("utf-16"), "Jiří"),
        ("name\n✓\n".encode(), "✓"),
        (b"NAME\nAda\n", "Ada"),
        (b"Name,name\nOther,Ada\n", "Ada"),
        (b'Customers, by name and city;;\n\n"Name";"City"\nAda;London\n', "Ada"),
        (b"name\n" + b"x" * 200_000, "x" * 200_000),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_csv_is_read_as_spreadsheets_save_it(project, content, expected_name):
    project.write_file("rows.csv", "").write_bytes(content)
    (scenario,) = load_scenarios(project, f"vars: rows.csv\nprompt: '{{{{ name }}}}'\n{CHECKS}")
    assert scenario.prompt == expected_name


def test_totals_row_is_rejected_but_data_named_total_is_accepted(project):
    scenario_text = f"vars: rows.csv\nprompt: '{{{{name}}}}'\n{CHECKS}"
    project.write_file("rows.csv", 'name,city,amount\nAda,London,1000\nZoe,Paris,200\nTotal,,"$1,200"\n')
    with pytest.raises(UsageError, match=r"rows.csv:4:1: this row holds totals"):
        load_scenarios(project, scenario_text)
    project.write_file("rows.csv", "name,city,amount\nShell,London,1000\nTotal,Paris,200\n")
    assert [scenario.prompt for scenario in load_scenarios(project, scenario_text)] == ["Shell", "Total"]
