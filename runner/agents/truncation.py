"""The size limit on text that the harness sends to a model."""

from ...contract.formatting import truncate_middle

MAX_TOOL_OUTPUT_LENGTH = 40_000


def truncate_for_model(text: str, max_length: int = MAX_TOOL_OUTPUT_LENGTH) -> str:
    """Keep `max_length` characters of `text`: three quarters from its start and one quarter from its end."""
    tail_length = max_length // 4
    marker = "\n[{count:,} characters left out]\n"
    return truncate_middle(text, head_length=max_length - tail_length, tail_length=tail_length, marker=marker)
