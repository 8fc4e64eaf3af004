"""The JSON that the page embeds for its browser client.

`client_types` generates `client/types.d.ts` from this module. Rows that repeat for every trial or run are named
tuples, which are serialized as arrays to keep the page small.
"""

from typing import Literal, NamedTuple, NotRequired, TypedDict

from ...contract.results.trial import Verdict as TrialVerdict

type Verdict = TrialVerdict
type Excerpt = list[str | int | list[str]]
"""Each part is plain text, a count of omitted characters, or a one-item list that holds a cited passage."""


class RateView(TypedDict):
    """A formatted rate. `range` is (lower bound, value, upper bound)."""

    range: tuple[float, float, float] | None
    percent: str
    counts: str
    interval: str
    inconclusive_count: int


class TrialRow(NamedTuple):
    """The fields that lists and filters need. `fix_group_index` is -1 if the trial is in no listed fix group."""

    scenario_index: int
    agent: str
    repeat: int
    verdict: Verdict
    fix_area: str | None
    reason_index: int
    fix_group_index: int
    call_count: int
    duration_ms: int | None
    cost: str | None
    injected: str | None


class RunHistoryRow(NamedTuple):
    """The results of a scenario or subject in one recent run. `was_edited` is 0 or 1."""

    run_index: int
    pass_count: int
    failure_count: int
    inconclusive_count: int
    was_edited: int


class ScenarioView(TypedDict):
    """A scenario of the run, with its recent results."""

    id: str
    title: str | None
    tags: list[str]
    subject_index: int
    is_flaky: bool
    history: list[RunHistoryRow]


class SubjectView(TypedDict):
    """A subject of the run. `rates` is keyed by agent, and `picked_instead` has trial counts."""

    name: str | None
    owner: str | None
    rates: dict[str, RateView]
    picked_instead: list[tuple[str, int]]
    history: list[RunHistoryRow]


class TrendChangeView(TypedDict):
    """A change of model, judge or scenarios since the previous trend point."""

    kind: str
    text: str


class TrendPointView(TypedDict):
    """One agent in one full run. `rates` is keyed by measure: pass, found or works."""

    run_id: str
    started_at: int
    start_label: str
    agent: str
    rates: dict[str, RateView]
    cost: str | None
    median_duration: str | None
    changes: list[TrendChangeView]


class FixGroupView(TypedDict):
    """The failures of a subject that have one cause. Each of `quotes` is (quote, claim, trial key, step id)."""

    id: str
    subject: str | None
    cause: str
    fix_area: str | None
    fix_owner: str | None
    headline: str
    advice: str
    suggestion: str | None
    evidence: list[tuple[str, str]]
    only_agents: list[str]
    quotes: list[tuple[str, str, str, str]]


class SelectionView(TypedDict):
    """An owner or a tool that the reader can select."""

    kind: Literal["owner", "tool"]
    name: str
    tool_name: str | None
    scope_index: int
    fix_group_ids: list[str]


class TextChangeView(TypedDict):
    """A text of a tool, before and after an edit or a variant."""

    label: str
    before: str | None
    after: str | None


class VariantView(TypedDict):
    """A variant and the texts that it changed."""

    name: str
    changes: list[TextChangeView]


class ToolView(TypedDict):
    """A tool's definition. A parameter is (name, type, is required, description), and a finding is (problem, fix)."""

    name: str
    server: str
    description: str | None
    parameters: list[tuple[str, str, bool, str]]
    token_count: int | None
    findings: list[tuple[str, str]]
    changes: list[TextChangeView]


class PageIndex(TypedDict):
    """The data that the client loads at start-up. Each of `scopes` lists scenario indexes, or is null for all."""

    run_id: str
    revision: NotRequired[str]
    agents: list[str]
    variant_arms: list[tuple[str, str]]
    variants: list[VariantView]
    wrong_subject_label: str
    found_label: str
    works_label: str
    started_at: int
    is_judged: bool
    caveats: list[str]
    trials: list[TrialRow]
    scenarios: list[ScenarioView]
    subjects: list[SubjectView]
    fix_groups: list[FixGroupView]
    scopes: list[list[int] | None]
    selections: list[SelectionView]
    tools: list[ToolView]
    reasons: list[str]
    run_labels: list[str]
    compared_runs: list[tuple[str, str]]


class AgentView(TypedDict):
    """The rates and costs of one agent in a scope. `threshold` is (status, label)."""

    name: str
    rate: RateView
    found: RateView | None
    works: RateView | None
    recovery: RateView | None
    faults: list[tuple[str, RateView]]
    untriggered_fault_count: int
    threshold: tuple[str, str] | None
    pass_hat_k: list[tuple[int, str]]
    cost: str | None
    actor_cost: str | None
    input_tokens: int | None
    output_tokens: int | None
    median_duration: str | None
    slowest_trial: str | None


