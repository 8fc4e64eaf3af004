"""Formats one trial as a conversation, followed by its checks and judgement."""

from collections.abc import Iterator

from ....contract import Citation, Judgement, Run, Step, ToolCall, Trace, TrialResult, Vote, as_text
from ....contract.formatting import format_excerpt, truncate_middle
from ....contract.results.diagnosis_text import describe_failure
from ....contract.results.summary_text import format_trial_name, format_usage, format_verdict
from ...terminal import format_line

MAX_BLOCK_LENGTH = 1500
_TRUNCATION_MARKER = "\n[{count:,} more characters; --full shows them]"


def format_conversation(trace: Trace, result: TrialResult, run: Run, *, full: bool = False) -> str:
    """Return a trial as text. The first line is a heading with the verdict.

    Args:
        trace: The trial's trace.
        result: The trial's result.
        run: The run that the trial belongs to.
        full: Do not truncate blocks to `MAX_BLOCK_LENGTH` characters.
    """
    max_length = None if full else MAX_BLOCK_LENGTH
    lines = [_format_heading(trace, result, run)]
    depth_by_step: dict[str | None, int] = {}
    for step in trace.steps:
        depth = depth_by_step.get(step.parent, -1) + 1
        depth_by_step[step.id] = depth
        lines += ("    " * depth + line for line in _iter_step_lines(step, max_length))
        lines += ("    " * depth + line for line in _iter_failure_marks(result, step.id))

    last_turn_text = next((step.text for step in reversed(trace.steps) if step.kind == "turn"), "")
    if trace.answer and trace.answer != last_turn_text:
        lines += _iter_block_lines("answer", trace.answer, max_length)
    lines += _iter_failure_marks(result, "answer")
    if trace.process and trace.process.stderr.strip() and result.verdict != "pass":
        lines += _iter_block_lines("stderr", trace.process.stderr, max_length)
    duration = "" if trace.duration_secs is None else f" after {trace.duration_secs:.1f} s"
    lines.append(f"Ended {trace.ending}{duration}; {format_usage(trace.usage)}")
    if trace.fault:
        lines.append(f"Fault: {format_line(trace.fault.message)}")
    lines += (f"Note: {format_line(note)}" for note in trace.notes or ())

    for check in result.checks:
        is_warning = check.status == "fail" and not (check.gating or check.weight)
        status = "warn" if is_warning else check.status
        lines.append(f"  {status:<5} {check.id}: {format_line(check.reason)}")
    if headline := describe_failure(result):
        lines.append(f"  {format_line(headline)}")
    if result.judgement:
        lines += _iter_judgement_lines(result.judgement, trace, max_length)
    return "\n".join(lines)


def _iter_failure_marks(result: TrialResult, step_id: str) -> Iterator[str]:
    if check_ids := [check.id for check in result.checks if check.failed_step == step_id]:
        yield from _iter_block_lines("", f"[failed here: {', '.join(check_ids)}]", None)


def _format_heading(trace: Trace, result: TrialResult, run: Run) -> str:
    heading = f"== {format_trial_name(result, run)}: {format_verdict(result, run)}"
    if result.fix_area:
        heading += f" (fix: {result.fix_area})"
    if trace.rehearsal:
        heading += " (rehearsal)"
    if trace.replayed:
        heading += " (replay)"
    return heading


def _iter_block_lines(label: str, text: str, max_length: int | None) -> Iterator[str]:
    """Yield the lines of `text` with a left margin, which holds `label` on the first line."""
    text = text.rstrip()
    if max_length:
        text = truncate_middle(text, head_length=max_length, tail_length=0, marker=_TRUNCATION_MARKER)
    for index, line in enumerate(text.split("\n")):
        margin = label if index == 0 else ""
        yield f"{margin:<9}│ {line}"


def _iter_step_lines(step: Step, max_length: int | None) -> Iterator[str]:
    if step.kind == "call":
        yield from _iter_call_lines(step, max_length)
    elif step.kind == "prompt":
        yield from _iter_block_lines("user", step.text, max_length)
    elif step.kind == "subagent":
        yield from _iter_block_lines("subagent", step.name, max_length)
    else:
        for label, text in (("thinks", step.thinking), ("agent", step.text)):
            if text.strip():
                yield from _iter_block_lines(label, text, max_length)


def _iter_call_lines(call: ToolCall, max_length: int | None) -> Iterator[str]:
    name = f"{call.server}/{call.name}" if call.server else call.name
    yield from _iter_block_lines("call", f"{name} {call.command or as_text(call.input)}", max_length)
    if call.witness == "unseen":
        yield from _iter_block_lines("", "[reported by the agent, but not observed by the MCP proxy]", None)
    if call.injected:
        yield from _iter_block_lines("", f"[injected fault: {call.injected}]", None)
    if call.is_error is None:
        yield from _iter_block_lines("result", "[never finished]", None)
        return
    output = call.refused or call.combined_output or ""
    if call.cut:
        output += " [truncated]"
    yield from _iter_block_lines(_get_result_label(call), output, max_length)


def _get_result_label(call: ToolCall) -> str:
    if call.refused:
        return "refused"
    if call.exit_code:
        return f"exit {call.exit_code}"
    return "error" if call.is_error else "result"


def _iter_judgement_lines(judgement: Judgement, trace: Trace, max_length: int | None) -> Iterator[str]:
    yield f"Judge ({_describe_verdict(judgement)}): {format_excerpt(judgement.reason, MAX_BLOCK_LENGTH)}"
    statuses = {name: "pass" if passed else "fail" for name, passed in (judgement.dimensions or {}).items()}
    citations_by_dimension: dict[str, list[Citation]] = {name: [] for name in statuses}
    for citation in judgement.citations or ():
        citations_by_dimension.setdefault(citation.dimension or "", []).append(citation)
    for dimension, citations in citations_by_dimension.items():
        yield f"  {statuses.get(dimension, 'n/a'):<5} {dimension}"
        for citation in citations:
            source = format_line(_describe_source(citation, trace))
            yield f'        {format_line(citation.claim)} In {source}: "{format_line(citation.quote)}"'
    if judgement.suggestion:
        yield f"Suggestion: {format_excerpt(judgement.suggestion, MAX_BLOCK_LENGTH)}"

    votes = judgement.votes or []
    for vote in votes:
        if len(votes) > 1:
            role = "Adjudicator" if vote.adjudicator else "Vote of"
            yield f"{role} {vote.model} ({_describe_verdict(vote)}): {format_line(vote.problem or vote.reason or '')}"
        for reply in vote.raw or ():
            yield from _iter_block_lines("replied", reply, max_length)


def _describe_source(citation: Citation, trace: Trace) -> str:
    for step in trace.steps:
        if step.id == citation.step:
            return f"the call of {step.name}" if step.kind == "call" else f"the {step.kind} {step.id}"
    return citation.file or f"the {citation.record or citation.step}"


def _describe_verdict(opinion: Judgement | Vote) -> str:
    if opinion.passed is None:
        return "no verdict"
    text = "pass" if opinion.passed else "fail"
    if opinion.score is not None:
        text += f", score {opinion.score:.3g}"
    if opinion.confidence is not None:
        text += f", confidence {opinion.confidence:.3g}"
    return text
