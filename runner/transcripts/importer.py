"""Read a transcript from agent output that was recorded outside the harness."""

import gzip
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from ...backend import format_path
from ...backend.llm.pricing import with_estimated_cost
from ...contract import MISSING, UsageError, is_list
from .claude_code import ClaudeCodeParser
from .claude_code_session import ClaudeCodeSessionParser
from .codex.session import CodexSessionParser
from .codex.stdout import CodexParser
from .formats import create_parser
from .gemini.saved_session import GeminiSavedSession
from .gemini.session import GeminiSessionParser
from .gemini.stdout import GeminiCliParser
from .json_lines import JsonLinesParser
from .limits import MAX_STREAM_BYTES
from .parser import TranscriptParser
from .transcript import Transcript
from .values import parse_agent_json

_CHUNK_SIZE_BYTES = 2**20
_JSON_DOCUMENT_START = re.compile(rb"\s*(?:\[|\{\s*\n)")


def read_transcript(path: Path, format: str, sessions: Sequence[Path] = ()) -> Transcript:
    """Parse recorded agent output.

    Args:
        path: The agent's stdout, or a session file of Claude Code, Codex or Gemini CLI. It may be gzipped.
        format: A key of `FORMATS`.
        sessions: The session files of the same Codex or Gemini CLI conversation.

    Raises:
        UsageError: A file is unreadable, too large, in another format, or from another conversation.
    """
    parser = create_parser(format)
    if sessions and not isinstance(parser, CodexParser | GeminiCliParser):
        raise UsageError("--session requires --format codex or --format gemini-cli")
    data = _read_file(path)
    if isinstance(parser, JsonLinesParser):
        data = _convert_to_json_lines(data)
    _parse_data(parser, data)
    if isinstance(parser, ClaudeCodeParser) and parser.is_session_file:
        parser = _parse_data(ClaudeCodeSessionParser(path), data)
    elif isinstance(parser, CodexParser):
        if not parser.is_recognized:
            _read_saved_codex_session(parser, path, data)
        _read_codex_sessions(parser, path, sessions)
    elif isinstance(parser, GeminiCliParser):
        if not parser.is_recognized:
            parser = _read_saved_gemini_session(path, data) or parser
        _read_gemini_sessions(parser, path, sessions if parser.is_recognized else ())
    if data and not parser.is_recognized:
        raise UsageError(f"{format_path(path)}:1:1: contains no {format} output; check --format and the file")
    transcript = parser.build_transcript()
    transcript.usage = with_estimated_cost(transcript.usage, transcript.model, parser.get_turn_usages)
    return transcript


def _read_file(path: Path) -> bytes:
    """Return the uncompressed content of `path` in UTF-8. A redirection in PowerShell writes UTF-16."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(MAX_STREAM_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{format_path(path)}: cannot be read ({error}); check the path") from None
    if len(data) > MAX_STREAM_BYTES:
        raise UsageError(f"{format_path(path)}: larger than the limit of {MAX_STREAM_BYTES >> 20} MB")
    return data.decode(json.detect_encoding(data), "replace").encode()


def _convert_to_json_lines(data: bytes) -> bytes:
    """Put each event on its own line, if `data` is one JSON document: an array of events, or an indented event."""
    if not _JSON_DOCUMENT_START.match(data):
        return data
    document = parse_agent_json(data)
    if document is MISSING:
        return data
    return b"".join(json.dumps(event).encode() + b"\n" for event in (document if is_list(document) else [document]))


def _parse_data[Parser: TranscriptParser](parser: Parser, data: bytes) -> Parser:
    """Feed `data` to `parser` as the output of one process, and return `parser`."""
    parser.begin_process(None)
    for offset in range(0, len(data), _CHUNK_SIZE_BYTES):
        parser.feed(data[offset : offset + _CHUNK_SIZE_BYTES])
    parser.end_process(killed=False)
    return parser


def _parse_session[Parser: JsonLinesParser](session: Parser, data: bytes) -> Parser:
    """Feed all of `data` to `session`, and return it. A session without a final event is not a fault."""
    session.feed(data + b"\n")
    return session


def _read_saved_codex_session(parser: CodexParser, path: Path, data: bytes) -> None:
    """If `data` is a session file, give `parser` its steps and the outcome that stdout would report."""
    outcome = _parse_data(CodexSessionParser(), data)
    if outcome.is_recognized:
        parser.add_session(path, _parse_session(CodexSessionParser(), data))
        parser.is_recognized = True
        parser.thread_ids = {outcome.session_id}
        transcript = outcome.transcript
        parser.transcript = Transcript(answer=transcript.answer, ending=transcript.ending, fault=transcript.fault)


def _read_codex_sessions(parser: CodexParser, path: Path, session_paths: Sequence[Path]) -> None:
    sessions = {file: _parse_session(CodexSessionParser(), _read_file(file)) for file in session_paths}
    for session_path, session in sessions.items():
        parser.add_session(session_path, session)
    for session_path, session in sessions.items():
        location = f"{format_path(session_path)}:1:1"
        if not session.is_recognized:
            raise UsageError(f"{location}: not a Codex session file; see ~/.codex/sessions/")
        if parser.is_recognized and session not in parser.get_agent_sessions():
            raise UsageError(f"{location}: belongs to another Codex thread than {format_path(path)}; omit it")


def _read_saved_gemini_session(path: Path, data: bytes) -> GeminiCliParser | None:
    """Return a parser that has read the session file `data`, or None if `data` is not one."""
    session = _parse_session(GeminiSavedSession(), data)
    if not session.is_recognized:
        return None
    try:
        stdout = b"".join(json.dumps(event).encode() + b"\n" for event in session.iter_stdout_events())
    except (AttributeError, LookupError, TypeError) as error:
        raise UsageError(f"{format_path(path)}: a message is malformed ({type(error).__name__})") from None
    parser = _parse_data(GeminiCliParser(), stdout)
    parser.add_session(path, session)
    if session.transcript.fault or session.transcript.calls_recorded != "all":
        parser.mark_calls_incomplete("the session file is malformed, so some calls are not recorded")
    return parser


def _read_gemini_sessions(parser: GeminiCliParser, path: Path, session_paths: Sequence[Path]) -> None:
    for session_path in session_paths:
        session = _parse_session(GeminiSessionParser(), _convert_to_json_lines(_read_file(session_path)))
        parser.add_session(session_path, session)
        if session not in parser.get_agent_sessions():
            location = f"{format_path(session_path)}:1:1"
            raise UsageError(f"{location}: not the session file of {format_path(path)}; see ~/.gemini/tmp/*/chats/")
