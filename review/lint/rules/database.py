"""Detect lines that write to a database, as SQL text or as a call of an ORM or driver."""

import re

from ...syntax.identifiers import split_identifier
from ...vcs.file_types import get_language
from ..file_view import FileVersion

_MAX_RECEIVER_LENGTH = 80
_SQL_WRITE_STATEMENTS = (
    r"(?:INSERT (?:OR \w+ )?INTO|REPLACE INTO|MERGE INTO) \S+ ?(?:\(|VALUES|SELECT|USING|$)|UPDATE \S+ SET\b"
    r"|DELETE FROM \S+(?: WHERE| ?[\"'`;]| ?$)|(?:DROP|ALTER|TRUNCATE) (?:TABLE|DATABASE|SCHEMA|INDEX)\b"
    r"|CREATE (?:UNIQUE )?(?:TABLE|INDEX)\b"
)
_SQL_WRITE = re.compile(rf"\b(?:{_SQL_WRITE_STATEMENTS})|(?i:(?:[\"'`]|^)\s*+(?:{_SQL_WRITE_STATEMENTS}))")
_WRITE_CALL = re.compile(
    r"(?i)\.(?:(?:save|commit|executemany|executescript|upsert|bulk_?(?:create|update|write)|(?:get|update)_or_create"
    r"|(?:insert|update|delete|create|replace)_?(?:one|many))\(|delete\(\))"
)
_AMBIGUOUS_WRITE_CALL = re.compile(r"(?i)(?:\.|::)(exec(?:ute|context)?|create|updates?|delete|insert|destroy)\(")
# Methods that the language's built-in collections, hashes and streams also have.
_BUILT_IN_METHODS = {
    "python": ("update",),
    "javascript": ("update", "delete", "destroy"),
    "typescript": ("update", "delete", "destroy"),
    "rust": ("update",),
}
_DATABASE_RECEIVER = re.compile(
    r"\b(?:db|database|conn|connection|cur|cursor|tx|txn|transaction|objects|repo|repository|prisma|knex|orm|sql|stmt"
    r"|collection|queryset|qs|dao|pool|session|table)\b"
)
_ENTITY_RECEIVER = re.compile(r"\b(?:store|model|entity|(?:record|row|user|account|order|customer|product|invoice)s?)$")
_NON_DATABASE_RECEIVER = re.compile(
    r"\b(?:object|reflect|os|file|map|set|cache|headers?|slices|maps|app|router|requests|httpx?|axios)$"
)
_MODEL_CLASS = re.compile(r"(?<![\w.])[A-Z][a-z]\w*$")
_READ_ONLY_QUERY = re.compile(r"""(?i)\(\s*f?["'`]+\s*(?:select|pragma|explain)\b""")


def is_database_write(version: FileVersion, line: int) -> bool:
    """Return whether `line` of `version` appears to write to a database."""
    code = version.code_lines[line]
    if _SQL_WRITE.search(version.uncommented_lines[line].rstrip()) or _WRITE_CALL.search(code):
        return True
    has_database_call = any(_has_database_receiver(call, version.path) for call in _AMBIGUOUS_WRITE_CALL.finditer(code))
    return has_database_call and not _READ_ONLY_QUERY.search(version.get_statement(line))


def _has_database_receiver(call: re.Match[str], path: str) -> bool:
    """Classify `call` by its receiver's name. The more common the method name, the more evidence is required."""
    preceding_code = call.string[max(call.start() - _MAX_RECEIVER_LENGTH, 0) : call.start()]
    receiver = re.split(r"[\s=,]", preceding_code)[-1]
    receiver_words = " ".join(split_identifier(receiver))
    method = call[1].lower()
    if _NON_DATABASE_RECEIVER.search(receiver_words):
        return False
    if _DATABASE_RECEIVER.search(receiver_words):
        return True
    if method.startswith("exec"):
        return False
    if method == "insert":
        return bool(_MODEL_CLASS.search(receiver))
    if method in _BUILT_IN_METHODS.get(get_language(path) or "", ()):
        return bool(_ENTITY_RECEIVER.search(receiver_words) or _MODEL_CLASS.search(receiver))
    return True
