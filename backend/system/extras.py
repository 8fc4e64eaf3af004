"""The error for a missing optional dependency, with the command that installs it."""

import shlex
from urllib.parse import unquote, urlsplit
lazy from importlib.metadata import PackageNotFoundError, distribution

from ...contract import UsageError, is_object, parse_json


def build_missing_extra_error(extra: str, package: str, purpose: str) -> UsageError:
    """Build the error for an optional dependency that is not installed.

    Args:
        extra: The extra of trace-evals that provides `package`.
        package: The missing package.
        purpose: The feature that needs it, as the subject of a sentence.
    """
    return UsageError(f"{purpose} needs {package}, which is not installed; run: {_build_install_command(extra)}")


def _build_install_command(extra: str) -> str:
    """trace-evals is not on PyPI, so the command names the URL that it was installed from (PEP 610)."""
    try:
        direct_url = parse_json(distribution("trace-evals").read_text("direct_url.json") or "")
    except PackageNotFoundError:
        direct_url = None
    if not is_object(direct_url):
        return f"pip install '.[{extra}]' (in a checkout of trace-evals)"
    url: str = direct_url["url"]
    if direct_url.get("dir_info", {}).get("editable"):
        return "pip install -e " + shlex.quote(f"{unquote(urlsplit(url).path)}[{extra}]")
    if vcs_info := direct_url.get("vcs_info"):
        url = f"{vcs_info['vcs']}+{url}@{vcs_info['commit_id']}"
    return "pip install " + shlex.quote(f"trace-evals[{extra}] @ {url}")
