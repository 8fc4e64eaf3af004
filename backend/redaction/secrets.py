"""Find the secrets in variables, command lines and `.env` files, and the secret parts of composite values."""

import base64
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from io import StringIO
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

lazy from dotenv.parser import parse_stream

from ...contract import is_list, is_object, parse_json

MIN_SECRET_LENGTH = 8
_SECRET_NAME_PATTERN = re.compile(
    r"(?:^|[_-])(?:(?:API)?KEY|PAT|PASS|PW|AUTH)$|[_-]PWD$"
    r"|TOKEN(?!S|IZER)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE",
    re.IGNORECASE,
)
# The suffixes of names such as `--token-file` and `token_uri`, whose values describe a secret but are not one.
_METADATA_NAME_PATTERN = re.compile(r"[_-](?:FILE|PATH|DIR|UR[IL]|ENDPOINT|TYPE|METHOD|ENV|NAME)$", re.IGNORECASE)
_SETTING_NAME_PATTERN = re.compile(
    r"(?:^|_)(?:ENV|ENVIRONMENT|MODE|MODEL|LEVEL|VERSION|HOST|HOSTNAME|REGION|NAME|LOCALE|LANG|TZ|TIMEZONE|DIR|FILE|PATH)$",
    re.IGNORECASE,
)
_SETTING_VALUE_PATTERN = re.compile(r"[a-z]+|\.{0,2}/.*|https?://(?:localhost|127\.0\.0\.1)(?::\d+)?/?")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_BASE64_KEY_PATTERN = re.compile(r"(?=.*\d)(?=.*[A-Z])[A-Za-z0-9+/]{32,}=*")
_URL_USER_INFO = re.compile(r"://(?P<user>[^\s/:@]*)(?::(?P<password>[^\s/]+))?@")
_AUTHORIZATION_VALUE = re.compile(r"(?:^|:\s*)(?P<scheme>Bearer|Basic|Token|ApiKey)\s+(\S+)\s*$", re.IGNORECASE)
_HEADER_LINE = re.compile(r"([\w-]+):\s*(?!//)(.+)")
_KEY_VALUE_PAIR = re.compile(r"""(?:^|[\s?&;,#])([\w.-]+)=(?:"([^"]*)"|'([^']*)'|([^\s&;?]+)(?![^\s&;]))""")
_SECRET_PARAMETER_NAMES = ("sig", "signature", "x-amz-signature", "x-goog-signature", "pwd")
# The passwords of local development databases. They are ordinary words, so they are masked only inside their URL.
_DEFAULT_PASSWORDS = ("password", "postgres", "changeme")
_MAX_JSON_DEPTH = 10


def is_secret_name(name: str) -> bool:
    """Return whether the variable, header, option or JSON key `name` suggests that its value is a secret."""
    return _SECRET_NAME_PATTERN.search(_CAMEL_CASE_BOUNDARY.sub("_", name)) is not None


def find_secrets(environ: Mapping[str, str]) -> list[str]:
    """Return the values in `environ` whose names suggest a secret, and the secret parts of all its values.

    Short values, paths and templates are excluded.
    """
    return [secret for name, value in environ.items() for secret in _iter_secrets(name, value)]


def find_secret_parts(value: str) -> list[str]:
    """Return the secrets inside `value`: a URL's password, an authorization token, and secret parameters or keys."""
    return [part for part in _iter_parts(value) if not _is_template(part)]


def find_argument_secrets(arguments: Sequence[str]) -> list[str]:
    """Return the secrets in the command line `arguments`, as in `--api-key X`, `-e TOKEN=X` and `-H 'X-Key: X'`."""
    secrets: list[str] = []
    for previous, argument in pairwise(["", *arguments]):
        name, separator, value = argument.partition("=")
        if separator and re.fullmatch(r"[\w.-]+", name):
            secrets += _iter_field_secrets(name, value)
        if argument.startswith("-"):
            argument = value
        elif previous.startswith("-") and "=" not in previous:
            secrets += _iter_field_secrets(previous, argument)
        if header := _HEADER_LINE.fullmatch(argument):
            secrets += _iter_field_secrets(header[1], header[2])
        secrets += find_secret_parts(argument)
    return secrets


