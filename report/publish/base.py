"""The interface of a destination for published pages."""

from typing import Protocol

from ...contract import EvalsError

HTML_CONTENT_TYPE = "text/html; charset=utf-8"


class PublishError(EvalsError):
    """The destination could not be reached or written."""


class PublishTarget(Protocol):
    """A destination for published pages."""

    def write_page(self, name: str, page: bytes) -> str:
        """Write `page` atomically under the file name `name`, and return its path or URL.

        Raises:
            PublishError: The page was not written.
        """
        ...
