"""Distinguish an agent's own crash from an infrastructure error."""

import signal

from ...backend import ProcessResult
from ..transcripts import TranscriptParser

# A user, a supervisor or the kernel's out-of-memory killer sends these. A shell reports a signal as 128 + its number.
_EXTERNAL_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
_EXTERNAL_EXIT_CODES = frozenset(code for number in _EXTERNAL_SIGNALS for code in (-number, 128 + number))
_LAUNCH_FAILURE_EXIT_CODES = (126, 127)


def has_crashed(parser: TranscriptParser, result: ProcessResult, *, is_user_program: bool) -> bool:
    """Return whether the agent's output is incomplete or malformed because its process failed by itself.

    Args:
        parser: The parser that has read the process's output.
        result: How the process ended.
        is_user_program: Whether the program is the user's own. An agent CLI that exits before its first event has
            rejected the harness's configuration, which is an infrastructure error.
    """
    fault = parser.transcript.fault
    if not (fault and fault.kind == "stream" and result.exit_code) or result.stop_reason or parser.is_retrying:
        return False
    if result.exit_code in _EXTERNAL_EXIT_CODES:
        return False
    return parser.is_recognized or (is_user_program and result.exit_code not in _LAUNCH_FAILURE_EXIT_CODES)


def record_crash(parser: TranscriptParser) -> None:
    """Replace the stream fault in the transcript of `parser` with a crash, which fails the trial without a retry."""
    transcript = parser.transcript
    if transcript.fault:
        transcript.add_note(transcript.fault.message)
    transcript.fault = None
    transcript.ending = "crashed"
    transcript.exit_code_counts = True
    if transcript.calls_recorded == "all":
        transcript.calls_recorded = "some"
