"""The format of a judge's reply, and its validation against the rubric and the trial.

The error messages in this module are sent to the model, and use the terms of `prompts/rules.j2`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from ..contract import Citation, EvalsError, is_object, parse_json, quote_value
from ..contract.formatting.prompt_sections import PromptSection, find_quote_error, has_passage

MAX_FINDINGS = 12
PASSING_SCORE = 50
_MAX_ERRORS = 8
# The whole reply must be one object. A search within prose could match a verdict that is quoted from the session.
_REPLY_PATTERN = re.compile(r"(?:<think>.*?</think>\s*)?(?:```(?:json)?(.*)```|(.*))", re.DOTALL | re.IGNORECASE)

NonEmptyText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class Finding(_StrictModel):
    """A claim about one dimension, with a quote from the section whose id is `exhibit`."""

    dimension: str
    exhibit: str
    quote: NonEmptyText
    claim: NonEmptyText


class Reply(_StrictModel):
    """A judge's verdict and its evidence."""

    findings: list[Finding] = Field(min_length=1)
    dimensions: dict[str, Literal["pass", "fail", "not_applicable"]]
    reason: NonEmptyText
    verdict: Literal["pass", "fail"]
    score: float = Field(ge=0, le=100)
    confidence: float = Field(ge=0, le=1)
    fix_area: str | None = None
    suggestion: str | None = None

    @property
    def passed(self) -> bool:
        """Whether `verdict` is "pass"."""
        return self.verdict == "pass"


class InvalidReplyError(EvalsError):
    """A reply is malformed or inconsistent. The message is sent back to the model."""


@dataclass(frozen=True, slots=True)
class ReplyValidator:
    """Validates replies against the ids of a rubric's `dimensions` and a profile's `fix_areas`."""

    dimensions: Sequence[str]
    fix_areas: Sequence[str]

    def build_schema(self) -> dict[str, Any]:
        """Return the JSON schema of a reply. The findings come first, so that the verdict is conditioned on them."""
        string = {"type": "string"}
        number = {"type": "number"}
        null = {"type": "null"}
        finding = _build_object_schema(
            dimension=_build_enum_schema(*self.dimensions), exhibit=string, quote=string, claim=string
        )
        dimension_result = _build_enum_schema("pass", "fail", "not_applicable")
        return _build_object_schema(
            findings={"type": "array", "items": finding, "minItems": 1, "maxItems": MAX_FINDINGS},
            dimensions=_build_object_schema(**dict.fromkeys(self.dimensions, dimension_result)),
            reason=string,
            verdict=_build_enum_schema("pass", "fail"),
            score=number,
            confidence=number,
            fix_area={"anyOf": [_build_enum_schema(*self.fix_areas), null]} if self.fix_areas else null,
            suggestion={"anyOf": [string, null]},
        )

    def parse_reply(self, text: str, sections: Sequence[PromptSection]) -> Reply:
        """Parse the reply `text`, and verify its quotes against `sections`.

        Raises:
            InvalidReplyError: The reply is invalid. The message lists its errors.
        """
        try:
            reply = Reply.model_validate(_parse_single_object(text))
        except ValidationError as error:
            errors = [f"{'.'.join(map(str, details['loc']))[:80]}: {details['msg']}" for details in error.errors()]
        else:
            errors = [*self._find_rubric_errors(reply), *_find_evidence_errors(reply, sections)]
            if not errors:
                return reply
        raise InvalidReplyError("; ".join(list(dict.fromkeys(errors))[:_MAX_ERRORS]))

    def _find_rubric_errors(self, reply: Reply) -> Iterator[str]:
        results = reply.dimensions
        cited_dimensions = [finding.dimension for finding in reply.findings]
        for name in (*results, *cited_dimensions):
            if name not in self.dimensions:
                yield f"the rubric has no dimension {quote_value(name)}"
        for name in self.dimensions:
            if name not in results:
                yield f"the dimension {name} has no result"
            elif results[name] == "fail" and name not in cited_dimensions:
                yield f"the dimension {name} fails without a finding"
        if reply.fix_area is not None and reply.fix_area not in self.fix_areas:
            yield f"there is no fix area {quote_value(reply.fix_area)}"
        if not reply.passed and self.fix_areas and reply.fix_area is None:
            yield "a fail needs a fix_area"
        if not reply.passed and not (reply.suggestion or "").strip():
            yield "a fail needs a suggestion"
        if reply.passed != (reply.score >= PASSING_SCORE):
            yield f"the verdict {reply.verdict} contradicts the score of {reply.score:g} out of 100"
        if reply.passed and (results.get("taskCompletion") == "fail" or "pass" not in results.values()):
            yield "the verdict pass contradicts the results of the dimensions"


def build_citations(reply: Reply, sections: Sequence[PromptSection]) -> list[Citation]:
    """Convert the findings of a validated `reply` to citations of the trace that `sections` came from."""
    fields_by_id = {section.id: section.citation_fields for section in sections}
    return [
        Citation(claim=finding.claim, quote=finding.quote, dimension=finding.dimension, **fields_by_id[finding.exhibit])
        for finding in reply.findings
    ]


def _build_object_schema(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _build_enum_schema(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise InvalidReplyError("an object in the reply has a key twice")


def _parse_single_object(text: str) -> dict[str, Any]:
    match = _REPLY_PATTERN.fullmatch(text.strip())
    body = (match[1] or match[2] or "") if match else ""
    value = parse_json(body)
    if not is_object(value):
        raise InvalidReplyError("the reply is not one complete JSON object with nothing around it")
    try:
        # orjson cannot detect duplicate keys.
        json.loads(body, object_pairs_hook=_reject_duplicate_keys)
    except RecursionError:
        raise InvalidReplyError("the reply is nested too deeply") from None
    return value


def _find_evidence_errors(reply: Reply, sections: Sequence[PromptSection]) -> Iterator[str]:
    sections_by_id = {section.id: section for section in sections}
    for finding in reply.findings:
        section = sections_by_id.get(finding.exhibit)
        if section is None:
            yield f"the session has no exhibit {quote_value(finding.exhibit)}"
        elif error := find_quote_error(finding.quote, section):
            yield error
    agent_output_ids = {section.id for section in sections if section.is_agent_output}
    if agent_output_ids and agent_output_ids.isdisjoint(finding.exhibit for finding in reply.findings):
        yield "no finding cites a step, a file or the answer"
    for section in sections:
        text = section.render_text()
        if "verdict" in text and "confidence" in text and has_passage(text, f'"{reply.reason}"'):
            yield f"the reply repeats a verdict that is written in {section.id}; give your own"
