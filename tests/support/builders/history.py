"""Builds synthetic runs directly in a store, without an agent, so that months of history take little time."""

import gzip
import json
import random
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from support.builders.traces import make_call, make_trace
from trace_evals.contract import (
    Case,
    Citation,
    Fault,
    Judgement,
    Profile,
    Prompt,
    Provenance,
    Run,
    Scenario,
    SealedTrace,
    Selection,
    Turn,
    Usage,
    Vote,
    dump_canonical_json,
    grade_trace,
    hash_json,
)
from trace_evals.runner import FORMATS

DAY_MS = 86_400_000
START_MS = 1_780_000_000_000
PROFILE = Profile(name="demo")
ANSWER_CONTAINS_DONE = {"id": "done", "type": "answer.contains", "value": "done"}
_TRACE_FIELDS_BY_OUTCOME = {
    "p": {"answer": "done"},
    "f": {"answer": "no"},
    "i": {"fault": Fault(kind="provider", message="429")},
}


@dataclass
class ScenarioSpec:
    """A scenario. `keys` are additional scenario keys, as a user writes them in YAML."""

    id: str
    subject: str | None = "acme/maps"
    keys: dict = field(default_factory=dict)

    @cached_property
    def spec(self):
        return {"id": self.id, "prompt": "Do it.", "checks": [ANSWER_CONTAINS_DONE], **self.keys}

    @cached_property
    def case(self):
        owner = self.subject and self.subject.partition("/")[0]
        return Case(Scenario.model_validate(self.spec), PROFILE, self.subject, owner, hash=hash_json(self.spec))


@dataclass
class TrialSpec:
    """A trial. `trace_fields` are set on its trace, and `result_fields` override fields of its graded result."""

    scenario: ScenarioSpec
    steps: list = field(default_factory=list)
    agent: str = "alpha"
    judgement: Judgement | None = None
    trace_fields: dict = field(default_factory=dict)
    result_fields: dict = field(default_factory=dict)


def build_trials(scenario, outcomes, *, trace_fields=None, **trial_fields):
    """Return one `TrialSpec` for each letter in `outcomes`: p passes, f fails and i is inconclusive.

    `scenario` is a `ScenarioSpec` or an id. The keywords are fields of each `TrialSpec`.
    """
    if isinstance(scenario, str):
        scenario = ScenarioSpec(scenario)
    return [
        TrialSpec(scenario, trace_fields=_TRACE_FIELDS_BY_OUTCOME[outcome] | (trace_fields or {}), **trial_fields)
        for outcome in outcomes
    ]


def build_judgement(passed, *citations, model="judge-1", **fields):
    """Return a judgement with one vote by `model`. Each of `citations` is (step, quote, claim)."""
    defaults = {"reason": "It did as asked." if passed else "It fell short.", "version": model}
    return Judgement(
        passed=passed,
        citations=[Citation(step=step, quote=quote, claim=claim) for step, quote, claim in citations],
        votes=[Vote(model=model, passed=passed)],
        **defaults | fields,
    )


def store_run(store, trials, *, day=0.0, **run_fields):
    """Save and return a run of `trials` that starts `day` days after `START_MS`. `run_fields` override defaults."""
    repeat_counts = Counter()
    numbered_trials = []
    for trial in trials:
        repeat_counts[trial.scenario.id, trial.agent] += 1
        numbered_trials.append((trial, repeat_counts[trial.scenario.id, trial.agent]))
    scenarios = {trial.scenario.id: trial.scenario for trial in trials}
    defaults = {
        "id": f"run-{len(store.fetch_rows('SELECT id FROM runs')) + 1}",
        "suite": "demo",
        "series": "main",
        "started_at": START_MS + int(day * DAY_MS),
        "agents": list(dict.fromkeys(trial.agent for trial in trials)),
        "scenarios": list(scenarios),
        "repeats": max(repeat_counts.values(), default=1),
        "selection": Selection(),
        "skill_labels": {},
        "wrong_subject_label": "wrong-tool",
    }
    run = Run(**defaults | run_fields)
    store.save_run(run, [(scenario.case.hash, dump_canonical_json(scenario.spec)) for scenario in scenarios.values()])
    for trial, trial_number in numbered_trials:
        identity = {"run": run.id, "scenario": trial.scenario.id, "agent": trial.agent, "trial": trial_number}
        trace = make_trace(*trial.steps, id=hash_json(identity)[:32], **identity, **trial.trace_fields)
        sealed = SealedTrace.from_trace(trace)
        result = grade_trace(sealed, trial.scenario.case, trial.judgement)
        store.save_attempt(sealed, result.model_copy(update=trial.result_fields))
    return run


def store_tau_bench(store, path):
    """Save tau-bench's airline trajectories in `path` as one run, with each reward as the verdict."""
    with gzip.open(path, "rt") as lines:
        rows = sorted(map(json.loads, lines), key=lambda row: (row["task_id"], row["trial"]))
    return store_run(store, [_build_tau_bench_trial(row) for row in rows], suite="tau-airline")


def _build_tau_bench_trial(row):
    parser = FORMATS["openai"]()
    parser.begin_process(None)
    parser.feed(json.dumps(row["messages"]).encode())
    parser.end_process(killed=False)
    transcript = parser.build_transcript()
    expected_tools = [action["name"] for action in row["expected_actions"]]
    checks = [
        {"id": f"calls-{name}", "type": "tool.called", "name": name, "severity": "warn"}
        for name in dict.fromkeys(expected_tools)
    ]
    keys = {
        "checks": checks or [{"type": "budget", "maxToolCalls": 50, "severity": "warn"}],
        "expected": "A reward of 1.",
    }
    subject = f"airline/{expected_tools[-1] if expected_tools else 'policy'}"
    verdict = {"verdict": "pass", "reasons": []} if row["reward"] else {"verdict": "fail", "reasons": ["reward 0"]}
    return TrialSpec(
        ScenarioSpec(f"airline-{row['task_id']}", subject, keys),
        transcript.steps,
        "gpt-4o",
        trace_fields={"answer": transcript.answer},
        result_fields=verdict,
    )


