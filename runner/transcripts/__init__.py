"""Convert agent output to transcripts, for both live trials and `evals import`."""

lazy from .formats import FORMATS, create_parser
lazy from .limits import MAX_TEXT_BYTES
lazy from .parser import TranscriptParser
lazy from .transcript import Transcript
lazy from .values import extract_text, get_time_ms

__all__ = [
    "FORMATS",
    "MAX_TEXT_BYTES",
    "Transcript",
    "TranscriptParser",
    "create_parser",
    "extract_text",
    "get_time_ms",
]
