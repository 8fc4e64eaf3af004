"""Debug logging to stderr, with secrets redacted.

Each module logs to `logging.getLogger(__name__)`. Nothing is printed unless `configure_logging` enables it.
"""

import logging
import os
from typing import override

from .system.environment import is_variable_enabled
lazy from ..contract.errors import UsageError
lazy from .redaction import Redactor, find_secrets

DEBUG_VARIABLE = "EVALS_DEBUG"
ROOT_LOGGER_NAME = "trace_evals"
_HANDLER_NAME = "trace_evals.debug"
_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


class RedactingFilter(logging.Filter):
    """Redacts the message, traceback and stack of each record.

    Secrets in the process environment and well-known key formats are always redacted.
    """

    def __init__(self) -> None:
        super().__init__()
        self._redactors = [Redactor(find_secrets(os.environ))]

    def add_redactor(self, redactor: Redactor) -> None:
        """Also apply `redactor` to later records."""
        if redactor not in self._redactors:
            # It goes first: a run's redactor covers the environment too, and matches its longest secrets first.
            self._redactors = [redactor, *self._redactors]

    @override
    def filter(self, record: logging.LogRecord) -> bool:
        record.msg = self._redact_text(record.getMessage())
        record.args = None
        if record.exc_info:
            record.exc_text = logging.Formatter().formatException(record.exc_info)
            record.exc_info = None
        if record.exc_text:
            record.exc_text = self._redact_text(record.exc_text)
        if record.stack_info:
            record.stack_info = self._redact_text(record.stack_info)
        return True

    def _redact_text(self, text: str) -> str:
        try:
            for redactor in self._redactors:
                text = redactor.redact_text(text)
        except UsageError:
            return "[omitted: a regex in 'redact_patterns' timed out]"
        return text


def configure_logging(debug: bool = False) -> None:
    """Log debug messages to stderr if `debug` is true or `EVALS_DEBUG` is 1. Repeated calls add no second handler."""
    if not (debug or is_variable_enabled(os.environ, DEBUG_VARIABLE)):
        return
    logger = logging.getLogger(ROOT_LOGGER_NAME)
    if any(handler.name == _HANDLER_NAME for handler in logger.handlers):
        return
    handler = logging.StreamHandler()
    handler.name = _HANDLER_NAME
    handler.setFormatter(logging.Formatter(_FORMAT))
    handler.addFilter(RedactingFilter())
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    # A handler of the root logger would print each record a second time.
    logger.propagate = False


def register_redactor(redactor: Redactor) -> None:
    """Also redact the secrets of `redactor` from the debug log. Does nothing if debug logging is off."""
    for handler in logging.getLogger(ROOT_LOGGER_NAME).handlers:
        for log_filter in handler.filters:
            if isinstance(log_filter, RedactingFilter):
                log_filter.add_redactor(redactor)