class ChangeView(TypedDict):
    """The comparison of one scenario or subject. `example` has the key of a trial on each side."""

    name: str
    a: str
    b: str
    difference: float
    verdict: str
    p_value: str
    example: tuple[str, str] | None


class ComparisonView(TypedDict):
    """A comparison of `agent` with `baseline`, an earlier run or another agent. An empty `agent` means all."""

    agent: str
    baseline: str
    verdict: str
    points: str | None
    headline: str
    a: RateView
    b: RateView
    remarks: list[str]
    subjects: list[ChangeView]
    scenarios: list[ChangeView]
    changed_scenario_count: int


class ToolUsageView(TypedDict):
    """The calls to one tool in a scope. Each of `samples` is (error message, trial key)."""

    name: str
    trial_count: int
    call_count: int
    error_count: int
    error_rate: RateView | None
    samples: list[tuple[str, str]]
    parameter_errors: list[tuple[str, int]]


class EarlierTrial(NamedTuple):
    """A trial of another run that a comparison links to."""

    trial_index: int
    run_id: str
    row: TrialRow


class ScopeView(TypedDict):
    """The statistics of a set of scenarios. `over_time` is keyed by run id and `tools` by agent; "" is the default."""

    rate: RateView
    agents: list[AgentView]
    retried_count: int
    over_time: dict[str, list[ComparisonView]]
    between_agents: list[ComparisonView]
    trends: list[tuple[str, list[TrendPointView]]]
    tools: dict[str, list[ToolUsageView]]
    earlier_trials: list[EarlierTrial]


class CheckView(TypedDict):
    """The result of one check. `status` is "warn" for a failed check that does not affect the verdict."""

    id: str
    status: Literal["pass", "fail", "error", "warn"]
    reason: str
    step_ids: list[str]


class CitationView(TypedDict):
    """A quote by the judge, and the claim that it supports."""

    claim: str
    quote: str
    step_id: str | None
    file: str | None


class VoteView(TypedDict):
    """The vote of one judge model."""

    model: str | None
    passed: bool | None


class JudgementView(TypedDict):
    """The judge's verdict on a trial."""

    passed: bool | None
    reason: str
    suggestion: str | None
    dimensions: dict[str, bool]
    citations: list[CitationView]
    votes: list[VoteView]


class GradingView(TypedDict):
    """The grading of a trial. `show_command` and `langfuse_url` lead to the full trace."""

    prompt: str | None
    expected: str | None
    diagnosis: str | None
    failing_step_ids: list[str]
    reasons: list[str]
    checks: list[CheckView]
    check_count: int
    judgement: JudgementView | None
    attempt: int
    ending: str
    input_tokens: int | None
    output_tokens: int | None
    show_command: str
    langfuse_url: str | None


class StepView(TypedDict):
    """One step of a trace. Offsets are milliseconds since the first step; an omitted image is null."""

    id: str
    kind: Literal["prompt", "turn", "call", "subagent", "answer"]
    depth: int
    start_offset: int | None
    texts: dict[str, Excerpt]
    name: NotRequired[str]
    server: NotRequired[str | None]
    error: NotRequired[str | None]
    warning: NotRequired[str | None]
    end_offset: NotRequired[int | None]
    images: NotRequired[list[str | None]]


class TraceView(TypedDict):
    """A truncated trace. A number in `steps` is a count of omitted steps. `logs` has each titled stderr."""

    steps: list[StepView | int]
    model: str | None
    notes: list[str]
    logs: list[tuple[str, Excerpt]]


class TraceErrorView(TypedDict):
    """Replaces a trace that could not be loaded."""

    error: str


class RunningTrialView(TypedDict):
    """A trial that is running now, for `evals view`."""

    label: str
    started_at: int
    trace: TraceView


class RunStatusView(TypedDict):
    """The state of a run, for `evals view`. `running` is null unless the run is in progress."""

    revision: str
    running: list[RunningTrialView] | None


class RunListView(TypedDict):
    """A stored run, for `evals view`."""

    id: str
    suite: str
    series: str
    started_at: int
    start_label: str
    agents: list[str]
    scenario_count: int
    badges: list[str]
    rate: RateView


class LabelTaskView(TypedDict):
    """A trial to label, without its grading. `label` is its current label, if it has one."""

    position: int
    trial_count: int
    labelled_count: int
    trace_id: str
    label: bool | None
    note: str | None
    prompt: str | None
    expected: str | None
    trace: TraceView
