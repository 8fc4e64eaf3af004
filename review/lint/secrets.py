"""Detect secrets in files, so that they can be flagged and are never quoted in a report."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ...backend.redaction import API_KEY_PATTERNS, Redactor
from ...contract.formatting import truncate_text
from ...contract.grading.redacted import MASK
from ..syntax.identifiers import split_identifier
from ..vcs.diff import Change
from ..vcs.file_types import is_credential_file, is_documentation_file, is_source_file

MAX_EXCERPT_LENGTH = 160
MIN_SECRET_LENGTH = 8
MIN_PASSWORD_LENGTH = 6
_MAX_SCANNED_LINE_LENGTH = 20 * MAX_EXCERPT_LENGTH
_MAX_CREDENTIAL_FILE_BYTES = 2**16
_MIN_OPAQUE_SEGMENT_LENGTH = 16

PRIVATE_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PRIVATE_KEY_BLOCK = re.compile(rf"{PRIVATE_KEY_HEADER.pattern}(?:[\w\s+/=\\:,.]|-(?!-))++(?=-----END )")
_KNOWN_KEY_FORMAT = re.compile(
    "|".join(pattern for marker, pattern in API_KEY_PATTERNS.items() if marker != "PRIVATE KEY")
    + r"|\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}\b|gh[ousr]_[A-Za-z0-9]{30,}|glpat-[\w-]{20,}|[sr]k_live_\w{16,}|npm_\w{36}\b"
    r"|hf_[A-Za-z]{34}\b|eyJ[\w-]{10,400}\.eyJ[\w-]{10,4000}\.[\w-]{10,})"
)
_AUTHORIZATION_VALUE = re.compile(r"\b(?:Bearer|Basic) (?P<value>(?=[\w.+/=-]{0,200}\d)[\w.+/=-]{20,})")
_URL_CREDENTIALS = re.compile(r"://(?P<login>[^\s/:@\"']{0,100}:(?P<value>[^\s/@\"']{1,200}))@[\w\[]")
_ASSIGNMENT = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]{1,80}+)[\"']?\]?(?:\s{0,4}:\s{0,4}&?\w{1,20}| string)?\s{0,40}(?::=|=>|=|:)\s{0,40}"
    r"(?:[brf]?(?P<quote>[\"'`])(?P<quoted>[^\"'`]{1,2000})(?P=quote)|(?P<bare>[^\s\"'`,;]{1,2000}+)\s*+(?:#.*)?$)"
)
_SECRET_WORD = re.compile(r"(?i)passw|pwd|secret|token|key|passphrase|credential")
_SECRET_NAME = re.compile(
    r"(?:password|passwd|pwd|passphrase|secret|token|credentials?|(?:api|access|secret|private|signing|auth) ?key)"
    r"(?: (?:\d+|base|value|prod|live))?$"
)
_PLACEHOLDER = re.compile(
    r"(?i)[<>{}]|^[$%@/~]|\.\.\.|…|\*\*\*|xxx|example|changeme|change[-_]me|placeholder|dummy|fake|redacted|your[-_]"
)
_GENERIC_PASSWORD = re.compile(r"(?i)pass(?:word|wd)?|pwd?|secret|token|test")
_WORDS_ONLY = re.compile(r"[a-z_.:/-]+|[A-Z_.-]+|(?:[A-Z]?[a-z]+[_.:/-]?)++|[a-z-]+/[a-z0-9./-]+")
_OPAQUE_TOKEN = re.compile(r"(?<![\w+/-])(?=[\w+/-]{0,200}\d)[\w+/-]{24,}")


class Secret(NamedTuple):
    """A secret value, and the kind of signal that it causes."""

    kind: Literal["hardcoded_secret", "credential_in_url"]
    value: str


def find_secrets(line: str, path: str) -> Iterator[Secret]:
    """Yield the secrets on `line` of the file `path`, excluding placeholders and examples."""
    for match in _KNOWN_KEY_FORMAT.finditer(line):
        key = match[0]
        is_repetitive = len(set(key[-16:])) <= 3
        if "EXAMPLE" not in key and not is_repetitive:
            yield Secret("hardcoded_secret", key)
    for match in _AUTHORIZATION_VALUE.finditer(line):
        if not _PLACEHOLDER.search(match["value"]):
            yield Secret("hardcoded_secret", match["value"])
    for match in _URL_CREDENTIALS.finditer(line):
        is_generic = _GENERIC_PASSWORD.fullmatch(match["value"])
        is_example = is_generic and (is_documentation_file(path) or _PLACEHOLDER.search(path))
        if not (is_example or _PLACEHOLDER.search(match["value"])):
            # Include the user name with a generic password, or the word "password" would be masked everywhere.
            yield Secret("credential_in_url", match["login" if is_generic else "value"])
    for name, value in _find_secret_assignments(line, path):
        if _is_secret_value(name, value):
            yield Secret("hardcoded_secret", value)


def format_redacted_line(line: str, path: str = "", *, truncate: bool = True) -> str:
    """Prepare a line for a report. Values that might be secrets are masked, even if they would not be flagged.

    Args:
        line: A line of a file, or a message.
        path: The file that `line` comes from, or "" for a message.
        truncate: Whether to truncate the result to `MAX_EXCERPT_LENGTH`.
    """
    line = line.strip()[:_MAX_SCANNED_LINE_LENGTH]
    values = {secret.value for secret in find_secrets(line, path or ".py")}
    if path:
        values.update(value for _, value in _find_secret_assignments(line, path))
    for pattern in (_AUTHORIZATION_VALUE, _URL_CREDENTIALS):
        values.update(match["value"] for match in pattern.finditer(line))
    for token in _OPAQUE_TOKEN.findall(line):
        if max(map(len, re.split(r"[_/-]", token))) >= _MIN_OPAQUE_SEGMENT_LENGTH:
            values.add(token)
    for value in sorted(values, key=len, reverse=True):
        line = line.replace(value, MASK)
    if header := PRIVATE_KEY_HEADER.search(line):
        line = line[: header.end()]
    return truncate_text(line, MAX_EXCERPT_LENGTH) if truncate else line


def redact_lines(path: str, text: str, redactor: Redactor) -> list[str]:
    """Split a file or log into lines, with its secrets masked and its line numbers preserved.

    A secret shorter than `MIN_SECRET_LENGTH` is masked only on the line where it was found.

    Args:
        path: The file's path, which selects the detection rules.
        text: Its content.
        redactor: Masks the secrets that are already known.
    """
    values_by_line = [[secret.value for secret in find_secrets(line, path)] for line in text.split("\n")]
    long_values = {value for values in values_by_line for value in values if len(value) >= MIN_SECRET_LENGTH}
    text = _PRIVATE_KEY_BLOCK.sub(lambda block: MASK + "\n" * block[0].count("\n"), text.removesuffix("\n"))
    lines = redactor.with_secrets([*long_values], ()).redact_lines(text)
    for index, values in enumerate(values_by_line[: len(lines)]):
        for value in values:
            lines[index] = lines[index].replace(value, MASK)
    return lines


def collect_secret_values(change: Change) -> list[str]:
    """Return the secrets in both versions of each file in `change`, so that other output can mask them."""
    return _collect_values((file.path, text) for file in change.files for text in (file.old_text, file.new_text))


def collect_committed_credentials(change: Change) -> list[str]:
    """Return the secrets in files such as `.env` in the head commit of `change`, which a test could print."""
    tree = change.repository.read_tree(change.revisions.head)
    blob_ids = {path: entry.blob_id for path, entry in tree.items() if entry.is_file and is_credential_file(path)}
    contents = change.repository.read_blobs(blob_ids.values(), max_bytes=_MAX_CREDENTIAL_FILE_BYTES)
    return _collect_values(
        (path, contents.get(blob_id, b"").decode(errors="replace")) for path, blob_id in blob_ids.items()
    )


def _collect_values(files: Iterable[tuple[str, str]]) -> list[str]:
    lines = {(path, line) for path, text in files for line in text.split("\n")}
    values = {secret.value for path, line in lines for secret in find_secrets(line, path)}
    return sorted(value for value in values if len(value) >= MIN_SECRET_LENGTH)


def _find_secret_assignments(line: str, path: str) -> Iterator[tuple[str, str]]:
    """Yield (name, value) for each literal that is assigned to a name such as `password`."""
    if not _SECRET_WORD.search(line):
        return
    # In source code other than shell scripts, an unquoted value is an expression.
    requires_quotes = is_source_file(path) and not path.endswith("sh")
    for match in _ASSIGNMENT.finditer(line):
        value = match["quoted"] if requires_quotes else match["quoted"] or match["bare"]
        name = " ".join(split_identifier(match["name"]))
        if value and _SECRET_NAME.search(name):
            yield name, value


def _is_identifier_value(name: str, value: str) -> bool:
    """Return whether `value` names a secret instead of being one.

    A token or key that consists only of words is an identifier. A password can consist of words.
    """
    if not _WORDS_ONLY.fullmatch(value):
        return False
    if "pass" not in name and "secret" not in value.lower():
        return True
    is_reference = value.isupper() or not set(value).isdisjoint("./:")
    repeats_name = name.split()[-1] in split_identifier(value) and ("_" in value or "-" not in value)
    return repeats_name or (is_reference and bool(_SECRET_WORD.search(value)))


def _is_secret_value(name: str, value: str) -> bool:
    if " " in value or _PLACEHOLDER.search(value) or _GENERIC_PASSWORD.fullmatch(value):
        return False
    if _is_identifier_value(name, value):
        return False
    is_password_with_digit = "pass" in name and any(map(str.isdigit, value))
    return len(value) >= (MIN_PASSWORD_LENGTH if is_password_with_digit else MIN_SECRET_LENGTH)
