"""Build the grading and the trace that the browser client shows for one trial."""

import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from urllib.parse import quote

from ...contract import CheckResult, Judgement, Step, ToolCall, Trace, TrialResult, as_text
from ...contract.results.diagnosis_text import describe_failure, get_diagnosis
from ..data.report import ScenarioText
from .excerpts import build_excerpt
from .formatting import truncate_field
from .models import CheckView, CitationView, Excerpt, GradingView, JudgementView, StepView, TraceView, VoteView

ANSWER_STEP_ID = "answer"
MAX_STEPS = 300
MAX_LISTED_ITEMS = 50
_UNLIMITED = sys.maxsize
_MAX_PROSE_LENGTH = 2000
_TEXT_BUDGET_PER_TRACE = 100_000
_MIN_STEP_TEXT_LENGTH = 300
_MAX_STEP_TEXT_LENGTH = 4000
_IMAGE_BUDGET_PER_TRACE = 300_000
_IMAGE_URL = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=\s]*")


def build_grading_view(
    trial: TrialResult, scenario: ScenarioText, *, run_id: str, traces_url: str | None, truncate: bool
) -> GradingView:
    """Build the grading of a trial, with the checks that did not pass first.

    Args:
        trial: The graded trial.
        scenario: The text of its scenario.
        run_id: The run that contains it.
        traces_url: The URL prefix of that run's traces in Langfuse, or None if it was not uploaded.
        truncate: Whether to limit the length of its texts and lists.
    """
    max_length, max_items = (_MAX_PROSE_LENGTH, MAX_LISTED_ITEMS) if truncate else (_UNLIMITED, _UNLIMITED)
    checks = sorted(trial.checks, key=lambda check: check.status == "pass")
    diagnosis = describe_failure(trial)
    return GradingView(
        prompt=scenario.prompt and truncate_field(scenario.prompt, max_length),
        expected=scenario.expected and truncate_field(scenario.expected, max_length),
        diagnosis=diagnosis and truncate_field(diagnosis, max_length),
        failing_step_ids=_list_diagnosed_steps(trial),
        reasons=[truncate_field(reason, max_length) for reason in trial.reasons[:max_items]],
        checks=[_build_check_view(check, max_length) for check in checks[:max_items]],
        check_count=len(checks),
        judgement=_build_judgement_view(trial.judgement) if trial.judgement else None,
        attempt=trial.attempt,
        ending=trial.ending,
        input_tokens=trial.usage.input_tokens,
        output_tokens=trial.usage.output_tokens,
        show_command=shlex.join(["evals", "show", run_id, "--scenario", trial.scenario, "--full"]),
        langfuse_url=traces_url and traces_url + quote(trial.trace),
    )


def build_trace_view(trace: Trace, trial: TrialResult | None, *, truncate: bool = True) -> TraceView:
    """Build the view of a trace.

    Args:
        trace: The trace to display.
        trial: Its grading, whose cited steps are kept and whose cited passages are marked. None marks nothing.
        truncate: Whether to limit the number of steps and the size of their texts and images.
    """
    quotes_by_step = _group_quotes_by_step(trial) if trial else {}
    failed_checks = [check for check in trial.checks if check.status != "pass"] if trial else []
    cited_step_ids = {*quotes_by_step, *(_list_diagnosed_steps(trial) if trial else ())}
    for check in failed_checks:
        cited_step_ids.update(_list_cited_steps(check))
    step_views = build_step_views(trace.steps, trace.answer, cited_step_ids, quotes_by_step, truncate=truncate)
    max_length = _MAX_STEP_TEXT_LENGTH if truncate else _UNLIMITED
    if trace.answer or ANSWER_STEP_ID in cited_step_ids:
        answer = trace.answer or ""
        # A span over the whole answer means that something is missing from it, which marking the step already shows.
        spans = [span for check in failed_checks for span in check.answer_spans or () if span != (0, len(answer))]
        excerpt = build_excerpt(answer, max_length, quotes_by_step.get(ANSWER_STEP_ID, ()), spans[:MAX_LISTED_ITEMS])
        texts = {"text": excerpt} if answer else {}
        step_views.append(StepView(id=ANSWER_STEP_ID, kind="answer", depth=0, start_offset=None, texts=texts))

    logs = {f"Standard error of the server {name}": text for name, text in (trace.server_stderr or {}).items()}
    if trace.process and not (truncate and trial and trial.passed):
        logs["Standard error of the agent"] = trace.process.stderr
    return TraceView(
        steps=step_views,
        model=trace.provenance.model,
        notes=[truncate_field(note, max_length) for note in (trace.notes or [])[:MAX_LISTED_ITEMS]],
        logs=[(title, _build_log_excerpt(text.strip(), max_length)) for title, text in logs.items() if text.strip()],
    )


