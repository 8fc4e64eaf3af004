// Generated from report/page/models.py by `make docs`. Do not edit.

export type Verdict = "pass" | "fail" | "wrong-subject" | "inconclusive";

export type Excerpt = Array<string | number | Array<string>>;

/** A formatted rate. `range` is (lower bound, value, upper bound). */
export interface RateView {
  range: [number, number, number] | null;
  percent: string;
  counts: string;
  interval: string;
  inconclusive_count: number;
}

/** The fields that lists and filters need. `fix_group_index` is -1 if the trial is in no listed fix group. */
export type TrialRow = [
  scenario_index: number,
  agent: string,
  repeat: number,
  verdict: Verdict,
  fix_area: string | null,
  reason_index: number,
  fix_group_index: number,
  call_count: number,
  duration_ms: number | null,
  cost: string | null,
  injected: string | null,
];

/** The results of a scenario or subject in one recent run. `was_edited` is 0 or 1. */
export type RunHistoryRow = [
  run_index: number,
  pass_count: number,
  failure_count: number,
  inconclusive_count: number,
  was_edited: number,
];

/** A scenario of the run, with its recent results. */
export interface ScenarioView {
  id: string;
  title: string | null;
  tags: Array<string>;
  subject_index: number;
  is_flaky: boolean;
  history: Array<RunHistoryRow>;
}

/** A subject of the run. `rates` is keyed by agent, and `picked_instead` has trial counts. */
export interface SubjectView {
  name: string | null;
  owner: string | null;
  rates: Record<string, RateView>;
  picked_instead: Array<[string, number]>;
  history: Array<RunHistoryRow>;
}

/** A change of model, judge or scenarios since the previous trend point. */
export interface TrendChangeView {
  kind: string;
  text: string;
}

/** One agent in one full run. `rates` is keyed by measure: pass, found or works. */
export interface TrendPointView {
  run_id: string;
  started_at: number;
  start_label: string;
  agent: string;
  rates: Record<string, RateView>;
  cost: string | null;
  median_duration: string | null;
  changes: Array<TrendChangeView>;
}

/** The failures of a subject that have one cause. Each of `quotes` is (quote, claim, trial key, step id). */
export interface FixGroupView {
  id: string;
  subject: string | null;
  cause: string;
  fix_area: string | null;
  fix_owner: string | null;
  headline: string;
  advice: string;
  suggestion: string | null;
  evidence: Array<[string, string]>;
  only_agents: Array<string>;
  quotes: Array<[string, string, string, string]>;
}

/** An owner or a tool that the reader can select. */
export interface SelectionView {
  kind: "owner" | "tool";
  name: string;
  tool_name: string | null;
  scope_index: number;
  fix_group_ids: Array<string>;
}

/** A text of a tool, before and after an edit or a variant. */
export interface TextChangeView {
  label: string;
  before: string | null;
  after: string | null;
}

/** A variant and the texts that it changed. */
export interface VariantView {
  name: string;
  changes: Array<TextChangeView>;
}

/** A tool's definition. A parameter is (name, type, is required, description), and a finding is (problem, fix). */
export interface ToolView {
  name: string;
  server: string;
  description: string | null;
  parameters: Array<[string, string, boolean, string]>;
  token_count: number | null;
  findings: Array<[string, string]>;
  changes: Array<TextChangeView>;
}

/** The data that the client loads at start-up. Each of `scopes` lists scenario indexes, or is null for all. */
export interface PageIndex {
  run_id: string;
  revision?: string;
  agents: Array<string>;
  variant_arms: Array<[string, string]>;
  variants: Array<VariantView>;
  wrong_subject_label: string;
  found_label: string;
  works_label: string;
  started_at: number;
  is_judged: boolean;
  caveats: Array<string>;
  trials: Array<TrialRow>;
  scenarios: Array<ScenarioView>;
  subjects: Array<SubjectView>;
  fix_groups: Array<FixGroupView>;
  scopes: Array<Array<number> | null>;
  selections: Array<SelectionView>;
  tools: Array<ToolView>;
  reasons: Array<string>;
  run_labels: Array<string>;
  compared_runs: Array<[string, string]>;
}

/** The rates and costs of one agent in a scope. `threshold` is (status, label). */
export interface AgentView {
  name: string;
  rate: RateView;
  found: RateView | null;
  works: RateView | null;
  recovery: RateView | null;
  faults: Array<[string, RateView]>;
  untriggered_fault_count: number;
  threshold: [string, string] | null;
  pass_hat_k: Array<[number, string]>;
  cost: string | null;
  actor_cost: string | null;
  input_tokens: number | null;
  output_tokens: number | null;
  median_duration: string | null;
  slowest_trial: string | null;
}

