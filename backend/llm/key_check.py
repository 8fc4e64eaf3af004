"""Verify an API key with a request that costs nothing."""

import logging
import re
from typing import Any

lazy import httpx2

from ..system.urls import is_loopback_url

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
# The 401 response for a key that may call models but not list them.
_INSUFFICIENT_SCOPE_PATTERN = re.compile(rb"scope|not supported")
_GOOGLE_INVALID_KEY_REASON = b"API_KEY_INVALID"


def check_api_key(method: str, url: str, headers: dict[str, str], body: Any = None) -> str | None:
    """Send one request, and report whether the service rejects its credentials.

    An outage is not reported, because it may end before the trials start.

    Args:
        method: The HTTP method.
        url: The URL to request.
        headers: The headers, including the credentials.
        body: A JSON body, if any.

    Returns:
        An error message whose subject is the service, such as "rejected the key (401)", or None.
    """
    trust_env = not is_loopback_url(url)
    try:
        with httpx2.stream(
            method, url, headers=headers, json=body, timeout=_TIMEOUT_SECONDS, trust_env=trust_env
        ) as response:
            logger.debug("key check at %s returned HTTP %d", response.url.host, response.status_code)
            return f"rejected the key ({response.status_code})" if _is_key_rejected(response) else None
    except httpx2.InvalidURL, httpx2.UnsupportedProtocol:
        return "is not an http(s) URL"
    except httpx2.LocalProtocolError, UnicodeEncodeError:
        return "cannot be sent this key, which contains a line break or another invalid character"
    except httpx2.HTTPError as error:
        logger.debug("key check failed with %s", type(error).__name__)
        return None


def _is_key_rejected(response: httpx2.Response) -> bool:
    if response.status_code == 401:
        return not _INSUFFICIENT_SCOPE_PATTERN.search(response.read())
    return response.status_code == 400 and _GOOGLE_INVALID_KEY_REASON in response.read()
