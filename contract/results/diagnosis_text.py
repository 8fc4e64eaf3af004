"""The sentences that describe a diagnosis, shared by every output. They contain names, but no other trace text."""

from collections import Counter
from collections.abc import Sequence

from ..formatting.text import format_list
from .diagnosis import Cause, Diagnosis, EvidenceKind
from .trial import TrialResult

_HEADLINES: dict[Cause, str] = {
    "not-shown": "The model never received the definition of {tool}.",
    "not-called": "The agent did not call {tool}.",
    "confused": "The agent used {other_tool} instead of {tool}.",
    "invalid-argument": "The agent called {tool} with a wrong or missing {argument}.",
    "server-error": "A call to {tool} failed.",
    "result-too-large": "The result of {tool} was too large for the agent to use.",
    "result-ignored": "The answer does not use what {tool} returned.",
    "wrong-result": "The result of {tool} lacks the expected data.",
    "retry-loop": "The agent kept repeating the same call to {tool}.",
    "injected-fault": "The agent did not recover from a fault that the harness injected into {tool}.",
    "forbidden-action": "The agent did something that the scenario forbids.",
    "limit-reached": "The agent exceeded a limit on turns, calls, time or cost.",
    "judged": "The judge failed the trial.",
    "unknown": "The cause is unknown.",
}
_ADVICE: dict[Cause, str] = {
    "not-shown": "Make sure that the server lists it, the scenario grants it and the client loads it.",
    "not-called": "State in its name and description which requests it serves, in the words of the prompt.",
    "confused": "Reword both descriptions so that each says when to use it and when to use the other.",
    "invalid-argument": "Document the accepted values with an example, or accept the value that was sent.",
    "server-error": "Fix the error, or make its message say what the caller should do next.",
    "result-too-large": "Return fewer items or fields by default, and offer a filter or pagination.",
    "result-ignored": "Give the requested value a clear field name, and remove data that resembles it.",
    "wrong-result": "Return the missing data, or say in the result why there is none.",
    "retry-loop": "Make the response say whether a retry can succeed, and what to do instead.",
    "injected-fault": "Make the agent retry after a transient error.",
    "forbidden-action": "Look for a description or result that suggests the action, and state the restriction there.",
    "limit-reached": "Reduce the calls that the task needs, or raise the limit.",
    "judged": "Read the judge's reason.",
    "unknown": "The trace does not rule out the subject. Read a failed trial, or add a check on the tool's result.",
}
_EVIDENCE_LABELS: dict[EvidenceKind, str] = {
    "observation": "Observed",
    "sent": "Sent",
    "accepted": "Accepted",
    "expected": "Expected",
    "parameter_description": "Parameter description",
    "error": "Error",
    "result": "Result",
    "answer": "Answer",
    "description": "Description of {tool}",
    "other_description": "Description of {other_tool}",
}
_MAX_DISTINCT_VALUES = 3


def get_diagnosis(result: TrialResult) -> Diagnosis | None:
    """Return the diagnosis of `result`, or None unless it failed. Covers results that have no stored diagnosis."""
    if result.passed is not False:
        return None
    is_failed_by_judge = result.judgement is not None and result.judgement.passed is False
    if is_failed_by_judge and (result.diagnosis is None or result.diagnosis.cause == "unknown"):
        return Diagnosis(cause="judged", fix_area=result.fix_area)
    return result.diagnosis or Diagnosis(cause="unknown", fix_area=result.fix_area)


def format_headline(diagnosis: Diagnosis) -> str:
    """Return one sentence that says what went wrong according to `diagnosis`."""
    if diagnosis.cause == "forbidden-action" and diagnosis.tool:
        return _fill_names("The agent made a call to {tool} that the scenario forbids.", diagnosis)
    return _fill_names(_HEADLINES[diagnosis.cause], diagnosis)


def get_advice(cause: Cause) -> str:
    """Return what an owner can do about `cause`."""
    return _ADVICE[cause]


def describe_failure(result: TrialResult) -> str | None:
    """Return the headline of the diagnosis of `result`, or None unless it failed."""
    diagnosis = get_diagnosis(result)
    return diagnosis and format_headline(diagnosis)


def list_evidence(diagnoses: Sequence[Diagnosis]) -> list[tuple[str, str]]:
    """Merge the evidence of `diagnoses`, which have one cause, into (label, text). Differing values are counted."""
    rows: list[tuple[str, str]] = []
    for kind, label in _EVIDENCE_LABELS.items():
        counts = Counter(text for diagnosis in diagnoses if (text := diagnosis.evidence.get(kind)))
        if counts:
            texts = [
                f"{text} ({count:,} of {counts.total():,})" if len(counts) > 1 else text
                for text, count in counts.most_common()
            ]
            rows.append((_fill_names(label, diagnoses[0]), format_list(texts, _MAX_DISTINCT_VALUES, separator="; ")))
    return rows


def _fill_names(template: str, diagnosis: Diagnosis) -> str:
    return template.format(
        tool=diagnosis.tool or "the tool",
        other_tool=diagnosis.other_tool or "another tool",
        argument=f"value for '{diagnosis.parameter}'" if diagnosis.parameter else "argument",
    )
