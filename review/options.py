"""The options of `evals change lint`, `review`, `plan` and `report`. Each field corresponds to the flag of its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ..contract import UsageError, suggest_name
from .models.documents import REPORT_FILES

REPORT_RESERVE_SECONDS = 30
"""The part of `--deadline` that is reserved for writing the report."""
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION_COMPONENT = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(ms|s|m|h)")
_MIN_DEADLINE_SECONDS = 60
_MAX_DEADLINE_SECONDS = 24 * 3600
_MAX_URL_LENGTH = 2000
_MAX_ITERATIONS = 100
_MAX_PARALLEL = 4


def _validate_count(flag: str, value: int | None, max_value: int) -> None:
    if value is not None and not 1 <= value <= max_value:
        raise UsageError(f"{flag} must be from 1 to {max_value}, but is {value}")


def _is_valid_report_url(url: str) -> bool:
    if len(url) > _MAX_URL_LENGTH or not re.fullmatch(r"[!-~]+", url):
        return False
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "https" and bool(parts.hostname) and parts.username is None


def _validate_revisions(*revisions: str | None) -> None:
    """Reject unprintable revisions, because the report stores them verbatim."""
    for revision in revisions:
        if revision and not revision.isprintable():
            raise UsageError(f"the revision {revision!a} is not printable UTF-8; pass its commit ID instead")


@dataclass(frozen=True, kw_only=True)
class _CommonOptions:
    repo: str | Path = "."
    """A directory in the repository."""
    out: str | Path | None = None
    """The output directory. Defaults to `.probe` in the repository root."""
    ci: bool = False
    """Use exit code 2 when human review is required."""


@dataclass(frozen=True, kw_only=True)
class _FormatOptions(_CommonOptions):
    format: str | Sequence[str] = "markdown,json"
    """Any of `markdown`, `json`, `sarif` and `pr-comment`, as a sequence or a comma-separated string."""
    report_url: str | None = None
    """An HTTPS link to the full report, for the `pr-comment` format."""

    @property
    def formats(self) -> list[str]:
        """The distinct names in `format`."""
        names = self.format.split(",") if isinstance(self.format, str) else self.format
        return list(dict.fromkeys(name.strip() for name in names))

    def __post_init__(self) -> None:
        for name in self.formats:
            if name not in REPORT_FILES:
                raise UsageError(f"unknown --format '{name}'; {suggest_name(name, REPORT_FILES)}")
        if self.report_url is None:
            return
        if not _is_valid_report_url(self.report_url):
            raise UsageError("--report-url must be an https:// URL with no credentials or spaces")
        if "pr-comment" not in self.formats:
            raise UsageError("--report-url applies only to the PR comment; add pr-comment to --format")


@dataclass(frozen=True, kw_only=True)
class _InputOptions(_CommonOptions):
    base: str = "main"
    """The revision to compare with or plan on. The policy is read from it."""
    config: str | Path | None = None
    """A policy file to use instead of the base's `.probe.json`."""
    intent: str | None = None
    """The purpose of the change. Its Markdown list items become acceptance criteria."""
    intent_file: str | Path | None = None
    """A file that contains the intent. Mutually exclusive with `intent`."""


@dataclass(frozen=True, kw_only=True)
class ReportOptions(_FormatOptions):
    """The options of `render_report`. If `input` is set, `out` defaults to its directory."""

    input: str | Path | None = None
    """The stored report. Defaults to `confidence-report.json` in the output directory."""


@dataclass(frozen=True, kw_only=True)
class PlanOptions(_InputOptions):
    """The options of `plan_change`."""

    max_iterations: int | None = None
    """The maximum number of model responses, from 1 to 100. Defaults to the policy's `reviewer.max_iterations`."""

    def __post_init__(self) -> None:
        _validate_count("--max-iterations", self.max_iterations, _MAX_ITERATIONS)
        _validate_revisions(self.base)


@dataclass(frozen=True, kw_only=True)
class LintOptions(_FormatOptions, _InputOptions):
    """The options of `lint_change`."""

    range: str | None = None
    """`A..B` (exact) or `A...B` (from the merge base). Overrides `base`, `head` and `exact`."""
    head: str = "HEAD"
    """The candidate revision."""
    exact: bool = False
    """Compare with the tip of `base` instead of the merge base."""
    impact: bool = True
    """Find the callers and tests of changed functions."""
    plan: str | Path | None = None
    """A `PLAN.json` to check the change against."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _validate_revisions(self.base, self.head, self.range)


@dataclass(frozen=True, kw_only=True)
class ReviewOptions(LintOptions):
    """The options of `review_change`."""

    checks: bool = True
    """Run the policy's commands and the evidence stages."""
    reviewer: bool | None = None
    """Run the reviewer model. None enables it if a model is configured."""
    max_iterations: int | None = None
    """The maximum number of model responses, from 1 to 100. Defaults to the policy's `reviewer.max_iterations`."""
    allow_network: bool = False
    """Allow network access if the policy's `sandbox.network` does too."""
    no_network: bool = False
    """Deny network access to every sandbox. Overrides `allow_network` and `allow_prepare_network`."""
    base_tests: bool = False
    """Run the base's versions of the changed tests on both revisions."""
    impacted_tests: bool = False
    """Run the tests that reach changed functions on both revisions."""
    fuzz: bool = True
    """Fuzz the changed functions, if the policy has a `fuzz` section."""
    cache_dir: str | Path | None = None
    """A directory in which to cache prepared dependencies and passing runs of the base."""
    parallel: int = 1
    """The maximum number of concurrent sandboxes, from 1 to 4."""
    deadline: str | None = None
    """The time limit for the whole review, from `1m` to `24h`."""
    allow_prepare_network: bool = False
    """Allow network access during preparation if the policy's `prepare.network` does too."""
    read_only: bool = False
    """Run no code. The reviewer model can only read."""
    ai_impacts_criticality: bool = False
    """Lower a static signal by one severity level if the model assesses it as `no_risk` and quotes the source."""

    @property
    def deadline_seconds(self) -> float | None:
        """`deadline` in seconds."""
        return None if self.deadline is None else _parse_deadline(self.deadline)

    def __post_init__(self) -> None:
        super().__post_init__()
        _validate_count("--max-iterations", self.max_iterations, _MAX_ITERATIONS)
        _validate_count("--parallel", self.parallel, _MAX_PARALLEL)
        if self.deadline is not None:
            _parse_deadline(self.deadline)
        if self.impacted_tests and not self.impact:
            raise UsageError("--impacted-tests requires the impact analysis; remove --impact=false")
        if (self.base_tests or self.impacted_tests) and (self.read_only or not self.checks):
            stage_flag = "--base-tests" if self.base_tests else "--impacted-tests"
            conflicting_flag = "--read-only" if self.read_only else "--checks=false"
            raise UsageError(f"{stage_flag} runs tests; remove {conflicting_flag}")


def _parse_deadline(text: str) -> float:
    seconds = sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in _DURATION_COMPONENT.findall(text))
    unparsed_text = _DURATION_COMPONENT.sub("", text)
    if unparsed_text or not _MIN_DEADLINE_SECONDS <= seconds <= _MAX_DEADLINE_SECONDS:
        raise UsageError(f"--deadline must be a duration from 1m to 24h, such as 1h30m, but is '{text}'")
    return seconds
