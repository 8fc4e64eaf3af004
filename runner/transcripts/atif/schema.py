"""The mapping between trace fields and ATIF, shared by the parser and the writer."""

from typing import Any

type Document = dict[str, Any]
"""A JSON object in an ATIF trajectory."""

ATIF_VERSION = "ATIF-v1.8"
EXTRA_KEY = "trace_evals"
"""The key, in each `extra` object, for the trace fields that ATIF has no equivalent of."""
OUTCOME_FIELDS = {"answer", "answer_cut", "ending", "fault", "calls_recorded", "process", "exit_code_counts", "notes"}
"""The `Transcript` fields that are stored in the trajectory's `extra`."""
CALL_FIELDS = {
    "role",
    "command",
    "exit_code",
    "stderr",
    "structured",
    "meta",
    "refused",
    "may_have_failed",
    "cut",
    "at",
    "ended_at",
    "parent",
}
"""The `ToolCall` fields that are stored in a call's `extra` and restored on import."""
METRIC_NAMES = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "cache_read_tokens": "cached_tokens",
    "cost_usd": "cost_usd",
}
"""The ATIF metric name of each `Usage` field."""
