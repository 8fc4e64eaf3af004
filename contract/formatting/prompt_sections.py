"""Untrusted text in model prompts: delimiting, truncation to a size limit, and verification of quotes."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import groupby

from ..json_values import hash_json, quote_value
from .text import truncate_middle

DELIMITER_LENGTH = 12
_MIN_LENGTH_PER_PRIORITY = 80
# Upper bounds on the markers that replace truncated characters and omitted sections.
_TRUNCATION_MARKER_LENGTH = DELIMITER_LENGTH + 40
_OMISSION_MARKER_LENGTH = DELIMITER_LENGTH + 60
_MIN_QUOTE_LENGTH = 3
# Local model servers parse these chat-template tokens as message boundaries, even inside message content.
_CHAT_TOKEN = re.compile(r"<(?=[|\uff5c]|/?s>|(?:start|end)_of_turn>)|\[(?=/?(?:INST|SYSTEM_PROMPT)\])")
_SPACE_AROUND_PUNCTUATION = re.compile(r" ?([{}\[\]:,]) ?")
_JSON_ESCAPES = re.compile(r'(?:\\(?:["\\/nrt]|u[0-9a-fA-F]{4}))+')


class SectionPriority(IntEnum):
    """A section's relative share of the size limit. Sections with the lowest priority are omitted first."""

    BACKGROUND = 1
    STEP = 2
    ERROR = 8
    OUTCOME = 64


@dataclass(frozen=True, slots=True)
class PromptSection:
    """One delimited block of a prompt, which the prompt templates call an exhibit. `id` and `title` are trusted."""

    id: str
    title: str
    parts: dict[str, str]
    """Untrusted texts by label. An agent or a tool may have written them."""
    priority: SectionPriority
    citation_fields: dict[str, str] = field(default_factory=dict[str, str])
    """The fields of a `Citation` that refers to this section. Empty if it cannot be cited."""

    @property
    def is_agent_output(self) -> bool:
        """Whether the section is a citable, non-blank step or file, as opposed to a record of the harness."""
        is_step_or_file = bool(self.citation_fields) and "record" not in self.citation_fields
        return is_step_or_file and any(map(str.strip, self.parts.values()))

    def render_text(self, truncate: Callable[[str], str] = str) -> str:
        """Join the labelled parts, after applying `truncate` to each."""
        return "\n".join(
            f"{label}: {truncate(text)}" if label else truncate(text) for label, text in self.parts.items()
        )


def escape_chat_tokens(text: str) -> str:
    """Insert a space into each chat-template token in `text`, so that a model server treats it as plain text."""
    return _CHAT_TOKEN.sub(r"\g<0> ", text)


def compute_delimiter(sections: Sequence[PromptSection]) -> str:
    """Return the delimiter for `sections`: a hash of their content, so it is deterministic and cannot be forged."""
    return hash_json([section.parts for section in sections])[:DELIMITER_LENGTH]


def _truncate_part(text: str, max_length: int, delimiter: str) -> str:
    if len(text) <= max_length + _TRUNCATION_MARKER_LENGTH:
        return text
    tail_length = max_length // 3
    marker = f"[{delimiter} cut {{count}} characters]"
    return truncate_middle(text, head_length=max_length - tail_length, tail_length=tail_length, marker=marker)


def _estimate_length(section: PromptSection, length_per_priority: int) -> int:
    """Return an upper bound on the rendered length of `section`, including its delimiters."""
    delimiters_length = 2 * (DELIMITER_LENGTH + len(section.id)) + len(section.title) + 22
    max_part_length = length_per_priority * section.priority + _TRUNCATION_MARKER_LENGTH
    parts_length = sum(len(label) + 3 + min(len(text), max_part_length) for label, text in section.parts.items())
    return delimiters_length + parts_length


