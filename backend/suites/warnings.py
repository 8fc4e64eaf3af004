"""Warnings about scenarios that are valid but likely to give misleading results."""

import re
from collections.abc import Iterator
from typing import Any

from ...contract import Profile, is_object
from .models import Suite

MAX_TITLE_LENGTH = 60
_QUANTITY_PATTERN = re.compile(r"\d|\b(one|two|three|four|five|ten|twenty|single|first|only)\b", re.IGNORECASE)


def collect_warnings(suite: Suite) -> Iterator[str]:
    """Yield the warnings for `suite`, each with its file position."""
    if not suite.tasks:
        yield suite.profile_file.format_error((), suite.no_scenarios_message)
    for file in suite.files:
        subject = file.data.get("subject")
        if subject and not _is_named_after(file.path.stem, subject):
            yield file.format_error(["subject"], f"the file is not named after its subject, '{subject}'")
        for index, scenario in enumerate(file.data["scenarios"]):
            if is_object(scenario):
                for key, message in _find_scenario_warnings(scenario, subject, suite.profile):
                    yield file.format_error(["scenarios", index, key], message)


def _is_named_after(file_stem: str, subject: str) -> bool:
    return _normalize_name(file_stem) in (_normalize_name(subject), _normalize_name(subject.rpartition("/")[2]))


def _normalize_name(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower()).strip("-")


def _find_scenario_warnings(
    scenario: dict[str, Any], subject: str | None, profile: Profile
) -> Iterator[tuple[str, str]]:
    """Yield the key and the message of each warning."""
    prompt: str = scenario.get("prompt", "")
    has_variables = "vars" in scenario
    if len(scenario.get("title") or "") > MAX_TITLE_LENGTH:
        yield "title", f"the title is over {MAX_TITLE_LENGTH} characters, so charts will truncate it"
    if re.search(r"\btoday\b", prompt, re.IGNORECASE):
        yield "prompt", "the prompt contains 'today', so its correct answer changes daily; name a date"
    if profile.subject_kind == "actor" and not has_variables and not _QUANTITY_PATTERN.search(prompt):
        yield "prompt", "the prompt sets no limit on results, so a run may be slow and costly; ask for a number"
    is_find_scenario = scenario.get("skill") == "find"
    if is_find_scenario and subject and re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", prompt, re.IGNORECASE):
        yield "prompt", f"this find prompt names its subject, '{subject}', so there is nothing to find"
