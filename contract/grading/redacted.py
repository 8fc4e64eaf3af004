"""Support for checking a trace whose secrets were masked. Masking must never change a verdict."""

from ..checks import Check
from ..json_values import as_text, hash_json
from ..trace.models import ToolCall, Trace

MASK = "[masked]"


def hash_check_rule(check: Check) -> str:
    """Return a short hash of what `check` tests. It does not depend on the ID, severity or weight.

    Sealed traces store these hashes in `before_masking`, so the serialized fields of a check type must not change.
    """
    return hash_json(check.model_dump(mode="json", exclude_unset=True, exclude={"id", "severity", "weight"}))[:16]


def has_masked_result(call: ToolCall) -> bool:
    """Return whether the result of `call` contains `MASK`."""
    return MASK in as_text([call.output, call.structured])


def mark_redacted_as_truncated(trace: Trace) -> Trace:
    """Return a copy of `trace` in which each text that contains `MASK` is marked as truncated or unrecorded.

    A check that did not run before masking then gives `error` if its result could depend on the masked text.
    """
    marked = trace.model_copy(deep=True)
    marked.answer_cut |= MASK in (trace.answer or "")
    for call in marked.tool_calls:
        call.cut |= has_masked_result(call)
    for process in [marked.process, *(marked.evidence.verifications or ())]:
        if process:
            process.stdout_cut |= MASK in (process.stdout or "")
            process.stderr_cut |= MASK in process.stderr
    if workspace := marked.evidence.workspace:
        for file in workspace.files:
            if MASK in (file.text or ""):
                file.text = None
    return marked