/** The comparison of one scenario or subject. `example` has the key of a trial on each side. */
export interface ChangeView {
  name: string;
  a: string;
  b: string;
  difference: number;
  verdict: string;
  p_value: string;
  example: [string, string] | null;
}

/** A comparison of `agent` with `baseline`, an earlier run or another agent. An empty `agent` means all. */
export interface ComparisonView {
  agent: string;
  baseline: string;
  verdict: string;
  points: string | null;
  headline: string;
  a: RateView;
  b: RateView;
  remarks: Array<string>;
  subjects: Array<ChangeView>;
  scenarios: Array<ChangeView>;
  changed_scenario_count: number;
}

/** The calls to one tool in a scope. Each of `samples` is (error message, trial key). */
export interface ToolUsageView {
  name: string;
  trial_count: number;
  call_count: number;
  error_count: number;
  error_rate: RateView | null;
  samples: Array<[string, string]>;
  parameter_errors: Array<[string, number]>;
}

/** A trial of another run that a comparison links to. */
export type EarlierTrial = [
  trial_index: number,
  run_id: string,
  row: TrialRow,
];

/** The statistics of a set of scenarios. `over_time` is keyed by run id and `tools` by agent; "" is the default. */
export interface ScopeView {
  rate: RateView;
  agents: Array<AgentView>;
  retried_count: number;
  over_time: Record<string, Array<ComparisonView>>;
  between_agents: Array<ComparisonView>;
  trends: Array<[string, Array<TrendPointView>]>;
  tools: Record<string, Array<ToolUsageView>>;
  earlier_trials: Array<EarlierTrial>;
}

/** The result of one check. `status` is "warn" for a failed check that does not affect the verdict. */
export interface CheckView {
  id: string;
  status: "pass" | "fail" | "error" | "warn";
  reason: string;
  step_ids: Array<string>;
}

/** A quote by the judge, and the claim that it supports. */
export interface CitationView {
  claim: string;
  quote: string;
  step_id: string | null;
  file: string | null;
}

/** The vote of one judge model. */
export interface VoteView {
  model: string | null;
  passed: boolean | null;
}

/** The judge's verdict on a trial. */
export interface JudgementView {
  passed: boolean | null;
  reason: string;
  suggestion: string | null;
  dimensions: Record<string, boolean>;
  citations: Array<CitationView>;
  votes: Array<VoteView>;
}

/** The grading of a trial. `show_command` and `langfuse_url` lead to the full trace. */
export interface GradingView {
  prompt: string | null;
  expected: string | null;
  diagnosis: string | null;
  failing_step_ids: Array<string>;
  reasons: Array<string>;
  checks: Array<CheckView>;
  check_count: number;
  judgement: JudgementView | null;
  attempt: number;
  ending: string;
  input_tokens: number | null;
  output_tokens: number | null;
  show_command: string;
  langfuse_url: string | null;
}

/** One step of a trace. Offsets are milliseconds since the first step; an omitted image is null. */
export interface StepView {
  id: string;
  kind: "prompt" | "turn" | "call" | "subagent" | "answer";
  depth: number;
  start_offset: number | null;
  texts: Record<string, Excerpt>;
  name?: string;
  server?: string | null;
  error?: string | null;
  warning?: string | null;
  end_offset?: number | null;
  images?: Array<string | null>;
}

/** A truncated trace. A number in `steps` is a count of omitted steps. `logs` has each titled stderr. */
export interface TraceView {
  steps: Array<StepView | number>;
  model: string | null;
  notes: Array<string>;
  logs: Array<[string, Excerpt]>;
}

/** Replaces a trace that could not be loaded. */
export interface TraceErrorView {
  error: string;
}

/** A trial that is running now, for `evals view`. */
export interface RunningTrialView {
  label: string;
  started_at: number;
  trace: TraceView;
}

/** The state of a run, for `evals view`. `running` is null unless the run is in progress. */
export interface RunStatusView {
  revision: string;
  running: Array<RunningTrialView> | null;
}

/** A stored run, for `evals view`. */
export interface RunListView {
  id: string;
  suite: string;
  series: string;
  started_at: number;
  start_label: string;
  agents: Array<string>;
  scenario_count: number;
  badges: Array<string>;
  rate: RateView;
}

/** A trial to label, without its grading. `label` is its current label, if it has one. */
export interface LabelTaskView {
  position: number;
  trial_count: number;
  labelled_count: number;
  trace_id: string;
  label: boolean | null;
  note: string | null;
  prompt: string | null;
  expected: string | null;
  trace: TraceView;
}