def find_dotenv_secrets(text: str, *, only_secret_names: bool = False) -> list[str]:
    """Return the values in a `.env` file, except plain settings such as `NODE_ENV=production`.

    Args:
        text: The content of the file.
        only_secret_names: Return only the values whose names suggest a secret, and the secret parts of the others.
    """
    secrets: list[str] = []
    for name, value, original, _ in parse_stream(StringIO(text)):
        if not (name and value):
            continue
        secrets += _iter_secrets(name, value)
        if len(value) < MIN_SECRET_LENGTH:
            if is_secret_name(name):
                # A short value occurs in unrelated text, so only the whole assignment is masked.
                assignment = original.string[original.string.rfind(name + "=") :].strip()
                secrets.append(assignment if assignment.startswith(name + "=") else f"{name}={value}")
        elif not (only_secret_names or _is_template(value) or _is_plain_setting(name, value)):
            secrets.append(value)
    return secrets


def _is_plain_setting(name: str, value: str) -> bool:
    return bool(_SETTING_NAME_PATTERN.search(name) or _SETTING_VALUE_PATTERN.fullmatch(value))


def _is_template(value: str) -> bool:
    return "${" in value or "{{" in value


def _is_path(value: str) -> bool:
    """Return whether `value` is an absolute path. One in 64 base64 keys also starts with a slash."""
    return value.startswith("/") and (not _BASE64_KEY_PATTERN.fullmatch(value) or os.path.exists(value))


def _iter_secrets(name: str, value: str) -> Iterator[str]:
    if len(value) < MIN_SECRET_LENGTH:
        return
    if is_secret_name(name) and not (_is_path(value) or "${" in value):
        yield value
        if "cookie" in name.lower():
            cookie_values = (cookie.partition("=")[2].strip() for cookie in value.split(";"))
            yield from (cookie_value for cookie_value in cookie_values if len(cookie_value) >= MIN_SECRET_LENGTH)
    yield from find_secret_parts(value)


def _iter_field_secrets(name: str, value: str) -> Iterator[str]:
    """Like `_iter_secrets`, for an option, a parameter or a JSON key."""
    if _METADATA_NAME_PATTERN.search(_CAMEL_CASE_BOUNDARY.sub("_", name)) or _is_template(value):
        return iter(find_secret_parts(value))
    return _iter_secrets("secret" if name.lower() in _SECRET_PARAMETER_NAMES else name, value)


def _iter_parts(value: str) -> Iterator[str]:
    if value.lstrip().startswith(("{", "[")) and (is_object(document := parse_json(value)) or is_list(document)):
        yield from _iter_json_secrets("", document, _MAX_JSON_DEPTH)
        return
    for user_info in _URL_USER_INFO.finditer(value):
        yield from _iter_credentials(user_info["user"], user_info["password"])
    if authorization := _AUTHORIZATION_VALUE.search(value):
        token = authorization[2]
        if len(token) >= MIN_SECRET_LENGTH:
            yield token
        if authorization["scheme"].lower() == "basic":
            with suppress(ValueError):
                user, _, password = base64.b64decode(token).decode().partition(":")
                yield from _iter_credentials(user, password)
    for pair in _KEY_VALUE_PAIR.finditer(value):
        name, text = pair[1], pair[2] or pair[3] or pair[4] or ""
        if is_secret_name(name) or name.lower() in _SECRET_PARAMETER_NAMES:
            for form in {text, unquote(text)}:
                if len(form) >= MIN_SECRET_LENGTH and not (_is_path(form) or _METADATA_NAME_PATTERN.search(name)):
                    yield form


def _iter_credentials(user: str, password: str | None) -> Iterator[str]:
    """Yield the secrets in a URL's `user` and `password`. Without a password, a long `user` is a token."""
    if not password:
        if len(user) >= 2 * MIN_SECRET_LENGTH:
            yield user
        return
    for form in {password, unquote(password)}:
        if len(form) >= MIN_SECRET_LENGTH and form != user and form not in _DEFAULT_PASSWORDS:
            yield form
        else:
            yield f"{user}:{form}" if user else f":{form}@"
    if len(user) >= 4 * MIN_SECRET_LENGTH:  # As in `https://TOKEN:x-oauth-basic@host`.
        yield user


def _iter_json_secrets(name: str, value: Any, remaining_depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield from _iter_field_secrets(name, value)
    elif remaining_depth and is_object(value):
        for key, item in value.items():
            yield from _iter_json_secrets(key, item, remaining_depth - 1)
    elif remaining_depth and is_list(value):
        for item in value:
            yield from _iter_json_secrets(name, item, remaining_depth - 1)