def build_step_views(
    all_steps: Sequence[Step],
    answer: str | None,
    cited_step_ids: Container[str | None],
    quotes_by_step: Mapping[str | None, Sequence[str]],
    *,
    truncate: bool,
) -> list[StepView | int]:
    """Build the views of a trace's steps. Each run of omitted steps is replaced by its length.

    Args:
        all_steps: The steps, in order.
        answer: The final answer. A last turn that repeats it is skipped.
        cited_step_ids: The steps that are never omitted.
        quotes_by_step: The passages to mark in each step.
        truncate: Whether to limit the number of steps and the size of their texts and images.
    """
    steps = [
        step
        for step in all_steps
        if step.id in cited_step_ids or not _is_redundant_turn(step, answer if step is all_steps[-1] else None)
    ]
    text_length = max(_MIN_STEP_TEXT_LENGTH, min(_MAX_STEP_TEXT_LENGTH, _TEXT_BUDGET_PER_TRACE // (len(steps) or 1)))
    text_length, image_budget = (text_length, _IMAGE_BUDGET_PER_TRACE) if truncate else (_UNLIMITED, _UNLIMITED)
    start_time = min((step.at for step in steps if step.at), default=0)
    depths: dict[str | None, int] = {}
    for step in all_steps:
        depths[step.id] = depths.get(step.parent, -1) + 1

    step_views: list[StepView | int] = []
    for step in _omit_middle_steps(steps, cited_step_ids) if truncate else steps:
        if isinstance(step, int):
            step_views.append(step)
            continue
        quotes = quotes_by_step.get(step.id, ())
        view = StepView(
            id=step.id,
            kind=step.kind,
            depth=depths[step.id],
            start_offset=_compute_offset(step.at, start_time),
            texts={name: build_excerpt(text, text_length, quotes) for name, text in _get_texts(step).items() if text},
        )
        if step.kind == "subagent":
            view["name"] = truncate_field(step.name)
        elif step.kind == "call":
            view["name"] = truncate_field(step.name)
            view["server"] = step.server and truncate_field(step.server)
            view["error"] = _describe_call_error(step)
            view["warning"] = _describe_call_warning(step)
            view["end_offset"] = _compute_offset(step.ended_at, start_time)
            for image in step.images or ():
                url = f"data:{image.mime_type};base64,{image.data}"
                is_included = len(url) <= image_budget and _IMAGE_URL.fullmatch(url) is not None
                image_budget -= len(url) * is_included
                view.setdefault("images", []).append(url if is_included else None)
        step_views.append(view)
    return step_views


def _list_diagnosed_steps(trial: TrialResult) -> list[str]:
    """Return the steps at which `trial` failed: those of its diagnosis, or else those of its failed checks."""
    diagnosis = get_diagnosis(trial)
    if diagnosis is None:
        return []
    checks = [check for check in trial.checks if check.status == "fail" and (check.gating or check.weight)]
    return (diagnosis.steps or [check.failed_step for check in checks if check.failed_step])[:MAX_LISTED_ITEMS]


def _list_cited_steps(check: CheckResult) -> list[str]:
    return [check.failed_step] if check.failed_step else check.steps[:MAX_LISTED_ITEMS]


def _build_log_excerpt(text: str, max_length: int) -> Excerpt:
    """Return the end of `text`, where a process reports why it failed."""
    omitted_count = len(text) - max_length
    return [omitted_count, text[omitted_count:]] if omitted_count > 0 else [text]


def _build_check_view(check: CheckResult, max_length: int) -> CheckView:
    passed = check.status == "pass"
    is_warning = check.status == "fail" and not (check.gating or check.weight)
    return CheckView(
        id=truncate_field(check.id),
        status="warn" if is_warning else check.status,
        reason=truncate_field(check.reason, max_length),
        step_ids=[] if passed else _list_cited_steps(check),
    )


def _build_judgement_view(judgement: Judgement) -> JudgementView:
    citations = [
        CitationView(
            claim=truncate_field(citation.claim),
            quote=truncate_field(citation.quote, _MAX_PROSE_LENGTH),
            step_id=citation.step,
            file=citation.file,
        )
        for citation in (judgement.citations or [])[:MAX_LISTED_ITEMS]
    ]
    return JudgementView(
        passed=judgement.passed,
        reason=truncate_field(judgement.reason, _MAX_PROSE_LENGTH),
        suggestion=judgement.suggestion and truncate_field(judgement.suggestion, _MAX_PROSE_LENGTH),
        dimensions=judgement.dimensions or {},
        citations=citations,
        votes=[VoteView(model=vote.model, passed=vote.passed) for vote in judgement.votes or ()],
    )


def _group_quotes_by_step(trial: TrialResult) -> dict[str | None, list[str]]:
    quotes: defaultdict[str | None, list[str]] = defaultdict(list)
    if trial.judgement and trial.judgement.citations:
        for citation in trial.judgement.citations[:MAX_LISTED_ITEMS]:
            quotes[citation.step].append(citation.quote)
    return quotes


def _is_redundant_turn(step: Step, answer: str | None) -> bool:
    """Return whether `step` is a turn that only called tools, or whose text equals `answer`."""
    if step.kind != "turn" or step.thinking:
        return False
    return not step.text.strip() or step.text == answer


def _omit_middle_steps(steps: Sequence[Step], cited_step_ids: Container[str | None]) -> Iterator[Step | int]:
    """Yield the first, the last and the cited steps. Each run of omitted steps is replaced by its length."""
    omitted_count = 0
    for index, step in enumerate(steps):
        distance_from_end = min(index, len(steps) - 1 - index)
        if distance_from_end >= MAX_STEPS // 2 and step.id not in cited_step_ids:
            omitted_count += 1
            continue
        if omitted_count:
            yield omitted_count
            omitted_count = 0
        yield step


def _compute_offset(time: int | None, start_time: int) -> int | None:
    return time - start_time if time and start_time else None


def _get_texts(step: Step) -> dict[str, str | None]:
    if step.kind == "call":
        arguments = None if step.input is None else as_text(step.input)
        output = step.refused or step.combined_output
        if not output and step.structured is not None:
            output = as_text(step.structured)
        return {"input": step.command or arguments, "output": output}
    if step.kind == "turn":
        return {"thinking": step.thinking, "text": step.text}
    return {"text": step.text if step.kind == "prompt" else step.task}


def _describe_call_error(call: ToolCall) -> str | None:
    if call.refused:
        return "refused"
    if call.exit_code:
        return f"exit {call.exit_code}"
    if call.is_error is None:
        return "never finished"
    return "error" if call.is_error else None


def _describe_call_warning(call: ToolCall) -> str | None:
    if call.injected:
        return f"injected {call.injected}"
    if call.witness == "unseen":
        return "not observed by the MCP proxy"
    return "truncated when recorded" if call.cut else None
