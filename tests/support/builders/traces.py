"""Builders for traces, and helpers that check and grade them without running an agent."""

from itertools import count

from trace_evals.contract import (
    ActorRun,
    Case,
    Context,
    Evidence,
    Profile,
    Provenance,
    Scenario,
    SealedTrace,
    ToolCall,
    Trace,
    Usage,
    Workspace,
    WorkspaceFile,
    grade_trace,
    hash_bytes,
    parse_check,
    run_check,
)

_id_counter = count(1)


def make_call(name, input=None, output="ok", **fields):
    """Return a successful MCP call that the proxy observed. `fields` override those of the `ToolCall`."""
    defaults = {"id": f"c{next(_id_counter)}", "server": "srv", "witness": "tap", "is_error": False}
    return ToolCall(kind="call", name=name, input=input or {}, output=output, **defaults | fields)


def make_unseen_call(name, input=None, output="ok", **fields):
    """Return an MCP call that the agent reported but the proxy did not observe."""
    return make_call(name, input, output, witness="unseen", **fields)


def make_shell_call(command, output="", exit_code=0, **fields):
    """Return a call to the agent's shell tool that ran `command`."""
    defaults = {"server": None, "role": "shell", "witness": "agent", "is_error": bool(exit_code)}
    return make_call("Bash", {"command": command}, output, command=command, exit_code=exit_code, **defaults | fields)


def make_actor_run(actor="acme/maps", items=({"name": "a"},), **fields):
    """Return a successful run of `actor` whose dataset is `items`."""
    defaults = {"id": f"r{next(_id_counter)}", "status": "SUCCEEDED", "input": {"max": 3}, "item_count": len(items)}
    return ActorRun(actor=actor, items=list(items), **defaults | fields)


def make_workspace(texts_by_path, complete=True):
    """Return workspace evidence. A text of None means that the content of the file was not recorded."""
    files = [
        WorkspaceFile(path=path, text=text, sha256=None if text is None else hash_bytes(text.encode()))
        for path, text in texts_by_path.items()
    ]
    return Workspace(files=files, globs=[], complete=complete)


def make_trace(*steps, **fields):
    """Return a completed trace with `steps`. `fields` are fields of `Trace` or of its `Evidence`."""
    evidence = Evidence(**{name: fields.pop(name) for name in Evidence.model_fields if name in fields})
    defaults = {
        "version": 1,
        "id": "t",
        "run": "r",
        "scenario": "s",
        "agent": "a",
        "trial": 1,
        "attempt": 1,
        "ending": "completed",
        "usage": Usage(),
        "tapped": True,
        "provenance": Provenance(),
    }
    return Trace(steps=list(steps), evidence=evidence, **defaults | fields)


def make_case(*checks, subject="acme/maps", profile=None, **scenario_keys):
    """Return a case with `checks`. The checks, `profile` and `scenario_keys` are in their YAML form."""
    scenario = {"id": "s", "prompt": "Do it.", "expected": "It is done.", **scenario_keys}
    if checks:
        scenario["checks"] = list(checks)
    return Case(
        Scenario.model_validate(scenario),
        Profile.model_validate({"name": "demo", **(profile or {})}),
        subject,
        expected_files={"want.txt": b"one\ntwo\n"},
    )


def evaluate_check(check, trace, kind="any", **case_options):
    """Return the result of `check`, in its YAML form, on `trace`. `kind` is the profile's `subjectKind`."""
    case = make_case(profile={"subjectKind": kind}, **case_options)
    return run_check(parse_check(check), Context.from_trace(trace, case))


def grade_with_checks(trace, *checks, judgement=None, **case_options):
    """Return the result of grading `trace` against a scenario with `checks`."""
    return grade_trace(SealedTrace.from_trace(trace), make_case(*checks, **case_options), judgement)
