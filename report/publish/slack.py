"""A digest for each owner, sent to a Slack incoming webhook. A webhook URL is a secret, and is never printed."""

import logging
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple, Self

lazy import httpx2

from ...backend.retry import BackoffPolicy, parse_retry_after
from ...contract import UsageError, suggest_name
from ...contract.analysis.grouping import compute_rate
from ...contract.formatting import escape_unprintable, format_excerpt, format_overflow
from ...contract.results.summary_text import format_agent_title, format_rate, list_caveats
from ..data.report import Report
from ..formats.common import format_change, format_fix_counts, format_fix_title, list_fix_details

logger = logging.getLogger(__name__)

WEBHOOK_VARIABLE = "SLACK_WEBHOOK_URL"
UNOWNED = "unowned"
_MAX_FIXES = 5
_MAX_SECTION_LENGTH = 3000
_REQUEST_TIMEOUT_SECONDS = 15
_MAX_RETRIES = 2
_MAX_RETRY_DELAY_SECONDS = 30
# Slack allows one message a second on each webhook.
_BACKOFF = BackoffPolicy(initial_seconds=1, multiplier=1, max_seconds=1)


class SendResult(NamedTuple):
    """The owners whose digest was delivered, and an error message for each of the others."""

    owners: list[str]
    failures: list[str]


@dataclass(frozen=True, slots=True)
class Recipients:
    """The owners to notify."""

    webhooks: dict[str, str | None]
    """The webhook URL of each owner, or None if none is configured."""

    @classmethod
    def from_report(cls, report: Report, environ: Mapping[str, str], selected_owners: Sequence[str] = ()) -> Self:
        """Look up the webhook of each owner, without sending anything.

        Args:
            report: The report whose owners to notify.
            environ: The environment variables, which hold the webhook URLs.
            selected_owners: If not empty, only these owners are notified.

        Raises:
            UsageError: An owner is unknown, a webhook is not a URL, or no webhook is set.
        """
        owners = _list_owners(report)
        if unknown := [owner for owner in selected_owners if owner not in owners]:
            raise UsageError(*(f"this run has no owner '{owner}'; {suggest_name(owner, owners)}" for owner in unknown))
        webhooks = {owner: _find_webhook(owner, environ) for owner in selected_owners or owners}
        if webhooks and not any(webhooks.values()):
            example = _get_owner_variable(next(iter(webhooks)))
            raise UsageError(
                f"--slack needs a webhook; export {WEBHOOK_VARIABLE}, or one for each owner, such as {example}"
            )
        return cls(webhooks)

    def send_digests(self, report: Report, link: str | None = None) -> SendResult:
        """Send each owner a digest of `report`, with the page's URL `link`. One failure does not stop the others."""
        result = SendResult(owners=[], failures=[])
        with httpx2.Client(timeout=_REQUEST_TIMEOUT_SECONDS) as client:
            for owner, url in self.webhooks.items():
                if url:
                    error = _post_message(client, url, build_digest(report, owner, link))
                else:
                    error = f"neither {_get_owner_variable(owner)} nor {WEBHOOK_VARIABLE} is set"
                if error:
                    result.failures.append(f"the digest for {owner} was not delivered: {error}")
                else:
                    result.owners.append(owner)
        return result


def build_digest(report: Report, owner: str, link: str | None) -> dict[str, Any]:
    """Return the Slack message with the pass rates and fixes of `owner` in `report`, and the page's URL `link`."""
    summary = report.summary
    run = summary.run
    title = f"{run.kind or 'Evals'} of {run.suite} for {format_excerpt(owner, 80)}, run {run.id}"
    overview = [title, *(f"{caveat}." for caveat in list_caveats(summary))]
    owner_trials = [trial for trial in summary.trials if (trial.owner or UNOWNED) == owner]
    for agent in summary.agents:
        if trials := [trial for trial in owner_trials if trial.agent == agent.agent]:
            overview.append(f"{format_agent_title(agent, summary)} passed {format_rate(compute_rate(trials))}")
    if change := report.owner_changes.get(None if owner == UNOWNED else owner):
        overview.append(format_change(change))
    blocks = [_build_text_section(overview)]
    groups = [group for group in report.fix_first if owner in (group.owner or UNOWNED, group.fix_owner)]
    for rank, group in enumerate(groups[:_MAX_FIXES], 1):
        heading = f"Fix {rank}. {format_excerpt(format_fix_title(group))}"
        details = [f"{label}: {text}" for label, text in list_fix_details(group)]
        blocks.append(_build_text_section([heading, format_fix_counts(group), *details]))
    if len(groups) > _MAX_FIXES:
        blocks.append(_build_text_section([format_overflow(len(groups) - _MAX_FIXES, " in the report")]))
    if link:
        anchor = f"<{_escape_text(link).replace('|', '%7C')}|Open the report>"
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": anchor, "verbatim": True}})
    return {
        "text": _escape_text(title),
        "blocks": blocks,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _list_owners(report: Report) -> list[str]:
    """Return the owners of the report's subjects and of its fix groups."""
    owners = [subject.owner for subject in report.subjects] + [
        group.fix_owner or group.owner for group in report.fix_first
    ]
    return sorted({owner or UNOWNED for owner in owners})


def _get_owner_variable(owner: str) -> str:
    return f"{WEBHOOK_VARIABLE}_{re.sub('[^A-Z0-9]+', '_', owner.upper())}"


def _find_webhook(owner: str, environ: Mapping[str, str]) -> str | None:
    for variable in (_get_owner_variable(owner), WEBHOOK_VARIABLE):
        if url := environ.get(variable, "").strip():
            if not re.fullmatch(r"https?://\S+", url):
                raise UsageError(f"{variable} is not a URL; set it to the address of a Slack incoming webhook")
            return url
    return None


def _escape_text(text: str) -> str:
    """Escape `text`, because Slack interprets `<…>` as a mention or a link."""
    return escape(escape_unprintable(text), quote=False)


def _build_text_section(lines: Sequence[str]) -> dict[str, Any]:
    text = _escape_text("\n".join(lines))
    if len(text) > _MAX_SECTION_LENGTH:
        # The limit applies to the escaped text, so remove an entity that the truncation has split.
        text = re.sub(r"&\w*$", "", text[: _MAX_SECTION_LENGTH - 1]) + "…"
    return {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}


def _post_message(client: httpx2.Client, url: str, message: dict[str, Any]) -> str | None:
    """Post `message`, and return an error message or None.

    Only a rate limit is retried, because after any other failure the message may have been delivered.
    """
    retry_index = 0
    while True:
        try:
            response = client.post(url, json=message)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            return f"Slack could not be reached ({type(error).__name__})"
        if response.is_success:
            return None
        delay = _BACKOFF.compute_delay(retry_index, parse_retry_after(response.headers.get("retry-after")))
        if response.status_code != 429 or retry_index == _MAX_RETRIES or delay > _MAX_RETRY_DELAY_SECONDS:
            return _describe_error_response(response)
        logger.debug("Slack's rate limit was reached; retrying in %.0f s", delay)
        time.sleep(delay)
        retry_index += 1


def _describe_error_response(response: httpx2.Response) -> str:
    description = f"Slack returned {response.status_code}"
    # Any body other than one of Slack's error codes may contain the webhook URL.
    if re.fullmatch(r"[a-z_]{1,60}", response.text):
        description += f" {response.text}"
    return description
