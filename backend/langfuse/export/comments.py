"""One comment on each judged trial that did not pass. Langfuse can neither edit nor delete a comment."""

import re
from itertools import count

from ....contract import TrialResult
from ..client import LangfuseClient
from ..errors import RequestRejectedError, TransientError
from .context import ExportContext
from .outbox import DONE, build_comment_item

COMMENT_MARKER = "trace-evals verdict"
# The server's limit is 5,000 UTF-16 code units, and a character takes at most two.
MAX_COMMENT_LENGTH = 2400
_MAX_REASONS = 4
_MAX_CITATIONS = 3
_MARKDOWN_CHARACTERS = re.compile(r"[\\`*_\[\]<>#|!@~]")
# A new trace takes a while to become readable, so its retries skip the shortest delays.
_FIRST_RETRY_INDEX = 2


def list_pending_comments(context: ExportContext) -> list[TrialResult]:
    """Return the results in the run of `context` whose comment has not been sent.

    A judgement without a verdict gets no comment, because a later judgement could not replace it.
    """
    return [
        result
        for result in context.store.load_summary(context.run).notable_results
        if result.verdict != "pass"
        and result.judgement
        and result.judgement.passed is not None
        and context.outbox.get_state(build_comment_item(result.trace)) != DONE
    ]


def send_comments(context: ExportContext, new_trace_ids: set[str]) -> None:
    """Send the pending comments of `context`. Traces in `new_trace_ids` are known to have no comment yet."""
    for result in list_pending_comments(context):
        if result.trace in new_trace_ids or not _has_comment(context.client, result.trace):
            _post_comment(context.client, result)
        context.outbox.set_states({build_comment_item(result.trace): DONE})
        context.client.retry_budget.record_progress()


def _format_comment(result: TrialResult) -> str:
    heading = f"**{COMMENT_MARKER}: {result.verdict}**"
    if result.fix_area:
        heading += f" (fix: {_escape_markdown(result.fix_area)})"
    lines = [heading, ""]
    judgement = result.judgement
    if judgement and judgement.suggestion:
        lines += [f"Suggestion: {_escape_markdown(judgement.suggestion, 600)}", ""]
    lines += (f"- {_escape_markdown(reason)}" for reason in result.reasons[:_MAX_REASONS])
    if judgement and judgement.citations:
        for citation in judgement.citations[:_MAX_CITATIONS]:
            location = _escape_markdown(citation.step or citation.file or citation.record or "")
            quote = _escape_markdown(citation.quote, 150)
            lines.append(f'- {_escape_markdown(citation.claim)} ({location}: "{quote}")')
    return "\n".join(lines)[:MAX_COMMENT_LENGTH]


def _escape_markdown(text: str, max_length: int = 350) -> str:
    """Return the first `max_length` characters of the untrusted `text` as one line of literal Markdown."""
    return _MARKDOWN_CHARACTERS.sub(r"\\\g<0>", " ".join(text.split())[:max_length])


def _has_comment(client: LangfuseClient, trace_id: str) -> bool:
    comments = client.iter_rows("comments", is_progress=False, objectType="TRACE", objectId=trace_id)
    return any(COMMENT_MARKER in comment["content"] for comment in comments)


def _post_comment(client: LangfuseClient, result: TrialResult) -> None:
    body = {
        "projectId": client.connect().project_id,
        "objectType": "TRACE",
        "objectId": result.trace,
        "content": _format_comment(result),
    }
    for retry_index in count(_FIRST_RETRY_INDEX):
        try:
            client.create_resource("comments", body, lambda: _has_comment(client, result.trace))
            return
        except RequestRejectedError as error:
            # A 404 means that the trace is not readable yet.
            if error.status != 404:
                raise
            client.wait_before_retry(TransientError(str(error)), retry_index, "POST", "comments")