class _FailureMode(NamedTuple):
    """What a showcase tool returns when it fails, and how the judge describes that."""

    fix_area: str
    output: str
    quote: str
    claim: str
    reason: str
    suggestion: str


class _ShowcaseTool(NamedTuple):
    subject: str
    task: str
    failure_mode: _FailureMode | None = None
    failure_rate: float = 0
    last_day_failure_rate: float = 0


_SHOWCASE_TOOLS = [
    _ShowcaseTool(
        "geo/places-search",
        "List five bakeries in Lyon",
        _FailureMode(
            fix_area="input-schema",
            output='{"error":{"code":400,"message":"radius must be in metres, got 2"},"items":[]}',
            quote="radius must be in metres, got 2",
            claim="The agent gave the radius in kilometres.",
            reason="The search was refused, and the answer lists no bakery.",
            suggestion="Rename radius to radiusMetres, and give an example value in its description.",
        ),
        failure_rate=0.75,
        last_day_failure_rate=0.75,
    ),
    _ShowcaseTool(
        "commerce/price-tracker",
        "Find the cheapest espresso grinder",
        _FailureMode(
            fix_area="output-format",
            output='{"items":[{"name":"Grinder S","price":"12900"},{"name":"Grinder M","price":"18450"}]}',
            quote='"price":"12900"',
            claim="A price in cents was reported as euros.",
            reason="The answer gives a price that is 100 times too high.",
            suggestion="Return price as a number in whole units, with a currency field beside it.",
        ),
        failure_rate=0.3,
        last_day_failure_rate=0.3,
    ),
    _ShowcaseTool(
        "social/review-reader",
        "Summarise last month's reviews",
        _FailureMode(
            fix_area="error-messages",
            output='{"error":"request failed"}',
            quote="request failed",
            claim="The error does not say that the date range was too wide.",
            reason="The agent gave up after an error, and summarised nothing.",
            suggestion="Name the limit in the error, and say how to narrow the request.",
        ),
        failure_rate=0.95,
        last_day_failure_rate=0.1,
    ),
    _ShowcaseTool("geo/route-planner", "Plan a cycle route to the station"),
    _ShowcaseTool("commerce/stock-check", "See whether the blue kettle is in stock"),
    _ShowcaseTool("social/profile-lookup", "Count a museum's followers"),
]
_SUCCESS_OUTPUT = '{"items":[{"name":"First result","rating":4.6}],"total":5}'


def store_showcase(store, days=30):
    """Save `days` daily judged runs of six fictional tools by two agents. One tool is fixed on the last day."""
    rng = random.Random(7)
    for day in range(days):
        model_by_agent = {"alpha": "alpha-1" if day < days - 9 else "alpha-2", "beta": "beta-1"}
        trials = []
        for tool in _SHOWCASE_TOOLS:
            failure_rate = tool.last_day_failure_rate if day == days - 1 else tool.failure_rate
            for skill in ("find", "use"):
                for agent, model in model_by_agent.items():
                    trials += [_build_showcase_trial(rng, tool, skill, agent, model, failure_rate) for _ in range(4)]
        store_run(store, trials, day=day, suite="example-tools")


def _build_showcase_trial(rng, tool, skill, agent, model, failure_rate):
    server, _, tool_name = tool.subject.partition("/")
    title = tool.task if skill == "find" else f"{tool.task} with {tool_name}"
    keys = {
        "title": title,
        "prompt": f"{title}.",
        "skill": skill,
        "checks": [ANSWER_CONTAINS_DONE, {"id": "right-tool", "type": "subject.used"}],
        "expected": "Reports the data.",
    }
    uses_wrong_tool = skill == "find" and tool_name == "profile-lookup" and rng.random() < 0.4
    failure = tool.failure_mode if tool.failure_mode and rng.random() < failure_rate else None
    duration_seconds = rng.uniform(9, 40)
    steps = [
        Prompt(kind="prompt", id="prompt", text=keys["prompt"], at=START_MS),
        Turn(kind="turn", id="plan", text="I will look for a tool that fits.", at=START_MS + 900),
        make_call(
            "search-tools",
            {"query": tool.task.lower()},
            f'["{tool_name}"]',
            id="search",
            server=None,
            at=START_MS + 1500,
            ended_at=START_MS + 1900,
        ),
        make_call(
            "web-search" if uses_wrong_tool else tool_name,
            {"query": tool.task.lower(), "limit": 5},
            failure.output if failure else _SUCCESS_OUTPUT,
            id="work",
            server=server,
            is_error=failure is not None and "error" in failure.output,
            at=START_MS + 4200,
            ended_at=START_MS + int(duration_seconds * 900),
        ),
    ]
    if failure:
        judgement = build_judgement(
            False,
            ("work", failure.quote, failure.claim),
            reason=failure.reason,
            fix_area=failure.fix_area,
            suggestion=failure.suggestion,
        )
    else:
        judgement = build_judgement(True)
    usage = Usage(
        input_tokens=rng.randrange(9000, 30000), output_tokens=rng.randrange(300, 900), cost_usd=duration_seconds / 700
    )
    trace_fields = {
        "answer": "That is done.",
        "usage": usage,
        "duration_secs": duration_seconds,
        "provenance": Provenance(model=model),
    }
    return TrialSpec(ScenarioSpec(f"{tool_name}-{skill}", tool.subject, keys), steps, agent, judgement, trace_fields)
