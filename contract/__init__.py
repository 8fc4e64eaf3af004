"""The data model and rules of trace-evals: traces, suites, checks, verdicts and statistics.

This package is pure: it uses no files, network, clock or randomness.
"""

lazy from .checks import CHECK_TYPES, Check, Context, Finding, parse_check, register_check
lazy from .errors import EvalsError, Undecidable, UsageError, suggest_name
lazy from .grading.trial import grade_trace, run_check, run_checks, with_judgement
lazy from .grading.verdict import decide_verdict
lazy from .json_values import (
    MISSING,
    UnquotedScalar,
    as_text,
    dump_canonical_json,
    hash_bytes,
    hash_json,
    is_list,
    is_object,
    lookup_path,
    map_strings,
    parse_json,
    quote_value,
)
lazy from .results.agent_summary import AgentSummary, sum_usage
lazy from .results.judgement import Citation, Judgement, Vote
lazy from .results.run import Run, Selection
lazy from .results.summary import ExitCode, RunSummary
lazy from .results.trial import VERDICTS, CheckResult, TrialResult, Verdict
lazy from .spec.common import Fixture
lazy from .spec.profile import AgentSpec, Profile
lazy from .spec.proxy import McpServer
lazy from .spec.scenario import Case, Scenario, ScenarioFile, Solution
lazy from .statistics.rates import Rate, Tally, compute_wilson_interval, estimate_pass_at_k, estimate_pass_hat_k
lazy from .trace.evidence import ActorRun, Evidence, ProcessRecord, Workspace, WorkspaceFile
lazy from .trace.models import (
    Coverage,
    Ending,
    Fault,
    FaultKind,
    Grants,
    InjectedKind,
    OfferedTool,
    Prompt,
    Provenance,
    Role,
    SealedTrace,
    Step,
    Subagent,
    ToolCall,
    Trace,
    Turn,
    Usage,
)

__all__ = [
    "CHECK_TYPES",
    "MISSING",
    "VERDICTS",
    "ActorRun",
    "AgentSpec",
    "AgentSummary",
    "Case",
    "Check",
    "CheckResult",
    "Citation",
    "Context",
    "Coverage",
    "Ending",
    "EvalsError",
    "Evidence",
    "ExitCode",
    "Fault",
    "FaultKind",
    "Finding",
    "Fixture",
    "Grants",
    "InjectedKind",
    "Judgement",
    "McpServer",
    "OfferedTool",
    "ProcessRecord",
    "Profile",
    "Prompt",
    "Provenance",
    "Rate",
    "Role",
    "Run",
    "RunSummary",
    "Scenario",
    "ScenarioFile",
    "SealedTrace",
    "Selection",
    "Solution",
    "Step",
    "Subagent",
    "Tally",
    "ToolCall",
    "Trace",
    "TrialResult",
    "Turn",
    "Undecidable",
    "UnquotedScalar",
    "Usage",
    "UsageError",
    "Verdict",
    "Vote",
    "Workspace",
    "WorkspaceFile",
    "as_text",
    "compute_wilson_interval",
    "decide_verdict",
    "dump_canonical_json",
    "estimate_pass_at_k",
    "estimate_pass_hat_k",
    "grade_trace",
    "hash_bytes",
    "hash_json",
    "is_list",
    "is_object",
    "lookup_path",
    "map_strings",
    "parse_check",
    "parse_json",
    "quote_value",
    "register_check",
    "run_check",
    "run_checks",
    "suggest_name",
    "sum_usage",
    "with_judgement",
]
