"""Classify files by their repository-relative path."""

import re
from typing import Literal

Language = Literal["python", "typescript", "javascript", "go", "rust"]

_LANGUAGE_BY_SUFFIX: dict[str, Language] = {
    **dict.fromkeys(("py", "pyi", "pyw"), "python"),
    **dict.fromkeys(("ts", "tsx", "mts", "cts"), "typescript"),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    "go": "go",
    "rs": "rust",
}
_OTHER_SOURCE_SUFFIX = re.compile(
    r"java|kts?|scala|cs|swift|dart|c|h|cc|cpp|hpp|m|mm|php|rb|exs?|sh|bash|zsh|pl|vue|svelte|sql"
)
_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests?|__tests__|testdata)/"
    r"|(?:^|/)(?:test_[^/]*|tests\.(?:py|rs)|test\.[cm]?[jt]s|conftest\.py)$"
    r"|_test\.(?:go|py|rs)$|_spec\.rb$|\.(?:test|spec)\.[^/]*$|Tests?\.(?:java|kt|cs)$"
)
_AUXILIARY_PATH = re.compile(r"(?:^|/)(?:examples?|scripts?|benchmarks?|benches|docs?|playground)/|\.config\.\w+$")
_DOCUMENTATION_PATH = re.compile(r"(?i)\.(?:txt|po)$|(?:^|/)(?:docs?/|(?:readme|changelog|authors|license)$)")
_LOCK_FILE_PATH = re.compile(
    r"(?:^|/)(?:[^/]*\.lockb?|go\.(?:work\.)?sum|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml)$"
)
_MANIFEST_PATH = re.compile(
    r"(?:^|/)(?:go\.(?:mod|work)|Cargo\.toml|package\.json|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|Gemfile|pom\.xml"
    r"|composer\.json|build\.gradle(?:\.kts)?|environment\.ya?ml|\.gitmodules|[^/]*\.csproj"
    r"|(?:[\w.]*[-_])?(?:requirements|constraints)(?:[-_./][^/]*)?\.(?:txt|in))$"
)
_CREDENTIAL_PATH = re.compile(
    r"(?i)(?:^|/)(?:\.env(?:\.(?!example$|sample$|template$)[^/]*)?|\.(?:npmrc|pypirc|netrc|git-credentials|htpasswd)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)|credentials(?:\.json)?|[^/]*\.(?:pem|key|p12|pfx|jks|keystore|tfstate|tfvars))$"
)


def get_suffix(path: str) -> str:
    """Return the lowercase extension of `path` without the dot, or "" if it has none."""
    name = path.rpartition("/")[2]
    return name.rpartition(".")[2].lower() if "." in name else ""


def get_language(path: str) -> Language | None:
    """Return the language of `path`, or None if there is no parser for it."""
    return _LANGUAGE_BY_SUFFIX.get(get_suffix(path))


def is_source_file(path: str) -> bool:
    """Return whether `path` is source code, including languages that have no parser."""
    suffix = get_suffix(path)
    return suffix in _LANGUAGE_BY_SUFFIX or _OTHER_SOURCE_SUFFIX.fullmatch(suffix) is not None


def is_test_file(path: str) -> bool:
    """Return whether `path` is named like a test or is in a test directory."""
    return _TEST_PATH.search(path) is not None


def is_auxiliary_code(path: str) -> bool:
    """Return whether `path` is an example, script, benchmark or similar file, which is rarely imported or tested."""
    return _AUXILIARY_PATH.search(path) is not None


def is_lock_file(path: str) -> bool:
    """Return whether `path` is a package manager's lock file."""
    return _LOCK_FILE_PATH.search(path) is not None


def is_dependency_file(path: str) -> bool:
    """Return whether `path` is a package manifest or a lock file."""
    return _MANIFEST_PATH.search(path) is not None or is_lock_file(path)


def is_credential_file(path: str) -> bool:
    """Return whether `path` conventionally contains credentials, as `.env` and `*.pem` do."""
    return _CREDENTIAL_PATH.search(path) is not None


def is_markup_file(path: str) -> bool:
    """Return whether `path` is Markdown, reStructuredText or AsciiDoc."""
    return get_suffix(path) in ("md", "mdx", "rst", "adoc")


def is_documentation_file(path: str) -> bool:
    """Return whether `path` is markup or other documentation, and is neither source code nor a dependency file."""
    if is_source_file(path) or is_dependency_file(path):
        return False
    return is_markup_file(path) or _DOCUMENTATION_PATH.search(path) is not None