def _select_omitted_indexes(sections: Sequence[PromptSection], max_length: int) -> set[int]:
    """Return the indexes to omit so that the other sections fit in `max_length` when truncated to the minimum.

    Sections are omitted in order of priority, and within one priority from the middle of the sequence outward.
    """
    excess = sum(_estimate_length(section, _MIN_LENGTH_PER_PRIORITY) for section in sections) - max_length
    middle = len(sections) / 2
    omitted: set[int] = set()
    for index in sorted(range(len(sections)), key=lambda index: (sections[index].priority, abs(index - middle))):
        if excess <= 0 or sections[index].priority is SectionPriority.OUTCOME:
            break
        # Adjacent omitted sections share one marker.
        added_marker_count = 1 - (index - 1 in omitted) - (index + 1 in omitted)
        excess += added_marker_count * _OMISSION_MARKER_LENGTH
        excess -= _estimate_length(sections[index], _MIN_LENGTH_PER_PRIORITY)
        omitted.add(index)
    return omitted


def render_delimited_sections(sections: Sequence[PromptSection], delimiter: str, max_length: int) -> str | None:
    """Render sections between delimiter lines, truncating and omitting them as needed.

    The judge's templates describe the marker formats, so the two must change together.

    Args:
        sections: The sections, in prompt order.
        delimiter: The result of `compute_delimiter`.
        max_length: The maximum length of the result, in characters.

    Returns:
        The text, or None if even the sections with `OUTCOME` priority do not fit.
    """
    omitted = _select_omitted_indexes(sections, max_length)
    included = [section for index, section in enumerate(sections) if index not in omitted]
    marker_count = sum(index - 1 not in omitted for index in omitted)
    available_length = max_length - _OMISSION_MARKER_LENGTH * marker_count
    length_per_priority = bisect_right(
        range(1, available_length),
        available_length,
        key=lambda candidate: sum(_estimate_length(section, candidate) for section in included),
    )
    if length_per_priority < 2:
        return None
    blocks: list[str] = []
    for is_omitted, entries in groupby(enumerate(sections), lambda entry: entry[0] in omitted):
        group = [section for _, section in entries]
        if is_omitted:
            blocks.append(f"[{delimiter} cut {len(group)} exhibits, {group[0].id} to {group[-1].id}]")
            continue
        for section in group:
            truncate = partial(_truncate_part, max_length=length_per_priority * section.priority, delimiter=delimiter)
            blocks.append(f"[{delimiter} begin {section.id}: {section.title}]")
            blocks.append(section.render_text(truncate))
            blocks.append(f"[{delimiter} end {section.id}]")
    return "\n".join(blocks)


def _normalize_whitespace(text: str) -> str:
    return _SPACE_AROUND_PUNCTUATION.sub(r"\1", " ".join(text.split()))


def _decode_json_escapes(text: str) -> str:
    return _JSON_ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"'), text)


def has_passage(text: str, passage: str) -> bool:
    """Return whether `text` contains `passage`, ignoring differences in whitespace and JSON escapes.

    A number must match in full: "12" is not found in "120".
    """
    normalized_passage = _normalize_whitespace(passage)
    lookbehind = r"(?<!\d)" if normalized_passage[:1].isdigit() else ""
    lookahead = r"(?!\d)" if normalized_passage[-1:].isdigit() else ""
    pattern = re.compile(lookbehind + re.escape(normalized_passage) + lookahead)
    return any(pattern.search(_normalize_whitespace(decode(text))) for decode in (str, _decode_json_escapes))


def _is_informative(passage: str, section: PromptSection) -> bool:
    """Return whether `passage` is a number, a whole part, or a long enough text that is not just a label."""
    if passage.isdecimal() or passage in map(str.strip, section.parts.values()):
        return True
    return sum(map(str.isalnum, passage)) >= _MIN_QUOTE_LENGTH and passage.rstrip(":") not in section.parts


def find_quote_error(passage: str, section: PromptSection) -> str | None:
    """Return the reason that a model's `passage` is not a valid quote from `section`, or None if it is valid."""
    if not _is_informative(passage, section):
        return f"the quote {quote_value(passage)} is too short to show anything"
    if not has_passage(section.render_text(), passage):
        return f"the quote {quote_value(passage)} is not in {section.id}"
    return None
