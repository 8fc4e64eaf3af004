"""Fuzz tests for the loader of each suite format. EVALS_TEST_ROUNDS multiplies the number of inputs."""

import json
import os
import random
import re
import shutil
from functools import cache

import pytest
from support.mutations import iter_slots, mutate_bytes, mutate_document

from trace_evals.backend import PACKAGE_ROOT, YamlFile
from trace_evals.contract import UsageError
from trace_evals.tools import api

SEEDS = range(150 * int(os.environ.get("EVALS_TEST_ROUNDS", 1)))
FILE_NAME_PATTERN = re.compile(r"\w\.(yaml|csv|sh)\b")
PROFILE = """\
name: demo
agents: [{name: mine, command: [sh, "{{root}}/data/agent.sh"], format: text, env: {A: "${HOME}"}}]
agentSkills: [guide]
mcp: [{name: shop, url: "http://127.0.0.1:1/mcp", headers: {A: b}}, {name: local, command: sh, args: [a]}]
fixtures: [data]
judge: {models: [openai/gpt-4o], prompt: {text: "Grade {{ task }}"}, rubric: [taskCompletion]}
sandbox: {mounts: [data]}
defaults: &usual {maxTurns: 5, checks: [{type: budget, maxTokens: 9}]}
skills: {use: {promptSuffix: Be brief., maxTurns: 3}}
"""
SCENARIOS = """\
subject: thing
scenarios:
  - &first
    id: first
    skill: use
    prompt: Find {{item}}.
    vars: data/rows.csv
    fixtures: [{from: data/agent.sh, to: bin/}]
    setup: echo {{item}}
    checks:
      - {type: answer.regex, value: "a+{{item}}"}
      - {type: workspace.file, path: out.txt, equalsFile: data/rows.csv}
  - <<: *first
    id: second
    vars: [{item: tea}, {item: 1.10}]
    followUps: [And then?]
"""
PROBEAI_SCENARIO = """\
id: hello
name: Hello
timeout: 5
agent: {type: command, command: echo hello, env: {A: b}}
steps:
  - {action: send, input: hi}
  - {action: wait, duration: 10}
  - {action: check_output, expect: hello}
  - {action: check_file, path: out.txt, expect: hello}
evaluate:
  method: hybrid
  rubric: It greets.
  ollamaHost: http://127.0.0.1:1
  rules:
    - {type: contains, target: stdout, value: hello, weight: 2, required: true}
    - {type: regex, target: "file:out.txt", value: h.llo}
    - {type: exit_code, value: 0}
    - {type: file_exists, value: out.txt}
    - {type: json_match, target: stdout, value: {ok: true}}
"""
CLI_BENCH_CONFIG = """\
cli: git
version_command: git --version
help_modes: [injected, none]
scaffold: data
workdir: work
redact_env: [TOKEN]
redact_patterns: ["x+"]
thresholds: {default: 80, models: {openai/gpt-4o: 70}}
tasks:
  - {id: first, intent: Make a repository., category: basics, assert: [{exit_code: 0}, {not_ran: rm}]}
  - file://tasks/*.yaml
"""
CLI_BENCH_TASKS = """\
- id: second
  intent: Show the log.
  repeat: 3
  env: {WHO: task}
  setup: ["cd {{workdir}}"]
  assert:
    - ran: git log
    - output_equals: a
    - file_exists: a.txt
    - file_contains: {path: a.txt, text: a}
    - run_count: {pattern: git, min: 1}
    - verify: {run: git status, output_contains: clean}
"""
# The files of each suite, and those of them that the command line names.
INLINE_SUITES = {
    "native": ({"profiles/demo.yaml": PROFILE, "scenarios/demo/a.yaml": SCENARIOS, "data/rows.csv": "item\ntea\n"}, []),
    "probeai": ({"probe.yaml": PROBEAI_SCENARIO}, ["probe.yaml"]),
    "cli-bench": ({"cli-bench.yaml": CLI_BENCH_CONFIG, "tasks/log.yaml": CLI_BENCH_TASKS}, ["cli-bench.yaml"]),
}
BUNDLED_SUITES = ["cli-tasks", "mcp-tools", "sdk-tasks", "store-actors"]


def copy_bundled_suite(root, name):
    """Copy the fixtures and first scenario file of the suite `name`, and return that file's and the profile's text."""
    directory = PACKAGE_ROOT / "scenarios" / name
    shutil.copytree(directory, root / "scenarios" / name)
    first_file, *other_files = sorted(path for path in directory.rglob("*.yaml") if "fixtures" not in path.parts)
    for path in other_files:
        (root / path.relative_to(PACKAGE_ROOT)).unlink()
    profile_file = PACKAGE_ROOT / f"profiles/{name}.yaml"
    return {path.relative_to(PACKAGE_ROOT): path.read_text() for path in (first_file, profile_file)}


def write_suite_files(root, name):
    """Write the suite `name`, and return the files to mutate and the files to pass as arguments."""
    texts, argument_files = INLINE_SUITES.get(name) or (copy_bundled_suite(root, name), [])
    for path, text in {"data/agent.sh": "echo done", **texts}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return [root / path for path in texts], [root / path for path in argument_files]


@cache
def list_bundled_slots():
    paths = [path for name in ("profiles", "scenarios") for path in sorted((PACKAGE_ROOT / name).rglob("*.yaml"))]
    return [slot for path in paths if "fixtures" not in path.parts for slot in iter_slots(YamlFile.read(path).data)]


def is_mutation_accepted(root, files, argument_files, seed):
    """Mutate one of `files` and load the suite. Assert that it is valid, or that each error names a file."""
    rng = random.Random(seed)
    path = rng.choice(files)
    original_content = path.read_bytes()
    if path.suffix == ".csv" or rng.random() < 0.3:
        path.write_bytes(mutate_bytes(rng, original_content))
    else:
        donors = rng.choice([None, None, list_bundled_slots()])
        path.write_text(json.dumps(mutate_document(rng, YamlFile.read(path).data, donors), ensure_ascii=False))
    try:
        (suite,) = api.validate(files=argument_files, root=root).suites
        api.plan(api.RunOptions(files=argument_files, root=root), dry_run=True)
        assert all(task.resolve_case("0" * 32).scenario.id for task in suite.tasks)
        return True
    except UsageError as error:
        assert error.problems
        assert all(map(FILE_NAME_PATTERN.search, error.problems))
        return False
    except Exception as error:
        error.add_note(f"seed {seed}: {path.read_bytes()[:3000]}")
        raise
    finally:
        path.write_bytes(original_content)


@pytest.mark.parametrize("name", [*INLINE_SUITES, *BUNDLED_SUITES])
def test_mutated_suite_loads_or_raises_usage_error(project, monkeypatch, name):
    monkeypatch.chdir(project.root)
    files, argument_files = write_suite_files(project.root, name)
    assert api.validate(files=argument_files, root=project.root).suites[0].tasks
    seeds = SEEDS if name in INLINE_SUITES else SEEDS[::5]
    assert {is_mutation_accepted(project.root, files, argument_files, seed) for seed in seeds} == {True, False}


def test_unknown_key_with_a_bracket_is_reported(project):
    project.write_suite({"check[0]": "a"})
    with pytest.raises(UsageError, match=r"unknown key 'check\[0\]'"):
        api.validate(root=project.root)
