"""The Python API. Every `evals` command is implemented by a function here.

Invalid usage or configuration raises `trace_evals.contract.UsageError`. Functions that report progress take an
`on_event` callback, which receives `trace_evals.contract.events.Event` objects.
"""

lazy from ...review.options import LintOptions, PlanOptions, ReportOptions, ReviewOptions
lazy from ...review.pipeline import lint_change, render_report, review_change
lazy from ...review.planner import plan_change
lazy from ...review.scaffold import init_policy
lazy from ...runner.execution.run import RunOutcome
lazy from ...runner.planning.options import RunOptions
lazy from ...runner.planning.plan import Plan
lazy from .archives import ARCHIVE_SUFFIX, ExportResult, ShardedRun, export, find_sharded_runs, merge
lazy from .atif import AtifExportResult, export_atif
lazy from .audits import audit
lazy from .baselines import BaselineOutcome, PinResult, pin_baseline
lazy from .calibration import JudgeCalibration, calibrate_judge
lazy from .comparisons import compare, compare_runs
lazy from .diagnostics import EnvironmentFinding, EnvironmentReport, check_environment
lazy from .inspection import inspect_tools
lazy from .judging import judge
lazy from .labels import LabelSession, open_label_session
lazy from .langfuse import PushResult, pull, push, sync
lazy from .local_store import LocalStore
lazy from .previews import RunPreview, preview_run
lazy from .recordings import ImportResult, import_trace
lazy from .reports import ReportResult, is_written_to_stdout, report
lazy from .run_results import RunFinished, RunResult, RunSkipped, RunStarted, TrialsFinished
lazy from .runs import execute, plan, run
lazy from .stored_runs import RecheckResult, recheck, select_trials, show, traces
lazy from .suite_creation import InitResult, init_suite
lazy from .suites import (
    ProjectListing,
    SuiteListing,
    ValidationResult,
    find_suite_name,
    get_schema,
    list_project,
    validate,
)
lazy from .viewer import open_viewer

__all__ = [
    "ARCHIVE_SUFFIX",
    "AtifExportResult",
    "BaselineOutcome",
    "EnvironmentFinding",
    "EnvironmentReport",
    "ExportResult",
    "ImportResult",
    "InitResult",
    "JudgeCalibration",
    "LabelSession",
    "LintOptions",
    "LocalStore",
    "PinResult",
    "Plan",
    "PlanOptions",
    "ProjectListing",
    "PushResult",
    "RecheckResult",
    "ReportOptions",
    "ReportResult",
    "ReviewOptions",
    "RunFinished",
    "RunOptions",
    "RunOutcome",
    "RunPreview",
    "RunResult",
    "RunSkipped",
    "RunStarted",
    "ShardedRun",
    "SuiteListing",
    "TrialsFinished",
    "ValidationResult",
    "audit",
    "calibrate_judge",
    "check_environment",
    "compare",
    "compare_runs",
    "execute",
    "export",
    "export_atif",
    "find_sharded_runs",
    "find_suite_name",
    "get_schema",
    "import_trace",
    "init_policy",
    "init_suite",
    "inspect_tools",
    "is_written_to_stdout",
    "judge",
    "lint_change",
    "list_project",
    "merge",
    "open_label_session",
    "open_viewer",
    "pin_baseline",
    "plan",
    "plan_change",
    "preview_run",
    "pull",
    "push",
    "recheck",
    "render_report",
    "report",
    "review_change",
    "run",
    "select_trials",
    "show",
    "sync",
    "traces",
    "validate",
]
