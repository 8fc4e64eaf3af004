"""Renders a report as SARIF 2.1.0."""

import re
from typing import Any
from urllib.parse import quote as percent_encode

from ....contract import hash_json
from ....contract.formatting import format_excerpt
from ..findings import RULE_DESCRIPTIONS, Finding, collect_findings
from ..model import ChangeReport

_SCHEMA_URL = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_MAX_NOTIFICATIONS = 100
_MAX_MESSAGE_LENGTH = 1000


def _build_message(text: str) -> dict[str, str]:
    """Escape the square brackets and braces in `text`, which denote links and placeholders in a SARIF message."""
    escaped_text = re.sub(r"[\\\[\]]", r"\\\g<0>", format_excerpt(text, _MAX_MESSAGE_LENGTH))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", escaped_text)}


def _build_result(finding: Finding) -> dict[str, Any]:
    location = {
        "artifactLocation": {"uri": percent_encode(finding.path), "uriBaseId": "%SRCROOT%"},
        # GitHub does not display a result that has no line.
        "region": {"startLine": max(finding.line, 1)},
    }
    properties: dict[str, Any] = {"checks": finding.check_ids}
    if finding.severity:
        properties["severity"] = finding.severity
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(RULE_DESCRIPTIONS).index(finding.rule),
        "level": finding.level,
        "message": _build_message(f"{finding.title}: {finding.evidence}"),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"finding/v1": hash_json([finding.rule, finding.path, finding.title, finding.line])},
        "properties": properties,
    }


def render_sarif(report: ChangeReport) -> dict[str, Any]:
    """Return the SARIF log for `report`.

    An empty result list is not an approval, so failures and unverified areas are included as notifications.
    """
    notifications = [("error", text) for text in report.failures] + [("warning", text) for text in report.unverified]
    driver = {
        "name": "trace-evals",
        "version": report.tool_version,
        "rules": [{"id": rule, "shortDescription": {"text": text}} for rule, text in RULE_DESCRIPTIONS.items()],
    }
    invocation = {
        "executionSuccessful": not report.failures,
        "exitCode": report.exit_code,
        "toolExecutionNotifications": [
            {"level": level, "message": _build_message(text)} for level, text in notifications[:_MAX_NOTIFICATIONS]
        ],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_build_result(finding) for finding in collect_findings(report)],
        "properties": {
            "mode": report.mode,
            "base": report.change.base,
            "head": report.change.head,
            "needsPerson": bool(report.review_reasons),
        },
    }
    return {"$schema": _SCHEMA_URL, "version": "2.1.0", "runs": [run]}
